"""A large shuffle in two levels, which gives each round of each shard what one level would.

Dealing every piece straight to every hand takes pieces x hands slices. Here a piece is cut only
among buckets of hands. A relay gathers what some pieces give one bucket, and deals that out.
"""

import uuid
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from recordmill.records.arrange import taken
from recordmill.storage.checksums import write_file
from recordmill.transforms.sink.layout import Placement, Series, Slice
from recordmill.transforms.sink.mixing import pooled
from recordmill.transforms.sink.pieces import RELAY, Piece


def bucket_slices(placement: Placement) -> Iterator[tuple[str, Slice]]:
    """The runs of a piece that are dealt to each bucket, with the name of their relay."""
    series, piece, first, offset = placement
    each, extra = divmod(piece.records, series.hands)
    turn, turns = 0, min(series.hands, piece.records)
    while turn < turns:
        hand = (first + turn) % series.hands
        bucket, within = divmod(hand, series.bucket_hands)
        stop = min(turn + series.bucket_hands - within, turn + series.hands - hand, turns)
        start, end = (at * each + min(at, extra) for at in (turn, stop))
        yield (
            f"{series.prefix} {bucket} {offset // series.relay_span}",
            Slice(0, first, piece, start, end),
        )
        turn = stop


def hands_of(series: Series, part: Slice) -> np.ndarray:
    """The hand that `deal_slices` gives each record of a slice."""
    each, extra = divmod(part.piece.records, series.hands)
    records = np.arange(part.start, part.stop)
    turns = np.maximum(records // (each + 1), (records - extra) // each) if each else records
    return (part.first % series.hands + turns) % series.hands


def relay(
    series: Series, slices: Iterable[Slice], folder: str | None
) -> Iterator[tuple[str, Slice]]:
    """A slice for each hand. Its records are staged in `folder`, or with none go along with it."""
    parts = sorted(slices, key=lambda part: (part.first, part.start))
    first, hands = parts[0].first, np.concatenate([hands_of(series, part) for part in parts])
    records = taken(pooled(parts), order := hands.argsort(kind="stable"))
    piece = Piece(f"{folder}/{uuid.uuid4().hex}{RELAY}", len(order), len(records.data), False)
    if folder:
        write_file(piece.path, [records.data, records.ends.view(np.uint8)])
    dealt, starts = np.unique(hands[order], return_index=True)
    runs = pairwise([*starts.tolist(), len(order)])
    for hand, (start, stop) in zip(dealt.tolist(), runs, strict=True):
        round_number, shard = divmod(hand, series.shards)
        part = Slice(round_number, first, piece, start, stop)
        yield series.path(shard), part if folder else part.holding(records)
