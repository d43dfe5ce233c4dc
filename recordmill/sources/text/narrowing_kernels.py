"""Kernels that read float cells once more as doubles, to see what float32 did to them."""

import math

import numpy as np

from recordmill.kernels.jit import helper, inline, kernel
from recordmill.kernels.machine import Bytes, find_either, load64
from recordmill.kernels.numbers import (
    LETTER_E,
    MINUS,
    NO_MARK,
    OK,
    PLUS,
    ZERO,
    after_sign,
    parse_float,
    parse_int,
    scan_decimal,
)

Array = np.ndarray
COLON, HASH, CAPITAL_E = b":#E"
EIGHT_ZEROS = np.uint64(0x3030303030303030)
SHORTEST_TINY = len("1e-46")
KEPT_DIGITS = 7  # a float32 tells numbers of so many apart


@inline
def may_underflow(data: Bytes, at: int, stop: int) -> bool:
    """Below 1e-45, a number has an exponent or a long run of zeros."""
    if stop - at < SHORTEST_TINY:
        return False
    found = find_either(data, at, stop, LETTER_E, CAPITAL_E) < stop
    for place in range(at, stop - 8, 32):
        found |= load64(data, place) == EIGHT_ZEROS
    return found


@helper
def number_end(data: Bytes, at: int, stop: int, point: int, group: int) -> int:
    while at < stop:
        byte = data[at]
        is_mark = byte == point or byte == group or byte == MINUS or byte == PLUS
        if not (is_mark or ZERO <= byte <= ZERO + 9 or byte | 32 == LETTER_E):
            break
        at += 1
    return at


@kernel
def sample_doubles(
    data: Bytes,
    starts: Array,
    stops: Array,
    marks: tuple[int, int, int],
    stride: int,
    has_zeros: bool,
    doubles: Array,
    indices: Array,
) -> tuple[int, int]:
    """Fill `doubles` from every stride-th cell. Return how many, and how many in all became 0.

    Unless `indices` is empty, a cell is a LibSVM row, and each double gets its index there.
    """
    _, point, group = marks
    count = zeroed = 0
    for row in range(0, len(starts), 1 if has_zeros else stride):
        at, stop, index = np.int64(starts[row]), np.int64(stops[row]), 0
        is_sampled, is_value = row % stride == 0, len(indices) == 0
        if not is_sampled and not may_underflow(data, at, stop):
            continue
        while at < stop and data[at] != HASH:
            end = number_end(data, at, stop, point, group)
            number, status = parse_float(data, at, end, point, group)
            if status == OK and is_value:
                if np.float32(number) == 0:
                    zeroed += (
                        scan_decimal(data, after_sign(data, at, end)[0], end, point, group)[1] > 0
                    )
                elif is_sampled and count < len(doubles):
                    doubles[count] = number
                    if len(indices):
                        indices[count] = index
                    count += 1
            if len(indices):
                index, status = parse_int(data, at, end, point, np.int64(NO_MARK))
                is_value = status == OK and end < stop and data[end] == COLON
            at = end + 1
    return count, zeroed


@kernel
def measure_doubles(doubles: Array) -> tuple[float, float, float, bool]:
    """The lowest and the highest that are finite and not 0, and the most that float32 moves one.

    Last comes whether most have a fraction. 0 often stands for no value. A short decimal, such
    as a price, is as good as kept.
    """
    low, high, error, balance = np.inf, -np.inf, 0.0, 0
    for at in range(len(doubles)):
        number = doubles[at]
        narrow = np.float64(np.float32(number))
        if narrow != 0 and math.isfinite(narrow):
            low, high = min(low, number), max(high, number)
            balance += 1 if number % 1 else -1
            if abs(narrow - number) > error:
                last_place = math.floor(math.log10(abs(number))) + 1 - KEPT_DIGITS
                digits = number / 10.0**last_place
                if abs(digits - math.floor(digits + 0.5)) > 1e-6:
                    error = abs(narrow - number)
    return low, high, error, balance > 0


@kernel
def measure_stack(
    data: Bytes,
    starts: Array,
    stops: Array,
    marks: tuple[int, int, int],
    stride: int,
    has_zeros: Array,
    doubles: Array,
    indices: Array,
    found: Array,
) -> None:
    """For columns that stand end to end: what `measure_doubles` gives, and how many became 0."""
    rows = len(starts) // len(found)
    for column in range(len(found)):
        at, stop, own = column * rows, (column + 1) * rows, found[column]
        count, own[4] = sample_doubles(
            data,
            starts[at:stop],
            stops[at:stop],
            marks,
            stride,
            has_zeros[column],
            doubles,
            indices,
        )
        own[0], own[1], own[2], own[3] = measure_doubles(doubles[:count])
