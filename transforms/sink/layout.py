"""Which records of which pieces go to each shard. All of it follows from their sizes."""

import math
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NamedTuple

from recordmill.records.encode import Records
from recordmill.transforms.sink.options import DEFAULT_SHARD_BYTES, Writing
from recordmill.transforms.sink.pieces import Piece
from recordmill.transforms.sink.scale import Scale

# The most that a shuffle holds in memory for one worker. A larger shard is several such rounds.
ROUND_BYTES = 160_000_000


class Slice(NamedTuple):
    """Records [start, stop) of a piece. Slices sort into the order in which they are written."""

    round: int
    first: int  # the number, within its split, of the piece's first record
    piece: Piece
    start: int
    stop: int
    records: Records | None = None  # set when the runner itself moves the data

    def holding(self, whole: Records) -> "Slice":
        """With its records, given those of the whole piece."""
        return self._replace(records=run_of(whole, self.start, self.stop))


def run_of(whole: Records, start: int, stop: int) -> Records:
    ends = whole.ends[start : stop + 1]
    return Records(whole.data[ends[0] : ends[-1]], ends - ends[0])


@dataclass(frozen=True)
class Series:
    """The shards that share out a run of records: a whole split, or one input file."""

    prefix: str
    ending: str
    records: int
    shards: int
    rounds: int = 0  # of each shard, when shuffling
    is_numbered: bool = True
    # A shuffle in two levels first gathers, for a bucket of hands, what a span of bytes deals it.
    bucket_hands: int = 0
    relay_span: int = 0

    @property
    def hands(self) -> int:
        return self.shards * self.rounds

    def first_of(self, shard: int) -> int:
        """The number of its first record, without a shuffle."""
        return -(-shard * self.records // self.shards)

    def runs(self, first: int, count: int) -> Iterator[tuple[int, int, int]]:
        """Each shard that has some of `count` records from `first` on, with its run of them."""
        start = 0
        while start < count:
            shard = (first + start) * self.shards // self.records
            stop = min(self.first_of(shard + 1) - first, count)
            yield shard, start, stop
            start = stop

    def path(self, shard: int) -> str:
        number = f"-{shard:05d}-of-{self.shards:05d}" if self.is_numbered else ""
        return f"{self.prefix}{number}{self.ending}"


class Placement(NamedTuple):
    series: Series
    piece: Piece
    first: int
    offset: int  # the bytes of the series' earlier pieces


@dataclass(frozen=True, slots=True)
class Amount:
    records: int = 0
    size: int = 0
    pieces: int = 0

    def __add__(self, more: "Amount") -> "Amount":
        return Amount(self.records + more.records, self.size + more.size, self.pieces + more.pieces)


Origin = tuple[str, str]  # a split, and a file if each file has its own shard
Starts = dict[Origin, tuple[Series, Amount]]  # with what the series has before a run


def long_name(path: str) -> str:
    """`day=3/part-0.csv` as `day=3,part-0.csv`, since every partition has a file of that name."""
    *folders, name = path.split("/")
    partitions = [*takewhile(lambda folder: "=" in folder, reversed(folders))]
    return ",".join([*reversed(partitions), name])


def shard_prefixes(origins: Iterable[Origin]) -> dict[Origin, str]:
    """In input order: where the records of each split and file go, if each has its own shard."""
    names = {(split, file): posixpath.basename(file) for split, file in origins}
    counts = Counter((split, name) for (split, _), name in names.items())
    repeating = {split for (split, _), count in counts.items() if count > 1}
    return {
        (split, file): f"{split}/{long_name(file) if split in repeating else name}"
        for (split, file), name in names.items()
    }


def amounts_of(pieces: Iterable[tuple[Origin, Piece]]) -> dict[Origin, Amount]:
    amounts = defaultdict[Origin, Amount](Amount)
    for origin, piece in pieces:
        amounts[origin] += Amount(piece.records, piece.record_bytes, 1)
    return dict(amounts)


def plan_series(
    runs: Sequence[Mapping[Origin, Amount]],
    writing: Writing,
    scale: Scale,
    round_bytes: int = ROUND_BYTES,
) -> Iterator[Starts]:
    """Where each of these consecutive runs of pieces begins."""
    origins = dict.fromkeys(origin for run in runs for origin in run)
    prefixes = shard_prefixes(origins) if writing.shard_by else {o: f"{o[0]}/part" for o in origins}
    totals, before = defaultdict[str, Amount](Amount), defaultdict[str, Amount](Amount)
    for origin, amount in (each for run in runs for each in run.items()):
        totals[prefixes[origin]] += amount
    series = {p: series_for(p, total, writing, scale, round_bytes) for p, total in totals.items()}
    for run in runs:
        starts = {}
        for origin, amount in run.items():
            starts[origin] = series[prefix := prefixes[origin]], before[prefix]
            before[prefix] += amount
        yield starts


def series_for(
    prefix: str, total: Amount, writing: Writing, scale: Scale, round_bytes: int
) -> Series:
    ending = ".tfrecord" + ".gz" * (writing.compression == "gzip")
    by_size = -(-total.size // (writing.shard_size or DEFAULT_SHARD_BYTES))
    shards = 1 if writing.shard_by else min(writing.num_shards or by_size, total.records)
    rounds = -(-total.size // (shards * round_bytes)) if writing.shuffle else 0
    series = Series(prefix, ending, total.records, shards, rounds, not writing.shard_by)
    if (
        not scale.relay_bytes
        or min(total.pieces * series.hands, total.records) <= scale.most_slices
    ):
        return series
    # This makes the slices of the two levels equally many, and so their sum the least.
    buckets = math.ceil(math.sqrt(series.hands * total.size / total.pieces / scale.relay_bytes))
    width = -(-series.hands // buckets)
    return replace(series, bucket_hands=width, relay_span=scale.relay_bytes * series.hands // width)


def place(pieces: Iterable[tuple[Origin, Piece]], starts: Starts) -> Iterator[Placement]:
    """`pieces` are one run, in input order."""
    by_origin = defaultdict[Origin, list[Piece]](list)
    for origin, piece in pieces:
        by_origin[origin].append(piece)
    for origin, own in by_origin.items():
        series, before = starts[origin]
        first, offset = before.records, before.size
        for piece in own:
            yield Placement(series, piece, first, offset)
            first, offset = first + piece.records, offset + piece.record_bytes


def cut(placement: Placement) -> Iterator[tuple[str, Slice]]:
    """The slices of a piece, each with the path of its shard."""
    series, piece, first, _ = placement
    return (deal_slices if series.rounds else in_order)(series, piece, first)


def in_order(series: Series, piece: Piece, first: int) -> Iterator[tuple[str, Slice]]:
    for shard, start, stop in series.runs(first, piece.records):
        yield series.path(shard), Slice(0, first, piece, start, stop)


def deal_slices(series: Series, piece: Piece, first: int) -> Iterator[tuple[str, Slice]]:
    """Share out a piece, which was staged in random order, as cards are dealt.

    Each round of each shard gets as many records as a deal one at a time would give it, so sizes
    are even and known, but takes them as one run, so that they are read at once.
    """
    for hand, start, stop in dealt_runs(piece.records, series.hands, first):
        round_number, shard = divmod(hand, series.shards)
        yield series.path(shard), Slice(round_number, first, piece, start, stop)


def dealt_runs(count: int, hands: int, dealt: int) -> Iterator[tuple[int, int, int]]:
    """Each hand that gets some of `count` items, with its run of them, after `dealt` others."""
    (each, extra), start = divmod(count, hands), 0
    for turn in range(min(hands, count)):
        stop = start + each + (turn < extra)
        yield (dealt + turn) % hands, start, stop
        start = stop
