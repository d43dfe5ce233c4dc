"""Every benchmark by its group. The groups that have no module of their own are here."""

from dataclasses import replace
from pathlib import Path

from benchmarks import runs
from benchmarks.annotated import annotated
from benchmarks.archives import archives
from benchmarks.figures import (
    Benchmark,
    Figure,
    faster,
    faster_by_the_record,
    memory,
    memory_ratio,
    slower,
    time_ratio,
)
from benchmarks.headline import against_loop, first_job, headline
from benchmarks.inputs import Input
from benchmarks.runs import CTR, DEEPFM, SPECS, TRAFFIC, loop, ours, textbook_beam
from benchmarks.shapes import shapes
from benchmarks.tables import tables
from benchmarks.text import text

CRITEO, HISTORIES = f"{SPECS}/criteo.yaml", f"{SPECS}/histories.yaml"
Groups = dict[str, dict[str, Benchmark]]


def against_beam(title: str, source: Input, spec: str, work: str, at_least: float) -> Benchmark:
    part, few = runs.tenth(source), replace(source, rows=100, is_fixed=True)
    peer, start = textbook_beam(part, work), textbook_beam(few, work)
    same = Figure("the same, both on a tenth of the rows", [peer, ours(part, spec)], time_ratio)
    return Benchmark(
        title,
        [faster_by_the_record(ours(source, spec), peer, start, at_least), same],
        "Textbook Beam converts a tenth of the rows. Its time, less its time on 100 rows, is "
        "multiplied by ten, so its start-up is left out while recordmill's counts.",
    )


def scripts() -> dict[str, Benchmark]:
    """Against the scripts that people most often write."""
    clicks, inferred = ours(runs.CLICKS, CTR), ours(runs.TABLE, None)
    photos, windows = ours(runs.PHOTOS, None), ours(runs.ROADS, TRAFFIC, "--no-shuffle")
    return {
        "clicks-loop": Benchmark("click log", [faster(clicks, loop(runs.CLICKS, "clicks"), 4.5)]),
        "clicks-beam": against_beam("click log", runs.CLICKS, CTR, "clicks", 8),
        "libsvm-beam": against_beam("LibSVM", runs.LIBSVM, DEEPFM, "libsvm", 9),
        "table-loop": Benchmark(
            "plain table, no spec", [faster(inferred, loop(runs.TABLE, "table"), 4)]
        ),
        "images": Benchmark("images", [faster(photos, runs.TENSORFLOW, 2.5), memory(photos)]),
        "windows": Benchmark(
            "windows", [faster(windows, loop(runs.ROADS, "windows"), 4), memory(windows)]
        ),
        "tokens": against_loop("token sequences", runs.TEXTS, f"{SPECS}/tokens.yaml", "tokens", 4),
    }


def options(before: Path | None) -> dict[str, Benchmark]:
    """What it costs to turn something on."""
    clicks, many = ours(runs.CLICKS, CTR), ours(runs.MANY_CLICKS, CTR)
    gzipped = ours(runs.CLICKS, CTR, "--compression=gzip")
    gzip_loop = loop(runs.CLICKS, "clicks", "gzip")
    shuffled = replace(ours(runs.MANY_CLICKS, CTR, "--shuffle"), file_limit=256)
    flawed = ours(runs.FLAWED_CLICKS, CTR, "--max-rejects=1%")
    figures = {
        ("gzip", "gzip output"): [
            faster(gzipped, gzip_loop, 3),
            Figure("size against the loop's", [gzipped, gzip_loop],
                   lambda run, peer: run.written.bytes / peer.written.bytes, at_most=1.1),
        ],
        ("shuffle", "shuffle of 20 million rows"): [
            slower(shuffled, many, "no shuffle", 2),
            memory(shuffled, at_most=1.5),
            Figure("open files", [shuffled], lambda turn: turn.open_files, "", at_most=256,
                   overall=max),
        ],
        ("statistics", "statistics"): [
            slower(clicks, ours(runs.CLICKS, CTR, "--no-statistics"), "no statistics", 1.15),
        ],
        ("rejects", "one bad row in a thousand"): [slower(flawed, clicks, "clean input")],
    }  # fmt: skip
    first = first_job("first job, no spec", runs.SMALL_TABLE, None, before)
    return titled(figures) | {"first-job-no-spec": first}


def steps() -> dict[str, Benchmark]:
    prepared, much_prepared = ours(runs.CRITEO, CRITEO), ours(runs.MUCH_CRITEO, CRITEO)
    # Its own input, since its ids are not the same.
    for_transform = replace(runs.LITTLE_CRITEO, about="generated Criteo rows, for tf.Transform")
    transformed = ours(for_transform, f"{SPECS}/criteo_transform.yaml")
    transformed = replace(transformed, program="tf.Transform")
    histories, fewer = (ours(each, HISTORIES) for each in (runs.RATINGS, runs.FEWER_RATINGS))
    unflushed = ours(runs.RATINGS, HISTORIES, "--no-sync")
    skewed_copies = replace(runs.SKEWED_RATINGS, name="ratings-copies")
    figures = {
        ("criteo", "Criteo, prepared"): [faster(prepared, runs.DUCKDB, 2), memory(prepared)],
        ("criteo-growth", "Criteo, ten times the rows"): [
            slower(much_prepared, prepared, "2 million rows", 11),
            memory(much_prepared),
        ],
        ("criteo-transform", "Criteo, 100,000 rows"): [
            faster(ours(runs.LITTLE_CRITEO, CRITEO), transformed),
        ],
        ("histories", "histories of 50"): [
            faster(histories, runs.PANDAS, 3),
            Figure("the same when neither flushes", [runs.PANDAS, unflushed], time_ratio),
            memory(histories),
            Figure("memory against a tenth", [histories, fewer], memory_ratio, at_most=1.25),
        ],
        ("heavy-user", "one user with a tenth of the rows"): [
            memory(ours(runs.SKEWED_RATINGS, f"{SPECS}/heavy_user.yaml")),
        ],
        ("heavy-copies", "one key with a tenth of the rows, in dedupe"): [
            memory(ours(skewed_copies, f"{SPECS}/heavy_copies.yaml")),
        ],
        ("distinct", "100 million distinct values"): [
            memory(ours(runs.DISTINCT, f"{SPECS}/distinct.yaml"), at_most=None),
        ],
    }
    return titled(figures)


def titled(figures: dict[tuple[str, str], list[Figure]]) -> dict[str, Benchmark]:
    return {name: Benchmark(title, some) for (name, title), some in figures.items()}


def groups(before: Path | None = None) -> Groups:
    """`before` is an older checkout, for first jobs to be timed against."""
    others = scripts, steps, shapes, tables, archives, annotated, text
    return {"headline": headline(before), "options": options(before)} | {
        group.__name__: group() for group in others
    }


def named(names: list[str], before: Path | None = None) -> dict[str, Benchmark]:
    """Each name is that of a benchmark or of a group."""
    found = groups(before)
    singles = {name: {name: own} for group in found.values() for name, own in group.items()}
    return {name: own for each in names for name, own in (singles | found)[each].items()}


def sharing_runs(benchmarks: dict[str, Benchmark]) -> list[dict[str, Benchmark]]:
    """Benchmarks that have a run in common are timed together, so that it is timed only once."""
    sets: list[dict[str, Benchmark]] = []
    for name, benchmark in benchmarks.items():
        linked = [each for each in sets if set(runs_in(each)) & set(benchmark.runs)]
        joined = {key: own for each in linked for key, own in each.items()} | {name: benchmark}
        sets = [each for each in sets if each not in linked] + [joined]
    return sets


def runs_in(benchmarks: dict[str, Benchmark]) -> list[runs.Run]:
    return list(dict.fromkeys(run for benchmark in benchmarks.values() for run in benchmark.runs))
