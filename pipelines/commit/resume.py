"""Keeping the work of a local run that was killed, or of a job that failed on a cluster."""

import json
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from pydantic import TypeAdapter

from recordmill.core.batch import Position, is_whole
from recordmill.pipelines.commit.counts import identify
from recordmill.schemas.manifest import MANIFEST, Checksum, index_path
from recordmill.storage import files
from recordmill.storage.checksums import file_checksum, write_file
from recordmill.storage.in_place import is_intact
from recordmill.transforms.sink.pieces import RECEIPT, Receipt
from recordmill.transforms.sink.shards import Note
from recordmill.transforms.streams import Done
from recordmill.transforms.workspace import Staged, Workspace

CHECKSUMS = TypeAdapter(dict[str, Checksum], config={"defer_build": True})


@dataclass(frozen=True)
class SavedReceipts:
    """Receipts in a file, so that a job's graph does not grow with them."""

    path: str

    @staticmethod
    def of(receipts: Sequence[Receipt], workspace: Workspace) -> "SavedReceipts":
        path = workspace.path(f"kept-{uuid.uuid4().hex}.jsonl")
        write_file(path, (json.dumps(each.to_json()).encode() + b"\n" for each in receipts))
        return SavedReceipts(path)

    def __iter__(self) -> Iterator[Receipt]:
        with files.open_file(self.path) as file:
            yield from (Receipt.from_json(json.loads(line)) for line in file)


def finished_receipts(
    workspace: Workspace, workers: int, keeps_starts: bool = False
) -> list[Receipt]:
    """The receipts of each unit whose records are all in pieces or shards that are intact.

    With `keeps_starts`, also those of as much of a stream's start as is intact.
    """
    files.delete([workspace.path(MANIFEST)])
    is_local, sizes = files.is_local(workspace.folder), files.sizes_below(workspace.pieces)

    def checked(path: str) -> Receipt | None:
        try:
            receipt = Receipt.parse(files.read_replaceable(path))
        except (ValueError, KeyError, TypeError, AttributeError):
            return None
        piece = receipt.piece(workspace.pieces)
        if in_shards[piece.name] == piece.records:
            return receipt
        if not is_local:  # a store has an object whole or not at all, and checks its content
            has_all = all(name in sizes for name in receipt.file_names)
            return receipt if has_all and sizes[piece.name] >= piece.least_bytes else None
        found = file_checksum(piece.path)
        drafted = (is_intact(piece.path_of(each), each) for each in piece.extents)
        return receipt if found and found.crc32c == receipt.crc32c and all(drafted) else None

    with ThreadPoolExecutor(workers if is_local else files.remote().PARALLEL_REQUESTS) as pool:
        in_shards = Counter[str]()
        notes = paths_in(workspace.notes, ".json")
        for taken in pool.map(lambda path: check_shard(path, workspace), notes):
            in_shards.update(taken)
        paths = (f"{workspace.pieces}/{name}" for name in sizes if name.endswith(RECEIPT))
        sound = sorted(filter(None, pool.map(checked, paths)), key=lambda each: each.position)
    units = (list(unit) for _, unit in groupby(sound, lambda each: each.position.unit))
    return [each for unit in units for each in each_once(unit, keeps_starts)]


def each_once(unit: list[Receipt], keeps_start: bool) -> list[Receipt]:
    """Nothing if two attempts at a batch differ, and at most the start if a batch is missing."""
    chosen = {each.position: each for each in unit}
    do_agree = all(identify(each) == identify(chosen[each.position]) for each in unit)
    if do_agree and is_whole(chosen):
        return [*chosen.values()]
    return whole_portions([*chosen.values()]) if do_agree and keeps_start else []


def whole_portions(unit: list[Receipt]) -> list[Receipt]:
    """The receipts of a stream's first portions, up to the first that lacks one."""
    seen = kept = 0
    for number, (read_as, group) in enumerate(groupby(unit, lambda each: each.position.parts[0])):
        own = list(group)  # steps may have divided the batch that was read
        parts = (Position(0, each.position.parts[1:], each.position.last[1:]) for each in own)
        if read_as != number or not is_whole(parts):
            break
        seen += len(own)
        kept = seen if any(each.ledger.portions_read for each in own) else kept
    return unit[:kept]


def kept_units(kept: Iterable[Receipt]) -> tuple[frozenset[int], dict[int, Done]]:
    """Those that are finished, and how far each of the others has come."""
    finished, begun = set(), {}
    for unit, group in groupby(kept, lambda each: each.position.unit):
        own = list(group)
        if is_whole(each.position for each in own):
            finished.add(unit)
        else:
            portions = sum(each.ledger.portions_read for each in own)
            begun[unit] = Done(portions, own[-1].position.parts[0] + 1)
    return frozenset(finished), begun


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
