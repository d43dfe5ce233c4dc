"""Where quoted cells end. The scan and the CSV parser must agree on this, so both use it."""

from recordmill.kernels.jit import inline
from recordmill.kernels.machine import Bytes, find_either

QUOTE, SPACE, RETURN = b'" \r'
UNCLOSED, STRAY = -1, -2


@inline
def close_quote(data: Bytes, at: int, stop: int, delimiter: int, newline: int) -> tuple[int, int]:
    """From inside a quoted cell, find its closing quote and the delimiter or line end after it.

    The second is UNCLOSED if there is no quote before `stop`, and STRAY if other text follows it.
    """
    while True:
        at = find_either(data, at, stop, QUOTE, QUOTE)
        if at == stop:
            return at, UNCLOSED
        after = at + 1
        if after < stop and data[after] == QUOTE:
            at += 2
            continue
        while after < stop and data[after] != delimiter and data[after] != newline:
            if data[after] != SPACE and data[after] != RETURN:
                return at, STRAY
            after += 1
        return at, after
