"""The graph of a `Grouper`. Its stages form one chain, since the local runner buffers a Flatten."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import apache_beam as beam
import numpy as np

from recordmill.core.batch import Batch
from recordmill.core.chain import Link
from recordmill.core.groups import Gatherer, Grouper, Groups, Judge
from recordmill.core.ledger import Ledger
from recordmill.core.saved import load_batch
from recordmill.storage import flushing
from recordmill.transforms.budget import RejectBudget
from recordmill.transforms.in_order import PlanInOrder
from recordmill.transforms.plumbing import Spread, flat_map, flat_map_batches
from recordmill.transforms.regroup.buckets import BucketPlanner, cut_parts
from recordmill.transforms.regroup.sort import Ending, read_verdicts, sort_bucket
from recordmill.transforms.regroup.spill import Excerpt, SpillBatch
from recordmill.transforms.signals import Alarm
from recordmill.transforms.sink.scale import Scale

BUCKET_BYTES = 16 << 20
Numbered = tuple[int, Any]


@dataclass
class Regroup(beam.PTransform):
    """Save the groups for `ApplyRegrouped`. With `moves_data`, the runner's shuffle moves them."""

    link: Link
    folder: str
    budget: RejectBudget
    scale: Scale
    moves_data: bool

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        link, folder, moves_data = self.link, self.folder, self.moves_data
        spill = SpillBatch(link, self.budget, folder, moves_data)
        # Smaller buckets would change the released order of shuffled windows.
        size = BUCKET_BYTES * (2 if cast(Grouper, link.step).comes_whole else 1)
        planner, sorting = BucketPlanner(link, folder, size), (link.step, folder, size, moves_data)
        return (
            batches
            | "Spill" >> beam.ParDo(spill).with_output_types(Numbered)
            | "PlanBuckets" >> PlanInOrder(planner, self.scale, folder, tuple[str, Any])
            | Spread()
            | "Cut" >> flat_map(cut_parts, moves_data, output=Numbered)
            | "ByBucket" >> beam.GroupByKey()
            | "Sort" >> flat_map(sort_bucket, *sorting, output=tuple[str, Any])
        )


@dataclass
class ApplyRegrouped(beam.PTransform):
    """Give the step's batches, but for the `finished` units. Each pass can start from here.

    With `discards`, files go once they are read. That suits a last pass that is never retried.
    """

    link: Link
    alarm: Alarm
    finished: frozenset[int]
    discards: bool

    def expand(self, saved: beam.PCollection) -> beam.PCollection:
        apply = flat_map_batches(
            apply_to_saved, self.link, self.alarm, self.finished, self.discards
        )
        return saved | "ByFile" >> beam.GroupByKey() | "Apply" >> apply


def apply_to_saved(
    saved: tuple[str, Iterable[Any]],
    link: Link,
    alarm: Alarm,
    finished: frozenset[int],
    discards: bool,
) -> Iterator[Batch]:
    alarm.check()
    with alarm.guard():
        loaded, notes = load_batch(saved[0]), list(saved[1])
        if discards:  # gathered rows point to their `.origin`, but the spill beside that is done
            flushing.discard(saved[0].removesuffix(".origin"))
            if isinstance(link.step, Judge):
                flushing.discard(saved[0])
        if isinstance(loaded, Groups):
            assert isinstance(link.step, Gatherer) and isinstance(ending := notes[0], Ending)
            if ending.position.unit not in finished:
                groups = ending.complete(loaded)
                yield from link.account(link.step.apply(groups), groups.batch, divides=True)
        elif loaded.position.unit not in finished:
            yield from (judged if isinstance(link.step, Judge) else left_behind)(
                loaded, notes, link
            )


def judged(batch: Batch, notes: list[Any], link: Link) -> Iterable[Batch]:
    assert isinstance(link.step, Judge)
    if not len(batch):
        return [batch]
    verdicts = read_verdicts((each for each in notes if isinstance(each, Excerpt)), len(batch))
    parts = link.step.apply(replace(batch, ledger=Ledger()), verdicts)
    return link.account(parts, batch, divides=True)


def left_behind(batch: Batch, reasons: list[Any], link: Link) -> Iterable[Batch]:
    """Its rows have gone to the buckets. What is left is its ledger, and its rejects in place."""
    rejects = tuple(batch.origin.rejects(sorted({why for some in reasons for why in some})))
    rest = replace(batch, origin=batch.origin.take(np.arange(0)), ledger=Ledger(rejects=rejects))
    own = link.counted(rest)
    return [replace(own, ledger=batch.ledger + own.ledger)]
