"""Windows of long series, whose rows hold a point each and may come in any order."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recordmill.core.batch import Batch, without_faults
from recordmill.core.groups import Gatherer, Groups
from recordmill.core.ledger import Fault
from recordmill.core.ragged import binary_array, number_array, numbers_of
from recordmill.core.step import RowStep
from recordmill.schemas.feature import Feature, Features
from recordmill.schemas.windows import SERIES, TIME, Windows, points
from recordmill.sources.series.points import range_fault
from recordmill.steps.windows.cut import Stretches
from recordmill.steps.windows.step import CutWindows


class CheckPoints(RowStep):
    """Reject points that are out of range. With no column of ids, every id is empty."""

    resumable = True

    windows: Windows

    def needs(self, features: Features) -> Collection[str]:
        return self.windows.input_features().keys()

    def gives(self, features: Features) -> Features:
        return {SERIES: Feature(type="bytes"), **self.windows.input_features()}

    def apply(self, batch: Batch) -> Iterator[Batch]:
        windows = self.windows
        if not windows.series:
            no_ids = binary_array(np.empty(0, np.uint8), np.zeros(len(batch) + 1, np.int64))
            batch = batch.with_column(SERIES, no_ids)
        faults = [
            range_fault(batch.rows[points(number)], column, windows)
            for number, column in enumerate(windows.point_columns)
            if column in windows.target_columns
        ]
        yield without_faults(replace(batch, rows=batch.rows.select(list(self.gives({})))), faults)


class LongWindows(CutWindows, Gatherer):
    """Each row is a point."""

    spans_splits = False
    comes_whole = True

    def sort_columns(self, rows: pa.RecordBatch) -> list[pa.Array]:
        return [rows[SERIES], rows[TIME]]

    def faults(self, rows: pa.RecordBatch) -> Iterator[Fault]:
        repeats = ~starts_series(rows[SERIES])[1:] & (np.diff(numbers_of(rows[TIME])) == 0)
        reason = "an earlier row of this series has the same time. Keep one row for each time."
        reason += (
            "" if self.windows.series else " If there are several series, give windows.series."
        )
        yield Fault(1 + np.flatnonzero(repeats), self.windows.time, lambda _: reason)

    def apply(self, groups: Groups) -> Iterator[Batch]:
        stretches, notices = cut_stretches(groups.batch, self.windows)
        return self.cut(stretches, groups.batch.split, notices)


def starts_series(ids: pa.Array) -> np.ndarray:
    return np.append(True, pc.not_equal(ids[1:], ids[:-1]).to_numpy(zero_copy_only=False))


def cut_stretches(batch: Batch, windows: Windows) -> tuple[Stretches, Counter[str]]:
    """Cut ordered rows wherever the series changes or the time does not move on by one step."""
    rows = batch.rows
    ids, times = rows[SERIES], numbers_of(rows[TIME])
    step, in_months = windows.step_size
    ticks = (
        times.view("datetime64[s]").astype("datetime64[M]").view(np.int64) if in_months else times
    )
    apart = np.diff(ticks).view(np.uint64)
    is_new, is_gap = starts_series(ids), np.append(True, apart != step)
    starts = np.flatnonzero(is_new | is_gap)
    series_starts = np.maximum.accumulate(starts * is_new[starts])
    ids = ids.take(number_array(starts))
    stretches = Stretches(
        ids,
        bounds=np.append(starts, len(rows)),
        offsets=starts - series_starts,
        is_last=np.append(is_new[starts], True)[1:],
        columns={name: rows[points(n)] for n, name in enumerate(windows.point_columns)},
        origin=batch.origin,
        times=times,
    )
    notice = (
        f"{{count}} points follow the one before by less than step ({windows.step}), and no window "
        "joins them. Check windows.step."
    )
    return stretches, +Counter({notice: int(((apart < step) & ~is_new[1:]).sum())})
