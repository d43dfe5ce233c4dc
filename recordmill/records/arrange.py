"""Reordering framed records, and writing their index."""

import numpy as np

from recordmill.core.ragged import frozen, scratch
from recordmill.kernels.hashing import mix
from recordmill.kernels.jit import inline, kernel
from recordmill.kernels.machine import Bytes, copy_bytes, prefetch, store64, trailing_zeros
from recordmill.records.encode import Records

Array = np.ndarray
U64 = np.uint64
ZEROS = U64(0x3030303030303030)
LINE, RECORDS_AHEAD, MOST_AHEAD = 64, 8, 512  # each record of a shuffle misses the cache


@kernel
def permute(order: Array, seed: int) -> None:
    """Fisher-Yates on our own generator: NumPy does not promise the same stream in each release."""
    state = mix(seed)
    for last in range(len(order) - 1, 0, -1):
        other = np.int64(mix(state + U64(last)) % U64(last + 1))
        order[last], order[other] = order[other], order[last]


@kernel
def gather_records(data: Bytes, starts: Array, ends: Array, out: Bytes) -> None:
    """Record i goes from data[starts[i]] to out[ends[i] - ends[0]:ends[i + 1] - ends[0]]."""
    for place in range(len(starts)):
        later = place + RECORDS_AHEAD
        if later < len(starts):
            for line in range(0, min(ends[later + 1] - ends[later] + LINE, MOST_AHEAD), LINE):
                prefetch(data, starts[later] + line)
        start, size = starts[place], ends[place + 1] - ends[place]
        copy_bytes(out, ends[place] - ends[0], data, start, start + size)


def random_order(count: int, seed: int) -> Array:
    order = np.arange(count)
    permute(order, seed)
    return order


class Reordered:
    """Records in another order, which are copied a run at a time. `ends` are their new offsets."""

    def __init__(self, records: Records, order: Array) -> None:
        self.data, self.starts = frozen(records.data), records.ends[order]
        self.ends = np.zeros(len(order) + 1, np.int64)
        np.cumsum(records.ends[1:][order] - self.starts, out=self.ends[1:])

    def write(self, start: int, stop: int) -> Array:
        out = scratch(self.ends[stop] - self.ends[start], np.uint8)
        gather_records(self.data, self.starts[start:stop], self.ends[start : stop + 1], out)
        return out


def taken(records: Records, order: Array) -> Records:
    reordered = Reordered(records, order)
    return Records(reordered.write(0, len(order)), reordered.ends)


@inline
def decimal_digits(value: np.uint64) -> np.uint64:
    """The eight digits of a number below 10^8, a byte each, by halving in every lane at once."""
    high = value // U64(10_000)
    word = high | (value - high * U64(10_000)) << U64(32)
    high = (word * U64(10486) >> U64(20)) & U64(0x0000007F0000007F)  # each lane over 100
    word = high | (word - high * U64(100)) << U64(16)
    high = (word * U64(103) >> U64(10)) & U64(0x000F000F000F000F)  # each lane over 10
    return high | (word - high * U64(10)) << U64(8)


@inline
def write_decimal(out: Bytes, at: int, value: int, then: int) -> int:
    """A number below 10^16. Writes up to seven bytes past its end."""
    high, low = U64(value) // U64(10**8), U64(value) % U64(10**8)
    digits = decimal_digits(high or low)
    zeros = min(trailing_zeros(digits) >> 3, 7)
    store64(out, at, (digits | ZEROS) >> U64(8 * zeros))
    at += 8 - zeros
    if high:
        store64(out, at, decimal_digits(low) | ZEROS)
        at += 8
    out[U64(at)] = then
    return at + 1


@kernel
def write_index(ends: Array, base: int, out: Bytes) -> int:
    """A line `<offset> <length>` for each record."""
    at = 0
    for record in range(len(ends) - 1):
        at = write_decimal(out, at, base + ends[record] - ends[0], 32)
        at = write_decimal(out, at, ends[record + 1] - ends[record], 10)
    return at


def index_lines(ends: Array, base: int) -> Array:
    """The index of records that are about to be written at offset `base`."""
    out = scratch(len(ends) * 2 * (len(str(base + ends[-1])) + 1) + 8, np.uint8)
    return out[: write_index(frozen(ends), base, out)]
