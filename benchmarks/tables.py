"""DataFrames, ORC, Avro and NumPy, each against a pooled loop over the same library."""

import sys
from pathlib import Path

import fastavro
import numpy as np
from pyarrow import orc

from benchmarks.figures import Benchmark, Figure, faster, memory, memory_ratio, time_ratio
from benchmarks.inputs import Input
from benchmarks.peers.layouts import TABLE as COLUMNS
from benchmarks.runs import (
    INPUT,
    MILLION,
    OURS,
    OUTPUT,
    SPECS,
    TABLE,
    TABLE_SPEC,
    Run,
    loop,
    ours,
    peer,
    tenth,
)
from benchmarks.trips import arrow_table, write_parquet

WIDTH = 768
AVRO_TYPES = {"int64": "long", "float": "double", "bytes": "string"}


def write_orc(path: Path, rows: int, seed: int) -> None:
    """With pyarrow's own size of stripe."""
    orc.write_table(arrow_table(rows, seed), path, compression="zstd")


def write_avro(path: Path, rows: int, seed: int) -> None:
    fields = [{"name": name, "type": ["null", AVRO_TYPES[kind]]} for name, kind in COLUMNS.items()]
    batches = arrow_table(rows, seed).to_batches(10_000)
    with path.open("wb") as file:
        records = (row for batch in batches for row in batch.to_pylist())
        fastavro.writer(
            file, {"type": "record", "name": "Trip", "fields": fields}, records, "deflate"
        )


def write_embeddings(path: Path, rows: int, seed: int) -> None:
    np.save(path, np.random.default_rng(seed).standard_normal((rows, WIDTH), np.float32))


FRAME = Input(
    "trips-frame", f"{TABLE.about}, as a DataFrame", 5 * MILLION, write_parquet, ".parquet"
)
ORC = Input("trips-orc", TABLE.about, 5 * MILLION, write_orc, ".orc")
AVRO = Input("trips-avro", TABLE.about, 2 * MILLION, write_avro, ".avro")
EMBEDDINGS = Input(
    "embeddings", f"generated rows of {WIDTH} floats", MILLION, write_embeddings, ".npy"
)


def from_memory(source: Input, kind: str, *options: str) -> Run:
    words = sys.executable, "-m", "benchmarks.in_memory", kind, INPUT, OUTPUT, "--spec", TABLE_SPEC
    return Run(" ".join([f"{OURS}, from a {kind}", *options]), source, (*words, *options))


def speeds(run: Run, unflushed: Run, script: Run, at_least: float) -> list[Figure]:
    same = Figure(
        "the same when neither flushes", [script, unflushed], time_ratio, at_least=at_least
    )
    return [faster(run, script, at_least), same]


def flat(whole: Run, part: Run) -> Figure:
    return Figure("memory against a tenth", [whole, part], memory_ratio, at_most=1.25)


def from_files(source: Input, spec: str, work: str, at_least: float) -> list[Figure]:
    run, script = ours(source, spec), loop(source, work)
    found = speeds(run, ours(source, spec, "--no-sync"), script, at_least)
    return [*found, memory(run), flat(run, ours(tenth(source), spec))]


def tables() -> dict[str, Benchmark]:
    script = peer("pandas + pooled loop", FRAME, "frame_pool", INPUT, OUTPUT)
    stream = from_memory(FRAME, "stream")
    figures = {
        ("frame", "a DataFrame"): speeds(
            from_memory(FRAME, "DataFrame"), from_memory(FRAME, "DataFrame", "--no-sync"), script, 3
        ),
        ("stream", "an Arrow stream"): [
            memory(stream),
            flat(stream, from_memory(tenth(FRAME), "stream")),
        ],
        ("orc", "ORC"): from_files(ORC, TABLE_SPEC, "orc", 3),
        ("avro", "Avro"): from_files(AVRO, TABLE_SPEC, "avro", 1),
        ("embeddings", "embeddings"): from_files(
            EMBEDDINGS, f"{SPECS}/embeddings.yaml", "embeddings", 3
        ),
    }
    return {name: Benchmark(title, some) for (name, title), some in figures.items()}
