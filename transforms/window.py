"""Cutting time series into windows, each in its split."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import apache_beam as beam
import numpy as np

from recordmill.core.batch import Batch, Position, divided
from recordmill.core.cells import Cells
from recordmill.core.ledger import Ledger
from recordmill.core.ragged import offsets_of
from recordmill.schemas.spec import Spec
from recordmill.schemas.windows import SERIES, points
from recordmill.steps.windows.cut import BATCH_BYTES, Assign, Cutter, Stretches, no_windows
from recordmill.storage import files
from recordmill.transforms.plumbing import each_batch
from recordmill.transforms.split import by_shares, by_time
from recordmill.transforms.workspace import Workspace


@dataclass
class Window(beam.PTransform):
    """From validated batches of series, or of their points, to batches of windows.

    `splits` divides `train` by series, and `split_by` by time. Other splits are left alone.
    """

    spec: Spec
    workspace: Workspace
    is_local: bool

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        spec = self.spec
        assert spec.windows
        if spec.windows.layout == "wide":
            return batches | "Cut" >> each_batch(cut_wide, spec)
        from recordmill.transforms import regroup

        folder, size = self.workspace.path("series"), regroup.GROUP_BYTES
        return (
            batches
            | regroup.Regroup(spec.windows, spec.max_rejects, folder, not self.is_local, size)
            | "Cut" >> each_batch(cut_long, spec)
        )


def cut_wide(batch: Batch, spec: Spec, batch_bytes: int = BATCH_BYTES) -> Iterator[Batch]:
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
    return windows_in_place_of(batch, stretches, spec, batch_bytes)


def cut_long(findings: tuple[str, Iterable[Any]], spec: Spec) -> Iterator[Batch]:
    from recordmill.steps.windows.long import rows_in, stretches_of
    from recordmill.transforms.regroup import Sorted, account_of

    assert spec.windows
    path, found = findings[0], list(findings[1])
    if not isinstance(group := found[0], Sorted):
        yield account_of(path, found, spec.windows)
        return
    stretches, notices = stretches_of(rows_in(files.read(path), spec.windows), spec.windows)
    whole = no_windows(spec.windows, group.split)
    whole = replace(whole, ledger=Ledger(notices=notices), position=Position(group.unit))
    yield from windows_in_place_of(whole, stretches, spec, BATCH_BYTES)


def windows_in_place_of(
    batch: Batch, stretches: Stretches, spec: Spec, batch_bytes: int
) -> Iterator[Batch]:
    assert spec.windows
    cutter = Cutter(stretches, spec.windows, assignment(stretches, batch.split, spec))
    return divided(batch, cutter.batches(batch.split, batch_bytes))


def assignment(stretches: Stretches, split: str, spec: Spec) -> Assign:
    if split == "train" and spec.split_by:
        starts = spec.split_by.starts
        return lambda _, times: by_time(times, starts)
    names, choices = [split], np.zeros(len(stretches.ids), np.int64)
    if split == "train" and spec.splits:
        names, choices = by_shares(Cells.of(stretches.ids).hashes(spec.seed), spec.splits)
    return lambda runs, _: (names, choices[runs])
