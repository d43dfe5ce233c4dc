"""How a staged dataset takes the place of an old one.

The manifest is removed first and written last, so it never stands beside the wrong shards. In
between, a journal lists every file that is recordmill's, so that a later run can clear them.

A runner may start a second copy of this work, and wake or kill either at any point. Both would
move the same bytes, so the one thing that a late copy must not do is withdraw the new manifest.
"""

import os
import posixpath
from collections.abc import Iterable
from contextlib import suppress

from recordmill.pipelines.commit import staging
from recordmill.schemas.errors import DataError
from recordmill.schemas.manifest import MANIFEST, Contents, Manifest
from recordmill.storage import files
from recordmill.storage.checksums import manifest_in
from recordmill.transforms.workspace import Workspace

# A local manifest is withdrawn by a move into this folder of the workspace. Only the launcher
# makes it, and it is renamed before the new manifest is written, so that a late move fails.
GATE = "withdrawn"


def prepare_swap(workspace: Workspace) -> None:
    """On the launcher."""
    if files.is_local(workspace.folder):
        files.delete_folder(workspace.path(f"{GATE}-closed"))
        os.makedirs(workspace.path(GATE), exist_ok=True)


def swap_in(workspace: Workspace, manifest: Manifest, sync: bool) -> None:
    """With `sync`, each stage is on the device before the next begins."""
    output, paths = str(workspace.output), manifest.own_paths
    version = files.version_of(f"{output}/{MANIFEST}")
    old = manifest_in(output)
    refuse_if_cleared(workspace)
    flush = files.flush if sync else lambda *_: None
    flush(workspace.dataset, paths)
    stale = set[str]()
    if old != manifest:
        present = set(files.sizes_below(output))
        owned = owned_paths(output)
        refuse_collisions(output, present, set(paths) - owned)
        flush(output, [staging.write_journal(output, owned | set(paths))[len(output) + 1 :]])
        withdraw_manifest(workspace, version, manifest)
        flush(output, [])
        stale = owned - set(paths)
        files.delete(f"{output}/{path}" for path in sorted(stale))
    files.move((f"{workspace.dataset}/{path}", f"{output}/{path}") for path in paths)
    refuse_losses(output, manifest)
    remove_empty_folders(output, stale)
    flush(output, paths)
    if old != manifest:
        if files.is_local(output):
            with suppress(FileNotFoundError):
                os.rename(workspace.path(GATE), workspace.path(f"{GATE}-closed"))
        # Through the workspace, so that a kill leaves no temporary file in the dataset.
        files.write(last := workspace.path("last.json"), manifest.to_bytes())
        flush(workspace.folder, ["last.json"])
        refuse_if_cleared(workspace)
        files.move([(last, f"{output}/{MANIFEST}")])
        if not files.info(f"{output}/{MANIFEST}"):
            raise DataError(f"{output}/{MANIFEST} went missing while publishing. Run again.")
    flush(output, [])
    flush(posixpath.dirname(output), [])


def refuse_if_cleared(workspace: Workspace) -> None:
    if not files.info(workspace.inputs):
        raise DataError(
            f"{workspace.folder} was cleared while the job was running, perhaps by another run "
            "into the same folder. Run again."
        )


def owned_paths(output: str) -> set[str]:
    manifest = manifest_in(output)
    return set(manifest.own_paths) if manifest else staging.journalled_paths(output)


def withdraw_manifest(workspace: Workspace, version: str | None, new: Manifest) -> None:
    output = str(workspace.output)
    if files.is_local(output):
        with suppress(FileNotFoundError):
            os.rename(f"{output}/{MANIFEST}", workspace.path(f"{GATE}/{MANIFEST}"))
    elif version:
        files.remote().delete_version(f"{output}/{MANIFEST}", version)
    if manifest_in(output) not in (None, new):
        raise DataError(f"another run has written to {output} in the meantime. Run again.")


def refuse_collisions(output: str, present: set[str], new: set[str]) -> None:
    folders = {path[:at] for path in new for at, letter in enumerate(path) if letter == "/"}
    if taken := present & (new | folders):
        raise DataError(
            f"{output}/{min(taken)} is in the way, and recordmill did not write it. "
            "Move it, or choose another folder."
        )


def refuse_losses(output: str, manifest: Contents) -> None:
    sizes = files.sizes_below(output)
    listed = manifest.checksums | {shard.path: shard.checksum for shard in manifest.shards}
    for path, checksum in listed.items():
        if sizes.get(path) != checksum.bytes:
            raise DataError(f"{output}/{path} went missing while publishing. Run again.")


def remove_empty_folders(output: str, paths: Iterable[str]) -> None:
    for path in paths if files.is_local(output) else ():
        with suppress(OSError):
            while path := posixpath.dirname(path):
                os.rmdir(f"{output}/{path}")
