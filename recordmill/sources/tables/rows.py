"""Rows of a table in memory, and making batches of them that are neither small nor too large."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from recordmill.core import weights
from recordmill.core.columns import depth_of
from recordmill.sources.tables.columns import flat_columns


class Rows(NamedTuple):
    """`seconds` has INT96 columns once more, since as nanoseconds they may have wrapped round."""

    size: int
    columns: dict[str, pa.Array]
    seconds: dict[str, pa.Array]

    def part(self, start: int, stop: int) -> "Rows":
        if stop - start == self.size:
            return self
        both = ({name: each[start:stop] for name, each in some.items()} for some in self[1:])
        return Rows(stop - start, *both)


def joined(parts: Sequence[Rows]) -> Rows:
    return Rows(
        sum(part.size for part in parts),
        {name: pa.concat_arrays([p.columns[name] for p in parts]) for name in parts[0].columns},
        {name: pa.concat_arrays([p.seconds[name] for p in parts]) for name in parts[0].seconds},
    )


def rows_before(batches: Iterable[Rows], end_line: int, before: int) -> Iterator[Rows]:
    """Up to a span's `end_line`, if it has one. The table has `before` rows above these."""
    for rows in batches:
        if 0 < end_line <= before + rows.size + 1:
            yield rows.part(0, end_line - before - 1)
            return
        before += rows.size
        yield rows


def cut_at(reads: Iterable[Rows], stops: np.ndarray) -> Iterator[tuple[Rows, bool]]:
    """The rows again, divided at each of `stops`. Each part says whether it ends at one."""
    at = 0
    for rows in reads:
        own = (stops[slice(*stops.searchsorted([at, at + rows.size], "right"))] - at).tolist()
        for start, stop in pairwise(sorted({0, *own, rows.size})):
            yield rows.part(start, stop), stop in own
        at += rows.size


def gather(
    reads: Iterable[Rows], stops: np.ndarray, growing: Sequence[str], batch_bytes: int
) -> Iterator[Rows]:
    """Batches that end at `stops`. Once one would be too large, they also end at `batch_bytes`."""
    held: list[Rows] = []
    size, limit = 0, weights.MAX_CONTENT_BYTES
    for rows, is_stop in cut_at(reads, stops):
        columns = [rows.columns[name] for name in growing]
        own = int(weights.content_between(columns, np.array([0, rows.size]))[0])
        if size + own > limit:
            limit = min(limit, batch_bytes)
            if held:
                yield taken(held)
            size = 0
        if own > limit:
            each = weights.content_between(columns, np.arange(rows.size + 1))
            for start, stop in pairwise(weights.cuts_by_weight(each, limit)):
                yield joined([rows.part(start, stop)])
            continue
        held.append(rows)
        size += own
        if is_stop:
            yield taken(held)
            size = 0
    if held:
        yield taken(held)


def in_even_batches(
    reads: Iterable[pa.RecordBatch], names: Collection[str], batch_bytes: int, most_rows: int
) -> Iterator[Rows]:
    """The flat columns `names` in batches of about `batch_bytes`, however long the reads are."""
    held: list[Rows] = []
    size = count = 0
    for rows, weight in (each for read in reads for each in weighed(read, names, batch_bytes)):
        for start, stop in pairwise(weights.even_cuts(rows.size, most_rows)):
            own = weight * (stop - start) // rows.size
            if held and (size + own > batch_bytes or count + stop - start > most_rows):
                yield taken(held)
                size = count = 0
            held.append(rows.part(start, stop))
            size, count = size + own, count + stop - start
    if held:
        yield taken(held)


def weighed(read: pa.RecordBatch, names: Collection[str], limit: int) -> Iterator[tuple[Rows, int]]:
    """Parts of a read, each with its bytes in memory. Flattening unpacks, so it waits for a cut."""
    row_bytes = sum(map(packed_bytes, read.columns)) + weights.VALUE_BYTES
    for start, stop in pairwise(weights.even_cuts(len(read), max(limit // row_bytes, 1))):
        flat = flat_columns(read[start:stop])
        rows = Rows(stop - start, {name: flat[name] for name in names}, {})
        if (total := content_bytes(rows.columns.values(), rows.size)) <= 2 * limit:
            yield from [(rows, total)] * bool(rows.size)
            continue
        each = weights.content_between(rows.columns.values(), np.arange(rows.size + 1))
        each += weights.VALUE_BYTES * len(names)
        for first, last in pairwise(weights.cuts_by_weight(each, limit)):
            yield rows.part(first, last), int(each[first:last].sum())


def content_bytes(columns: Collection[pa.Array], rows: int) -> int:
    """What flat columns will take, with every number in eight bytes."""
    growing = [each for each in columns if not pa.types.is_primitive(each.type)]
    content = weights.content_between(growing, np.array([0, rows]))[0]
    return weights.VALUE_BYTES * len(columns) * rows + int(content)


def packed_bytes(column: pa.Array) -> int:
    """What flattening may make of one value, as far as that is known without doing it."""
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        return packed_bytes(column.storage)
    if pa.types.is_dictionary(kind) and not depth_of(kind.value_type):
        bounds = np.arange(len(column.dictionary) + 1)
        longest = weights.content_between([column.dictionary], bounds).max(initial=0)
        return weights.VALUE_BYTES + int(longest)
    if pa.types.is_fixed_size_list(kind):
        return kind.list_size * packed_bytes(column.values)
    if pa.types.is_struct(kind):
        return sum(packed_bytes(column.field(number)) for number in range(kind.num_fields))
    return weights.VALUE_BYTES


def taken(held: list[Rows]) -> Rows:
    """Empty the list, so that the parts are freed before their batch is worked on."""
    rows = joined(held) if held[1:] else held[0]
    held.clear()
    return rows
