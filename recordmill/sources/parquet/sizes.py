"""How large the texts and lists of a row group may be once they are unpacked.

A dictionary or a run of equal values packs any amount of them into a few bytes.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from recordmill.core.weights import VALUE_BYTES, content_between

SEARCH_ROWS = 1024
UNKNOWN = 1 << 62


class Bound(NamedTuple):
    total: int  # the most bytes that a row group's texts and lists can take
    row: int = 0  # of one row, were all its texts the longest and its lists of the usual length
    values: int = 0  # the fewest that its longest row can hold
    single: int = 0  # what each of its `rows` adds to `total`, for the columns that are no lists
    rows: int = 0

    def of_rows(self, rows: int) -> int:
        """The most that so many of its rows can take."""
        return self.total - self.single * max(self.rows - rows, 0)


def may_grow(leaf: Any) -> bool:
    """Whether a column of the file's schema can take more than a number a row."""
    return leaf.max_repetition_level or leaf.physical_type == "BYTE_ARRAY" or leaf.length > 16


def bound_of(reader: Any, group: int, fields: Mapping[int, str], schema: Any) -> Bound:
    """`fields` has the field of each leaf that is read. `reader` keeps texts as dictionaries."""

    def read(rows: int, names: list[str]) -> Iterator[pa.RecordBatch]:
        return reader.iter_batches(rows, [group], names, use_threads=False)

    growing = [leaf for leaf in fields if may_grow(schema.column(leaf))]
    names, info = sorted({fields[leaf] for leaf in growing}), reader.metadata.row_group(group)
    total = row = values = single = 0
    try:
        # This comes first: asked about a damaged column that it has not read, pyarrow aborts.
        first = next(read(1, names))
        for name in names:
            own = [leaf for leaf in fields if fields[leaf] == name]
            for place, (leaf, array) in enumerate(zip(own, leaves(first[name]), strict=True)):
                kind, chunk = schema.column(leaf), info.column(leaf)
                if "DELTA_BYTE_ARRAY" in chunk.encodings and kind.physical_type == "BYTE_ARRAY":
                    return Bound(UNKNOWN)
                each = max(kind.length, VALUE_BYTES * kind.max_repetition_level)
                if kind.physical_type == "BYTE_ARRAY":
                    total += chunk.total_uncompressed_size
                    if any("DICTIONARY" in encoding for encoding in chunk.encodings):
                        each += longest_entry(array, read, name, place)
                total += each * chunk.num_values
                if not kind.max_repetition_level and chunk.num_values == info.num_rows:
                    single += each
                row += each * chunk.num_values // info.num_rows
                values = max(values, chunk.num_values // info.num_rows)
    except (pa.ArrowException, OSError, StopIteration, ValueError):
        # Not every encoding can be read as a dictionary. Damage is reported when the rows are read.
        return Bound(UNKNOWN)
    return Bound(total, row, values, single, info.num_rows)


def leaves(column: pa.Array) -> Iterator[pa.Array]:
    if isinstance(column.type, pa.BaseExtensionType):
        yield from leaves(column.storage)
    elif pa.types.is_struct(column.type):
        for number in range(column.type.num_fields):
            yield from leaves(column.field(number))
    elif pa.types.is_nested(column.type):
        yield from leaves(column.values)
    else:
        yield column


def longest_entry(
    array: pa.Array, read: Callable[..., Iterator[pa.RecordBatch]], name: str, place: int
) -> int:
    """Inside a list, pyarrow gives the dictionary only with the first value."""
    if not pa.types.is_dictionary(array.type):
        return 0
    later = (list(leaves(rows[name]))[place] for rows in read(SEARCH_ROWS, [name]))
    while not len(array.dictionary):
        if (array := next(later, None)) is None:
            return 0
    bounds = np.arange(len(array.dictionary) + 1)
    return int(content_between([array.dictionary], bounds).max())
