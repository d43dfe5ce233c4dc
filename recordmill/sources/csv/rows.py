"""A block of CSV as columns of cells, with a reject for each malformed row."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recordmill.core.batch import Origin, Passage, rejects_of
from recordmill.core.cells import Cells, padded
from recordmill.core.ledger import Alike, Fault, Ledger, Reasons
from recordmill.schemas.errors import counted
from recordmill.sources.csv.doubts import advice_on_escapes
from recordmill.sources.csv.escapes import unescaped
from recordmill.sources.csv.layout import CsvLayout
from recordmill.sources.csv.row_kernels import (
    BROKEN_QUOTE,
    CELLS,
    HELD_LINES,
    SPARE_ENDS,
    split_rows,
)
from recordmill.sources.text.blocks import LINE, START, STOP, Block, passage_of, table
from recordmill.sources.text.masks import masked
from recordmill.sources.text.row_bounds import Syntax

MOST_PLAIN_CELLS = 1 << 16  # a row of more, as a wide time series may have, is split cell by cell


@dataclass(frozen=True)
class Rows:
    """The well-formed rows of a block: chosen columns by index, and the account of the rest."""

    columns: dict[int, Cells]
    passage: Passage
    ledger: Ledger


class Split(NamedTuple):
    """What `split_rows` found."""

    columns: list[Cells]
    good: np.ndarray
    bad: np.ndarray
    blanks: int
    headers: int
    joined: int
    first_joined: int


def split_block(layout: CsvLayout, block: Block, wanted: Sequence[int], header: bytes) -> Split:
    syntax, lines = layout.syntax, block.line_ends + 1
    # A good row takes a byte or more for each cell; one place is spare, for the row being tried.
    room = min(lines, block.size // max(layout.widths[0], 1) + 1) + 1
    slots = np.full(max(wanted, default=0) + 1, -1, np.int64)
    slots[list(wanted)] = np.arange(len(wanted))
    starts, stops = (table(len(wanted), room) for _ in range(2))
    good, bad = table(3, room), table(4, lines)
    ends = table(HELD_LINES, min(layout.widths[1], block.size, MOST_PLAIN_CELLS) + SPARE_ENDS)
    goods, bads, *counts = split_rows(
        masked(block.data, block.size, syntax), block.size, syntax.codes, layout.widths,
        (masked(padded(header), len(header), syntax), len(header)), slots, starts, stops, good, bad,
        ends,
    )  # fmt: skip
    good, bad = good[:, :goods], bad[:, :bads]
    if syntax.escapes_line_ends:  # which the mask has hidden
        line_ends = np.flatnonzero(block.data[: block.size] == syntax.newline)
        good[LINE], bad[LINE] = (line_ends.searchsorted(rows[START]) for rows in (good, bad))
    columns = [
        Cells(block.data, starts[slot, :goods], stops[slot, :goods], bool(syntax.quoting))
        for slot in range(len(wanted))
    ]
    return Split(columns, good, bad, *counts)


def count_rows(layout: CsvLayout, block: Block) -> int:
    """All that are not blank: malformed ones too, and the header if it comes again."""
    found = split_block(layout, block, [], b"")
    return found.good.shape[1] + found.bad.shape[1]


def split_above_footer(layout: CsvLayout, block: Block, wanted: Sequence[int]) -> Split:
    if not block.footer_rows:
        return split_block(layout, block, wanted, layout.header_text)
    whole = split_block(layout, block, [], b"")
    end = np.sort(np.concatenate([whole.good[START], whole.bad[START]]))[-block.footer_rows]
    above = split_block(layout, block._replace(size=int(end)), wanted, layout.header_text)
    return above._replace(blanks=whole.blanks)


def read_rows(path: str, layout: CsvLayout, block: Block, wanted: Sequence[int]) -> Rows:
    found = split_above_footer(layout, block, wanted)
    good, bad = passage_of(path, block, found.good), passage_of(path, block, found.bad)
    notices = Counter({joined_notice(path, block.line + found.first_joined): found.joined})
    columns = found.columns
    if layout.syntax.escape and columns:
        columns, doubtful = unescaped(columns, layout.syntax)
        notices[doubled_escape_notice(path, layout.syntax)] = doubtful
    is_first = block.line == layout.preamble_lines + 1
    ledger = Ledger(
        rows_read=len(good.lines) + len(bad.lines),
        rejects=rejects_of(Origin.of(bad), [malformed(bad, found.bad, layout, block)]),
        skipped=Counter(
            blank_lines=found.blanks,
            repeated_headers=found.headers,
            lines_above_table=layout.skip_lines * is_first,
            lines_below_header=layout.lines_below_header * is_first,
            footer_rows=block.footer_rows,
        ),
        notices=notices,
    )
    return Rows(dict(zip(wanted, columns, strict=True)), good, ledger)


def malformed(bad: Passage, found: np.ndarray, layout: CsvLayout, block: Block) -> Fault:
    """`found` is the table of bad rows."""

    def reason(row: int) -> str:
        return explain_row(int(found[CELLS, row]), bad.raw.text(row), layout)

    def alike(rows: np.ndarray) -> Alike:
        """Only escapes and line ends make a reason depend on more than the number of cells."""
        text, syntax = block.data[: block.size], layout.syntax
        marks = np.flatnonzero((text == (syntax.escape or ord("\\"))) | (text == syntax.newline))
        is_marked = marks.searchsorted(found[START, rows]) < marks.searchsorted(found[STOP, rows])
        return Alike(np.where(is_marked, BROKEN_QUOTE - 1 - rows, found[CELLS, rows]))

    return Fault(np.arange(len(bad.lines)), None, Reasons(reason, alike))


def doubled_escape_notice(path: str, syntax: Syntax) -> str:
    mark = chr(syntax.escape)
    return (
        f"{path}: {mark}{mark} outside quotes was read as {mark} in {{count}} rows, as MySQL and "
        "pandas mean it. Spark means both: if it wrote this file, have it write with quoteAll."
    )


def joined_notice(path: str, line: int) -> str:
    return (
        f"{path}, line {line}: a quoted cell runs over lines that look like rows ({{count}} "
        "such from here on). If a quote was left open, close it; if quotes are plain text in this "
        "file, use --no-quoting."
    )


def explain_row(cells: int, text: bytes, layout: CsvLayout) -> str:
    syntax = layout.syntax
    if cells == BROKEN_QUOTE:
        cause = "a quoted cell is not closed, or has text after its closing quote."
        fix = (
            ' Close it and write each quote inside it as ""; if quotes are plain text in this '
            "file, use --no-quoting."
        )
    else:
        model = "the header" if layout.header_text else "the first row"
        model = "the list of names" if layout.is_named_by_option else model
        cause = f"the row has {counted(cells, 'cell')}, and {model} has {layout.widths[1]:,}."
        fix = advice_for_width(cells > layout.widths[1], text, syntax)
    return cause + (advice_on_escapes(text, syntax) or fix)


def advice_for_width(is_too_wide: bool, text: bytes, syntax: Syntax) -> str:
    if syntax.quoting and (line_ends := text.count(syntax.newline)):
        return f" It runs over {line_ends + 1} lines: check that its quotes are closed."
    if not is_too_wide:
        return ""
    if syntax.quoting:
        return " Put quotes around a cell that holds the delimiter."
    if syntax.escape:
        return " Put the escape character before a delimiter that is part of a cell."
    return " Put quotes around a cell that holds the delimiter, and leave out --no-quoting."
