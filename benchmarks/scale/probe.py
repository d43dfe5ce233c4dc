"""What the stages of a job do, seen from inside a local run."""

import os
import time
import tracemalloc
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from benchmarks.scale.store import Client
from recordmill.transforms.plumbing import Call
from recordmill.transforms.sink.write import ShardSink

# By their functions' names: the stages that have one element, and those that feed a GroupByKey.
SERIAL = {"plan", "lay_out", "place_pieces", "make_way", "conclude", "end", "finish"}
GROUPED = {
    *("plan", "scan", "align", "by_leaf", "by_fork", "lay_out", "numbered", "cut_slices"),
    *("cut_for_relays", "pass_on", "make_way", "conclude"),
}
LATENCY = 0.03


class Probe:
    def __init__(self, client: Client) -> None:
        self.client, self.elements, self.serial_requests = client, 0, 0
        self.seconds, self.peaks = dict[str, float](), Counter[str]()

    @contextmanager
    def watching(self) -> Iterator[None]:
        process, finalize = Call.process, ShardSink.finalize_write

        def watched(call: Call, *arguments: Any) -> Iterator[Any]:
            name, outputs = call.function.__name__, lambda: process(call, *arguments)
            for each in self.alone(name, outputs) if name in SERIAL else outputs():
                self.elements += name in GROUPED
                yield each

        def finalized(*arguments: Any) -> list[Any]:
            return self.alone("finalize", lambda: finalize(*arguments))

        with (
            patch.object(Call, "process", watched),
            patch.object(ShardSink, "finalize_write", finalized),
        ):
            yield

    def clock(self) -> float:
        """Other work on the machine does not move it."""
        return time.process_time() + self.client.waited

    def alone(self, name: str, outputs: Callable[[], Any]) -> list[Any]:
        self.peaks[name] = peak_of(outputs)
        before, started = self.client.requests.total(), self.clock()
        with patch.object(self.client, "delay", LATENCY):
            found = list(outputs())
        self.seconds[name] = self.clock() - started
        self.serial_requests += self.client.requests.total() - before
        return found


def peak_of(outputs: Callable[[], Any]) -> int:
    """Tracing is slow, so a forked copy does the work too, on its own copy of the store."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            tracemalloc.start()
            for _ in outputs():
                pass
            os.write(writing, str(tracemalloc.get_traced_memory()[1]).encode())
        finally:
            os._exit(0)
    os.close(writing)
    os.waitpid(child, 0)
    with os.fdopen(reading) as answer:
        return int(answer.read())
