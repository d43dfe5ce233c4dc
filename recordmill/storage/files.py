"""All file access. A path with a scheme goes through Beam's FileSystems; others go to the OS.

Beam reads `[1]` in a local name as a glob and takes seconds to import, so local paths avoid it.
"""

import errno
import glob as local_glob
import os
import shutil
import stat
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from types import ModuleType
from typing import Any, BinaryIO

from recordmill.storage.names import ARCHIVE_ENDING, has_archive_ending
from recordmill.storage.protocol import BROKEN_LINK, FileInfo

PARTIAL = ".partial"
LEADS_NOWHERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


def is_local(path: str) -> bool:
    return "://" not in path


def remote() -> ModuleType:
    from recordmill.storage import object_stores

    return object_stores


def absolute(path: str | os.PathLike[str]) -> str:
    path = os.fspath(path)
    return os.path.abspath(os.path.expanduser(path)) if is_local(path) else path.rstrip("/")


def open_file(path: str) -> BinaryIO:
    return open(path, "rb") if is_local(path) else remote().open_file(path)


def read(path: str) -> bytes:
    with open(path, "rb", buffering=0) if is_local(path) else open_file(path) as file:
        return file.read()


def read_range(path: str, start: int, stop: int) -> bytes:
    if not is_local(path):
        return remote().read_range(path, start, stop) if start < stop else b""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.pread(descriptor, stop - start, start)
    finally:
        os.close(descriptor)


def read_into(path: str, start: int, target: Any) -> int:
    """Fill a buffer with the bytes from `start` on. Returns how many there were."""
    if not is_local(path):
        memoryview(target)[:] = read_range(path, start, start + len(target))
        return len(target)
    with open(path, "rb") as file:
        file.seek(start)
        return file.readinto(target)


def read_replaceable(path: str) -> bytes:
    """One version of a file that may be replaced meanwhile."""
    return read(path) if is_local(path) else remote().read_whole(path)


@contextmanager
def create(path: str) -> Iterator[BinaryIO]:
    """Write a file that appears whole or not at all, even if two workers write it at once."""
    if not is_local(path):
        with remote().create(path) as file:
            yield file
        return
    os.makedirs(os.path.dirname(path), exist_ok=True)
    partial = os.path.join(os.path.dirname(path), f".{uuid.uuid4().hex}{PARTIAL}")
    try:
        with open(partial, "wb") as file:
            yield file
        os.replace(partial, path)
    except OSError as error:
        error.filename = path if error.filename in (None, partial) else error.filename
        raise
    finally:
        with suppress(FileNotFoundError):
            os.remove(partial)


def sending_meanwhile(folder: str) -> AbstractContextManager[None]:
    """Inside it, files go to a store side by side, and may arrive in any order."""
    return nullcontext() if is_local(folder) else remote().sending_meanwhile()


def write(path: str, content: bytes) -> None:
    with create(path) as file:
        file.write(content)


def info(path: str) -> FileInfo | None:
    if not is_local(path):
        return remote().info(path)
    try:
        status = os.stat(path)
    except OSError as error:
        if error.errno in LEADS_NOWHERE:
            return None
        raise
    is_file = stat.S_ISREG(status.st_mode)
    return FileInfo(path, status.st_size, status.st_mtime) if is_file else None


def walk(folder: str) -> list[FileInfo]:
    """Every file below a folder, sorted by path; nothing if there is no such folder."""
    return [file for file in walk_with_broken_links(folder) if file.size != BROKEN_LINK]


def walk_with_broken_links(folder: str) -> list[FileInfo]:
    return sorted(walk_local(folder, ()) if is_local(folder) else remote().walk(folder))


def sizes_below(folder: str) -> dict[str, int]:
    """The size of every file, by its relative path."""
    return {file.path[len(folder) + 1 :]: file.size for file in walk(folder)}


def sizes_of(folder: str, paths: Iterable[str]) -> dict[str, int]:
    """As `sizes_below`, for those of these files that exist."""
    found = for_each(folder, info, [f"{folder}/{path}" for path in paths])
    return {file.path[len(folder) + 1 :]: file.size for file in found if file}


def paths_near(folder: str, paths: Iterable[str]) -> set[str]:
    """The files that begin as one of these does, up to its first slash. No others are listed."""
    tops = [f"{folder}/{top}" for top in {path.partition("/")[0] for path in paths}]
    found = for_each(folder, lambda top: [own] if (own := info(top)) else walk(top), tops)
    return {file.path[len(folder) + 1 :] for some in found for file in some}


def for_each(place: str, request: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    return [*map(request, items)] if is_local(place) else remote().in_parallel(request, items)


def walk_local(folder: str, above: tuple[str, ...]) -> Iterator[FileInfo]:
    real = os.path.realpath(folder)
    if real in above or not os.path.isdir(folder):  # the first is a link that loops
        return
    with os.scandir(folder) as listing:
        entries = list(listing)
    for entry in entries:
        if os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir():
            yield from walk_local(entry.path, (*above, real))
        elif found := info(entry.path) or broken_link(entry.path):
            yield found


def broken_link(path: str) -> FileInfo | None:
    is_broken = os.path.islink(path) and not os.path.exists(path)
    return FileInfo(path, BROKEN_LINK, 0) if is_broken else None


def glob(pattern: str) -> list[FileInfo]:
    """The files that match, and those below each folder that matches, sorted by path.

    Among them are the broken links that might have led to more, and the archives that it enters.
    """
    entered = [file for file, _ in archives_entered(pattern)]
    return sorted({*glob_outside_archives(pattern), *entered})


def archives_entered(pattern: str) -> Iterator[tuple[FileInfo, str]]:
    """Each archive that a path or glob leads into, with the part of it that lies inside."""
    for ending in ARCHIVE_ENDING.finditer(pattern):
        outside, inside = pattern[: ending.end()], pattern[ending.end() :]
        if inside:
            found = [named] if (named := info(outside)) else glob_outside_archives(outside)
            for file in found:
                is_match = "**" in outside or file.path.count("/") == outside.count("/")
                if is_match and has_archive_ending(file.path) and file.size != BROKEN_LINK:
                    yield file, inside.strip("/")


def glob_outside_archives(pattern: str) -> list[FileInfo]:
    if not is_local(pattern):
        return sorted(remote().glob(pattern))
    # The longest leading part that exists is taken as it is, brackets and all.
    folder = pattern
    while not os.path.isdir(folder):
        folder = os.path.dirname(folder)

    def expand(relative: str) -> Iterator[str]:
        names = local_glob.glob(relative, root_dir=folder, recursive=True)
        return (os.path.join(folder, name) for name in names)

    relative = os.path.relpath(pattern, folder)
    found: set[FileInfo] = set()
    for path in expand(relative):
        file = info(path) or broken_link(path)
        found.update([file] if file else walk_with_broken_links(path))
    while relative := os.path.dirname(relative):
        found.update(filter(None, map(broken_link, expand(relative))))
    return sorted(found)


def move(pairs: Iterable[tuple[str, str]]) -> None:
    """Move each source over its target. A source that is gone already is passed over."""
    pairs = list(pairs)
    if pairs and not is_local(pairs[0][0]):
        remote().move(pairs)
        return
    for source, target in pairs:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with suppress(FileNotFoundError):
            os.replace(source, target)


def delete(paths: Iterable[str]) -> None:
    """Delete files. One that is gone already is passed over."""
    paths = list(paths)
    if paths and not is_local(paths[0]):
        remote().delete(paths)
        return
    for path in paths:
        with suppress(FileNotFoundError):
            os.remove(path)


def version_of(path: str) -> str | None:
    """What tells an object apart from any that later has its name. A local file has none."""
    return None if is_local(path) else remote().version_of(path)


def delete_folder(folder: str) -> None:
    if is_local(folder):
        shutil.rmtree(folder, ignore_errors=True)
    else:
        delete(file.path for file in walk(folder))
