"""One folder of a `Dataset`, as it was when it was loaded."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from recordmill.schemas.claims import Claims, parse_claims
from recordmill.schemas.errors import DataError
from recordmill.schemas.manifest import (
    CLAIMS,
    MANIFEST,
    SCHEMA,
    SPEC,
    STAGING,
    Manifest,
    gives_meaning,
    is_own_work,
)
from recordmill.storage import files
from recordmill.storage.checksums import (
    check_meanings,
    manifest_in,
    mismatch,
    read_listed,
    refusal,
    stored_checksum,
)

REWRITTEN = (SCHEMA, SPEC)  # what readers need, of the files that a new partition may change
ATTEMPTS = 5


class Member(NamedTuple):
    """`held` has the content of the REWRITTEN files, less any that was missing or damaged."""

    folder: str
    manifest: Manifest
    held: Mapping[str, bytes]

    def read(self, name: str) -> bytes:
        if name in self.held:
            return self.held[name]
        return read_listed(self.folder, self.manifest, name)

    def check_fixed_meanings(self) -> None:
        """Refuse a damaged file that gives ids their meaning. One may be left out."""
        for name in filter(gives_meaning, self.manifest.files):
            if name in REWRITTEN or not (info := files.info(f"{self.folder}/{name}")):
                continue
            if problem := mismatch(self.manifest, name, info.size, stored_checksum(info.path)):
                raise refusal(self.folder, self.manifest, name, problem)


def open_member(folder: str) -> Member:
    """Starts again if a partition is added while the files are being read."""
    for attempts_left in reversed(range(ATTEMPTS)):
        manifest, held = need_manifest(folder), {}
        for name in REWRITTEN:
            with suppress(DataError):  # it is raised to whoever needs the file
                held[name] = read_listed(folder, manifest, name)
        member = Member(folder, manifest, held)
        if len(held) == len(REWRITTEN) or not attempts_left or manifest_in(folder) == manifest:
            break
    if SCHEMA in held:
        member.check_fixed_meanings()
    else:
        check_meanings(folder, manifest)
    return member


def read_claims(folder: str) -> Claims:
    path = f"{files.absolute(folder)}/{CLAIMS}"
    return parse_claims(files.read_replaceable(path) if files.info(path) else None, path)


def need_manifest(folder: str) -> Manifest:
    if manifest := manifest_in(folder):
        return manifest
    if any(map(is_own_work, files.sizes_below(f"{folder}/{STAGING}"))):
        raise DataError(
            f"{folder} has no {MANIFEST}: its conversion is still running, or was stopped. "
            "Wait for it, or run it again."
        )
    raise DataError(
        f"{folder} is not a dataset: it has no {MANIFEST}. Name the --output folder of "
        "`recordmill convert`, which also makes datasets of other TFRecord files."
    )


def members_between(members: Sequence[Member], first: str | None, last: str | None) -> list[Member]:
    """Less the other partitions, and less a member that has only others, unless all are so."""
    from recordmill.schemas.partitions import between, name_order

    def is_wanted(name: str) -> bool:
        ends = [name_order(name if end is None else end) for end in (first, last)]
        return ends[0] <= name_order(name) <= ends[1]

    kept = [
        each
        for each in members
        if not each.manifest.partitions or any(is_wanted(p.name) for p in each.manifest.partitions)
    ]
    return [
        each._replace(manifest=between(each.folder, each.manifest, first, last))
        for each in kept or members
    ]
