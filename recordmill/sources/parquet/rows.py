"""Rows of a Parquet file in memory, and joining short reads into batches that are not too large."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from recordmill.core import weights


class Rows(NamedTuple):
    """`seconds` has INT96 columns once more, since as nanoseconds they may have wrapped round."""

    size: int
    columns: dict[str, pa.Array]
    seconds: dict[str, pa.Array]

    def part(self, start: int, stop: int) -> "Rows":
        if stop - start == self.size:
            return self
        both = ({name: each[start:stop] for name, each in some.items()} for some in self[1:])
        return Rows(stop - start, *both)


def joined(parts: Sequence[Rows]) -> Rows:
    return Rows(
        sum(part.size for part in parts),
        {name: pa.concat_arrays([p.columns[name] for p in parts]) for name in parts[0].columns},
        {name: pa.concat_arrays([p.seconds[name] for p in parts]) for name in parts[0].seconds},
    )


def cut_at(reads: Iterable[Rows], stops: np.ndarray) -> Iterator[tuple[Rows, bool]]:
    """The rows again, divided at each of `stops`. Each part says whether it ends at one."""
    at = 0
    for rows in reads:
        own = (stops[slice(*stops.searchsorted([at, at + rows.size], "right"))] - at).tolist()
        for start, stop in pairwise(sorted({0, *own, rows.size})):
            yield rows.part(start, stop), stop in own
        at += rows.size


def gather(
    reads: Iterable[Rows], stops: np.ndarray, growing: Sequence[str], batch_bytes: int
) -> Iterator[Rows]:
    """Batches that end at `stops`. Once one would be too large, they also end at `batch_bytes`."""
    held: list[Rows] = []
    size, limit = 0, weights.MAX_CONTENT_BYTES
    for rows, is_stop in cut_at(reads, stops):
        columns = [rows.columns[name] for name in growing]
        own = int(weights.content_between(columns, np.array([0, rows.size]))[0])
        if size + own > limit:
            limit = min(limit, batch_bytes)
            if held:
                yield taken(held)
            size = 0
        if own > limit:
            each = weights.content_between(columns, np.arange(rows.size + 1))
            for start, stop in pairwise(weights.cuts_by_weight(each, limit)):
                yield joined([rows.part(start, stop)])
            continue
        held.append(rows)
        size += own
        if is_stop:
            yield taken(held)
            size = 0
    if held:
        yield taken(held)


def taken(held: list[Rows]) -> Rows:
    """Empty the list, so that the parts are freed before their batch is worked on."""
    rows = joined(held)
    held.clear()
    return rows
