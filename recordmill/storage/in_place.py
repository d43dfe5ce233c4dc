"""Local files that several writers fill, each at a place of its own."""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple

from recordmill.schemas.errors import DataError
from recordmill.schemas.manifest import Checksum
from recordmill.storage import files
from recordmill.storage.checksums import CHUNK_BYTES, Summer, checksum_of
from recordmill.storage.flushing import WriteBack
from recordmill.storage.joining import add_known


class Extent(NamedTuple):
    """A run of bytes in the file of this name."""

    name: str
    offset: int
    size: int
    crc32c: str

    @property
    def checksum(self) -> Checksum:
        return Checksum(bytes=self.size, crc32c=self.crc32c)


def write_at(path: str, offset: int, parts: Iterable[Any], sync: bool) -> Checksum:
    """`parts` are buffers of bytes, and the `Extent`s that are there already."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    summer = Summer()
    try:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
            held, write_back = file.seek(0, os.SEEK_END), WriteBack(file, path, offset)
            for part in parts:
                if isinstance(part, Extent):
                    if part.offset != offset + summer.size or part.offset + part.size > held:
                        raise DataError(f"{path} was changed while the job was running. Run again.")
                    add_known(summer, part.checksum)
                    write_back.sent = offset + summer.size
                    continue
                file.seek(offset + summer.size)
                file.write(memoryview(summer.add(part)))
                if sync:
                    write_back.keep_up(offset + summer.size)
            if sync:
                write_back.send(offset + summer.size)
    except OSError as error:
        error.filename = error.filename or path
        raise
    return summer.checksum


def complete(path: str, parts: Iterable[Any], target: str, sync: bool) -> Checksum:
    """Fill what lies between the extents among `parts`, and move the file to `target`."""
    checksum = write_at(path, 0, parts, sync)
    if os.path.getsize(path) > checksum.bytes:
        os.truncate(path, checksum.bytes)
    files.move([(path, target)])
    return checksum


def is_intact(path: str, extent: Extent) -> bool:
    starts = range(extent.offset, stop := extent.offset + extent.size, CHUNK_BYTES)
    chunks = (files.read_range(path, at, min(at + CHUNK_BYTES, stop)) for at in starts)
    return bool(files.info(path)) and checksum_of(chunks) == extent.checksum
