"""Which archives among a job's inputs are read, and which of their members."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from recordmill.schemas.errors import UsageError, counted, first_few, show
from recordmill.schemas.formats import FORMATS
from recordmill.storage.listing import InputFile, Listing, NoSuchInput
from recordmill.storage.names import ending_of, unpacked_paths
from recordmill.storage.protocol import FileInfo
from recordmill.storage.with_archives import Files, place_in_archive

IMAGE_ENDINGS = tuple(e for each in FORMATS.values() if each.row_is_file for e in each.endings)


def opened(
    storage: Files,
    found: Sequence[FileInfo],
    archives: Sequence[FileInfo],
    is_read: Callable[[str], bool],
    listing: Listing,
) -> list[FileInfo]:
    """`found`, with the members of `archives` in their place, unless it has images of its own."""
    paths = {archive.path for archive in archives}
    images = (each.path for each in found if each.path.lower().endswith(IMAGE_ENDINGS))
    if any(map(is_read, images)):
        listing.skipped["other_files"] += len(paths)
        listing.warnings.append(
            f"{some_of(sorted(paths))} is passed over, since there are images outside archives "
            "too. To read an archive, name it."
        )
        return [each for each in found if each.path not in paths]
    return [
        inner
        for each in found
        for inner in (storage.walk(each.path) if each.path in paths else [each])
    ]


def some_of(paths: Sequence[str]) -> str:
    others = f", like {counted(len(paths) - 1, 'other')}," * (len(paths) > 1)
    return paths[0] + others


def in_reading_order(storage: Files, found: Sequence[FileInfo]) -> list[FileInfo]:
    """The members of a compressed tar as they lie in it, and all else as it is."""
    starts: dict[str, int] = {}

    def position(numbered: tuple[int, FileInfo]) -> tuple[int, int]:
        number, file = numbered
        place = place_in_archive(storage, file.path)
        if place and place.archive.compression:
            return starts.setdefault(place.archive.file.path, number), place.member.offset
        return number, 0

    return [file for _, file in sorted(enumerate(found), key=position)]


def no_such_member(storage: Files, pattern: str) -> UsageError:
    contents, name = storage.archives.contents(pattern)
    tops = dict.fromkeys("".join(each.partition("/")[:2]) for each in contents.names)
    return NoSuchInput(
        f"{pattern}: the archive has no {show(name, 200)}. At its top it has "
        f"{first_few(list(tops), 6) or 'nothing'}. Check the path."
    )


def leave_out_copies(storage: Files, listing: Listing) -> None:
    """An archive often lies beside what was unpacked from it, or beside a copy of itself."""
    by_archive: dict[str, list[InputFile]] = defaultdict(list)
    for file in listing.files:
        around = storage.archives.around(file.path)
        by_archive[around.path if around else ""].append(file)
    loose = {file.path: file for file in by_archive.pop("", [])}
    copies = set[str]()
    for archive, members in by_archive.items():
        listing.warnings += replaced_members(storage, archive, members)
        twins = dict(unpacked_twins(members, loose))
        if image := min((p for p in twins if p.lower().endswith(IMAGE_ENDINGS)), default=None):
            # Images that are missing from the folder were taken out of it on purpose.
            twins, subject = dict.fromkeys((file.path for file in members), twins[image]), archive
        elif twins:
            subject = some_of(sorted(twins))
        else:
            continue
        copies |= twins.keys()
        members[:] = [file for file in members if file.path not in twins]
        listing.warnings.append(
            f"{subject} is passed over, since it is unpacked, as {twins[min(twins)]} shows."
        )
    listing.files[:] = [file for file in listing.files if file.path not in copies]
    listing.skipped += Counter(repeated_files=len(copies))
    listing.warnings += list(possible_copies(by_archive, list(loose.values())))[:1]


def replaced_members(storage: Files, archive: str, members: Sequence[InputFile]) -> list[str]:
    replaced = {f"{archive}/{name}" for name in storage.archives.contents(archive)[0].replaced}
    paths = sorted(replaced.intersection(file.path for file in members)) if replaced else []
    cause = "is in its archive more than once. As in unpacking, only the last is read."
    return [f"{some_of(paths)} {cause}"] if paths else []


def unpacked_twins(
    members: Sequence[InputFile], loose: dict[str, InputFile]
) -> Iterator[tuple[str, str]]:
    """Members with a file of their size and split where a tool would unpack them."""
    for file in members if loose else ():
        for twin in map(loose.get, unpacked_paths(file.path)):
            if twin and (twin.size, twin.split) == (file.size, file.split):
                yield file.path, twin.path


def possible_copies(
    by_archive: dict[str, list[InputFile]], loose: Sequence[InputFile]
) -> Iterator[str]:
    """A copy may have been moved, renamed or edited, so any loose file of its kind may be one."""
    fix = "are both read. If one is a copy of the other, its rows stand twice: name only one."
    kinds = {(ending_of(file.path), file.split): file.path for file in reversed(loose)}
    seen: dict[tuple[str, int], str] = {}
    for members in filter(None, by_archive.values()):
        ending = Counter(ending_of(file.path) for file in members).most_common(1)[0][0]
        usual = [file for file in members if ending_of(file.path) == ending]
        if other := kinds.get((ending, usual[0].split)):
            yield f"{usual[0].path} and {other} {fix}"
        marks = {(posixpath.basename(file.path), file.size): file.path for file in usual}
        if 2 * len(shared := sorted(marks.keys() & seen.keys())) > len(marks):
            yield f"{seen[shared[0]]} and {marks[shared[0]]} {fix}"
        seen |= marks
