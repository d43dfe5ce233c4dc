"""A summary from `statistics.pb`, for a dataset that was written in one piece and then grew.

Counts, ranges, means and deviations are exact, and so are the values where all were listed.
Other values are stood in for by their quantiles, or by the commonest.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from recordmill.quality.statistics import kernels, proto
from recordmill.quality.statistics.partial import Role
from recordmill.quality.statistics.summary import FeatureSummary, SplitSummary, Summary
from recordmill.quality.statistics.tally import Tally
from recordmill.schemas.layout import Layout


def recover_summary(statistics: Any, layouts: Sequence[Layout]) -> Summary:
    lists = {each.name for each in layouts if each.sequence or not each.is_single}
    return {
        split.name: SplitSummary(
            split.num_examples,
            {f.path.step[0]: recover_feature(f, f.path.step[0] in lists) for f in split.features},
        )
        for split in statistics.datasets
    }


def recover_feature(entry: Any, is_list: bool) -> FeatureSummary:
    details = getattr(entry, entry.WhichOneof("stats") or "num_stats")
    common, custom = details.common_stats, {each.name: each for each in entry.custom_stats}
    levels = [*common.presence_and_valency_stats] or [common] * is_list
    roles: list[Role] = ["steps", "lengths"]
    series = {
        role: lengths(level) for role, level in zip(roles[-len(levels) :], levels, strict=False)
    }
    count = (levels or [common])[-1].tot_num_values
    if entry.type == entry.BYTES:
        ends = details.min_num_bytes, details.max_num_bytes
        series["sizes"] = around(count, details.avg_num_bytes, *map(int, ends))
    elif entry.type == entry.STRING:
        series["sizes"], series["values"] = texts(details, count, proto.ESTIMATED not in custom)
    else:
        series["values"] = numbers(details, custom, entry.type == entry.FLOAT)
    return FeatureSummary(series)


def weighted(kind: int, keys: Any, weights: Any, count: int, distinct: int | None) -> Tally:
    """With `distinct`, the keys stand in for so many values that are not known."""
    keys, where = np.unique(np.asarray(keys, np.int64), return_inverse=True)
    tally = Tally(kind, count, drawn=count, keys=keys, weights=np.bincount(where, weights))
    if distinct is not None:
        tally.registers, tally.fewest_distinct = np.zeros(kernels.REGISTERS, np.uint8), distinct
        tally.grain = max(count / 1000, 1)
    return tally


def around(count: int, mean: float, low: int, high: int, histogram: Any = None) -> Tally:
    """Lengths or sizes."""
    if not count:
        return Tally(kernels.LENGTHS)
    points = [bucket.high_value for bucket in histogram.buckets] if histogram else [round(mean)]
    weights = [count / len(points)] * len(points)
    tally = weighted(kernels.LENGTHS, points, weights, count, None if low == high else 2)
    tally.low, tally.high, tally.anchor, tally.offset = low, high, low, mean - low
    return tally


def lengths(level: Any) -> Tally:
    count, histogram = level.num_non_missing, getattr(level, "num_values_histogram", None)
    mean = level.tot_num_values / max(count, 1)
    return around(count, mean, level.min_num_values, level.max_num_values, histogram)


def texts(details: Any, count: int, is_exact: bool) -> tuple[Tally, Tally]:
    """The sizes and the values."""
    if not count:
        return Tally(kernels.LENGTHS), Tally(kernels.TEXTS)
    ranked = {each.label.encode(): each.sample_count for each in details.rank_histogram.buckets}
    by_key = {kernels.key_of_text(np.frombuffer(text, np.uint8)): text for text in ranked}
    unknown = None if is_exact else details.unique
    values = weighted(kernels.TEXTS, [*by_key], [*map(ranked.get, by_key.values())], count, unknown)
    values.texts = [by_key[key][: kernels.TEXT_BYTES + 1] for key in values.keys.tolist()]
    sizes = [*map(len, ranked), round(details.avg_length)]
    return around(count, details.avg_length, min(sizes), max(sizes)), values


def numbers(details: Any, custom: dict[str, Any], is_float: bool) -> Tally:
    kind, parse = (kernels.FLOATS, float) if is_float else (kernels.INTEGERS, whole)
    tally = Tally(kind)
    if proto.DISTINCT in custom:
        buckets, distinct = details.histograms[-1].buckets, round(custom[proto.DISTINCT].num)
        count = round(sum(bucket.sample_count for bucket in buckets))
        ranked = (
            custom[proto.TOP_VALUES].rank_histogram.buckets if proto.TOP_VALUES in custom else []
        )
        is_listed = len(ranked) == distinct and proto.ESTIMATED not in custom
        points = [each.label for each in ranked] if is_listed else [b.high_value for b in buckets]
        weights = [each.sample_count for each in (ranked if is_listed else buckets)]
        keys = float_keys([*map(parse, points)]) if is_float else [*map(parse, points)]
        tally = weighted(kind, keys, weights, count, None if is_listed else distinct)
        ends = [(proto.EXACT_MIN, details.min), (proto.EXACT_MAX, details.max)]
        tally.low, tally.high = (parse(custom[n].str if n in custom else end) for n, end in ends)
        tally.anchor, tally.zeros = parse(details.mean), details.num_zeros
        tally.offset, tally.squares = details.mean - tally.anchor, details.std_dev**2 * count
    tally.nans = details.histograms[-1].num_nan if details.histograms else 0
    tally.infinities = round(custom[proto.INFINITIES].num) if proto.INFINITIES in custom else 0
    return tally


def whole(number: str | float) -> int:
    return min(int(number), 2**63 - 1)  # as a double, the largest int64 is one too large


def float_keys(values: Sequence[float]) -> np.ndarray:
    """What `floats_of` undoes."""
    sizes = np.abs(np.array(values, np.float32)).view(np.int32).astype(np.int64)
    return np.where(np.less(values, 0), -sizes, sizes)
