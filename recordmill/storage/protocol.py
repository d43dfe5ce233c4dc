"""What sources need of a file system. `with_archives.Files` provides it."""

from typing import BinaryIO, NamedTuple, Protocol

BROKEN_LINK = -1  # the size with which `walk` and `glob` list a link that leads nowhere


class FileInfo(NamedTuple):
    path: str
    size: int
    modified: float


class Storage(Protocol):
    def open(self, path: str) -> BinaryIO:
        """A seekable file of raw bytes."""

    def read(self, path: str) -> bytes: ...

    def info(self, path: str) -> FileInfo | None:
        """None if `path` is not a file."""

    def walk(self, folder: str) -> list[FileInfo]:
        """Every file below `folder`, hidden ones too, sorted by path."""

    def glob(self, pattern: str) -> list[FileInfo]: ...
