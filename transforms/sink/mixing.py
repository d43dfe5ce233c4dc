"""The end of a shuffle: each round of a shard is gathered in memory, and put in random order."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from recordmill.core.ragged import scratch
from recordmill.records.arrange import Reordered, random_order
from recordmill.records.encode import Records
from recordmill.transforms.sink.layout import Slice
from recordmill.transforms.sink.pieces import RELAY, cut_into_chunks
from recordmill.transforms.sink.pool import PieceUses
from recordmill.transforms.sink.write_piece import seed_for


def shuffled(
    path: str, slices: Iterable[Slice], seed: int, uses: PieceUses | None
) -> Iterator[Records]:
    for number, chosen in in_rounds(slices):
        relayed = [part for part in chosen if uses and part.piece.path.endswith(RELAY)]
        pool, name = pooled(chosen), f"{path} {number}"
        while uses and relayed:  # a run that resumes makes its own
            uses.release(relayed.pop(), name)
        mixed = Reordered(pool, random_order(len(pool.ends) - 1, seed_for(seed, name)))
        for start, stop in cut_into_chunks(mixed.ends):
            yield Records(mixed.write(start, stop), mixed.ends[start : stop + 1])
        del pool, mixed


def in_rounds(slices: Iterable[Slice]) -> Iterator[tuple[int, list[Slice]]]:
    """Slices that hold records are gone through again for each round, so that few are in memory."""
    rounds, has_records = defaultdict[int, list[Slice]](list), False
    for part in slices:
        has_records = has_records or bool(part.records)
        rounds[part.round] += [] if has_records else [part]
    for number in sorted(rounds):
        own = (part for part in slices if part.round == number) if has_records else rounds[number]
        yield number, sorted(own, key=lambda part: part.first)


def pooled(parts: list[Slice]) -> Records:
    """One run of records. The list is emptied, so that what a slice holds is let go of early."""
    own_ends = [p.records.ends if p.records else p.piece.read_ends(p.start, p.stop) for p in parts]
    sizes = np.concatenate([[0], *map(np.diff, own_ends)])
    pool, at = Records(scratch(sizes.sum(), np.uint8), np.cumsum(sizes)), 0
    parts.reverse()
    for ends in own_ends:
        part, room = parts.pop(), pool.data[at : at + ends[-1] - ends[0]]
        if part.records:
            room[:] = part.records.data
        else:
            part.piece.read_into(int(ends[0]), room)
        at += len(room)
    return pool
