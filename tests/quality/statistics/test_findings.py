import math

import numpy as np
import pyarrow as pa
import pytest

from recordmill.pipelines.plan import expectations_of
from recordmill.quality.statistics.findings import findings
from recordmill.quality.statistics.proto import statistics_proto
from recordmill.schemas.spec import parse_spec
from tests.quality.statistics.folding import summary_of


def warnings_of(splits, notices=(), **spec):
    summary = summary_of(splits)
    found = findings(expectations_of(parse_spec(spec)), summary, statistics_proto(summary), notices)
    return [finding.text.partition(". ")[0] for finding in found]


def clean(r, rows):
    return {
        "label": np.arange(rows) % 2,
        "amount": r.lognormal(size=rows),
        "city": [f"city {number}" for number in r.zipf(1.5, rows)],
        "kind": r.choice(["a", "b", "rare"], rows, p=[0.6, 0.39, 0.01]),
        "tags": [list(range(length)) for length in r.integers(1, 6, rows)],
        "age": pa.array(r.integers(18, 90, rows), mask=r.random(rows) < 0.3),
        "stat_date": np.full(rows, 20240131),
    }


@pytest.mark.parametrize("rows", [5, 30, 300, 5000])
def test_clean_data_gets_no_warning(rows):
    for seed in range(8):
        r = np.random.default_rng(seed)
        assert warnings_of({"train": clean(r, 4 * rows), "test": clean(r, rows)}) == []


@pytest.mark.parametrize(
    ("column", "warning"),
    [
        (pa.nulls(30, pa.int64()), 'always missing or empty: "x"'),
        (pa.array([[]] * 30, pa.list_(pa.int64())), 'always missing or empty: "x"'),
        ([0] * 30, 'the same in every record: "x" (0)'),
        ([""] * 30, 'the same in every record: "x" ("")'),
        ([1.5] * 28 + [math.nan, math.inf], 'NaN or infinity: "x" (1 NaN, 1 infinite)'),
        ([math.nan] * 30, 'NaN or infinity: "x" (30 NaN)'),
        ([1] * 29 + [None], None),
        ([[1], [1, 1]] * 15, None),
        ([7] * 3, None),
    ],
)
def test_one_feature(column, warning):
    assert warnings_of({"train": {"x": column}}) == ([warning] if warning else [])


def test_many_features_share_one_warning():
    (warning,) = warnings_of({"train": {f"c{n}": [0] * 20 for n in range(40)}})
    assert warning.endswith('"c4" (0) and 35 more')


def test_images_of_one_size_and_binary_libsvm_values_are_ordinary():
    assert warnings_of({"train": {"image/height": [48] * 30}}) == []
    columns = {"values": [[1.0]] * 30, "qid": pa.nulls(30, pa.int64())}
    assert warnings_of({"train": columns}, source={"format": "libsvm"}) == []


def test_a_class_absent_from_a_split():
    splits = {"train": {"label": [0, 1] * 50 + [2]}, "test": {"label": [0, 1] * 5}}
    assert warnings_of(splits) == ['a class is absent from a split: "label" (test has no "2")']


def test_a_common_category_absent_from_a_split():
    splits = {"train": {"kind": [*"ab" * 500]}, "test": {"kind": [*"ab" * 500, *"c" * 100]}}
    assert warnings_of(splits) == ['a class is absent from a split: "kind" (train has no "c")']


@pytest.mark.parametrize(
    ("train", "test", "how"),
    [
        ([1, 1, 1, 5] * 100, [1, 5, 5, 5] * 100, "mean 4 against 2"),
        ([*"aaab"] * 100, [*"abbb"] * 100, "makes up "),
        ([1, 2] * 200, [1, 2, None, None] * 100, "missing in 50% against 0%"),
        ([[1, 2]] * 400, [[1, 2, 1, 2]] * 400, "mean length 4 against 2"),
    ],
)
def test_splits_that_differ(train, test, how):
    splits = {"train": {"x": train}, "test": {"x": test}}
    (warning,) = warnings_of(splits)
    assert warning.startswith('split test differs from train: "x" (') and how in warning
    assert warnings_of(splits, drift={"exempt": "x"}) == []
    assert warnings_of(splits, split_by={"column": "x", "values": {"test": "b"}}) == []


def test_rounded_whole_numbers_are_named_once():
    splits, spec = {"train": {"tract": [17031081401.0, 5.0]}}, {"source": {"format": "jsonl"}}
    assert "can merge" in warnings_of(splits, **spec)[0]
    assert warnings_of(splits, ["tract: 2 whole numbers were changed"], **spec) == []
    assert warnings_of(splits, ["contract: 2 whole numbers were changed"], **spec) != []
    assert warnings_of({"train": {"mass": [17031081401.0, 5.5]}}, **spec) == []
