"""The statistics of each split and feature, folded from those of the batches."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from recordmill.quality.statistics.partial import Label, Role, entry_limit, read_partial
from recordmill.quality.statistics.tally import Tally
from recordmill.schemas.errors import UsageError, show
from recordmill.schemas.feature import StoredType

# Partials are merged many at a time, which costs less Python for each column.
PENDING_BYTES, PENDING_PARTIALS = 128 << 20, 64
PENDING_SUMMARIES = 8
PART_BYTES = 600  # of the objects that hold one series of a batch


@dataclass
class FeatureSummary:
    series: dict[Role, Tally]  # the outermost first

    @property
    def present(self) -> int:
        return next(iter(self.series.values())).total

    @property
    def values(self) -> Tally | None:
        """None for encoded images, of which only the sizes are measured."""
        return self.series.get("values")

    @property
    def lengths(self) -> Tally | None:
        """How many values a record holds, or steps if each is a list. None for single values."""
        return self.series.get("steps") or self.series.get("lengths")

    @property
    def depth(self) -> int:
        """How many levels of lists there are, leaving out any that always holds one item."""
        levels = [tally for role, tally in self.series.items() if role in ("steps", "lengths")]
        return sum(each.count > 0 and (each.low, each.high) != (1, 1) for each in levels)

    @property
    def value_count(self) -> int:
        return (self.values or self.series["sizes"]).total

    @property
    def type(self) -> StoredType:
        if self.values is None or self.values.is_text:
            return "bytes"
        return "float" if self.values.is_float else "int64"

    def emptied(self) -> "FeatureSummary":
        return FeatureSummary({role: Tally(each.kind) for role, each in self.series.items()})


@dataclass
class SplitSummary:
    records: int = 0
    features: dict[str, FeatureSummary] = field(default_factory=dict)


Summary = dict[str, SplitSummary]


@dataclass
class Folding:
    """A split while its partials are added up.

    A feature has a summary for each list of series that it comes as, since a batch without any of
    its values may give it any type.
    """

    records: int = 0
    features: dict[str, dict[tuple[Label, ...], FeatureSummary]] = field(default_factory=dict)
    # Those of the last partial, which the next one nearly always shares.
    labels: list[Label] = field(default_factory=list)
    tallies: list[Tally] = field(default_factory=list)

    def add(self, content: bytes) -> int:
        """Returns about how many bytes it leaves pending."""
        partial = read_partial(content)
        self.records += partial.rows
        if partial.labels != self.labels:
            self.labels, self.tallies = partial.labels, list(self.find_tallies(partial.labels))
        for tally, part in zip(self.tallies, partial.parts, strict=True):
            tally.add(part)
        return partial.kept_bytes + len(self.tallies) * PART_BYTES

    def absorb(self, split: SplitSummary) -> None:
        self.records += split.records
        for name, feature in split.features.items():
            labels = [(name, role, tally.kind) for role, tally in feature.series.items()]
            for own, other in zip(self.find_tallies(labels), feature.series.values(), strict=True):
                own.absorb(other)

    def find_tallies(self, labels: list[Label]) -> Iterator[Tally]:
        for name, group in groupby(labels, lambda label: label[0]):
            own = tuple((name, role, kind) for _, role, kind in group)
            forms = self.features.setdefault(name, {})
            # The latest goes last, since it gives its type to a feature that is never present.
            tallies = forms.pop(own).series if own in forms else {r: Tally(k) for _, r, k in own}
            forms[own] = FeatureSummary(tallies)
            yield from tallies.values()

    def settle(self) -> None:
        limit = 2 * entry_limit(len(self.features))
        for forms in self.features.values():
            for feature in forms.values():
                for tally in feature.series.values():
                    tally.settle(limit)

    def finish(self) -> SplitSummary:
        self.settle()
        split = SplitSummary(self.records)
        for name, forms in self.features.items():
            present = [feature for feature in forms.values() if feature.present]
            if len(present) > 1:
                raise UsageError(
                    f"column {show(name)} changes its type from one batch to the next. "
                    "Give it one Arrow type in the step that makes it."
                )
            split.features[name] = (present or [*forms.values()])[-1]
        return split


def fold(
    splits: Iterable[str], partials: Iterable[tuple[str, bytes]], pending_bytes: int = PENDING_BYTES
) -> Summary:
    """Add up (split, partial) pairs. Every split of the result has every feature, in one order."""
    foldings = {split: Folding() for split in splits}
    held = 0
    for number, (split, partial) in enumerate(partials, 1):
        held += foldings.setdefault(split, Folding()).add(partial)
        if held >= pending_bytes or number % PENDING_PARTIALS == 0:
            for folding in foldings.values():
                folding.settle()
            held = 0
    return with_every_feature({split: folding.finish() for split, folding in foldings.items()})


def add_summaries(splits: Iterable[str], summaries: Iterable[Summary]) -> Summary:
    """The summary of several partitions."""
    foldings = {split: Folding() for split in splits}
    for number, summary in enumerate(summaries, 1):
        for split, own in summary.items():
            foldings[split].absorb(own)
        for folding in foldings.values() if number % PENDING_SUMMARIES == 0 else ():
            folding.settle()
    return with_every_feature({split: folding.finish() for split, folding in foldings.items()})


def with_every_feature(summary: Summary) -> Summary:
    models: dict[str, FeatureSummary] = {}
    for each in summary.values():
        for name, feature in each.features.items():
            if name not in models or not models[name].present:
                models[name] = feature
    for each in summary.values():
        seen = {name: feature for name, feature in each.features.items() if feature.present}
        each.features = {name: seen.get(name) or model.emptied() for name, model in models.items()}
    return summary
