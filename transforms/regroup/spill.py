"""Each batch is spilled in ranges of its keys' hash."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa

from recordmill.core.batch import Batch, Passage, Position
from recordmill.core.chain import Link
from recordmill.core.grouping import PLACE, RANGES, ROW, range_messages
from recordmill.core.groups import Grouper, Judge
from recordmill.core.ledger import Ledger
from recordmill.core.ragged import number_array
from recordmill.core.saved import SavedOrigin, SavedPassages, save_batch
from recordmill.core.sharing import unshared
from recordmill.storage import files
from recordmill.transforms.budget import RejectBudget


class Spill(NamedTuple):
    """A spilled batch: hash range i is bytes ends[i] to ends[i + 1] of the file at `path`."""

    position: Position
    split: str
    path: str
    ends: np.ndarray
    file: str
    schema: pa.Schema | None
    has_own_places: bool  # its PLACE counts within the batch that was read, and not the input


class Part(NamedTuple):
    """What one spilled batch holds of one bucket."""

    position: Position
    split: str
    first_place: int
    content: "Excerpt"


class Excerpt(NamedTuple):
    path: str
    start: int
    stop: int
    carried: bytes | None = None  # set when the runner itself moves the data

    @property
    def size(self) -> int:
        return self.stop - self.start

    def read(self) -> bytes:
        if self.carried is not None:
            return self.carried
        return files.read_range(self.path, self.start, self.stop)


@dataclass(eq=False)
class SpillBatch(beam.DoFn):
    """A stalled attempt, which a user's step may have given other rows, has files of its own."""

    link: Link
    budget: RejectBudget
    folder: str
    may_have_twin: bool

    def start_bundle(self) -> None:
        self.last_saved: tuple[Any, Any] = None, None

    finish_bundle = start_bundle

    def process(self, batch: Batch) -> Iterator[tuple[int, Spill]]:
        link, step = self.link, self.link.step
        assert isinstance(step, Grouper)
        if len(batch := link.admit(batch)):
            screened = link.counted(step.screen(replace(batch, ledger=Ledger())))
            batch = replace(screened, ledger=batch.ledger + screened.ledger)
        # A share is counted by position, and a judge gives its batches new ones.
        if isinstance(self.budget.limit, int) or not isinstance(step, Judge):
            self.budget.check_alone(batch)
        path = f"{self.folder}/{batch.position.name}" + f"-{uuid.uuid4().hex}" * self.may_have_twin
        ends, schema = write_ranges(batch, step, path)
        # The ledger and the raw rows wait here until it is known what becomes of each row.
        rows = batch.rows if isinstance(step, Judge) else pa.record_batch({})
        origin = replace(batch.origin, passages=self.saved(batch.origin.passages, f"{path}.raw"))
        save_batch(replace(batch, rows=rows, origin=origin), f"{path}.origin")
        file, is_as_read = batch.origin.first_file, not isinstance(origin, SavedOrigin)
        yield 0, Spill(batch.position, batch.split, path, ends, file, schema, is_as_read)

    def saved(self, passages: Sequence[Passage], path: str) -> Sequence[Passage]:
        """The batches that one was divided into come in a row, and share its passages."""
        if isinstance(passages, SavedPassages) or not passages:
            return passages
        if self.last_saved[0] is not passages:
            save_batch(passages, path)
            self.last_saved = passages, path
        return SavedPassages(self.last_saved[1])


def write_ranges(batch: Batch, step: Grouper, path: str) -> tuple[np.ndarray, pa.Schema | None]:
    with files.create(path) as file:
        if not len(batch) or (own := step.regrouped(batch)) is None:
            return np.zeros(RANGES + 1, np.int64), None
        rows, sizes = with_numbers(own, batch, step), [0]
        for message in range_messages(rows, step.sort_columns(own)[0]):
            file.write(memoryview(message))
            sizes.append(len(message))
    return np.cumsum(sizes), rows.schema


def with_numbers(rows: pa.RecordBatch, batch: Batch, step: Grouper) -> pa.RecordBatch:
    columns = dict(zip(rows.schema.names, map(unshared, rows.columns), strict=True))
    columns[ROW] = number_array(np.arange(len(rows)))
    if step.spans_splits:  # within one split, positions and ROW give the input order
        kept = batch.origin.places if isinstance(batch.origin, SavedOrigin) else None
        places = batch.origin.indices if kept is None else kept
        columns[PLACE] = number_array(places.astype(np.int64, copy=False))
    return pa.RecordBatch.from_pydict(columns)
