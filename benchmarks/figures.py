"""What a benchmark is: figures, each worked out from runs that took turns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

from benchmarks.runs import Run
from benchmarks.timing import Turn


@dataclass(frozen=True)
class Figure:
    """`value` takes one round's turn of each of `runs`, and `overall` the values of all rounds."""

    label: str
    runs: Sequence[Run]
    value: Callable[..., float]
    unit: str = "x"
    at_least: float | None = None
    at_most: float | None = None
    overall: Callable[[list[float]], float] = median
    peer: str = ""  # the program that this is a speed against, for the chart


@dataclass(frozen=True)
class Benchmark:
    """The runs of its figures that read the same rows must write the same records.

    `note` is printed under the figures, and says how the programs' inputs or work differ.
    """

    title: str
    figures: Sequence[Figure]
    note: str = ""

    @property
    def runs(self) -> list[Run]:
        return list(dict.fromkeys(run for figure in self.figures for run in figure.runs))


def time_ratio(one: Turn, other: Turn) -> float:
    return one.seconds / other.seconds


def memory_ratio(one: Turn, other: Turn) -> float:
    return one.memory / other.memory


def faster(run: Run, peer: Run, at_least: float | None = None) -> Figure:
    label = f"speed against {peer.program}"
    return Figure(label, [peer, run], time_ratio, at_least=at_least, peer=peer.program)


def faster_by_the_record(run: Run, peer: Run, start: Run, at_least: float | None = None) -> Figure:
    """For a `peer` that has fewer rows than `run`. `start` is that peer on 100 rows.

    The peer's start-up is taken off before its time is scaled up, and is never put back, while
    recordmill's counts in full.
    """

    def value(peer: Turn, start: Turn, whole: Turn) -> float:
        times = whole.written.records / peer.written.records
        return max(peer.seconds - start.seconds, 0) * times / whole.seconds

    label = f"speed against {peer.program}, scaled up from fewer rows"
    return Figure(label, [peer, start, run], value, at_least=at_least, peer=peer.program)


def slower(run: Run, than: Run, label: str, at_most: float | None = None) -> Figure:
    return Figure(f"time against {label}", [run, than], time_ratio, at_most=at_most)


def seconds(run: Run, label: str, at_most: float | None = None) -> Figure:
    return Figure(label, [run], lambda turn: turn.seconds, " s", at_most=at_most)


def memory(*runs: Run, at_most: float | None = 1) -> Figure:
    """The most that any of the runs took in any round."""

    def value(*turns: Turn) -> float:
        return max(turn.memory for turn in turns) / 1e9

    return Figure("peak memory", runs, value, " GB", at_most=at_most, overall=max)
