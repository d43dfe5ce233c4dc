"""Which bad cells get one reason from `reasons.py`, apart from the cell that it begins with."""

from dataclasses import replace

import numpy as np

from recordmill.core.cells import Cells
from recordmill.core.ledger import Alike
from recordmill.core.ragged import binary_array, bytes_of, offsets_of, view
from recordmill.kernels.numbers import FRACTION, INVALID, TOO_LARGE
from recordmill.schemas.feature import Feature
from recordmill.sources.text.values import texts

SHOWN_BYTES = 60  # of a cell, by `show`
IS_ESCAPED, IS_WORD = 1, 2
# Advice on marks and separators is only for cells that have nothing but these.
OF_NUMBERS = b"0123456789+-.,;|' eE[]"
TRAITS = np.array(
    [
        IS_ESCAPED * (byte in b'"\\' or not 32 <= byte < 127) | IS_WORD * (byte not in OF_NUMBERS)
        for byte in range(256)
    ],
    np.uint8,
)
# That advice tells 0 from other digits, and no more.
OUTLINE = np.frombuffer(bytes.maketrans(b"23456789", b"11111111"), np.uint8)


def alike_cells(cells: Cells, statuses: np.ndarray, feature: Feature, rows: np.ndarray) -> Alike:
    own, statuses = texts(cells.take(rows)).array, statuses[rows]
    offsets = offsets_of(own)
    content, sizes = bytes_of(own)[: offsets[-1]], np.diff(offsets)
    traits = np.bitwise_or.reduceat(np.append(TRAITS[content], np.uint8(0)), offsets[:-1])
    is_at_end = (rows == 0) | (rows == len(cells) - 1)  # and may get a hint of its own
    is_plain = (traits & IS_ESCAPED == 0) & (sizes > 0) & (sizes <= SHOWN_BYTES) & ~is_at_end
    is_single = bool(feature.columns) or not feature.is_list
    is_invalid = is_plain & (statuses == INVALID) & is_single
    is_unfit = is_plain & ((statuses == TOO_LARGE) | ((statuses == FRACTION) & is_single))
    is_unfit &= feature.type != "timestamp"
    is_quoted = is_invalid | is_unfit
    keys = np.zeros(len(rows), np.int64)
    if (depends_on_text := ~is_unfit & ~(is_invalid & (traits & IS_WORD > 0))).any():
        outlines = np.where(is_invalid.repeat(sizes), OUTLINE[content], content)
        found = binary_array(outlines, offsets, depends_on_text).dictionary_encode().indices
        keys[depends_on_text] = view(found, 1, np.int32)[depends_on_text] + 1
    keys = np.where(is_at_end, -1 - rows, (2 * keys + is_quoted) << 8 | statuses)
    values = Cells(content, offsets[:-1], offsets[1:])
    return Alike(keys, replace(values, stops=values.starts + sizes * is_quoted), at=len('"'))
