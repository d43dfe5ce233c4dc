"""The one Beam graph: read, validate, each step, stage, lay out, write, publish."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import apache_beam as beam

from recordmill.core.chain import Link
from recordmill.core.groups import Grouper
from recordmill.core.step import Analyzer, Learner, Packer
from recordmill.pipelines.commit.resume import (
    finished_analysis,
    kept_units,
    note_analysis,
    paths_in,
)
from recordmill.pipelines.commit.swap import prepare_swap
from recordmill.pipelines.finish import Finish
from recordmill.pipelines.job import Job
from recordmill.schemas.manifest import Checksum
from recordmill.storage import files
from recordmill.storage.checksums import write_files
from recordmill.transforms.analyze import Analyze
from recordmill.transforms.apply import ApplyStep, BeamLearner, Loading, training_rows
from recordmill.transforms.plumbing import flat_map, flat_map_batches
from recordmill.transforms.read import PlanUnits, ReadUnits, ValidateRows
from recordmill.transforms.signals import Progress
from recordmill.transforms.sink.drafts import Drafts, Foresee
from recordmill.transforms.sink.pieces import Receipt
from recordmill.transforms.streams import Done

LAST_PASS = "Rows"


class Turn(NamedTuple):
    """What the stages of one pass over the rows are told."""

    is_last: bool = False  # of the passes that start where it does
    finished: frozenset[int] = frozenset()  # units that it may leave out
    begun: Mapping[int, Done] = {}  # and streams of which it may leave out the start


Stage = Callable[[Turn], beam.PTransform]


def convert_inputs(
    pipeline: beam.Pipeline, job: Job, progress: Progress, kept: Iterable[Receipt]
) -> None:
    """`kept` are the receipts of what an earlier run staged, in input order."""
    source = job.source
    assert source

    def read(turn: Turn) -> beam.PTransform:
        shown = progress if turn.is_last else Progress()
        units = ReadUnits(source, job.alarm, shown, turn.finished, turn.begun, job.is_local)
        return units | ValidateRows(source.reading.features)

    units, drafts = pipeline | PlanUnits(source, job.inputs, job.alarm, job.scans), None
    if gains_by_drafts(job) and may_go_on_drafting(kept, job):
        units |= Foresee(source, drafts := Drafts(job.plan.writing))
        for receipt in kept:
            drafts.keep(receipt, job.workspace.pieces)
    run_plan(units, read, job, kept, drafts)


def gains_by_drafts(job: Job) -> bool:
    """Whether rows are likely to become records one for one, in order, on a local disk."""
    writing, workspace = job.plan.writing, job.workspace
    if not (job.is_local and workspace.output and files.is_local(workspace.output)):
        return False
    if writing.shuffle or writing.shard_by or writing.compression == "gzip" or job.scale.is_tiny:
        return False
    if job.plan.partial:  # the forecast would count the rows of whole files
        return False
    steps = (link.step for link in job.plan.links)
    return not any(step.changes_split or step.makes_rows or step.moves_rows for step in steps)


def may_go_on_drafting(kept: Iterable[Receipt], job: Job) -> bool:
    """Not if the earlier run has lost rows, or has begun to turn its pieces into shards."""
    if any(each.rejected or each.ledger.dropped or each.holds_columns for each in kept):
        return False
    return not (kept and paths_in(job.workspace.notes, ".json"))


def run_plan(
    start: Any, read: Stage, job: Job, kept: Iterable[Receipt] = (), drafts: Drafts | None = None
) -> beam.PCollection:
    """Take the batches that `read` makes of `start` through the steps, and publish them.

    Whatever must see all the data first reads it again, since the local runner would hold in memory
    a collection that fed both an analysis and the step that uses its result. After a regrouping,
    it is the regrouped rows that are read again.
    """
    stages, awaited, given = {"Read": read}, [], dict[str, Checksum]()
    prepare_swap(job.workspace)
    for link in job.plan.links:
        given |= write_files(job.workspace.dataset, link.step.files())
        label, learned = f"{link.number + 1} {link.name}", None
        if isinstance(link.step, Grouper | Packer):
            gather = pack if isinstance(link.step, Packer) else regroup
            start, stage = gather(start | f"Before {label}" >> Pass(stages, Turn(True)), link, job)
            stages = {label: stage}
            continue
        if (known := learned_earlier(link, job)) is not None:
            given |= known
        elif isinstance(link.step, Learner):
            awaited.append(learned := start | f"Learn {label}" >> Learn(link, {**stages}, job))
        stages[label] = partial(apply_step, link, Loading(job.workspace.dataset, learned), job)
    last = Turn(True, *kept_units(kept))
    return start | LAST_PASS >> Pass(stages, last) | Finish(job, kept, awaited, given, drafts)


def learned_earlier(link: Link, job: Job) -> Mapping[str, Checksum] | None:
    """The staged files of a step that need not learn: another dataset's, or a killed run's."""
    if not isinstance(link.step, Analyzer):
        return None
    if reuse := job.plan.reuse:
        return write_files(job.workspace.dataset, reuse.files_for(link.step))
    return finished_analysis(job.workspace, link.number) if job.workspace.resumes else None


def apply_step(link: Link, loading: Loading, job: Job, _: Turn) -> beam.PTransform:
    return ApplyStep(link, job.alarm, loading)


def regroup(batches: beam.PCollection, link: Link, job: Job) -> tuple[beam.PCollection, Stage]:
    """The saved groups, and the stage that makes the step's batches of them."""
    from recordmill.transforms.regroup.regroup import ApplyRegrouped, Regroup

    folder = f"{job.workspace.groups}/{link.number}"
    is_near = job.is_local and files.is_local(folder)
    save = Regroup(link, folder, job.budget, job.scale, moves_data=not job.is_local)
    saved = batches | f"Regroup {link.number + 1} {link.name}" >> save
    return saved, lambda turn: ApplyRegrouped(
        link, job.alarm, turn.finished, turn.is_last and is_near
    )


def pack(batches: beam.PCollection, link: Link, job: Job) -> tuple[beam.PCollection, Stage]:
    """The saved documents, and the stage that makes records of them."""
    from recordmill.transforms.pack import PackSpilled, SpillDocuments

    writing = job.plan.writing
    saved = batches | f"Gather {link.number + 1} {link.name}" >> SpillDocuments(
        link,
        f"{job.workspace.groups}/{link.number}",
        job.budget,
        job.alarm,
        seed=writing.seed if writing.shuffle else None,
        keeps_origin=any(each.name != "drop" for each in job.plan.links[link.number + 1 :]),
        scale=job.scale,
        is_on_cluster=not job.is_local,
    )
    return saved, lambda turn: PackSpilled(link, job.alarm, turn.finished)


@dataclass
class Pass(beam.PTransform):
    stages: Mapping[str, Stage]
    turn: Turn = Turn()

    def expand(self, rows: Any) -> beam.PCollection:
        for label, stage in self.stages.items():
            rows |= label >> stage(self.turn)
        return rows


@dataclass
class Learn(beam.PTransform):
    """Stage what a step learns from a pass of its own, and then give that as `Staged`."""

    link: Link
    stages: Mapping[str, Stage]
    job: Job

    def expand(self, start: Any) -> beam.PCollection:
        job, step, workspace = self.job, self.link.step, self.job.workspace

        def training() -> beam.PCollection:
            rows = start | Pass(self.stages)
            return rows | "Train" >> flat_map_batches(
                training_rows, self.link, job.budget, job.alarm
            )

        if isinstance(step, BeamLearner):
            return step.learn(training, start.pipeline, workspace)
        assert isinstance(step, Analyzer)
        if not job.is_local:
            learned = training() | Analyze(step, workspace.dataset)
            return learned | flat_map(note_analysis, workspace, self.link.number)
        # Partial results are read back in many small pieces, which on a store would take long.
        near = (
            workspace.folder if files.is_local(workspace.folder) else start.pipeline.local_tempdir
        )
        analyze = Analyze(step, workspace.dataset, f"{near}/partials/{self.link.number}")
        return training() | analyze | flat_map(note_analysis, workspace, self.link.number)
