"""Putting rows in order of their keys' hash, a range of it at a time."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from recordmill.core.cells import Cells
from recordmill.core.ragged import number_array
from recordmill.core.sharing import unshared

RANGE_BITS = 10
RANGES = 1 << RANGE_BITS
ORDER_SEED = 0x5E21E5
ROW = "__row__"  # a column that says where each row stood in its batch


def with_row_numbers(rows: pa.RecordBatch) -> pa.RecordBatch:
    columns = [*map(unshared, rows.columns), number_array(np.arange(len(rows)))]
    return pa.RecordBatch.from_arrays(columns, [*rows.schema.names, ROW])


def range_messages(rows: pa.RecordBatch, keys: pa.Array) -> Iterator[pa.Buffer | bytes]:
    """For each range of the keys' hash, its rows in input order as an Arrow message, or nothing."""
    ranges = (Cells.of(keys).hashes(ORDER_SEED) >> np.uint64(64 - RANGE_BITS)).astype(np.uint16)
    rows = rows.take(number_array(np.argsort(ranges, kind="stable")))
    start = 0
    for count in np.bincount(ranges, minlength=RANGES).tolist():
        yield rows.slice(start, count).serialize() if count else b""
        start += count


def parse_rows(messages: bytes, schema: pa.Schema) -> pa.RecordBatch:
    reader = pa.ipc.MessageReader.open_stream(pa.py_buffer(messages))
    return pa.concat_batches([pa.ipc.read_record_batch(each, schema) for each in reader])


def group_order(keys: pa.Array, ranks: np.ndarray) -> np.ndarray:
    """Groups follow their key's hash, so their order does not depend on how ranges are joined."""
    encoded = keys.dictionary_encode()
    by_hash = np.argsort(Cells.of(encoded.dictionary).hashes(ORDER_SEED), kind="stable")
    return np.lexsort((ranks, np.argsort(by_hash).astype(np.int32)[encoded.indices.to_numpy()]))
