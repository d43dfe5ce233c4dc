"""Counting the kinds of cell in a column, for inference."""

from collections.abc import Mapping, Sequence

import numpy as np

from recordmill.core.batch import Passage
from recordmill.core.cells import Cells, stacks
from recordmill.kernels.jit import helper, inline, kernel
from recordmill.kernels.machine import (
    VECTOR_BYTES,
    Bytes,
    between,
    byte_at,
    cell_at,
    find_either,
    matches,
    trailing_zeros,
)
from recordmill.kernels.numbers import (
    INVALID,
    MINUS,
    NO_MARK,
    OK,
    SPACE,
    TOO_LARGE,
    ZERO,
    after_sign,
    eight_digits,
    is_missing_word,
    item_at,
    no_break_space_size,
    parse_float,
    parse_int,
    quick_int,
    read_digits,
    stripped,
    trimmed,
)
from recordmill.kernels.utf8 import is_ascii, is_utf8
from recordmill.sources.inference.cell_kinds import ColumnProfile, Example, Grid, Kind, TableProfile
from recordmill.sources.inference.end_rows import END_ROWS, Ends, Word
from recordmill.sources.text.reasons import is_total

COMMA, POINT, OPEN, CLOSE, LETTER_A, LETTER_E, LETTER_I, LETTER_N = b",.[]aein"
# As plain integers, which numba takes for constants.
EMPTY, NO_VALUE, INT, WHOLE, DECIMAL, ZERO_LED, HUGE, TEXT = map(int, list(Kind)[:8])
INT_LIST, FLOAT_LIST, CUT_LIST, EITHER_MARK, OTHER_POINT = map(int, list(Kind)[8:13])
GROUPED, GROUPED_DECIMAL, SWAPPED_MARKS, BIG, HEX, NOT_UTF8, UTF8 = map(int, list(Kind)[13:20])
BEYOND_FLOAT, SURE_GROUPS, LIKE_IDS, LIKE_ADDRESS, SPACED = map(int, list(Kind)[20:])
NO_KIND, NO_LENGTH = -1, 1 << 40


@inline
def is_number(data: Bytes, at: int, stop: int, point: int, group: int) -> bool:
    return parse_float(data, at, stop, point, group)[1] != INVALID


@inline
def is_zero_led(data: Bytes, at: int, stop: int) -> bool:
    first, _ = after_sign(data, at, stop)
    return first + 1 < stop and data[first] == ZERO and ZERO <= data[first + 1] <= ZERO + 9


@inline
def has_point_or_exponent(data: Bytes, at: int, stop: int, point: int) -> bool:
    while at < stop and data[at] != point and data[at] | 32 != LETTER_E:
        at += 1
    return at < stop


@helper
def kind_of_list(data: Bytes, at: int, stop: int, group: int) -> int:
    """The kind of what stands between brackets, as it is read with a comma for separator."""
    at, stop = stripped(data, at, stop)
    is_spaced = group != SPACE and find_either(data, at, stop, COMMA, COMMA) == stop
    separator, point = np.int64(SPACE if is_spaced else COMMA), np.int64(POINT)
    has_floats, has_codes, has_huges, is_first, more = False, False, False, True, at < stop
    while more:
        start, end, at = item_at(data, at, stop, separator)
        if quick_int(data, start, end)[1] != end:
            if not is_first and end - start == 3 and matches(data, start, POINT) & 7 == 7:
                return CUT_LIST
            if parse_float(data, start, end, point, np.int64(NO_MARK))[1] != OK:
                return TEXT
            first, _ = after_sign(data, start, end)
            is_huge = end - first > 18 and first + read_digits(data, first, end)[1] == end
            has_huges |= is_huge
            has_floats |= not is_huge
        has_codes |= is_zero_led(data, start, end)
        is_first, more = False, at <= stop
    if has_codes or (has_huges and not has_floats):
        return ZERO_LED  # ids, which no number type would keep as they are
    return FLOAT_LIST if has_floats else INT_LIST


@helper
def kind_of_odd_cell(data: Bytes, at: int, stop: int, point: int, group: int) -> tuple[int, int]:
    """The kind of a cell that is not plain digits, and BIG or BEYOND_FLOAT if it is that too."""
    at, stop = trimmed(data, at, stop)
    if is_missing_word(data, at, stop):
        return NO_VALUE, NO_KIND
    if data[at] == OPEN and data[stop - 1] == CLOSE:
        return kind_of_list(data, at + 1, stop - 1, group), NO_KIND
    value, status = parse_int(data, at, stop, point, group)
    if status != INVALID and is_zero_led(data, at, stop):
        return ZERO_LED, NO_KIND
    if status == OK:
        kind = WHOLE if has_point_or_exponent(data, at, stop, point) else INT
        return kind, BIG if value > 2**24 or value < -(2**24) else NO_KIND
    as_float = parse_float(data, at, stop, point, group)[1]
    if as_float != INVALID:
        is_huge = status == TOO_LARGE and not has_point_or_exponent(data, at, stop, point)
        return HUGE if is_huge else DECIMAL, BEYOND_FLOAT if as_float == TOO_LARGE else NO_KIND
    first, _ = after_sign(data, at, stop)
    if first == stop or not ZERO <= data[first] <= ZERO + 9:
        return TEXT, NO_KIND
    other = POINT + COMMA - point
    as_group = is_number(data, at, stop, point, other)
    if find_either(data, at, stop, point, point) < stop:
        swapped = is_number(data, at, stop, other, point)
        return GROUPED_DECIMAL if as_group else SWAPPED_MARKS if swapped else TEXT, NO_KIND
    if is_number(data, at, stop, other, np.int64(NO_MARK) if group == other else group):
        kind = ZERO_LED if is_zero_led(data, at, stop) else OTHER_POINT
        return EITHER_MARK if as_group else kind, NO_KIND
    return GROUPED if as_group else TEXT, NO_KIND


@helper
def kind_of_groups(data: Bytes, at: int, stop: int, kind: int, group: int) -> int:
    """What else than one number a cell of grouped digits may be. NO_KIND if it has no groups."""
    at, stop = trimmed(data, at, stop)
    first, _ = after_sign(data, at, stop)
    largest, leading = read_digits(data, first, stop)
    end = first + leading
    if end == stop or not 0 < leading <= 3:
        return NO_KIND
    if no_break_space_size(data, end, stop):
        return SPACED
    mark = data[end]
    if kind == OTHER_POINT or (kind < EITHER_MARK and mark != group):
        return NO_KIND
    are_ids, marks = first == at, 0
    while end < stop and data[end] == mark:
        value, count = read_digits(data, end + 1, stop)
        are_ids &= value >= 100
        largest, marks, end = max(largest, value), marks + 1, end + 1 + count
    if not are_ids or end != stop:
        return SURE_GROUPS
    if mark == POINT:
        return LIKE_ADDRESS if marks == 3 and largest <= 255 else SURE_GROUPS
    return LIKE_IDS if leading == 3 and (mark == COMMA or mark == SPACE) else SURE_GROUPS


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


@helper
def count_plain_cells(
    data: Bytes, starts: np.ndarray, stops: np.ndarray, row: int, point: int, counts: np.ndarray
) -> tuple[int, int, int]:
    """Count cells from `row` on while they are empty, or `-?digits(.digits)?` with no leading zero.

    Return the first other row, and the range of lengths. So small a loop fits in the registers.
    """
    shortest, longest = NO_LENGTH, 0
    first, empties, pointed, decimals, bigs = row, 0, 0, 0, 0
    while row < len(starts):
        at, stop = cell_at(data, starts, stops, row)
        length = stop - at
        if length:
            at += byte_at(data, at) == MINUS
            digits = stop - at
            if not 0 < digits < VECTOR_BYTES:
                break
            cell, has_fraction = (1 << digits) - 1, False
            others = ~between(data, at, ZERO, ZERO + 9) & cell
            if others:
                digits = trailing_zeros(others)
                if (others >> digits != 1) | (byte_at(data, at + digits) != point) | (digits == 0):
                    break
                has_fraction = (between(data, at, ZERO + 1, ZERO + 9) & cell) >> digits != 0
            if (digits > 18) | ((byte_at(data, at) == ZERO) & (digits > 1)):
                break
            if digits >= 8 and not has_fraction:
                bigs += digits > 8 or eight_digits(data, at, stop)[0] > 2**24
            pointed += others != 0
            decimals += has_fraction
            shortest, longest = min(shortest, length), max(longest, length)
        else:
            empties += 1
        row += 1
    counts[EMPTY] += empties
    counts[INT] += row - first - empties - pointed
    counts[WHOLE] += pointed - decimals
    counts[DECIMAL] += decimals
    counts[BIG] += bigs
    return row, shortest, longest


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
    shortest, longest, row = NO_LENGTH, 0, np.int64(0)
    while row < len(starts):
        at, stop = cell_at(data, starts, stops, row)
        if at == stop or not is_plainly_text(data, at):
            row, least, most = count_plain_cells(data, starts, stops, row, point, counts)
            shortest, longest = min(shortest, least), max(longest, most)
            if row == len(starts):
                break
            at, stop = cell_at(data, starts, stops, row)
        kind = TEXT
        if not is_plainly_text(data, at):
            kind, size = kind_of_odd_cell(data, at, stop, point, group)
            groups = NO_KIND if kind == TEXT else kind_of_groups(data, at, stop, kind, group)
            for besides in (np.int64(size), np.int64(groups)):
                if besides != NO_KIND:
                    counts[besides] += 1
                    examples[besides] = row if examples[besides] < 0 else examples[besides]
        counts[HEX] += kind != INT and is_hex(data, at, stop)
        if not is_ascii(data, at, stop):
            script = UTF8 if is_utf8(data, at, stop) else NOT_UTF8
            counts[script] += 1
            examples[script] = row if examples[script] < 0 else examples[script]
        if examples[kind] < 0:
            examples[kind] = row
        counts[np.uint64(kind)] += 1
        if kind != NO_VALUE:
            shortest, longest = min(shortest, stop - at), max(longest, stop - at)
        row += 1
    return shortest, longest


@kernel
def count_columns(
    data: Bytes,
    starts: np.ndarray,
    stops: np.ndarray,
    marks: tuple[int, int, int],
    counts: np.ndarray,
    examples: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """`count_kinds` for columns that stand end to end. Each has a row in the last three arrays."""
    rows = len(starts) // len(counts)
    for column in range(len(counts)):
        at, stop = column * rows, (column + 1) * rows
        lengths[column, 0], lengths[column, 1] = count_kinds(
            data, starts[at:stop], stops[at:stop], marks, counts[column], examples[column]
        )


def count_cells(columns: Sequence[Cells], marks: tuple[int, int, int]) -> list[np.ndarray]:
    """For each column: its counts by kind, the first odd row of each, and its range of lengths."""
    counts = np.zeros((len(columns), len(Kind)), np.int64)
    found = [counts, counts - 1, np.empty((len(columns), 2), np.int64)]
    for run, cells in stacks(columns):
        count_columns(cells.data, cells.starts, cells.stops, marks, *(each[run] for each in found))
    return found


def profile_block(
    names: Mapping[int, str],
    columns: Sequence[Cells],
    marks: tuple[int, int, int],
    passage: Passage,
    order: tuple[int, ...],
) -> TableProfile:
    """`names` are those of `columns`, by their index in the file."""
    counts, rows, lengths = count_cells(columns, marks)
    header, odd = tuple(names.items()), {}
    for at in np.flatnonzero((rows[:, ZERO_LED:] >= 0).any(axis=1)).tolist():
        (index, name), words = header[at], int(counts[at, TEXT])
        odd[name] = odd_cells(columns[at], rows[at], words, marks, passage, (*order, index))
    ends = {passage.file: Ends.of(passage.lines, 0, [])}
    grid = Grid(order, counts, lengths[:, 0], lengths[:, 1], ends)
    return TableProfile(len(passage.lines), odd, grids={header: grid})


def odd_cells(
    cells: Cells,
    rows: np.ndarray,
    words: int,
    marks: tuple[int, int, int],
    passage: Passage,
    order: tuple[int, ...],
) -> ColumnProfile:
    """What a `Grid` does not hold of a column. `rows` are the first of each kind."""
    examples = {
        Kind(kind): Example(order, passage.file, int(passage.lines[row]), cells.text(row)[:1000])
        for kind, row in enumerate(rows.tolist())
        if row >= 0 and kind >= ZERO_LED
    }
    # A column of text has too many words for its ends to explain them.
    at_ends = end_words(cells, marks, passage) if 0 < words <= 2 * END_ROWS else []
    if order[-1:] == (0,) and words > 2 * END_ROWS and is_total(cells.text(len(cells) - 1)):
        at_ends = end_words(cells, marks, passage)
    ends = {passage.file: Ends.of(passage.lines, words, at_ends)}
    return ColumnProfile(order, [0] * len(Kind), NO_LENGTH, 0, examples, ends)


def end_words(cells: Cells, marks: tuple[int, int, int], passage: Passage) -> list[Word]:
    """The cells of text in the first and the last few rows."""
    rows, words = range(len(cells)), []
    for row in sorted({*rows[:END_ROWS], *rows[-END_ROWS:]}):
        if count_cells([cells.take(np.array([row]))], marks)[0][0, TEXT]:
            line = int(passage.lines[row])
            words.append(Word(line, cells.text(row)[:300], passage.raw.text(row)[:300]))
    return words
