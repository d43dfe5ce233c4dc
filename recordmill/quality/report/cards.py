"""A card for each feature: its charts, and its figures in each split."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from recordmill.quality.report.charts import Histogram, Ranking, histogram, number, percent, ranking
from recordmill.quality.statistics.findings import IMAGE_CLASS, IMAGE_LABEL
from recordmill.quality.statistics.summary import FeatureSummary, Summary
from recordmill.quality.statistics.tally import Tally

MOST_RANKED, MOST_CLASSES = 7, 24
Row = tuple[str, list[str]]


class Card(NamedTuple):
    name: str
    type: str
    charts: list[Histogram | Ranking]
    rows: list[Row]


def card_of(name: str, summary: Summary, words: Sequence[str]) -> Card:
    splits = [split.features[name] for split in summary.values()]
    missing = [
        percent(1 - split.features[name].present / split.records) if split.records else ""
        for split in summary.values()
    ]
    depth = max(each.depth for each in splits)
    return Card(
        name,
        "list of " * depth + ("token ids" if words else splits[0].type),
        list(charts_of(name, splits, words)),
        [("missing", missing), *figures_of(splits)],
    )


def tallies_of(splits: Sequence[FeatureSummary]) -> list[list[Tally]]:
    """The values, lengths and sizes of each split; an empty list for any that has no content."""
    kinds = zip(*((f.values, f.lengths, f.series.get("sizes")) for f in splits), strict=True)
    values, lengths, sizes = (
        list(each) if all(each) and any(t.count for t in each) else [] for each in kinds
    )
    return [values, lengths if any(each.depth for each in splits) else [], sizes]


def charts_of(
    name: str, splits: Sequence[FeatureSummary], words: Sequence[str]
) -> Iterator[Histogram | Ranking]:
    values, lengths, sizes = tallies_of(splits)
    most = MOST_CLASSES if name in (IMAGE_CLASS, IMAGE_LABEL) else MOST_RANKED
    is_few = all(each.distinct <= most for each in values)
    # Where nearly every text is another, the most frequent ones say nothing.
    repeats = any(each.distinct < 0.9 * each.count and each.top(1) for each in values)
    if values and (is_few or ((sizes or words) and repeats)):
        yield ranking("values" if is_few else "most frequent", values, most, words)
    elif sizes:
        yield histogram("size in bytes", sizes)
    elif values:
        yield histogram("values", values)
    if len({end for each in lengths if each.count for end in (each.low, each.high)}) > 1:
        yield histogram("list length", lengths)


def figures_of(splits: Sequence[FeatureSummary]) -> Iterator[Row]:
    values, lengths, sizes = tallies_of(splits)

    def row(label: str, tallies: list[Tally], cell: Callable[[Tally], str]) -> Row:
        return label, [cell(each) if each.count else "" for each in tallies]

    if values:
        yield row("distinct", values, lambda each: marked(each, each.distinct))
    if values and not sizes:
        yield row("min", values, lambda each: number(each.low))
        yield row("median", values, lambda each: marked(each, each.quantiles(2).tolist()[1]))
        yield row("max", values, lambda each: number(each.high))
        yield row("mean", values, lambda each: number(each.mean))
        yield row("deviation", values, lambda each: number(each.deviation))
        yield row("zeros", values, lambda each: percent(each.zeros / each.total))
    floats = [each.values for each in splits if each.values]
    if any(each.nans for each in floats):
        yield "NaN", [f"{each.nans:,}" for each in floats]
    if any(each.infinities for each in floats):
        yield "infinite", [f"{each.infinities:,}" for each in floats]
    for label, tallies in (("bytes", sizes), ("length", lengths)):
        if tallies:
            yield row(label, tallies, extent)
        if any(each.low < each.high for each in tallies):
            yield row(f"mean {label}", tallies, lambda each: number(each.mean))


def marked(tally: Tally, value: float) -> str:
    return number(value) if tally.is_exact else f"≈{number(value)}"


def extent(tally: Tally) -> str:
    return number(tally.low) + (f" to {number(tally.high)}" if tally.high > tally.low else "")
