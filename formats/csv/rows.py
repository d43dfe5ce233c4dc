"""Splitting a block of CSV into rows and cells."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recordmill.formats.batch import Origin, Passage
from recordmill.formats.cells import Cells, padded
from recordmill.formats.csv.layout import CsvLayout
from recordmill.formats.kernels.jit import inline, kernel
from recordmill.formats.kernels.machine import (
    Bytes,
    byte_at,
    count_byte,
    find_either,
    matches,
    trailing_zeros,
)
from recordmill.formats.kernels.quoting import QUOTE, RETURN, SPACE, close_quote
from recordmill.formats.text.blocks import LINE, START, STOP, Block, passage_of, table
from recordmill.schemas.errors import counted
from recordmill.schemas.ledger import Ledger

Array = np.ndarray
# The table of bad rows has these besides START, STOP and LINE.
CELLS, LINES = 3, 4
BROKEN_QUOTE = -1
NO_BASE = -64
U64 = np.uint64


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
def are_lines_rows(data: Bytes, at: int, stop: int, syntax: tuple[int, ...], width: int) -> bool:
    """Whether each line of a row has by itself the delimiters of a whole row."""
    while at < stop:
        end = find_either(data, at, stop, syntax[0], syntax[0])
        if count_byte(data, at, end, syntax[1]) != width - 1:
            return False
        at = end + 1
    return True


@inline
def cell_end(
    data: Bytes, at: int, stop: int, base: int, marks: np.uint64, syntax: tuple[int, ...]
) -> tuple[int, int, np.uint64]:
    """The next delimiter or line end. `marks` has a bit for each among 64 bytes from `base`."""
    while True:
        if at < base + 64 and marks >> U64(at - base):
            return min(at + trailing_zeros(marks >> U64(at - base)), stop), base, marks
        at = max(at, base + 64)
        if at >= stop:
            return stop, NO_BASE, marks
        low = matches(data, at, syntax[0]) | matches(data, at, syntax[1])
        high = matches(data, at + 32, syntax[0]) | matches(data, at + 32, syntax[1])
        base, marks = at, U64(low | high << 32)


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
) -> tuple[int, int, int, int, int, int]:
    """Find each row, and write the bounds of its cell c to starts and stops [slots[c], row].

    A good row has from widths[0] to widths[2] cells, of which those past widths[1] are empty.
    Return the numbers of good, bad and blank rows, and of repeated headers; then how many good
    rows look like several that a stray quote has joined, and the line of the first.
    """
    newline, delimiter, skip_spaces, quoting = syntax
    at = line = goods = bads = blanks = headers = joined = first_joined = 0
    while at < stop:
        row, cells, has_surplus = at, 0, False
        base, marks = NO_BASE, U64(0)
        line_end = find_either(data, at, stop, newline, newline)
        while True:
            while skip_spaces and at < stop and data[at] == SPACE:
                at += 1
            if skip_spaces and delimiter == SPACE and is_row_end(data, at, stop, newline):
                at = find_either(data, at, stop, newline, newline)
                break
            start = at
            if at < stop and byte_at(data, at) == QUOTE and quoting:
                start += 1
                end, at = close_quote(data, start, stop, delimiter, newline)
                if at < 0:
                    at, cells = line_end, BROKEN_QUOTE
                    break
            else:
                at, base, marks = cell_end(data, at, stop, base, marks, syntax)
                end = at
                while at >= line_end and end > start and data[end - 1] == RETURN:
                    if at < stop and data[at] == delimiter:
                        break
                    end -= 1
            if cells < len(slots) and slots[U64(cells)] >= 0:
                place = U64(slots[U64(cells)]), U64(goods)
                starts[place], stops[place] = start, end
            has_surplus |= cells >= widths[1] and end > start
            cells += 1
            if at == stop or byte_at(data, at) == newline:
                break
            at += 1
        lines = 1 if at == line_end else 1 + count_byte(data, line_end, at, newline)
        end = at
        while end > row and data[end - 1] == RETURN:
            end -= 1
        if is_filler(data, row, end, delimiter):
            blanks += 1
        elif is_header(data, row, end, header[0], header[1]):
            headers += 1
        elif widths[0] <= cells <= widths[2] and not has_surplus:
            good[START, goods], good[STOP, goods], good[LINE, goods] = row, end, line
            goods += 1
            if lines > 1 and cells > 1 and are_lines_rows(data, row, end, syntax, cells):
                first_joined, joined = first_joined if joined else line, joined + 1
        else:
            bad[START, bads], bad[STOP, bads], bad[LINE, bads] = row, end, line
            bad[CELLS, bads], bad[LINES, bads] = cells, lines
            bads += 1
        at, line = at + 1, line + lines
    return goods, bads, blanks, headers, joined, first_joined


@dataclass(frozen=True)
class Rows:
    """The well-formed rows of a block: chosen columns by index, and the account of the rest."""

    columns: dict[int, Cells]
    passage: Passage
    ledger: Ledger


def read_rows(path: str, layout: CsvLayout, block: Block, wanted: Sequence[int]) -> Rows:
    lines = block.line_ends + 1
    # A good row takes a byte or more for each cell; one place is spare, for the row being tried.
    room = min(lines, block.size // max(layout.widths[0], 1) + 1) + 1
    slots = np.full(max(wanted, default=0) + 1, -1, np.int64)
    slots[list(wanted)] = np.arange(len(wanted))
    starts, stops = (table(len(wanted), room) for _ in range(2))
    good, bad = table(3, room), table(5, lines)
    header = (padded(layout.header_text), len(layout.header_text))
    goods, bads, blanks, headers, joined, first_joined = split_rows(
        block.data, block.size, tuple(layout.syntax), layout.widths, header, slots,
        starts, stops, good, bad,
    )  # fmt: skip

    def reason(row: int) -> str:
        return explain_row(int(bad[CELLS, row]), int(bad[LINES, row]), layout)

    origin = Origin.of(passage_of(path, block, bad[:, :bads]))
    return Rows(
        {
            column: Cells(
                block.data,
                starts[slot, :goods],
                stops[slot, :goods],
                quoted=bool(layout.syntax.quoting),
            )
            for slot, column in enumerate(wanted)
        },
        passage_of(path, block, good[:, :goods]),
        Ledger(
            rows_read=goods + bads,
            rejects=tuple(origin.rejects((row, None, reason(row)) for row in range(bads))),
            skipped=Counter(blank_lines=blanks, repeated_headers=headers),
            notices=Counter({joined_notice(path, block.line + first_joined): joined}),
        ),
    )


def joined_notice(path: str, line: int) -> str:
    return (
        f"{path}, line {line}: a quoted cell runs over lines that each look like a row ({{count}} "
        "such from here on). If a quote was left open, close it; if quotes are plain text in this "
        "file, use --no-quoting."
    )


def explain_row(cells: int, lines: int, layout: CsvLayout) -> str:
    if cells == BROKEN_QUOTE:
        return (
            "a quoted cell is not closed, or has text after its closing quote. "
            'Close it and write each quote inside it as "", or use --no-quoting.'
        )
    model = "the header" if layout.header_text else "the first row"
    cause = f"the row has {counted(cells, 'cell')}, and {model} has {layout.widths[1]:,}."
    if lines > 1:
        return f"{cause} It runs over {lines} lines: check that its quotes are closed."
    fix = " Put quotes around a cell that holds the delimiter."
    return cause + fix if cells > layout.widths[1] else cause
