"""How local workers tell the launcher of progress and failure while a job runs.

Beam's metrics appear only when a local job has ended. A `Watch` is pickled as a token, which
finds the original in the launcher's process, and a fresh, unheard one anywhere else.
"""

import threading
import uuid
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import PriorityQueue
from typing import Any

from recordmill.core.ledger import Reject
from recordmill.schemas.errors import DataError, RecordmillError, counted, file_error

SHOWN_REJECTS = 5
WATCHES: "weakref.WeakValueDictionary[str, Watch]" = weakref.WeakValueDictionary()


class Stopped(Exception):
    """Ends a worker's bundle because another has failed, or the user has interrupted."""


class Watch:
    def __init__(self, on_progress: Callable[[int], None] = lambda size: None) -> None:
        self.token = uuid.uuid4().hex
        self.on_progress = on_progress
        self.is_heard = True
        self.failure: BaseException | None = None
        self.rejected = self.budget = 0
        self.first_rejects: list[tuple[Any, Reject]] = []
        self.copied: dict[str, dict[str, int]] = {}
        self.unwritten: PriorityQueue[tuple[str, Any]] = PriorityQueue()  # shards, for any worker
        self.lock = threading.Lock()
        WATCHES[self.token] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return find_watch, (self.token,)

    def advance(self, size: int) -> None:
        if self.failure:
            raise Stopped
        with self.lock:
            self.on_progress(size)

    def count_rejects(self, order: Any, rejects: tuple[Reject, ...], budget: int) -> int:
        """Return the launcher's total so far. Elsewhere retries could count twice, so 0."""
        with self.lock:
            self.rejected, self.budget = self.rejected + len(rejects), budget
            ranked = [((order, rank), each) for rank, each in enumerate(rejects[:SHOWN_REJECTS])]
            self.first_rejects = sorted(dict(self.first_rejects + ranked).items())[:SHOWN_REJECTS]
            return self.rejected if self.is_heard else 0

    def count_copied(self, piece: str, shard: str, records: int) -> int:
        """Return how many of a piece's records are in finished shards. Elsewhere, 0."""
        if not self.is_heard:
            return 0
        with self.lock:
            shares = self.copied.setdefault(piece, {})
            shares[shard] = records
            return sum(shares.values())

    def over_budget(self, count: int) -> "TooManyRejects":
        first = [reject for _, reject in self.first_rejects]
        return too_many_rejects(first, f"{counted(count, 'bad row')} so far", self.budget)

    def stop(self, failure: BaseException) -> None:
        with self.lock:
            if self.is_heard:
                self.failure = self.failure or failure

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Stop the other workers too, if the body fails."""
        try:
            yield
        except OSError as error:
            self.stop(failure := file_error(error))
            raise failure from None
        except RecordmillError as error:
            self.stop(error)
            raise


def find_watch(token: str) -> Watch:
    if (watch := WATCHES.get(token)) is None:
        watch = Watch()
        watch.is_heard = False
    return watch


class TooManyRejects(DataError):
    pass


def too_many_rejects(first: list[Reject], count: str, budget: int | str) -> TooManyRejects:
    allowed = f"{count}, and --max-rejects is {budget}. " if budget or len(first) > 1 else ""
    rows = "the row" if len(first) == 1 else "the rows"
    fix = "raise --max-rejects" if budget else "tolerate bad rows with --max-rejects"
    lines = [*map(str, first), f"{allowed}Nothing was written. Correct {rows}, or {fix}."]
    return TooManyRejects("\n".join(lines))
