"""Arrow columns to framed TFRecord bytes."""

from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from recordmill.core.batch import SPLIT_KEY
from recordmill.core.columns import MANY_COLUMNS, canonical, depth_of, is_plain
from recordmill.core.ragged import (
    Ragged,
    bytes_of,
    counting,
    frozen,
    numbers_of,
    offsets_of,
    presence,
    scratch,
)
from recordmill.core.sharing import is_shared, spans_of, unshared
from recordmill.records import encode_kernels as kernels
from recordmill.schemas.errors import UsageError, show

NOTHING = np.empty(0, np.uint8)
MANY_NUMBERS = 4096  # in lists, from which a call of their own pays
NUMBERS = {pa.int64().id: (kernels.INT64, 0), pa.float32().id: (kernels.FLOAT, 4)}  # kind, width


class Records(NamedTuple):
    """Consecutive framed records: record i is data[ends[i]:ends[i + 1]]."""

    data: np.ndarray
    ends: np.ndarray

    def payloads(self) -> Iterator[bytes]:
        view, ends = self.data.data, self.ends.tolist()
        for start, stop in zip(ends, ends[1:], strict=False):
            yield bytes(view[start + kernels.HEADER_BYTES : stop - 4])


def encodable(rows: pa.RecordBatch, sequences: Collection[str] = ()) -> pa.RecordBatch:
    """`rows` in the layout of `core/columns.py`, which a user's step may have left."""
    names = rows.schema.names
    has_keys = SPLIT_KEY in "".join(names)
    if len({*names}) == len(names) and not has_keys and all(map(is_plain, rows.schema.types)):
        return rows
    pairs = zip(names, rows.columns, strict=True)
    columns = {name: column for name, column in pairs if not name.startswith(SPLIT_KEY)}
    for name, given in columns.items():
        if is_plain(given.type) or (name not in sequences and is_shared(given)):
            continue
        columns[name] = column = canonical(name, unshared(given))
        depth = depth_of(column.type)
        if depth == 2 and name not in sequences:
            raise UsageError(f"column {show(name)} holds lists of lists: declare sequence: true.")
        leaves = column.values if depth == 1 else column.values.values if depth else None
        if leaves is not None and leaves.null_count:
            used = column.flatten() if depth == 1 else column.flatten().flatten()
            if used.null_count:
                raise UsageError(f"column {show(name)} has a null inside a list. Fill or drop it.")
    return pa.RecordBatch.from_pydict(columns)


class Encoder:
    """Each row as an Example, or as a SequenceExample with `sequences` as feature lists.

    Features are written in order of name, so the order of columns does not change the bytes.
    `ends` are the offsets that the records have when all are written.
    """

    def __init__(self, rows: pa.RecordBatch, sequences: Collection[str] = ()) -> None:
        columns, count = dict(zip(rows.schema.names, rows.columns, strict=True)), rows.num_rows
        names = tuple(sorted(columns, key=lambda name: (name in sequences, name)))
        keys, key_places = key_fields(names)
        self.held: list[Any] = [keys, rows]  # the table's addresses keep nothing alive
        singles = self.hold(single_rows(count)) if count and len(names) >= MANY_COLUMNS else []
        entries = []
        for name, key in zip(names, key_places, strict=True):
            column, is_sequence = columns[name], name in sequences
            if singles and not is_sequence and (number := NUMBERS.get(column.type.id)):
                kind, width = number
                own = self.hold([presence(column)]) + singles[2:] if column.null_count else singles
                places = own + number_places(column, width)
            else:
                kind, width, arrays = arrays_of(column, is_sequence)
                places = self.hold(arrays)
            entries.append([kind, width, int(is_sequence), *key, *places])
        self.table = np.array(entries, np.int64).reshape(-1, kernels.TABLE_WIDTH)
        self.sizes = scratch(len(names) * count, np.int32).reshape(len(names), count)
        self.totals = scratch(2 * count, np.int64).reshape(2, count)
        self.totals[:], self.ends = 0, scratch(count + 1, np.int64)
        kernels.measure_records(self.table, self.sizes, self.totals, self.ends)

    def hold(self, arrays: list[np.ndarray]) -> list[int]:
        self.held.append(arrays)
        return places_of(arrays)

    def write(self, start: int, stop: int) -> np.ndarray:
        size = self.ends[stop] - self.ends[start]
        out = scratch(size + kernels.OVERRUN_BYTES, np.uint8)
        kernels.write_records(self.table, self.sizes, self.totals, self.ends, start, stop, out)
        return out[:size]


def encode(rows: pa.RecordBatch, sequences: Collection[str] = ()) -> Records:
    encoder = Encoder(rows, sequences)
    return Records(encoder.write(0, rows.num_rows), encoder.ends)


def places_of(arrays: list[np.ndarray]) -> list[int]:
    return [number for array in arrays for number in (array.ctypes.data, len(array))]


def single_rows(count: int) -> list[np.ndarray]:
    """The first five of `arrays_of`, which all full columns of single values have in common."""
    return [np.ones(count, bool), counting(count + 1), counting(count + 1)[1:], NOTHING, NOTHING]


def number_places(column: pa.Array, width: int) -> list[int]:
    """The places of the last two of `arrays_of`, straight from Arrow's buffer."""
    address = column.buffers()[1].address
    if width:
        return [address, 0, address + width * column.offset, width * len(column)]
    return [address + 8 * column.offset, len(column), address, 0]


@lru_cache(maxsize=2)
def key_fields(names: tuple[str, ...]) -> tuple[list[np.ndarray], list[list[int]]]:
    """The keys and their places, which the batches of a job share."""
    keys = list(map(key_field, names))
    return keys, [places_of([key]) for key in keys]


def key_field(name: str) -> np.ndarray:
    text = name.encode()
    size, prefix = len(text), [kernels.FIELD_1]
    while size >= 128:
        prefix.append(size & 127 | 128)
        size >>= 7
    return np.frombuffer(bytes([*prefix, size]) + text + bytes(kernels.KEY_PADDING), np.uint8)


def arrays_of(column: pa.Array, is_sequence: bool) -> tuple[int, int, list[np.ndarray]]:
    """A column's kind and width, and its arrays in the order of the kernels' table."""
    if is_shared(column):
        present, (starts, stops, values) = presence(column), spans_of(column)
    else:
        rows = Ragged.of(column)
        present, starts, stops, values = rows.present, rows.offsets, rows.offsets[1:], rows.values
    steps = Ragged.of(values) if is_sequence else Ragged(NOTHING, NOTHING, values)
    arrays = [present, starts, stops, steps.present, steps.offsets]
    if steps.values.type == pa.int64():
        numbers = numbers_of(steps.values)
        if are_one_byte(numbers[:100]) and are_one_byte(numbers):
            return kernels.INT64, 1, [*arrays, NOTHING, numbers.astype(np.uint8)]
        if is_shared(column):
            each = np.arange(len(numbers) + 1)
            return kernels.INT64, kernels.VARINTS, [*arrays, *as_varints(numbers, each)]
        if depth_of(column.type) and not is_sequence and len(numbers) >= MANY_NUMBERS:
            ends, content = as_varints(numbers, starts)
            return kernels.INT64, 1, [present, ends, ends[1:], *arrays[3:], NOTHING, content]
        return kernels.INT64, 0, [*arrays, numbers, NOTHING]
    if steps.values.type == pa.float32():
        return kernels.FLOAT, 4, [*arrays, NOTHING, numbers_of(steps.values).view(np.uint8)]
    return kernels.BYTES, 0, [*arrays, offsets_of(steps.values), bytes_of(steps.values)]


def as_varints(numbers: np.ndarray, offsets: np.ndarray) -> list[np.ndarray]:
    """The offsets in bytes, and the bytes. Encoded in one run, they need only be copied later."""
    ends = scratch(len(offsets), np.int64)
    out = scratch(10 * (offsets[-1] - offsets[0]) + kernels.OVERRUN_BYTES, np.uint8)
    kernels.write_varints(frozen(numbers), frozen(offsets), ends, out)
    return [ends, out[: ends[-1]]]


def are_one_byte(numbers: np.ndarray) -> bool:
    """Whether each is its own varint, as classes and flags are."""
    return bool(numbers.view(np.uint64).max(initial=0) < 128)
