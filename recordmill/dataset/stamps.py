"""Telling whether a file has changed, without reading it."""

import hashlib
import os
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from recordmill.kernels.cache import CACHE_FOLDER
from recordmill.storage import files

NOTES = Path(CACHE_FOLDER).with_name("checked-shards") if CACHE_FOLDER else None
PARALLEL_REQUESTS = 10  # as many connections as the clients keep
Stamp = Hashable


def local_stamp(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def stamp_of(path: str) -> Stamp:
    """A value that is another once the file has been written or replaced. None if it is gone."""
    if not files.is_local(path):
        return files.version_of(path)
    try:
        return local_stamp(os.stat(path))
    except (FileNotFoundError, NotADirectoryError):
        return None


def placed_at(path: str) -> float:
    """When the file came to be there as it is. No copy can set this time back."""
    if files.is_local(path):
        return os.stat(path).st_ctime
    if found := files.info(path):
        return found.modified
    raise FileNotFoundError(path)


def read_spans(path: str, spans: Sequence[tuple[int, int]]) -> tuple[list[bytes], Stamp]:
    """The bytes from each start to its stop, and the file's stamp once they have been read."""
    if files.is_local(path):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            parts = [os.pread(descriptor, stop - start, start) for start, stop in spans]
            return parts, local_stamp(os.fstat(descriptor))
        finally:
            os.close(descriptor)
    with (
        files.remote().requests_for(path, "read") as store,
        ThreadPoolExecutor(PARALLEL_REQUESTS) as pool,
    ):
        parts = list(pool.map(lambda span: store.download(path, *span), spans))
    return parts, stamp_of(path)


def note_path(path: str, stamp: Stamp, crc32c: str) -> Path | None:
    return NOTES and NOTES / hashlib.sha256(ascii((path, stamp, crc32c)).encode()).hexdigest()


def is_noted(path: str, stamp: Stamp, crc32c: str) -> bool:
    """Whether any process of this user has found this checksum in the file with this stamp."""
    place = note_path(path, stamp, crc32c)
    return place is not None and os.path.exists(place)


def note(path: str, stamp: Stamp, crc32c: str) -> None:
    if place := note_path(path, stamp, crc32c):
        with suppress(OSError):
            place.parent.mkdir(exist_ok=True)
            place.touch()
