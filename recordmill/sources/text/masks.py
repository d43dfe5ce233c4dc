"""Escapes and long delimiters, as a copy of the text in which every mark is one plain byte.

The scan and the parser both find their places in that copy, so they agree, and the kernels that
read ordinary files know nothing of either. The cells are then taken from the text itself.
"""

import numpy as np

from recordmill.core.cells import PADDING, padded
from recordmill.core.ragged import frozen, scratch
from recordmill.kernels.jit import inline, kernel
from recordmill.kernels.machine import Bytes
from recordmill.kernels.quoting import QUOTE, RETURN, SPACE
from recordmill.sources.text.row_bounds import LONG_DELIMITER, Syntax

HIDDEN, TAB = 0xFF, 9


def masked(data: np.ndarray, size: int, syntax: Syntax, final: bool = True) -> np.ndarray:
    """What to give a kernel with `syntax.codes`. Unless `final`, the text goes on past `size`."""
    if not syntax.escape and not syntax.long_delimiter:
        return data
    mask = scratch(size + PADDING, np.uint8)
    mask[:size], mask[size:] = data[:size], 0
    marks = syntax.newline, syntax.delimiter, syntax.skip_spaces, syntax.quoting, syntax.escape
    long = padded(syntax.long_delimiter), len(syntax.long_delimiter)
    mask_marks(data, size, final, marks, long, mask)
    return frozen(mask)


@inline
def is_delimiter_at(data: Bytes, at: int, stop: int, final: bool, long: tuple[Bytes, int]) -> bool:
    """One that is cut short counts, or a closing quote before it would seem to be stray."""
    delimiter, size = long
    same = 0
    while same < size and at + same < stop and data[at + same] == delimiter[same]:
        same += 1
    return same == size or (at + same == stop and not final)


@kernel
def mask_marks(
    data: Bytes,
    stop: int,
    final: bool,
    marks: tuple[int, int, int, int, int],
    long: tuple[Bytes, int],
    mask: Bytes,
) -> None:
    """Hide each escaped mark, and write each long delimiter as LONG_DELIMITER and spaces.

    Nothing here depends on what stands before the start of a line.
    """
    newline, delimiter, skip_spaces, quoting, escape = marks
    at, starts_cell = 0, True
    while at < stop:
        byte, step = data[at], 1
        if escape and byte == escape and at + 1 < stop:
            following = data[at + 1]
            # Where there are quotes, they alone keep a delimiter or a line end in its cell.
            if following in (QUOTE, escape) or not quoting:
                step = 2
                if following in (QUOTE, RETURN, SPACE, newline, delimiter):
                    mask[at + 1] = HIDDEN
        elif long[1] and is_delimiter_at(data, at, stop, final, long):
            mask[at] = LONG_DELIMITER
            for rest in range(at + 1, min(at + long[1], stop)):
                mask[rest] = SPACE
            at, starts_cell = at + long[1], True
            continue
        elif long[1] and byte == LONG_DELIMITER:
            mask[at] = HIDDEN
        elif long[1] and byte == SPACE and starts_cell and not skip_spaces:
            mask[at] = TAB  # the cell's own, which must not be skipped with the delimiter's
        at, starts_cell = at + step, byte == newline
