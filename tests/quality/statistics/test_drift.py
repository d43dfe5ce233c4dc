from itertools import permutations

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from recordmill import UsageError
from recordmill.quality.expectations import Expectations
from recordmill.quality.statistics.drift import compare
from recordmill.schemas.drift import Drift
from recordmill.schemas.spec import parse_spec
from tests.quality.statistics.folding import table_of


def compared(usual, seen, **drift):
    return compare(Expectations(drift=Drift(**drift)), {None: (table_of(usual), table_of(seen))})


def faults(usual, seen, **drift):
    changes = compared(usual, seen, **drift).changes
    return [(change.feature, change.key) for change in changes if change.is_past_limit]


def day(number, rows):
    r = np.random.default_rng([number, rows])
    return {
        "amount": r.lognormal(0.05 * (number % 2), size=rows),
        "city": [f"city {each}" for each in r.zipf(1.3, rows)],
        "shop": [f"shop {each}" for each in r.integers(0, 500, rows)],
        "quantity": r.geometric(0.2, rows),
        "age": pa.array(r.integers(18, 90, rows), mask=r.random(rows) < 0.3),
        "tags": [list(range(length)) for length in r.integers(0, 6, rows)],
        "userID": r.integers(0, 50, rows) + 100 * number,
        "row": np.arange(rows) + number * rows,
        "request": [r.bytes(8).hex() for _ in range(rows)],
        "created": 1_700_000_000 + 86_400 * number + r.integers(0, 3, rows),
        "partition": np.full(rows, 20240101 + number),
        "when": [f"2024-01-{number + 1:02d} 10:00"] * rows,
        "day_of_week": np.full(rows, number % 7),
    }


@pytest.mark.parametrize("rows", [30, 300, 6000])
def test_ordinary_days_pass(rows):
    for number in range(6):
        assert faults(day(number, rows), day(number + 1, rows * 3 // 4)) == []


def test_any_day_of_the_week_may_follow_any_other_in_the_taxi_file(shared_data):
    trips = pyarrow.csv.read_csv(shared_data / "csv" / "taxi.csv")
    weekdays = trips["trip_start_day"].to_numpy()
    columns = {name: trips[name].combine_chunks() for name in trips.column_names}
    days = [
        table_of({name: column.filter(weekdays == day) for name, column in columns.items()})
        for day in range(1, 8)
    ]
    changes = compare(Expectations(), dict(enumerate(permutations(days, 2)))).changes
    assert changes and not [str(change) for change in changes if change.is_past_limit]


def test_distance_is_that_of_kolmogorov_and_smirnov():
    (change,) = compared({"x": np.arange(1000.0)}, {"x": np.arange(400.0, 1400)}).changes
    assert change.figure == pytest.approx(0.4, abs=0.011)
    assert str(change) == (
        'feature "x": mean 899.5 against 499.5, a distance of 0.4, above drift.max_distance (0.35)'
    )


@pytest.mark.parametrize(
    ("usual", "seen", "key"),
    [
        (np.arange(1000) % 300, np.arange(1000) % 300 * 100, "max_distance"),
        (np.arange(1000) * 37, np.arange(1000) * 3700, "max_distance"),
        ([*"aaab"] * 250, [*"abbb"] * 250, "max_distance"),
        ([[1, 2]] * 999, [[1, 2], [], []] * 333, "max_distance"),
        ([*"ab"] * 500, [*"ab"] * 450 + ["A"] * 100, "max_unseen"),
        ([0, 1] * 500, [0, 1] * 450 + [7] * 100, "max_unseen"),
        ([*"ab"] * 500, [*"ab"] * 20_000 + [f"n{n}" for n in range(5000)], "max_unseen"),
        ([1, 2] * 500, [1, 2] * 400 + [None] * 200, "max_missing_rise"),
        ([1, 2] * 10, pa.nulls(20, pa.int64()), "max_missing_rise"),
    ],
)
def test_each_limit_holds_and_can_be_raised(usual, seen, key):
    assert faults({"x": usual}, {"x": seen}) == [("x", key)]
    assert faults({"x": usual}, {"x": seen}, **{key: "100%"}) == []
    assert faults({"x": usual}, {"x": seen}, exempt=["x"]) == []


def test_unseen_categories_count_by_their_share():
    seen = [*"ab"] * 490 + [f"new {number}" for number in range(20)]
    (change,) = compared({"x": [*"ab"] * 500}, {"x": seen}).changes
    assert (change.figure, change.is_past_limit) == (pytest.approx(0.02), False)


def test_a_fall_in_rows():
    assert faults({"x": [1, 2] * 50}, {"x": [1, 2] * 25}) == []
    assert faults({"x": [1, 2] * 50}, {"x": [1, 2] * 24}) == [(None, "max_row_fall")]
    assert faults({"x": [1, 2] * 50}, {"x": [1, 2] * 500}) == []


def test_an_id_may_drift_unless_watched_but_may_not_go_missing():
    usual, moved = {"shop_id": [0.5, 1.5] * 200}, {"shop_id": [8.5, 9.5] * 200}
    assert compared(usual, moved).exempt == ["shop_id"] and faults(usual, moved) == []
    assert faults(usual, moved, watch="shop_id") == [("shop_id", "max_distance")]
    assert faults(usual, {"shop_id": [0.5, None] * 200}) == [("shop_id", "max_missing_rise")]


def test_changes_to_the_features_themselves_are_warnings():
    comparison = compared({"a": [1], "b": [1]}, {"a": ["x"], "fare": [1]}, exempt="fares")
    assert comparison.changes == []
    assert [finding.features for finding in comparison.findings] == [
        ["a"],
        ["b"],
        ["fare"],
        ["fares"],
    ]


@pytest.mark.parametrize("share", ["25", "-1", "nan", "much"])
def test_a_limit_must_be_a_share(share):
    with pytest.raises(UsageError, match="drift.max_unseen: .* is not a share from 0 to 1"):
        parse_spec({"drift": {"max_unseen": share}})
