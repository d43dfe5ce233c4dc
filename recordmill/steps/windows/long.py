"""Putting the rows of long series, a point each, in order of series and time."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recordmill.core.batch import Batch, Origin, Passage, without_faults
from recordmill.core.cells import Cells
from recordmill.core.columns import arrow_type
from recordmill.core.ragged import binary_array, number_array, numbers_of
from recordmill.schemas.windows import SERIES, TIME, Windows, points
from recordmill.sources.series.points import range_fault
from recordmill.steps.windows.cut import Stretches

RANGE_BITS = 10
RANGES = 1 << RANGE_BITS
ORDER_SEED = 0x5E21E5
ROW = "row"  # a point's index among the input rows of its batch


def checked(batch: Batch, windows: Windows) -> Batch:
    """Reject points that are out of range. With no column of ids, every id is empty."""
    if not windows.series:
        no_ids = binary_array(np.empty(0, np.uint8), np.zeros(len(batch) + 1, np.int64))
        batch = replace(batch, rows=batch.rows.append_column(SERIES, no_ids))
    faults = [
        range_fault(batch.rows[points(number)], column, windows)
        for number, column in enumerate(windows.point_columns)
        if column in windows.target_columns
    ]
    return without_faults(batch, faults)


def staged_schema(windows: Windows) -> pa.Schema:
    kinds = {name: arrow_type(feature) for name, feature in windows.input_features().items()}
    return pa.schema({SERIES: pa.large_binary(), **kinds, ROW: pa.int64()})


def hash_ranges_of(batch: Batch, windows: Windows) -> Iterator[pa.Buffer | bytes]:
    """For each range of the ids' hash, its rows in input order as an Arrow message, or nothing."""
    schema = staged_schema(windows)
    rows = batch.rows.append_column(ROW, number_array(batch.origin.indices)).select(schema.names)
    hashes = Cells.of(rows[SERIES]).hashes(ORDER_SEED)
    ranges = (hashes >> np.uint64(64 - RANGE_BITS)).astype(np.uint16)
    rows = rows.take(number_array(np.argsort(ranges, kind="stable")))
    start = 0
    for count in np.bincount(ranges, minlength=RANGES).tolist():
        yield rows.slice(start, count).serialize() if count else b""
        start += count


def rows_in(messages: bytes, windows: Windows) -> pa.RecordBatch:
    schema = staged_schema(windows)
    reader = pa.ipc.MessageReader.open_stream(pa.py_buffer(messages))
    return concatenated([pa.ipc.read_record_batch(each, schema) for each in reader], schema)


def concatenated(parts: Iterable[pa.RecordBatch], schema: pa.Schema) -> pa.RecordBatch:
    return pa.concat_batches([pa.RecordBatch.from_pylist([], schema), *parts])


def series_order(rows: pa.RecordBatch) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the rows by series and time, and those that repeat an earlier row's time.

    Series follow the hash of their id, so their order does not depend on how ranges are grouped.
    """
    ids = rows[SERIES].dictionary_encode()
    by_hash = np.argsort(Cells.of(ids.dictionary).hashes(ORDER_SEED), kind="stable")
    series = np.argsort(by_hash).astype(np.int32)[ids.indices.to_numpy()]
    times = numbers_of(rows[TIME])
    order = np.lexsort((times, series))
    is_repeat = np.zeros(len(order), bool)
    is_repeat[1:] = (np.diff(series[order]) == 0) & (np.diff(times[order]) == 0)
    return order[~is_repeat], np.sort(order[is_repeat])


def stretches_of(rows: pa.RecordBatch, windows: Windows) -> tuple[Stretches, Counter[str]]:
    """Cut ordered rows wherever the series changes or the time does not move on by one step."""
    ids, times = rows[SERIES], numbers_of(rows[TIME])
    step, in_months = windows.step_size
    ticks = (
        times.view("datetime64[s]").astype("datetime64[M]").view(np.int64) if in_months else times
    )
    apart = np.diff(ticks).view(np.uint64)
    is_new, is_gap = np.ones((2, len(rows)), bool)
    is_new[1:] = pc.not_equal(ids[1:], ids[:-1]).to_numpy(zero_copy_only=False)
    is_gap[1:] = apart != step
    starts = np.flatnonzero(is_new | is_gap)
    series_starts = np.maximum.accumulate(starts * is_new[starts])
    ids = ids.take(number_array(starts))
    stretches = Stretches(
        ids,
        bounds=np.append(starts, len(rows)),
        offsets=starts - series_starts,
        is_last=np.append(is_new[starts], True)[1:],
        columns={name: rows[points(n)] for n, name in enumerate(windows.point_columns)},
        origin=Origin.of(Passage("a window", np.zeros(len(ids), np.int64), Cells.of(ids))),
        times=times,
    )
    notice = (
        f"{{count}} points follow the one before by less than step ({windows.step}), and no window "
        "joins them. Check windows.step."
    )
    return stretches, +Counter({notice: int(((apart < step) & ~is_new[1:]).sum())})
