"""Features as comparisons see them: read from the statistics proto, today's or a baseline's."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from recordmill.quality.statistics.proto import DISTINCT, ESTIMATED, FEW_NUMBERS, TOP_VALUES
from recordmill.schemas.errors import show
from recordmill.schemas.feature import StoredType

# Two samples of one distribution stand this many standard gaps apart less than once in 100,000.
CHANCE = 2.5


@dataclass
class Spread:
    """Weighted points that stand for a distribution of numbers."""

    points: list[float] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)

    def add_quantiles(self, histogram: Any) -> None:
        self.points += [bucket.high_value for bucket in histogram.buckets]
        self.weights += [bucket.sample_count for bucket in histogram.buckets]

    def shares_up_to(self, bounds: np.ndarray) -> np.ndarray:
        order = np.argsort(self.points)
        below = np.concatenate([[0], np.cumsum(np.array(self.weights)[order])])
        return below[np.array(self.points)[order].searchsorted(bounds, "right")] / below[-1]

    def distance(self, other: "Spread") -> float:
        """Kolmogorov and Smirnov's: the widest gap between the shares of values up to a bound."""
        if not (self.points and other.points):
            return 0
        bounds = np.array(self.points + other.points)
        return float(np.abs(self.shares_up_to(bounds) - other.shares_up_to(bounds)).max())


@dataclass
class Profile:
    """One feature, in one split or in several together."""

    type: StoredType = "bytes"
    present: int = 0
    count: int = 0
    drawn: int = 0
    distinct: int = 0
    low: float = math.inf
    high: float = -math.inf
    total: float = 0
    total_length: float = 0
    numbers: Spread = field(default_factory=Spread)
    lengths: Spread = field(default_factory=Spread)
    categories: Counter[str] = field(default_factory=Counter)
    has_every_category: bool = True

    @property
    def is_list(self) -> bool:
        return any(length != 1 for length in self.lengths.points)

    @property
    def draws(self) -> int:
        """Independent observations: the values of one record count as one."""
        return min(self.present, self.drawn)

    def add(self, entry: Any) -> None:
        details = getattr(entry, entry.WhichOneof("stats") or "num_stats")
        common, custom = details.common_stats, {each.name: each for each in entry.custom_stats}
        kinds: dict[int, StoredType] = {entry.INT: "int64", entry.FLOAT: "float"}
        self.type = kinds.get(entry.type, "bytes")
        self.present += common.num_non_missing
        self.total_length += common.tot_num_values
        self.lengths.add_quantiles(common.num_values_histogram)
        count, distinct, ranks = 0, 0, []
        if entry.type == entry.STRING:
            count = [common, *common.presence_and_valency_stats][-1].tot_num_values
            distinct, ranks = details.unique, details.rank_histogram.buckets
        elif DISTINCT in custom:
            quantiles = details.histograms[-1]
            count = round(sum(bucket.sample_count for bucket in quantiles.buckets))
            distinct = round(custom[DISTINCT].num)
            ranks = custom[TOP_VALUES].rank_histogram.buckets if TOP_VALUES in custom else []
            self.numbers.add_quantiles(quantiles)
            self.low, self.high = min(self.low, details.min), max(self.high, details.max)
            self.total += details.mean * count
        self.count += count
        self.distinct += distinct
        self.drawn += round(custom[ESTIMATED].num) if ESTIMATED in custom else count
        self.categories.update({bucket.label: round(bucket.sample_count) for bucket in ranks})
        self.has_every_category &= ESTIMATED not in custom and len(ranks) == distinct

    def share(self, category: str) -> float:
        return self.categories[category] / max(self.count, 1)

    @property
    def is_categorical(self) -> bool:
        few = self.type == "bytes" or len(self.categories) <= FEW_NUMBERS
        return self.has_every_category and few and self.count > 0


@dataclass
class Table:
    """The features of one split, or of several together."""

    records: int
    features: dict[str, Profile]

    @staticmethod
    def of(datasets: Iterable[Any]) -> "Table":
        table = Table(0, {})
        for dataset in datasets:
            table.records += dataset.num_examples
            for entry in dataset.features:
                name = "/".join(entry.path.step) or entry.name
                table.features.setdefault(name, Profile()).add(entry)
        return table

    def missing_share(self, name: str) -> float:
        present = self.features[name].present if name in self.features else 0
        return 1 - present / max(self.records, 1)


def chance_gap(one: int, other: int) -> float:
    """The gap in shares that samples of these sizes can show by chance alone."""
    return CHANCE * math.sqrt(1 / max(one, 1) + 1 / max(other, 1))


def value_distance(usual: Profile, seen: Profile) -> tuple[float, str]:
    """How far two distributions stand apart, from 0 to 1, and a few words that show how."""
    if not (usual.count and seen.count):
        return 0, ""
    if usual.type != "bytes":
        means = [f"{each.total / each.count:,.6g}" for each in (seen, usual)]
        return usual.numbers.distance(seen.numbers), f"mean {means[0]} against {means[1]}"
    gaps = {
        category: abs(usual.share(category) - seen.share(category))
        for category in [*usual.categories, *seen.categories]
    }
    if not gaps:
        return 0, ""
    widest = max(gaps, key=gaps.__getitem__)
    shares = f"{seen.share(widest):.0%} against {usual.share(widest):.0%}"
    return gaps[widest], f"{show(widest)} makes up {shares}"


def length_distance(usual: Profile, seen: Profile) -> tuple[float, str]:
    if not (usual.is_list or seen.is_list):
        return 0, ""
    means = [f"{each.total_length / max(each.present, 1):,.3g}" for each in (seen, usual)]
    return usual.lengths.distance(seen.lengths), f"mean length {means[0]} against {means[1]}"


def widest_shift(usual: Profile, seen: Profile, values_too: bool) -> tuple[float, str]:
    """The larger of the distances in values and in list lengths that chance does not explain."""
    shifts = [(length_distance(usual, seen), chance_gap(usual.present, seen.present))]
    if values_too and usual.type == seen.type:
        shifts.append((value_distance(usual, seen), chance_gap(usual.draws, seen.draws)))
    return max((shift for shift, chance in shifts if shift[0] > chance), default=(0, ""))
