"""Where rows begin, in a range of a file that may start inside a quoted cell.

A row ends at the first line end outside quotes. A row whose quoting is broken is its first line
only, so that it cannot swallow the rows after it.
"""

from typing import NamedTuple

import numpy as np

from recordmill.kernels.jit import inline, kernel
from recordmill.kernels.machine import Bytes, count_byte, find_either
from recordmill.kernels.quoting import QUOTE, RETURN, SPACE, STRAY, close_quote
from recordmill.schemas.limits import MAX_ROW_BYTES

NEED_MORE, BROKEN = -1, -2
LONG_DELIMITER = 0xFE  # stands for a delimiter of several bytes, and is never part of UTF-8


class Syntax(NamedTuple):
    """Bytes, as integers. Without quoting or an escape, a row is a line."""

    newline: int
    delimiter: int = 0
    skip_spaces: int = 0
    quoting: int = 0
    escape: int = 0
    long_delimiter: bytes = b""

    @property
    def separator(self) -> str:
        """The delimiter as the file has it."""
        return self.long_delimiter.decode() or chr(self.delimiter)

    @property
    def codes(self) -> tuple[int, int, int, int]:
        """For the kernels, which read `masked` text. There, a long delimiter ends in spaces."""
        skip_spaces = 1 if self.long_delimiter else self.skip_spaces
        return self.newline, self.delimiter, skip_spaces, self.quoting

    @property
    def escapes_line_ends(self) -> bool:
        return bool(self.escape) and not self.quoting


@inline
def opens_cell(data: Bytes, quote: int, row: int, delimiter: int, skip_spaces: int) -> bool:
    while skip_spaces and quote > row and data[quote - 1] == SPACE and delimiter != SPACE:
        quote -= 1
    return quote == row or data[quote - 1] == delimiter


@inline
def row_end(
    data: Bytes, row: int, stop: int, final: bool, syntax: tuple[int, ...], inside: bool
) -> int:
    """The position after the row that starts, or goes on inside quotes, at `row`."""
    newline, delimiter, skip_spaces, quoting = syntax
    quote = QUOTE if quoting else newline
    at = row
    while True:
        if inside:
            _, at = close_quote(data, at, stop, delimiter, newline)
            if at < 0:
                is_settled = at == STRAY or final or stop - row > MAX_ROW_BYTES
                return BROKEN if is_settled else NEED_MORE
        at = find_either(data, at, stop, newline, quote)
        if at == stop:
            return stop if final else NEED_MORE
        if data[at] == newline:
            return at + 1
        inside = opens_cell(data, at, row, delimiter, skip_spaces)
        at += 1


@kernel
def walk_rows(
    data: Bytes,
    at: int,
    goal: int,
    stop: int,
    final: bool,
    syntax: tuple[int, ...],
    inside: bool,
) -> int:
    """Go row by row from `at` to the first row that starts at or after `goal`.

    If data[:stop] is not the `final` part of the file, the walk may end sooner, at a row that
    needs more. With `inside`, it only finishes the row that `at` is in, or says why it cannot.
    """
    while at < goal:
        end = row_end(data, at, stop, final, syntax, inside)
        if inside:
            return end
        if end == BROKEN:
            end = find_either(data, at, stop, syntax[0], syntax[0]) + 1
            end = end if end <= stop else stop if final else NEED_MORE
        if end == NEED_MORE:
            break
        at = end
    return at


@kernel
def find_rows(data: Bytes, stop: int, syntax: tuple[int, ...], starts: np.ndarray) -> int:
    """Write where each row of data[:stop] starts, blank ones aside, and return their number."""
    at = count = 0
    while at < stop:
        end = row_end(data, at, stop, True, syntax, False)
        if end == BROKEN:
            end = find_either(data, at, stop, syntax[0], syntax[0]) + 1
        if end - at > 2 or data[at] > RETURN:
            starts[count] = at
            count += 1
        at = end
    return count


@kernel
def count_occurrences(data: Bytes, at: int, stop: int, byte: int) -> int:
    return count_byte(data, at, stop, np.uint8(byte))
