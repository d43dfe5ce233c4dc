"""Writing one shard, and its index, from slices of pieces."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from recordmill.records.arrange import index_lines
from recordmill.records.encode import Encoder, Records
from recordmill.schemas.manifest import Checksum, Shard, index_path
from recordmill.storage import files
from recordmill.storage.checksums import Summer
from recordmill.storage.in_place import complete
from recordmill.storage.joining import Stored, write_joined
from recordmill.transforms.signals import Alarm
from recordmill.transforms.sink.layout import Slice, run_of
from recordmill.transforms.sink.mixing import shuffled
from recordmill.transforms.sink.options import Writing
from recordmill.transforms.sink.pieces import Piece, cut_into_chunks, draft_name
from recordmill.transforms.sink.pool import PieceUses
from recordmill.transforms.workspace import Workspace

GZIP_LEVEL = 4
ENDS_AT_ONCE = 16
MOST_JOINED = 4000  # slices, each of which may take two of the 10,000 parts that S3 allows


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
        note = copy_records(path, slices, writing, workspace, alarm, uses)._replace(taken=taken)
        files.write(saved, note.to_bytes())
    for part in slices if note.taken else ():
        uses.release(part, path)
    return note._replace(taken={})


def copy_records(
    path: str,
    slices: Iterable[Slice],
    writing: Writing,
    workspace: Workspace,
    alarm: Alarm,
    uses: PieceUses | None = None,
) -> Note:
    is_gzip = writing.compression == "gzip"
    count, index_summer = 0, Summer()
    draft = None if writing.shuffle else draft_of(path, slices := [*slices])

    def chunks(index: Any) -> Iterator[Any]:
        nonlocal count
        offset = 0
        runs = (
            shuffled(path, slices, writing.seed, uses)
            if writing.shuffle
            else in_order(slices, writing, draft)
        )
        for data, ends in runs:
            alarm.check()
            if index:
                index.write(index_summer.add(index_lines(ends, offset)).data)
            count, offset = count + len(ends) - 1, offset + int(ends[-1] - ends[0])
            yield gzip_member(data) if is_gzip else data

    target, index_target = (f"{workspace.dataset}/{each}" for each in (path, index_path(path)))
    with nullcontext() if is_gzip else files.create(index_target) as index:
        if draft:
            written = complete(f"{workspace.pieces}/{draft}", chunks(index), target, writing.sync)
        else:
            written = write_joined(target, chunks(index), writing.sync)
    shard = Shard(path=path, records=count, **vars(written))
    return Note(shard, None if is_gzip else index_summer.checksum, {})


def draft_of(path: str, slices: Sequence[Slice]) -> str | None:
    """The draft that has this shard's bounds, if any of its records have gone to one."""
    start = min(part.first + part.start for part in slices)
    stop = max(part.first + part.stop for part in slices)
    name = draft_name(path.partition("/")[0], start, stop)
    return name if any(e.name == name for part in slices for e in part.piece.extents) else None


def gzip_member(data: np.ndarray) -> bytes:
    import deflate

    return bytes(deflate.gzip_compress(data, GZIP_LEVEL))


def in_order(
    slices: Iterable[Slice], writing: Writing, draft: str | None
) -> Iterator[tuple[Any, np.ndarray]]:
    """Runs of records, with their offsets.

    In place of the bytes may stand a piece that the store can join, or an extent of the draft.
    """
    parts = sorted(slices, key=lambda part: part.first)
    for part, ends in with_ends(parts):
        piece, is_whole = part.piece, part.stop - part.start == part.piece.records
        if ends is None:
            yield from encoded(part, writing)
        elif extent := next((each for each in piece.extents if each.name == draft), None):
            yield extent, ends
        elif piece.bare_crc32c and is_whole and len(parts) <= MOST_JOINED:
            checksum = Checksum(bytes=piece.record_bytes, crc32c=piece.bare_crc32c)
            yield Stored(piece.path, checksum), ends
        else:
            yield from copied(piece, ends)


def with_ends(parts: Sequence[Slice]) -> Iterator[tuple[Slice, np.ndarray | None]]:
    """A store is asked for those of several slices side by side. Columns have none."""

    def read(part: Slice) -> np.ndarray | None:
        return None if part.piece.holds_columns else part.piece.read_ends(part.start, part.stop)

    for start in range(0, len(parts), ENDS_AT_ONCE):
        some = parts[start : start + ENDS_AT_ONCE]
        yield from zip(some, files.for_each(some[0].piece.path, read, some), strict=True)


def encoded(part: Slice, writing: Writing) -> Iterator[Records]:
    encoder = Encoder(part.piece.read_columns()[part.start : part.stop], writing.sequences)
    for start, stop in cut_into_chunks(encoder.ends):
        yield Records(encoder.write(start, stop), encoder.ends[start : stop + 1])


def copied(piece: Piece, ends: np.ndarray) -> Iterator[Records]:
    """A local piece is read a chunk at a time, and one in a store in a single request."""
    whole = None if files.is_local(piece.path) else piece.read_records(ends)
    for start, stop in cut_into_chunks(ends):
        yield run_of(whole, start, stop) if whole else piece.read_records(ends[start : stop + 1])
