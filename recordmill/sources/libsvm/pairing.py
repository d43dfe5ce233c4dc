"""Which side files belong to which data file, and the numbers that its queries get."""

import os
import posixpath
import zlib
from collections.abc import Iterable, Sequence

from recordmill.sources.libsvm.side_values import SideFiles
from recordmill.storage.listing import InputFile
from recordmill.storage.names import ending_of, link_target, uncompressed_name
from recordmill.storage.side_files import COLUMN_OF, data_paths

# Ids stay below 2^53, so that they survive JSON and doubles.
QUERIES_A_FILE, FILE_NUMBERS = 10**10, 800_000


def column_of(path: str) -> str | None:
    return COLUMN_OF.get(ending_of(path))


def find_owners(paths: Iterable[str], files: Sequence[InputFile]) -> dict[str, list[InputFile]]:
    """For each path of a side file, those of `files` that it is named after."""
    paths = [path for path in paths if column_of(path)]
    by_target = {link_target(file.path): file for file in files} if paths else {}
    targets = {path: dict.fromkeys(map(link_target, data_paths(path))) for path in paths}
    return {path: [by_target[t] for t in targets[path] if t in by_target] for path in paths}


def pair_files(files: Sequence[InputFile]) -> tuple[list[InputFile], dict[str, SideFiles]]:
    """The data files of a listing, and by their paths, the side files of those that have any."""
    owners = find_owners((file.path for file in files), files)
    data = [file for file in files if not owners.get(file.path)]
    own: dict[str, list[InputFile]] = {}
    for file in files:
        for owner in owners.get(file.path, ()):
            own.setdefault(owner.path, []).append(file)
    return data, {
        path: SideFiles(
            [file for file in own[path] if column_of(file.path) == "qid"],
            [file for file in own[path] if column_of(file.path) == "weight"],
            number * QUERIES_A_FILE + 1,
        )
        for path, number in number_files(sorted(own)).items()
    }


def number_files(paths: Sequence[str]) -> dict[str, int]:
    """From each file's own name, so that its queries keep their split when files are added."""
    numbers: dict[str, int] = {}
    taken: set[int] = set()
    last: dict[str, int] = {}
    for path in paths:
        name = uncompressed_name(posixpath.basename(path))
        number = last.get(name) or zlib.crc32(os.fsencode(name)) % FILE_NUMBERS + 1
        while number in taken:
            number += 1
        taken.add(number)
        numbers[path] = last[name] = number
    return numbers
