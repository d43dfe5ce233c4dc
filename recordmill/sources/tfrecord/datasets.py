"""A dataset that recordmill wrote, as input: its manifest and schema say what others leave open."""

from collections.abc import Iterator

from recordmill.schemas.errors import DataError, UsageError
from recordmill.schemas.feature import Feature
from recordmill.schemas.manifest import MANIFEST, SCHEMA, Manifest, parse_manifest
from recordmill.storage.listing import InputFile
from recordmill.storage.protocol import Storage


def manifest_in(storage: Storage, folder: str) -> Manifest | None:
    place = f"{folder}/{MANIFEST}"
    if storage.info(place) and storage.info(f"{folder}/{SCHEMA}"):
        return parse_manifest(storage.read(place), place)
    return None


def shards_of(storage: Storage, folder: str, manifest: Manifest, split: str) -> Iterator[InputFile]:
    """The shards under their own splits, unless the user named a split other than train."""
    if split != "train" and len(manifest.splits) > 1:
        raise UsageError(
            f"{folder} has the splits {', '.join(manifest.splits)}, which {split}= would merge. "
            f"Leave out {split}=, or name one split's folder inside it."
        )
    found = {info.path: info for info in storage.walk(folder)}
    for own_split, listed in manifest.splits.items():
        for shard in listed.shards:
            info = found.get(f"{folder}/{shard.path}")
            if info is None or info.size != shard.bytes:
                raise DataError(
                    f"{folder}/{shard.path} is missing, or is not of the size in the manifest. "
                    "Run `recordmill verify` on that dataset."
                )
            yield InputFile(*info, own_split if split == "train" else split)


def features_of(storage: Storage, folder: str) -> dict[str, Feature]:
    from recordmill.schemas.layout import layouts_of, parse_schema

    place = f"{folder}/{SCHEMA}"
    return {
        layout.name: Feature(
            type=layout.type,
            repeated=not layout.is_single,
            sequence=layout.sequence,
            required=layout.is_required,
        )
        for layout in layouts_of(parse_schema(storage.read(place), place))
    }
