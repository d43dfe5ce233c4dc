"""Kernels that split CSV into rows and cells.

pyarrow's reader cannot account for every row: it numbers rows and not lines, and lets an unclosed
quote swallow the rows after it.
"""

import numpy as np

from recordmill.kernels.jit import helper, inline, kernel
from recordmill.kernels.machine import (
    Bytes,
    byte_at,
    count_byte,
    find_either,
    matches,
    prefetch,
    signed,
)
from recordmill.kernels.places import note_places
from recordmill.kernels.quoting import QUOTE, RETURN, SPACE, close_quote
from recordmill.sources.text.blocks import LINE, START, STOP

Array = np.ndarray
# The table of bad rows has this besides START, STOP and LINE.
CELLS = 3
BROKEN_QUOTE, NOT_PLAIN = -1, -2
Places = tuple[Array, Array, Array, int]  # slots, starts, stops, and the number of the row
U64 = np.uint64
ONE = U64(1)
BYTES_AHEAD = 2048
HELD_LINES, SPARE_ENDS = 16, 66  # the height of `ends`, and its width beyond the cells of a row


@inline
def is_filler(data: Bytes, at: int, stop: int, delimiter: int) -> bool:
    """Whether a row holds nothing but delimiters and white space."""
    while at < stop and (data[at] == delimiter or data[at] == SPACE or 9 <= data[at] <= 13):
        at += 1
    return at == stop


@inline
def is_header(data: Bytes, at: int, stop: int, header: Bytes, size: int) -> bool:
    # Files joined with `cat` keep their byte order marks.
    if stop - at == size + 3 and data[at] == 0xEF and data[at + 1] == 0xBB:
        at += 3
    if size == 0 or stop - at != size:
        return False
    same = 0
    while same < size and data[at + same] == header[same]:
        same += 1
    return same == size


@inline
def is_row_end(data: Bytes, at: int, stop: int, newline: int) -> bool:
    at += at < stop and data[at] == RETURN and newline != RETURN
    return at == stop or data[at] == newline


@inline
def are_lines_rows(
    data: Bytes, at: int, stop: int, syntax: tuple[int, ...], widths: tuple[int, int, int]
) -> bool:
    """Whether a row's first line has the cells of a whole row, and so have most of the others.

    The first may have more, since a quote is opened for the sake of a delimiter.
    """
    row, balance = at, 0
    while at < stop:
        end = find_either(data, at, stop, syntax[0], syntax[0])
        cells = count_byte(data, at, end, syntax[1]) + 1
        if at == row and cells < widths[0]:
            return False
        if at > row and not is_filler(data, at, end, syntax[1]):
            balance += 1 if widths[0] <= cells <= widths[2] else -1
        at = end + 1
    return balance > 0


@inline
def note_cell(places: Places, cell: int, start: int, stop: int) -> None:
    slots, starts, stops, row = places
    if cell < len(slots) and slots[U64(cell)] >= 0:
        place = U64(slots[U64(cell)]), U64(row)
        starts[place], stops[place] = start, stop


@inline
def matches64(data: Bytes, at: int, byte: int) -> np.uint64:
    return U64(matches(data, at, byte) | matches(data, at + 32, byte) << 32)


@inline
def odd_so_far(bits: np.uint64) -> np.uint64:
    """Set each bit that has an odd number of set bits at or below it."""
    for shift in (1, 2, 4, 8, 16, 32):
        bits ^= bits << U64(shift)
    return bits


@inline
def split_plain_line(data: Bytes, at: int, stop: int, syntax: tuple[int, ...], ends: Array) -> int:
    """Count a line's cells, 64 bytes at a time, if its quotes only enclose cells.

    `ends` gets the place before the line, and then where each cell ends, if it has room.
    """
    _, delimiter, _, quoting = syntax
    ends[0], count = at - 1, 1
    # Whether the byte before these 64 stands before a cell, is inside quotes, or closes them.
    opens, inside, closed, stray = ONE, U64(0), U64(0), U64(0)
    for base in range(at, stop + 1, 64):
        prefetch(data, base + BYTES_AHEAD)
        last = ONE << U64(stop - base) if stop - base < 64 else U64(0)
        found = matches64(data, base, delimiter) & (last - ONE) | last
        quotes = matches64(data, base, QUOTE) & (last - ONE) if quoting else U64(0)
        if quotes | inside | closed:
            quoted = odd_so_far(quotes) ^ inside
            found, closing = found & ~quoted, quotes & ~quoted
            stray |= quotes & quoted & ~(found << ONE | opens)
            stray |= (closing << ONE | closed) & ~found
            inside, closed = U64(np.int64(quoted) >> 63), closing >> U64(63)
        opens = found >> U64(63)
        if count + 64 > len(ends):
            return NOT_PLAIN
        count = note_places(ends, count, base, signed(found))
        count = note_places(ends, count, base + 32, signed(found >> U64(32)))
    return NOT_PLAIN if stray | inside else count - 1


@inline
def note_lines(data: Bytes, ends: Array, quoting: int, places: Places) -> None:
    """Note the cells of plain lines, from their `ends`, as the rows from that of `places` on.

    Going column by column fills one line of the processor's cache at a time.
    """
    slots, starts, stops, row = places
    for cell in range(len(slots)):
        if slots[cell] < 0:
            continue
        own_starts, own_stops = starts[slots[cell], row:], stops[slots[cell], row:]
        prefetch(own_starts, 2 * HELD_LINES)
        prefetch(own_stops, 2 * HELD_LINES)
        for line in range(len(ends)):
            start = ends[line, cell] + 1
            margin = signed(byte_at(data, start) == QUOTE) & quoting
            own_starts[line], own_stops[line] = start + margin, ends[line, cell + 1] - margin


@helper
def split_any_row(
    data: Bytes, at: int, stop: int, syntax: tuple[int, ...], width: int, places: Places
) -> tuple[int, int, bool]:
    """Note a row's cells. Return their number, the row's end, and if any past `width` is filled."""
    newline, delimiter, skip_spaces, quoting = syntax
    row, cells, has_surplus = at, 0, False
    while True:
        while skip_spaces and at < stop and data[at] == SPACE:
            at += 1
        if skip_spaces and delimiter == SPACE and is_row_end(data, at, stop, newline):
            return cells, find_either(data, at, stop, newline, newline), has_surplus
        start = at
        if at < stop and byte_at(data, at) == QUOTE and quoting:
            start += 1
            end, at = close_quote(data, start, stop, delimiter, newline)
            if at < 0:
                return BROKEN_QUOTE, find_either(data, row, stop, newline, newline), False
        else:
            end = at = find_either(data, at, stop, delimiter, newline)
            if at == stop or byte_at(data, at) == newline:
                end = before_returns(data, start, end)
        note_cell(places, cells, start, end)
        has_surplus |= cells >= width and end > start
        cells += 1
        if at == stop or byte_at(data, at) == newline:
            return cells, at, has_surplus
        at += 1


@inline
def before_returns(data: Bytes, start: int, stop: int) -> int:
    while stop > start and byte_at(data, stop - 1) == RETURN:
        stop -= 1
    return stop


@kernel
def split_rows(
    data: Bytes,
    stop: int,
    syntax: tuple[int, ...],
    widths: tuple[int, int, int],
    header: tuple[Bytes, int],
    slots: Array,
    starts: Array,
    stops: Array,
    good: Array,
    bad: Array,
    ends: Array,
) -> tuple[int, int, int, int, int, int]:
    """Find each row, and write the bounds of its cell c to starts and stops [slots[c], row].

    A good row has from widths[0] to widths[2] cells, of which those past widths[1] are empty.
    Return the numbers of good, bad and blank rows, and of repeated headers; then how many good
    rows look like several that a stray quote has joined, and the line of the first.
    """
    newline, delimiter, skip_spaces, quoting = syntax
    held = first_held = 0  # the plain lines whose cells are still in `ends`
    at = line = goods = bads = blanks = headers = joined = first_joined = 0
    while at < stop:
        row, places = at, (slots, starts, stops, np.int64(goods))
        at = line_end = find_either(data, row, stop, newline, newline)
        end, has_surplus, lines = before_returns(data, row, at), False, 1
        cells = NOT_PLAIN if skip_spaces else split_plain_line(data, row, end, syntax, ends[held])
        is_plain = NOT_PLAIN != cells <= widths[1]
        if not is_plain:
            cells, at, has_surplus = split_any_row(data, row, stop, syntax, widths[1], places)
            end = before_returns(data, row, at)
            lines += count_byte(data, line_end, at, newline)
        if is_filler(data, row, end, delimiter):
            blanks += 1
        elif is_header(data, row, end, header[0], header[1]):
            headers += 1
        elif widths[0] <= cells <= widths[2] and not has_surplus:
            good[START, goods], good[STOP, goods], good[LINE, goods] = row, end, line
            first_held = first_held if held else goods
            goods, held = goods + 1, held + is_plain
            if lines > 1 and are_lines_rows(data, row, end, syntax, widths):
                first_joined, joined = first_joined if joined else line, joined + 1
        else:
            bad[START, bads], bad[STOP, bads], bad[LINE, bads] = row, end, line
            bad[CELLS, bads] = cells
            bads += 1
        at, line = at + 1, line + lines
        if held and (held == len(ends) or at >= stop or not is_plain):
            note_lines(data, ends[:held], quoting, (slots[: widths[0]], starts, stops, first_held))
            held = 0
    return goods, bads, blanks, headers, joined, first_joined
