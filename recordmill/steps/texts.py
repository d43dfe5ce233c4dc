"""Text and integers as bytes, and hash tables of those.

A slot of a table holds the high half of a text's hash and, below it, the text's number plus one.
"""

import numpy as np
import pyarrow as pa

from recordmill.core.ragged import bytes_of, frozen, offsets_of, scratch
from recordmill.kernels.hashing import GOLDEN, mix
from recordmill.kernels.jit import inline, kernel
from recordmill.kernels.machine import Bytes, load64, prefetch, signed

Array = np.ndarray
U64 = np.uint64
LOW = U64(2**32 - 1)
AHEAD = 16
NO_SEEDS = frozen(np.empty(0, np.int32))


def as_texts(values: pa.Array) -> pa.Array:
    """An integer is its decimal digits."""
    if values.type == pa.int64():
        values = values.cast(pa.large_string())
    return values.view(pa.large_binary())


@kernel
def hash_texts(data: Bytes, offsets: Array, seeds: Array, hashes: Array) -> None:
    """Equal texts with different seeds never have the same hash, since each step can be undone."""
    for row in range(len(hashes)):
        at, stop = offsets[row], offsets[row + 1]
        state = (U64(seeds[row] if len(seeds) else 0) << U64(32) | U64(stop - at)) * GOLDEN
        while at + 8 < stop:
            state, at = mix(state ^ load64(data, at)), at + 8
        if at + 8 <= len(data) and at < stop:
            last = load64(data, at) & (~U64(0) >> U64(64 - 8 * (stop - at)))
        else:
            last = U64(0)
            for place in range(stop - at):
                last |= U64(data[at + place]) << U64(8 * place)
        hashes[row] = mix(state ^ last)


@inline
def are_equal(data: Bytes, at: int, stop: int, other: Bytes, start: int, end: int) -> bool:
    if stop - at != end - start:
        return False
    while at + 8 <= stop:
        if load64(data, at) != load64(other, start):
            return False
        at, start = at + 8, start + 8
    while at < stop and data[at] == other[start]:
        at, start = at + 1, start + 1
    return at == stop


@inline
def fetch_slot(slots: Array, hashes: Array, row: int) -> None:
    prefetch(slots, signed(hashes[min(row, len(hashes) - 1)] & U64(len(slots) - 1)))


@kernel
def add_up(data: Bytes, offsets: Array, hashes: Array, slots: Array, counts: Array) -> None:
    """Put each text that has a count in `slots`. A repeat's count moves to its first."""
    mask = U64(len(slots) - 1)
    for row in range(len(hashes)):
        fetch_slot(slots, hashes, row + AHEAD)
        own, at, stop = hashes[row], offsets[row], offsets[row + 1]
        place = own & mask
        while counts[row] and slots[place]:
            first = signed(slots[place] & LOW) - 1
            is_alike = (slots[place] ^ own) <= LOW and hashes[first] == own
            if is_alike and are_equal(data, at, stop, data, offsets[first], offsets[first + 1]):
                counts[first] += counts[row]
                counts[row] = 0
            place = (place + U64(1)) & mask
        if counts[row]:
            slots[place] = (own & ~LOW) | U64(row + 1)


@kernel
def find_texts(
    data: Bytes, offsets: Array, hashes: Array, known: Bytes, ends: Array, slots: Array, out: Array
) -> None:
    """The number of each text among those in `slots`, or else -1."""
    mask = U64(len(slots) - 1)
    for row in range(len(hashes)):
        fetch_slot(slots, hashes, row + AHEAD)
        own, at, stop = hashes[row], offsets[row], offsets[row + 1]
        place, found = own & mask, -1
        while slots[place]:
            number = signed(slots[place] & LOW) - 1
            is_alike = (slots[place] ^ own) <= LOW
            if is_alike and are_equal(data, at, stop, known, ends[number], ends[number + 1]):
                found = number
                break
            place = (place + U64(1)) & mask
        out[row] = found


def hashes_of(texts: pa.Array, seeds: np.ndarray = NO_SEEDS) -> np.ndarray:
    hashes = scratch(len(texts), U64)
    hash_texts(bytes_of(texts), offsets_of(texts), seeds, hashes)
    return hashes


def tabulate(texts: pa.Array, hashes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The slots of a table of the texts, whose `counts` are added up in place."""
    slots = scratch(2 << (len(texts) * 3 // 4).bit_length(), U64)
    slots[:] = 0
    add_up(bytes_of(texts), offsets_of(texts), hashes, slots, counts)
    return slots


class Index:
    """Finds texts among `known`. Arrow's `index_in` would build its table again for each batch."""

    def __init__(self, known: pa.Array) -> None:
        self.known, counts = known, np.ones(len(known), np.int64)
        self.slots = tabulate(known, hashes_of(known), counts)
        self.repeats = np.flatnonzero(counts == 0)

    def find(self, texts: pa.Array) -> np.ndarray:
        """The place of each text's first among the known ones, or -1. A null's is arbitrary."""
        out, known = scratch(len(texts), np.int64), (bytes_of(self.known), offsets_of(self.known))
        find_texts(bytes_of(texts), offsets_of(texts), hashes_of(texts), *known, self.slots, out)
        return out
