"""What rows will take in memory, and where to cut those that would take too much.

A weight is in bytes, and depends on nothing but the input and the spec. The limits are far above
what a unit of an ordinary table weighs, since moving a cut changes the order of shuffled records.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from recordmill.core.batch import Batch, keep_rows
from recordmill.core.cells import Cells
from recordmill.core.columns import depth_of
from recordmill.core.ledger import Ledger
from recordmill.core.ragged import presence, view
from recordmill.schemas.errors import DataError
from recordmill.schemas.feature import Feature, Features, default_values
from recordmill.schemas.limits import MAX_ROW_VALUES

# Every row has a cell in every column, whether or not it has a value there.
MAX_GRID_BYTES = 128 << 20
ROW_BYTES, CELL_BYTES = 32, 12
# Texts and the values of lists, which several stages copy.
MAX_CONTENT_BYTES = 64 << 20
VALUE_BYTES = 8


def most_rows(features: Features) -> int:
    """How many rows of these features one batch may have."""
    row_bytes = ROW_BYTES
    for feature in features.values():
        # A reader fills the gaps of a packed feature itself.
        cell_bytes = CELL_BYTES + (text_bytes(feature.default) if feature.columns else 0)
        row_bytes += len(feature.columns or [None]) * cell_bytes
    return max(MAX_GRID_BYTES // row_bytes, 1)


def most_rows_of_cells(rows: int, cells: int) -> int:
    """How many of these rows one batch may have, if their lists have `cells` between them."""
    if cells * CELL_BYTES <= MAX_GRID_BYTES:
        return rows
    return max(rows * (MAX_GRID_BYTES // 4) // (cells * CELL_BYTES), 1)


def text_bytes(value: object) -> int:
    return len(value.encode()) if isinstance(value, str) else 0


def even_cuts(rows: int, most: int) -> list[int]:
    """The bounds of as few equal runs as have at most `most` rows each."""
    count = max(-(-rows // most), 1)
    return [rows * number // count for number in range(count + 1)]


def cuts_by_weight(weights: np.ndarray, limit: int) -> list[int]:
    """The bounds of runs of rows that weigh at most `limit`, or else are a single row."""
    before, cuts = np.concatenate([[0], np.cumsum(weights)]), [0]
    while (start := cuts[-1]) < len(weights):
        cuts.append(max(int(before.searchsorted(before[start] + limit, "right")) - 1, start + 1))
    return cuts


def content_before(column: pa.Array, rows: np.ndarray, counts_text: bool = True) -> np.ndarray:
    """A running total of the bytes of a column's texts and lists, taken at the start of `rows`."""
    kind = column.type
    if depth_of(kind) and len(column):
        # Arrow's `to_numpy` would import pandas.
        items = np.from_dlpack(column.offsets)[rows].astype(np.int64)
        own = 0 if depth_of(kind.value_type) and not counts_text else VALUE_BYTES * items
        return own + content_before(column.values, items, counts_text)
    if counts_text and pa.types.is_fixed_size_binary(kind):
        return rows * kind.byte_width
    is_large = kind in (pa.large_binary(), pa.large_string())
    if counts_text and len(column) and (is_large or kind in (pa.binary(), pa.string())):
        return view(column, 1, np.int64 if is_large else np.int32, extra=1)[rows].astype(np.int64)
    return np.zeros(len(rows), np.int64)


def content_between(
    columns: Iterable[pa.Array], bounds: np.ndarray, counts_text: bool = True
) -> np.ndarray:
    """The bytes of texts and lists in each run of rows."""
    totals = (content_before(column, bounds, counts_text) for column in columns)
    return np.diff(sum(totals, np.zeros(len(bounds), np.int64)))


def refuse_long_rows(columns: Iterable[pa.Array], path: str, lines: np.ndarray) -> None:
    lists = [column for column in columns if depth_of(column.type)]
    limit, rows = VALUE_BYTES * MAX_ROW_VALUES, len(lists[0]) if lists else 0
    if rows and content_between(lists, np.array([0, rows]), counts_text=False)[0] > limit:
        is_long = content_between(lists, np.arange(rows + 1), counts_text=False) > limit
        if is_long.any():
            raise too_many_values(f"{path}, line {lines[is_long.argmax()]}", MAX_ROW_VALUES)


def too_many_values(place: str, limit: int) -> DataError:
    return DataError(
        f"{place}: a row holds more than the limit of {limit:,} values. "
        "Divide its lists among several rows."
    )


def default_bytes(features: Features) -> dict[str, int]:
    """What each default adds to a row that lacks the value, beyond its cell."""
    sizes = {name: size_of_default(each) for name, each in features.items() if not each.columns}
    return {name: size for name, size in sizes.items() if size}


def size_of_default(feature: Feature) -> int:
    values = default_values(feature)
    return sum(text_bytes(value) + VALUE_BYTES * feature.is_list for value in values)


def filling_bytes(batch: Batch, defaults: dict[str, int]) -> int:
    return sum(size * batch.rows[name].null_count for name, size in defaults.items())


def divide_for_defaults(batch: Batch, defaults: dict[str, int]) -> Iterator[Batch]:
    """Parts that stay small when their defaults are filled in. The first has the ledger."""
    if filling_bytes(batch, defaults) <= MAX_CONTENT_BYTES:
        yield batch
        return
    weights = np.zeros(len(batch), np.int64)
    for name, size in defaults.items():
        weights += size * ~presence(batch.rows[name])
    for start, stop in pairwise(cuts_by_weight(weights, MAX_CONTENT_BYTES // 2)):
        chosen = np.zeros(len(batch), bool)
        chosen[start:stop] = True
        yield keep_rows(batch, chosen)
        batch = replace(batch, ledger=Ledger())


def unseen_bytes(batch: Batch, defaults: dict[str, int]) -> int:
    """What the size of its columns does not show: defaults to come, and the input that it keeps."""
    total = 2 * filling_bytes(batch, defaults)
    for _, lines, raw in batch.origin.passages:
        if isinstance(raw, Cells):
            total += int(raw.stops[-1] - raw.starts[0]) if len(lines) else 0
        else:
            total += getattr(raw, "nbytes", 0)
    return total
