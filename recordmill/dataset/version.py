"""Keeping a reader to the version of a dataset that was loaded."""

from collections import deque

from recordmill.records.frames import records_in
from recordmill.schemas.manifest import MANIFEST, Checksum, Manifest, Shard
from recordmill.storage import files
from recordmill.storage.checksums import difference, manifest_in, refusal, replaced, stored_checksum
from recordmill.storage.protocol import FileInfo


class Version:
    """Raises a DataError for a shard that is not the one which `manifest` lists."""

    def __init__(self, folder: str, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self.seen: FileInfo | None = None

    def path(self, shard: Shard) -> str:
        return f"{self.folder}/{shard.path}"

    def check_shard(self, shard: Shard) -> None:
        """Call this once the shard is open, so that it cannot be replaced in between."""
        try:
            found = stored_checksum(self.path(shard))
        except FileNotFoundError:
            raise self.missing(shard) from None
        if found is None:
            self.check_manifest()
        else:
            self.check_content(shard, found)

    def check_content(self, shard: Shard, found: Checksum) -> None:
        if problem := difference(shard.checksum, found.bytes, found):
            if manifest_in(self.folder) == self.manifest:
                deque(records_in(files.Files(), self.path(shard)), 0)  # names a damaged record
            raise refusal(self.folder, self.manifest, shard.path, problem)

    def check_manifest(self) -> None:
        """No shard is replaced while a manifest lists it."""
        if (now := files.info(f"{self.folder}/{MANIFEST}")) is None or now != self.seen:
            current = manifest_in(self.folder)
            if current is None or not set(current.shards) >= set(self.manifest.shards):
                raise replaced(self.folder)
            self.seen = now

    def missing(self, shard: Shard) -> Exception:
        return refusal(self.folder, self.manifest, shard.path, None)
