"""Encoding each batch and staging it as a piece."""

import json
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import apache_beam as beam
import numpy as np
import pyarrow as pa
from apache_beam.metrics import Metrics

from recordmill.core.batch import Batch, with_counts, without_faults
from recordmill.core.chain import with_encoding_count
from recordmill.core.ledger import Ranges, Reject, Rejects
from recordmill.records.encode import Encoder, encodable
from recordmill.records.oversize import may_be_oversize, oversize_faults
from recordmill.records.tensors import for_statistics, packed_tensors, with_sound_tensors
from recordmill.records.written_schema import observe
from recordmill.schemas.errors import UsageError
from recordmill.storage import files
from recordmill.transforms.budget import SHOWN_REJECTS, RejectBudget, in_input_order
from recordmill.transforms.signals import Alarm
from recordmill.transforms.sink.drafts import NO_RECORDS, Drafts
from recordmill.transforms.sink.options import Writing
from recordmill.transforms.sink.pieces import (
    PIECE,
    Receipt,
    pack_columns,
    packed,
)
from recordmill.transforms.sink.write_piece import Written, is_joined, write_piece
from recordmill.transforms.workspace import Workspace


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
    drafts: Drafts | None = None

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        stage = Stage(
            self.writing, self.workspace, self.budget, self.alarm, self.is_local, self.drafts
        )
        return batches | "Stage" >> beam.ParDo(stage).with_output_types(object)


@dataclass(eq=False)
class Stage(beam.DoFn):
    writing: Writing
    workspace: Workspace
    budget: RejectBudget
    alarm: Alarm
    is_local: bool
    drafts: Drafts | None = None

    def start_bundle(self) -> None:
        self.rejected = 0

    def process(self, batch: Batch) -> Iterator[Receipt]:
        attempt = "" if self.is_local else f"-{uuid.uuid4().hex}"
        with self.alarm.guard(), files.sending_meanwhile(self.workspace.pieces):
            receipt = stage(batch, self.writing, self.workspace, self.spend, attempt, self.drafts)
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
    drafts: Drafts | None = None,
) -> Receipt:
    """`spend` sees the batch with all its rejects, before anything is written."""
    batch, rows, encoder = measured(batch, writing, bool(workspace.output))
    spend(batch := replace(batch, ledger=replace(batch.ledger, rejects=in_input_order(batch))))
    if writing.tokens.names:
        batch = with_counts(batch, writing.tokens.tally(batch))
    staged, sketcher = Written(), None
    rooms = drafts.reserve(batch, encoder.ends if encoder else NO_RECORDS) if drafts else []
    if writing.looks_for_leaks and len(batch):
        from recordmill.transforms.sink.sketch import Sketcher

        sketcher = Sketcher(rows, is_encoded=bool(encoder) and not writing.may_share_values)
    if encoder:
        name = batch.position.name
        path = f"{workspace.pieces}/{name}{attempt}{PIECE}"
        staged = write_piece(path, rows, encoder, writing, name, sketcher, rooms)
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
        record_bytes=int(encoder.ends[-1]) if encoder else 0,
        **staged._asdict(),
        reject_bytes=0,
        statistics_bytes=len(statistics),
        rejected=len(rejects),
        ledger=replace(batch.ledger, rejects=first, ranges=Ranges()),
        packed_columns=pack_columns(written.schema.names, map(observe, written.columns)),
        packed_ranges=packed(batch.ledger.ranges),
        sketch_bytes=len(sketch),
        attempt=attempt,
        is_bare=bool(encoder) and not staged.holds_columns and is_joined(workspace.pieces, writing),
    )
    return receipt.save(workspace.pieces, lines_of(rejects), statistics, sketch)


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
