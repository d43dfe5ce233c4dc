"""Lists of texts as Python, NumPy and Spark print them: `['a', 'b']`, `['a' 'b']`, `[a, b]`."""

import numpy as np
import pyarrow as pa

from recordmill.core.cells import Cells
from recordmill.core.ragged import binary_array, scratch
from recordmill.kernels.jit import helper, inline, kernel
from recordmill.kernels.machine import Bytes, copy_bytes, find_either, signed
from recordmill.kernels.numbers import (
    MINUS,
    PLUS,
    SPACE,
    ZERO,
    is_white,
    item_at,
    stripped,
)

OPEN, CLOSE, BRACE, PARENTHESIS, COMMA, POINT, SINGLE, DOUBLE, BACKSLASH = b"[]{(,.'\"\\"
LETTER_A, LETTER_B, LETTER_E, LETTER_U, CAPITAL_U, LETTER_X = b"abeuUx"
UNESCAPED = np.zeros(256, np.uint8)
UNESCAPED[list(b"\\'\"/bfnrt")] = list(b"\\'\"/\b\f\n\r\t")
MALFORMED = -1
TEXTS, WORDS, TIMES = range(3)  # what the items are: a word, such as a bool, holds no space


@inline
def opens_quote(data: Bytes, at: int, stop: int) -> bool:
    at += at < stop and (data[at] == LETTER_B or data[at] == LETTER_U)
    return at < stop and (data[at] == SINGLE or data[at] == DOUBLE)


@helper
def read_escape(data: Bytes, at: int, stop: int) -> tuple[int, int]:
    """The code that the backslash at `at` begins, or MALFORMED, and the position after it."""
    letter = data[at + 1]
    digits = 2 if letter == LETTER_X else 4 if letter == LETTER_U else 8 * (letter == CAPITAL_U)
    end, code = at + 2 + digits, signed(UNESCAPED[letter])
    if end > stop or not (digits or code):
        return MALFORMED, stop
    for place in range(at + 2, end):
        byte = signed(data[place])
        if ZERO <= byte <= ZERO + 9:
            code = code * 16 + byte - ZERO
        elif LETTER_A <= byte | 32 <= LETTER_A + 5:
            code = code * 16 + (byte | 32) - LETTER_A + 10
        else:
            return MALFORMED, stop
    return code, end


@inline
def write_code(text: Bytes, size: int, code: int) -> int:
    """Write a code point as UTF-8."""
    more = 0 if code < 0x80 else 1 if code < 0x800 else 2 if code < 0x10000 else 3
    text[size] = (0xFF80 >> more & 0xFF if more else 0) | code >> 6 * more
    for place in range(1, more + 1):
        text[size + place] = 0x80 | code >> 6 * (more - place) & 0x3F
    return size + more + 1


@helper
def copy_quoted(data: Bytes, at: int, stop: int, text: Bytes, size: int) -> tuple[int, int]:
    """Copy the literal at `at`. Return the position after it, or MALFORMED, and the new size."""
    is_binary = data[at] == LETTER_B
    at += is_binary or data[at] == LETTER_U
    quote, at = np.int64(data[at]), at + 1
    while True:
        end = find_either(data, at, stop, quote, BACKSLASH)
        if end == stop:
            return MALFORMED, size
        size = copy_bytes(text, size, data, at, end)
        if data[end] == quote:
            return end + 1, size
        code, at = read_escape(data, end, stop)
        if code >> 10 == 0x36 and data[at] == BACKSLASH:  # JSON's surrogate pair
            low, at = read_escape(data, at, stop)
            code = 0x10000 + ((code & 0x3FF) << 10 | low & 0x3FF) if low >> 10 == 0x37 else code
        if not 0 <= code <= 0x10FFFF or 0xD800 <= code <= 0xDFFF:
            return MALFORMED, size
        if is_binary and code < 256:
            text[size], size = code, size + 1
        else:
            size = write_code(text, size, code)


@helper
def store_quoted(
    data: Bytes, at: int, stop: int, separator: int, text: Bytes, ends: np.ndarray, count: int
) -> int:
    """Store items in quotes. Return the items stored so far, or MALFORMED."""
    while at < stop:
        if not opens_quote(data, at, stop):
            return MALFORMED
        after, size = copy_quoted(data, at, stop, text, ends[count])
        if after == MALFORMED:
            return MALFORMED
        at, _ = stripped(data, after, stop)
        if at < stop and (data[at] == COMMA or data[at] == separator):
            at, _ = stripped(data, at + 1, stop)
        elif at == after and at < stop:
            return MALFORMED
        count += 1
        ends[count] = size
    return count


@helper
def store_unquoted(
    data: Bytes, at: int, stop: int, separator: int, text: Bytes, ends: np.ndarray, count: int
) -> int:
    """Store items without their padding. Return the items stored so far, or MALFORMED."""
    while at <= stop:
        start, end, at = item_at(data, at, stop, separator)
        is_cut = end - start == 3 and data[start] == data[start + 1] == data[start + 2] == POINT
        if is_cut or opens_quote(data, start, end):
            return MALFORMED
        ends[count + 1] = copy_bytes(text, ends[count], data, start, end)
        count += 1
    return count


@inline
def holds_only_numbers(data: Bytes, at: int, stop: int) -> bool:
    has_digits = False
    for place in range(at, stop):
        byte = data[place]
        is_digit = ZERO <= byte <= ZERO + 9
        is_mark = byte == POINT or byte == MINUS or byte == PLUS or byte == LETTER_E
        if not (is_digit or is_mark or is_white(byte)):
            return False
        has_digits |= is_digit
    return has_digits


@helper
def store_cell(
    data: Bytes,
    start: int,
    end: int,
    separator: int,
    items: int,
    text: Bytes,
    ends: np.ndarray,
    count: int,
) -> int:
    """Store the items of a cell that is not empty. Return those stored so far, or MALFORMED."""
    at, stop = stripped(data, start, end)
    if stop - at >= 2 and data[at] == OPEN and data[stop - 1] == CLOSE:
        at, stop = stripped(data, at + 1, stop - 1)
        if at == stop or opens_quote(data, at, stop):
            return store_quoted(data, at, stop, separator, text, ends, count)
        if separator == COMMA and (data[at] | 32 == BRACE or data[at] == PARENTHESIS):
            return MALFORMED  # a list of lists, objects or tuples
        is_numeric = holds_only_numbers(data, at, stop)
        # With another separator, brackets are likelier to be part of a token, as in `[CLS]`.
        is_list = is_numeric or separator == COMMA or items != TEXTS
        if is_list and find_either(data, at, stop, OPEN, CLOSE) == stop:
            is_alone = find_either(data, at, stop, separator, separator) == stop
            if is_alone and (is_numeric or items == WORDS):
                separator = signed(SPACE)
            return store_unquoted(data, at, stop, separator, text, ends, count)
    while start <= end:
        after = find_either(data, start, end, separator, separator)
        ends[count + 1] = copy_bytes(text, ends[count], data, start, after)
        count, start = count + 1, after + 1
    return count


@kernel
def store_cells(
    data: Bytes,
    starts: np.ndarray,
    stops: np.ndarray,
    separator: int,
    items: int,
    text: Bytes,
    ends: np.ndarray,
    offsets: np.ndarray,
    is_sound: np.ndarray,
) -> None:
    """Copy all items end to end into `text`. `ends` bounds each item, and `offsets` each list."""
    ends[0] = offsets[0] = 0
    for row in range(len(starts)):
        start, end, count = np.int64(starts[row]), np.int64(stops[row]), offsets[row]
        if start < end:
            count = store_cell(data, start, end, separator, items, text, ends, count)
        is_sound[row] = count != MALFORMED
        offsets[row + 1] = max(count, offsets[row])


def split_lists(cells: Cells, separator: str, kind: str) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """The items of all cells, where each cell's begin, and which cells are well formed."""
    # Every item but a cell's last is followed by a byte that is not part of one.
    text, ends = scratch(len(cells.data), np.uint8), scratch(len(cells.data) + len(cells), np.int64)
    offsets, is_sound = np.empty(len(cells) + 1, np.int64), np.empty(len(cells), bool)
    items = {"bool": WORDS, "timestamp": TIMES}.get(kind, TEXTS)
    store_cells(
        cells.data, cells.starts, cells.stops, ord(separator), items, text, ends, offsets, is_sound
    )
    return binary_array(text, ends[: offsets[-1] + 1].copy()), offsets, is_sound
