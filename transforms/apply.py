"""Applying a step to each batch."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.utils.shared import Shared

from recordmill.core.batch import Batch
from recordmill.core.chain import Link
from recordmill.core.step import Learner, RowStep
from recordmill.transforms.plumbing import flat_map_batches
from recordmill.transforms.signals import Alarm
from recordmill.transforms.workspace import Staged, Workspace


class BeamLearner(Learner):
    """A learner whose analysis is a graph of its own."""

    @abstractmethod
    def learn(
        self, training: Callable[[], beam.PCollection], begin: Any, workspace: Workspace
    ) -> beam.PCollection:
        """Stage files in the dataset's folder, and give `Staged`. `training` reads `train`."""

    def explained_failures(self) -> AbstractContextManager[None]:
        """Around the whole job, since the analysis runs in steps that are not recordmill's."""
        return nullcontext()


@dataclass
class ApplyStep(beam.PTransform):
    """A `Learner` is first loaded from the files that `learned` names."""

    link: Link
    alarm: Alarm
    learned: beam.PCollection | None = None

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        if self.learned is None:
            return batches | "Apply" >> flat_map_batches(
                apply_step, self.link, self.link.step, self.alarm
            )
        apply = ApplyLearned(self.link, self.alarm)
        staged = beam.pvalue.AsSingleton(self.learned)
        return batches | "Apply" >> beam.ParDo(apply, staged).with_output_types(Batch)


def apply_step(batch: Batch, link: Link, step: RowStep, alarm: Alarm) -> Iterator[Batch]:
    with alarm.guard():
        yield from link.apply(step, batch)


class ApplyLearned(beam.DoFn):
    """The threads of one process share one loaded step."""

    def __init__(self, link: Link, alarm: Alarm) -> None:
        self.link, self.alarm, self.shared = link, alarm, Shared()
        self.loaded: RowStep | None = None

    def process(self, batch: Batch, staged: Staged) -> Iterator[Batch]:
        learner = self.link.step
        assert isinstance(learner, Learner)
        with self.alarm.guard():
            self.loaded = self.loaded or self.shared.acquire(lambda: learner.load(staged.folder))
        return apply_step(batch, self.link, self.loaded, self.alarm)


def training_rows(batch: Batch, link: Link) -> Iterator[Batch]:
    """All that a learner may see."""
    if batch.split == "train" and len(batch := link.admit(batch)):
        yield batch
