"""A 64-bit hash of each record: from its frame, or from its columns if it is not encoded.

In either way, equal records get equal hashes, however their batches hold them. The hashes are quick
rather than strong, and serve for estimates alone.
"""

import zlib

import numpy as np
import pyarrow as pa

from recordmill.core.columns import depth_of
from recordmill.core.ragged import (
    Ragged,
    bytes_of,
    frozen,
    numbers_of,
    offsets_of,
    presence,
    scratch,
)
from recordmill.core.sharing import is_shared, spans_of
from recordmill.kernels.hashing import GOLDEN, mix
from recordmill.kernels.jit import inline, kernel
from recordmill.kernels.machine import Bytes, byte_at, load32, load64

Array = np.ndarray
U64 = np.uint64
ONE, TWO = U64(1), U64(2)
BASE = U64(0xD1342543DE82EF95)
SQUARE = U64(int(BASE) ** 2 % 2**64)


@inline
def stirred(state: np.uint64, word: np.uint64) -> np.uint64:
    return ((state << U64(23) | state >> U64(41)) ^ word) * GOLDEN


@kernel
def hash_frames(data: Bytes, ends: Array, hashes: Array) -> None:
    """Each frame's own checksum, with two sums of its words that make up the other 32 bits."""
    for row in range(len(hashes)):
        start, stop = ends[row] - ends[0], ends[row + 1] - ends[0]
        total, weighted = U64(0), U64(0)
        for at in range(start, stop - 7, 8):
            total += load64(data, at)
            weighted += total
        hashes[row] = mix(mix(mix(total) ^ weighted) ^ U64(load32(data, stop - 4)))


@kernel
def hash_each_text(data: Bytes, offsets: Array, hashes: Array) -> None:
    for row in range(len(hashes)):
        at, stop = offsets[row], offsets[row + 1]
        state, tail = U64(stop - at) * BASE, U64(0)
        while at + 8 <= stop:
            state, at = stirred(state, load64(data, at)), at + 8
        for rest in range(at, stop):
            tail = tail << U64(8) | U64(byte_at(data, rest))
        hashes[row] = stirred(state, tail)


@kernel
def add_lists(
    values: Array, spans: tuple, tag: int, sums: Array, powers: Array, hashes: Array
) -> None:
    """Stir into each hash that of its row's values, read as the digits of a number in BASE.

    That is a difference of running sums, so there is no loop whose length a processor must guess.
    """
    present, starts, stops = spans
    sums[0], powers[0], running = 0, 1, U64(0)
    for at in range(U64(0), U64(len(values) // 2 * 2), TWO):  # a pair waits for one product
        first = U64(values[at])
        sums[at + ONE] = running * BASE + first
        sums[at + TWO] = running = running * SQUARE + (first * BASE + U64(values[at + ONE]))
    if len(values) % 2:
        sums[len(values)] = running * BASE + U64(values[len(values) - 1])
    for size in range(1, len(powers)):
        powers[size] = powers[size - 1] * BASE
    salt = mix(tag)
    for row in range(len(hashes)):
        start, stop = U64(starts[row]), U64(stops[row])
        own = sums[stop] + (salt - sums[start]) * powers[stop - start]
        hashes[row] = stirred(hashes[row], own) if present[row] else hashes[row]


@kernel
def finish_hashes(hashes: Array) -> None:
    for row in range(len(hashes)):
        hashes[row] = mix(hashes[row])


def frame_hashes(data: np.ndarray, ends: np.ndarray) -> np.ndarray:
    hash_frames(frozen(data), frozen(ends), hashes := np.empty(len(ends) - 1, U64))
    return hashes


def column_hashes(rows: pa.RecordBatch) -> np.ndarray:
    """`rows` are as `encodable` gives them."""
    hashes = np.zeros(len(rows), U64)
    for name, column in sorted(
        zip(rows.schema.names, rows.columns, strict=True), key=lambda p: p[0]
    ):
        add_column(column, zlib.crc32(name.encode()), hashes)
    finish_hashes(hashes)
    return hashes


def add_column(column: pa.Array, tag: int, hashes: np.ndarray) -> None:
    if is_shared(column):
        present, (starts, stops, values) = presence(column), spans_of(column)
    else:
        own = Ragged.of(column)
        present, starts, stops, values = own.present, own.offsets[:-1], own.offsets[1:], own.values
    words = words_of(values)
    sums, powers = scratch(len(words) + 1, U64), scratch((stops - starts).max() + 1, U64)
    add_lists(frozen(words), (*map(frozen, (present, starts, stops)),), tag, sums, powers, hashes)


def words_of(values: pa.Array) -> np.ndarray:
    """An integer for each value, or for each step of a feature list."""
    if values.type == pa.int64():
        return numbers_of(values)
    if values.type == pa.float32():
        return numbers_of(values).view(np.uint32)
    hashes = np.zeros(len(values), U64)
    if not depth_of(values.type):
        hash_each_text(bytes_of(values), offsets_of(values), hashes)
    elif len(values):
        add_column(values, 0, hashes)
    return hashes.view(np.int64)
