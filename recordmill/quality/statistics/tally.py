"""What is known of one series, added up over batches in bounded memory."""

import math
from dataclasses import dataclass, field

import numpy as np

from recordmill.quality.statistics import kernels
from recordmill.quality.statistics.kernels import REGISTERS, TEXT_BYTES
from recordmill.quality.statistics.partial import Part, floats_of

GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
# In a sample, a value that was drawn less often than this may be there by luck.
FEWEST_DRAWS = 5
# The distinct values of a part: keys, counts, how many values each count stands for, and texts.
Entries = tuple[np.ndarray, np.ndarray, float, np.ndarray]


@dataclass(slots=True)
class Tally:
    """Exact figures of the finite values, and a weight for each distinct value that is kept.

    The weights are true counts while `is_exact`, and estimates after that. `add` takes a batch's
    part, and `settle` must follow before the values and weights are read.
    """

    kind: int
    count: int = 0
    nans: int = 0
    infinities: int = 0
    zeros: int = 0
    low: int | float = math.inf
    high: int | float = -math.inf
    anchor: int | float = 0
    offset: float = 0  # of the mean from the anchor
    squares: float = 0  # of the distances from the mean
    drawn: int = 0
    grain: float = 0  # the most values that one draw of a sample stands for
    keys: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    weights: np.ndarray = field(default_factory=lambda: np.empty(0))
    texts: list[bytes] = field(default_factory=list)
    registers: np.ndarray | None = None
    pending: list[Entries] = field(default_factory=list)
    thinnings: int = 0
    fewest_distinct: int = 0  # known of values that have left neither keys nor registers

    @property
    def is_exact(self) -> bool:
        return not self.grain

    @property
    def is_text(self) -> bool:
        return self.kind == kernels.TEXTS

    @property
    def is_float(self) -> bool:
        return self.kind == kernels.FLOATS

    @property
    def total(self) -> int:
        return self.count + self.nans + self.infinities

    @property
    def mean(self) -> float:
        return self.anchor + self.offset

    @property
    def deviation(self) -> float:
        return math.sqrt(max(self.squares, 0) / max(self.count, 1))

    @property
    def numbers(self) -> np.ndarray:
        """The values that are kept, in rising order."""
        return floats_of(self.keys) if self.is_float else self.keys

    @property
    def distinct(self) -> int:
        if self.registers is None:
            return len(self.keys)
        estimate = round(estimate_distinct(self.registers))
        return min(max(estimate, len(self.keys), self.fewest_distinct), self.count)

    def quantiles(self, parts: int) -> np.ndarray:
        """The parts + 1 values that divide the numbers into equal shares."""
        below = self.weights.cumsum()
        edges = self.numbers[below.searchsorted(np.arange(1, parts) * below[-1] / parts)]
        return np.array([self.low, *edges.tolist(), self.high])

    def top(self, most: int) -> list[tuple[str, float]]:
        """The most frequent values as text, with their counts."""
        order = np.argsort(-self.weights, kind="stable")[:most]
        order = order[self.weights[order] >= FEWEST_DRAWS * self.grain]
        return list(zip(self.labels(order), self.weights[order].round().tolist(), strict=True))

    def labels(self, entries: np.ndarray) -> list[str]:
        if self.is_text:
            return [label_of(self.texts[at], int(self.keys[at])) for at in entries.tolist()]
        numbers = self.numbers[entries]
        return list(map(str, numbers.astype(np.float32) if self.is_float else numbers.tolist()))

    def add(self, part: Part) -> None:
        figures, keys, counts, texts, sketch = part
        count, nans, infinities, zeros, low, high, anchor, first, second, drawn, _, _ = figures
        self.nans += nans
        self.infinities += infinities
        if not count:
            return
        if self.kind != kernels.TEXTS:
            self.low, self.high = min(self.low, low), max(self.high, high)
            self.zeros += zeros
            self.add_moments(count, anchor, first, second)
        self.count += count
        self.drawn += drawn
        self.pending.append((keys, counts, count / drawn, texts))
        if drawn < count:
            if self.registers is None:
                self.registers = np.zeros(REGISTERS, np.uint8)
            kernels.add_sketch(sketch, self.registers)

    def absorb(self, other: "Tally") -> None:
        """As `add`, for a tally that is settled."""
        self.nans += other.nans
        self.infinities += other.infinities
        if not other.count:
            return
        if not self.is_text:
            self.low, self.high = min(self.low, other.low), max(self.high, other.high)
            self.zeros += other.zeros
            first = other.offset * other.count
            self.add_moments(other.count, other.anchor, first, other.squares + other.offset * first)
        self.count += other.count
        self.drawn += other.drawn
        self.grain = max(self.grain, other.grain)
        self.fewest_distinct = max(self.fewest_distinct, other.fewest_distinct)
        texts = np.frombuffer(bytes(map(len, other.texts)) + b"".join(other.texts), np.uint8)
        self.pending.append((other.keys, other.weights, 1.0, texts))
        if other.registers is not None:
            own = other.registers if self.registers is None else self.registers
            self.registers = np.maximum(own, other.registers)

    def add_moments(self, count: int, anchor: int | float, first: float, second: float) -> None:
        """Chan's update, with integer anchors subtracted before they become floats."""
        self.anchor = self.anchor if self.count else anchor
        own_offset = first / count
        gap = (anchor - self.anchor) + own_offset - self.offset
        share = count / (self.count + count)
        self.squares += second - own_offset * first
        self.squares += gap * gap * self.count * share
        self.offset += gap * share

    def settle(self, limit: int) -> None:
        """Merge the pending parts, and keep at most `limit` distinct values."""
        parts, self.pending = self.pending, []
        if not parts:
            return
        keys, counts, scales, _ = zip(*parts, strict=True)
        if len(parts) == 1 and not len(self.keys) and not self.is_text:  # so no key repeats
            order = keys[0].argsort()
            self.keys, self.weights = keys[0][order], counts[0][order] * scales[0]
        else:
            weights = np.concatenate([self.weights, *counts])
            weights[len(self.keys) :] *= np.array(scales).repeat([*map(len, counts)])
            self.keys, where = np.unique(np.concatenate([self.keys, *keys]), return_inverse=True)
            self.weights = np.bincount(where, weights)
        if self.registers is None and len(self.keys) > limit:
            self.registers = np.zeros(REGISTERS, np.uint8)
        if self.registers is not None:
            kernels.add_to_registers(self.keys, self.registers)
            self.grain = max(self.grain, *scales)
        kept = self.thin(limit) if len(self.keys) > limit else np.arange(len(self.keys))
        if self.is_text:
            sources = np.empty(where.max() + 1, np.int64)
            sources[where] = np.arange(len(where))
            self.texts = pick_texts(self.texts, parts, sources[kept])

    def thin(self, limit: int) -> np.ndarray:
        """Keep the values at `limit` evenly spaced ranks, which moves no rank by over one step."""
        self.thinnings += 1
        below = np.cumsum(self.weights)
        step = below[-1] / limit
        ranks = (np.arange(limit) + self.thinnings * GOLDEN_RATIO % 1) * step
        kept, times = np.unique(below.searchsorted(ranks), return_counts=True)
        self.keys, self.weights = self.keys[kept], times * step
        self.grain = max(self.grain, step)
        return kept


def pick_texts(earlier: list[bytes], parts: list[Entries], wanted: np.ndarray) -> list[bytes]:
    """Texts by their place among the earlier ones, followed by the entries of each part."""
    sizes = [np.array([len(text) for text in earlier], np.int64)]
    sizes += [texts[: len(keys)] for keys, _, _, texts in parts]
    joined = b"".join([*earlier, *(texts[len(keys) :].data for keys, _, _, texts in parts)])
    offsets = np.concatenate([[0], *sizes]).cumsum()
    bounds = zip(offsets[wanted].tolist(), offsets[wanted + 1].tolist(), strict=True)
    return [joined[start:stop] for start, stop in bounds]


def label_of(text: bytes, key: int) -> str:
    """A text as Unicode. One that was cut short ends in its hash, so that it stays distinct."""
    label = text[:TEXT_BYTES].decode("utf-8", "backslashreplace")
    return label if len(text) <= TEXT_BYTES else f"{label}... #{key & 0xFFFFFFFF:08x}"


def estimate_distinct(registers: np.ndarray) -> float:
    """Ertl's estimator, which needs no switch to another one for small counts."""
    runs = np.bincount(registers)
    empty = int(runs[0]) / REGISTERS
    for_empty = empty + sum(empty ** (2**power) * 2 ** (power - 1) for power in range(1, 24))
    for_others = np.ldexp(runs[1:], -np.arange(1, len(runs))).sum()
    return float(REGISTERS**2 / (2 * math.log(2)) / (REGISTERS * for_empty + for_others))
