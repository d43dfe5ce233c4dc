"""The graph from the last step on: stage, add up, lay out, write, publish."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsIter

from recordmill.pipelines.commit import publish as parts
from recordmill.pipelines.commit.audit import audit
from recordmill.pipelines.commit.publish import publish, unless_published
from recordmill.pipelines.commit.subtotals import Run, Subtotal, fork_of, leaf_of, total_of
from recordmill.pipelines.commit.swap import Move
from recordmill.pipelines.job import Job
from recordmill.schemas.errors import DataError
from recordmill.schemas.manifest import Checksum, Shard, index_path
from recordmill.storage import files
from recordmill.transforms.plumbing import Spread, flat_map
from recordmill.transforms.sink.drafts import Drafts
from recordmill.transforms.sink.grouping import GroupSlices
from recordmill.transforms.sink.layout import Placement, Starts, place, plan_series
from recordmill.transforms.sink.pieces import Receipt
from recordmill.transforms.sink.shards import Note
from recordmill.transforms.sink.stage import StagePieces
from recordmill.transforms.sink.write import WriteShards
from recordmill.transforms.workspace import Staged

Numbered = tuple[int, Any]
MOVES_AT_ONCE = 256


@dataclass
class Finish(beam.PTransform):
    """Stage the batches, write the shards, and publish once `awaited` are complete too."""

    job: Job
    kept: Iterable[Receipt] = ()
    awaited: Sequence[beam.PCollection] = ()
    given: Mapping[str, Checksum] = field(default_factory=dict)  # files that the launcher staged
    drafts: Drafts | None = None

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        job, writing, kept = self.job, self.job.plan.writing, self.kept
        staged = batches | StagePieces(
            writing, job.workspace, job.budget, job.alarm, job.is_local, self.drafts
        )
        start = batches.pipeline | "Start" >> beam.Impulse()
        if job.scale.levels:
            if kept:
                earlier = start | "Kept" >> flat_map(each_of, kept, output=object)
                staged, kept = (staged, earlier) | beam.Flatten(), ()
            staged |= AddUp(job)
        sums, shards = AsIter(staged), ()
        if job.workspace.output:
            if job.scale.levels:
                runs = start | "LayOut" >> flat_map(lay_out, job, kept, sums, output=Numbered)
                placements = runs | Spread() | "Place" >> flat_map(place_run, job)
            else:
                placements = start | "LayOut" >> flat_map(place_pieces, job, kept, sums)
            moves_data, has_relays = writing.shuffle and not job.is_local, job.scale.relay_bytes > 0
            shards = AsIter(
                placements
                | GroupSlices(moves_data, has_relays, job.workspace.relays, job.alarm)
                | WriteShards(writing, job.workspace, job.alarm, job.is_local, job.uses)
            )
        results = job, kept, self.given, sums, shards, *map(AsIter, self.awaited)
        if not (job.scale.levels and job.workspace.output):
            return start | "Publish" >> flat_map(finish, *results, output=str)
        moves = start | "MakeWay" >> flat_map(make_way, *results, output=Numbered)
        moved = moves | "SpreadMoves" >> Spread() | "Move" >> flat_map(move, job, output=Numbered)
        runs = start | "Publish" >> flat_map(conclude, job, sums, AsIter(moved), output=Numbered)
        cleared = runs | "SpreadClearing" >> Spread() | "Clear" >> flat_map(clear, job, output=int)
        return start | "End" >> flat_map(end, job, AsIter(cleared), output=str)


@dataclass
class AddUp(beam.PTransform):
    """From receipts to the numbered branches of the tree's highest level in the graph.

    Statistics are estimates, which depend on how they are grouped. A CombineFn would leave that to
    the runner, so each level is a GroupByKey on positions.
    """

    job: Job

    def expand(self, receipts: beam.PCollection) -> beam.PCollection:
        branches, job = receipts, self.job
        for level in range(job.scale.levels):
            branches = (
                branches
                | f"Key{level}" >> flat_map(by_fork if level else by_leaf, job, output=Numbered)
                | f"Group{level}" >> beam.GroupByKey()
                | f"Add{level}" >> flat_map(add_up, level, job, output=Numbered)
            )
        return branches


def each_of(_: Any, receipts: Iterable[Receipt]) -> Iterator[Receipt]:
    yield from receipts


def by_leaf(receipt: Receipt, job: Job) -> Iterator[Numbered]:
    yield job.scale.leaf_of(receipt.position), receipt


def by_fork(branch: Numbered, job: Job) -> Iterator[Numbered]:
    yield branch[0] // job.scale.fan_in, branch


def add_up(group: Numbered, level: int, job: Job) -> Iterator[Numbered]:
    from recordmill.pipelines.commit.saved_subtotals import Saved

    job.alarm.check()
    with job.alarm.guard():
        yield group[0], Saved.of(fork_of(group[1]) if level else leaf_of(group[1], job), job)


def lay_out(
    _: Any, job: Job, kept: Iterable[Receipt], sums: Iterable[Any]
) -> Iterator[tuple[int, tuple[Run, Starts]]]:
    audit(total := total_of([*kept, *sums], job), job)
    if job.is_local and files.is_local(job.workspace.folder):
        files.delete_folder(job.workspace.groups)  # the shards can use the room
        files.delete_folder(job.workspace.relays)  # of a run that was killed
    runs = total.runs()
    starts = plan_series([run.amounts() for run in runs], job.plan.writing, job.scale)
    return enumerate(zip(runs, starts, strict=True))


def place_run(planned: tuple[Run, Starts], job: Job) -> Iterator[Placement]:
    with job.alarm.guard():
        pieces = planned[0].pieces()
    for _, piece in pieces:
        job.uses.hold_drafts(piece)
    return place(pieces, planned[1])


def place_pieces(_: Any, job: Job, *sums: Iterable[Any]) -> Iterator[Placement]:
    return (each for _, planned in lay_out(_, job, *sums) for each in place_run(planned, job))


def gathered(
    job: Job,
    kept: Iterable[Receipt],
    given: Mapping[str, Checksum],
    sums: Iterable[Any],
    written: Iterable[str],
    *awaited: Iterable[Staged],
) -> tuple[Subtotal, list[Shard], dict[str, Checksum]]:
    """The total, the shards, and the other files that have been staged."""
    total: Subtotal = leaf_of([], job)
    with unless_published(job):  # then the kept receipts are gone, and only clearing remains
        audit(total := total_of([*kept, *sums], job), job)
    notes = [Note.parse(note.encode()) for note in set(written)]
    others = {index_path(note.shard.path): note.index_sum for note in notes if note.index_sum}
    for learned in [given, *(each.checksums for some in awaited for each in some)]:
        others |= learned
    return total, [note.shard for note in notes], others


def finish(_: Any, job: Job, *results: Any) -> Iterator[str]:
    with job.alarm.guard():
        publish(job, *gathered(job, *results))
    yield job.workspace.output or job.workspace.folder


def make_way(_: Any, job: Job, *results: Any) -> Iterator[Numbered]:
    with job.alarm.guard():
        moves = parts.make_way(job, *gathered(job, *results))
    starts = range(0, max(len(moves), 1), MOVES_AT_ONCE)
    for number, start in enumerate(starts):
        yield number, (number, len(starts), moves[start : start + MOVES_AT_ONCE])


def move(share: tuple[int, int, Sequence[Move]], job: Job) -> Iterator[Numbered]:
    """Gives the share's number, and how many shares there are."""
    with job.alarm.guard():
        parts.move_files(job, share[2])
    yield share[:2]


def conclude(
    _: Any, job: Job, sums: Iterable[Any], moved: Iterable[Numbered]
) -> Iterator[Numbered]:
    with job.alarm.guard():
        if not (done := dict(moved)) or len(done) < max(done.values()):
            raise DataError("some files were not moved, so no manifest was written. Run again.")
        parts.write_manifest(job)
    return enumerate(total_of(sums, job).runs())


def clear(run: Run, job: Job) -> Iterator[int]:
    with job.alarm.guard():
        parts.clear_run(run)
    yield 1


def end(_: Any, job: Job, cleared: Iterable[int]) -> Iterator[str]:
    with job.alarm.guard():
        parts.clear_work(job)
    yield str(job.workspace.output)
