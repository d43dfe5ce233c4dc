"""`WriteToTFRecord` for records that are framed already, with one shard an element."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty
from typing import Any

import apache_beam as beam
from apache_beam.io import iobase

from recordmill.schemas.manifest import MANIFEST
from recordmill.storage import files
from recordmill.transforms.plumbing import flat_map
from recordmill.transforms.signals import Alarm
from recordmill.transforms.sink.layout import Slice
from recordmill.transforms.sink.options import Writing
from recordmill.transforms.sink.pool import PieceUses, ShardQueue
from recordmill.transforms.sink.shards import Note, copy_records, write_shard
from recordmill.transforms.workspace import Workspace


class WriteShards(beam.io.WriteToTFRecord):
    """Write each (path, slices) as one TFRecord file, and give its `Note` as JSON.

    The stock sink frames one record at a time, and opens a file for each bundle. This one copies
    framed blocks, so that a shard's content does not depend on the runner.
    """

    def __init__(
        self, writing: Writing, workspace: Workspace, alarm: Alarm, is_local: bool, uses: PieceUses
    ) -> None:
        super().__init__(f"{workspace.dataset}/part")
        self.sink = ShardSink(
            writing, workspace, alarm, is_local and not writing.shuffle, not is_local, uses
        )

    def expand(self, shards: beam.PCollection) -> beam.PCollection:
        return shards | beam.io.Write(self.sink) | "InWindow" >> flat_map(in_window, output=str)


def in_window(shard: str) -> Iterator[Any]:
    """Write's results come after the end of time, where Flink cannot make a side input of them."""
    yield beam.window.TimestampedValue(shard, beam.window.GlobalWindow().max_timestamp())


@dataclass
class ShardSink(iobase.Sink):
    """Shards are written in the workspace, so it is the publish step that moves them."""

    writing: Writing
    workspace: Workspace
    alarm: Alarm
    pools: bool
    may_be_retried: bool = False
    uses: PieceUses = field(default_factory=PieceUses)
    queue: ShardQueue = field(default_factory=ShardQueue)

    def initialize_write(self) -> None:
        return None

    def open_writer(self, init_result: None, uid: str) -> "ShardWriter":
        return ShardWriter(self, [])

    def pre_finalize(self, init_result: None, writer_results: Any) -> None:
        return None

    def finalize_write(self, init_result: None, writer_results: Any, _: Any) -> list[str]:
        return sorted({shard for bundle in writer_results for shard in bundle})


@dataclass
class ShardWriter(iobase.Writer):
    """The local runner deals shards out once. Its workers pool them, so that none ends idle.

    Not where a bundle may be retried, nor for a shuffle, whose slices are too many to hold at once.
    """

    sink: ShardSink
    written: list[Note]

    def write(self, shard: tuple[str, Iterable[Slice]]) -> None:
        if self.sink.pools and self.sink.queue.is_heard:
            self.sink.queue.shards.put(shard)
        else:
            self.write_now(shard)

    def write_now(self, shard: tuple[str, Iterable[Slice]]) -> None:
        sink = self.sink
        with sink.alarm.guard():
            arguments = *shard, sink.writing, sink.workspace, sink.alarm
            if not sink.may_be_retried:
                self.written.append(write_shard(*arguments, sink.uses))
            # A retry may have laid the rows out otherwise, so an earlier attempt's shard is never
            # kept. Once that attempt has staged its manifest, its shards are the dataset.
            elif not files.info(sink.workspace.path(MANIFEST)):
                self.written.append(copy_records(*arguments))

    def close(self) -> list[str]:
        with suppress(Empty):
            while True:
                self.write_now(self.sink.queue.shards.get_nowait())
        return [note.to_bytes().decode() for note in self.written]
