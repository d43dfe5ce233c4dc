"""The statistics of each split and feature, folded from those of the batches."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby

from recordmill.quality.statistics.kernels import REGISTERS
from recordmill.quality.statistics.partial import Part, Role, entry_limit, read_partial
from recordmill.quality.statistics.tally import Tally
from recordmill.schemas.errors import UsageError, show
from recordmill.schemas.feature import StoredType

# Partials are merged many at a time, which costs less Python for each column.
PENDING_BYTES, PENDING_PARTIALS = 128 << 20, 64
PART_BYTES = 600  # of the objects that hold one series of a batch


@dataclass
class FeatureSummary:
    present: int = 0
    series: dict[Role, Tally] = field(default_factory=dict)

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

    def add(self, name: str, parts: list[Part]) -> None:
        """Add one batch's series of this feature, the outermost first."""
        outermost = parts[0].figures
        present = outermost["count"] + outermost["nans"] + outermost["infinities"]
        if not self.present:
            self.series = {part.role: Tally(part.kind) for part in parts}
        if not present:
            return
        if [part.kind for part in parts] != [tally.kind for tally in self.series.values()]:
            raise UsageError(
                f"column {show(name)} changes its type from one batch to the next. "
                "Give it one Arrow type in the step that makes it."
            )
        self.present += present
        for part in parts:
            self.series[part.role].add(part)

    def emptied(self) -> "FeatureSummary":
        return FeatureSummary(0, {role: Tally(each.kind) for role, each in self.series.items()})


@dataclass
class SplitSummary:
    records: int = 0
    features: dict[str, FeatureSummary] = field(default_factory=dict)


Summary = dict[str, SplitSummary]


def fold(
    splits: Iterable[str], partials: Iterable[tuple[str, bytes]], pending_bytes: int = PENDING_BYTES
) -> Summary:
    """Add up (split, partial) pairs. Every split of the result has every feature, in one order."""
    summary = {split: SplitSummary() for split in splits}
    held = 0
    for number, (split, partial) in enumerate(partials, 1):
        held += add_partial(summary.setdefault(split, SplitSummary()), partial)
        if held >= pending_bytes or number % PENDING_PARTIALS == 0:
            settle(summary)
            held = 0
    settle(summary)
    models: dict[str, FeatureSummary] = {}
    for each in summary.values():
        for name, feature in each.features.items():
            if name not in models or not models[name].present:
                models[name] = feature
    for each in summary.values():
        seen = {name: feature for name, feature in each.features.items() if feature.present}
        each.features = {name: seen.get(name) or model.emptied() for name, model in models.items()}
    return summary


def add_partial(split: SplitSummary, partial: bytes) -> int:
    """Returns about how many bytes it leaves pending."""
    rows, parts = read_partial(partial)
    split.records += rows
    for name, own in groupby(parts, lambda part: part.feature):
        if name not in split.features:
            split.features[name] = FeatureSummary()
        split.features[name].add(name, list(own))
    sketches = sum(part.registers is not None for part in parts)
    return len(partial) - sketches * REGISTERS + len(parts) * PART_BYTES


def settle(summary: Summary) -> None:
    for split in summary.values():
        for feature in split.features.values():
            for tally in feature.series.values():
                tally.settle(2 * entry_limit(len(split.features)))
