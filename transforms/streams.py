"""Sharing the work on a file that can only be read from its start, such as a compressed one."""

import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import replace
from itertools import chain, repeat
from typing import NamedTuple

from recordmill.core import weights
from recordmill.core.batch import Batch, Position, mark_last, with_counts
from recordmill.core.ledger import Ledger
from recordmill.core.source import Portion, Streamed, Unit
from recordmill.transforms.signals import Alarm, LauncherState


class Done(NamedTuple):
    """The start of a stream that an earlier run has staged."""

    portions: int = 0
    batches: int = 0


class Parsed(NamedTuple):
    batch: Batch
    ends_portion: bool
    ends_unit: bool


class Stream:
    """The batches of one unit, of which each goes to one of the threads that iterate.

    Threads take turns to read a portion, and parse theirs side by side. A batch's number depends
    on how many the earlier portions gave, so a thread then hands on the earliest portion, whoever
    has parsed it. An error waits for its turn as a batch does, and is raised in every thread.
    """

    def __init__(self, unit: Unit, source: Streamed, alarm: Alarm, done: Done) -> None:
        self.unit, self.number = unit, done.batches
        self.unread = portions_of(unit, source, alarm, done.portions)
        self.waiting: deque[Future[Iterator[Parsed | Exception]]] = deque()
        self.reading, self.numbering = threading.Lock(), threading.Lock()

    def __iter__(self) -> Iterator[Batch]:
        while self.parse_portion():
            while not (parsed := self.take_earliest()).ends_portion:
                yield parsed.batch
            yield with_counts(parsed.batch, Ledger(portions_read=1))
            del parsed

    def parse_portion(self) -> bool:
        """False if none is left. Of a portion with many batches, only the first are parsed now."""
        with self.reading:
            if (batches := next(self.unread, None)) is None:
                return False
            self.waiting.append(turn := Future[Iterator[Parsed | Exception]]())
        turn.set_result(chain([next(batches)], batches))
        return True

    def take_earliest(self) -> Parsed:
        with self.numbering:
            if isinstance(parsed := next(self.waiting[0].result()), Exception):
                raise parsed
            if parsed.ends_portion:
                self.waiting.popleft()
            whole = Position(self.unit.number, next_unit=self.unit.next_number)
            position, self.number = whole.part(self.number, parsed.ends_unit), self.number + 1
        return parsed._replace(batch=replace(parsed.batch, position=position))


def portions_of(
    unit: Unit, source: Streamed, alarm: Alarm, skipped: int
) -> Iterator[Iterator[Parsed | Exception]]:
    """The batches of each portion, which are parsed when they are asked for."""
    defaults = weights.default_bytes(source.reading.features)
    try:
        for number, (portion, is_last) in enumerate(mark_last(source.portions(unit))):
            alarm.check()
            if number >= skipped:
                yield batches_of(portion, is_last, defaults)
    except Exception as error:
        yield repeat(error)


def batches_of(
    portion: Portion, is_last: bool, defaults: dict[str, int]
) -> Iterator[Parsed | Exception]:
    try:
        parts = (weights.divide_for_defaults(batch, defaults) for batch in portion())
        for batch, ends_portion in mark_last(chain.from_iterable(parts)):
            yield Parsed(batch, ends_portion, ends_portion and is_last)
    except Exception as error:
        yield from repeat(error)


class StreamPool(LauncherState):
    """The streams of one pass of a local job. A thread that has run out of units joins in those."""

    def __init__(self) -> None:
        super().__init__()
        self.streams: dict[int, Stream] = {}  # by unit; the one that was joined last comes last

    def add(self, stream: Stream) -> None:
        with self.lock:
            self.streams[stream.unit.number] = stream

    def join(self, unit: int | None = None) -> Stream | None:
        """That of `unit`, or else the one that has waited longest for help, unless it has ended."""
        with self.lock:
            chosen = next(iter(self.streams), -1) if unit is None else unit
            if stream := self.streams.pop(chosen, None):
                self.streams[chosen] = stream
            return stream

    def end(self, stream: Stream) -> None:
        with self.lock:
            self.streams.pop(stream.unit.number, None)
