"""Knowing an object on Cloud Storage again by the time that the first release listed for it.

That was when its metadata last changed, which is never before its generation was made. Any later
generation was made after that time.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from recordmill.schemas.manifest import Input, Manifest
from recordmill.storage.listing import InputFile, Listing
from recordmill.storage.with_archives import Files


def listed_later(held: Iterable[Input], listed: Sequence[InputFile]) -> dict[Input, InputFile]:
    """The unchanged objects for which a manifest has a later time than the listing."""
    now, storage = (
        {file.path: file for file in listed if file.path.startswith("gs://")},
        Files(),
    )
    return {
        each: file
        for each in (held if now else ())
        if (file := now.get(each.path)) and file.size == each.size and file.modified < each.modified
        if not storage.is_in_archive(each.path)  # whose members may have any time
    }


def with_held_times(listing: Listing, manifest: Manifest) -> Listing | None:
    """The listing as the manifest's job had it, if that differs."""
    times = {
        now: each.modified for each, now in listed_later(manifest.inputs, listing.files).items()
    }
    own = [file._replace(modified=times.get(file, file.modified)) for file in listing.files]
    return replace(listing, files=own) if times else None


def with_listed_times(manifest: Manifest, listing: Listing) -> Manifest:
    """A manifest with partitions, for comparing with this listing."""

    def current(held: list[Input]) -> list[Input]:
        return [
            each.model_copy(update={"modified": later[each].modified}) if each in later else each
            for each in held
        ]

    removed = [each for some in manifest.removed.values() for each in some]
    if not (later := listed_later([*manifest.inputs, *removed], listing.files)):
        return manifest
    partitions = [p.model_copy(update={"inputs": current(p.inputs)}) for p in manifest.partitions]
    own = {name: current(some) for name, some in manifest.removed.items()}
    return manifest.model_copy(update={"partitions": partitions, "removed": own})
