"""The forms in which a batch's records are staged, and the choice among them."""

import posixpath
import zlib
from collections.abc import Iterable, Sequence
from itertools import chain, starmap
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from recordmill.core.columns import is_plain
from recordmill.core.ragged import number_array
from recordmill.core.sharing import is_shared
from recordmill.records.arrange import Reordered, random_order
from recordmill.records.encode import Encoder, Records
from recordmill.storage import files
from recordmill.storage.checksums import write_file
from recordmill.storage.in_place import Extent, write_at
from recordmill.transforms.sink.drafts import Room
from recordmill.transforms.sink.options import DEFAULT_SHARD_BYTES, Writing
from recordmill.transforms.sink.pieces import ENDS, PIECE, column_parts, cut_into_chunks

if TYPE_CHECKING:
    from recordmill.transforms.sink.sketch import Sketcher

FEW_SHARDS = 64


class Written(NamedTuple):
    """The fields of a `Receipt` that have these names."""

    crc32c: str = ""
    holds_columns: bool = False
    extents: Sequence[Extent] = ()


def write_piece(
    path: str,
    rows: pa.RecordBatch,
    encoder: Encoder,
    writing: Writing,
    name: str,
    sketcher: "Sketcher | None",
    rooms: Sequence[Room],
) -> Written:
    def encoded(start: int, stop: int) -> np.ndarray:
        data = encoder.write(start, stop)
        if sketcher:
            sketcher.see(data, encoder.ends[start : stop + 1])
        return data

    def drafted(room: Room) -> Extent:
        runs = cut_into_chunks(encoder.ends[room.start : room.stop + 1])
        parts = (encoded(room.start + start, room.start + stop) for start, stop in runs)
        draft = f"{posixpath.dirname(path)}/{room.draft}"
        checksum = write_at(draft, room.offset, parts, writing.sync)
        return Extent(room.draft, room.offset, checksum.bytes, checksum.crc32c)

    if extents := tuple(map(drafted, rooms)):
        return Written(write_file(path, [encoder.ends.view(np.uint8)]).crc32c, extents=extents)
    ends, write, needs_frames = encoder.ends, encoded, sketcher and sketcher.takes_frames
    if writing.shuffle:
        order = random_order(rows.num_rows, seed_for(writing.seed, name))
        mixed: Encoder | Reordered
        if not needs_frames and is_mostly_shared(rows, int(ends[-1])):
            mixed = Encoder(rows.take(number_array(order)), writing.sequences)
        else:
            mixed = Reordered(Records(encoded(0, rows.num_rows), ends), order)
        ends, write = mixed.ends, mixed.write
    elif not needs_frames and is_better_as_columns(rows, int(ends[-1]), writing):
        return Written(write_file(path, column_parts(rows)).crc32c, holds_columns=True)
    chunks: Iterable[np.ndarray] = starmap(write, cut_into_chunks(ends))
    if is_joined(path, writing):
        write_file(path.removesuffix(PIECE) + ENDS, [ends.view(np.uint8)])
    else:
        chunks = chain(chunks, [ends.view(np.uint8)])
    return Written(write_file(path, chunks).crc32c)


def is_joined(place: str, writing: Writing) -> bool:
    """Whether an object store can join pieces into shards, so that no worker reads them again."""
    return not (files.is_local(place) or writing.shuffle or writing.compression == "gzip")


def is_better_as_columns(rows: pa.RecordBatch, record_bytes: int, writing: Writing) -> bool:
    """Whether to stage columns, and encode each record straight into its shard.

    Windows share their points, and so take a sixth of the room of their records. For a plain
    table, setting up the encoder twice costs what the smaller piece saves. Each shard reads such
    a piece whole, so it must not be cut among many.
    """
    if writing.num_shards:
        has_few_cuts = writing.num_shards <= FEW_SHARDS
    else:
        has_few_cuts = (writing.shard_size or DEFAULT_SHARD_BYTES) >= record_bytes
    return has_few_cuts and is_mostly_shared(rows, record_bytes)


def is_mostly_shared(rows: pa.RecordBatch, record_bytes: int) -> bool:
    """Whether rows share so many values that they are far cheaper to move than their records."""
    shares_values = not all(map(is_plain, rows.schema.types)) and any(map(is_shared, rows.columns))
    return shares_values and 2 * rows.get_total_buffer_size() <= record_bytes


def seed_for(seed: int, name: str) -> int:
    return (seed * 0x9E3779B97F4A7C15 + zlib.crc32(name.encode())) % 2**63
