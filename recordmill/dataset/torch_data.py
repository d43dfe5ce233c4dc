"""A dataset as a PyTorch `IterableDataset`. Only `Dataset.to_torch` imports this."""

import os
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from recordmill.core.arguments import need_whole
from recordmill.dataset.numpy_batches import Arrays, RaggedArray, cut, numpy_batches
from recordmill.dataset.shards import Run, read_batches, shuffled
from recordmill.dataset.shares import batch_count, count_of, in_pieces, portion_of, share_of
from recordmill.schemas.errors import UsageError, to_install
from recordmill.schemas.layout import Layout

try:
    import torch
    from torch.utils.data import IterableDataset, get_worker_info
except ModuleNotFoundError as error:
    raise UsageError(
        f"this needs PyTorch ({error}), though batches and records do not. " + to_install("torch")
    ) from None

MAX_WORKERS = 1024
Ranks = tuple[int, int]  # a rank, and the world's size


@dataclass
class Feed:
    """The batches of one worker of one rank, which needs no word with any other."""

    runs: Sequence[Run]
    layouts: Sequence[Layout]
    described: Set[str] | None
    size: int
    shuffle: bool
    seed: int | None
    drop_remainder: bool

    def count(self, world_size: int) -> int:
        return batch_count(count_of(self.runs), self.size, world_size, self.drop_remainder)

    def batches(self, ranks: Ranks, worker: int, workers: int, epoch: int) -> Iterator[Arrays]:
        share, count = share_of(self.runs, *ranks), self.count(ranks[1])
        runs, count, halves_last = portion_of(share, self.size, count, worker, workers)
        if self.shuffle:
            entropy = None if self.seed is None else [self.seed, epoch, ranks[0], worker]
            random, pieces = np.random.default_rng(entropy), list(in_pieces(runs))
            runs = [pieces[number] for number in random.permutation(len(pieces))]
        rows = read_batches(runs, self.layouts, self.described)
        rows = shuffled(rows, random) if self.shuffle else rows
        # It reads to the end, where the checksum of a whole shard is compared.
        for number, batch in enumerate(numpy_batches(rows, self.layouts, self.size, False), 1):
            if halves_last and number == count:
                for start, stop in [(0, self.size // 2), (self.size // 2, self.size)]:
                    yield {name: cut(array, start, stop) for name, array in batch.items()}
            elif number <= count:
                yield batch


class TorchBatches(IterableDataset):
    """What `Dataset.to_torch` gives. Pass it to a DataLoader with `batch_size=None`."""

    def __init__(self, feed: Feed, ranks: Ranks | None) -> None:
        self._feed, self._given, self._inherited = feed, ranks, None
        # Each worker's next epoch. A worker is a copy, whose own count would end with it.
        self._epochs = torch.zeros(MAX_WORKERS, dtype=torch.int64, device="cpu").share_memory_()
        if known := ranks or distributed_ranks():
            feed.count(known[1])

    def __getstate__(self) -> dict[str, Any]:
        """A spawned worker is in no process group."""
        return vars(self) | {"_inherited": distributed_ranks() or self._inherited}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._epochs.share_memory_()

    def __len__(self) -> int:
        """The number of batches of this rank, from all of its workers."""
        return self._feed.count(self._ranks()[1])

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass this epoch's, from 0, as when training resumes. Passes count on."""
        self._epochs.fill_(need_whole("epoch", epoch, 0))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        info = get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        epoch = int(self._epochs[worker % MAX_WORKERS])
        self._epochs[worker % MAX_WORKERS] = epoch + 1
        batches = self._feed.batches(self._ranks(), worker, workers, epoch)
        return ({name: as_tensors(array) for name, array in each.items()} for each in batches)

    def _ranks(self) -> Ranks:
        """Asked for each epoch, since the process group may be younger than this object."""
        if ranks := self._given or distributed_ranks() or self._inherited:
            return ranks
        if os.environ.get("WORLD_SIZE", "1") not in ("", "1"):
            raise UsageError(
                f"WORLD_SIZE is {os.environ['WORLD_SIZE']}, and there is no process group, so each "
                "rank would read every record. Call torch.distributed.init_process_group first, "
                "or pass rank= and world_size= to to_torch."
            )
        return 0, 1


def distributed_ranks() -> Ranks | None:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return None


def as_tensors(array: np.ndarray | RaggedArray) -> Any:
    """No tensor holds bytes, so those stay a NumPy array."""
    if isinstance(array, RaggedArray):
        return RaggedArray(*map(as_tensors, array))
    return array if array.dtype == object else torch.from_numpy(array)
