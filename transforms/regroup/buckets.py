"""Neighbouring ranges of the keys' hash make a bucket, which has a part of each spilled batch."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa

from recordmill.core.batch import in_position_order
from recordmill.core.chain import Link
from recordmill.core.grouping import RANGES
from recordmill.core.groups import Grouper
from recordmill.core.saved import ROW_BITS
from recordmill.schemas.errors import UsageError, first_few
from recordmill.storage import files
from recordmill.transforms.regroup.spill import Excerpt, Part, Spill

# A bucket of more than this many times the usual size is not held in memory.
LARGE = 2


class Buckets(NamedTuple):
    """Bucket i is the ranges from bounds[i] to bounds[i + 1], and counts as a unit."""

    first_unit: int
    bounds: list[int]
    large: set[int]


class Summary(NamedTuple):
    """Of some spills. A pool is the rows that are grouped together: a split, or all."""

    ends: dict[str, np.ndarray]  # by pool
    schemas: set[pa.Schema]
    batches_read: int
    spare_unit: int


@dataclass
class BucketPlanner:
    """Gives each spill with its first place in the input, and its buckets."""

    link: Link
    folder: str
    bucket_bytes: int

    def ordered(self, spills: Iterable[Spill]) -> list[Spill]:
        return in_position_order(spills, lambda spilled: spilled.ends.tolist() + [spilled.file])

    def pool_of(self, spilled: Spill) -> str:
        return "" if cast(Grouper, self.link.step).spans_splits else spilled.split

    def summarise(self, leaf: Sequence[Spill]) -> Summary:
        ends = by_pool((self.pool_of(spilled), spilled.ends) for spilled in leaf)
        schemas = {spilled.schema for spilled in leaf if spilled.schema is not None}
        # A lost last unit keeps its number, so that it is missed.
        spare = max(leaf[-1].position.unit, leaf[-1].position.next_unit) + 1
        return Summary(ends, schemas, len({*map(batch_read, leaf)}), spare)

    def plan(self, summaries: Sequence[Summary]) -> Iterator[tuple[int, dict[str, Buckets]]]:
        self.save_schema({schema for each in summaries for schema in each.schemas})
        unit, plans, size = max(each.spare_unit for each in summaries), {}, self.bucket_bytes
        totals = by_pool(pair for each in summaries for pair in each.ends.items())
        for pool, ends in sorted(totals.items()):
            bounds = [*np.unique(ends[:-1] // size, return_index=True)[1].tolist(), RANGES]
            large = np.flatnonzero(np.diff(ends[bounds]) > LARGE * size)
            plans[pool] = Buckets(unit, bounds, set(large.tolist()))
            unit += len(bounds) - 1
        before = 0
        for each in summaries:
            yield before, plans
            before += each.batches_read

    def save_schema(self, schemas: set[pa.Schema]) -> None:
        if len(schemas) > 1:
            fields = [set(schema) for schema in schemas]
            odd = sorted({each.name for each in set.union(*fields) - set.intersection(*fields)})
            raise UsageError(
                f"{self.link.name} needs the same features, of the same types and in one order, in "
                f"every batch. Check the step that makes {first_few(odd, 5) or 'them'}."
            )
        for schema in schemas:
            files.write(f"{self.folder}/schema", schema.serialize().to_pybytes())

    def apply(
        self, leaf: Sequence[Spill], told: tuple[int, dict[str, Buckets]]
    ) -> Iterator[tuple[str, Any]]:
        (before, plans), numbers = told, dict[Any, int]()
        for spilled in leaf:
            read = before + numbers.setdefault(batch_read(spilled), len(numbers))
            first_place = (read << ROW_BITS) * spilled.has_own_places
            yield spilled.path, (spilled, first_place, plans[self.pool_of(spilled)])


def batch_read(spilled: Spill) -> tuple[int, tuple[int, ...]]:
    """Which of the source's batches it is, or is a part of."""
    return spilled.position.unit, spilled.position.parts[:1]


def by_pool(pairs: Iterable[tuple[str, np.ndarray]]) -> dict[str, np.ndarray]:
    sums: dict[str, np.ndarray] = {}
    for pool, ends in pairs:
        sums[pool] = ends + sums.get(pool, 0)
    return sums


def cut_parts(planned: tuple[Spill, int, Buckets], with_data: bool) -> Iterator[tuple[int, Part]]:
    """The parts that hold rows, and the first in any case, which stands for the batch's ledger.

    A runner may hold all that it carries for one key, so a large bucket's rows stay in the files.
    """
    (position, split, path, ends, *_), first_place, buckets = planned
    content = files.read(path) if with_data else None
    for number, (start, stop) in enumerate(pairwise(ends[buckets.bounds].tolist())):
        if stop > start or number == 0:
            carried = None if content is None or number in buckets.large else content[start:stop]
            part = Part(position, split, first_place, Excerpt(path, start, stop, carried))
            yield buckets.first_unit + number, part
