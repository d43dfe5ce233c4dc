"""The kernel that turns a column of cells into text."""

import numpy as np

from recordmill.kernels.jit import kernel
from recordmill.kernels.machine import (
    VECTOR_BYTES,
    Bytes,
    between,
    cell_at,
    copy16,
    copy_bytes,
    find_either,
    matches,
)
from recordmill.kernels.numbers import MISSING, NOT_UTF8, OK
from recordmill.kernels.quoting import QUOTE
from recordmill.kernels.utf8 import is_ascii, is_utf8

Array = np.ndarray
SHORT_TEXT = 16


@kernel
def gather_text(
    data: Bytes,
    starts: Array,
    stops: Array,
    quoted: bool,
    text: Bytes,
    offsets: Array,
    statuses: Array,
) -> None:
    """Copy cells end to end into `text`, with doubled quotes made single.

    `text` has SHORT_TEXT bytes to spare, since a short cell is copied with what follows it.
    """
    offsets[0] = size = 0
    for row in range(len(statuses)):
        at, stop = cell_at(data, starts, stops, row)
        if stop - at <= SHORT_TEXT and at + VECTOR_BYTES <= len(data):
            odd = between(data, at, 128, 255) | matches(data, at, QUOTE)
            if not odd & ((1 << (stop - at)) - 1):
                copy16(text, size, data, at)
                offsets[row + 1] = size = size + stop - at
                statuses[row] = MISSING if at == stop else OK
                continue
        is_text = is_ascii(data, at, stop) or is_utf8(data, at, stop)
        statuses[row] = MISSING if at == stop else OK if is_text else NOT_UTF8
        if quoted and at > 0 and data[at - 1] == QUOTE:
            while True:
                quote = find_either(data, at, stop, QUOTE, QUOTE)
                if quote == stop:
                    break
                size = copy_bytes(text, size, data, at, quote + 1)
                at = min(quote + 2, stop)
        size = copy_bytes(text, size, data, at, stop)
        offsets[row + 1] = size
