"""Statistics as TensorFlow Metadata's DatasetFeatureStatisticsList.

What that message has no field for is a custom statistic, under one of the names below.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from tensorflow_metadata.proto.v0 import statistics_pb2

from recordmill.quality.statistics.partial import WIDE_TABLE
from recordmill.quality.statistics.summary import FeatureSummary, Summary
from recordmill.quality.statistics.tally import Tally

ESTIMATED = "estimated_from_sample_of"
DISTINCT = "distinct"
TOP_VALUES = "top_values"
INFINITIES = "num_infinite"
EXACT_MIN, EXACT_MAX = "exact_min", "exact_max"

QUANTILES, BRIEF_QUANTILES = 100, 20
BUCKETS = 10
TOP = 20
# Up to this many distinct numbers are all listed, as are all texts that were counted exactly.
FEW_NUMBERS = 100


def statistics_proto(summary: Summary) -> Any:
    statistics = statistics_pb2.DatasetFeatureStatisticsList()
    for split, each in summary.items():
        dataset = statistics.datasets.add(name=split, num_examples=each.records)
        for name, feature in each.features.items():
            (entry := dataset.features.add()).path.step.append(name)
            describe_feature(entry, feature, each.records, len(each.features) > WIDE_TABLE)
    return statistics


def describe_feature(entry: Any, feature: FeatureSummary, records: int, is_brief: bool) -> None:
    """`is_brief` leaves out what comparisons can do without, which is most of the bytes."""
    values, sizes = feature.values, feature.series.get("sizes")
    if values is None:
        entry.type, details = entry.BYTES, entry.bytes_stats
        if sizes and sizes.count:
            details.avg_num_bytes, details.min_num_bytes = sizes.mean, sizes.low
            details.max_num_bytes = details.max_num_bytes_int = sizes.high
    elif sizes:
        entry.type, details = entry.STRING, entry.string_stats
        details.unique, details.avg_length = values.distinct, sizes.mean
        ranked = values.top(len(values.keys) if values.is_exact else FEW_NUMBERS)
        add_ranks(details.rank_histogram, ranked)
        for label, count in ranked[:TOP]:
            details.top_values.add(value=label, frequency=count)
    else:
        entry.type, details = entry.FLOAT if values.is_float else entry.INT, entry.num_stats
        describe_numbers(entry, values, is_brief)
    if values and not values.is_exact:
        entry.custom_stats.add(name=ESTIMATED, num=values.drawn)
    describe_presence(details.common_stats, feature, records, is_brief)


def describe_presence(common: Any, feature: FeatureSummary, records: int, is_brief: bool) -> None:
    common.num_non_missing, common.num_missing = feature.present, records - feature.present
    if not feature.present:
        return
    lengths = feature.lengths
    common.min_num_values = lengths.low if lengths else 1
    common.max_num_values = lengths.high if lengths else 1
    common.avg_num_values = lengths.mean if lengths else 1
    common.tot_num_values = round(lengths.mean * lengths.count) if lengths else feature.present
    if lengths:
        edges = lengths.quantiles(BRIEF_QUANTILES if is_brief else QUANTILES).tolist()
    else:
        edges = [1] * (2 if is_brief else BUCKETS + 1)
    add_quantiles(common.num_values_histogram, edges, feature.present)
    if "steps" in feature.series:
        slots = records
        for level in (feature.series["steps"], feature.series["lengths"]):
            inside = round(level.mean * level.count)
            common.presence_and_valency_stats.add(
                num_non_missing=level.count,
                num_missing=slots - level.count,
                min_num_values=level.low if level.count else 0,
                max_num_values=level.high if level.count else 0,
                tot_num_values=inside,
            )
            slots = inside


def describe_numbers(entry: Any, values: Tally, is_brief: bool) -> None:
    numbers = entry.num_stats
    if values.infinities:
        entry.custom_stats.add(name=INFINITIES, num=values.infinities)
    if not values.total:
        return
    standard = None if is_brief else numbers.histograms.add(num_nan=values.nans)
    quantiles = numbers.histograms.add(num_nan=values.nans)
    quantiles.type = quantiles.QUANTILES
    if not values.count:
        return
    edges = values.quantiles(BRIEF_QUANTILES if is_brief else QUANTILES).tolist()
    numbers.min, numbers.median, numbers.max = values.low, edges[len(edges) // 2], values.high
    numbers.mean, numbers.std_dev, numbers.num_zeros = values.mean, values.deviation, values.zeros
    add_quantiles(quantiles, edges, values.count)
    if standard is not None:
        add_equal_buckets(standard, values)
    entry.custom_stats.add(name=DISTINCT, num=values.distinct)
    is_few = len(values.keys) <= FEW_NUMBERS
    may_be_classes = is_few and (not values.is_float or 2 * len(values.keys) <= values.count)
    if (may_be_classes or not is_brief) and (ranked := values.top(FEW_NUMBERS if is_few else TOP)):
        add_ranks(entry.custom_stats.add(name=TOP_VALUES).rank_histogram, ranked)
    if max(-values.low, values.high) > 2**53 and not values.is_float:
        entry.custom_stats.add(name=EXACT_MIN, str=str(values.low))
        entry.custom_stats.add(name=EXACT_MAX, str=str(values.high))


def add_equal_buckets(histogram: Any, values: Tally) -> None:
    bounds = np.unique(np.linspace(float(values.low), float(values.high), BUCKETS + 1))
    bounds = bounds if len(bounds) > 1 else bounds.repeat(2)
    counts, _ = np.histogram(values.numbers.astype(float), bounds, weights=values.weights)
    for (low, high), count in zip(pairwise(bounds.tolist()), counts.tolist(), strict=True):
        histogram.buckets.add(low_value=low, high_value=high, sample_count=count)


def add_quantiles(histogram: Any, edges: list[float], count: int) -> None:
    histogram.type = histogram.QUANTILES
    add, share = histogram.buckets.add, count / (len(edges) - 1)
    for low, high in pairwise(edges):
        add(low_value=low, high_value=high, sample_count=share)


def add_ranks(histogram: Any, ranked: list[tuple[str, float]]) -> None:
    for rank, (label, count) in enumerate(ranked):
        histogram.buckets.add(low_rank=rank, high_rank=rank, label=label, sample_count=count)
