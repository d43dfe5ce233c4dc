"""The benchmarks that run by default: each common input against its quickest peer, and start-up."""

from dataclasses import replace
from pathlib import Path

from benchmarks import runs
from benchmarks.figures import (
    Benchmark,
    Figure,
    faster,
    faster_by_the_record,
    memory,
    memory_ratio,
    seconds,
    slower,
)
from benchmarks.inputs import CORES, Input
from benchmarks.runs import CTR, DEEPFM, SPECS, TABLE_SPEC, TRAFFIC, file_copy, loop, ours
from benchmarks.timing import Turn


def gain_after_start(one: Turn, two: Turn, start: Turn) -> float:
    """At a tiny scale, nothing may be left of a run but its start."""
    return max(one.seconds - start.seconds, 0) / max(two.seconds - start.seconds, 1e-3)


def against_loop(title: str, source: Input, spec: str, work: str, at_least: float) -> Benchmark:
    run = ours(source, spec)
    return Benchmark(title, [faster(run, loop(source, work), at_least), memory(run)])


def click_log() -> dict[str, Benchmark]:
    """These share one run, and so are timed in the same rounds."""
    clicks, many = ours(runs.CLICKS, CTR), ours(runs.MANY_CLICKS, CTR)
    peer, peer_start = runs.TFX_BSL, replace(runs.TFX_BSL, input=runs.FEW_CLICKS)
    one, start = ours(runs.CLICKS, CTR, "--workers=1"), ours(runs.FEW_CLICKS, CTR)
    two = clicks if CORES == 2 else ours(runs.CLICKS, CTR, "--workers=2")
    copy = slower(clicks, file_copy(runs.CLICKS), "a file copy")
    growth = [
        faster_by_the_record(many, peer, peer_start, 3.5),
        slower(many, clicks, "2 million rows", 11),
        Figure("memory against 2 million rows", [many, clicks], memory_ratio, at_most=1.25),
        memory(many),
    ]
    gain = Figure(
        "speed against one, start-up aside", [one, two, start], gain_after_start, at_least=1.8
    )
    small = [
        slower(start, runs.IMPORT_BEAM, "importing Beam, with a spec", 0.6),
        slower(ours(runs.SMALL_TABLE, None), runs.IMPORT_BEAM, "importing Beam, no spec", 0.6),
    ]
    return {
        "clicks": Benchmark("click log", [faster(clicks, peer, 3), copy, memory(clicks)]),
        "growth": Benchmark(
            "click log, 20 million rows",
            growth,
            "The input is ten hard links to each file of the 2 million rows. The peer converts "
            "those rows once. Its time, less its time on 100 rows, is multiplied by ten, so its "
            "start-up is left out while recordmill's counts.",
        ),
        "workers": Benchmark("two workers", [gain]),
        "startup": Benchmark("a 100-row file", small),
    }


def other_inputs() -> dict[str, Benchmark]:
    inferred, declared = ours(runs.TABLE, None), ours(runs.TABLE, TABLE_SPEC)
    gzipped, plain = ours(runs.GZIP_CLICKS, CTR), ours(runs.JOINED_CLICKS, CTR)
    groups, group = ours(runs.PARQUET, TABLE_SPEC), ours(runs.ONE_ROW_GROUP, TABLE_SPEC)
    script = loop(runs.PARQUET, "parquet")
    shuffled, ordered = ours(runs.ROADS, TRAFFIC), ours(runs.ROADS, TRAFFIC, "--no-shuffle")
    records = f"{SPECS}/click_records.yaml"
    return {
        "libsvm": against_loop("LibSVM", runs.LIBSVM, DEEPFM, "libsvm", 7),
        "table": Benchmark(
            "plain table, no spec",
            [slower(inferred, declared, "the same with a spec", 1.2), memory(inferred, declared)],
        ),
        "gzip-input": Benchmark(
            "one large gzip CSV", [slower(gzipped, plain, "the plain file", 1.4), memory(gzipped)]
        ),
        "parquet": Benchmark("Parquet", [faster(groups, script, 6), memory(groups)]),
        "row-group": Benchmark(
            "Parquet, one row group",
            [faster(group, script, 6), memory(group)],
            "The loop reads the same rows from one file a core, so that it uses every core.",
        ),
        "jsonl": against_loop("JSON Lines", runs.JSONL, TABLE_SPEC, "jsonl", 4),
        "tfrecord": against_loop("TFRecord", runs.RECORDS, records, "tfrecord", 2.5),
        "shuffled-windows": Benchmark(
            "shuffled windows", [slower(shuffled, ordered, "no shuffle", 1.5), memory(shuffled)]
        ),
    }


def first_job(title: str, source: Input, spec: str | None, before: Path | None) -> Benchmark:
    """`before` is an older checkout, whose time is to be halved."""
    run = runs.first_job(source, spec)
    figures = [seconds(run, "time with no kernel compiled")]
    if before:
        older = replace(run, program=f"{run.program}, older checkout", checkout=before)
        figures.append(slower(run, older, "the older checkout", 0.5))
    return Benchmark(title, figures)


def frameworks() -> dict[str, Benchmark]:
    clicks = ours(runs.RAY.input, CTR)
    table = ours(runs.TFX.input, None, "--shuffle", "--compression=gzip")
    both = "Both programs convert the same smaller input, and the start-up of both counts."
    return {
        "ray": Benchmark(
            f"click log, {runs.RAY.input.rows:,} rows",
            [faster(clicks, runs.RAY)],
            f"{both} It is in four files a core.",
        ),
        "tfx": Benchmark(
            f"plain table, {runs.TFX.input.rows:,} rows",
            [faster(table, runs.TFX)],
            f"{both} Both infer the types, shuffle and write gzip. For an empty cell, TFX writes "
            "a feature with no values, where recordmill leaves the feature out.",
        ),
    }


def headline(before: Path | None = None) -> dict[str, Benchmark]:
    first = first_job("first job, with a spec", runs.FEW_CLICKS, CTR, before)
    return click_log() | other_inputs() | {"first-job": first} | frameworks()
