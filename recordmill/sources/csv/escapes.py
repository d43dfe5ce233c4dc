"""The values of cells that are written with an escape character."""

from collections.abc import Sequence

import numpy as np

from recordmill.core.cells import Cells
from recordmill.core.ragged import frozen, scratch
from recordmill.kernels.jit import inline, kernel
from recordmill.kernels.machine import Bytes, find_either, signed
from recordmill.kernels.quoting import QUOTE, RETURN
from recordmill.sources.text.row_bounds import Syntax

NEWLINE, DIGIT_ZERO, LETTER_N = b"\n0N"
# What MySQL reads these letters as, after the escape character.
CONTROLS = tuple(zip(b"0bnrtZ", b"\0\b\n\r\t\x1a", strict=True))
LITERAL, ESCAPED, DOUBTFUL = range(3)


def unescaped(columns: Sequence[Cells], syntax: Syntax) -> tuple[list[Cells], int]:
    """Columns of one buffer as their values, and in how many rows Spark would mean otherwise."""
    data = columns[0].data
    text = scratch(len(data), np.uint8)
    text[:] = data
    is_doubtful = np.zeros(len(columns[0]), bool)
    stops = [cells.stops.copy() for cells in columns]
    marks = syntax.escape, syntax.quoting, syntax.separator.encode()[0]
    for cells, own in zip(columns, stops, strict=True):
        unescape_cells(data, cells.starts, own, marks, text, is_doubtful)
    text = frozen(text)
    values = [Cells(text, cells.starts, own) for cells, own in zip(columns, stops, strict=True)]
    return values, int(is_doubtful.sum())


@inline
def style_outside_quotes(data: Bytes, at: int, stop: int, escape: int) -> int:
    """Spark escapes nothing outside quotes, and leaves no quote there. Other writers do both."""
    style = DOUBTFUL
    at = find_either(data, at, stop, escape, escape)
    while at < stop:
        if at + 1 == stop or data[at + 1] not in (QUOTE, escape):
            return LITERAL
        style = ESCAPED if data[at + 1] == QUOTE else style
        at = find_either(data, at + 2, stop, escape, escape)
    return style


@kernel
def unescape_cells(
    data: Bytes,
    starts: np.ndarray,
    stops: np.ndarray,
    marks: tuple[int, int, int],
    text: Bytes,
    is_doubtful: np.ndarray,
) -> None:
    """Write each cell's value at its own start in `text`, a copy of `data`, and move its stop."""
    escape, quoting, delimiter = marks
    for row in range(len(starts)):
        at, stop = signed(starts[row]), signed(stops[row])
        is_quoted = quoting != 0 and at > 0 and data[at - 1] == QUOTE
        if find_either(data, at, stop, escape, QUOTE if is_quoted else escape) == stop:
            continue
        if not is_quoted and stop - at == 2 and data[at] == escape and data[at + 1] == LETTER_N:
            stops[row] = at
            continue
        if quoting and not is_quoted:
            style = style_outside_quotes(data, at, stop, escape)
            is_doubtful[row] |= style == DOUBTFUL
            if style == LITERAL:
                continue
        end = at
        while at < stop:
            byte, following = signed(data[at]), signed(data[at + 1])
            if byte == QUOTE and is_quoted:
                at += 1
            elif byte == escape and at + 1 < stop:
                is_mark = following in (QUOTE, escape, delimiter, NEWLINE, RETURN, DIGIT_ZERO)
                if is_mark or not quoting:
                    byte, at = following, at + 1
                    for letter, control in CONTROLS:
                        byte = control if following == letter else byte
            text[end] = byte
            at, end = at + 1, end + 1
        stops[row] = end
