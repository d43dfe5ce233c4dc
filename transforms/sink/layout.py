"""Which records of which pieces go to each shard. All of it follows from the receipts."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from recordmill.records.encode import Records
from recordmill.transforms.sink.options import DEFAULT_SHARD_BYTES, Writing
from recordmill.transforms.sink.pieces import Piece, Receipt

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


@dataclass(frozen=True)
class Series:
    """The shards that share out a run of records: a whole split, or one input file."""

    prefix: str
    ending: str
    records: int
    shards: int
    rounds: int = 0  # of each shard, when shuffling
    is_numbered: bool = True

    def path(self, shard: int) -> str:
        number = f"-{shard:05d}-of-{self.shards:05d}" if self.is_numbered else ""
        return f"{self.prefix}{number}{self.ending}"


class Placement(NamedTuple):
    series: Series
    piece: Piece
    first: int


def long_name(path: str) -> str:
    """`day=3/part-0.csv` as `day=3,part-0.csv`, since every partition has a file of that name."""
    *folders, name = path.split("/")
    partitions = [*takewhile(lambda folder: "=" in folder, reversed(folders))]
    return ",".join([*reversed(partitions), name])


def shard_prefixes(receipts: Sequence[Receipt]) -> dict[tuple[str, str], str]:
    """By split and file, in input order: where its records go if each file has its own shard."""
    names = {
        (each.split, each.file): posixpath.basename(each.file) for each in receipts if each.records
    }
    counts = Counter((split, name) for (split, _), name in names.items())
    repeating = {split for (split, _), count in counts.items() if count > 1}
    return {
        (split, file): f"{split}/{long_name(file) if split in repeating else name}"
        for (split, file), name in names.items()
    }


def lay_out(
    receipts: Sequence[Receipt], writing: Writing, folder: str, round_bytes: int = ROUND_BYTES
) -> Iterator[Placement]:
    """Place each piece that has records. `receipts` are in input order."""
    groups, prefixes = defaultdict(list), shard_prefixes(receipts) if writing.shard_by else {}
    for receipt in receipts:
        if receipt.records:
            prefix = prefixes.get((receipt.split, receipt.file), f"{receipt.split}/part")
            groups[prefix].append(receipt.piece(folder))
    ending = ".tfrecord" + ".gz" * (writing.compression == "gzip")
    for prefix, pieces in groups.items():
        records = sum(piece.records for piece in pieces)
        size = sum(piece.record_bytes for piece in pieces)
        by_size = -(-size // (writing.shard_size or DEFAULT_SHARD_BYTES))
        shards = 1 if writing.shard_by else min(writing.num_shards or by_size, records)
        rounds = -(-size // (shards * round_bytes)) if writing.shuffle else 0
        series, first = Series(prefix, ending, records, shards, rounds, not writing.shard_by), 0
        for piece in pieces:
            yield Placement(series, piece, first)
            first += piece.records


def cut(placement: Placement) -> Iterator[tuple[str, Slice]]:
    """The slices of a piece, each with the path of its shard."""
    return deal_slices(*placement) if placement.series.rounds else in_order(*placement)


def in_order(series: Series, piece: Piece, first: int) -> Iterator[tuple[str, Slice]]:
    start = 0
    while start < piece.records:
        shard = (first + start) * series.shards // series.records
        next_shard_begins = -(-(shard + 1) * series.records // series.shards)
        stop = min(next_shard_begins - first, piece.records)
        yield series.path(shard), Slice(0, first, piece, start, stop)
        start = stop


def deal_slices(series: Series, piece: Piece, first: int) -> Iterator[tuple[str, Slice]]:
    """Share out a piece, which was staged in random order, as cards are dealt.

    Each round of each shard gets as many records as a deal one at a time would give it, so sizes
    are even and known, but takes them as one run, so that they are read at once.
    """
    hands = series.shards * series.rounds
    each, extra = divmod(piece.records, hands)
    start = 0
    for turn in range(min(hands, piece.records)):
        round_number, shard = divmod((first + turn) % hands, series.shards)
        stop = start + each + (turn < extra)
        yield series.path(shard), Slice(round_number, first, piece, start, stop)
        start = stop
