"""From input files to batches: plan, scan, read."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import apache_beam as beam

from recordmill.core.batch import Batch, Position, empty_batch, joined, marking_last, numbered
from recordmill.core.ledger import Ledger
from recordmill.core.source import Scanned, Source, Unit
from recordmill.transforms.inputs import Inputs, check_unchanged
from recordmill.transforms.plumbing import Spread, each, each_batch
from recordmill.transforms.watch import Stopped, Watch

Numbered = tuple[int, Any]


@dataclass
class PlanUnits(beam.PTransform):
    """Give every `Unit` of the input, ready to read and spread among the workers."""

    source: Source
    inputs: Inputs
    watch: Watch
    finished: frozenset[int] = field(default_factory=frozenset)

    def expand(self, begin: Any) -> beam.PCollection:
        units = (
            begin | beam.Impulse() | "Plan" >> each(plan, self.source, self.inputs, output=Numbered)
        )
        if self.inputs.needs_scan:
            units = (
                units
                | "SpreadScans" >> Spread()
                | "Scan" >> each(scan, self.source, self.watch, output=tuple[bytes, Any])
                | "ByFile" >> beam.GroupByKey()
                | "Align" >> each(align, self.source, output=Numbered)
            )
        if self.finished:
            units |= "SkipFinished" >> each(unless_finished, self.finished, output=Numbered)
        return units | Spread()


@dataclass
class ReadUnits(beam.PTransform):
    source: Source
    watch: Watch

    def expand(self, units: beam.PCollection) -> beam.PCollection:
        return units | "Read" >> each_batch(read_unit, self.source, self.watch)


def plan(_: Any, source: Source, inputs: Inputs) -> Iterator[Numbered]:
    for number, (spans, is_last) in enumerate(marking_last(source.plan(inputs.load().files))):
        yield number, Unit(number, spans, 0 if is_last else number + 1)


def scan(unit: Unit, source: Scanned, watch: Watch) -> Iterator[tuple[bytes, Any]]:
    span = unit.spans[0]
    watch.advance(0)
    with reading(unit, watch):
        found = None if span.is_whole else source.scan(span)
    yield os.fsencode(span.file.path), (unit, found)


def align(group: tuple[bytes, Iterable[Any]], source: Scanned) -> Iterator[Numbered]:
    scanned = sorted(group[1], key=lambda pair: pair[0].number)
    units = [unit for unit, _ in scanned]
    if not units[0].spans[0].is_whole:
        spans = source.align([(unit.spans[0], found) for unit, found in scanned])
        # A row that covers a whole range leaves fewer spans than units.
        *kept, last = (unit._replace(spans=(s,)) for unit, s in zip(units, spans, strict=False))
        units = [*kept, last._replace(next_number=units[-1].next_number)]
    return ((unit.number, unit) for unit in units)


def unless_finished(pair: Numbered, finished: frozenset[int]) -> list[Numbered]:
    return [] if pair[0] in finished else [pair]


@contextmanager
def reading(unit: Unit, watch: Watch) -> Iterator[None]:
    """A file that changed is the likelier cause of any error, and spoils a read that gave none."""
    with watch.guard():
        try:
            yield
        except Exception as error:
            if not isinstance(error, Stopped):
                check_files(unit)
            raise
        check_files(unit)


def check_files(unit: Unit) -> None:
    for file in dict.fromkeys(span.file for span in unit.spans):
        check_unchanged(file)


def read_unit(unit: Unit, source: Source, watch: Watch) -> Iterator[Batch]:
    """`numbered` holds each batch until the next is read, so the last follows the final check."""
    watch.advance(0)
    for batch in numbered(
        batches_of(unit, source, watch), Position(unit.number, next_unit=unit.next_number)
    ):
        watch.advance(batch.ledger.bytes_read)
        yield replace(batch, split=unit.split)


def batches_of(unit: Unit, source: Source, watch: Watch) -> Iterator[Batch]:
    """At least one batch, with those of small files put together."""
    held: list[Batch] = []
    size, has_yielded = 0, False
    with reading(unit, watch):
        for batch in source.read(unit):
            held.append(batch)
            size += source.unit_bytes if len(unit.spans) == 1 else batch.rows.nbytes
            if size >= source.unit_bytes:
                yield joined(held)
                held, size, has_yielded = [], 0, True
        if held or not has_yielded:
            yield joined(held or [empty_batch(source.reading.features, Ledger())])
