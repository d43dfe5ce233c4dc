"""Counting the kinds of cell in a column, for inference."""

import numpy as np

from recordmill.core.batch import Passage
from recordmill.core.cells import Cells
from recordmill.kernels.jit import helper, inline, kernel
from recordmill.kernels.machine import (
    VECTOR_BYTES,
    Bytes,
    between,
    byte_at,
    cell_at,
    find_either,
    trailing_zeros,
)
from recordmill.kernels.numbers import (
    INVALID,
    MINUS,
    NO_MARK,
    OK,
    TOO_LARGE,
    ZERO,
    after_sign,
    is_missing_word,
    parse_float,
    parse_int,
    quick_int,
    read_digits,
    trimmed,
)
from recordmill.kernels.utf8 import is_ascii, is_utf8
from recordmill.sources.inference.cell_kinds import ColumnProfile, Example, Kind

COMMA, POINT, OPEN, CLOSE, LETTER_A, LETTER_E, LETTER_I, LETTER_N = b",.[]aein"
# As plain integers, which numba takes for constants.
EMPTY, NO_VALUE, INT, WHOLE, DECIMAL, ZERO_LED, HUGE, TEXT = map(int, list(Kind)[:8])
INT_LIST, FLOAT_LIST, EITHER_MARK, OTHER_POINT, GROUPED = map(int, list(Kind)[8:13])
GROUPED_DECIMAL, SWAPPED_MARKS, BIG, HEX, NOT_UTF8, UTF8 = map(int, list(Kind)[13:])


@inline
def is_number(data: Bytes, at: int, stop: int, point: int, group: int) -> bool:
    return parse_float(data, at, stop, point, group)[1] != INVALID


@helper
def kind_of_list(data: Bytes, at: int, stop: int) -> int:
    kind = INT_LIST
    at, stop = trimmed(data, at, stop)
    while at < stop:
        end = find_either(data, at, stop, COMMA, COMMA)
        start, finish = trimmed(data, at, end)
        if quick_int(data, start, finish)[1] != finish:
            if not is_number(data, start, finish, np.int64(POINT), np.int64(NO_MARK)):
                return TEXT
            kind = FLOAT_LIST
        at = end + 1
    return kind


@helper
def kind_of_odd_cell(data: Bytes, at: int, stop: int, point: int, group: int) -> tuple[int, bool]:
    """The kind of a cell that is not plain digits, and whether it is whole and beyond 2^24."""
    at, stop = trimmed(data, at, stop)
    if is_missing_word(data, at, stop):
        return NO_VALUE, False
    if data[at] == OPEN and data[stop - 1] == CLOSE:
        return kind_of_list(data, at + 1, stop - 1), False
    value, status = parse_int(data, at, stop, point, group)
    first, _ = after_sign(data, at, stop)
    is_digits = first < stop and first + read_digits(data, first, stop)[1] == stop
    if is_digits and data[first] == ZERO and stop - first > 1:
        return ZERO_LED, False
    if status == OK:
        is_grouped = group != NO_MARK and find_either(data, at, stop, point, LETTER_E) == stop
        return INT if is_digits or is_grouped else WHOLE, abs(value) > 2**24
    if status == TOO_LARGE and is_digits:
        return HUGE, False
    if is_number(data, at, stop, point, group):
        return DECIMAL, False
    other = POINT + COMMA - point
    if first == stop or not ZERO <= data[first] <= ZERO + 9:
        return TEXT, False
    as_group = is_number(data, at, stop, point, other)
    if find_either(data, at, stop, point, point) < stop:
        swapped = is_number(data, at, stop, other, point)
        return GROUPED_DECIMAL if as_group else SWAPPED_MARKS if swapped else TEXT, False
    if is_number(data, at, stop, other, np.int64(NO_MARK)):
        return EITHER_MARK if as_group else OTHER_POINT, False
    return GROUPED if as_group else TEXT, False


@inline
def is_hex(data: Bytes, at: int, stop: int) -> bool:
    while at < stop and (ZERO <= data[at] <= ZERO + 9 or 97 <= data[at] | 32 <= 102):
        at += 1
    return at == stop


@inline
def is_plainly_text(data: Bytes, at: int) -> bool:
    """It starts with a letter, and not that of `inf`, `NA` or `null`."""
    letter = byte_at(data, at) | 32
    return letter >= LETTER_A and letter != OPEN | 32 and letter != LETTER_I and letter != LETTER_N


@inline
def kind_of_plain_number(data: Bytes, at: int, stop: int, point: int) -> tuple[int, bool]:
    """As `kind_of_odd_cell`, for `-?digits(.digits)?` with no leading zero. All else is TEXT."""
    at += byte_at(data, at) == MINUS
    size = stop - at
    if size >= VECTOR_BYTES:
        return TEXT, False
    cell = (1 << size) - 1
    others = ~between(data, at, ZERO, ZERO + 9) & cell
    digits = trailing_zeros(others | (cell + 1))
    is_plain = (others == 0) | ((others >> digits == 1) & (byte_at(data, at + digits) == point))
    is_zero_led = (byte_at(data, at) == ZERO) & (digits > 1)
    if not is_plain or is_zero_led or not 0 < digits < 19:
        return TEXT, False
    has_fraction = (between(data, at, ZERO + 1, ZERO + 9) & cell) >> digits != 0
    kind = DECIMAL if has_fraction else WHOLE if others else INT
    return kind, digits >= 8 and not has_fraction and read_digits(data, at, stop)[0] > 2**24


@kernel
def count_kinds(
    data: Bytes,
    starts: np.ndarray,
    stops: np.ndarray,
    marks: tuple[int, int, int],
    counts: np.ndarray,
    examples: np.ndarray,
) -> tuple[int, int]:
    """Count cells by kind and note the first odd row of each. Return the range of lengths."""
    _, point, group = marks
    shortest, longest = 1 << 40, 0
    for row in range(len(starts)):
        at, stop = cell_at(data, starts, stops, row)
        if at == stop:
            counts[EMPTY] += 1
            continue
        kind, is_big = kind_of_plain_number(data, at, stop, point)
        if kind == TEXT:
            if not is_plainly_text(data, at):
                kind, is_big = kind_of_odd_cell(data, at, stop, point, group)
            counts[HEX] += kind != INT and is_hex(data, at, stop)
            if not is_ascii(data, at, stop):
                script = UTF8 if is_utf8(data, at, stop) else NOT_UTF8
                counts[script] += 1
                examples[script] = row if examples[script] < 0 else examples[script]
            if examples[kind] < 0:
                examples[kind] = row
        counts[np.uint64(kind)] += 1
        if is_big:
            counts[BIG] += 1
        if kind != NO_VALUE:
            shortest, longest = min(shortest, stop - at), max(longest, stop - at)
    return shortest, longest


def profile_cells(
    cells: Cells, marks: tuple[int, int, int], passage: Passage, order: tuple[int, ...]
) -> ColumnProfile:
    counts, rows = np.zeros(len(Kind), np.int64), np.full(len(Kind), -1, np.int64)
    shortest, longest = count_kinds(cells.data, cells.starts, cells.stops, marks, counts, rows)
    examples = {
        kind: Example(order, passage.file, int(passage.lines[row]), cells.text(row)[:1000])
        for kind, row in zip(Kind, rows.tolist(), strict=True)
        if row >= 0 and kind >= Kind.ZERO_LED
    }
    return ColumnProfile(order, counts, shortest, longest, examples)
