import math

import pyarrow as pa
import pytest

from recordmill.quality.statistics.proto import statistics_proto
from tests.quality.statistics.folding import summary_of


def entry_of(column, name="x"):
    return statistics_proto(summary_of({"train": {name: column}})).datasets[0].features[0]


def custom(entry):
    return {each.name: each for each in entry.custom_stats}


def test_one_dataset_for_each_split():
    statistics = statistics_proto(summary_of({"train": {"a/b": [1, 2]}, "test": {"a/b": [3]}}))
    assert [(each.name, each.num_examples) for each in statistics.datasets] == [
        ("train", 2),
        ("test", 1),
    ]
    assert statistics.datasets[0].features[0].path.step == ["a/b"]


def test_numbers():
    entry = entry_of([0.0, 0.0, 2.0, 4.0, 9.0, None, math.nan, -math.inf])
    numbers, (standard, quantiles) = entry.num_stats, entry.num_stats.histograms
    assert entry.type == entry.FLOAT
    assert (numbers.common_stats.num_non_missing, numbers.common_stats.num_missing) == (7, 1)
    assert (numbers.min, numbers.median, numbers.max, numbers.mean) == (0, 2, 9, 3)
    assert (numbers.num_zeros, standard.num_nan, custom(entry)["num_infinite"].num) == (2, 1, 1)
    assert [bucket.sample_count for bucket in standard.buckets] == [2, 0, 1, 0, 1, 0, 0, 0, 0, 1]
    assert sum(bucket.sample_count for bucket in quantiles.buckets) == pytest.approx(5)
    assert "estimated_from_sample_of" not in custom(entry)


def test_estimates_are_marked():
    assert custom(entry_of(range(5000)))["estimated_from_sample_of"].num == 2048


def test_extremes_that_a_double_would_round():
    figures = custom(entry_of([2**63 - 2, 2**63 - 1]))
    assert (figures["exact_min"].str, figures["exact_max"].str) == (str(2**63 - 2), str(2**63 - 1))


def test_texts():
    texts = entry_of([["é", "b"], ["é"], [], None]).string_stats
    common = texts.common_stats
    assert [(each.value, each.frequency) for each in texts.top_values] == [("é", 2), ("b", 1)]
    assert (texts.unique, texts.avg_length) == (2, pytest.approx(5 / 3))
    assert (common.min_num_values, common.max_num_values, common.tot_num_values) == (0, 2, 3)


def test_lists_of_lists_have_figures_for_each_level():
    common = entry_of([[[1, 2, 3], None], [[4]], None]).num_stats.common_stats
    levels = common.presence_and_valency_stats
    assert [(each.num_non_missing, each.num_missing, each.tot_num_values) for each in levels] == [
        (2, 1, 3),
        (2, 1, 4),
    ]


def test_images():
    sizes = entry_of([b"ab", b"abcd"], "image/encoded").bytes_stats
    assert (sizes.min_num_bytes, sizes.avg_num_bytes, sizes.max_num_bytes) == (2, 3, 4)


@pytest.mark.parametrize("kind", [pa.int64(), pa.string(), pa.list_(pa.float32())])
def test_a_feature_that_is_always_missing(kind):
    entry = entry_of(pa.nulls(3, kind))
    assert getattr(entry, entry.WhichOneof("stats")).common_stats.num_missing == 3
