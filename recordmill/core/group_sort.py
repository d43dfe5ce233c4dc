"""Putting a bucket's rows in order of their groups: in memory, or else through a file."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from recordmill.core.grouping import PLACE, ROW, group_order, own_columns, parse_rows
from recordmill.core.groups import Grouper
from recordmill.core.ragged import number_array
from recordmill.core.weights import content_between, cuts_by_weight


class Chunk(NamedTuple):
    """Ordered rows, with the number of each one's group, from 0."""

    rows: pa.RecordBatch
    numbers: np.ndarray
    goes_on: bool = False  # the last group does, in the next chunk


def sort_keys(rows: pa.RecordBatch, step: Grouper) -> pa.RecordBatch:
    """All that decides the order, in which no two rows agree."""
    ties = [rows[name] for name in (PLACE, ROW) if name in rows.schema.names]
    columns = [*step.sort_columns(own_columns(rows)), *ties]
    return pa.RecordBatch.from_arrays(columns, [*map(str, range(len(columns)))])


def sort_in_memory(tables: Iterable[pa.RecordBatch], step: Grouper) -> Chunk:
    rows = pa.concat_batches(list(tables))
    order, numbers = group_order(sort_keys(rows, step).columns[:-1])  # they come in order of ROW
    return Chunk(rows.take(number_array(order)), numbers)


def sort_through_file(
    tables: Iterable[pa.RecordBatch], step: Grouper, file: IO[bytes], total: int, size: int
) -> Iterator[Chunk]:
    """Chunks of about `size` bytes, from `total` bytes of rows.

    Sorted runs are written in blocks, which are read back in order of their first rows. Whatever
    precedes the next block's first row is then complete, and at most a block of each run waits.
    """
    ends, firsts, held = [0], [], list[pa.RecordBatch]()
    for run in runs_of(tables, size):
        rows = sort_in_memory(run, step).rows
        cuts = cuts_by_weight(row_bytes(rows), size * size // total)
        firsts.append(sort_keys(rows.take(cuts[:-1]), step))
        for start, stop in pairwise(cuts):
            ends.append(ends[-1] + file.write(memoryview(rows[start:stop].serialize())))
    schema, first_rows, unread = rows.schema, pa.concat_batches(firsts), size
    del rows, run
    for block in group_order(first_rows.columns)[0].tolist():
        if unread <= 0:
            chunk, waiting = cut_before(held, first_rows[block : block + 1], step)
            yield from [chunk] if len(chunk.rows) else ()
            held, unread = [waiting], size
        file.seek(ends[block])
        held.append(parse_rows(file.read(ends[block + 1] - ends[block]), schema))
        unread -= ends[block + 1] - ends[block]
    rows = pa.concat_batches(held)
    order, numbers = group_order(sort_keys(rows, step).columns)
    yield Chunk(rows.take(number_array(order)), numbers)


def cut_before(
    held: list[pa.RecordBatch], bound: pa.RecordBatch, step: Grouper
) -> tuple[Chunk, pa.RecordBatch]:
    """The rows that precede the sort keys `bound`, and the others."""
    rows = pa.concat_batches(held)
    order, numbers = group_order(pa.concat_batches([sort_keys(rows, step), bound]).columns)
    cut = int(order.argmax())
    order, start = np.delete(order, cut), int(numbers.searchsorted(numbers[cut]))
    if start < cut and not step.may_cut_after(own_columns(rows).take(order[start:cut])):
        cut = start
    return Chunk(rows.take(order[:cut]), numbers[:cut], start < cut), rows.take(order[cut:])


def runs_of(tables: Iterable[pa.RecordBatch], size: int) -> Iterator[list[pa.RecordBatch]]:
    run, held = [], 0
    for table in tables:
        run.append(table)
        if (held := held + table.nbytes) >= size:
            yield run
            run, held = [], 0
    if run:
        yield run


def row_bytes(rows: pa.RecordBatch) -> np.ndarray:
    """Eight for each cell and each value of a list, and those of the texts."""
    return 8 * rows.num_columns + content_between(rows.columns, np.arange(len(rows) + 1))
