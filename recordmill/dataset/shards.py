"""Reading a dataset's shards as Arrow batches, each checked against the manifest and the schema."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from recordmill.records.decode import Examples, Key, parse
from recordmill.records.frames import Records, records_in
from recordmill.schemas.errors import DataError, counted, show
from recordmill.schemas.layout import Layout
from recordmill.storage.files import Files

SHUFFLE_BYTES = 64 << 20
ADVICE = "Run `recordmill verify` on the dataset, and convert it again if that fails."


class Run(NamedTuple):
    """The records from `start` to `stop` of a shard that holds `total`."""

    path: str
    start: int
    stop: int
    total: int


def share_of(runs: Sequence[Run], rank: int, world_size: int) -> list[Run]:
    """One of `world_size` consecutive parts of whole shards, equal to within one record."""
    total = sum(run.total for run in runs)
    start, stop = total * rank // world_size, total * (rank + 1) // world_size
    share = []
    for run in runs:
        share.append(run._replace(start=max(start, 0), stop=min(stop, run.total)))
        start, stop = start - run.total, stop - run.total
    return [run for run in share if run.start < run.stop]


def read_run(run: Run) -> Iterator[Records]:
    seen = 0
    try:
        for records in records_in(Files(), run.path):
            if seen + len(records) > run.start and seen < run.stop:
                yield records.part(max(run.start - seen, 0), run.stop - seen)
            seen += len(records)
            if run.stop <= seen and run.stop < run.total:
                return
    except FileNotFoundError:
        raise DataError(f"{run.path} is missing. {ADVICE}") from None
    if seen != run.total:
        raise DataError(
            f"{run.path} holds {counted(seen, 'record')}, and the manifest says {run.total:,}. "
            + ADVICE
        )


def read_batches(runs: Iterable[Run], layouts: Sequence[Layout]) -> Iterator[pa.RecordBatch]:
    blocks = (records for run in runs for records in read_run(run))
    for examples in parse(blocks, len(layouts)):
        yield pa.RecordBatch.from_pydict({each.name: decode(examples, each) for each in layouts})


def decode(examples: Examples, layout: Layout) -> pa.Array:
    column = examples.column(Key(layout.name, layout.sequence), layout.type)
    misfits = column.is_mistyped
    if layout.shape is not None:
        misfits |= column.lengths != layout.size
    elif layout.is_single:
        misfits |= column.lengths > 1
    if misfits.any():
        place = examples.records.place(column.row_of(np.flatnonzero(misfits))[0])
        raise DataError(f"{place}: {show(layout.name)} is not as schema.pbtxt says. {ADVICE}")
    if layout.is_single:
        return column.as_singles()
    if layout.shape is None or not layout.size:
        return column.as_lists()
    return column.by_record(pa.FixedSizeListArray.from_arrays(column.values, layout.size))


def shuffled(
    batches: Iterable[pa.RecordBatch], random: np.random.Generator, window: int = SHUFFLE_BYTES
) -> Iterator[pa.RecordBatch]:
    """Mix the rows within each stretch of about `window` bytes."""

    def mixed(held: list[pa.RecordBatch]) -> pa.RecordBatch:
        rows = pa.concat_batches(held)
        return rows.take(random.permutation(len(rows)))

    held, size = [], 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes
        if size >= window:
            yield mixed(held)
            held, size = [], 0
    if held:
        yield mixed(held)
