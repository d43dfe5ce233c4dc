"""Timing runs in rounds, in each of which every run has one turn, with warm caches."""

import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchmarks.agreement import Written, written_in
from benchmarks.inputs import read_through
from benchmarks.measure import Cost, Failed, measure
from benchmarks.runs import EMPTY_CACHE, Run

LEAST_ROUNDS = 3
WARM_UP_SCALE = 0.002


class Turn(NamedTuple):
    """What a run cost in one round, as in `Cost`, and what it read and wrote."""

    seconds: float
    cpu_seconds: float
    memory: int
    open_files: int
    input_bytes: int
    written: Written


Round = Mapping[Run, Turn]


def time_rounds(runs: Sequence[Run], home: Path, scale: float, count: int) -> list[Round]:
    """The first round's records are checked. Each later round reverses the order of the last."""
    folders = {run: run.input.folder(home, scale) for run in runs}
    first = {run: time_turn(run, folders[run], home) for run in runs}
    check_agreement({run: turn.written for run, turn in first.items()})
    rounds: list[Round] = [first]
    while len(rounds) < count:
        order = reversed(list(rounds[-1]))
        rounds.append(
            {run: time_turn(run, folders[run], home, first[run].written) for run in order}
        )
    return rounds


def time_turn(run: Run, folder: Path, home: Path, written: Written | None = None) -> Turn:
    """The output is read only if `written` is not known yet."""
    with tempfile.TemporaryDirectory(prefix="output-", dir=home) as own:
        size = read_through(folder)
        os.sync()
        cost = run_in(Path(own), run, folder)
        times = f"{cost.seconds:.2f} s, {cost.cpu_seconds:.2f} s of processor"
        print(f"{run.key}: {times}, {cost.memory / 1e6:.0f} MB", file=sys.stderr)
        if written is None:
            output = Path(own, "output")
            written = (
                written_in(output, run.fills_gaps) if run.writes_records else Written(0, "", 0)
            )
    return Turn(*cost, size, written)


def warm_up(runs: Sequence[Run], home: Path, scale: float) -> None:
    """Cache each program's bytecode and kernels, by running it on a small input."""
    for run in runs:
        print(f"warming up {run.key}", file=sys.stderr)
        words = tuple(word for word in run.words if word != EMPTY_CACHE)
        small = run.input.folder(home, min(scale, max(WARM_UP_SCALE, run.input.least_scale)))
        with tempfile.TemporaryDirectory(prefix="output-", dir=home) as own:
            run_in(Path(own), replace(run, words=words), small)


def run_in(scratch: Path, run: Run, folder: Path) -> Cost:
    return measure(run.command(folder, scratch / "output"), run.file_limit, run.checkout)


def check_agreement(written: Mapping[Run, Written]) -> None:
    """Runs that read the same rows must have written the same records, and some."""

    def repeated(run: Run, times: int) -> tuple[int, int]:
        return written[run].records * times, int(written[run].digest, 16) * times % 2**64

    first: dict[object, Run] = {}
    for run in (run for run in written if run.writes_records):
        other = first.setdefault(run.input.rows_from or run.input, run)
        if not written[run].records:
            raise Failed(f"{run.key} wrote no records")
        if repeated(run, other.input.copies) != repeated(other, run.input.copies):
            both = f"{written[run]}, {written[other]}"
            raise Failed(f"{run.key} and {other.key} wrote different records: {both}")
