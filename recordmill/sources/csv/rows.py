"""A block of CSV as columns of cells, with a reject for each malformed row."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recordmill.core.batch import Origin, Passage
from recordmill.core.cells import Cells, padded
from recordmill.core.ledger import Ledger
from recordmill.schemas.errors import counted
from recordmill.sources.csv.layout import CsvLayout
from recordmill.sources.csv.row_kernels import BROKEN_QUOTE, CELLS, LINES, split_rows
from recordmill.sources.text.blocks import Block, passage_of, table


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
        f"{path}, line {line}: a quoted cell runs over lines that look like rows ({{count}} "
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
