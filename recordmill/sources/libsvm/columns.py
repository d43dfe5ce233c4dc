"""A block of LibSVM text as the columns `label`, `weight`, `qid`, `ids` and `values`."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from recordmill.core.batch import Passage
from recordmill.core.cells import Cells
from recordmill.core.ledger import Ledger
from recordmill.core.ragged import list_array, number_array, scratch
from recordmill.sources.libsvm.reasons import pair_faults
from recordmill.sources.libsvm.rows import (
    BAD,
    COLON,
    LABEL,
    NO_ROWS,
    QUERY,
    START,
    STOP,
    STRETCH_BYTES,
    find_colons,
    split_pairs,
)
from recordmill.sources.text.blocks import Block, passage_of, table
from recordmill.sources.text.features import Parsed
from recordmill.sources.text.row_bounds import count_occurrences


class Rows(NamedTuple):
    cells: dict[str, Cells]
    pairs: dict[str, Parsed]
    raw: Cells
    passage: Passage
    ledger: Ledger
    has_zeros: bool  # among the values that may have been too small for float32

    def has(self, column: str) -> np.ndarray:
        return self.cells[column].stops > self.cells[column].starts

    def starting_with_pair(self) -> np.ndarray:
        """The rows whose first token was taken for a pair, though it could be label:weight."""
        rows = np.flatnonzero(~self.has("label"))
        at = self.cells["label"].starts[rows]
        return rows[self.raw.data[at] != ord("q")]


def read_rows(
    path: str, block: Block, newline: int, weighted: int, with_pairs: bool, is_wide: bool = False
) -> Rows:
    room = count_occurrences(block.data, 0, block.size, COLON) + 1 if with_pairs else 0
    ids, values = scratch(room, np.int64), scratch(room, np.float64 if is_wide else np.float32)
    rows, offsets = table(9, block.line_ends + 1), scratch(block.line_ends + 2, np.int64)
    places = table(2, STRETCH_BYTES + 1)
    count, blanks, comments, has_zeros = split_pairs(
        block.data, block.size, newline, weighted, rows, offsets, ids, values, places
    )
    rows, offsets = rows[:, :count], offsets[: count + 1]
    label, query, bad = (Cells(block.data, rows[n], rows[n + 1]) for n in (LABEL, QUERY, BAD))
    weight = Cells(block.data, label.stops, label.stops)
    if weighted != NO_ROWS:
        colons = scratch(count, np.int32)
        find_colons(block.data, label.starts, label.stops, colons)
        weight = Cells(block.data, np.minimum(colons + 1, label.stops), label.stops)
        label = Cells(block.data, label.starts, colons)
    faults = pair_faults(bad)
    return Rows(
        {"label": label, "weight": weight, "qid": query},
        {
            name: Parsed(list_array(number_array(flat[: offsets[-1]]), offsets), faults)
            for name, flat in (("ids", ids), ("values", values))
        },
        Cells(block.data, rows[START], rows[STOP]),
        passage_of(path, block, rows),
        Ledger(rows_read=count, skipped=Counter(blank_lines=blanks, comment_lines=comments)),
        has_zeros,
    )
