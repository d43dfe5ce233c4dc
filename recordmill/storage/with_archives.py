"""Files as sources see them, where an archive is a folder."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from recordmill.schemas.errors import UsageError
from recordmill.storage import files
from recordmill.storage.names import ARCHIVE_ENDING
from recordmill.storage.protocol import FileInfo, Storage

if TYPE_CHECKING:
    from recordmill.storage.archives.access import Archives
    from recordmill.storage.archives.members import Place


class Files:
    """The `Storage` that sources are given: the functions of `files`, which enter archives."""

    def __getstate__(self) -> dict[str, object]:
        """What it knows of archives stays in this process."""
        return {name: value for name, value in vars(self).items() if name != "archives"}

    @cached_property
    def archives(self) -> "Archives":
        from recordmill.storage.archives.access import Archives

        return Archives()

    @property
    def has_listed_archives(self) -> bool:
        return "archives" in vars(self) and bool(self.archives.listed)

    def is_in_archive(self, path: str) -> bool:
        """An archive is in itself."""
        return bool(ARCHIVE_ENDING.search(path) and self.archives.around(path))

    def open(self, path: str) -> BinaryIO:
        return self.archives.open(path) if self.is_in_archive(path) else files.open_file(path)

    def read(self, path: str) -> bytes:
        return self.archives.read(path) if self.is_in_archive(path) else files.read(path)

    def info(self, path: str) -> FileInfo | None:
        return self.archives.info(path) if self.is_in_archive(path) else files.info(path)

    def walk(self, folder: str) -> list[FileInfo]:
        """An archive below the folder is given as one file, which can be walked in its turn."""
        is_inside = self.is_in_archive(folder)
        return self.archives.walk(folder) if is_inside else files.walk_with_broken_links(folder)

    def glob(self, pattern: str) -> list[FileInfo]:
        found = files.glob_outside_archives(pattern)
        for archive, inside in files.archives_entered(pattern):
            found += self.archives.glob(archive.path, inside)
        return sorted(found)


def open_part(storage: Storage, file: Any, wanted: range) -> BinaryIO:
    """A listed file, of which a store is asked for the `wanted` bytes at once, and not its size."""
    if (
        files.is_local(file.path)
        or not isinstance(storage, Files)
        or is_in_archive(storage, file.path)
    ):
        return storage.open(file.path)
    return files.remote().open_listed(FileInfo(file.path, file.size, file.modified), wanted)


def is_packed(storage: Storage, path: str) -> bool:
    """Whether an archive has compressed a file, so that it cannot be read from its middle."""
    place = place_in_archive(storage, path)
    return bool(place and place.stream)


def place_in_archive(storage: Storage, path: str) -> "Place | None":
    return cast(Files, storage).archives.place(path) if is_in_archive(storage, path) else None


def is_near(storage: Storage, path: str) -> bool:
    """Whether a file is quick to open once more."""
    return files.is_local(path) and not is_in_archive(storage, path)


def is_in_archive(storage: Storage, path: str) -> bool:
    return isinstance(storage, Files) and storage.is_in_archive(path)


def read_named(path: str, key: str) -> bytes:
    """A file that the spec names under `key`."""
    if (storage := Files()).info(path) is None:
        raise UsageError(f"{path}: no such file ({key}). A path in a spec is relative to the spec.")
    return storage.read(path)
