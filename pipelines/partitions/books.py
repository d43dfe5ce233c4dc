"""The files of a dataset that all writers of its partitions share.

The manifest is replaced in one conditional write, and that is the change. Before it, a writer
claims shard numbers and puts its files in place. After it, it rewrites the files that describe the
whole, and deletes what is no longer listed. Its claim names those paths, so a later run can finish.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from recordmill.pipelines.commit.swap import remove_empty_folders
from recordmill.schemas.claims import Claim, Claims, parse_claims
from recordmill.schemas.manifest import CLAIMS, MANIFEST, PARTITIONS, Manifest, parse_manifest
from recordmill.storage import files
from recordmill.storage.shared_folder import Seen, SharedFolder


@dataclass(frozen=True)
class Books(SharedFolder):
    @staticmethod
    def of(output: str, scratch: str, sync: bool) -> "Books":
        return Books(output, f"{output}/{PARTITIONS}", scratch, sync)

    def manifest(self) -> tuple[Manifest | None, Seen]:
        if (seen := self.read(MANIFEST)).content is None:
            return None, seen
        return parse_manifest(seen.content, f"{self.path}/{MANIFEST}"), seen

    def claims(self) -> Claims:
        return parse_claims(self.read(CLAIMS).content, f"{self.path}/{CLAIMS}")

    def change_claims(self, change: Callable[[Claims], Claims]) -> Claims:
        while True:
            old = parse_claims((seen := self.read(CLAIMS)).content, f"{self.path}/{CLAIMS}")
            new = change(old)
            if new == old or self.replace(CLAIMS, new.model_dump_json().encode(), seen):
                return new

    def doom(self, id: str, partition: str, paths: Iterable[str]) -> None:
        def change(old: Claims) -> Claims:
            own = old.claims.get(id, Claim(partition=partition))
            own = own.model_copy(update={"doomed": sorted({*own.doomed, *paths})})
            return with_claims(old, {**old.claims, id: own})

        self.change_claims(change)

    def close(self, claims: Claims, manifest: Manifest | None, ended: Collection[str]) -> None:
        """Delete what ended changes have left over. `claims` were read before `manifest`."""
        landed = {each.id for each in manifest.partitions} if manifest else set()
        closed = claims.claims.keys() & {*ended, *landed}
        unused, awaited = set[str](), set[str]()
        for id, claim in claims.claims.items():
            (unused if id in closed else awaited).update(claim.added.values())
            unused.update(claim.doomed)
        unused -= {*awaited, *(manifest.own_paths if manifest else ())}
        files.delete(f"{self.path}/{path}" for path in sorted(unused))
        # Another writer may be about to move a file into a split's folder.
        remove_empty_folders(self.path, (p for p in unused if p.startswith(f"{PARTITIONS}/")))
        self.change_claims(
            lambda old: with_claims(old, {k: v for k, v in old.claims.items() if k not in closed})
        )


def with_claims(old: Claims, claims: Mapping[str, Claim]) -> Claims:
    return old.model_copy(update={"claims": dict(claims)})
