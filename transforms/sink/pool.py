"""What the threads of a local job share while they write shards."""

from collections import Counter
from collections.abc import Iterable
from queue import PriorityQueue

from recordmill.storage import flushing
from recordmill.transforms.signals import LauncherState
from recordmill.transforms.sink.layout import Slice
from recordmill.transforms.sink.pieces import Piece


class ShardQueue(LauncherState):
    """Shards that any worker may take, the first by path first."""

    def __init__(self) -> None:
        super().__init__()
        self.shards: PriorityQueue[tuple[str, Iterable[Slice]]] = PriorityQueue()


class PieceUses(LauncherState):
    """Deletes a piece once finished shards hold all its records. Only the launcher sees them all.

    The next shard reuses its room on disk and in the page cache, which is much the quicker.
    """

    def __init__(self) -> None:
        super().__init__()
        self.copied: dict[str, dict[str, int]] = {}
        self.holders = Counter[str]()  # the pieces that have records in each draft

    def hold_drafts(self, piece: Piece) -> None:
        with self.lock:
            self.holders.update(map(piece.path_of, piece.extents))

    def release(self, part: Slice, shard: str) -> None:
        with self.lock:
            shares = self.copied.setdefault(part.piece.path, {})
            shares[shard] = part.stop - part.start
            if not self.is_heard or sum(shares.values()) < part.piece.records:
                return
            del self.copied[part.piece.path]
            self.holders.subtract(drafts := [*map(part.piece.path_of, part.piece.extents)])
            unused = [draft for draft in drafts if not self.holders[draft]]
        for path in [part.piece.path, *unused]:
            flushing.discard(path)
