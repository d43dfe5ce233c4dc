"""How each feature goes over a dataset's partitions."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from recordmill.quality.report.charts import lines, number, percent
from recordmill.quality.statistics.summary import Summary

MISSING = "missing"
Figures = dict[str, dict[str, float]]  # by feature, and then by title


class Trend(NamedTuple):
    title: str
    path: str
    extent: str


def figures_of(summary: Summary) -> Figures:
    """Of one partition, over all its splits."""
    figures: Figures = {}
    records = sum(split.records for split in summary.values())
    for name in next(iter(summary.values())).features:
        splits = [split.features[name] for split in summary.values()]
        own = figures[name] = {}
        values = [each.values for each in splits if each.values and each.values.count]
        if values and values[0].is_text:
            own["distinct values"] = max(each.distinct for each in values)
        for title, tallies in [
            ("mean", [each for each in values if not each.is_text]),
            ("mean size", [each.series["sizes"] for each in splits if not each.values]),
            ("mean length", [each.lengths for each in splits if each.lengths]),
        ]:
            if count := sum(each.count for each in tallies):
                own[title] = sum(each.mean * each.count for each in tallies) / count
        own[MISSING] = 1 - sum(each.present for each in splits) / records
    return figures


def trends_of(name: str, partitions: Sequence[Figures]) -> Iterator[Trend]:
    """The first figure, and each other that changes."""
    own = [each.get(name, {}) for each in partitions]
    titles = sorted({title: None for each in own for title in each}, key=MISSING.__eq__)
    for title in titles if len(partitions) > 1 else ():
        points = [each.get(title, math.nan) for each in own]
        known = [point for point in points if point == point]
        if title == titles[0] or min(known) < max(known):
            ends = dict.fromkeys(
                map(percent if title == MISSING else number, (min(known), max(known)))
            )
            yield Trend(title, lines(points)[0], " to ".join(ends))
