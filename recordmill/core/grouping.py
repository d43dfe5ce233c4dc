"""Putting rows in order of their keys' hash, a range of it at a time, by way of files."""

import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from recordmill.core.batch import Batch, Origin
from recordmill.core.cells import Cells
from recordmill.core.ledger import Reject
from recordmill.core.ragged import number_array
from recordmill.core.sharing import unshared
from recordmill.storage import files

RANGE_BITS = 10
RANGES = 1 << RANGE_BITS
ORDER_SEED = 0x5E21E5
ROW = "__row__"  # a column that says where each row stood in its batch
ROW_BITS = 32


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


def save_batch(batch: Batch, path: str) -> None:
    with files.create(path) as file:
        pickle.dump(batch, file, protocol=5)


def load_batch(path: str) -> Batch:
    with files.open_file(path) as file:
        return pickle.load(file)


@dataclass(frozen=True)
class SavedOrigin(Origin):
    """Rows of saved batches, whose raw text is loaded only if one of them is rejected.

    An index holds the number of a batch's path and, in its low ROW_BITS, that of the row.
    """

    paths: Sequence[str] = ()

    def hashes(self, seed: int) -> np.ndarray:
        hashes, numbers = np.empty(len(self.indices), np.uint64), self.indices >> ROW_BITS
        for number in np.unique(numbers).tolist():
            rows = self.indices[numbers == number] % (1 << ROW_BITS)
            hashes[numbers == number] = load_batch(self.paths[number]).origin.hashes(seed)[rows]
        return hashes

    def rejects(self, reasons: Iterable[tuple[int, str | None, str]]) -> Iterator[Reject]:
        for path, own in self.by_path(reasons).items():
            yield from load_batch(path).origin.rejects(own)

    def by_path(self, reasons: Iterable[tuple[int, str | None, str]]) -> dict[str, list[Any]]:
        """Each (row, field, reason) under its batch's path, with the row's number in that batch."""
        found = defaultdict(list)
        for row, field, reason in reasons:
            number, own_row = divmod(int(self.indices[row]), 1 << ROW_BITS)
            found[self.paths[number]].append((own_row, field, reason))
        return found
