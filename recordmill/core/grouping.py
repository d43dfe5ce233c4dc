"""Putting rows in order of their keys' hash, a range of it at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from recordmill.core.cells import Cells
from recordmill.core.ragged import number_array, numbers_of, view

U64 = np.uint64
RANGE_BITS = 10
RANGES = 1 << RANGE_BITS
ORDER_SEED = 0x5E21E5
# Columns that travel with the rows: where each stood in its batch, and in the whole input.
ROW, PLACE = "__row__", "__place__"


def own_columns(rows: pa.RecordBatch) -> pa.RecordBatch:
    return rows.drop_columns([name for name in (ROW, PLACE) if name in rows.schema.names])


def range_messages(rows: pa.RecordBatch, keys: pa.Array) -> Iterator[pa.Buffer | bytes]:
    """For each range of the keys' hash, its rows in input order as an Arrow message, or nothing."""
    ranges = (Cells.of(keys).hashes(ORDER_SEED) >> np.uint64(64 - RANGE_BITS)).astype(np.uint16)
    rows = rows.take(number_array(np.argsort(ranges, kind="stable")))
    start = 0
    for count in np.bincount(ranges, minlength=RANGES).tolist():
        yield rows.slice(start, count).serialize() if count else b""
        start += count


def parse_rows(messages: bytes, schema: pa.Schema) -> pa.RecordBatch:
    reader = pa.ipc.MessageReader.open_stream(pa.py_buffer(messages))
    return pa.concat_batches([pa.ipc.read_record_batch(each, schema) for each in reader])


def group_order(columns: Sequence[pa.Array]) -> tuple[np.ndarray, np.ndarray]:
    """The stable order of keys and ranks, and the number of each row's group in that order.

    Groups follow their key's hash, so their order does not depend on how ranges are joined.
    """
    encoded = columns[0].dictionary_encode()
    by_hash = np.argsort(Cells.of(encoded.dictionary).hashes(ORDER_SEED), kind="stable")
    numbers = np.argsort(by_hash).astype(np.int32)[view(encoded.indices, 1, np.int32)]
    order = stable_order([numbers, *map(sortable, columns[1:])])
    return order, numbers[order]


def sortable(column: pa.Array) -> np.ndarray:
    """Integers that are in the order of the values."""
    if column.type == pa.large_binary():
        import pyarrow.compute as pc

        return numbers_of(pc.rank(column, tiebreaker="dense").view(pa.int64()))
    if column.type == pa.int64():
        return numbers_of(column)
    bits = (numbers_of(column) + np.float64(0)).view(np.int64)  # adding 0 turns -0 into 0
    return bits ^ ((bits >> 63) & np.int64(2**63 - 1))


def stable_order(keys: Sequence[np.ndarray]) -> np.ndarray:
    """As `lexsort` of integers gives it, but with the first key deciding, and five times as fast.

    NumPy's quickest sort is that of plain words. So each round sorts words that hold as many of the
    keys' bits as fit, above the row's place so far.
    """
    order = places = np.arange(len(keys[0]))
    place_bits = (len(order) - 1).bit_length()
    for words in packed_words(keys[::-1], 64 - place_bits):
        words = words[order] << U64(place_bits) | places.view(U64)
        words.sort()
        order = order[(words & U64(2**place_bits - 1)).view(np.int64)]
    return order


def packed_words(keys: Sequence[np.ndarray], room: int) -> Iterator[np.ndarray]:
    """The bits in which each key's values differ, end to end from the lowest, `room` to a word."""
    words, used = np.zeros(len(keys[0]), U64), 0
    for key in keys:
        rest = (key - np.int64(key.min())).view(U64)
        bits = int(rest.max()).bit_length()
        while bits >= room - used:
            yield words | rest << U64(used)  # the caller shifts the surplus out
            bits, rest = bits - (room - used), rest >> U64(room - used)
            words, used = np.zeros(len(key), U64), 0
        words |= rest << U64(used)
        used += bits
    if used:
        yield words
