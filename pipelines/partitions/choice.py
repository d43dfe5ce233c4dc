"""Which partitions a job has to write, and from which of its inputs."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from recordmill.schemas.errors import UsageError, counted, show
from recordmill.schemas.manifest import Input, Manifest, Partition
from recordmill.schemas.partitions import find_partition, numbered_name, partitions_after
from recordmill.schemas.spec import Spec
from recordmill.storage.listing import InputFile
from recordmill.storage.names import link_target, unpacked_paths
from recordmill.storage.with_archives import Files


class Write(NamedTuple):
    name: str
    paths: set[str]
    warnings: Sequence[str] = ()


def as_files(inputs: Iterable[Input]) -> list[InputFile]:
    return [InputFile(**vars(each)) for each in inputs]


def named_partition(spec: Spec, listed: Sequence[InputFile], manifest: Manifest | None) -> Write:
    name, own = str(spec.partition), set(listed)
    held = find_partition(manifest, name)
    if held and set(as_files(held.inputs)) != own and not spec.overwrite:
        raise UsageError(
            f"the partition {show(name)} was made from other input. Replace it with --overwrite, "
            "which leaves the other partitions alone, or choose another name."
        )
    warnings = [
        f"{min(both).path} is in the partition {other.name} too, so its rows stand twice."
        for other in (manifest.partitions if manifest else ())
        if other.name != name and (both := own.intersection(as_files(other.inputs)))
    ]
    return Write(name, {file.path for file in listed}, warnings[:1])


def appended_partitions(
    spec: Spec,
    listed: Sequence[InputFile],
    manifest: Manifest | None,
    is_shared: Callable[[str], bool],
    warn: Callable[[str], None],
) -> Iterator[Write]:
    """Those that are to be made again, and then one of the inputs that are new."""
    partitions, removed = (manifest.partitions, manifest.removed) if manifest else ([], {})
    held = {file for each in partitions for file in as_files(each.inputs)}
    gone = {file for some in removed.values() for file in as_files(some)}
    held_paths, gone_paths = ({file.path for file in some} for some in (held, gone))
    shared = {file.path for file in listed if is_shared(file.path)}
    new = {file.path for file in listed} - held_paths - gone_paths - shared
    fresh, known = [file for file in listed if file.path in new], held | gone
    if renamed := dict([*packed_or_unpacked(fresh, known), *held_by_other_paths(fresh, known)]):
        new -= renamed.keys()
        first, count = min(renamed), counted(len(renamed), "input")
        warn(f"{count} left out as held already: {first} is {renamed[first]}.")
    changed = {file.path for file in set(listed) - held} & held_paths
    warnings = []
    if new and changed & shared:  # it must have changed, to speak of the new files
        warnings = [f"{min(changed & shared)} has changed. Earlier partitions keep what it said."]
        changed -= shared
    if rewritten := ({file.path for file in set(listed) - gone} & gone_paths) - held_paths - shared:
        warn(
            f"{min(rewritten)} has changed since its partition was removed, and is left out. "
            "To add it, give it with --partition."
        )
    stale = [each for each in partitions if any(file.path in changed for file in each.inputs)]
    remade = [made_again(each, changed, listed, spec.overwrite, shared) for each in stale]
    yield from remade
    if new:
        names = [*(each.name for each in partitions), *removed]
        numbers = [
            int(name) for name in names if len(name) == 5 and name.isascii() and name.isdigit()
        ]
        name = numbered_name(max(numbers, default=-1) + 1)
        if later := manifest and partitions_after(manifest, name):
            cause = f"the next number, {name}, comes before the partition {show(later[-1].name)}"
            if spec.keep:
                raise UsageError(
                    f"{cause}, so --keep would take it for older. Use --partition NAME."
                )
            warnings.append(f"{cause}, so a later --keep will remove it first.")
        yield Write(name, new | shared, warnings)


def held_by_other_paths(
    new: Sequence[InputFile], known: Iterable[InputFile]
) -> Iterator[tuple[str, str]]:
    """Known inputs that are reached through a link or were moved, with their old paths."""
    by_stamp, storage = defaultdict(list), Files()
    for file in sorted(known):
        by_stamp[posixpath.basename(file.path), file.size, file.modified].append(file.path)
    for file in new:
        for old in by_stamp.get((posixpath.basename(file.path), file.size, file.modified), ()):
            # A store keeps whole seconds, in which two files may agree by chance.
            is_moved = file.modified % 1 and not storage.info(old)
            if is_moved or link_target(old) == link_target(file.path):
                yield file.path, old
                break


def packed_or_unpacked(
    new: Sequence[InputFile], known: Collection[InputFile]
) -> Iterator[tuple[str, str]]:
    """Known inputs that have since been unpacked beside their archive, or put into one."""
    as_they_were = {(file.path, file.size) for file in known}
    unpacked = {(p, file.size): file.path for file in known for p in unpacked_paths(file.path)}
    for file in new:
        if old := unpacked.get((file.path, file.size)):
            yield file.path, old
        yield from (
            (file.path, p) for p in unpacked_paths(file.path) if (p, file.size) in as_they_were
        )


def made_again(
    partition: Partition,
    changed: set[str],
    listed: Sequence[InputFile],
    overwrite: bool,
    shared: set[str],
) -> Write:
    paths = {file.path for file in partition.inputs}
    first, *others = sorted(paths & changed)
    cause = f"{first} has changed since it went into the partition {partition.name}"
    cause += f", as have {counted(len(others), 'other input')}" * bool(others)
    if lacking := paths - {file.path for file in listed}:
        raise UsageError(
            f"{cause}, and that cannot be made again without {min(lacking)}. Add that to the "
            f"inputs, or give its files with --partition {partition.name} --overwrite."
        )
    if not overwrite:
        raise UsageError(f"{cause}. To make that partition again, add --overwrite.")
    return Write(partition.name, paths | shared)
