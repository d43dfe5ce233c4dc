"""From Arrow batches of any size to NumPy batches of one size."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from recordmill.core.ragged import offsets_of, presence
from recordmill.schemas.layout import Layout


class RaggedArray(NamedTuple):
    """Row i is values[offsets[i]:offsets[i + 1]]. A missing value is an empty row.

    Where the steps of a feature list vary in length, `values` is a RaggedArray of the steps.
    """

    values: Any
    offsets: np.ndarray


Arrays = dict[str, np.ndarray | RaggedArray]


def numpy_batches(
    batches: Iterable[pa.RecordBatch], layouts: Sequence[Layout], size: int, drop_remainder: bool
) -> Iterator[Arrays]:
    for rows in in_multiples(batches, size, drop_remainder):
        whole = {layout.name: as_numpy(rows[layout.name], layout) for layout in layouts}
        for start in range(0, len(rows), size):
            yield {name: cut(array, start, start + size) for name, array in whole.items()}


def in_multiples(
    batches: Iterable[pa.RecordBatch], size: int, drop_remainder: bool
) -> Iterator[pa.RecordBatch]:
    """The same rows, in batches whose length is a multiple of `size`, and then the remainder."""
    held, count = [], 0
    for batch in batches:
        held.append(batch)
        count += len(batch)
        if count >= size:
            rows = pa.concat_batches(held)
            whole, count = count - count % size, count % size
            yield rows[:whole]
            held = [rows[whole:]]
    if count and not drop_remainder:
        yield pa.concat_batches(held)


def as_numpy(column: pa.Array, layout: Layout) -> np.ndarray | RaggedArray:
    if pa.types.is_large_list(column.type):
        offsets = offsets_of(column)
        inner = column.values[offsets[0] : offsets[-1]]
        if layout.sequence:
            values = as_numpy(inner, layout._replace(sequence=False))
        else:
            values = inner.to_numpy(zero_copy_only=False)
        return RaggedArray(values, offsets - offsets[0])
    if layout.shape is None:
        offsets = np.concatenate([[0], presence(column).cumsum()])
        return RaggedArray(column.drop_null().to_numpy(zero_copy_only=False), offsets)
    flat = column.flatten() if layout.shape else column
    return flat.to_numpy(zero_copy_only=False).reshape(len(column), *layout.shape)


def cut(array: np.ndarray | RaggedArray, start: int, stop: int) -> np.ndarray | RaggedArray:
    """Rows as a copy, which is writable, as PyTorch wants, and keeps no larger buffer alive."""
    if isinstance(array, np.ndarray):
        return array[start:stop].copy()
    offsets = array.offsets[start : stop + 1]
    return RaggedArray(cut(array.values, offsets[0], offsets[-1]), offsets - offsets[0])
