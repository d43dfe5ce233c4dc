"""Bringing the rows of each group together, through files in the workspace.

Each batch is spilled in ranges of its keys' hash. Neighbouring ranges of all batches make a bucket,
which is sorted in memory. The stages form one chain, since the local runner buffers a Flatten.
"""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa

from recordmill.core import grouping
from recordmill.core.batch import Batch, Position, first_reasons, in_position_order, without_rows
from recordmill.core.chain import Link
from recordmill.core.grouping import RANGES, ROW
from recordmill.core.ledger import Ledger
from recordmill.core.ragged import number_array, numbers_of
from recordmill.core.saved import ROW_BITS, SavedOrigin, load_batch, save_batch
from recordmill.core.step import Grouper
from recordmill.schemas.errors import UsageError
from recordmill.storage import files
from recordmill.transforms.budget import RejectBudget
from recordmill.transforms.plumbing import Spread, flat_map, flat_map_batches

BUCKET_BYTES = 32 << 20
Numbered = tuple[int, Any]


class Spill(NamedTuple):
    """A spilled batch: hash range i is bytes ends[i] to ends[i + 1] of the file at `path`."""

    position: Position
    split: str
    path: str
    ends: np.ndarray
    file: str
    schema: pa.Schema | None


class Part(NamedTuple):
    """What one spilled batch holds of one bucket."""

    position: Position
    split: str
    path: str
    start: int
    stop: int
    messages: bytes | None = None  # set when the runner itself moves the data


@dataclass
class Regroup(beam.PTransform):
    """Apply a `Grouper` to whole groups. With `moves_data`, the runner's shuffle carries them."""

    link: Link
    folder: str
    budget: RejectBudget
    moves_data: bool

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        link, folder = self.link, self.folder
        return (
            batches
            | "Spill"
            >> flat_map(spill, link, self.budget, folder, self.moves_data, output=Numbered)
            | "AllSpills" >> beam.GroupByKey()
            | "PlanBuckets" >> flat_map(plan_buckets, link, folder, BUCKET_BYTES, output=Numbered)
            | Spread()
            | "Cut" >> flat_map(cut_parts, self.moves_data, output=Numbered)
            | "ByBucket" >> beam.GroupByKey()
            | "Sort" >> flat_map(sort_bucket, link.step, folder, output=tuple[str, Any])
            | "ByFile" >> beam.GroupByKey()
            | "Apply" >> flat_map_batches(apply_to_saved, link)
        )


def spill(
    batch: Batch, link: Link, budget: RejectBudget, folder: str, may_have_twin: bool
) -> Iterator[Numbered]:
    """A stalled attempt, which a user's step may have given other rows, has files of its own."""
    assert isinstance(link.step, Grouper)
    budget.check_alone(batch := link.admit(batch))
    path = f"{folder}/{batch.position.name}" + f"-{uuid.uuid4().hex}" * may_have_twin
    ends, schema = [0] * (RANGES + 1), None
    with files.create(path) as file:
        if len(batch):
            rows = grouping.with_row_numbers(batch.rows)
            schema = rows.schema
            for number, message in enumerate(grouping.range_messages(rows, link.step.keys(rows))):
                file.write(memoryview(message))
                ends[number + 1] = ends[number] + len(message)
    # The ledger and the raw rows wait here until it is known which of the rows are rejects.
    save_batch(replace(batch, rows=pa.record_batch({})), f"{path}.origin")
    yield (
        0,
        Spill(batch.position, batch.split, path, np.array(ends), batch.origin.first_file, schema),
    )


def plan_buckets(
    spills: tuple[int, Iterable[Spill]], link: Link, folder: str, bucket_bytes: int
) -> Iterator[Numbered]:
    """Give each spill the first unit number of its split's buckets, and their bounds in ranges."""
    ordered = in_position_order(spills[1], lambda spilled: spilled.ends.tolist() + [spilled.file])
    schemas = {spilled.schema for spilled in ordered if spilled.schema is not None}
    if len(schemas) > 1:
        raise UsageError(f"{link.name} needs the same features, of the same types, in every batch.")
    for schema in schemas:
        files.write(f"{folder}/schema", schema.serialize().to_pybytes())
    # A lost last unit keeps its number, so that it is missed.
    unit, plans = max(ordered[-1].position.unit, ordered[-1].position.next_unit) + 1, {}
    for split in sorted({spilled.split for spilled in ordered}):
        before = np.zeros(RANGES, np.int64)
        for spilled in ordered:
            before += spilled.ends[:-1] if spilled.split == split else 0
        bounds = [*np.unique(before // bucket_bytes, return_index=True)[1].tolist(), RANGES]
        plans[split] = (unit, bounds)
        unit += len(bounds) - 1
    return ((number, (spilled, *plans[spilled.split])) for number, spilled in enumerate(ordered))


def cut_parts(planned: tuple[Spill, int, list[int]], with_data: bool) -> Iterator[tuple[int, Part]]:
    """The parts that hold rows, and the first in any case, which stands for the batch's ledger."""
    (position, split, path, ends, *_), unit, bounds = planned
    content = files.read(path) if with_data else None
    for number, (start, stop) in enumerate(pairwise(ends[bounds].tolist())):
        if stop > start or number == 0:
            messages = None if content is None else content[start:stop]
            yield unit + number, Part(position, split, path, start, stop, messages)


def read_messages(part: Part) -> bytes:
    if part.messages is not None:
        return part.messages
    with files.open_file(part.path) as file:
        file.seek(part.start)
        return file.read(part.stop - part.start)


def sort_bucket(
    bucket: tuple[int, Iterable[Part]], step: Grouper, folder: str
) -> Iterator[tuple[str, list[Any]]]:
    """Give the path of each saved batch, with the reasons to reject some of its rows.

    The sorted bucket is one such batch, and counts as a unit after those of the input.
    """
    unit, parts = bucket[0], sorted(bucket[1], key=lambda part: part.position)
    yield from ((f"{part.path}.origin", []) for part in parts if part.start == 0)
    if not (parts := [part for part in parts if part.stop > part.start]):
        return
    schema = pa.ipc.read_schema(pa.py_buffer(files.read(f"{folder}/schema")))
    tables = [grouping.parse_rows(read_messages(part), schema) for part in parts]
    indices = np.concatenate([(n << ROW_BITS) + numbers_of(t[ROW]) for n, t in enumerate(tables)])
    rows = pa.concat_batches(tables).drop_columns([ROW])
    del tables
    order = grouping.group_order(step.keys(rows), step.ranks(rows))
    rows = rows.take(number_array(order))
    origin = SavedOrigin((), indices[order], [f"{part.path}.origin" for part in parts])
    reasons = first_reasons(step.faults(rows))
    batch = Batch(rows, origin, Ledger(), parts[0].split, Position(unit))
    save_batch(without_rows(batch, reasons), path := f"{folder}/{unit:08d}.sorted")
    yield path, []
    yield from origin.by_path(reasons).items()


def apply_to_saved(saved: tuple[str, Iterable[list[Any]]], link: Link) -> Iterator[Batch]:
    assert isinstance(link.step, Grouper)
    batch = load_batch(saved[0])
    if saved[0].endswith(".sorted"):
        yield from link.run(link.step, batch)
        return
    # Its rows have gone to the buckets. What is left is its ledger, and its rejects in their place.
    rejects = tuple(batch.origin.rejects(sorted({why for some in saved[1] for why in some})))
    rest = replace(batch, origin=batch.origin.take(np.arange(0)), ledger=Ledger(rejects=rejects))
    own = link.counted(rest)
    yield replace(own, ledger=batch.ledger + own.ledger)
