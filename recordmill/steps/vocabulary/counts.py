"""Counts of values, divided into parts that can be added up apart.

A row of counts has the number of its vocabulary, a value and how often that was seen. A part is an
Arrow message, which holds no more than its own rows.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recordmill.core.ragged import (
    binary_array,
    bytes_of,
    number_array,
    numbers_of,
    offsets_of,
    presence,
    scratch,
    view,
)
from recordmill.kernels.jit import kernel
from recordmill.kernels.machine import Bytes, copy_bytes
from recordmill.steps.texts import hashes_of, tabulate

Array = np.ndarray
COUNTS = pa.schema({"owner": pa.int32(), "value": pa.large_binary(), "count": pa.int64()})
PART_BITS = 7
# No line can stand for these. Keras, too, takes the empty text as 0 and its own token as 1.
UNLISTED = r"^$|^\[UNK\]$|[\r\n]"


def as_message(counts: pa.RecordBatch) -> bytes:
    return counts.serialize().to_pybytes()


def parse_counts(message: bytes) -> pa.RecordBatch:
    return pa.ipc.read_record_batch(pa.py_buffer(message), COUNTS)


@kernel
def measure_parts(
    offsets: Array, hashes: Array, counts: Array, firsts: Array, rows: Array, sizes: Array
) -> int:
    """List the texts that have a count in `firsts`, and add each to its part's rows and bytes."""
    found = 0
    for row in range(len(counts)):
        firsts[found] = row
        found += counts[row] != 0
    for number in range(found):
        row = firsts[number]
        part = hashes[row] >> np.uint64(64 - PART_BITS)
        rows[part] += 1
        sizes[part] += offsets[row + 1] - offsets[row]
    return found


@kernel
def fill_parts(
    owner: int,
    texts: tuple[Bytes, Array],
    counted: tuple[Array, Array, Array],
    free: tuple[Array, Array],
    out: tuple[Array, Array, Bytes, Array],
) -> None:
    """Append to each part at its `free` row and byte. `out` are the buffers of the counts."""
    (data, offsets), (hashes, counts, firsts), (rows, places) = texts, counted, free
    owners, starts, values, totals = out
    for number in range(len(firsts)):
        row = firsts[number]
        part = hashes[row] >> np.uint64(64 - PART_BITS)
        at = rows[part]
        owners[at], starts[at], totals[at] = owner, places[part], counts[row]
        places[part] = copy_bytes(values, places[part], data, offsets[row], offsets[row + 1])
        rows[part] += 1


def count_in_parts(columns: Iterable[tuple[int, pa.Array]]) -> Iterator[tuple[int, bytes]]:
    """From texts with the number of their vocabulary. A text always falls in the same part."""
    found, (rows, sizes) = [], np.zeros((2, 1 << PART_BITS), np.int64)
    for owner, texts in columns:
        hashes, counts = hashes_of(texts), presence(texts).astype(np.int64)
        tabulate(texts, hashes, counts)
        firsts = scratch(len(texts), np.int64)
        distinct = measure_parts(offsets_of(texts), hashes, counts, firsts, rows, sizes)
        own = bytes_of(texts), offsets_of(texts)
        found.append((owner, own, (hashes, counts, firsts[:distinct])))
    owners, totals = scratch(rows.sum(), np.int32), scratch(rows.sum(), np.int64)
    starts, values = scratch(rows.sum() + 1, np.int64), scratch(sizes.sum(), np.uint8)
    free, starts[-1] = (rows.cumsum() - rows, sizes.cumsum() - sizes), len(values)
    for each in found:
        fill_parts(*each, free, (owners, starts, values, totals))
    arrays = [number_array(owners), binary_array(values, starts), number_array(totals)]
    whole = pa.RecordBatch.from_arrays(arrays, schema=COUNTS)
    for part in np.flatnonzero(rows).tolist():
        yield part, as_message(whole.slice(free[0][part] - rows[part], rows[part]))


def add_counts(messages: Sequence[bytes]) -> bytes:
    rows = pa.concat_batches(list(map(parse_counts, messages)))
    counts = numbers_of(rows["count"]).copy()
    tabulate(rows["value"], hashes_of(rows["value"], view(rows["owner"], 1, np.int32)), counts)
    rows = rows.set_column(2, "count", number_array(counts))
    return as_message(rows.take(number_array(np.flatnonzero(counts))))


def worth_listing(message: bytes, min_count: int, most: int | None) -> bytes:
    """Of a complete part, the values that may stand in a vocabulary's file."""
    rows = parse_counts(message)
    rows = rows.take(number_array(np.flatnonzero(numbers_of(rows["count"]) >= min_count)))
    rows = rows.filter(pc.invert(pc.match_substring_regex(rows["value"], UNLISTED)))
    return as_message(leading(rows, most))


def leading(rows: pa.RecordBatch, most: int | None) -> pa.RecordBatch:
    """The `most` first values of each vocabulary, in order of vocabulary."""
    if most is None or len(rows) <= most:
        return rows.sort_by("owner")
    rows = ranked(rows, "owner")
    owners = view(rows["owner"], 1, np.int32)
    ranks = np.arange(len(rows)) - owners.searchsorted(owners)
    return rows.take(number_array(np.flatnonzero(ranks < most)))


def gather(parts: Iterable[bytes], most: int | None) -> list[pa.RecordBatch]:
    """What `worth_listing` gave, cut down now and then so that it stays near the final size."""
    held: list[pa.RecordBatch] = []
    for rows in map(parse_counts, parts):
        held.append(rows)
        if most and sum(map(len, held)) > 3 * max(len(held[0]), most):
            held = [leading(pa.concat_batches(held), most)]
    return held


def ranked(rows: pa.RecordBatch, *first: str) -> pa.RecordBatch:
    keys = [*((key, "ascending") for key in first), ("count", "descending"), ("value", "ascending")]
    return rows.take(pc.sort_indices(rows, keys))


def commonest(parts: Sequence[pa.RecordBatch], owner: int, most: int | None) -> pa.Array:
    """One vocabulary's values in the order of their ids, from what `gather` gave."""
    own = [pa.RecordBatch.from_arrays([pa.nulls(0, kind) for kind in COUNTS.types], schema=COUNTS)]
    for rows in parts:
        start, stop = view(rows["owner"], 1, np.int32).searchsorted(
            np.array([owner, owner + 1], np.int32)
        )
        own.append(rows[start:stop])
    return ranked(pa.concat_batches([each.drop_columns("owner") for each in own]))["value"][:most]
