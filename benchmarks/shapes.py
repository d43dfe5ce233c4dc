"""Inputs of awkward shapes at two sizes, N and 10N, each converted by two workers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks import shape_generators as make
from benchmarks.figures import Benchmark, Figure, memory, memory_ratio, seconds, slower
from benchmarks.inputs import Input
from benchmarks.runs import MILLION, SPECS, Run, ours
from benchmarks.timing import Turn

SPLITS = 200
Write = Callable[[Path, int, int], None]


def job(source: Input, spec: str | None = None, *options: str) -> Run:
    return ours(source, spec and f"{SPECS}/{spec}.yaml", "--workers=2", *options)


def file_of(name: str, about: str, size: int, write: Write, ending: str = ".csv") -> Input:
    """`about` has a place for the size."""
    return Input(f"{name}-{size}", about.format(f"{size:,}"), size, write, ending, files=1)


def sizes(name: str, about: str, size: int, write: Write, ending: str = ".csv") -> list[Input]:
    return [file_of(name, about, each, write, ending) for each in (size, 10 * size)]


def growth(runs: Sequence[Run], *others: Figure) -> list[Figure]:
    small, large = runs
    return [
        replace(memory(small), label="peak memory at N"),
        replace(memory(large), label="peak memory at 10N"),
        replace(slower(large, small, "", 11), label="time at 10N against N"),
        *others,
    ]


def cpu_ratio(one: Turn, other: Turn) -> float:
    return one.cpu_seconds / other.cpu_seconds


def many_keys() -> list[Figure]:
    inputs = sizes("keys", "{} JSON rows with 3,000 keys", 20_000, make.write_keys, ".jsonl")
    runs = [job(each) for each in inputs]
    return growth(runs, seconds(runs[1], "time at 10N", 20))


def event_log() -> list[Figure]:
    inputs = sizes("events", "{} JSON events of 100 kinds", 400_000, make.write_events, ".jsonl")
    return growth([job(each) for each in inputs])


def leading_nulls() -> list[Figure]:
    about = "{} Parquet strings of 3 kB, the first null"
    inputs = sizes("nulls", about, 20_000, make.write_late_texts, ".parquet")
    return growth([job(each) for each in inputs])


def half_bad() -> list[Figure]:
    inputs = sizes("half-bad", "{} rows, half of them bad", 400_000, make.write_half_bad)
    runs = [job(each, "plain", "--max-rejects=60%") for each in inputs]
    clean = job(file_of("plain", "{} plain rows", 4 * MILLION, make.write_plain), "plain")
    label = "processor time at 10N against clean input"
    return growth(
        runs,
        slower(runs[1], clean, "clean input, at 10N", 3),
        Figure(label, [runs[1], clean], cpu_ratio, at_most=3),
    )


def wide_floats() -> list[Figure]:
    inputs = sizes("floats", "{} rows of 5,000 floats", 800, make.write_wide_floats)
    runs, rows = [job(each) for each in inputs], 8000 * make.WIDE_FLOATS // make.NARROW_FLOATS
    narrow = job(file_of("narrow", "{} rows of 10 floats", rows, make.write_narrow_floats))
    return growth(runs, slower(runs[1], narrow, "a narrow file, at 10N", 2))


def many_columns() -> list[Figure]:
    inputs = sizes("columns", "20 rows of {} columns", 1000, make.write_many_columns)
    runs = [job(each) for each in inputs]
    short = job(replace(file_of("plain", "{} plain rows", 100, make.write_plain), is_fixed=True))
    return growth(runs, slower(runs[1], short, "a 100-row file, at 10N", 3))


def many_splits() -> list[Figure]:
    shares = ",".join(f"{f's{n}' if n else 'train'}={1 / SPLITS}" for n in range(SPLITS))

    def divided(source: Input, *options: str) -> Run:
        run = job(source, "plain", *options)
        words = (*run.words, f"--splits={shares}")
        return replace(run, program=f"{run.program}, {SPLITS} splits", words=words)

    plain = sizes("plain", "{} plain rows", 300_000, make.write_plain)
    inputs = [replace(each, least_scale=20 * SPLITS / each.rows) for each in plain]
    runs, bare = [divided(each) for each in inputs], divided(inputs[0], "--no-statistics")
    return growth(runs, slower(runs[0], bare, "no statistics, at N", 2))


def long_cell() -> list[Figure]:
    inputs = sizes("cell", "one cell of {} values", 3 * MILLION, make.write_long_cell)
    return growth([job(each, "cell") for each in inputs])


def short_series(layout: str, write: Write) -> list[Figure]:
    inputs = sizes(f"{layout}-series", f"{{}} {layout} series of 12 points", 500_000, write)
    runs = [job(each, f"{layout}_series") for each in inputs]
    return growth(runs, Figure("memory at 10N against N", runs[::-1], memory_ratio, at_most=1.25))


def shapes() -> dict[str, Benchmark]:
    figures = {
        ("keys", "3,000 JSON keys"): many_keys(),
        ("events", "an event log"): event_log(),
        ("nulls", "Parquet that begins with nulls"): leading_nulls(),
        ("rejects", "half the rows bad"): half_bad(),
        ("floats", "5,000 floats a row"): wide_floats(),
        ("columns", "20 rows of many columns"): many_columns(),
        ("splits", "200 splits"): many_splits(),
        ("cell", "one long cell"): long_cell(),
        ("wide-series", "short series, wide"): short_series("wide", make.write_wide_series),
        ("long-series", "short series, long"): short_series("long", make.write_long_series),
    }
    return {f"shape-{name}": Benchmark(title, some) for (name, title), some in figures.items()}
