"""The one Beam graph: plan, read, validate, split, encode, stage, lay out, write, publish."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam

from recordmill.pipelines.commit.audit import audited
from recordmill.pipelines.commit.publish import publish
from recordmill.pipelines.job import Job
from recordmill.schemas.manifest import Shard
from recordmill.transforms.plumbing import each
from recordmill.transforms.read import PlanUnits, ReadUnits
from recordmill.transforms.sink.layout import Placement, lay_out
from recordmill.transforms.sink.pieces import Receipt
from recordmill.transforms.sink.stage import StagePieces
from recordmill.transforms.sink.write import GroupSlices, WriteShards
from recordmill.transforms.split import Split
from recordmill.transforms.tft.step import preprocessed
from recordmill.transforms.validate import Validate
from recordmill.transforms.watch import Watch


def build(pipeline: beam.Pipeline, job: Job, kept: Sequence[Receipt] = ()) -> None:
    """`kept` are the receipts of whole units that an earlier run staged."""
    spec = job.spec

    def rows(label: str, watch: Watch, finished: frozenset[int] = frozenset()) -> beam.PCollection:
        return pipeline | label >> ReadRows(job, watch, finished)

    # Whatever must see all the data first reads it again: a shared collection would be buffered.
    batches = rows("Rows", job.watch, frozenset(receipt.position.unit for receipt in kept))
    to_analyze = rows("RowsToAnalyze", Watch()) if spec.transform and spec.transform.file else None
    if any(feature.tokenize for feature in spec.features.values()):
        from recordmill.transforms.tokenize import Tokenize, vocabularies

        words = vocabularies(pipeline, spec, job.workspace, lambda: rows("RowsToCount", Watch()))
        batches |= Tokenize(spec, words)
        if to_analyze is not None:
            to_analyze |= "TokenizeToAnalyze" >> Tokenize(spec, words)
    awaited = []
    if spec.transform:
        batches, saved = preprocessed(batches, to_analyze, spec, job.workspace, job.watch)
        awaited.append(saved)
    batches | Finish(job, kept, awaited)


@dataclass
class ReadRows(beam.PTransform):
    """Valid rows or windows, each batch in its split."""

    job: Job
    watch: Watch
    finished: frozenset[int]

    def expand(self, begin: Any) -> beam.PCollection:
        job, spec = self.job, self.job.spec
        batches = (
            begin
            | PlanUnits(job.source, job.inputs, self.watch, self.finished)
            | ReadUnits(job.source, self.watch)
            | Validate(spec)
        )
        if spec.windows:
            from recordmill.transforms.window import Window

            return batches | Window(spec, job.workspace, job.is_local)
        return batches | Split(spec) if spec.splits or spec.split_by else batches


@dataclass
class Finish(beam.PTransform):
    """Stage the batches, write the shards, and publish once `awaited` are complete too."""

    job: Job
    kept: Sequence[Receipt] = ()
    awaited: Sequence[beam.PCollection] = ()

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        job = self.job
        staged = beam.pvalue.AsIter(batches | StagePieces(job.spec, job.workspace, job.watch))
        start = batches.pipeline | "Start" >> beam.Impulse()
        shards: Any = ()
        if job.workspace.output:
            shards = beam.pvalue.AsIter(
                start
                | "LayOut" >> each(place_pieces, job, self.kept, staged)
                | GroupSlices(moves_data=job.spec.shuffle and not job.is_local)
                | WriteShards(job.spec, job.workspace, job.watch, job.is_local)
            )
        awaited = map(beam.pvalue.AsIter, self.awaited)
        return start | "Publish" >> each(
            finish, job, self.kept, staged, shards, *awaited, output=str
        )


def place_pieces(
    _: Any, job: Job, kept: Sequence[Receipt], staged: Iterable[Receipt]
) -> Iterator[Placement]:
    return lay_out(audited([*kept, *staged], job.spec), job.spec, job.workspace.pieces)


def finish(
    _: Any,
    job: Job,
    kept: Sequence[Receipt],
    staged: Iterable[Receipt],
    shards: Iterable[str],
    *awaited: Any,
) -> Iterator[str]:
    with job.watch.guard():
        receipts = audited([*kept, *staged], job.spec)
        publish(job, receipts, [Shard.model_validate_json(shard) for shard in set(shards)])
    yield job.workspace.output or job.workspace.folder
