"""Arrow columns to framed TFRecord bytes."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from recordmill.formats.cells import padded
from recordmill.formats.ragged import Ragged, bytes_of, numbers_of, offsets_of, scratch
from recordmill.formats.tfrecord import encode_kernels as kernels
from recordmill.schemas.columns import canonical, depth_of
from recordmill.schemas.errors import UsageError, show

NOTHING = np.empty(0, np.uint8)


class Records(NamedTuple):
    """Consecutive framed records: record i is data[ends[i]:ends[i + 1]]."""

    data: np.ndarray
    ends: np.ndarray

    def payloads(self) -> Iterator[bytes]:
        view, ends = self.data.data, self.ends.tolist()
        for start, stop in zip(ends, ends[1:], strict=False):
            yield bytes(view[start + kernels.HEADER_BYTES : stop - 4])


def encodable(rows: pa.RecordBatch, sequences: Collection[str] = ()) -> pa.RecordBatch:
    """`rows` in the layout of `schemas/columns.py`, which a user's step may have left."""
    columns = {name: canonical(name, rows[name]) for name in rows.schema.names}
    for name, column in columns.items():
        depth = depth_of(column.type)
        if depth == 2 and name not in sequences:
            raise UsageError(f"column {show(name)} holds lists of lists: declare sequence: true.")
        leaves = column.values if depth == 1 else column.values.values if depth else None
        if leaves is not None and leaves.null_count:
            used = column.flatten() if depth == 1 else column.flatten().flatten()
            if used.null_count:
                raise UsageError(f"column {show(name)} has a null inside a list. Fill or drop it.")
    return pa.RecordBatch.from_pydict(columns)


def encode(rows: pa.RecordBatch, sequences: Collection[str] = ()) -> Records:
    """Encode each row as an Example, or as a SequenceExample with `sequences` as feature lists.

    Features are written in order of name, so the order of columns does not change the bytes.
    """
    names = sorted(rows.schema.names, key=lambda name: (name in sequences, name))
    table = np.zeros((len(names), kernels.TABLE_WIDTH), np.int64)
    keys = bytearray()
    held = []  # the table has only addresses, which keep nothing alive
    for entry, name in zip(table, names, strict=True):
        kind, arrays = arrays_of(rows[name], name in sequences)
        held.append(arrays)
        start = len(keys)
        keys += key_field(name)
        places = [number for array in arrays for number in (array.ctypes.data, len(array))]
        entry[:] = [kind, name in sequences, start, len(keys), *places]
    count = rows.num_rows
    sizes = scratch(len(names) * count, np.int32).reshape(len(names), count)
    totals, ends = np.zeros((2, count), np.int64), np.empty(count + 1, np.int64)
    kernels.measure_records(table, sizes, totals, ends)
    out = scratch(ends[-1] + 8, np.uint8)
    kernels.write_records(
        table, padded(bytes(keys)), sizes, totals, ends, scratch(count, np.int64), out
    )
    return Records(out[: ends[-1]], ends)


def key_field(name: str) -> bytes:
    text = name.encode()
    size, prefix = len(text), [kernels.FIELD_1]
    while size >= 128:
        prefix.append(size & 127 | 128)
        size >>= 7
    return bytes([*prefix, size]) + text


def arrays_of(column: pa.Array, is_sequence: bool) -> tuple[int, list[np.ndarray]]:
    """A column's kind, and its arrays in the order of the kernels' table."""
    rows = Ragged.of(column)
    steps = Ragged.of(rows.values) if is_sequence else Ragged(NOTHING, NOTHING, rows.values)
    arrays = [rows.present, rows.offsets, steps.present, steps.offsets]
    if steps.values.type == pa.int64():
        return kernels.INT64, [*arrays, numbers_of(steps.values), NOTHING]
    if steps.values.type == pa.float32():
        return kernels.FLOAT, [*arrays, NOTHING, numbers_of(steps.values).view(np.uint8)]
    return kernels.BYTES, [*arrays, offsets_of(steps.values), bytes_of(steps.values)]
