"""Timing runs in interleaved rounds, with warm caches."""

import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from benchmarks.agreement import Written, written_in
from benchmarks.inputs import read_through
from benchmarks.measure import Cost, Failed, measure
from benchmarks.runs import Run

WARM_UP_SCALE = 0.002


@dataclass
class Result:
    costs: list[Cost] = field(default_factory=list)
    input_bytes: int = 0
    written: Written = Written(0, "", 0)

    @property
    def seconds(self) -> float:
        return median(cost.seconds for cost in self.costs)

    @property
    def cpu_seconds(self) -> float:
        return median(cost.cpu_seconds for cost in self.costs)

    @property
    def memory(self) -> float:
        return median(cost.memory for cost in self.costs)

    @property
    def open_files(self) -> int:
        return max(cost.open_files for cost in self.costs)


def time_runs(
    runs: Sequence[Run], home: Path, scale: float, repeat: int, slow_repeat: int, warm_up: bool
) -> dict[Run, Result]:
    output = home / "output"
    folders = {run: run.input.folder(home, scale) for run in runs}
    results = {run: Result() for run in runs}
    try:
        for run in runs if warm_up else ():
            print(f"warming up {run.key}", file=sys.stderr)
            shutil.rmtree(output, ignore_errors=True)
            small = run.input.folder(home, min(scale, max(WARM_UP_SCALE, run.input.least_scale)))
            measure(run.command(small, output))
        for done in range(max(repeat, slow_repeat)):
            for run in runs:
                if done < (slow_repeat if run.is_slow else repeat):
                    time_once(run, folders[run], output, results[run])
    finally:
        shutil.rmtree(output, ignore_errors=True)
    return results


def time_once(run: Run, folder: Path, output: Path, result: Result) -> None:
    shutil.rmtree(output, ignore_errors=True)
    result.input_bytes = read_through(folder)
    os.sync()
    cost = measure(run.command(folder, output), run.file_limit)
    times = f"{cost.seconds:.2f} s, {cost.cpu_seconds:.2f} s of processor"
    print(f"{run.key}: {times}, {cost.memory / 1e6:.0f} MB", file=sys.stderr)
    result.costs.append(cost)
    if run.writes_records and len(result.costs) == 1:
        result.written = written_in(output)


def check_agreement(results: dict[Run, Result]) -> None:
    """Runs that read one input must have written the same records, and some."""
    first: dict[object, Run] = {}
    for run in (run for run in results if run.writes_records):
        other = first.setdefault(run.input, run)
        mine, theirs = results[run].written, results[other].written
        if not mine.records:
            raise Failed(f"{run.key} wrote no records")
        if (mine.records, mine.digest) != (theirs.records, theirs.digest):
            raise Failed(f"{run.key} and {other.key} wrote different records: {mine}, {theirs}")
