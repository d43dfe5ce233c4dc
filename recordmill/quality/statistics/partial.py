"""The statistics of one batch, as the bytes that are staged with its piece.

The bytes are a line of JSON that names each series, then the arrays that the kernel filled.
"""

import json
import zlib
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from recordmill.core.batch import Position
from recordmill.core.columns import is_view
from recordmill.core.ragged import number_array, offsets_of, presence, scratch
from recordmill.core.sharing import is_shared, spans_of, uses_of
from recordmill.quality.statistics import kernels
from recordmill.quality.statistics.kernels import FIGURES, REGISTERS, SERIES, SLOTS, TEXT_BYTES

ENCODED_IMAGE = "image/encoded"
# A series keeps this many distinct values a batch, or fewer in a table of many columns.
MOST_ENTRIES, FEWEST_ENTRIES, ENTRIES_A_BATCH = 2048, 256, 1 << 18
# Beyond this many features, samples are smaller still, and less is written of each feature.
WIDE_TABLE, SMALLEST_SAMPLE = 1024, 64

# `steps` are the lengths of a list of lists, `lengths` those of a list, `sizes` those of texts.
Role = Literal["steps", "lengths", "sizes", "values"]
NUMBER_KINDS = {pa.int64().id: kernels.INTEGERS, pa.float32().id: kernels.FLOATS}


class Series(NamedTuple):
    """The kernel overwrites `uses`, so each series has its own."""

    role: Role
    kind: int
    array: pa.Array
    uses: np.ndarray | None = None


class Part(NamedTuple):
    """One series of one batch. `figures` are `kernels.FIGURES`, with numbers for keys."""

    feature: str
    role: Role
    kind: int
    figures: dict[str, Any]
    keys: np.ndarray
    counts: np.ndarray
    registers: np.ndarray | None
    texts: np.ndarray


def entry_limit(columns: int) -> int:
    return max(FEWEST_ENTRIES, min(MOST_ENTRIES, ENTRIES_A_BATCH // max(columns, 1)))


def sample_size(columns: int, position: Position) -> int:
    """The draws from a series with too many values. An input of one unit has no others to add."""
    if columns <= WIDE_TABLE or position.unit == position.next_unit == 0:
        return entry_limit(columns)
    return max(SMALLEST_SAMPLE, ENTRIES_A_BATCH // columns)


def summarize(rows: pa.RecordBatch, position: Position, seed: int) -> bytes:
    listed = [
        (name, each)
        for name, column in zip(rows.schema.names, rows.columns, strict=True)
        for each in series_of(name, column)
    ]
    series = np.array([located(each) for _, each in listed], SERIES)
    limit = entry_limit(rows.num_columns)
    longest = int(series["length"].max(initial=0))
    room = np.minimum(series["length"], limit)
    figures = np.zeros(len(series), FIGURES)
    keys, counts = scratch(room.sum(), np.int64), scratch(room.sum(), np.int64)
    registers = np.zeros((np.count_nonzero(series["length"] > limit), REGISTERS), np.uint8)
    texts = scratch(room[series["kind"] == kernels.TEXTS].sum() * (TEXT_BYTES + 2), np.uint8)
    kernels.summarize_series(
        series,
        zlib.crc32(f"{seed} {position.name}".encode()) << 16,
        sample_size(rows.num_columns, position),
        scratch(longest, np.int64),
        scratch(longest, np.int64),
        np.zeros((3, kernels.LANES)),
        np.zeros((SLOTS, 2), np.int64),
        np.empty(limit, np.int64),
        figures,
        keys,
        counts,
        registers,
        texts,
    )
    entries = figures["entries"].sum()
    arrays = [
        figures,
        keys[:entries],
        counts[:entries].astype(np.uint32),
        registers[: np.count_nonzero(figures["drawn"] < figures["count"])],
        texts[: figures["text_size"].sum()],
    ]
    names = [(name, each.role, each.kind) for name, each in listed]
    header = json.dumps([len(rows), names], separators=(",", ":"))
    return b"".join(
        [header.encode(), b"\n", *(array.ravel().view(np.uint8).data for array in arrays)]
    )


def series_of(name: str, column: pa.Array) -> Iterator[Series]:
    if (kind := NUMBER_KINDS.get(column.type.id)) is not None:
        yield Series("values", kind, column)
        return
    uses = None
    if is_shared(column):
        spans = spans_of(column)
        if is_view(column.type):
            yield Series("lengths", kernels.LENGTHS, number_array(spans.stops - spans.starts))
        column, uses = spans.values, uses_of(spans)
    while pa.types.is_large_list(column.type):
        inner = flattened(column)
        role: Role = "steps" if pa.types.is_large_list(inner.type) else "lengths"
        yield Series(role, kernels.LENGTHS, column)
        column = inner
    if not pa.types.is_large_binary(column.type):
        kind = kernels.INTEGERS if pa.types.is_int64(column.type) else kernels.FLOATS
        yield Series("values", kind, column, uses)
        return
    yield Series("sizes", kernels.LENGTHS, column, None if uses is None else uses.copy())
    if name != ENCODED_IMAGE:
        yield Series("values", kernels.TEXTS, column, uses)


def flattened(lists: pa.Array) -> pa.Array:
    """The values of the present rows. Arrow's own `flatten` takes long to import."""
    offsets = offsets_of(lists)
    if lists.null_count and np.diff(offsets)[~presence(lists)].any():
        return lists.flatten()
    return lists.values[offsets[0] : offsets[-1]]


def located(series: Series) -> tuple[int, ...]:
    """The fields of `kernels.SERIES`."""
    _, kind, array, uses = series
    if array.null_count == len(array):
        return kind, 0, 0, 0, 0, 0, 0, 0
    if kind == kernels.LENGTHS and pa.types.is_int64(array.type):  # ready made
        kind = kernels.INTEGERS
    validity, data, *rest = array.buffers()
    text = (rest[0].address, rest[0].size) if kind == kernels.TEXTS and rest[0] else (0, 0)
    flags = validity.address if array.null_count else 0
    counted = 0 if uses is None else uses.ctypes.data
    return kind, array.offset, len(array), flags, counted, data.address, *text


def read_partial(partial: bytes) -> tuple[int, list[Part]]:
    """The number of rows, and the series of each column, the outermost first."""
    at = partial.index(b"\n") + 1
    rows, listed = json.loads(partial[:at])

    def take(dtype: np.dtype | type, count: int | np.integer) -> np.ndarray:
        nonlocal at
        array = np.frombuffer(partial, dtype, count, at)
        at += array.nbytes
        return array

    table = take(FIGURES, len(listed))
    # Copies, since these are kept for longer than the registers, which are the larger part.
    keys, counts = (take(dtype, table["entries"].sum()).copy() for dtype in (np.int64, np.uint32))
    sketches = np.count_nonzero(table["drawn"] < table["count"])
    registers = iter(take(np.uint8, sketches * REGISTERS).reshape(-1, REGISTERS))
    texts = take(np.uint8, table["text_size"].sum()).copy()
    bounds = np.stack([table["low"], table["high"], table["anchor"]], axis=1)
    is_float = np.array([kind == kernels.FLOATS for _, _, kind in listed], bool)
    as_floats = floats_of(bounds * is_float[:, None]).tolist()
    parts, start, text_start, names = [], 0, 0, FIGURES.names or ()
    for (feature, role, kind), row, floats in zip(listed, table.tolist(), as_floats, strict=True):
        figures = dict(zip(names, row, strict=True))
        if kind == kernels.FLOATS:
            figures["low"], figures["high"], figures["anchor"] = floats
        own = slice(start, start := start + figures["entries"])
        sketch = next(registers) if figures["drawn"] < figures["count"] else None
        text = texts[text_start : (text_start := text_start + figures["text_size"])]
        parts.append(Part(feature, role, kind, figures, keys[own], counts[own], sketch, text))
    return rows, parts


def floats_of(keys: np.ndarray) -> np.ndarray:
    return np.copysign(np.abs(keys).astype(np.uint32).view(np.float32), keys)
