"""A 128-bit hash of each row, which stands for its values wherever rows are compared."""

import zlib
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from recordmill.core.columns import depth_of, is_list
from recordmill.core.ragged import binary_array, bytes_of, frozen, numbers_of, offsets_of, presence
from recordmill.kernels.hashing import mix
from recordmill.kernels.jit import inline, kernel
from recordmill.kernels.machine import Bytes, load64

Array = np.ndarray
U64 = np.uint64


@inline
def absorbed(low: np.uint64, high: np.uint64, word: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Each state gives another, and the high half depends on every low half so far."""
    low = mix(low ^ word)
    return low, mix(high + low)


@kernel
def absorb_cells(data: Bytes, offsets: Array, present: Array, tag: int, states: Array) -> None:
    """Add to each row's state the tag and its cell's size and bytes, if it has a cell."""
    for row in range(len(states)):
        if not present[row]:
            continue
        at, stop = offsets[row], offsets[row + 1]
        low, high = absorbed(states[row, 0], states[row, 1], U64(tag))
        low, high = absorbed(low, high, U64(stop - at))
        while at + 8 <= stop:
            low, high = absorbed(low, high, load64(data, at))
            at += 8
        if at < stop:
            tail = U64(0)
            for rest in range(at, stop):
                tail = tail << U64(8) | U64(data[rest])
            low, high = absorbed(low, high, tail)
        states[row, 0], states[row, 1] = low, high


def digests(columns: Mapping[str, pa.Array]) -> np.ndarray:
    """Two uint64 for each row. Two missing values are equal, and so are two NaNs."""
    states = np.zeros((len(next(iter(columns.values()))), 2), U64)
    for name, column in sorted(columns.items()):
        data, offsets = cells_in(column)
        tag = zlib.crc32(name.encode())
        absorb_cells(frozen(data), frozen(offsets), frozen(presence(column)), tag, states)
    return states


def digest_array(columns: Mapping[str, pa.Array]) -> pa.Array:
    states = digests(columns)
    return binary_array(states.view(np.uint8).ravel(), 16 * np.arange(len(states) + 1))


def cells_in(column: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Bytes, and the offsets of each row's."""
    if column.type == pa.large_binary():
        return bytes_of(column), offsets_of(column)
    if not is_list(column.type):
        numbers = numbers_of(column)
        if numbers.dtype.kind == "f":  # adding 0 turns -0 into 0
            numbers = np.where(np.isnan(numbers), np.nan, numbers + 0.0)
        return numbers.view(np.uint8), 8 * np.arange(len(column) + 1)
    offsets = offsets_of(column)
    items, offsets = column.values[offsets[0] : offsets[-1]], offsets - offsets[0]
    if depth_of(items.type) or items.type == pa.large_binary():
        return digests({"": items}).view(np.uint8).ravel(), 16 * offsets
    return cells_in(items)[0], 8 * offsets
