"""Dividing the records of a split among readers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from recordmill.dataset.shards import Run
from recordmill.schemas.errors import UsageError, counted

PIECE_BYTES = 2 << 20


def count_of(runs: Sequence[Run]) -> int:
    return sum(run.stop - run.start for run in runs)


def between(runs: Sequence[Run], start: int, stop: int) -> list[Run]:
    """The records from `start` to `stop`, counted through all the runs."""
    parts = []
    for run in runs:
        first, last = run.start + max(start, 0), min(run.start + stop, run.stop)
        if first < last:
            parts.append(run._replace(start=first, stop=last))
        start, stop = start - (run.stop - run.start), stop - (run.stop - run.start)
    return parts


def share_of(runs: Sequence[Run], rank: int, world_size: int) -> list[Run]:
    """One of `world_size` consecutive parts, equal to within one record."""
    total = count_of(runs)
    return between(runs, total * rank // world_size, total * (rank + 1) // world_size)


def in_pieces(runs: Sequence[Run]) -> Iterator[Run]:
    """Runs of about PIECE_BYTES where the shard has an index, so that a shuffle can mix many."""
    for run in runs:
        step = PIECE_BYTES * run.total // run.shard.bytes + 1
        if run.stop - run.start <= step or run.find_index() is None:
            yield run
        else:
            starts = range(run.start, run.stop, step)
            yield from (run._replace(start=at, stop=min(at + step, run.stop)) for at in starts)


def batch_count(total: int, size: int, world_size: int, drop_remainder: bool) -> int:
    """The number of batches that each of the ranks gives."""
    least, most = total // world_size, -(-total // world_size)
    count = least // size if drop_remainder else -(-most // size)
    if count > least:
        raise UsageError(
            f"{counted(total, 'record')} cannot be given to {world_size} ranks in equally many "
            f"batches of at most {size}. Use a larger batch_size or fewer ranks, or leave out "
            f"{counted(total % world_size, 'record')} with drop_remainder=True."
        )
    return count


class Portion(NamedTuple):
    """The first `batches` batches of these records; the last is cut in two if `halves_last`."""

    runs: list[Run]
    batches: int
    halves_last: bool


def portion_of(share: Sequence[Run], size: int, count: int, worker: int, workers: int) -> Portion:
    """A worker's part of a rank's `count` batches. Only the last worker has a remainder."""
    records = count_of(share)
    filled = min(count, -(-records // size))
    first, last = filled * worker // workers, filled * (worker + 1) // workers
    is_last = worker == workers - 1
    runs = between(share, first * size, records if is_last else last * size)
    return Portion(runs, last - first, is_last and filled < count)
