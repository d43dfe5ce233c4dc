"""Rows whose records no reader would take."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from recordmill.core.batch import Batch, without_faults
from recordmill.core.ledger import Fault
from recordmill.core.sharing import unshared
from recordmill.records.encode import Encoder, encodable
from recordmill.records.encode_kernels import FRAME_BYTES
from recordmill.schemas.limits import MAX_RECORD_BYTES

# No value takes more than this many times its room in Arrow, nor a feature more besides its name.
MOST_GROWTH, MOST_OVERHEAD = 4, 64


def without_oversize(batch: Batch, sequences: Collection[str] = ()) -> Batch:
    """For a batch that is not about to be encoded. It is measured only if it is large enough."""
    rows = encodable(batch.rows, sequences)
    if not len(batch) or not may_be_oversize(rows):
        return batch
    return without_faults(batch, oversize_faults(rows, Encoder(rows, sequences).ends))


def may_be_oversize(rows: pa.RecordBatch) -> bool:
    values = sum(column.get_total_buffer_size() for column in rows.columns)
    names = len("".join(rows.schema.names).encode()) + MOST_OVERHEAD * rows.num_columns
    return MOST_GROWTH * values + names > MAX_RECORD_BYTES


def oversize_faults(rows: pa.RecordBatch, ends: np.ndarray) -> list[Fault]:
    """`ends` are those of the rows' framed records. Each fault names the largest feature."""
    if ends[-1] <= MAX_RECORD_BYTES:
        return []
    sizes = np.diff(ends) - FRAME_BYTES

    def reason(row: int) -> str:
        return (
            f"the record would take {sizes[row]:,} bytes, and readers refuse one of more than "
            f"{MAX_RECORD_BYTES >> 20} MiB. Shorten the value, or divide it among several rows."
        )

    def largest(row: int) -> str:
        return max(rows.schema.names, key=lambda name: unshared(rows[name].slice(row, 1)).nbytes)

    too_large = np.flatnonzero(sizes > MAX_RECORD_BYTES).tolist()
    return [Fault(np.array([row]), largest(row), reason) for row in too_large]
