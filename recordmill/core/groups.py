"""Steps that work across rows, and the ordered groups that they are given."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import pyarrow as pa

from recordmill.core.batch import Batch
from recordmill.core.ledger import Fault
from recordmill.core.ragged import number_array
from recordmill.core.saved import ROW_BITS
from recordmill.core.step import Step


@dataclass(frozen=True)
class Groups:
    """Rows in order of their groups, which may be of several splits.

    A group that is too large for memory goes on over several of these, so the first one here may
    have begun earlier, and the last may not end.
    """

    batch: Batch
    numbers: np.ndarray  # each row's group, from 0
    source_splits: Sequence[str]  # of each saved batch that the rows' origin points into
    repeated: int = 0  # rows at the start that an earlier part has had, as `looks_back` asks
    before: int = 0  # rows of the first group that precede all of these
    after: int = 0  # rows of the last group that follow

    @cached_property
    def starts(self) -> np.ndarray:
        """The first row of each group."""
        return np.flatnonzero(np.diff(self.numbers, prepend=-1))

    @cached_property
    def places(self) -> np.ndarray:
        """For each row, how many precede it in its whole group."""
        starts = self.starts.copy()
        starts[0] -= self.before
        return np.arange(len(self.numbers)) - starts[self.numbers]

    @cached_property
    def sizes(self) -> np.ndarray:
        """For each row, the number of rows in its whole group."""
        sizes = np.diff(self.starts, append=len(self.numbers) + self.after)
        sizes[0] += self.before
        return sizes[self.numbers]

    @cached_property
    def splits(self) -> tuple[list[str], np.ndarray]:
        """Names, and for each row the index of its split's."""
        names, choices = np.unique(self.source_splits, return_inverse=True)
        return names.tolist(), choices[self.batch.origin.indices >> ROW_BITS]

    def by_split(self, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Each split that has some of these rows, with those."""
        names, choices = self.splits
        choices = choices[rows]
        for number in np.flatnonzero(np.bincount(choices)).tolist():
            yield names[number], rows[choices == number]

    def take(self, rows: np.ndarray, split: str) -> Batch:
        taken = self.batch.rows.take(number_array(rows))
        return replace(self.batch, rows=taken, origin=self.batch.origin.take(rows), split=split)


class Grouper(Step):
    """Works on groups of rows, which come in order of their keys' hash. It is one of two kinds."""

    resumable = True
    changes_split = True
    spans_splits: ClassVar[bool] = True  # or else each split has its own groups
    comes_whole: ClassVar[bool] = False  # however large a group is

    def screen(self, batch: Batch) -> Batch:
        """Reject the rows that cannot join a group."""
        return batch

    @abstractmethod
    def regrouped(self, batch: Batch) -> pa.RecordBatch | None:
        """What is brought together of each row, if the batch takes part."""

    @abstractmethod
    def sort_columns(self, rows: pa.RecordBatch) -> Sequence[pa.Array]:
        """Bytes that name each row's group, then what orders a group. Ties stay in input order."""

    def looks_back(self) -> int:
        """How many rows of a group that has begun earlier it needs to see again."""
        return 0

    def may_cut_after(self, rows: pa.RecordBatch) -> bool:
        """Whether it can do with these rows of one group, and see the rest apart from them."""
        return True

    def faults(self, rows: pa.RecordBatch) -> Iterable[Fault]:
        """Where a group `comes_whole`: rows to reject, other than its first."""
        return ()


class Gatherer(Grouper):
    """The rows themselves are brought together, and go on in that order."""

    moves_rows = True

    def regrouped(self, batch: Batch) -> pa.RecordBatch:
        return batch.rows

    @abstractmethod
    def apply(self, groups: Groups) -> Iterator[Batch]:
        """At least one batch."""


class Judge(Grouper):
    """Only keys are brought together. Each row stays in its batch, where a verdict reaches it."""

    @abstractmethod
    def evidence(self, batch: Batch) -> Sequence[pa.Array] | None:
        """The `sort_columns` of a batch that takes part."""

    @abstractmethod
    def judge(self, groups: Groups) -> np.ndarray:
        """A small number for each row. Most should be 0, which need not be sent."""

    @abstractmethod
    def apply(self, batch: Batch, verdicts: np.ndarray) -> Iterator[Batch]:
        """At least one batch. A row that took no part has the verdict 0."""

    def regrouped(self, batch: Batch) -> pa.RecordBatch | None:
        if (columns := self.evidence(batch)) is None:
            return None
        return pa.RecordBatch.from_arrays(list(columns), [*map(str, range(len(columns)))])

    def sort_columns(self, rows: pa.RecordBatch) -> Sequence[pa.Array]:
        return rows.columns
