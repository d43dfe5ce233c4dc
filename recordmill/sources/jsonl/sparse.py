"""Columns that most lines lack, parsed for the lines that have them and spread out run by run.

A cell for every line in every column would take memory out of all proportion to the text, and
parsing each column again for each short run of lines would take as long.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from recordmill.core.columns import depth_of
from recordmill.core.ledger import Fault
from recordmill.core.ragged import numbers_of, offsets_of, presence
from recordmill.sources.narrowing import Losses
from recordmill.sources.text.features import Parsed

NO_LOSSES = Losses()


@dataclass
class Run:
    """Consecutive rows, the `number`th such run, with the memory that its columns share."""

    number: int
    start: int
    stop: int
    nulls: dict[pa.DataType, pa.Array] = field(default_factory=dict)
    lanes: dict[tuple[int, np.dtype], np.ndarray] = field(default_factory=dict)


class Lanes:
    """Columns of numbers that have no row in common can keep their values in one array, a lane."""

    def __init__(self, rows: int) -> None:
        self.first_free = np.zeros(rows, np.int32)

    def claim(self, rows: np.ndarray) -> int:
        lane = int(self.first_free[rows].max(initial=0))
        self.first_free[rows] = lane + 1
        return lane


class SparseColumn:
    """`parsed` has an entry for each of `rows`, which ascend. `cuts` bound the runs."""

    def __init__(self, rows: np.ndarray, parsed: Parsed, cuts: Sequence[int], lanes: Lanes) -> None:
        self.losses, self.values = parsed.losses, parsed.column
        self.faults = [(rows, fault) for fault in parsed.faults if len(fault.rows)]
        if self.values.null_count:
            rows, self.values = rows[presence(self.values)], self.values.drop_null()
        self.rows, self.firsts = rows, rows.searchsorted(cuts).tolist()
        self.type = self.values.type
        self.is_list = depth_of(self.type) > 0
        self.is_ragged = self.is_list or self.type == pa.large_binary()
        self.entries = (offsets_of if self.is_ragged else numbers_of)(self.values)
        self.lane = (0 if self.is_ragged else lanes.claim(rows), self.entries.dtype)

    def part(self, run: Run) -> Parsed:
        faults = [within(run, *each) for each in self.faults]
        return Parsed(self.spread(run), faults, NO_LOSSES if run.number else self.losses)

    def spread(self, run: Run) -> pa.Array:
        first, last = self.firsts[run.number : run.number + 2]
        count = run.stop - run.start
        if first == last:
            if self.type not in run.nulls:
                run.nulls[self.type] = pa.nulls(count, self.type)
            return run.nulls[self.type]
        places, present = self.rows[first:last] - run.start, np.zeros(count, bool)
        present[places] = True
        buffers, children = [pa.py_buffer(np.packbits(present, bitorder="little"))], None
        if self.is_ragged:
            own = self.entries[first : last + 1]
            start, stop = int(own[0]), int(own[-1])
            edges = np.concatenate([[-1], places, [count]])
            buffers.append(pa.py_buffer((own - start).repeat(edges[1:] - edges[:-1])))
            if self.is_list:
                children = [pa.concat_arrays([self.values.values[start:stop]])]
            else:
                buffers.append(self.values.buffers()[2][start:stop])
        else:
            if (numbers := run.lanes.get(self.lane)) is None:
                numbers = run.lanes[self.lane] = np.zeros(count, self.entries.dtype)
            numbers[places] = self.entries[first:last]
            buffers.append(pa.py_buffer(numbers))
        return pa.Array.from_buffers(self.type, count, buffers, count - len(places), 0, children)


def within(run: Run, rows: np.ndarray, fault: Fault) -> Fault:
    """A fault of entries as one of the rows of a run."""
    faulty = rows[fault.rows]
    own = faulty[(faulty >= run.start) & (faulty < run.stop)] - run.start
    return Fault(
        own, fault.field, lambda row: fault.reason(int(rows.searchsorted(row + run.start)))
    )
