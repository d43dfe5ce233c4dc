"""Writing one shard, and its index, from slices of pieces."""

import json
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from recordmill.core.ragged import scratch
from recordmill.records.arrange import index_lines, random_order, taken
from recordmill.records.encode import Encoder, Records
from recordmill.schemas.manifest import Checksum, Shard, index_path
from recordmill.storage import files
from recordmill.storage.checksums import Summer, write_file
from recordmill.transforms.signals import Alarm
from recordmill.transforms.sink.layout import Slice
from recordmill.transforms.sink.options import Writing
from recordmill.transforms.sink.pieces import cut_into_chunks
from recordmill.transforms.sink.pool import PieceUses
from recordmill.transforms.sink.stage import seed_for
from recordmill.transforms.workspace import Workspace

GZIP_LEVEL = 4


class Note(NamedTuple):
    """A finished shard. It is saved if local, for a run that resumes or a step that is retried."""

    shard: Shard
    index_sum: Checksum | None
    taken: dict[str, int]  # the records of each piece, by its file's name

    def to_bytes(self) -> bytes:
        return json.dumps(self, default=vars).encode()

    @staticmethod
    def parse(content: bytes) -> "Note":
        shard, index, taken = json.loads(content)
        return Note(Shard(**shard), index and Checksum(**index), dict(taken))


def write_shard(
    path: str,
    slices: Iterable[Slice],
    writing: Writing,
    workspace: Workspace,
    alarm: Alarm,
    uses: PieceUses,
) -> Note:
    """Write a shard unless it is there already, and let go of the pieces that it completes."""
    saved = f"{workspace.notes}/{path}.json"
    if not files.is_local(saved):
        return copy_records(path, slices, writing, workspace, alarm)
    if files.info(saved):
        note = Note.parse(files.read(saved))
    else:
        # A shuffle needs every piece until its last shard.
        taken = {} if writing.shuffle else {p.piece.name: p.stop - p.start for p in slices}
        note = copy_records(path, slices, writing, workspace, alarm)._replace(taken=taken)
        files.write(saved, note.to_bytes())
    for part in slices if note.taken else ():
        uses.release(part, path)
    return note._replace(taken={})


def copy_records(
    path: str, slices: Iterable[Slice], writing: Writing, workspace: Workspace, alarm: Alarm
) -> Note:
    is_gzip = writing.compression == "gzip"
    count, index_summer = 0, Summer()

    def chunks(index: Any) -> Iterator[Any]:
        nonlocal count
        offset = 0
        runs = (
            shuffled(path, slices, writing.seed) if writing.shuffle else in_order(slices, writing)
        )
        for data, ends in runs:
            alarm.check()
            if index:
                index.write(index_summer.add(index_lines(ends, offset)).data)
            count, offset = count + len(ends) - 1, offset + len(data)
            yield gzip_member(data) if is_gzip else data

    index_target = f"{workspace.dataset}/{index_path(path)}"
    with nullcontext() if is_gzip else files.create(index_target) as index:
        written = write_file(f"{workspace.dataset}/{path}", chunks(index), writing.sync)
    shard = Shard(path=path, records=count, **vars(written))
    return Note(shard, None if is_gzip else index_summer.checksum, {})


def gzip_member(data: np.ndarray) -> bytes:
    import deflate

    return bytes(deflate.gzip_compress(data, GZIP_LEVEL))


def in_order(slices: Iterable[Slice], writing: Writing) -> Iterator[Records]:
    for part in sorted(slices, key=lambda part: part.first):
        yield from encoded(part, writing) if part.piece.holds_columns else copied(part)


def encoded(part: Slice, writing: Writing) -> Iterator[Records]:
    encoder = Encoder(part.piece.read_columns()[part.start : part.stop], writing.sequences)
    for start, stop in cut_into_chunks(encoder.ends):
        yield Records(encoder.write(start, stop), encoder.ends[start : stop + 1])


def copied(part: Slice) -> Iterator[Records]:
    with files.open_file(part.piece.path) as file:
        ends = part.piece.read_ends(file, part.start, part.stop)
        for start, stop in cut_into_chunks(ends):
            data = scratch(ends[stop] - ends[start], np.uint8)
            part.piece.read_into(file, int(ends[start]), data)
            yield Records(data, ends[start : stop + 1])


def loaded(part: Slice) -> Slice:
    if part.records:
        return part
    with files.open_file(part.piece.path) as file:
        ends = part.piece.read_ends(file, part.start, part.stop)
        data = scratch(ends[-1] - ends[0], np.uint8)
        part.piece.read_into(file, int(ends[0]), data)
    return part._replace(records=Records(data, ends - ends[0]))


def shuffled(path: str, slices: Iterable[Slice], seed: int) -> Iterator[Records]:
    """`slices` is gone through again for each round, so that only one round is in memory."""
    for number in sorted({part.round for part in slices}):
        chosen = sorted((part for part in slices if part.round == number), key=lambda p: p.first)
        pool = pooled([part.records for part in map(loaded, chosen) if part.records])
        order = random_order(len(pool.ends) - 1, seed_for(seed, f"{path} {number}"))
        ends = np.concatenate([[0], np.cumsum(np.diff(pool.ends)[order])])
        for start, stop in cut_into_chunks(ends):
            yield taken(pool, order[start:stop])
        del pool


def pooled(parts: list[Records]) -> Records:
    """One run of records. Each part is let go of as soon as it is copied."""
    sizes = np.concatenate([[0], *(np.diff(part.ends) for part in parts)])
    pool, at = Records(scratch(sizes.sum(), np.uint8), np.cumsum(sizes)), 0
    parts.reverse()
    while parts:
        data = parts.pop().data
        pool.data[at : at + len(data)] = data
        at += len(data)
    return pool
