"""Applying a step to each batch."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import apache_beam as beam
from apache_beam.utils.shared import Shared

from recordmill.core.batch import Batch, keep_rows, rows_by_split
from recordmill.core.chain import Link
from recordmill.core.step import Learner, Loader, RowStep
from recordmill.transforms.budget import RejectBudget
from recordmill.transforms.plumbing import flat_map_batches
from recordmill.transforms.signals import Alarm
from recordmill.transforms.workspace import Workspace


class BeamLearner(Learner):
    """A learner whose analysis is a graph of its own."""

    @abstractmethod
    def learn(
        self, training: Callable[[], beam.PCollection], begin: Any, workspace: Workspace
    ) -> beam.PCollection:
        """Stage files in the dataset's folder, and give `Staged`. `training` reads `train`."""

    def quietly(self) -> AbstractContextManager[None]:
        """Around the whole job, since the analysis runs in steps that are not recordmill's."""
        return nullcontext()


@dataclass
class Loading:
    """Where a `Loader` finds its files, once `learned` is complete.

    All passes and threads of one process share the step that was loaded.
    """

    folder: str = ""
    learned: beam.PCollection | None = None
    shared: Shared = field(default_factory=Shared)


@dataclass
class ApplyStep(beam.PTransform):
    link: Link
    alarm: Alarm
    loading: Loading = field(default_factory=Loading)

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        if not isinstance(self.link.step, Loader):
            return batches | "Apply" >> flat_map_batches(
                apply_step, self.link, self.link.step, self.alarm
            )
        folder, learned, shared = self.loading.folder, self.loading.learned, self.loading.shared
        awaited = [] if learned is None else [beam.pvalue.AsSingleton(learned)]
        apply = ApplyLoaded(self.link, self.alarm, folder, shared)
        return batches | "Apply" >> beam.ParDo(apply, *awaited).with_output_types(Batch)


def apply_step(batch: Batch, link: Link, step: RowStep, alarm: Alarm) -> Iterator[Batch]:
    with alarm.guard():
        yield from link.apply(step, batch)


class ApplyLoaded(beam.DoFn):
    def __init__(self, link: Link, alarm: Alarm, folder: str, shared: Shared) -> None:
        self.link, self.alarm, self.folder, self.shared = link, alarm, folder, shared
        self.loaded: RowStep | None = None

    def process(self, batch: Batch, awaited: Any = None) -> Iterator[Batch]:
        loader = self.link.step
        assert isinstance(loader, Loader)
        with self.alarm.guard():
            self.loaded = self.loaded or self.shared.acquire(lambda: loader.load(self.folder))
        return apply_step(batch, self.link, self.loaded, self.alarm)


def training_rows(batch: Batch, link: Link, budget: RejectBudget, alarm: Alarm) -> Iterator[Batch]:
    """All that a learner may see. A job that is lost already stops before it has learned."""
    # A share waits for the last pass, in which later steps may number the batches otherwise.
    if isinstance(budget.limit, int):
        with alarm.guard():
            budget.check_alone(batch)
    if batch.split == "train" and len(batch := link.admit(batch)):
        is_train = rows_by_split(batch).get("train")
        if is_train is not None and is_train.any():
            yield keep_rows(batch, is_train)
