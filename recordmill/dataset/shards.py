"""Reading a dataset's shards as Arrow batches, each checked against the manifest and the schema."""

from collections.abc import Iterable, Iterator, Sequence, Set
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from recordmill.dataset.version import Version
from recordmill.records.decode import Examples, Key, parse
from recordmill.records.frames import Records, compression_in, read_records
from recordmill.schemas.errors import DataError, counted, show
from recordmill.schemas.layout import Layout
from recordmill.schemas.manifest import CONVERT_ANEW, Shard
from recordmill.storage import files
from recordmill.storage.checksums import SummedFile
from recordmill.storage.compression import decompressed

SHUFFLE_BYTES = 64 << 20
ADVICE = "Run `recordmill verify` on the dataset, and convert it again if that fails."


class Run(NamedTuple):
    """The records from `start` to `stop` of a shard."""

    version: Version
    shard: Shard
    start: int
    stop: int

    @property
    def path(self) -> str:
        return self.version.path(self.shard)

    @property
    def total(self) -> int:
        return self.shard.records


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
    """An open local shard cannot change. A remote one can, so its checksum is taken as it comes."""
    version, shard, seen = run.version, run.shard, 0
    try:
        with files.open_file(run.path) as file:
            version.check_shard(shard)
            compression = compression_in(file)
            summed: Any = None if files.is_local(run.path) else SummedFile(file)
            with decompressed(summed or file, compression, run.path) as stream:
                for records in read_records(stream, run.path):
                    if seen + len(records) > run.start and seen < run.stop:
                        yield records.part(max(run.start - seen, 0), run.stop - seen)
                    seen += len(records)
                    if run.stop <= seen and run.stop < run.total and not summed:
                        return
    except FileNotFoundError:
        raise version.missing(shard) from None
    except DataError:
        version.check_manifest()
        raise
    if summed:
        version.check_content(shard, summed.checksum)
    if seen != run.total:
        raise DataError(
            f"{run.path} holds {counted(seen, 'record')}, and the manifest says {run.total:,}. "
            + ADVICE
        )


def read_batches(
    runs: Iterable[Run], layouts: Sequence[Layout], described: Set[str] | None = None
) -> Iterator[pa.RecordBatch]:
    """`described` are the names in a schema that has no checksum, and so may be cut short."""
    blocks = (records for run in runs for records in read_run(run))
    for examples in parse(blocks, len(layouts)):
        if described is not None:
            refuse_undescribed(examples, described)
        yield pa.RecordBatch.from_pydict({each.name: decode(examples, each) for each in layouts})


def refuse_undescribed(examples: Examples, described: Set[str]) -> None:
    if lacking := {key.name for key in examples.ranges} - described:
        raise DataError(
            f"{examples.records.path} holds the feature {show(min(lacking))}, which is not in "
            f"schema.pbtxt, so that file is damaged. {CONVERT_ANEW}"
        )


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
