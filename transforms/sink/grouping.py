"""Bringing the slices of each shard together."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import apache_beam as beam

from recordmill.transforms.plumbing import Spread, flat_map
from recordmill.transforms.signals import Alarm
from recordmill.transforms.sink.layout import Placement, Slice, cut
from recordmill.transforms.sink.relay import bucket_slices, relay

Keyed = tuple[str, Any]


@dataclass
class GroupSlices(beam.PTransform):
    """From placed pieces to (shard path, slices).

    A shuffle cuts pieces small. With `moves_data`, the runner's GroupByKey carries those slices.
    The local runner groups in memory, so it is given only references, and its relays are staged in
    `folder`.
    """

    moves_data: bool
    has_relays: bool
    folder: str
    alarm: Alarm

    def expand(self, placements: beam.PCollection) -> beam.PCollection:
        if self.moves_data:
            placements = (
                placements | "Number" >> flat_map(numbered, output=tuple[int, Any]) | Spread()
            )
        if self.has_relays:
            folder = None if self.moves_data else self.folder
            slices = (
                placements
                | "CutForRelays" >> flat_map(cut_for_relays, self.moves_data, output=Keyed)
                | "ByRelay" >> beam.GroupByKey()
                | "Relay" >> flat_map(pass_on, folder, self.alarm, output=Keyed)
            )
        else:
            slices = placements | "Cut" >> flat_map(cut_slices, self.moves_data, output=Keyed)
        return slices | "ByShard" >> beam.GroupByKey()


def numbered(placement: Placement) -> Iterator[tuple[int, Placement]]:
    yield placement.first, placement


def cut_slices(placement: Placement, with_data: bool) -> Iterator[tuple[str, Slice]]:
    return filled(placement, cut(placement)) if with_data else cut(placement)


def filled(placement: Placement, slices: Iterable[Keyed]) -> Iterator[tuple[str, Slice]]:
    whole = placement.piece.read_records(placement.piece.read_ends(0, placement.piece.records))
    return ((key, part.holding(whole)) for key, part in slices)


def cut_for_relays(placement: Placement, with_data: bool) -> Iterator[Keyed]:
    """A piece of a series that is too small for relays passes through as it is."""
    if not placement.series.bucket_hands:
        yield placement.piece.name, placement
        return
    slices = bucket_slices(placement)
    for key, part in filled(placement, slices) if with_data else slices:
        yield key, (placement.series, part)


def pass_on(group: Keyed, folder: str | None, alarm: Alarm) -> Iterator[tuple[str, Slice]]:
    alarm.check()
    first = next(values := iter(group[1]))
    with alarm.guard():
        if isinstance(first, Placement):
            yield from cut_slices(first, not folder)
        else:
            yield from relay(first[0], (part for _, part in chain([first], values)), folder)
