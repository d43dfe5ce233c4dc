"""The sources by name, and which of them some files call for."""

import re
from collections import Counter
from importlib import import_module

from recordmill.core import source
from recordmill.core.source import Source
from recordmill.records import header
from recordmill.schemas.errors import UsageError
from recordmill.schemas.manifest import REJECTS
from recordmill.schemas.spec import Spec
from recordmill.storage.compression import compression_of, decompressed
from recordmill.storage.listing import InputFile, list_files
from recordmill.storage.names import ending_of, is_foreign
from recordmill.storage.protocol import Storage

# By name only, so that a job imports no more than the format it reads.
SOURCES = {
    "csv": "csv.source:CsvSource",
    "libsvm": "libsvm.source:LibsvmSource",
    "images": "images.source:ImageSource",
    "tfrecord": "tfrecord.source:TfRecordSource",
    "parquet": "parquet.source:ParquetSource",
    "jsonl": "jsonl.source:JsonlSource",
}
WIDE_SERIES = "series.wide:WideSeriesSource"
ENDINGS = {
    "csv": (".csv", ".tsv"),
    "libsvm": (".libsvm", ".svm"),
    "images": (
        *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".gif", ".bmp", ".webp", ".tif"),
        *(".tiff", ".avif", ".heic", ".heif", ".jp2", ".jxl", ".ppm", ".pgm", ".pbm"),
    ),
    "tfrecord": header.ENDINGS,
    "parquet": (".parquet",),
    "jsonl": (".jsonl", ".ndjson"),
}
FORMAT_OF = {ending: name for name, endings in ENDINGS.items() for ending in endings}
LIBSVM_ROW = re.compile(rb"\s*[-+\d.,eE]+(\s+(qid|\d+):[^\s,;#]*)+\s*(#.*)?")


def open_source(spec: Spec, storage: Storage) -> Source:
    is_wide = spec.windows and spec.windows.layout == "wide"
    module, name = (WIDE_SERIES if is_wide else SOURCES[str(spec.source.format)]).split(":")
    return getattr(import_module(f"recordmill.sources.{module}"), name)(
        spec, storage, source.UNIT_BYTES
    )


def detect_format(spec: Spec, storage: Storage, output: str | None = None) -> str:
    if spec.images:
        return "images"
    files = list_files(storage, spec.source.paths, output).files
    # A dataset is input for its shards, and not for the JSON Lines of its rejects.
    paths = (file.path for file in files if not file.path.endswith(f"/{REJECTS}"))
    named = Counter(FORMAT_OF.get(ending_of(path), "") for path in paths)
    del named[""]
    # Images come with label lists, and tables with the odd chart.
    if named["images"] > named.total() - named["images"]:
        return "images"
    del named["images"]
    if len(named) > 1:
        raise UsageError(
            f"the input mixes {' and '.join(sorted(named))} files. Choose one with --format."
        )
    if named:
        return next(iter(named))
    filled = [file for file in files if file.size]
    # A .json file is the data only if nothing else can be: it often describes the files beside it.
    likely = (
        [file for file in filled if not is_foreign(file.path, ())]
        or [file for file in filled if not is_foreign(file.path, (".json",))]
        or filled
    )
    return format_by_content(likely[0], storage) if likely else "csv"


def format_by_content(file: InputFile, storage: Storage) -> str:
    with storage.open(file.path) as opened:
        compression = compression_of(opened.read(10))
        opened.seek(0)
        with decompressed(opened, compression, file.path) as stream:
            start = stream.read(64 << 10)
    if start.startswith(b"PAR1"):
        return "parquet"
    if start.startswith((b"\x89PNG", b"\xff\xd8\xff")):
        return "images"
    if header.is_tfrecord(start):
        return "tfrecord"
    text = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").replace(b"\r", b"\n")
    if re.match(rb"\[?\s*\{", text):
        return "jsonl"
    lines = [line for line in text.splitlines()[:50] if line.strip() and line.lstrip()[:1] != b"#"]
    starts_with_number = lines and re.match(rb"\s*[-+\d.]", lines[0])
    return "libsvm" if starts_with_number and any(map(LIBSVM_ROW.fullmatch, lines)) else "csv"
