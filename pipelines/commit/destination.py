"""The output folder: who may write to it, and how one dataset replaces another.

The manifest is removed first and written last, so it never stands beside the wrong shards. In
between, a journal lists every file that is recordmill's, so that a later run can clear them.
"""

import fcntl
import json
import os
import posixpath
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from recordmill.schemas.errors import DataError, UsageError
from recordmill.schemas.manifest import MANIFEST, STAGING, Manifest, check_inside, parse_manifest
from recordmill.storage import files
from recordmill.storage.listing import CLUTTER
from recordmill.transforms.sink.pieces import file_crc

JOURNAL = f"{STAGING}/journal.json"


@contextmanager
def locked(output: str) -> Iterator[None]:
    """Keep other runs out of a local folder. The system drops the lock if the process dies."""
    if not files.is_local(output):
        yield
        return
    if os.path.lexists(output) and not os.path.isdir(output):
        raise UsageError(
            f"{output} is a file. --output names a folder, which will hold the shards."
        )
    is_new = not os.path.isdir(output)
    os.makedirs(output, exist_ok=True)
    descriptor = os.open(output, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            is_new = False
            raise DataError(
                f"another recordmill run is writing to {output}. Wait, or choose another folder."
            ) from None
        except OSError:
            pass  # some network file systems have no locks
        yield
    finally:
        if is_new:
            with suppress(OSError):
                os.rmdir(output)
        os.close(descriptor)


def manifest_in(output: str) -> Manifest | None:
    path = f"{output}/{MANIFEST}"
    return parse_manifest(files.read(path), path) if files.info(path) else None


def claim_folder(output: str, fingerprint: str, overwrite: bool) -> Manifest | None:
    """Return the dataset if it is up to date. Raise if the folder may not be written to."""
    try:
        manifest = manifest_in(output)
    except DataError as error:
        cause = error.message.rpartition(". ")[0]
        raise DataError(f"{cause}. Choose another folder, or empty this one.") from None
    if manifest is None:
        refuse_foreign_files(output)
    elif manifest.fingerprint != fingerprint:
        if not overwrite:
            raise UsageError(
                f"{output} holds a dataset made from other input or another spec. "
                "Replace it with --overwrite, or choose another folder."
            )
    elif is_intact(output, manifest):
        clear_staging(output)
        return manifest
    else:
        withdraw_manifest(output, [])
    return None


def refuse_foreign_files(output: str) -> None:
    if files.is_local(output):
        # Only the top is looked at, since a mistaken --output may name a huge folder.
        names = [
            f"{entry.name}/" if entry.is_dir() else entry.name
            for entry in os.scandir(output)
            if not entry.is_dir() or entry.name == STAGING or has_files(entry.path)
        ]
    else:
        names = list(files.sizes_below(output))
    harmless = {*CLUTTER, ".ds_store", ".gitkeep", ".keep", ".gitignore"}
    foreign = [name for name in names if name.lower() not in harmless and not name.startswith("._")]
    if foreign and not any(name.startswith(f"{STAGING}/") for name in names):
        raise UsageError(
            f"{output} holds files that recordmill did not write, such as {min(foreign)}. "
            "Choose a new or empty folder; --overwrite replaces only a dataset."
        )


def has_files(folder: str) -> bool:
    return any(names for _, _, names in os.walk(folder))


def is_intact(output: str, manifest: Manifest) -> bool:
    """Local shards are held to their checksums; remote ones, which cost more to read, to sizes."""
    sizes = files.sizes_below(output)
    return all(path in sizes for path in manifest.files) and all(
        sizes.get(shard.path) == shard.bytes
        and (
            not files.is_local(output)
            or f"{file_crc(f'{output}/{shard.path}'):08x}" == shard.crc32c
        )
        for shard in manifest.shards
    )


def owned_paths(output: str) -> set[str]:
    manifest, journal = manifest_in(output), f"{output}/{JOURNAL}"
    listed = json.loads(files.read(journal)) if files.info(journal) else []
    return {*map(check_inside, listed), *(manifest.own_paths if manifest else ())}


def withdraw_manifest(output: str, coming: Iterable[str]) -> set[str]:
    """Withdraw the manifest. Return the paths that are ours, the `coming` ones included."""
    owned = owned_paths(output) | set(coming)
    files.write(f"{output}/{JOURNAL}", json.dumps(sorted(owned)).encode())
    files.delete([f"{output}/{MANIFEST}"])
    return owned


def swap_in(staged: str, output: str, manifest: Manifest) -> None:
    if manifest_in(output) != manifest:
        paths = manifest.own_paths
        refuse_collisions(output, set(paths) - owned_paths(output))
        stale = withdraw_manifest(output, paths) - set(paths)
        files.delete(f"{output}/{path}" for path in sorted(stale))
        files.move((f"{staged}/{path}", f"{output}/{path}") for path in paths)
        sizes = files.sizes_below(output)
        for shard in manifest.shards:
            if sizes.get(shard.path) != shard.bytes:
                raise DataError(f"{output}/{shard.path} went missing while publishing. Run again.")
        remove_empty_folders(output, stale)
        # Through the staging folder, so that a kill leaves no temporary file in the dataset.
        last = f"{output}/{STAGING}/{MANIFEST}"
        files.write(last, manifest.to_bytes())
        files.move([(last, f"{output}/{MANIFEST}")])
    clear_staging(output)


def refuse_collisions(output: str, new: set[str]) -> None:
    folders = {path[:at] for path in new for at, letter in enumerate(path) if letter == "/"}
    if taken := files.sizes_below(output).keys() & (new | folders):
        raise DataError(
            f"{output}/{min(taken)} is in the way, and recordmill did not write it. "
            "Move it, or choose another folder."
        )


def remove_empty_folders(output: str, paths: Iterable[str]) -> None:
    for path in paths if files.is_local(output) else ():
        with suppress(OSError):
            while path := posixpath.dirname(path):
                os.rmdir(f"{output}/{path}")


def clear_staging(output: str) -> None:
    files.delete_folder(f"{output}/{STAGING}")


def clear_other_work(output: str, keep: str | None) -> None:
    """Delete what other jobs staged, but not the journal, nor the folder `keep`."""
    staging = f"{output}/{STAGING}"
    local = os.listdir(staging) if files.is_local(output) and os.path.isdir(staging) else []
    for name in {*local, *(path.split("/")[0] for path in files.sizes_below(staging))}:
        if f"{staging}/{name}" not in (keep, f"{output}/{JOURNAL}"):
            files.delete_folder(f"{staging}/{name}")
    if files.is_local(output):
        with suppress(OSError):
            os.rmdir(staging)
