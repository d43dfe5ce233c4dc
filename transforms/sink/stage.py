"""Encoding each batch and staging it as a piece."""

import json
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, starmap
from typing import TYPE_CHECKING

import apache_beam as beam
import numpy as np
import pyarrow as pa
from apache_beam.metrics import Metrics

from recordmill.core.batch import Batch, with_counts, without_faults
from recordmill.core.chain import with_encoding_count
from recordmill.core.columns import is_plain
from recordmill.core.ledger import Ranges, Reject, Rejects
from recordmill.core.sharing import is_shared
from recordmill.records.arrange import random_order, taken
from recordmill.records.encode import Encoder, Records, encodable
from recordmill.records.oversize import may_be_oversize, oversize_faults
from recordmill.records.tensors import for_statistics, packed_tensors, with_sound_tensors
from recordmill.records.written_schema import observe
from recordmill.schemas.errors import UsageError
from recordmill.storage import files
from recordmill.storage.checksums import write_file
from recordmill.transforms.budget import SHOWN_REJECTS, RejectBudget, in_input_order
from recordmill.transforms.signals import Alarm
from recordmill.transforms.sink.options import DEFAULT_SHARD_BYTES, Writing
from recordmill.transforms.sink.pieces import (
    ENDS,
    PIECE,
    Receipt,
    column_parts,
    cut_into_chunks,
    pack_columns,
    packed,
)
from recordmill.transforms.workspace import Workspace

if TYPE_CHECKING:
    from recordmill.transforms.sink.sketch import Sketcher

FEW_SHARDS = 64


@dataclass
class StagePieces(beam.PTransform):
    """Write each batch under a name made from its position, and give its `Receipt`.

    Staging a batch twice is harmless. Any runner but the local one may wake a stalled attempt
    after another's receipt was passed on, and a user's step may have given it other rows, so there
    each attempt has names of its own. A workspace with no output gets no records.
    """

    writing: Writing
    workspace: Workspace
    budget: RejectBudget
    alarm: Alarm
    is_local: bool

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        stage = Stage(self.writing, self.workspace, self.budget, self.alarm, self.is_local)
        return batches | "Stage" >> beam.ParDo(stage).with_output_types(object)


@dataclass(eq=False)
class Stage(beam.DoFn):
    writing: Writing
    workspace: Workspace
    budget: RejectBudget
    alarm: Alarm
    is_local: bool

    def start_bundle(self) -> None:
        self.rejected = 0

    def process(self, batch: Batch) -> Iterator[Receipt]:
        attempt = "" if self.is_local else f"-{uuid.uuid4().hex}"
        with self.alarm.guard(), files.sending_meanwhile(self.workspace.pieces):
            receipt = stage(batch, self.writing, self.workspace, self.spend, attempt)
        counts = {
            "rows_read": batch.ledger.rows_read,
            "rejected": receipt.rejected,
            "records": receipt.records,
        }
        for name, count in counts.items():
            Metrics.counter("recordmill", name).inc(count)
        yield receipt

    def spend(self, batch: Batch) -> None:
        self.rejected += len(batch.ledger.rejects)
        self.budget.spend(batch, self.rejected)


def measured(
    batch: Batch, writing: Writing, is_written: bool
) -> tuple[Batch, pa.RecordBatch, Encoder | None]:
    """The batch without rows too large to read back, its columns as written, and their encoder."""
    if batch.rows.num_rows != len(batch):
        raise UsageError("a step changed the number of a batch's rows. Use Batch.drop for that.")
    if writing.shard_by and len({passage.file for passage in batch.origin.passages}) > 1:
        raise UsageError("a batch holds rows of two files. Give ReadInputs the shard_by too.")
    batch = with_sound_tensors(batch, writing.tensors)
    rows = encodable(packed_tensors(batch.rows, writing.tensors), writing.sequences)
    if len(batch) and not rows.num_columns:
        raise UsageError("a step left every feature out, so records would hold nothing.")
    if not len(batch) or not (is_written or may_be_oversize(rows)):
        return batch, rows, None
    encoder = Encoder(rows, writing.sequences)
    if faults := oversize_faults(rows, encoder.ends):
        rest = with_encoding_count(batch, without_faults(batch, faults))
        return measured(rest, writing, is_written)
    return batch, rows, encoder if is_written else None


def stage(
    batch: Batch,
    writing: Writing,
    workspace: Workspace,
    spend: Callable[[Batch], None] = lambda _: None,
    attempt: str = "",
) -> Receipt:
    """`spend` sees the batch with all its rejects, before anything is written."""
    batch, rows, encoder = measured(batch, writing, bool(workspace.output))
    spend(batch := replace(batch, ledger=replace(batch.ledger, rejects=in_input_order(batch))))
    if writing.tokens.names:
        batch = with_counts(batch, writing.tokens.tally(batch))
    record_bytes, crc, holds_columns, sketcher = 0, "", False, None
    if writing.looks_for_leaks and len(batch):
        from recordmill.transforms.sink.sketch import Sketcher

        sketcher = Sketcher(rows, is_encoded=bool(encoder) and not writing.may_share_values)
    if encoder:
        name = batch.position.name
        path = f"{workspace.pieces}/{name}{attempt}{PIECE}"
        record_bytes, crc, holds_columns = write_piece(path, rows, encoder, writing, name, sketcher)
    statistics = b""
    if writing.statistics and len(batch):
        from recordmill.quality.statistics.partial import summarize

        shown = rows
        if any(each.dtype for each in writing.tensors.values()):
            shown = encodable(for_statistics(batch.rows, writing.tensors), writing.sequences)
        statistics = summarize(shown, batch.position, writing.seed)
    sketch = sketcher.to_bytes() if sketcher else b""
    rejects = batch.ledger.rejects
    first = tuple(reject._replace(raw="") for reject in islice(rejects, SHOWN_REJECTS))
    written = rows if len(batch) else rows.select([])
    receipt = Receipt(
        position=batch.position,
        split=batch.split,
        file=batch.origin.first_file,
        records=len(batch),
        record_bytes=record_bytes,
        crc32c=crc,
        holds_columns=holds_columns,
        reject_bytes=0,
        statistics_bytes=len(statistics),
        rejected=len(rejects),
        ledger=replace(batch.ledger, rejects=first, ranges=Ranges()),
        packed_columns=pack_columns(written.schema.names, map(observe, written.columns)),
        packed_ranges=packed(batch.ledger.ranges),
        sketch_bytes=len(sketch),
        attempt=attempt,
        is_bare=bool(encoder) and not holds_columns and is_joined(workspace.pieces, writing),
    )
    return receipt.save(workspace.pieces, lines_of(rejects), statistics, sketch)


def write_piece(
    path: str,
    rows: pa.RecordBatch,
    encoder: Encoder,
    writing: Writing,
    name: str,
    sketcher: "Sketcher | None",
) -> tuple[int, str, bool]:
    """Return the records' size, the piece's checksum, and whether it holds columns."""

    def encoded(start: int, stop: int) -> np.ndarray:
        data = encoder.write(start, stop)
        if sketcher:
            sketcher.see(data, encoder.ends[start : stop + 1])
        return data

    if writing.shuffle:
        order = random_order(rows.num_rows, seed_for(writing.seed, name))
        data, ends = taken(Records(encoded(0, rows.num_rows), encoder.ends), order)
        chunks: Iterable[np.ndarray] = [data]
    else:
        ends = encoder.ends
        needs_frames = sketcher and sketcher.takes_frames
        if not needs_frames and is_better_as_columns(rows, int(ends[-1]), writing):
            return int(ends[-1]), write_file(path, column_parts(rows)).crc32c, True
        chunks = starmap(encoded, cut_into_chunks(ends))
    if is_joined(path, writing):
        write_file(path.removesuffix(PIECE) + ENDS, [ends.view(np.uint8)])
    else:
        chunks = chain(chunks, [ends.view(np.uint8)])
    return int(ends[-1]), write_file(path, chunks).crc32c, False


def is_joined(place: str, writing: Writing) -> bool:
    """Whether an object store can join pieces into shards, so that no worker reads them again."""
    return not (files.is_local(place) or writing.shuffle or writing.compression == "gzip")


def is_better_as_columns(rows: pa.RecordBatch, record_bytes: int, writing: Writing) -> bool:
    """Whether to stage columns, and encode each record straight into its shard.

    Windows share their points, and so take a sixth of the room of their records. For a plain
    table, setting up the encoder twice costs what the smaller piece saves. Each shard reads such
    a piece whole, so it must not be cut among many.
    """
    if writing.num_shards:
        has_few_cuts = writing.num_shards <= FEW_SHARDS
    else:
        has_few_cuts = (writing.shard_size or DEFAULT_SHARD_BYTES) >= record_bytes
    shares_values = not all(map(is_plain, rows.schema.types)) and any(map(is_shared, rows.columns))
    return has_few_cuts and shares_values and 2 * rows.get_total_buffer_size() <= record_bytes


def seed_for(seed: int, name: str) -> int:
    return (seed * 0x9E3779B97F4A7C15 + zlib.crc32(name.encode())) % 2**63


def lines_of(rejects: Rejects) -> Iterable[bytes | np.ndarray]:
    if isinstance(rejects, tuple):
        return map(reject_line, rejects)
    from recordmill.transforms.sink.reject_lines import reject_lines

    return reject_lines(rejects)


def reject_line(reject: Reject) -> bytes:
    # A file name that is not UTF-8 holds surrogates, which this writes as JSON escapes.
    return (
        json.dumps(reject._asdict(), ensure_ascii=False).encode("utf-8", "backslashreplace") + b"\n"
    )
