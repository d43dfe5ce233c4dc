import math
import random
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from recordmill.core.batch import Position
from recordmill.core.sharing import is_shared, list_views, lookups, unshared
from recordmill.quality.statistics.partial import summarize
from recordmill.quality.statistics.summary import fold
from recordmill.records.encode import encodable, encode
from recordmill.records.written_schema import observe
from recordmill.storage.checksums import write_file
from recordmill.transforms.sink.pieces import Piece, column_parts
from tests.oracle import as_dict

DRAWS = {
    "states": (np.int64, lambda r: r.randrange(4)),
    "integers": (np.int64, lambda r: r.randrange(-(10**12), 10**12)),
    "floats": (np.float32, lambda r: r.gauss(5, 3)),
    "odd floats": (np.float32, lambda r: r.choice([math.nan, math.inf, -math.inf, 0.0, -1.5])),
}


def random_windows(r, kind, count):
    """Some overlap, and some leave points out. Returns the column, and its rows as lists."""
    dtype, draw = DRAWS[kind]
    points, size = np.array([draw(r) for _ in range(count)], dtype), r.randint(1, 40)
    starts = [at for at in range(3, count - size) if at // 100 % 3 != 1 and r.random() < 0.7]
    rows = [points[start : start + size].tolist() for start in starts]
    return list_views(points, np.array(starts), size), rows


def statistics_of(*columns):
    batches = (pa.record_batch({"x": column}) for column in columns)
    partials = (("train", summarize(rows, Position(), seed=0)) for rows in batches)
    return fold(["train"], partials)["train"].features["x"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", DRAWS)
def test_records_hold_the_values_of_their_own_rows(kind, seed, tmp_path):
    r = random.Random(seed)
    windows, lists = random_windows(r, kind, 400)
    texts = [b"", *(r.randbytes(r.choice([1, 200])) for _ in range(20))]
    indices = sorted(r.randrange(seed, len(texts)) for _ in lists)
    ids = lookups(pa.array(texts, pa.large_binary()), np.array(indices))
    rows = encodable(pa.record_batch({"window": windows, "id": ids})[seed:])
    assert all(map(is_shared, rows.columns))
    write_file(path := str(tmp_path / "piece"), column_parts(rows))

    expected = [{"window": row, "id": [texts[n]]} for row, n in zip(lists, indices, strict=True)]
    for each in (rows, Piece(path, len(rows), 0, True).read_columns()):
        np.testing.assert_equal(
            list(map(as_dict, encode(each[9:]).payloads())), expected[seed + 9 :]
        )
    np.testing.assert_equal(unshared(rows["window"]).to_pylist(), lists[seed:])
    assert [observe(each) for each in rows.columns] == [
        observe(unshared(each)) for each in rows.columns
    ]


@pytest.mark.parametrize("count", [400, 9000])
@pytest.mark.parametrize("kind", DRAWS)
def test_a_point_counts_once_for_each_window_that_holds_it(kind, count):
    windows, lists = random_windows(random.Random(kind), kind, count)
    values = np.concatenate(lists)
    finite, feature = values[np.isfinite(values)], statistics_of(windows)
    tally = feature.values

    assert (feature.present, feature.value_count) == (len(lists), len(values))
    assert feature.lengths.top(9) == [(str(len(lists[0])), len(lists))]
    assert (tally.low, tally.high, tally.zeros) == (finite.min(), finite.max(), sum(finite == 0))
    assert (tally.nans, tally.infinities) == (sum(np.isnan(values)), sum(np.isinf(values)))
    assert (tally.mean, tally.deviation) == pytest.approx((finite.mean(), finite.std()), rel=1e-9)
    assert tally.distinct == pytest.approx(len(set(finite)), rel=0.05)
    assert tally.is_exact == (len(set(finite)) <= 2048)
    if tally.is_exact:
        assert dict(zip(tally.numbers.tolist(), tally.weights, strict=True)) == Counter(finite)


def test_a_sample_of_shared_values_follows_their_uses():
    texts = pa.array([b"%d" % number for number in range(9000)], pa.large_binary())
    uses = np.where(np.arange(9000) % 3, 1, 0)
    uses[[1, 8000]] = 4000, 10_000
    feature = statistics_of(lookups(texts, np.repeat(np.arange(9000), uses)))

    assert not feature.values.is_exact and feature.present == uses.sum()
    assert dict(feature.values.top(2)) == pytest.approx({"8000": 10_000, "1": 4000}, rel=0.01)
    assert all(uses[int(text)] for text in feature.values.texts)
    sizes = [len(text) for text in texts.to_pylist()]
    assert feature.series["sizes"].mean == pytest.approx(np.average(sizes, weights=uses))


def test_shared_and_plain_batches_of_one_feature_add_up():
    windows = list_views(np.arange(4), np.arange(3), 2)
    feature = statistics_of(windows, unshared(windows))
    assert dict(feature.values.top(9)) == {"0": 2, "1": 4, "2": 4, "3": 2}


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array(["b", None, "b"]).dictionary_encode(), [[b"b"], None, [b"b"]]),
        (pa.array([b"b", None], pa.large_binary()).dictionary_encode(), [[b"b"], None]),
        (pa.array([[1, 2], None, []], pa.list_view(pa.int64())), [[1, 2], None, []]),
        (pa.array([[1, 2], [3]], pa.large_list_view(pa.int64())), [[1, 2], [3]]),
        (pa.array([["a"], []], pa.list_view(pa.string())), [[b"a"], []]),
        (pa.array([[b"a", b""], []], pa.list_view(pa.large_binary())), [[b"a", b""], []]),
    ],
)
def test_a_users_step_may_make_such_columns_too(column, expected):
    rows = encodable(pa.record_batch({"x": column}))
    assert [as_dict(each).get("x") for each in encode(rows).payloads()] == expected
    assert statistics_of(rows["x"]).value_count == sum(len(row or ()) for row in expected)
