"""The results as plain values: one entry for each benchmark, in a JSON file that calls add to."""

import json
import platform
import subprocess
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from benchmarks.figures import Benchmark, Figure
from benchmarks.inputs import CORES, ROOT
from benchmarks.runs import Run
from benchmarks.timing import Round

LIBRARIES = ["recordmill", "apache-beam", "protobuf", "pyarrow", "numba", "tfx-bsl", "tensorflow"]
Data = dict[str, Any]


def summary(benchmark: Benchmark, rounds: Sequence[Round], scale: float) -> Data:
    versions = {name: metadata.version(name) for name in LIBRARIES}
    return {
        "title": benchmark.title,
        "note": benchmark.note,
        "machine": f"{CORES} cores, {platform.machine()}, {platform.system()}",
        "versions": {"python": platform.python_version()} | versions,
        "commit": commit(),
        "scale": scale,
        "figures": [figure_data(figure, rounds) for figure in benchmark.figures],
        "runs": [run_data(run, rounds) for run in benchmark.runs],
    }


def commit() -> str:
    command = ["git", "describe", "--always", "--dirty"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.strip()


def figure_data(figure: Figure, rounds: Sequence[Round]) -> Data:
    values = [figure.value(*(turns[run] for run in figure.runs)) for turns in rounds]
    value, target, met = figure.overall(values), "", None
    if figure.at_least is not None:
        target, met = f"{figure.at_least:g}{figure.unit} or more", value >= figure.at_least
    elif figure.at_most is not None:
        target, met = f"at most {figure.at_most:g}{figure.unit}", value <= figure.at_most
    return {
        "label": figure.label,
        "peer": figure.peer,
        "value": value,
        "rounds": values,
        "unit": figure.unit,
        "target": target,
        "met": met,
    }


def run_data(run: Run, rounds: Sequence[Round]) -> Data:
    turns = [each[run] for each in rounds]
    return {
        "program": f"{run.program} {version(run.package)}" if run.package else run.program,
        "input": run.input.about,
        "input_bytes": turns[0].input_bytes,
        "written": turns[0].written._asdict(),
        "seconds": [turn.seconds for turn in turns],
        "cpu_seconds": [turn.cpu_seconds for turn in turns],
        "memory": [turn.memory for turn in turns],
    }


def version(package: str) -> str:
    """Of a peer, in its own environment."""
    folders = list(map(str, ROOT.glob(f".build/{package}/lib/*/site-packages")))
    return next(iter(metadata.distributions(name=package, path=folders))).version


def load(path: Path) -> dict[str, Data]:
    return json.loads(path.read_text()) if path.exists() else {}


def save(path: Path, new: dict[str, Data]) -> None:
    """Other benchmarks' results stay, also if this is interrupted."""
    unfinished = path.with_suffix(".unfinished")
    unfinished.write_text(json.dumps(load(path) | new, indent=1) + "\n")
    unfinished.replace(path)
