"""The graph of `pack`: documents wait in files until it is known where each record begins.

Each split is then one stream of tokens, cut into stretches of whole records, each of which is a
unit. The stages form one chain, since the local runner buffers a Flatten.
"""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import apache_beam as beam
import numpy as np
import pyarrow as pa

from recordmill.core.batch import Batch, Origin, Passage, Position
from recordmill.core.cells import Cells
from recordmill.core.chain import Link
from recordmill.core.ledger import Ledger
from recordmill.core.saved import load_batch, save_batch
from recordmill.records.arrange import random_order
from recordmill.steps.pack.documents import join_documents, read_stretch
from recordmill.steps.pack.step import Pack
from recordmill.transforms.budget import RejectBudget
from recordmill.transforms.in_order import PlanInOrder
from recordmill.transforms.pack_layout import Dealer, Share, Spill, Stretcher, deal
from recordmill.transforms.plumbing import Spread, flat_map, flat_map_batches
from recordmill.transforms.signals import Alarm
from recordmill.transforms.sink.scale import Scale
from recordmill.transforms.sink.write_piece import seed_for

STRETCH_TOKENS = 1 << 21
# With `whole`, the last record of each stretch may be nearly empty, so a stretch has many.
FEWEST_FITTED, MOST_TOKENS = 128, 1 << 25
MIXED_TOKENS = 1 << 23
Numbered = tuple[int, Any]


@dataclass
class SpillDocuments(beam.PTransform):
    """Give each unit's shares for `PackSpilled`. With a `seed`, documents are mixed first."""

    link: Link
    folder: str
    budget: RejectBudget
    alarm: Alarm
    seed: int | None
    keeps_origin: bool  # whether a later step may reject a record, and must then name its place
    scale: Scale
    is_on_cluster: bool

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        saving = Saving(self.folder, self.seed, self.is_on_cluster)
        options = self.link, self.budget, self.alarm, saving, self.keeps_origin
        spills = batches | "Spill" >> flat_map(spill, *options, output=Numbered)
        if self.seed is not None:
            dealer = Dealer(MIXED_TOKENS)
            spills |= "Deal" >> PlanInOrder(dealer, self.scale, self.folder, tuple[str, Any])
            spills = (
                spills
                | Spread()
                | "Cut" >> flat_map(deal, self.is_on_cluster, output=Numbered)
                | "ByHand" >> beam.GroupByKey()
                | "Mix" >> flat_map(mix, saving, self.alarm, output=Numbered)
            )
        cutter = Stretcher(stretch_tokens(cast(Pack, self.link.step)))
        return spills | "Stretch" >> PlanInOrder(cutter, self.scale, self.folder, tuple[str, Any])


def stretch_tokens(step: Pack) -> int:
    records = STRETCH_TOKENS // step.length
    if step.whole:
        records = max(records, min(FEWEST_FITTED, MOST_TOKENS // step.length))
    return max(records, 1) * step.length


@dataclass
class PackSpilled(beam.PTransform):
    """Give the records, but for the `finished` units. Each pass can start from here."""

    link: Link
    alarm: Alarm
    finished: frozenset[int]

    def expand(self, shares: beam.PCollection) -> beam.PCollection:
        pack = flat_map_batches(pack_unit, self.link, self.alarm, self.finished)
        return shares | "ByUnit" >> beam.GroupByKey() | "Apply" >> pack


class Saving(NamedTuple):
    folder: str
    seed: int | None
    may_have_twin: bool

    def path(self, name: str) -> str:
        """A stalled attempt, which a user's step may have given other rows, has its own files."""
        return f"{self.folder}/{name}" + f"-{uuid.uuid4().hex}" * self.may_have_twin

    def save(self, documents: Any, name: str, path: str) -> None:
        if self.seed is not None:
            seed = seed_for(self.seed, f"pack {name}")
            documents = documents.take(random_order(len(documents), seed))
        documents.save(path)


def spill(
    batch: Batch, link: Link, budget: RejectBudget, alarm: Alarm, saving: Saving, keeps_origin: bool
) -> Iterator[tuple[int, Spill]]:
    step, path, tokens = cast(Pack, link.step), saving.path(batch.position.name), 0
    with alarm.guard():
        if len(batch := link.admit(batch)):
            screened = link.counted(step.screen(replace(batch, ledger=Ledger())))
            batch = replace(screened, ledger=batch.ledger + screened.ledger)
        budget.check_alone(batch)
        bare = replace(batch, rows=pa.record_batch({}))
        if len(batch):
            documents = step.documents(batch, f"{path}.origin")
            saving.save(documents, batch.position.name, path)
            tokens = int(documents.offsets[-1])
            if keeps_origin:
                save_batch(replace(bare, ledger=Ledger()), f"{path}.origin")
        save_batch(replace(bare, origin=files_alone(batch.origin)), f"{path}.ledger")
    yield 0, Spill(batch.position, batch.split, path, len(batch), tokens, f"{path}.ledger")


def files_alone(origin: Origin) -> Origin:
    """No rows, but the order of the files, by which rejects are sorted."""
    nothing = np.empty(0, np.int64)
    raw = Cells(np.empty(0, np.uint8), nothing, nothing)
    return Origin.of(*(Passage(each.file, nothing, raw) for each in origin.passages))


def mix(hand: tuple[int, Iterable[Share]], saving: Saving, alarm: Alarm) -> Iterator[Numbered]:
    if (unit := hand[0]) < 0:  # the batches' ledgers, which only pass through
        yield from ((0, share.spill) for share in hand[1])
        return
    alarm.check()
    shares, name = sorted(hand[1]), f"mixed-{unit}"
    with alarm.guard():
        documents = join_documents([share.documents() for share in shares])
        saving.save(documents, name, path := saving.path(name))
    split = shares[0].spill.split
    yield 0, Spill(Position(unit), split, path, len(documents), int(documents.offsets[-1]))


def pack_unit(
    unit: tuple[str, Iterable[Any]], link: Link, alarm: Alarm, finished: frozenset[int]
) -> Iterator[Batch]:
    step, shares = cast(Pack, link.step), list(unit[1])
    alarm.check()
    with alarm.guard():
        if isinstance(first := shares[0], Spill):
            if first.position.unit not in finished:
                yield load_batch(first.ledger)
        elif (number := int(unit[0])) not in finished:
            read = [read_stretch(s.spill.path, s.start, s.stop, step.whole) for s in sorted(shares)]
            documents, split = join_documents([each for each, _ in read]), first.spill.split
            parts = step.apply(documents, int(read[0][1]), split, number)
            whole = Batch(pa.record_batch({}), Origin.of(), Ledger(), split, Position(number))
            yield from link.account(parts, whole, divides=True)
