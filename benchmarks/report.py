"""The results as plain values, which are saved as JSON, and as Markdown tables."""

import platform
from collections.abc import Iterable, Mapping
from importlib import metadata
from typing import Any

from benchmarks.inputs import CORES
from benchmarks.runs import Run
from benchmarks.suite import Benchmark, Figure
from benchmarks.timing import Result

LIBRARIES = ["recordmill", "apache-beam", "protobuf", "pyarrow", "numba", "tfx-bsl", "tensorflow"]
Data = dict[str, Any]


def summary(benchmarks: Mapping[str, Benchmark], results: dict[Run, Result], scale: float) -> Data:
    versions = {name: metadata.version(name) for name in LIBRARIES}
    return {
        "machine": f"{CORES} cores, {platform.machine()}, {platform.system()}",
        "versions": {"python": platform.python_version()} | versions,
        "scale": scale,
        "benchmarks": {
            name: {
                "title": benchmark.title,
                "figures": [figure_data(figure, results) for figure in benchmark.figures],
                "runs": [run.key for run in benchmark.runs],
            }
            for name, benchmark in benchmarks.items()
        },
        "runs": {run.key: run_data(run, result) for run, result in results.items()},
    }


def figure_data(figure: Figure, results: dict[Run, Result]) -> Data:
    value = figure.value(*(results[run] for run in figure.runs))
    target, met = "", None
    if figure.at_least is not None:
        target, met = f"{figure.at_least:g}{figure.unit} or more", value >= figure.at_least
    elif figure.at_most is not None:
        target, met = f"at most {figure.at_most:g}{figure.unit}", value <= figure.at_most
    return {
        "label": figure.label,
        "value": value,
        "unit": figure.unit,
        "target": target,
        "met": met,
    }


def run_data(run: Run, result: Result) -> Data:
    return {
        "program": run.program,
        "input": run.input.about,
        "input_bytes": result.input_bytes,
        "seconds": result.seconds,
        "memory": result.memory,
        "written": result.written._asdict(),
        "costs": [cost._asdict() for cost in result.costs],
    }


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def figure_row(title: str, figure: Data) -> list[str]:
    value = f"{figure['value']:.2f}{figure['unit']}" if figure["unit"] else str(figure["value"])
    verdict = {True: "met", False: "**missed**", None: ""}[figure["met"]]
    return [title, figure["label"], value, figure["target"], verdict]


def run_row(run: Data) -> list[str]:
    seconds = [cost["seconds"] for cost in run["costs"]]
    size = run["input_bytes"]
    return [
        f"{run['input']}, " + (f"{size / 1e6:,.0f} MB" if size > 1e6 else f"{size / 1e3:.0f} kB"),
        run["program"],
        f"{run['written']['records']:,}" if run["written"]["records"] else "",
        f"{run['seconds']:.2f}",
        f"{min(seconds):.2f} to {max(seconds):.2f}" if len(seconds) > 1 else "",
        str(len(seconds)),
        f"{run['memory'] / 1e6:,.0f}",
    ]


def markdown(data: Data) -> str:
    figures = (
        figure_row(benchmark["title"], figure)
        for benchmark in data["benchmarks"].values()
        for figure in benchmark["figures"]
    )
    runs = (run_row(run) for _, run in sorted(data["runs"].items()))
    versions = ", ".join(f"{name} {version}" for name, version in data["versions"].items())
    scale = f" Scale {data['scale']:g}: the targets are for scale 1." if data["scale"] != 1 else ""
    return "\n\n".join(
        [
            table(["work", "figure", "measured", "target", ""], figures),
            table(["input", "program", "records", "median s", "range", "runs", "peak MB"], runs),
            f"{data['machine']}; {versions}.{scale}",
        ]
    )
