"""The geometry of the report's charts. Each is drawn in a box of WIDTH by HEIGHT."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recordmill.quality.statistics.tally import Tally

WIDTH, HEIGHT = 480, 100
BINS = 24
# Whole numbers in a range up to this wide get a bar each.
NARROW_RANGE = 32
TAIL = 0.005


class Histogram(NamedTuple):
    """An SVG path for each split. `peak` is the share that the full height stands for."""

    title: str
    paths: list[str]
    ticks: list[str]
    has_tick_a_bar: bool
    peak: str
    is_estimate: bool


class Ranking(NamedTuple):
    """For each value, its share overall, then its share and its bar's length in each split."""

    title: str
    rows: list[tuple[str, str, list[tuple[str, float]]]]
    is_estimate: bool


def number(value: float) -> str:
    """Whole numbers in full, and others to about four digits."""
    if isinstance(value, int):
        return f"{value:,}" if 9999 < abs(value) < 10**9 else str(value)
    if 1000 <= abs(value) < 1e15:
        return number(round(value))
    return f"{value:.4g}"


def percent(share: float) -> str:
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{100 * share:.1f}%".replace(".0%", "%")


def histogram(title: str, splits: Sequence[Tally]) -> Histogram:
    """A long, thin tail is drawn in the last bar, so that it does not flatten the rest."""
    filled = [each for each in splits if each.count]
    least, most = min(each.low for each in filled), max(each.high for each in filled)
    cuts = [each.quantiles(round(1 / TAIL))[[1, -2]].tolist() for each in filled]
    low, high = min(cut[0] for cut in cuts), max(cut[1] for cut in cuts)
    low = least if low - least <= (high - low) / 2 or low == high else low
    high = most if most - high <= (high - low) / 2 or low == high else high
    is_whole = not filled[0].is_float
    bins, step = BINS, (high - low) / BINS or 1
    if is_whole:
        # Bins of one whole width: otherwise they would hold unequal numbers of integers.
        step = 1 if high - low < NARROW_RANGE else (high - low) // BINS + 1
        bins = int((high - low) // step) + 1
    shares = []
    for each in splits:
        numbers = each.numbers.clip(low, high)
        distances = (numbers - low).view(np.uint64) if is_whole else numbers - low
        places = np.minimum(distances // step, bins - 1).astype(int)
        shares.append(np.bincount(places, each.weights, bins) / max(each.count, 1))
    peak = float(np.max(shares))
    paths = [bars(own / peak, place, len(splits)) for place, own in enumerate(shares)]
    middle = (low + high) // 2 if is_whole else (low + high) / 2
    ticks = ["≤ " * (low > least) + number(low), "≥ " * (high < most) + number(high)]
    has_tick_a_bar = is_whole and 1 < bins <= 12 and len("".join(ticks)) <= 6
    between = range(int(low) + 1, int(high)) if has_tick_a_bar else [middle] * (bins > 2)
    ticks[1:1] = map(number, between)
    return Histogram(title, paths, ticks, has_tick_a_bar, percent(peak), is_estimate(splits))


def bars(heights: np.ndarray, place: int, splits: int) -> str:
    slot = WIDTH / len(heights)
    width = 0.84 * slot / splits
    start = 0.08 * slot + place * width
    return "".join(
        f"M{start + at * slot:.1f} {HEIGHT}v-{max(height * HEIGHT, 1):.0f}h{width:.1f}V{HEIGHT}"
        for at, height in enumerate(heights.tolist())
        if height
    )


def ranking(title: str, splits: Sequence[Tally], most: int, words: Sequence[str] = ()) -> Ranking:
    """The most frequent values. Those of a token feature are shown as their `words`."""
    counts = [dict(each.top(8 * most)) for each in splits]
    overall: Counter[str] = sum(map(Counter, counts), Counter())
    values = [value for value, _ in overall.most_common(most)]
    if not splits[0].is_text and not words and len(overall) <= most:
        values.sort(key=float)
    shares = [
        [own.get(value, 0) / max(each.count, 1) for own, each in zip(counts, splits, strict=True)]
        for value in values
    ]
    peak = max(map(max, shares), default=1)
    labels = [word_of(int(value), words) for value in values] if words else values
    lengths = [[(percent(share), round(100 * share / peak, 1)) for share in row] for row in shares]
    count = sum(each.count for each in splits)
    totals = [percent(overall[value] / count) for value in values]
    return Ranking(title, list(zip(labels, totals, lengths, strict=True)), is_estimate(splits))


def is_estimate(splits: Sequence[Tally]) -> bool:
    return not all(each.is_exact for each in splits)


def word_of(token: int, words: Sequence[str]) -> str:
    return words[token] if 0 <= token < len(words) else f"#{token}"


def lines(*stretches: Sequence[float]) -> list[str]:
    """SVG paths for stretches of one series that follow each other, on one scale."""
    points = np.array([point for stretch in stretches for point in stretch], float)
    finite = points[np.isfinite(points)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
    ys = HEIGHT * (0.9 - 0.8 * (points - low) / (high - low) if high > low else 0.5 + 0 * points)
    xs = np.linspace(0, WIDTH, len(points))
    paths, start = [], 0
    for stretch in stretches:
        places = range(start, start := start + len(stretch))[:: 1 + len(points) // WIDTH]
        steps = [f"{xs[at]:.0f} {ys[at]:.0f}" for at in places if np.isfinite(ys[at])]
        paths.append("M" + "L".join([*steps, steps[-1]]) if steps else "")
    return paths
