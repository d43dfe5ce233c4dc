import math
import random
import statistics
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from recordmill import UsageError
from recordmill.quality.statistics.kernels import REGISTERS, add_to_registers
from recordmill.quality.statistics.summary import fold
from tests.quality.statistics.folding import feature_of, partials_of, summary_of

DRAWS = {
    "few": (pa.int64(), lambda r: r.randrange(-3, 4)),
    "many": (pa.int64(), lambda r: r.randrange(-(10**6), 10**6)),
    "extreme": (pa.int64(), lambda r: r.choice([-(2**63), 2**63 - 1, 0, r.getrandbits(62)])),
    "large and close": (pa.int64(), lambda r: 2**62 + r.randrange(5000)),
    "floats": (pa.float32(), lambda r: float(np.float32(r.gauss(1e4, 3)))),
    "odd floats": (
        pa.float32(),
        lambda r: r.choice([math.nan, math.inf, -math.inf, -0.0, 0.0, -1.5, 2.0**127, 2.0**-149]),
    ),
    "texts": (pa.large_binary(), lambda r: b"\0a" * r.randrange(9) + b"%d" % r.randrange(20)),
    "empty texts": (pa.large_binary(), lambda r: b""),
}


def random_row(r, draw, depth):
    if r.random() < 0.1:
        return None
    if depth == 0:
        return draw(r)
    size = r.randrange(4)
    return [draw(r) if depth == 1 else random_row(r, draw, 1) for _ in range(size)]


def leaves(rows):
    for row in rows:
        if isinstance(row, list):
            yield from leaves(row)
        elif row is not None:
            yield row


@pytest.mark.parametrize("depth", [0, 1, 2])
@pytest.mark.parametrize("kind", DRAWS)
@pytest.mark.parametrize("batch_rows", [333, 3001])
def test_exact_figures_match_plain_python(kind, depth, batch_rows):
    r = random.Random(f"{kind}{depth}")
    arrow_type, draw = DRAWS[kind]
    for _ in range(depth):
        arrow_type = pa.large_list(arrow_type)
    rows = [random_row(r, draw, depth) for _ in range(4000)]
    feature = feature_of(pa.array(rows, arrow_type), batch_rows=batch_rows, pending_bytes=9000)

    present, values, tally = (
        [row for row in rows if row is not None],
        [*leaves(rows)],
        feature.values,
    )
    assert (feature.present, feature.value_count) == (len(present), len(values))
    if depth:
        assert dict(feature.lengths.top(9)) == Counter(str(len(row)) for row in present)
    if "texts" in kind:
        assert dict(tally.top(999)) == Counter(value.decode() for value in values)
        assert feature.series["sizes"].mean == pytest.approx(statistics.mean(map(len, values)))
        return
    finite = [value for value in values if math.isfinite(value)]
    assert (tally.low, tally.high, tally.zeros) == (min(finite), max(finite), finite.count(0))
    assert tally.nans == sum(map(math.isnan, values))
    assert tally.infinities == sum(map(math.isinf, values))
    assert tally.mean == pytest.approx(statistics.mean(finite), rel=1e-11)
    assert tally.deviation == pytest.approx(statistics.pstdev(finite), rel=1e-11)
    if tally.is_exact:
        assert dict(zip(tally.numbers.tolist(), tally.weights, strict=True)) == Counter(finite)


@pytest.mark.parametrize("distinct", [2047, 2048, 2049])
def test_counts_are_exact_up_to_the_limit_of_a_batch(distinct):
    tally = feature_of(np.arange(3 * distinct) % distinct).values
    assert tally.is_exact == (distinct <= 2048)
    assert tally.weights.sum() == pytest.approx(3 * distinct)


@pytest.mark.parametrize("batch_rows", [1000, 30_000, 300_000])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_estimates_keep_to_the_documented_errors(batch_rows, is_sorted):
    r = np.random.default_rng(batch_rows)
    values = np.where(r.random(300_000) < 0.2, 777, r.lognormal(10, 2, 300_000).astype(int))
    ordered = np.sort(values)
    column = ordered if is_sorted else values
    tally = feature_of(column, batch_rows=batch_rows, pending_bytes=100_000).values

    assert not tally.is_exact and len(tally.keys) <= 4096
    assert tally.distinct == pytest.approx(len(np.unique(values)), rel=0.05)
    shares, edges = np.linspace(0, 1, 101), tally.quantiles(100)
    assert np.all(ordered.searchsorted(edges, "left") / len(values) <= shares + 0.035)
    assert np.all(ordered.searchsorted(edges, "right") / len(values) >= shares - 0.035)
    assert tally.top(1) == [("777", pytest.approx(60_000, abs=0.035 * len(values)))]


@pytest.mark.parametrize("step", [1, 86_400, 2**32, 2**40])
def test_distinct_counts_of_evenly_spaced_values(step):
    assert feature_of(np.tile(np.arange(50_000) * step, 2)).values.distinct == pytest.approx(
        50_000, rel=0.05
    )


def test_a_period_in_the_data_does_not_bias_the_sample():
    values = np.arange(2048 * 16)
    values[::16] = -1
    assert feature_of(values).values.top(1) == [("-1", pytest.approx(2048, rel=0.3))]


def test_sampled_texts_keep_their_own_spelling():
    texts = [None if n % 7 == 0 else "common" if n % 3 else f"rare {n}" for n in range(40_000)]
    tally = feature_of(texts, batch_rows=9001, pending_bytes=1).values
    assert tally.top(5) == [("common", pytest.approx(texts.count("common"), rel=0.05))]
    assert len(set(tally.texts)) == len(tally.keys)
    assert {text.decode() for text in tally.texts} <= set(texts)


def test_long_texts_are_cut_but_stay_distinct():
    top = feature_of([b"x" * 500 + b"a", b"x" * 500 + b"b", b"\xff" * 3]).values.top(9)
    assert len(dict(top)) == 3 and r"\xff\xff\xff" in dict(top)
    assert max(len(label) for label, _ in top) < 150


def test_values_under_a_null_list_are_not_counted():
    mask = pa.array([False, True, False])
    column = pa.LargeListArray.from_arrays([0, 1, 3, 4], [1, 99, 99, 2], mask=mask)
    assert dict(feature_of(column).values.top(9)) == {"1": 1, "2": 1}


def test_encoded_images_are_only_measured():
    splits = {"train": {"image/encoded": [b"a" * 100_000, b"b" * 300_000]}}
    feature = summary_of(splits)["train"].features["image/encoded"]
    assert (feature.values, feature.series["sizes"].mean) == (None, 200_000)
    assert len(next(partials_of(splits))[1]) < 300


def test_a_column_may_be_absent_or_null_in_some_batches():
    batches = [{"a": [1]}, {"a": [2], "b": pa.nulls(1, pa.int64())}, {"b": ["x", "y"]}]
    partials = [each for batch in batches for each in partials_of({"train": batch})]
    summary = fold(["train", "test"], [*partials, *partials_of({"test": {"a": [3]}})])
    assert [(each.type, each.present) for each in summary["train"].features.values()] == [
        ("int64", 2),
        ("bytes", 2),
    ]
    assert summary["train"].records == 4
    assert (summary["test"].features["b"].type, summary["test"].features["b"].present) == (
        "bytes",
        0,
    )


def test_a_column_may_not_change_its_type():
    partials = [*partials_of({"train": {"a": [1]}}), *partials_of({"train": {"a": [1.5]}})]
    with pytest.raises(UsageError, match='column "a" changes its type'):
        fold(["train"], partials)


@pytest.mark.parametrize("distinct", [1, 3, 8, 9])
def test_a_few_values_are_counted_exactly_and_so_is_a_late_one(distinct):
    values = random.Random(distinct).choices(range(distinct), k=5000)
    values[3500] = -7
    tally = feature_of(values).series["values"]
    assert dict(zip(tally.keys, tally.weights, strict=True)) == Counter(values)


def test_short_batches_of_a_wide_table_stage_little_and_lose_no_distinct_value():
    # Among so many values, some have a run of zeros that is too long for a mark.
    table = np.random.default_rng(0).integers(2**62, size=(1100, 900))
    splits = {"train": {f"f{number}": column for number, column in enumerate(table)}}
    partials = list(partials_of(splits, batch_rows=300))
    assert max(len(partial) for _, partial in partials) < len(table) * REGISTERS
    features = fold(splits, partials)["train"].features
    for feature, column in zip(features.values(), table, strict=True):
        add_to_registers(column, expected := np.zeros(REGISTERS, np.uint8))
        assert np.array_equal(feature.values.registers, expected)
    assert max(feature.values.registers.max() for feature in features.values()) >= 16
