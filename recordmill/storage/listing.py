"""From the paths a user names to the files they stand for."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from recordmill.schemas.errors import UsageError
from recordmill.schemas.manifest import MANIFEST, STAGING
from recordmill.storage.protocol import FileInfo, Storage

CLUTTER = {"thumbs.db", "desktop.ini"}
# By name, since a folder such as `_background_` may well hold data.
TOOL_FOLDERS = {"_temporary", "_logs", "_delta_log", "_spark_metadata", "__MACOSX", "__pycache__"}
SPLIT_WORD = re.compile(r"(?<![a-z])(train|test|val|dev|eval)(?:ing|id|idation)?(?![a-z])")


class NoSuchInput(UsageError):
    pass


class InputFile(NamedTuple):
    path: str
    size: int
    modified: float
    split: str


@dataclass
class Listing:
    """The input files, in the order they are read, and counts of the files passed over."""

    files: list[InputFile] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)


def list_files(
    storage: Storage,
    paths: Mapping[str, Sequence[str]],
    output: str | None = None,
    wanted: Callable[[str], bool] = lambda path: True,
    identity: Callable[[str], str] = lambda path: path,
) -> Listing:
    """Expand files, folders and globs. A file named outright is always read.

    Of those found in a folder or by a glob, hidden files, those in `output` and those not
    `wanted` are passed over. A file named twice in one split, by `identity`, is read once.
    """
    listing = Listing()
    split_of: dict[str, str] = {}
    for split, patterns in paths.items():
        for pattern in patterns:
            for info in matches(storage, pattern, output, wanted, listing.skipped):
                same = identity(info.path) if info.size else info.path
                if same not in split_of:
                    listing.files.append(InputFile(*info, split))
                elif split_of[same] == split:
                    listing.skipped["repeated_files"] += 1
                else:
                    raise UsageError(
                        f"{info.path} is in both {split_of[same]} and {split}. "
                        "Name each file in one split only."
                    )
                split_of[same] = split
    return listing


def matches(
    storage: Storage,
    pattern: str,
    output: str | None,
    wanted: Callable[[str], bool],
    skipped: Counter[str],
) -> list[FileInfo]:
    if named := storage.info(pattern):
        return [named]
    root, found = pattern.rstrip("/"), storage.walk(pattern)
    if not found:
        root, found = fixed_folder(pattern), storage.glob(pattern)
    if output and found:
        found = [info for info in found if not info.path.startswith(output + "/")]
        if not found:
            raise UsageError(f"{pattern} is in the output folder. Choose another --output.")
    if not found:
        raise NoSuchInput(
            f"{pattern}: no such file, and no folder or glob with files in it. Check the path; "
            "one in a spec is relative to the spec, and a pipe cannot be read."
        )
    # A dataset written among the inputs is not input, unless it is what the user named.
    datasets = tuple(f"{folder}/" for folder in dataset_folders(found) if folder != root)
    kept = []
    for info in found:
        if info.path.startswith(datasets):
            skipped["other_files"] += 1
        elif is_hidden(info.path[len(root) :]):
            skipped["hidden_files"] += 1
        elif not wanted(info.path):
            skipped["other_files"] += 1
        else:
            kept.append(info)
    if not kept:
        raise UsageError(
            f"{pattern} holds no data files, only the likes of {found[0].path}. "
            "Name the files themselves, or set --format."
        )
    return kept


def mixed_splits(files: Sequence[InputFile]) -> list[str]:
    """A warning if both `train/a.csv` and `test/a.csv`, or their like, go to train."""
    paths = [file.path for file in files if file.split == "train"]
    start = posixpath.commonprefix(paths).rfind("/") + 1
    named = {found[1]: p for p in paths if (found := SPLIT_WORD.search(p[start:].lower()))}
    if "train" not in named or len(named) == 1:
        return []
    train, other = named.pop("train"), min(named.values())
    return [f"{train} and {other} both go to train. To keep them apart, write train=... test=..."]


def dataset_folders(found: Iterable[FileInfo]) -> set[str]:
    paths = {info.path for info in found}
    folders = {path.split(f"/{STAGING}/")[0] for path in paths if f"/{STAGING}/" in path}
    marked = (posixpath.dirname(path) for path in paths if path.endswith(f"/{MANIFEST}"))
    return folders | {folder for folder in marked if f"{folder}/schema.pbtxt" in paths}


def fixed_folder(pattern: str) -> str:
    """The part of a glob before its first wildcard."""
    first = min((pattern.find(mark) for mark in "*?[" if mark in pattern), default=len(pattern))
    return posixpath.dirname(pattern[:first])


def is_hidden(relative: str) -> bool:
    """Dot files, markers such as `_SUCCESS`, folders such as `_temporary`, and Windows' own."""
    *folders, name = relative.strip("/").split("/")
    return (
        any(folder.startswith(".") or folder in TOOL_FOLDERS for folder in folders)
        or name.startswith((".", "~$"))
        or (name.startswith("_") and "." not in name)
        or name.lower() in CLUTTER
    )
