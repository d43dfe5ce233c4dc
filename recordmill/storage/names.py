"""What a file's name says about it."""

import os
import re
from collections.abc import Sequence

from recordmill.schemas.formats import FORMATS

COMPRESSED_ENDINGS = (".gz", ".gzip", ".bz2", ".xz", ".zst", ".zstd")
# By name, since workbooks, .npz files and many others are zips too.
ARCHIVE_ENDING = re.compile(
    r"\.(zip|tgz|tbz2?|txz|tzst|tar(\.(gz|gzip|bz2|xz|zstd?))?)(?=/|\Z)", re.IGNORECASE
)


def has_archive_ending(path: str) -> bool:
    return ARCHIVE_ENDING.search(path, path.rfind("/") + 1) is not None


def without_archive_ending(path: str) -> str:
    """The folder that an archive is commonly unpacked to: `photos` for `photos.tar.gz`."""
    found = ARCHIVE_ENDING.search(path, path.rfind("/") + 1)
    return path[: found.start()] if found else path


def unpacked_paths(path: str) -> list[str]:
    """Where tools unpack the member `d/a.zip/b.csv`: to `d/b.csv`, or to `d/a/b.csv`."""
    found = ARCHIVE_ENDING.search(path)
    if not found or not (inside := path[found.end() :]):
        return []
    return [path[: found.start()].rpartition("/")[0] + inside, path[: found.start()] + inside]


def link_target(path: str) -> str:
    """`latest.csv` may be another name for one of the files beside it."""
    return path if "://" in path else os.path.realpath(path)


def uncompressed_name(path: str) -> str:
    return path.rpartition(".")[0] if path.lower().endswith(COMPRESSED_ENDINGS) else path


def ending_of(path: str) -> str:
    """A file's ending in lower case, under that of its compression: `.csv` for `a.CSV.gz`."""
    name = uncompressed_name(path.rpartition("/")[2].lower())
    return name[name.rfind(".") :] if "." in name else ""


# Endings that say a file is not the format in hand, unless that format claims them.
KNOWN_ENDINGS = {
    *(".md", ".rst", ".pdf", ".html", ".py", ".sh", ".ipynb", ".log", ".crc", ".md5", ".sha256"),
    *(".yaml", ".yml", ".toml", ".json", ".pbtxt", ".pb", ".idx", ".tmp", ".bak"),
    *(ending for each in FORMATS.values() for ending in each.endings),
}


def is_foreign(path: str, own_endings: Sequence[str]) -> bool:
    ending = ending_of(path)
    is_note = path.rpartition("/")[2].upper().startswith(("README", "LICENSE", "LICENCE"))
    return is_note or (ending in KNOWN_ENDINGS and ending not in own_endings)


def as_bytes(text: str) -> bytes:
    """Python holds the bytes of a name that is not UTF-8 as surrogates."""
    return text.encode("utf-8", "surrogateescape")
