"""Holding the files of a dataset to the sizes and checksums in its manifest."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache, partial
from typing import Any, BinaryIO

import google_crc32c

from recordmill.schemas.errors import DataError, counted
from recordmill.schemas.manifest import (
    MANIFEST,
    SCHEMA,
    Checksum,
    Contents,
    Manifest,
    gives_meaning,
    parse_manifest,
)
from recordmill.storage import files
from recordmill.storage.flushing import WriteBack

CHUNK_BYTES = 1 << 20
Content = bytes | Iterable[Any]  # whole, or in buffers of bytes


class Summer:
    """The size and CRC-32C of the buffers that have passed through `add`."""

    size = crc = 0

    def add(self, part: Any) -> Any:
        self.size, self.crc = self.size + len(part), google_crc32c.extend(self.crc, part)
        return part

    @property
    def checksum(self) -> Checksum:
        return Checksum(bytes=self.size, crc32c=f"{self.crc:08x}")


class SummedFile(io.RawIOBase, Summer):
    """A file that keeps the checksum of what has been read from it."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        chunk = self.add(self.file.read(len(target)))
        target[: len(chunk)] = chunk
        return len(chunk)


def checksum_of(parts: Iterable[Any]) -> Checksum:
    summer = Summer()
    for part in parts:
        summer.add(part)
    return summer.checksum


def chunks_of(file: BinaryIO) -> Iterator[bytes]:
    return iter(partial(file.read, CHUNK_BYTES), b"")


def file_checksum(path: str) -> Checksum | None:
    if files.info(path) is None:
        return None
    with files.open_file(path) as file:
        return checksum_of(chunks_of(file))


def stored_checksum(path: str) -> Checksum | None:
    """A file's checksum, where that takes no download. A local one is read once in a process."""
    if not files.is_local(path):
        return files.remote().stored_checksum(path)
    status = os.stat(path)
    return local_checksum(path, status.st_ino, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=1 << 16)
def local_checksum(path: str, *version: int) -> Checksum | None:
    return file_checksum(path)


def write_files(folder: str, contents: Mapping[str, Content]) -> dict[str, Checksum]:
    """Write each content under its relative path."""
    return {name: write_file(f"{folder}/{name}", content) for name, content in contents.items()}


def write_file(path: str, content: Content, sync: bool = False) -> Checksum:
    """With `sync`, a local file starts on its way to the device, so that a flush waits little."""
    summer = Summer()
    with files.create(path) as file:
        write_back = WriteBack(file, path)
        for part in [content] if isinstance(content, bytes) else content:
            file.write(memoryview(summer.add(part)))
            if sync:
                write_back.keep_up(summer.size)
    return summer.checksum


def mismatch(manifest: Contents, name: str, size: int, found: Checksum | None) -> str | None:
    """What is wrong with a file beside the shards. Without `found`, only its size is judged."""
    if listed := manifest.checksums.get(name):
        return difference(listed, size, found)
    # The first release listed no checksums, and wrote no empty file at the top of a dataset.
    return "it is empty" if name in manifest.files and not size and "/" not in name else None


def difference(listed: Checksum, size: int, found: Checksum | None) -> str | None:
    if size != listed.bytes:
        return f"it has {counted(size, 'byte')}, and the manifest says {listed.bytes:,}"
    if found and found.crc32c != listed.crc32c:
        return f"it has the crc32c {found.crc32c}, and the manifest says {listed.crc32c}"
    return None


def read_listed(folder: str, manifest: Manifest, name: str) -> bytes:
    """The content of one of a dataset's files, as it was written."""
    if name == SCHEMA and manifest.partitions:
        return manifest.record_schema.encode()
    try:
        content = files.read(f"{folder}/{name}")
    except FileNotFoundError:
        raise refusal(folder, manifest, name, None) from None
    return as_listed(folder, manifest, name, content)


def as_listed(folder: str, manifest: Manifest, name: str, content: bytes) -> bytes:
    if problem := mismatch(manifest, name, len(content), checksum_of([content])):
        raise refusal(folder, manifest, name, problem)
    return content


def check_meanings(folder: str, manifest: Manifest) -> None:
    """Refuse a damaged file among those that say what the records hold. One may be left out."""
    for name in filter(gives_meaning, manifest.files):
        if info := files.info(path := f"{folder}/{name}"):
            found = file_checksum(path) if name == SCHEMA else stored_checksum(path)
            if problem := mismatch(manifest, name, info.size, found):
                raise refusal(folder, manifest, name, problem)


def manifest_in(folder: str) -> Manifest | None:
    path = f"{folder}/{MANIFEST}"
    try:
        return parse_manifest(files.read_replaceable(path), path) if files.info(path) else None
    except FileNotFoundError:  # it was withdrawn between the two
        return None


def refusal(folder: str, manifest: Manifest, name: str, problem: str | None) -> DataError:
    """For a file that differs from `manifest`, or with no `problem` is missing."""
    if manifest_in(folder) != manifest:
        return replaced(folder)
    return DataError(
        f"{folder}/{name} {f'is damaged: {problem}' if problem else 'is missing'}. Restore it from "
        "a copy, or run the dataset's conversion again."
    )


def replaced(folder: str) -> DataError:
    return DataError(
        f"{folder} was overwritten or removed after it was loaded, and its two versions would be "
        "mixed. Load it again, and give each version its own folder while training is under way."
    )
