"""Kernels that turn columns of cells into numbers, or lists of numbers.

Plain numbers are read a vector at a time. Where that stops, cells are read singly: quickly if they
can be, and else carefully, in any spelling.
"""

import numpy as np

from recordmill.kernels.jit import helper, inline, kernel
from recordmill.kernels.machine import (
    VECTOR_BYTES,
    Bytes,
    array_at,
    byte_at,
    find_either,
    matches,
    prefetch,
    prefetch_items,
    signed,
)
from recordmill.kernels.numbers import (
    MISSING,
    NO_MARK,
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
)
from recordmill.kernels.places import note_places
from recordmill.kernels.plain_numbers import read_plain

Array = np.ndarray
Marks = tuple[int, int, int]  # the list separator, the decimal point and the thousands mark
Output = tuple[Array, Array, Bytes]  # ints and floats, of which one is empty, and statuses
U64 = np.uint64
OPEN, CLOSE = b"[]"
BLOCK_ROWS = 128  # read in all columns before the next, few enough to stay in the processor's cache
SINGLE_CELLS = 8  # read singly before vectors are tried again
NOTED_ITEMS = 2048  # after so many, the items that are noted are read
# A column's row in the table of `parse_numbers`. INTS and FLOATS are the room for either, STEP is
# its cells in a block, and IS_ODD is set if one is read carefully. The rest are arrays' addresses.
COUNT, STEP, SEPARATOR, POINT, GROUP, INTS, FLOATS, IS_ODD = range(8)
STARTS, STOPS, VALUES, OFFSETS, STATUSES = range(8, 13)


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
    marks: Marks,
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


@helper
def store_singly(
    data: Bytes,
    starts: Array,
    stops: Array,
    marks: Marks,
    out: Output,
    offsets: Array,
    first: int,
    last: int,
) -> bool:
    """Store the numbers or lists of some cells. Return whether any had to be read carefully."""
    (separator, point, group), (ints, floats, statuses) = marks, out
    is_list, is_odd = separator != NO_MARK, False
    for row in range(first, last):
        start, stop = signed(starts[row]), signed(stops[row])
        count = before = offsets[row] if is_list else row
        at, end, worst = start, start, OK if is_list or start < stop else MISSING
        while end != stop:
            end, status = store_quickly(data, at, stop, point, ints, floats, count)
            count, at, worst = count + 1, end + 1, max(worst, status)
            if end != stop and (end < 0 or byte_at(data, end) != separator):
                break
        if end != stop and is_list:
            count, worst = store_list_carefully(data, start, stop, marks, ints, floats, before)
        elif end != stop:
            start, stop = trimmed(data, start, stop)
            worst = MISSING
            if not is_missing_word(data, start, stop):
                worst = store_carefully(data, start, stop, point, group, ints, floats, row)
            end = -1
        if is_list:
            offsets[row + 1] = count
        statuses[row] = worst
        is_odd |= end != stop and worst != MISSING
    return is_odd


@helper
def note_items(
    data: Bytes,
    starts: Array,
    stops: Array,
    separator: int,
    offsets: Array,
    places: Array,
    first: int,
    last: int,
) -> int:
    """Note the items of lists: in places[0] the byte before each, and in places[1] its end.

    Fills `offsets`, and returns the first row that is not noted. Noting the items of many lists
    first lets short lists fill vectors too.
    """
    befores, ends, count, noted = places[0], places[1], offsets[first], 0
    for row in range(first, last):
        at, stop = signed(starts[U64(row)]), signed(stops[U64(row)])
        if noted > NOTED_ITEMS or noted + stop - at + VECTOR_BYTES >= len(ends):
            return row
        ahead = starts[U64(min(row + BLOCK_ROWS, len(starts) - 1))] - at
        befores[U64(noted)], has_items = at - 1, signed(at < stop)
        while at <= stop:
            prefetch(data, at + ahead)
            end = 1 << min(stop - at, VECTOR_BYTES)
            found = matches(data, at, separator) & (end - 1) | end * has_items
            note_places(befores, noted + 1, at, found)
            noted = note_places(ends, noted, at, found)
            at += VECTOR_BYTES
        offsets[U64(row + 1)] = count + noted
    return last


@kernel
def parse_numbers(data: Bytes, columns: Array, blocks: int, like: Array, places: Array) -> None:
    """Fill each column's values, its statuses, which come in as OK, and the offsets of lists.

    The columns take turns, a block of rows at a time, so the text comes from memory only once.
    Floats have the type of `like`, and the bounds of cells have that of `places`.
    """
    for turn in range(blocks * len(columns)):
        block, column = turn // len(columns), columns[turn % len(columns)]
        count, step = column[COUNT], column[STEP]
        starts = array_at(column[STARTS], count, places.dtype)
        stops = array_at(column[STOPS], count, places.dtype)
        ints = array_at(column[VALUES], column[INTS], np.int64)
        floats = array_at(column[VALUES], column[FLOATS], like.dtype)
        offsets = array_at(column[OFFSETS], count + 1, np.int64)
        statuses = array_at(column[STATUSES], count, np.uint8)
        separator, point, _ = marks = column[SEPARATOR], column[POINT], column[GROUP]
        first, last = block * step, min((block + 1) * step, count)
        prefetch_items(starts, last + step, last + 2 * step)
        prefetch_items(stops, last + step, last + 2 * step)
        out, zero = (ints, floats, statuses), signed(0)
        while first < last:
            if separator == NO_MARK:
                first = read_plain(data, (starts, stops, zero), point, out, first, last, step)
                end = min(first + SINGLE_CELLS, last)
            else:
                end = note_items(data, starts, stops, separator, offsets, places, first, last)
                before, noted = offsets[first], offsets[end] - offsets[first]
                items, rest = (
                    (places[0], places[1], signed(1)),
                    (ints[before:], floats[before:], statuses[:0]),
                )
                # There is room only for items that are not empty.
                may_be_plain = before + noted <= len(ints) + len(floats)
                may_be_plain &= separator != point and not ZERO <= separator <= ZERO + 9
                if end == first:
                    end += 1
                elif (
                    may_be_plain
                    and read_plain(data, items, point, rest, zero, noted, zero) == noted
                ):
                    first = end
            if first < end:
                column[IS_ODD] |= store_singly(data, starts, stops, marks, out, offsets, first, end)
            first = end


@kernel
def interleave(columns: Array, out: Array) -> None:
    """Make out[row, column] from columns of its type, which are given by their addresses."""
    for first in range(0, len(out), BLOCK_ROWS):
        for number in range(len(columns)):
            column = array_at(columns[number], len(out), out.dtype)
            prefetch_items(column, first + BLOCK_ROWS, first + 2 * BLOCK_ROWS)
            for row in range(U64(first), U64(min(first + BLOCK_ROWS, len(out)))):
                out[row, number] = column[row]
