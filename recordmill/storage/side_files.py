"""The files that LightGBM and XGBoost keep beside their data, such as `rank.train.query`."""

import re

from recordmill.storage.compression import compression_of, decompressed
from recordmill.storage.names import COMPRESSED_ENDINGS, ending_of, uncompressed_name
from recordmill.storage.protocol import Storage

# What each holds, by the ending that it adds to the name of its data file.
CONTENTS = {
    ".query": "query sizes",
    ".group": "query sizes",
    ".weight": "weights",
    ".position": "positions",
    ".init": "initial scores",
    ".base_margin": "initial scores",
}
COLUMN_OF = {".query": "qid", ".group": "qid", ".weight": "weight"}
ONLY_NUMBERS = re.compile(rb"(?:[-+.\deE\s]|#[^\r\n]*(?:[\r\n]|\Z))*")


def data_paths(side_path: str) -> list[str]:
    """The names that the data of a side file may have."""
    stem = uncompressed_name(side_path).rpartition(".")[0]
    return [stem + ending for ending in ("", *COMPRESSED_ENDINGS)]


def is_side_file(storage: Storage, path: str) -> bool:
    """A table that merely has such a name, as `birth.weight` might, is none."""
    if ending_of(path) not in CONTENTS:
        return False
    if any(map(storage.info, data_paths(path))):
        return True
    with storage.open(path) as file:
        compression = compression_of(file.read(10))
        file.seek(0)
        with decompressed(file, compression, path) as stream:
            start = stream.read(4096).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    return ONLY_NUMBERS.fullmatch(start) is not None


def left_out(path: str, cause: str) -> list[str]:
    """A warning, unless the file holds a model's scores, which nobody expects in records."""
    content = CONTENTS[ending_of(path)]
    is_expected = content != CONTENTS[".init"]
    return [f"the {content} in {path} are not in the records: {cause}"] * is_expected
