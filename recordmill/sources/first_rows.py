"""Planning only the first rows of each split, for `source.limit`, whatever the format."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy

import numpy as np

from recordmill.core.batch import Batch
from recordmill.core.source import Source, Span, Unit, gather_small_files
from recordmill.schemas.formats import FORMATS
from recordmill.storage.listing import InputFile

# Rows are counted in small batches, so that little is read beyond the last.
COUNTED_BYTES = 1 << 20


def plan_first_rows(
    source: Source, files: Sequence[InputFile], limit: int
) -> Iterator[tuple[Span, ...]]:
    """As `source.plan`, but each split ends after `limit` rows, bad ones included."""
    taken = Counter[str]()
    if source.plans_from_all and FORMATS[str(source.reading.options.format)].row_is_file:
        # Each span is a row, and their order is already a random one.
        for spans in source.plan(files):
            split = spans[0].file.split
            if kept := spans[: limit - taken[split]]:
                taken[split] += len(kept)
                yield kept
        return

    def first_spans() -> Iterator[Span]:
        counter = with_unit_bytes(source, min(source.unit_bytes, COUNTED_BYTES))
        for whole in whole_spans(source, files):
            split = whole.file.split
            for span in source.lazy_parts(whole) if taken[split] < limit else ():
                rows, end_line = count_rows(counter, span, limit - taken[split])
                taken[split] += rows
                yield span._replace(end_line=end_line)
                if taken[split] == limit:
                    break

    yield from gather_small_files(source, first_spans())


def first_batches(source: Source, files: Sequence[InputFile], split: str) -> Iterator[Batch]:
    """The rows of a split in small batches, which are read only when they are asked for."""
    reader = with_unit_bytes(source, min(source.unit_bytes, COUNTED_BYTES))
    for whole in whole_spans(source, files):
        for span in source.lazy_parts(whole) if whole.file.split == split else ():
            yield from reader.read(Unit(0, (span,)))


def with_unit_bytes(source: Source, size: int) -> Source:
    resized = copy(source)
    resized.unit_bytes = size
    return resized


def whole_spans(source: Source, files: Sequence[InputFile]) -> Iterator[Span]:
    """A file is read from its start, so none has to be scanned, or opened to plan it."""
    return (span for spans in with_unit_bytes(source, sys.maxsize).plan(files) for span in spans)


def count_rows(source: Source, span: Span, most: int) -> tuple[int, int]:
    """The span's rows up to `most`, and the line on which the next begins, or 0 if none does."""
    rows = 0
    for batch in source.read(Unit(0, (span,))):
        if rows + batch.ledger.rows_read > most:
            return most, int(lines_of(batch)[most - rows])
        rows += batch.ledger.rows_read
    return rows, 0


def lines_of(batch: Batch) -> np.ndarray:
    """Of its rows and its rejects, in order."""
    lines = np.concatenate([np.empty(0, np.int64), *(each.lines for each in batch.origin.passages)])
    rejected = np.array([reject.line for reject in batch.ledger.rejects], np.int64)
    return np.sort(np.concatenate([lines[batch.origin.indices], rejected]))
