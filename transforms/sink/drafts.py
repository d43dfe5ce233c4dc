"""Writing each record once: a local job puts it where its shard is expected to have it.

Shards are even, so their bounds follow from totals that are known only at the end. They are
foreseen from the input's rows and the size of the first records. A draft that turns out to have the
bounds of a shard becomes that shard. From any other, the records are copied as from a piece.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np

from recordmill.core.batch import Batch, Position, next_parts
from recordmill.core.source import Source, Span, Unit
from recordmill.schemas.errors import RecordmillError
from recordmill.storage.in_place import Extent
from recordmill.transforms.plumbing import flat_map
from recordmill.transforms.signals import LauncherState
from recordmill.transforms.sink.layout import ROUND_BYTES, Amount, Series, series_for
from recordmill.transforms.sink.options import Writing
from recordmill.transforms.sink.pieces import Piece, Receipt, draft_name
from recordmill.transforms.sink.scale import Scale

PATIENCE = 0.1  # seconds that a batch waits for those before it to be measured
FEW_EARLY, MOST_EARLY = 4, 256
NO_RECORDS = np.zeros(1, np.int64)
Turn = tuple[int, tuple[int, ...]]


class Room(NamedTuple):
    """Where records [start, stop) of a batch are to go."""

    draft: str
    offset: int
    start: int
    stop: int


class Drafts(LauncherState):
    """Gives out room in input order. Room for a batch that came early is filled at the end."""

    def __init__(self, writing: Writing) -> None:
        super().__init__(writing)
        self.writing, self.changed = writing, threading.Condition(self.lock)
        self.rows: dict[str, int] = {}  # of each split; none, once the forecast has failed
        self.series: dict[str, Series] = {}
        self.given, self.sizes = defaultdict[str, Amount](Amount), Counter[str]()
        self.due: Turn = 0, ()
        self.early: dict[Turn, tuple[Position, str, np.ndarray]] = {}
        self.kept: dict[Turn, tuple[Position, str, Piece]] = {}
        self.taken = defaultdict[str, list[Extent]](list)

    def keep(self, receipt: Receipt, folder: str) -> None:
        """A batch of an earlier run takes its turn too, so later ones go where they would have."""
        self.kept[turn_of(receipt.position)] = (
            receipt.position,
            receipt.split,
            receipt.piece(folder),
        )
        for extent in receipt.extents:
            self.taken[extent.name].append(extent)

    def reserve(self, batch: Batch, ends: np.ndarray) -> list[Room]:
        """Every batch is announced here, with its records' offsets. It may get no room."""
        ledger, turn = batch.ledger, turn_of(batch.position)
        with self.changed:
            if ledger.rejects or ledger.dropped or len(self.early) > MOST_EARLY:
                self.rows = {}
            # If a long unit waited for another, only one worker would read at a time.
            is_near = turn[0] == self.due[0] or (all(batch.position.last) and not turn[1])
            if is_near and len(self.early) < FEW_EARLY:
                self.changed.wait_for(lambda: self.due == turn or not self.rows, PATIENCE)
            if self.rows:
                self.early[turn] = batch.position, batch.split, ends
            own = self.advance(turn)
            if any(self.is_taken(room, int(ends[room.stop] - ends[room.start])) for room in own):
                self.rows, own = {}, []
            self.changed.notify_all()
        return own

    def advance(self, turn: Turn | None = None) -> list[Room]:
        """Make room for each batch whose turn has come, and give that of one of them."""
        own = list[Room]()
        while self.rows and ((due := self.due) in self.early or due in self.kept):
            is_new = due in self.early
            position, split, ends = self.early.pop(due) if is_new else self.measure_kept(due)
            rooms = self.make_room(split, ends) if len(ends) > 1 else []
            own, self.due = rooms if due == turn else own, turn_after(position)
        return own

    def measure_kept(self, turn: Turn) -> tuple[Position, str, np.ndarray]:
        position, split, piece = self.kept.pop(turn)
        return position, split, piece.read_ends(0, piece.records) if piece.records else NO_RECORDS

    def is_taken(self, room: Room, size: int) -> bool:
        """By kept records, as when a step that is said to be resumable gives longer ones now."""
        return any(-size < room.offset - each.offset < each.size for each in self.taken[room.draft])

    def make_room(self, split: str, ends: np.ndarray) -> list[Room]:
        first, rows = self.given[split].records, self.rows.get(split, 0)
        given = self.given[split] = self.given[split] + Amount(len(ends) - 1, int(ends[-1]))
        likely = Amount(rows, given.size * rows // given.records)
        series = series_for(split, likely, self.writing, Scale(), ROUND_BYTES) if rows else None
        if not series or given.records > rows or self.series.setdefault(split, series) != series:
            self.rows = {}
            return []
        rooms = []
        for shard, start, stop in series.runs(first, len(ends) - 1):
            name = draft_name(split, series.first_of(shard), series.first_of(shard + 1))
            rooms.append(Room(name, self.sizes[name], start, stop))
            self.sizes[name] += int(ends[stop] - ends[start])
        return rooms


def turn_of(position: Position) -> Turn:
    """The same for a batch and for its first part."""
    parts = position.parts
    while parts and not parts[-1]:
        parts = parts[:-1]
    return position.unit, parts


def turn_after(position: Position) -> Turn:
    parts = next_parts(position)
    return (position.unit, parts) if parts else (position.next_unit or -1, ())


@dataclass
class Foresee(beam.PTransform):
    """Tell the drafts how many rows to expect, and put the units in the order of their turns."""

    source: Source
    drafts: Drafts

    def expand(self, units: beam.PCollection) -> beam.PCollection:
        return (
            units
            | "Together" >> flat_map(under_one_key, output=tuple[int, Any])
            | beam.GroupByKey()
            | "Count" >> flat_map(foresee, self.source, self.drafts, output=tuple[int, Any])
        )


def under_one_key(numbered: tuple[int, Unit]) -> Iterator[tuple[int, Unit]]:
    yield 0, numbered[1]


def foresee(
    group: tuple[int, Iterable[Unit]], source: Source, drafts: Drafts
) -> Iterator[tuple[int, Unit]]:
    units = sorted(group[1], key=lambda unit: unit.number)
    drafts.rows = expected_rows(units, source)
    drafts.advance()
    return ((unit.number, unit) for unit in units)


def expected_rows(units: Sequence[Unit], source: Source) -> dict[str, int]:
    spans = defaultdict[str, list[Span]](list)
    for unit in units:
        spans[unit.split] += unit.spans
    try:
        rows = {split: source.expected_rows(own) for split, own in spans.items()}
    except (RecordmillError, OSError):  # reading will say what is wrong
        return {}
    return {split: count for split, count in rows.items() if count}
