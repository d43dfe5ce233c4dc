"""Columns whose rows share their values, as overlapping windows and their series' ids do.

They are Arrow's list views and dictionaries. The encoder and the statistics read them as they are.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from recordmill.core.columns import ARROW_TYPES, is_view
from recordmill.core.ragged import frozen, list_array, number_array, presence, scratch, view
from recordmill.kernels.jit import kernel

SHARED_TEXTS = pa.dictionary(pa.int32(), pa.large_binary())


class Spans(NamedTuple):
    """Row i is values[starts[i]:stops[i]]."""

    starts: np.ndarray
    stops: np.ndarray
    values: pa.Array


def list_views(values: np.ndarray, starts: np.ndarray, size: int) -> pa.Array:
    """`size` values from each of `starts`, which ascend. Holds only the stretch that they cover."""
    covered = number_array(values[starts[0] : starts[-1] + size])
    return spanned(covered, starts - starts[0], np.full(len(starts), size, np.int32))


def spanned(values: pa.Array, starts: np.ndarray, sizes: np.ndarray) -> pa.Array:
    """Row i is `sizes[i]` of the values, from `starts[i]`."""
    is_small = len(values) < 2**31
    kind, index = (pa.list_view, np.int32) if is_small else (pa.large_list_view, np.int64)
    buffers = [None, *(pa.py_buffer(each.astype(index, copy=False)) for each in (starts, sizes))]
    return pa.Array.from_buffers(kind(values.type), len(starts), buffers, children=[values])


def lookups(values: pa.Array, indices: np.ndarray) -> pa.Array:
    """`values.take(indices)`, for indices that ascend."""
    covered = values[indices[0] : indices[-1] + 1]
    places = number_array((indices - indices[0]).astype(np.int32))
    return pa.DictionaryArray.from_arrays(places, covered, safe=False)


def is_shared(column: pa.Array) -> bool:
    """Whether it is such a column, and as plain as those that this module makes."""
    if is_view(column.type):
        values = column.values
    elif column.type == SHARED_TEXTS:
        values = column.dictionary
    else:
        return False
    return values.type in ARROW_TYPES.values() and not column.null_count + values.null_count


def spans_of(shared: pa.Array) -> Spans:
    index = np.int64 if pa.types.is_large_list_view(shared.type) else np.int32
    starts, stops = scratch(2 * len(shared), np.int64).reshape(2, -1)
    starts[:] = view(shared, 1, index)
    stops[:] = view(shared, 2, index) if is_view(shared.type) else 1
    stops += starts
    return Spans(starts, stops, shared.values if is_view(shared.type) else shared.dictionary)


@kernel
def count_uses(starts: np.ndarray, stops: np.ndarray, uses: np.ndarray) -> None:
    """`uses` comes in as zeros, one more than there are values."""
    for row in range(len(starts)):
        uses[np.uint64(starts[row])] += 1
        uses[np.uint64(stops[row])] -= 1
    open_rows = 0
    for at in range(len(uses)):
        open_rows += uses[at]
        uses[at] = open_rows


def uses_of(spans: Spans) -> np.ndarray:
    """For each value, the number of rows that hold it."""
    uses = np.zeros(len(spans.values) + 1, np.int64)
    count_uses(frozen(spans.starts), frozen(spans.stops), uses)
    return uses[:-1]


def unshared(column: pa.Array) -> pa.Array:
    """Any column, with each row's values its own."""
    if pa.types.is_dictionary(column.type):
        return column.dictionary_decode()
    if not is_view(column.type):
        return column
    starts, stops, values = spans_of(column)
    present = presence(column)
    sizes = (stops - starts) * present
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    places = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], sizes)
    return list_array(values.take(number_array(places)), offsets, present)
