"""Kernels that turn a column of cells into numbers, lists of numbers, or text."""

import numpy as np

from recordmill.kernels.jit import helper, inline, kernel
from recordmill.kernels.machine import (
    VECTOR_BYTES,
    Bytes,
    between,
    byte_at,
    cell_at,
    copy16,
    copy_bytes,
    find_either,
    load64,
    matches,
    signed,
    trailing_zeros,
)
from recordmill.kernels.numbers import (
    MISSING,
    NO_MARK,
    NOT_UTF8,
    OK,
    ROUNDED,
    SPACE,
    ZERO,
    is_missing_word,
    item_at,
    parse_for,
    parse_int,
    quick_float,
    quick_int,
    stripped,
    trimmed,
    value_of_digits,
)
from recordmill.kernels.quoting import QUOTE
from recordmill.kernels.utf8 import is_ascii, is_utf8

Array = np.ndarray
OPEN, CLOSE = b"[]"
SHORT_TEXT = 16


@inline
def rounding(number: float) -> int:
    is_changed = abs(number) > 2**24 and np.float32(number) != number
    return ROUNDED if is_changed and abs(number) < 2.0**63 and number == np.floor(number) else OK


@inline
def store_quickly(
    data: Bytes, at: int, stop: int, point: int, ints: Array, floats: Array, index: int
) -> tuple[int, int]:
    """Store a number in whichever of `ints` and `floats` is not empty. Return (end, status)."""
    if len(ints):
        ints[np.uint64(index)], end = quick_int(data, at, stop)
        return end, OK
    number, end = quick_float(data, at, stop, point)
    floats[np.uint64(index)] = number
    return end, rounding(number)


@helper
def store_carefully(
    data: Bytes, at: int, stop: int, point: int, group: int, ints: Array, floats: Array, index: int
) -> int:
    at, stop = trimmed(data, at, stop)
    if len(ints):
        ints[index], status = parse_int(data, at, stop, point, group)
        return status
    number, status = parse_for(floats, data, at, stop, point, group)
    floats[index] = number
    return rounding(number) if status == OK else status


@helper
def store_list_carefully(
    data: Bytes,
    at: int,
    stop: int,
    marks: tuple[int, int, int],
    ints: Array,
    floats: Array,
    count: int,
) -> tuple[int, int]:
    """Store a list that may have brackets and padding. Return (values stored so far, status)."""
    separator, point, group = marks
    at, stop = trimmed(data, at, stop)
    if at < stop and is_missing_word(data, at, stop):
        return count, MISSING
    if stop - at >= 2 and data[at] == OPEN and data[stop - 1] == CLOSE:
        at, stop = stripped(data, at + 1, stop - 1)
        if group != SPACE and find_either(data, at, stop, separator, separator) == stop:
            separator = signed(SPACE)  # as NumPy prints an array
    first, worst, more = count, OK, at < stop
    while more:
        start, end, at = item_at(data, at, stop, separator)
        worst = max(worst, store_carefully(data, start, end, point, group, ints, floats, count))
        if worst > ROUNDED:
            return first, worst
        count, more = count + 1, at <= stop
    return count, worst


@inline
def store_short_ints(
    data: Bytes, at: int, stop: int, separator: int, ints: Array, count: int
) -> int:
    """Store a list of one to eight digits each. Return the values stored so far, or else -1.

    Ends are found 32 bytes at a time, so that no number waits for the one before it.
    """
    for base in range(at, stop + 1, VECTOR_BYTES):
        last = 1 << min(stop - base, VECTOR_BYTES)
        ends = ~between(data, base, ZERO, ZERO + 9) & (last - 1)
        if ends & ~matches(data, base, separator):
            return -1
        ends |= last & 0xFFFFFFFF
        while ends:
            end = base + trailing_zeros(ends)
            if not 0 < end - at <= 8:
                return -1
            word = load64(data, at) << np.uint64(64 - 8 * (end - at))
            ints[np.uint64(count)] = value_of_digits(word & np.uint64(0x0F0F0F0F0F0F0F0F))
            count, at, ends = count + 1, end + 1, ends & (ends - 1)
    return count


@kernel
def parse_numbers(
    data: Bytes,
    starts: Array,
    stops: Array,
    marks: tuple[int, int, int],
    ints: Array,
    floats: Array,
    offsets: Array,
    statuses: Array,
) -> None:
    """Fill `ints` or `floats` and a status for each cell, and `offsets` if cells are lists.

    `marks` are the list separator, the decimal point and the thousands mark.
    """
    separator, point, group = marks
    if separator == NO_MARK:
        for row in range(len(statuses)):
            at, stop = cell_at(data, starts, stops, row)
            if at == stop:
                statuses[row] = MISSING
                continue
            end, status = store_quickly(data, at, stop, point, ints, floats, row)
            if end != stop:
                at, stop = trimmed(data, at, stop)
                if is_missing_word(data, at, stop):
                    status = MISSING
                else:
                    status = store_carefully(data, at, stop, point, group, ints, floats, row)
            statuses[row] = status
        return
    offsets[0] = count = 0
    are_short = len(ints) > 0
    for row in range(len(statuses)):
        at, stop = cell_at(data, starts, stops, row)
        worst, end = OK, at
        if are_short and at < stop:
            stored = store_short_ints(data, at, stop, separator, ints, count)
            are_short = stored >= 0
            if are_short:
                count, end = stored, stop
        while end != stop:
            end, status = store_quickly(data, at, stop, point, ints, floats, count)
            count, at, worst = count + 1, end + 1, max(worst, status)
            if end != stop and (end < 0 or byte_at(data, end) != separator):
                count, worst = store_list_carefully(
                    data, np.int64(starts[row]), stop, marks, ints, floats, offsets[row]
                )
                break
        offsets[row + 1] = count
        statuses[row] = worst


@kernel
def gather_text(
    data: Bytes,
    starts: Array,
    stops: Array,
    quoted: bool,
    text: Bytes,
    offsets: Array,
    statuses: Array,
) -> None:
    """Copy cells end to end into `text`, with doubled quotes made single.

    `text` has SHORT_TEXT bytes to spare, since a short cell is copied with what follows it.
    """
    offsets[0] = size = 0
    for row in range(len(statuses)):
        at, stop = cell_at(data, starts, stops, row)
        if stop - at <= SHORT_TEXT and at + VECTOR_BYTES <= len(data):
            odd = between(data, at, 128, 255) | matches(data, at, QUOTE)
            if not odd & ((1 << (stop - at)) - 1):
                copy16(text, size, data, at)
                offsets[row + 1] = size = size + stop - at
                statuses[row] = MISSING if at == stop else OK
                continue
        is_text = is_ascii(data, at, stop) or is_utf8(data, at, stop)
        statuses[row] = MISSING if at == stop else OK if is_text else NOT_UTF8
        if quoted and at > 0 and data[at - 1] == QUOTE:
            while True:
                quote = find_either(data, at, stop, QUOTE, QUOTE)
                if quote == stop:
                    break
                size = copy_bytes(text, size, data, at, quote + 1)
                at = min(quote + 2, stop)
        size = copy_bytes(text, size, data, at, stop)
        offsets[row + 1] = size
