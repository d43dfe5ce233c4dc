"""Counts of values, divided into parts that can be added up apart.

A row of counts has the number of its vocabulary, a value and how often that was seen. A part is an
Arrow message, which holds no more than its own rows.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recordmill.core.ragged import number_array, numbers_of, presence, view
from recordmill.steps.texts import hashes_of, tabulate

COUNTS = pa.schema({"owner": pa.int32(), "value": pa.large_binary(), "count": pa.int64()})
PART_BITS = 7
# No line can stand for these. Keras, too, takes the empty text as 0 and its own token as 1.
UNLISTED = r"^$|^\[UNK\]$|[\r\n]"


def as_message(counts: pa.RecordBatch) -> bytes:
    return counts.serialize().to_pybytes()


def parse_counts(message: bytes) -> pa.RecordBatch:
    return pa.ipc.read_record_batch(pa.py_buffer(message), COUNTS)


def count_in_parts(columns: Iterable[tuple[int, pa.Array]]) -> Iterator[tuple[int, bytes]]:
    """From texts with the number of their vocabulary. A text always falls in the same part."""
    found, parts = [], []
    for owner, texts in columns:
        hashes, counts = hashes_of(texts), presence(texts).astype(np.int64)
        tabulate(texts, hashes, counts)
        firsts = np.flatnonzero(counts)
        owners = number_array(np.full(len(firsts), owner, np.int32))
        own = [owners, texts.take(number_array(firsts)), number_array(counts[firsts])]
        found.append(pa.RecordBatch.from_arrays(own, schema=COUNTS))
        parts.append((hashes[firsts] >> np.uint64(64 - PART_BITS)).astype(np.uint8))
    numbers = np.concatenate(parts)
    rows = pa.concat_batches(found).take(number_array(np.argsort(numbers, kind="stable")))
    start = 0
    for number, size in enumerate(np.bincount(numbers).tolist()):
        if size:
            yield number, as_message(rows.slice(start, size))
        start += size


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
