"""Small files that several writers change side by side, so that no change is lost."""

import fcntl
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

from recordmill.schemas.errors import DataError
from recordmill.storage import files, flushing


class Seen(NamedTuple):
    """A file as it was read. Both are None if there was none."""

    content: bytes | None = None
    version: str | None = None


@dataclass(frozen=True)
class SharedFolder:
    """On disk, writers take turns by locking the folder `lock`, and prepare files in `scratch`."""

    path: str
    lock: str
    scratch: str
    sync: bool

    def read(self, name: str) -> Seen:
        """The version is taken first, so that it is never newer than the content."""
        version = files.version_of(path := f"{self.path}/{name}")
        with suppress(FileNotFoundError):
            if version or files.is_local(path):
                return Seen(files.read_replaceable(path), version)
        return Seen()

    def replace(self, name: str, content: bytes, seen: Seen) -> bool:
        """Write a file only if it is still as `seen`, and say whether it was."""
        if not files.is_local(self.path):
            return files.remote().replace_version(f"{self.path}/{name}", content, seen.version)
        with self.turn():
            if is_unchanged := self.read(name) == seen:
                self.write(name, content)
        return is_unchanged

    def write(self, name: str, content: bytes) -> None:
        """A kill leaves the old file or the new one, and nothing beside them."""
        if not files.is_local(self.path):
            files.write(f"{self.path}/{name}", content)
            return
        files.write(f"{self.scratch}/{(own := uuid.uuid4().hex)}", content)
        self.flush(self.scratch, [own])
        os.makedirs(os.path.dirname(target := f"{self.path}/{name}"), exist_ok=True)
        os.replace(f"{self.scratch}/{own}", target)
        self.flush(self.path, [name])

    def flush(self, folder: str, names: list[str]) -> None:
        if self.sync:
            flushing.flush(folder, names)

    @contextmanager
    def turn(self) -> Iterator[None]:
        os.makedirs(self.lock, exist_ok=True)
        descriptor = os.open(self.lock, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            except OSError as error:
                raise DataError(
                    f"{self.lock} cannot be locked ({error.strerror}), so writers of partitions "
                    "could undo each other's work. Choose a file system that has locks."
                ) from None
            yield
        finally:
            os.close(descriptor)
