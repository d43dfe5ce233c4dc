"""The commands that are timed, and the inputs they read."""

import sys
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchmarks import generators as make
from benchmarks import trips
from benchmarks.inputs import CORES, ROOT, Input
from examples.criteo.generate import write as write_criteo
from examples.ctr.generate import write as write_clicks
from examples.deepfm.generate import write as write_libsvm

INPUT, OUTPUT = "<input>", "<output>"
EMPTY_CACHE = "NUMBA_CACHE_DIR=<empty folder>"
MILLION = 1_000_000
OURS = "recordmill"
SPECS = "benchmarks/specs"
CTR, DEEPFM = "examples/ctr/spec.yaml", "examples/deepfm/spec.yaml"
TABLE_SPEC, TRAFFIC = f"{SPECS}/table.yaml", "examples/traffic/spec.yaml"

CLICKS = Input("clicks", "generated click log", 2 * MILLION, write_clicks, ".csv")
MANY_CLICKS = replace(
    CLICKS, about="the click log ten times, as hard links", copies=10, rows_from=CLICKS
)
FEW_CLICKS = replace(CLICKS, rows=100, is_fixed=True)
SPREAD_CLICKS = replace(CLICKS, name="clicks-spread", rows=200_000, files=4 * CORES)
JOINED_CLICKS = replace(CLICKS, name="clicks-one-file", about="a click log in one file", files=1)
GZIP_CLICKS = replace(
    JOINED_CLICKS,
    name="clicks-gzip",
    about="a click log in one gzip file",
    write=make.write_gzip_clicks,
    ending=".csv.gz",
    rows_from=JOINED_CLICKS,
)
FLAWED_CLICKS = replace(
    CLICKS, name="flawed", about="the click log with bad rows", write=make.write_flawed_clicks
)
CRITEO = Input("criteo", "generated Criteo rows", 2 * MILLION, write_criteo, ".tsv")
MUCH_CRITEO = replace(CRITEO, name="criteo-10", rows=20 * MILLION)
LITTLE_CRITEO = replace(CRITEO, name="criteo-small", rows=100_000)
RATINGS = Input("ratings", "generated ratings", 10 * MILLION, make.write_ratings, ".csv")
FEWER_RATINGS = replace(RATINGS, name="ratings-tenth", rows=MILLION)
SKEWED_RATINGS = replace(
    RATINGS,
    name="ratings-skewed",
    about="generated ratings, a tenth by one user",
    write=partial(make.write_ratings, heaviest=0.1),
)
DISTINCT = Input("distinct", "distinct values", 100 * MILLION, make.write_distinct, ".csv")
LIBSVM = Input("libsvm", "generated LibSVM", 2 * MILLION, write_libsvm, ".libsvm")
TABLE = Input("trips", "generated taxi trips", 5 * MILLION, trips.write_csv, ".csv")
SMALL_TABLE = replace(TABLE, rows=100, is_fixed=True)
SHORT_TABLE = replace(TABLE, name="trips-short", rows=100_000)
PARQUET = Input("trips-parquet", "trips in Parquet", 2 * MILLION, trips.write_parquet, ".parquet")
ONE_ROW_GROUP = replace(
    PARQUET,
    name="trips-row-group",
    about="trips in one row group",
    write=trips.write_one_row_group,
    files=1,
    rows_from=PARQUET,
)
JSONL = Input("trips-jsonl", "trips in JSON Lines", MILLION, trips.write_jsonl, ".jsonl")
RECORDS = Input("records", "click log Examples", 2 * MILLION, make.write_click_records, ".tfrecord")
PHOTOS = Input("photos", "generated 500x375 JPEGs", 20_000, make.write_photos, "")
ROADS = Input("roads", "windows of generated series", 10 * MILLION, make.write_roads, ".csv")
TEXTS = Input("texts", "generated texts of 60 words", MILLION // 2, make.write_texts, ".csv")


@dataclass(frozen=True)
class Run:
    """A command on an input."""

    program: str
    input: Input
    words: tuple[str, ...]
    file_limit: int | None = None
    checkout: Path = ROOT  # the folder that it runs in, and whose recordmill it imports
    package: str = ""  # of a peer that has an environment of its own
    fills_gaps: bool = False  # it writes a feature with no values where others write none

    @property
    def key(self) -> str:
        size = "100" if self.input.is_fixed else f"x{self.input.copies}"
        return f"{self.input.name}-{size}".removesuffix("-x1") + f": {self.program}"

    @property
    def writes_records(self) -> bool:
        return self.words[0] != "cp" and OUTPUT in self.words

    def command(self, folder: Path, output: Path) -> list[str]:
        cache = f"NUMBA_CACHE_DIR={output.with_name('kernels')}"
        meant = {INPUT: str(folder), OUTPUT: str(output), EMPTY_CACHE: cache}
        return [meant.get(word, word) for word in self.words]


def ours(source: Input, spec: str | None, *options: str) -> Run:
    """Every default is on: validation, statistics, checksums and indexes."""
    words = [sys.executable, "-m", "recordmill", "convert", INPUT, "--output", OUTPUT, *options]
    program = " ".join([OURS, *options]) + ("" if spec else ", no spec")
    return Run(program, source, (*words, *(["--spec", spec] if spec else [])))


def first_job(source: Input, spec: str | None) -> Run:
    """It finds no kernel compiled."""
    run = ours(source, spec)
    return Run(f"{run.program}, first job", source, ("env", EMPTY_CACHE, *run.words))


def peer(program: str, source: Input, module: str, *words: str) -> Run:
    return Run(program, source, (sys.executable, "-m", f"benchmarks.peers.{module}", *words))


def environment(package: str) -> Path:
    """`make bench-peers` installs these."""
    return ROOT / ".build" / package


def framework(program: str, source: Input, module: str, package: str) -> Run:
    """A peer that starts servers, which get a network with nothing but loopback."""
    python = str(environment(package) / "bin" / "python")
    words = python, "-m", f"benchmarks.peers.{module}", INPUT, OUTPUT
    return Run(program, source, (python, "deploy/loopback_only.py", *words), package=package)


def tenth(source: Input) -> Input:
    return replace(source, name=f"{source.name}-tenth", rows=source.rows // 10)


def loop(source: Input, work: str, compression: str = "none") -> Run:
    program = "pooled loop" + (", gzip 6" if compression == "gzip" else "")
    return peer(program, source, "loop", work, INPUT, OUTPUT, compression)


def textbook_beam(source: Input, work: str) -> Run:
    return peer("textbook Beam", source, "textbook_beam", work, INPUT, OUTPUT)


def file_copy(source: Input) -> Run:
    return Run("file copy", source, ("cp", "-R", INPUT, OUTPUT))


TFX_BSL = peer("pyarrow + tfx-bsl", CLICKS, "tfx_bsl_pool", INPUT, OUTPUT)
DUCKDB = peer("DuckDB + tfx-bsl", CRITEO, "duckdb_pool", INPUT, OUTPUT)
PANDAS = peer("pandas + pooled loop", RATINGS, "pandas_pool", INPUT, OUTPUT)
TENSORFLOW = peer("TensorFlow loop", PHOTOS, "tensorflow_images", INPUT, OUTPUT)
RAY = framework("Ray Data", SPREAD_CLICKS, "ray_data", "ray")
TFX = replace(framework("TFX", SHORT_TABLE, "tfx_example_gen", "tfx"), fills_gaps=True)
IMPORT_BEAM = Run("import apache_beam", SMALL_TABLE, (sys.executable, "-c", "import apache_beam"))
