"""Folders like `day=3/`, as Spark and Hive write them, as columns of the files below."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from recordmill.core.cells import Cells
from recordmill.schemas.errors import DataError, show
from recordmill.schemas.feature import Feature, FeatureType
from recordmill.schemas.source_options import SourceOptions
from recordmill.sources.text.values import texts
from recordmill.storage.listing import InputFile, fixed_folder
from recordmill.storage.names import as_bytes

PARTITION = re.compile(r"([^=/]+)=([^/]*)/")
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# Months, days and hours are padded to two digits. Longer padded numbers are codes, like zip=02134.
INTEGER = re.compile(r"-?([0-9]{1,2}|[1-9][0-9]{2,17})")
Partitions = dict[str, str | None]


def input_root(path: str, inputs: Sequence[str]) -> str:
    """The outermost folder that was named and holds the file, or else the file itself."""
    roots = [
        each.rstrip("/") if path.startswith(each.rstrip("/") + "/") else fixed_folder(each)
        for each in inputs
    ]
    return min((root for root in roots if path.startswith(root + "/")), key=len, default=path)


def as_text(name: str) -> str:
    return as_bytes(name).decode("utf-8", "replace")


def parse_partitions(folders: str) -> Partitions:
    pairs = [(as_text(key), text) for key, text in PARTITION.findall(folders)]
    return {unquote(key): None if text == NULL_PARTITION else unquote(text) for key, text in pairs}


def find_partitions(path: str, options: SourceOptions) -> Partitions:
    """Those below the named input, and those with which its own path ends."""
    if "=" not in path:
        return {}
    root = input_root(path, [each for some in options.paths.values() for each in some])
    above = root if root != path else posixpath.dirname(path)
    while PARTITION.fullmatch(posixpath.basename(above) + "/"):
        above = posixpath.dirname(above)
    return parse_partitions(path[len(above) :])


def partition_names(files: Iterable[InputFile], options: SourceOptions) -> list[str]:
    return list({key: None for each in by_folder(files, options) for key in each})


def by_folder(files: Iterable[InputFile], options: SourceOptions) -> list[Partitions]:
    folders = {file.path.rpartition("/")[0]: file.path for file in files if file.size}
    return [find_partitions(path, options) for path in folders.values()]


def infer_partitions(files: Iterable[InputFile], options: SourceOptions) -> dict[str, Feature]:
    """A key's values are integers if all look like one, and no two would become the same."""
    folders, features = by_folder(files, options), {}
    for key in {key: None for each in folders for key in each}:
        texts = {each.get(key) for each in folders}
        values = {text for text in texts if text and text not in options.missing}
        is_whole = all(map(INTEGER.fullmatch, values)) and len({*map(int, values)}) == len(values)
        kind: FeatureType = "int64" if values and is_whole else "bytes"
        features[key] = Feature(type=kind, required=values == texts)
    return features


def partition_column(value: str | None, rows: int) -> pa.Array:
    if value and (text := as_text(value)) != value:
        raise DataError(
            f"the partition folder with the value {show(text)} has a name that is not UTF-8. "
            "Rename it, or leave its column out with --exclude."
        )
    return pa.repeat(pa.scalar(value or None, pa.large_binary()), rows)


def as_cells(columns: Sequence[Cells | str | None], rows: int) -> list[Cells]:
    """Cells and partitions' values in one buffer, as a packed feature needs them."""
    parts = [texts(c).array if isinstance(c, Cells) else partition_column(c, rows) for c in columns]
    whole = Cells.of(pa.concat_arrays(parts))
    return [whole.take(some) for some in np.arange(len(whole)).reshape(len(parts), rows)]
