"""From series, or their points, to windows. These give a row its split, so none has it before."""

from collections.abc import Iterator

import numpy as np

from recordmill.core.batch import Batch
from recordmill.core.cells import Cells
from recordmill.core.ragged import offsets_of
from recordmill.core.step import RowStep
from recordmill.schemas.feature import Features
from recordmill.schemas.windows import SERIES, Windows, points
from recordmill.steps.split import by_shares, by_time
from recordmill.steps.windows.cut import Assign, Cutter, Stretches


class CutWindows(RowStep):
    """`shares` divide `train` by series, and `cutoffs` by time. Other splits are left alone."""

    changes_split = True

    windows: Windows
    shares: dict[str, float] | None
    cutoffs: dict[str, int] | None
    seed: int

    def reads(self) -> Features:
        return self.windows.input_features()

    def gives(self, features: Features) -> Features:
        return self.windows.output_features()

    def divides(self, batch: Batch) -> bool:
        return True

    def cut(self, stretches: Stretches, split: str) -> Iterator[Batch]:
        cutter = Cutter(stretches, self.windows, self.assignment(stretches, split))
        return cutter.batches(split)

    def assignment(self, stretches: Stretches, split: str) -> Assign:
        if split == "train" and (cutoffs := self.cutoffs):
            return lambda _, times: by_time(times, cutoffs)
        names, choices = [split], np.zeros(len(stretches.ids), np.int64)
        if split == "train" and self.shares:
            names, choices = by_shares(Cells.of(stretches.ids).hashes(self.seed), self.shares)
        return lambda runs, _: (names, choices[runs])


class WideWindows(CutWindows):
    """Each row is a series."""

    resumable = True

    def apply(self, batch: Batch) -> Iterator[Batch]:
        lists = batch.rows[points()]
        bounds = offsets_of(lists)
        stretches = Stretches(
            batch.rows[SERIES],
            bounds - bounds[0],
            offsets=np.zeros(len(batch), np.int64),
            is_last=np.ones(len(batch), bool),
            columns={"": lists.values[bounds[0] : bounds[-1]]},
            origin=batch.origin,
        )
        return self.cut(stretches, batch.split)
