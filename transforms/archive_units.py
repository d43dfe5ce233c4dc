"""Fitting a source's units to the archives that hold their files."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from recordmill.core.source import Source, Span, Unit, gather_small_files
from recordmill.schemas.errors import DataError
from recordmill.storage import files
from recordmill.storage.listing import InputFile
from recordmill.storage.protocol import FileInfo, Storage
from recordmill.storage.with_archives import Files, place_in_archive

if TYPE_CHECKING:
    from recordmill.storage.archives.members import Place

Spans = tuple[Span, ...]
# Decompressing is quicker than converting, so a few workers gain by each skipping to its own run.
RUNS = 4
MAX_FILES_A_RUN = 100_000  # since a runner limits the size of an element
MOST_COMPANIONS = 8  # of one file


class Members(NamedTuple):
    """What a unit says of its files in archives, so that no worker has to list those."""

    archives: frozenset[FileInfo]
    places: Mapping[str, "Place"]
    companions: Mapping[str, "Place"]  # what will likely be read along with those, in order
    cuts: Sequence[int]  # the source is given the spans between two of these at a time
    to_verify: Mapping[str, "Place"]  # zip members of which no earlier unit has a part


def with_members(
    source: Source, planned: Iterable[Spans], listed: Sequence[InputFile]
) -> Iterator[tuple[Spans, Members | None]]:
    """What lies in one compressed stream is put in its order, and in a few long units."""
    found = ((file.path, place_in_archive(source.storage, file.path)) for file in listed)
    places = {path: place for path, place in found if place}
    if not places or not (units := list(planned)):
        yield from ((spans, None) for spans in planned)
        return
    in_spans = {span.file.path for spans in units for span in spans}
    companions, runs = Companions(places, in_spans), list(runs_of(source, units, places))
    unverified = {path for path, place in places.items() if place.member.entry}
    # A source may read other members in ranges too, such as the second array of a table.
    claimed = in_spans.union(*map(companions.of, in_spans))
    unclaimed = sorted(path for path in unverified - claimed if not places[path].stream)
    for number, run in enumerate(runs):
        spans = tuple(span for part in run for span in part)
        own = {span.file.path: places[span.file.path] for span in spans if span.file.path in places}
        others = {path: places[path] for span in spans for path in companions.of(span.file.path)}
        first_met = [*(path for path in own if path in unverified), *unclaimed[number :: len(runs)]]
        if source.reading.options.limit:  # verifying would read what the job leaves unread
            first_met = [s.file.path for s in spans if s.is_whole and not s.end_line]
            first_met = [path for path in first_met if path in unverified]
        to_verify = {path: places[path] for path in first_met}
        unverified.difference_update(own)
        archives = frozenset(
            p.archive.file for some in (own, others, to_verify) for p in some.values()
        )
        cuts = [0, *accumulate(map(len, run))]
        yield spans, Members(archives, own, others, cuts, to_verify) if archives else None


class Companions:
    """Members that no span has, by a file of their name: `1.xml` or a mask `1.png` for `1.jpg`."""

    def __init__(self, places: Mapping[str, "Place"], in_spans: Collection[str]) -> None:
        self.by_folder, self.by_name = defaultdict(list), defaultdict(list)
        for path in places:
            if path not in in_spans:
                self.by_folder[folder_and_stem(path)].append(path)
                self.by_name[folder_and_stem(path)[1]].append(path)

    def of(self, path: str) -> list[str]:
        key = folder_and_stem(path)
        found = self.by_name.get(key[1], [])
        return (
            found
            if len(found) <= MOST_COMPANIONS
            else self.by_folder.get(key, [])[:MOST_COMPANIONS]
        )


def folder_and_stem(path: str) -> tuple[str, str]:
    folder, _, name = path.rpartition("/")
    return folder, name.partition(".")[0]


def runs_of(
    source: Source, units: Sequence[Spans], places: Mapping[str, "Place"]
) -> Iterator[Sequence[Spans]]:
    """A stream's runs take the place of its first span."""

    def stream_of(span: Span) -> Any:
        place = places.get(span.file.path)
        is_shared = place and place.stream and (place.archive.compression or not span.is_whole)
        return (place.stream, span.file.split) if place and is_shared else None

    streams = defaultdict(list)
    for span in (span for spans in units for span in spans):
        streams[stream_of(span)].append(span)
    streams.pop(None, None)
    total, most_spans = sum(map(size_of, streams.values())), max(map(len, units))

    def runs_in(stream: list[Span]) -> Iterator[Sequence[Spans]]:
        stream.sort(key=lambda span: places[span.file.path].member.offset)
        parts = list(parts_of(source, stream, most_spans, units[0][0]))
        by_size = round(RUNS * size_of(stream) / max(total, 1))
        count = max(by_size, len(stream) // MAX_FILES_A_RUN + 1)
        cuts = sorted({len(parts) * index // count for index in range(count + 1)})
        return (parts[start:stop] for start, stop in pairwise(cuts))

    for spans in units:
        others: list[Span] = []
        for span in spans:
            if not (stream := stream_of(span)):
                others.append(span)
            elif stream in streams:
                yield from [[tuple(others)]] * bool(others)
                yield from runs_in(streams.pop(stream))
                others = []
        yield from [[tuple(others)]] * bool(others)


def size_of(spans: Sequence[Span]) -> int:
    return sum(span.stop - span.start for span in spans)


def parts_of(source: Source, spans: list[Span], most: int, first: Span) -> Iterator[Spans]:
    """Like the source's own units. Its `first` span still begins one, as it may carry counts."""
    for part in gather_small_files(source, spans):
        cuts = {*range(0, len(part), most), *(n for n, span in enumerate(part) if span is first)}
        yield from (part[start:stop] for start, stop in pairwise([*sorted(cuts), len(part)]))


def divided(unit: Unit) -> Iterator[Unit]:
    """The units that a source reads in place of a long one."""
    if not (members := unit.members):
        yield unit
        return
    for start, stop in pairwise(members.cuts):
        # Verifying goes on from where reading has come to, so it waits for the last part.
        own = members if stop == len(unit.spans) else members._replace(to_verify={})
        yield unit._replace(spans=unit.spans[start:stop], members=own)


def expect_members(unit: Unit, storage: Storage) -> None:
    if members := unit.members:
        cast(Files, storage).archives.expect(members.places, members.companions)


def verify_members(unit: Unit, storage: Storage) -> None:
    for path, place in unit.members.to_verify.items() if unit.members else ():
        cast(Files, storage).archives.in_order.verify(path, place)


def check_archives(unit: Unit) -> None:
    for file in sorted(unit.members.archives) if unit.members else ():
        if (now := files.info(file.path)) != file:
            raise DataError(
                f"{file.path} {'changed' if now else 'vanished'} while the job was running. "
                "Nothing was written. Run again once the input is complete."
            )
