"""From the paths a user names to the files they stand for."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import NamedTuple

from recordmill.schemas.errors import UsageError
from recordmill.schemas.formats import FORMATS
from recordmill.schemas.manifest import MANIFEST, STAGING, is_own_work
from recordmill.storage.names import ending_of, has_archive_ending, is_foreign
from recordmill.storage.protocol import BROKEN_LINK, FileInfo, Storage
from recordmill.storage.side_files import CONTENTS, data_paths, is_side_file, left_out
from recordmill.storage.with_archives import Files, place_in_archive

CLUTTER = {"thumbs.db", "desktop.ini"}
# By name, since a folder such as `_background_` may well hold data.
TOOL_FOLDERS = {"_temporary", "_logs", "_delta_log", "_spark_metadata", "__MACOSX", "__pycache__"}
DATA_ENDINGS = (".json", *(ending for each in FORMATS.values() for ending in each.endings))
SPLIT_WORD = re.compile(r"(?<![a-z])(train|test|val|dev|eval)(?:ing|id|idation)?(?![a-z])")


class NoSuchInput(UsageError):
    pass


class OnlyOtherFiles(UsageError):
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
    warnings: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # of `files`, those that only help to plan

    @property
    def read_files(self) -> list[InputFile]:
        unread = set(self.unread)
        return [file for file in self.files if file.path not in unread]

    def skip_side_file(self, path: str, cause: str | None) -> None:
        """With no `cause`, the user asked for it, and is not warned."""
        self.skipped["side_files"] += 1
        self.warnings += left_out(path, cause) if cause else []


def list_files(
    storage: Storage,
    paths: Mapping[str, Sequence[str]],
    output: str | None = None,
    wanted: Callable[[str], bool] = lambda path: True,
    identity: Callable[[str], str] | None = None,
) -> Listing:
    """Expand files, folders, archives and globs.

    A file named outright is read, unless it is a side file. Of those found in a folder or by a
    glob, hidden files, those in `output` and those not `wanted` are passed over. A file named twice
    in one split, by `identity`, is read once.
    """
    listing, side_files = list_data_and_side_files(storage, paths, output, wanted, identity)
    for side in side_files:
        cause = "only LibSVM input takes side files. Put the values in a column of the data."
        listing.skip_side_file(side.path, cause)
    return listing


def list_data_and_side_files(
    storage: Storage,
    paths: Mapping[str, Sequence[str]],
    output: str | None,
    wanted: Callable[[str], bool],
    identity: Callable[[str], str] | None,
) -> tuple[Listing, list[FileInfo]]:
    listing = Listing()
    split_of: dict[str, str] = {}
    side_files: dict[str, FileInfo] = {}
    for split, patterns in paths.items():
        for info in all_matches(storage, patterns, output, wanted, listing):
            if is_side_file(storage, info.path):
                side_files[info.path] = info
                continue
            same = info.path
            if identity and info.size:
                place = place_in_archive(storage, same)
                same = identity(place.link_target or same if place else same)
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
    if has_met_archives(storage):
        archive_choice().leave_out_copies(storage, listing)
    if side_files and not listing.files:
        path = min(side_files)
        raise UsageError(
            f"{path} holds {CONTENTS[ending_of(path)]} for LightGBM or XGBoost, not rows. Name "
            f"{data_paths(path)[0]} too. If it does hold rows, give it another ending."
        )
    return listing, sorted(side_files.values())


def has_met_archives(storage: Storage) -> bool:
    return isinstance(storage, Files) and storage.has_listed_archives


def archive_choice() -> ModuleType:
    from recordmill.storage.archives import choice

    return choice


def all_matches(
    storage: Storage,
    patterns: Sequence[str],
    output: str | None,
    wanted: Callable[[str], bool],
    listing: Listing,
) -> list[FileInfo]:
    """A shell expands `data/*` to whatever lies there, so an archive need not hold any data."""
    found, refusals = [], {}
    for pattern in patterns:
        try:
            found += matches(storage, pattern, output, wanted, listing)
        except OnlyOtherFiles as refusal:
            if not has_archive_ending(pattern):
                raise
            refusals[pattern] = refusal
    for pattern, error in refusals.items():
        if not found:
            raise error
        listing.warnings.append(f"{pattern} is passed over, since it holds no data files.")
    return found


def matches(
    storage: Storage,
    pattern: str,
    output: str | None,
    wanted: Callable[[str], bool],
    listing: Listing,
) -> list[FileInfo]:
    """The files to read. The others are counted in `listing`."""
    if named := storage.info(pattern):
        return [named]
    root, found = expand(storage, pattern, output)
    found = with_archives_opened(storage, root, found, wanted, listing)
    # A dataset written among the inputs is not input, unless it is what the user named.
    unnamed = dataset_folders(found) - {root, *globbed_datasets(pattern, root, found, wanted)}
    inside = tuple(f"{folder}/" for folder in unnamed)
    kept, nested = [], []
    for info in found:
        if info.path.startswith(inside):
            listing.skipped["other_files"] += 1
        elif is_hidden(info.path[len(root) :]) and info.path != pattern:
            listing.skipped["hidden_files"] += 1
        elif info.size == BROKEN_LINK:
            raise broken_link(storage, info.path)
        elif has_archive_ending(info.path):
            listing.skipped["other_files"] += 1
            nested += [info.path] if place_in_archive(storage, info.path) else []
        elif not wanted(info.path):
            listing.skipped["other_files"] += 1
        else:
            kept.append(info)
    visible = sorted(folder for folder in unnamed if not is_hidden(f"{folder[len(root) :]}/a"))
    if visible and not kept:
        raise UsageError(
            f"{pattern} holds no data files, only datasets such as {visible[0]}. To convert "
            f"those, name them, as in '{posixpath.dirname(visible[0])}/*'."
        )
    if nested:
        cause = f"{nested[0]} is an archive inside an archive, and such are not read. "
        if not kept:
            raise OnlyOtherFiles(f"{cause}Unpack the outer one, and name the folder.")
        listing.warnings.append(f"{cause}To read it, unpack the outer one.")
    if not kept:
        raise no_data_files(pattern, root, found)
    if matched := [folder for folder in visible if is_glob_match(folder, pattern)]:
        listing.warnings.append(
            f"{pattern} matches both loose files and datasets, such as {matched[0]}, and the "
            "datasets are passed over. To read one, name it."
        )
    return kept


def with_archives_opened(
    storage: Storage,
    root: str,
    found: list[FileInfo],
    wanted: Callable[[str], bool],
    listing: Listing,
) -> list[FileInfo]:
    def is_visible(path: str) -> bool:
        return not is_hidden(path[len(root) :])

    archives = [
        each
        for each in found
        if has_archive_ending(each.path) and each.size != BROKEN_LINK and is_visible(each.path)
        if not is_foreign(each.path, ()) and not place_in_archive(storage, each.path)
    ]
    if archives:
        found = archive_choice().opened(
            storage, found, archives, lambda path: is_visible(path) and wanted(path), listing
        )
    return archive_choice().in_reading_order(storage, found) if has_met_archives(storage) else found


def broken_link(storage: Storage, path: str) -> UsageError:
    if place := place_in_archive(storage, path):
        return UsageError(
            f"{path} is a link to {place.member.link}, which is not in the archive. Pack the file "
            "itself, as tar does with --dereference."
        )
    return UsageError(
        f"{path} is a link to {os.readlink(path)}, which is not there. "
        "Mount or restore it, or remove the link."
    )


def no_data_files(pattern: str, root: str, found: Sequence[FileInfo]) -> UsageError:
    if not found:
        return OnlyOtherFiles(f"{pattern}: the archive is empty. Pack the data again.")
    visible = [info.path for info in found if not is_hidden(info.path[len(root) :])]
    fixes = {
        path: f"To read those, use --format {name}."
        for name, each in FORMATS.items()
        for path in visible
        if ending_of(path) in each.endings
    }
    example = min(fixes or visible or [found[0].path])
    fix = fixes.get(example, "If those are the data, name the files themselves.")
    return OnlyOtherFiles(f"{pattern} holds no data files, only the likes of {example}. {fix}")


def expand(storage: Storage, pattern: str, output: str | None) -> tuple[str, list[FileInfo]]:
    """The folder that a folder or glob starts from, and its files outside `output`."""
    root, found = pattern.rstrip("/"), storage.walk(pattern)
    if not found:
        root, found = fixed_folder(pattern), storage.glob(pattern)
    if output and found:
        found = [info for info in found if not is_in_output(info, output)]
        if not found:
            raise UsageError(f"{pattern} is in the output folder. Choose another --output.")
    if not found and isinstance(storage, Files) and storage.is_in_archive(pattern):
        raise archive_choice().no_such_member(storage, pattern)
    if not found:
        raise NoSuchInput(
            f"{pattern}: no such file, and no folder or glob with files in it. Check the path; "
            "one in a spec is relative to the spec, and a pipe cannot be read."
        )
    return root, found


def is_in_output(info: FileInfo, output: str) -> bool:
    """A link to the output is broken only until that is written."""
    if info.size == BROKEN_LINK and os.path.realpath(info.path) == os.path.realpath(output):
        return True
    return info.path.startswith(output + "/")


def globbed_datasets(
    pattern: str, root: str, found: Sequence[FileInfo], wanted: Callable[[str], bool]
) -> list[str]:
    """The datasets that a glob matches, if it matches no other data."""
    folders = dataset_folders(found) - {root}
    matched = [
        folder
        for folder in folders
        if is_glob_match(folder, pattern) and not is_hidden(f"{folder[len(root) :]}/a")
    ]
    inside = tuple(f"{folder}/" for folder in folders)
    for path, size, _ in found if matched else ():
        if path.startswith(inside) or is_hidden(path[len(root) :]):
            continue
        if size == BROKEN_LINK or (not is_foreign(path, DATA_ENDINGS) and wanted(path)):
            return []
    return sorted(matched)


def is_glob_match(folder: str, pattern: str) -> bool:
    """For a folder whose files the pattern found: whether it matched that folder itself."""
    pattern = pattern.rstrip("/")
    deeper = folder.count("/") - pattern.count("/")
    return deeper == 0 or (deeper > 0 and pattern.endswith("/**"))


def mixed_splits(files: Sequence[InputFile]) -> list[str]:
    """A warning if both `train/a.csv` and `test/a.csv`, or their like, go to train."""
    paths = [file.path for file in files if file.split == "train"]
    start = posixpath.commonprefix(paths).rfind("/") + 1
    named = {found[1]: p for p in paths if (found := SPLIT_WORD.search(p[start:].lower()))}
    if "train" not in named or len(named) == 1:
        return []
    train, other = named.pop("train"), min(named.values())
    return [f"{train} and {other} both go to train. To keep them apart, write train=... test=..."]


def dataset_folders(found: Iterable[FileInfo | InputFile]) -> set[str]:
    paths = {info.path for info in found}
    staged = (path.partition(f"/{STAGING}/") for path in paths if f"/{STAGING}/" in path)
    folders = {folder for folder, _, rest in staged if is_own_work(rest)}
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
