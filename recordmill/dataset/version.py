"""Keeping a reader to the version of a dataset that was loaded."""

from collections import deque
from collections.abc import Sequence

from recordmill.dataset import stamps
from recordmill.dataset.index import Index, parse_index
from recordmill.dataset.stamps import Stamp, stamp_of
from recordmill.records.frames import records_in
from recordmill.schemas.errors import DataError
from recordmill.schemas.manifest import MANIFEST, Checksum, Manifest, Shard
from recordmill.storage import files
from recordmill.storage.checksums import (
    checksum_of,
    difference,
    file_checksum,
    manifest_in,
    mismatch,
    replaced,
    stored_checksum,
)
from recordmill.storage.with_archives import Files

SMALL_BYTES = 1 << 20  # a shard that costs next to nothing to read through
PUBLISHING_SECONDS = 600
ATTEMPTS, UNSTEADY = 3, "it keeps changing while it is read"


class Version:
    """Raises a DataError for a shard that is not the one which `manifest` lists.

    Other shards may come and go. It holds no open file and no lock, so it survives a fork, and
    threads that share it at worst repeat a check.
    """

    def __init__(self, folder: str, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self.listed: tuple[Stamp, set[Shard]] = (None, set())
        self.trusted: dict[str, Stamp] = {}
        self.indexes: dict[str, Index] = {}

    def __reduce__(self) -> tuple[type, tuple[str, Manifest]]:
        return Version, (self.folder, self.manifest)

    def path(self, shard: Shard) -> str:
        return f"{self.folder}/{shard.path}"

    def check_shard(self, shard: Shard) -> None:
        """Reads a local shard through. Call it once that is open, and so cannot be replaced."""
        try:
            found = stored_checksum(self.path(shard))
        except FileNotFoundError:
            raise self.refusal(shard) from None
        if found is None:
            self.check_listed(shard)
        else:
            self.check_content(shard, found)

    def trusted_stamp(self, shard: Shard) -> Stamp:
        """What is read while the file has this stamp is the shard's. This seldom reads it."""
        path = self.path(shard)
        for _ in range(ATTEMPTS):
            if (stamp := stamp_of(path)) is None:
                raise self.refusal(shard)
            if stamp == self.trusted.get(shard.path):
                return stamp
            try:
                is_read = self.check_cheaply(shard, stamp)
            except FileNotFoundError:
                continue
            if stamp == stamp_of(path):
                self.trusted[shard.path] = stamp
                if is_read and shard.bytes > SMALL_BYTES:
                    stamps.note(path, stamp, shard.crc32c)
                return stamp
        raise self.refusal(shard, UNSTEADY)

    def check_cheaply(self, shard: Shard, stamp: Stamp) -> bool:
        """Returns whether the shard had to be read through after all."""
        path = self.path(shard)
        if not files.is_local(path) and (found := stored_checksum(path)):
            self.check_content(shard, found)
            return False
        if shard.bytes > SMALL_BYTES and (
            stamps.is_noted(path, stamp, shard.crc32c)
            or (shard.path not in self.trusted and self.is_as_published(shard))
        ):
            return False
        if (found := file_checksum(path)) is None:
            raise FileNotFoundError(path)
        self.check_content(shard, found)
        return True

    def is_as_published(self, shard: Shard) -> bool:
        """Whether the folder's manifest lists the shard, which has not been touched since.

        A manifest comes right after its shards, and none is replaced while it lists them. One that
        came much later is being copied over another version, unless a partition was added.
        """
        path = self.path(shard)
        info = files.info(path)
        if info is None or info.size != shard.bytes or not self.is_listed(shard):
            return False
        try:
            lead = stamps.placed_at(f"{self.folder}/{MANIFEST}") - stamps.placed_at(path)
        except FileNotFoundError:
            return False
        is_recent = lead <= PUBLISHING_SECONDS or bool(self.manifest.partitions)
        return lead >= 0 and is_recent and self.is_listed(shard)

    def read_spans(self, shard: Shard, spans: Sequence[tuple[int, int]]) -> list[bytes]:
        """The shard's bytes from each start to its stop."""
        trusted = self.trusted.get(shard.path) or self.trusted_stamp(shard)
        for _ in range(ATTEMPTS):
            try:
                parts, stamp = stamps.read_spans(self.path(shard), spans)
            except FileNotFoundError:
                raise self.refusal(shard) from None
            except DataError:
                self.trusted_stamp(shard)  # a store refuses a range past the end of a new object
                raise
            if stamp == trusted:
                return parts
            trusted = self.trusted_stamp(shard)
        raise self.refusal(shard, UNSTEADY)

    def index(self, shard: Shard) -> Index:
        if shard.path not in self.indexes:
            name = shard.index_path
            try:
                content = files.read(f"{self.folder}/{name}")
            except FileNotFoundError:
                raise self.refusal(shard, name=name) from None
            if problem := mismatch(self.manifest, name, len(content), checksum_of([content])):
                raise self.refusal(shard, problem, name)
            if (index := parse_index(content, shard)) is None:
                raise self.refusal(shard, "it does not fit its shard", name)
            self.indexes[shard.path] = index
        return self.indexes[shard.path]

    def check_content(self, shard: Shard, found: Checksum) -> None:
        if problem := difference(shard.checksum, found.bytes, found):
            if self.is_listed(shard):
                deque(records_in(Files(), self.path(shard)), 0)  # names a damaged record
            raise self.refusal(shard, problem)

    def check_listed(self, shard: Shard) -> None:
        """No shard is replaced while a manifest lists it."""
        if not self.is_listed(shard):
            raise replaced(self.folder)

    def is_listed(self, shard: Shard) -> bool:
        """By the manifest that the folder has now."""
        stamp, shards = self.listed
        if (now := stamp_of(f"{self.folder}/{MANIFEST}")) != stamp:
            current = manifest_in(self.folder)
            shards = set(current.shards if current else ())
            self.listed = now, shards
        return shard in shards

    def refusal(self, shard: Shard, problem: str = "", name: str = "") -> DataError:
        """For the shard, or the file `name` of it, which has the `problem` or else is missing."""
        if not self.is_listed(shard):
            return replaced(self.folder)
        state = f"is damaged: {problem}" if problem else "is missing"
        return DataError(
            f"{self.folder}/{name or shard.path} {state}. Restore it from a copy, or run the "
            "dataset's conversion again."
        )
