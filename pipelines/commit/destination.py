"""The output folder: who may write to it, and whether it is up to date."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from recordmill.pipelines.commit import staging
from recordmill.schemas.errors import DataError, UsageError, counted
from recordmill.schemas.manifest import Contents, Manifest, reject_paths
from recordmill.storage import files
from recordmill.storage.checksums import difference, file_checksum, manifest_in, mismatch
from recordmill.storage.listing import CLUTTER


@contextmanager
def locked(output: str, is_shared: bool = False) -> Iterator[None]:
    """Keep other runs out of a local folder, or those that do not share it as partitions do.

    The system drops the lock if the process dies.
    """
    if not files.is_local(output):
        yield
        return
    if os.path.lexists(output) and not os.path.isdir(output):
        raise UsageError(
            f"{output} is a file. --output names a folder, which will hold the shards."
        )
    is_new = not os.path.isdir(output)
    descriptor = open_folder(output)
    try:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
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


def open_folder(path: str) -> int:
    for _ in range(3):
        with suppress(FileNotFoundError):  # another run has just removed it, as empty
            os.makedirs(path, exist_ok=True)
            return os.open(path, os.O_RDONLY)
    return os.open(path, os.O_RDONLY)


def claim_folder(
    output: str, is_same: Callable[[Manifest], bool], overwrite: bool, force: bool = False
) -> Manifest | None:
    """Return the dataset if it is up to date. Raise if the folder may not be written to."""
    if (manifest := manifest_to_replace(output)) is None:
        if not staging.own_entries(output):
            refuse_foreign_files(output)
    elif manifest.partitions:
        raise UsageError(
            f"{output} holds {counted(len(manifest.partitions), 'partition')}. Add to it with "
            "--partition NAME or --append. To replace all of it, delete the folder first."
        )
    elif not is_same(manifest):
        if not overwrite and not manifest.partial:  # a trial is there to be replaced
            raise UsageError(
                f"{output} holds a dataset made from other input or another spec. "
                "Replace it with --overwrite, or choose another folder."
            )
    elif not force and is_intact(output, manifest):
        staging.clear(output, staging.own_entries(output))
        return manifest
    return None


def manifest_to_replace(output: str) -> Manifest | None:
    try:
        return manifest_in(output)
    except DataError as error:
        cause = error.message.rpartition(". ")[0]
        raise DataError(f"{cause}. Choose another folder, or empty this one.") from None


def refuse_foreign_files(output: str) -> None:
    if files.is_local(output):
        # Only the top is looked at, since a mistaken --output may name a huge folder.
        names = [
            f"{entry.name}/" if entry.is_dir() else entry.name
            for entry in os.scandir(output)
            if not entry.is_dir() or has_files(entry.path)
        ]
    else:
        names = list(files.sizes_below(output))
    harmless = {*CLUTTER, ".ds_store", ".gitkeep", ".keep", ".gitignore"}
    foreign = [name for name in names if name.lower() not in harmless and not name.startswith("._")]
    if foreign:
        raise UsageError(
            f"{output} holds files that recordmill did not write, such as {min(foreign)}. "
            "Choose a new or empty folder; --overwrite replaces only a dataset."
        )


def has_files(folder: str) -> bool:
    return any(names for _, _, names in os.walk(folder))


def is_intact(output: str, manifest: Contents) -> bool:
    """Each file is held to its checksum, but a remote one that grows with the data to its size."""
    sizes, is_local = files.sizes_below(output), files.is_local(output)
    if not sizes.keys() >= set(manifest.own_paths):
        return False
    large = {*reject_paths(manifest), *(shard.index_path for shard in manifest.shards)}
    for name in manifest.files:
        is_read = name in manifest.checksums and (is_local or name not in large)
        found = file_checksum(f"{output}/{name}") if is_read else None
        if mismatch(manifest, name, sizes[name], found):
            return False
    for shard in manifest.shards:
        found = file_checksum(f"{output}/{shard.path}") if is_local else None
        if difference(shard.checksum, sizes[shard.path], found):
            return False
    return True
