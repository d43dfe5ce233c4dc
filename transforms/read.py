"""From input files to batches: plan, scan, read, validate."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from recordmill.core import weights
from recordmill.core.batch import (
    SPLIT_KEY,
    Batch,
    Position,
    empty_batch,
    join_batches,
    mark_last,
    number_parts,
)
from recordmill.core.checks import validate_batch
from recordmill.core.ledger import Ledger
from recordmill.core.source import Scanned, Source, Streamed, Unit
from recordmill.schemas.feature import Features
from recordmill.transforms import archive_units
from recordmill.transforms.early_scans import EarlyScans
from recordmill.transforms.inputs import Inputs, check_unchanged
from recordmill.transforms.plumbing import Spread, flat_map, flat_map_batches
from recordmill.transforms.signals import Alarm, Progress, Stopped
from recordmill.transforms.streams import Done, Stream, StreamPool

Numbered = tuple[int, Any]


@dataclass
class PlanUnits(beam.PTransform):
    """Give every `Unit` of the input, with its number, ready to read."""

    source: Source
    inputs: Inputs
    alarm: Alarm
    early: EarlyScans = field(default_factory=EarlyScans)

    def expand(self, begin: Any) -> beam.PCollection:
        units = (
            begin
            | beam.Impulse()
            | "Plan" >> flat_map(plan, self.source, self.inputs, output=Numbered)
        )
        if self.inputs.needs_scan:
            arguments = self.source, self.alarm, self.early
            units = (
                units
                | "SpreadScans" >> Spread()
                | "Scan" >> flat_map(scan, *arguments, output=tuple[bytes, Any])
                | "ByFile" >> beam.GroupByKey()
                | "Align" >> flat_map(align, self.source, output=Numbered)
            )
        return units


@dataclass
class ReadUnits(beam.PTransform):
    """Give the batches of every planned unit but the `finished` ones.

    Of the streams that are `begun`, only the rest is given. With `is_local`, workers share streams.
    """

    source: Source
    alarm: Alarm = field(default_factory=Alarm)
    progress: Progress = field(default_factory=Progress)
    finished: frozenset[int] = frozenset()
    begun: Mapping[int, Done] = field(default_factory=dict)
    is_local: bool = False

    def expand(self, units: beam.PCollection) -> beam.PCollection:
        if self.finished:
            units |= "SkipFinished" >> flat_map(unless_finished, self.finished, output=Numbered)
        read = flat_map_batches(read_unit, self.source, self.alarm, self.progress, self.begun)
        if self.is_local and isinstance(self.source, Streamed):
            pool = StreamPool()
            arguments = pool, self.source, self.alarm, self.begun
            units |= "OfferStreams" >> flat_map(offer_stream, *arguments, output=Numbered)
            together = ReadTogether(pool, self.source, self.alarm, self.progress)
            read = beam.ParDo(together).with_output_types(Batch)
        return units | Spread() | "Read" >> read


@dataclass(eq=False)
class ReadTogether(beam.DoFn):
    """The local runner deals units out once, so a worker that has done its own helps the others."""

    pool: StreamPool
    source: Streamed
    alarm: Alarm
    progress: Progress

    def process(self, unit: Unit) -> Iterator[Batch]:
        if not self.source.is_stream(unit):
            yield from read_unit(unit, self.source, self.alarm, self.progress)
        elif stream := self.pool.join(unit.number):
            yield from self.read(stream)

    def finish_bundle(self) -> Iterator[Any]:
        while stream := self.pool.join():
            yield from map(GlobalWindows.windowed_value, self.read(stream))

    def read(self, stream: Stream) -> Iterator[Batch]:
        batches = read_stream(stream, self.source, self.alarm)
        yield from passed_on(batches, stream.unit, self.source, self.alarm, self.progress)
        self.pool.end(stream)


@dataclass
class ValidateRows(beam.PTransform):
    features: Features

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        return batches | "Check" >> flat_map_batches(check_batch, self.features)


def check_batch(batch: Batch, features: Features) -> Iterator[Batch]:
    yield validate_batch(batch, features)


def plan(_: Any, source: Source, inputs: Inputs) -> Iterator[Numbered]:
    listing = inputs.load()
    planned, unread = source.plan(listing.files), set(listing.unread)
    if limit := source.reading.options.limit:
        from recordmill.sources.first_rows import plan_first_rows

        planned = plan_first_rows(source, listing.files, limit)
    if unread:
        planned = filter(None, (tuple(s for s in u if s.file.path not in unread) for u in planned))
    fitted = archive_units.with_members(source, planned, listing.read_files)
    for number, ((spans, members), is_last) in enumerate(mark_last(fitted)):
        yield number, Unit(number, spans, 0 if is_last else number + 1, members)


def scan(
    unit: Unit, source: Scanned, alarm: Alarm, early: EarlyScans
) -> Iterator[tuple[bytes, Any]]:
    span = unit.spans[0]
    with guarded(unit, source, alarm, is_read_again=True):
        found = None if span.is_whole else early.scan(source, span)
    yield os.fsencode(span.file.path), (unit, found)


def align(group: tuple[bytes, Iterable[Any]], source: Scanned) -> Iterator[Numbered]:
    scanned = sorted(group[1], key=lambda pair: pair[0].number)
    units = [unit for unit, _ in scanned]
    if not units[0].spans[0].is_whole:
        archive_units.expect_members(units[0], source.storage)
        spans = source.align([(unit.spans[0], found) for unit, found in scanned])
        # A row that covers a whole range leaves fewer spans than units.
        *kept, last = (unit._replace(spans=(s,)) for unit, s in zip(units, spans, strict=False))
        units = [*kept, last._replace(next_number=units[-1].next_number)]
    return ((unit.number, unit) for unit in units)


def unless_finished(pair: Numbered, finished: frozenset[int]) -> list[Numbered]:
    return [] if pair[0] in finished else [pair]


def offer_stream(
    pair: Numbered, pool: StreamPool, source: Streamed, alarm: Alarm, begun: Mapping[int, Done]
) -> Iterator[Numbered]:
    if source.is_stream(unit := pair[1]):
        pool.add(Stream(unit, source, alarm, begun.get(unit.number, Done())))
    yield pair


@contextmanager
def guarded(
    unit: Unit, source: Source, alarm: Alarm, is_read_again: bool = False
) -> Iterator[None]:
    """A file that changed is the likelier cause of any error, and spoils a read that gave none."""
    alarm.check()
    archive_units.expect_members(unit, source.storage)
    with alarm.guard():
        try:
            yield
        except Exception as error:
            if not isinstance(error, Stopped):
                check_files(unit, source)
            raise
        if not is_read_again:
            check_files(unit, source)


def check_files(unit: Unit, source: Source) -> None:
    archive_units.check_archives(unit)
    for file in dict.fromkeys(span.file for span in unit.spans):
        check_unchanged(file, source.storage)


def read_unit(
    unit: Unit,
    source: Source,
    alarm: Alarm,
    progress: Progress,
    begun: Mapping[int, Done] | None = None,
) -> Iterator[Batch]:
    """Each batch is held until the next is read, so the last follows the final check."""
    if isinstance(source, Streamed) and source.is_stream(unit):
        stream = Stream(unit, source, alarm, (begun or {}).get(unit.number, Done()))
        batches = read_stream(stream, source, alarm)
    else:
        parts = archive_units.divided(unit)
        joined = chain.from_iterable(read_and_join(part, source, alarm) for part in parts)
        batches = number_parts(joined, Position(unit.number, next_unit=unit.next_number))
    return passed_on(batches, unit, source, alarm, progress)


def read_stream(stream: Stream, source: Source, alarm: Alarm) -> Iterator[Batch]:
    with guarded(stream.unit, source, alarm):
        for batch in stream:
            if batch.position.last[0]:
                check_files(stream.unit, source)
            yield batch


def passed_on(
    batches: Iterable[Batch], unit: Unit, source: Source, alarm: Alarm, progress: Progress
) -> Iterator[Batch]:
    keys = {n: each for n, each in source.reading.for_steps.items() if n.startswith(SPLIT_KEY)}
    for batch in batches:
        alarm.check()
        progress.advance(batch.ledger.bytes_read)
        yield replace(batch, split=unit.split, key_features=keys)


def read_and_join(unit: Unit, source: Source, alarm: Alarm) -> Iterator[Batch]:
    """At least one batch, with those of small files put together."""
    held: list[Batch] = []
    size, weight, has_yielded = 0, 0, False
    defaults, is_alone = weights.default_bytes(source.reading.features), len(unit.spans) == 1
    with guarded(unit, source, alarm):
        parts = (weights.divide_for_defaults(batch, defaults) for batch in source.read(unit))
        for batch in chain.from_iterable(parts):
            held.append(batch)
            size += source.unit_bytes if is_alone else batch.rows.nbytes
            weight += 0 if is_alone else weights.unseen_bytes(batch, defaults)
            if size >= source.unit_bytes or weight > weights.MAX_GRID_BYTES:
                yield join_batches(held)
                held, size, weight, has_yielded = [], 0, 0, True
        archive_units.verify_members(unit, source.storage)
        if held or not has_yielded:
            yield join_batches(held or [empty_batch(source.reading.features, Ledger())])
