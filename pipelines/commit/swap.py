"""How a staged dataset takes the place of an old one.

The manifest is removed first and written last, so it never stands beside the wrong shards. In
between, a journal lists every file that is recordmill's, so that a later run can clear them.

A runner may start a second copy of this work, and wake or kill either at any point. Both would
move the same bytes, so the one thing that a late copy must not do is withdraw the new manifest.
"""

import os
import posixpath
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from recordmill.pipelines.commit import staging
from recordmill.schemas.errors import DataError
from recordmill.schemas.manifest import MANIFEST, Contents, Manifest
from recordmill.storage import files, flushing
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


class Move(NamedTuple):
    """A file's path among the staged ones and in the dataset, and its size if that is known."""

    source: str
    target: str
    size: int | None


def swap_in(workspace: Workspace, manifest: Manifest, sync: bool) -> None:
    """With `sync`, each stage is on the device before the next begins."""
    moves, stale = make_way(workspace, manifest, sync)
    move_in(workspace, moves, sync)
    remove_empty_folders(str(workspace.output), stale)
    put_manifest(workspace, manifest, sync)


def make_way(workspace: Workspace, manifest: Manifest, sync: bool) -> tuple[list[Move], set[str]]:
    """Withdraw the old dataset. Returns what is to be moved, and the files that were deleted."""
    output, paths = str(workspace.output), manifest.own_paths
    version = files.version_of(f"{output}/{MANIFEST}")
    old = manifest_in(output)
    refuse_if_cleared(workspace)
    flush = flushing.flush if sync else lambda *_: None
    flush(workspace.dataset, paths)
    stale = set[str]()
    if old != manifest:
        present = files.paths_near(output, paths)
        owned = owned_paths(output)
        refuse_collisions(output, present, set(paths) - owned)
        flush(output, [staging.write_journal(output, owned | set(paths))[len(output) + 1 :]])
        withdraw_manifest(workspace, version, manifest)
        flush(output, [])
        stale = owned - set(paths)
        files.delete(f"{output}/{path}" for path in sorted(stale))
    sizes = listed_sizes(manifest)
    return [Move(path, path, sizes.get(path)) for path in paths], stale


def listed_sizes(contents: Contents) -> dict[str, int]:
    sizes = {path: checksum.bytes for path, checksum in contents.checksums.items()}
    return sizes | {shard.path: shard.bytes for shard in contents.shards}


def move_in(workspace: Workspace, moves: Sequence[Move], sync: bool) -> None:
    output = str(workspace.output)
    files.move((f"{workspace.dataset}/{m.source}", f"{output}/{m.target}") for m in moves)
    expected = {move.target: move.size for move in moves if move.size is not None}
    sizes = files.sizes_of(output, expected)
    for path in (path for path, size in expected.items() if sizes.get(path) != size):
        raise DataError(f"{output}/{path} went missing while publishing. Run again.")
    if sync:
        flushing.flush(output, [move.target for move in moves])


def put_manifest(workspace: Workspace, manifest: Manifest, sync: bool) -> None:
    output, flush = str(workspace.output), flushing.flush if sync else lambda *_: None
    if manifest_in(output) != manifest:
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


def remove_empty_folders(output: str, paths: Iterable[str]) -> None:
    for path in paths if files.is_local(output) else ():
        with suppress(OSError):
            while path := posixpath.dirname(path):
                os.rmdir(f"{output}/{path}")
