"""Keeping the work of a local run that was killed."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import groupby

from pydantic import TypeAdapter

from recordmill.core.batch import is_whole
from recordmill.schemas.manifest import MANIFEST, Checksum, index_path
from recordmill.storage import files
from recordmill.storage.checksums import file_checksum
from recordmill.transforms.sink.pieces import Receipt
from recordmill.transforms.sink.shards import Note
from recordmill.transforms.workspace import Staged, Workspace

CHECKSUMS = TypeAdapter(dict[str, Checksum], config={"defer_build": True})


def finished_receipts(workspace: Workspace, workers: int) -> list[Receipt]:
    """The receipts of each unit whose records are all in pieces or shards that are intact."""
    files.delete([workspace.path(MANIFEST)])

    def checked(path: str) -> Receipt | None:
        try:
            receipt = Receipt.parse(files.read(path))
        except (ValueError, KeyError, TypeError, AttributeError):
            return None
        piece = receipt.piece(workspace.pieces)
        if in_shards[piece.name] == piece.records:
            return receipt
        found = file_checksum(piece.path)
        return receipt if found and found.crc32c == receipt.crc32c else None

    with ThreadPoolExecutor(workers) as pool:
        in_shards = Counter[str]()
        notes = paths_in(workspace.notes, ".json")
        for taken in pool.map(lambda path: check_shard(path, workspace), notes):
            in_shards.update(taken)
        found = pool.map(checked, paths_in(workspace.pieces, ".receipt"))
        sound = sorted(filter(None, found), key=lambda each: each.position)
    units = (list(unit) for _, unit in groupby(sound, lambda each: each.position.unit))
    return [each for unit in units if is_whole(r.position for r in unit) for each in unit]


def check_shard(note: str, workspace: Workspace) -> dict[str, int]:
    """What an intact shard took from each piece. Any other loses its note, and is written again."""
    with suppress(ValueError, TypeError):
        shard, index, taken = Note.parse(files.read(note))
        expected = {shard.path: shard.checksum, index_path(shard.path): index}
        if all(file_checksum(f"{workspace.dataset}/{p}") == each for p, each in expected.items()):
            return taken
    files.delete([note])
    return {}


def paths_in(folder: str, ending: str) -> list[str]:
    return [file.path for file in files.walk(folder) if file.path.endswith(ending)]


def note_analysis(staged: Staged, workspace: Workspace, link: int) -> Iterator[Staged]:
    files.write(workspace.path(f"learned-{link}.json"), CHECKSUMS.dump_json(staged.checksums))
    yield staged


def finished_analysis(workspace: Workspace, link: int) -> dict[str, Checksum] | None:
    """What a killed run has learned for this link, if its files are intact."""
    with suppress(FileNotFoundError, ValueError):
        listed = CHECKSUMS.validate_json(files.read(workspace.path(f"learned-{link}.json")))
        if all(file_checksum(f"{workspace.dataset}/{p}") == each for p, each in listed.items()):
            return listed
    return None
