"""The launcher's side of `convert`, `validate` and `infer`.

Beam is imported only once there is a graph to build, so that an up-to-date job ends without it.
"""

import json
import tempfile
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import dropwhile
from typing import NamedTuple

from recordmill.core import source
from recordmill.core.chain import steps_on_input_rows
from recordmill.core.ledger import Reject
from recordmill.core.source import Guessable, NoGuess, Profiled, Resolved, needs_scan
from recordmill.core.step import Learner, RowStep
from recordmill.pipelines import trials
from recordmill.pipelines.column_choice import divided_queries, unread_columns
from recordmill.pipelines.commit import destination, staging
from recordmill.pipelines.commit.earlier_jobs import after_earlier_jobs, has_submission
from recordmill.pipelines.commit.fingerprint import (
    digest,
    has_fingerprint,
    make_fingerprint,
    versions_for,
)
from recordmill.pipelines.first_run import compiling_ahead
from recordmill.pipelines.inference import complete_spec
from recordmill.pipelines.job import Job
from recordmill.pipelines.plan import Plan, format_of, is_from_memory
from recordmill.pipelines.runners.listener import WithoutRepeats
from recordmill.pipelines.runners.runner import Runner
from recordmill.pipelines.runners.submission import JobMayRun
from recordmill.pipelines.sources import Completed, find_inputs, lacks_types, open_source
from recordmill.pipelines.step_order import check_steps, list_steps
from recordmill.schemas.errors import (
    DataError,
    RecordmillError,
    UsageError,
    counted,
    file_error,
    first_few,
    show,
)
from recordmill.schemas.manifest import (
    MANIFEST,
    REJECTS,
    STAGING,
    Manifest,
    all_rejected,
    parse_manifest,
)
from recordmill.schemas.section import files_of
from recordmill.schemas.spec import Spec, divided_splits
from recordmill.storage import files, flushing
from recordmill.storage.checksums import manifest_in
from recordmill.storage.listing import Listing
from recordmill.transforms.budget import SHOWN_REJECTS, RejectBudget, TooManyRejects
from recordmill.transforms.inputs import InputChanged, Inputs
from recordmill.transforms.row_ceiling import RowCeiling
from recordmill.transforms.signals import Progress
from recordmill.transforms.sink.layout import long_name
from recordmill.transforms.sink.scale import Scale
from recordmill.transforms.workspace import Workspace

# Raised whenever staged files change, so that older ones are not resumed.
STAGING_VERSION = 7
Infer = Callable[[Profiled], Resolved]


class Outcome(NamedTuple):
    manifest: Manifest | None  # None if the job was only submitted
    was_up_to_date: bool = False
    partition: str | None = None


def convert(spec: Spec, output: str, runner: Runner) -> Outcome:
    output = files.absolute(output)
    with file_errors(), compiling_ahead(spec, runner, writes=True):
        if spec.partition or spec.append:
            from recordmill.pipelines.partitions.grow import grow

            return grow(spec, output, runner)
        spec, listing = list_inputs(spec, output, runner)
        fingerprint = make_fingerprint(spec, listing)
        staged = f"{output}/{STAGING}"
        with destination.locked(output):
            new = new_workspace(spec, fingerprint, output, f"{staged}/recordmill-", runner)
            workspace = after_earlier_jobs(staged, new, runner, spec.force).workspace
            if spec.source.limit:
                trials.protect_full_dataset(output)
            is_same = partial(has_fingerprint, fingerprint=fingerprint, spec=spec, listing=listing)
            manifest = destination.claim_folder(output, is_same, spec.overwrite, spec.force)
            if manifest:
                if spec.sync:
                    flushing.flush(output, [*manifest.own_paths, MANIFEST])
                return Outcome(manifest, was_up_to_date=True)
            staging.clear_other_work(output, keep=None if spec.force else workspace.name)
            try:
                trials.mark_work(spec, workspace)
                make_and_run(spec, listing, workspace, runner, fingerprint)
            except (RecordmillError, OSError):
                # A rerun would fail the same way, or needs the space. An interrupt keeps its work.
                with suppress(RecordmillError, OSError):
                    if not has_submission(workspace):
                        staging.clear_other_work(output, keep=None)
                raise
            return Outcome(manifest_in(output) if runner.wait else None)


def new_workspace(
    spec: Spec, fingerprint: str, output: str, prefix: str, runner: Runner
) -> Workspace:
    """Pieces of other versions stay apart. Only a folder that is locked has a lasting name."""
    versions = [STAGING_VERSION, versions_for(spec.features), open_source(spec).unit_bytes]
    work = digest(json.dumps([fingerprint, versions]).encode())
    steps = [step for _, step in list_steps(spec)]
    resumes = all(step.resumable for step in steps)
    if runner.is_local:
        resumes &= files.is_local(output)
        return Workspace(prefix + (work if resumes else uuid.uuid4().hex), output, "", resumes)
    from recordmill.steps.python import Python

    # A cluster's retries mix attempts, between which a user's function may have given other rows.
    later = dropwhile(lambda step: not isinstance(step, Python), steps)
    resumes &= not any(isinstance(step, Learner) or step.moves_rows for step in later)
    return Workspace(prefix + uuid.uuid4().hex, output, work, resumes)


def validate(spec: Spec, runner: Runner) -> tuple[Manifest, list[Reject]]:
    """Run every check of `convert`. Return the counts, and the first tolerated rejects."""
    with file_errors(), compiling_ahead(spec, runner), scratch_workspace(runner) as workspace:
        spec, listing = list_inputs(spec, None, runner)
        workspace = make_and_run(spec, listing, workspace, runner).workspace
        path = workspace.path(MANIFEST)
        manifest = parse_manifest(files.read(path), path)
        return manifest, first_rejects(workspace.dataset) if all_rejected(manifest) else []


def infer(spec: Spec, runner: Runner) -> tuple[Spec, list[str], Listing]:
    """The complete spec, warnings, and the input's files."""
    with file_errors(), compiling_ahead(None, runner), scratch_workspace(runner) as workspace:
        spec, listing = list_inputs(spec, None, runner)
        found = survey(spec, listing, workspace, runner)[0]
    return found.spec, list(found.warnings), listing


def list_inputs(spec: Spec, output: str | None, runner: Runner) -> tuple[Spec, Listing]:
    paths = [path for some in spec.source.paths.values() for path in some]
    paths = [] if is_from_memory(spec) else paths
    runner.check([*paths, *filter(None, [output, spec.baseline])])
    runner.reach_stores(files_of(spec))
    refuse_raw_bytes([*paths, output or ""])
    spec, listing = find_inputs(spec, output)
    if not spec.workers and sum(file.size for file in listing.files) <= tiny_bytes():
        runner.workers = 1
    if spec.shard_by:
        refuse_raw_bytes([file.path for file in listing.files])
        refuse_equal_names(spec, listing)
    return spec, listing


def tiny_bytes() -> int:
    """Up to this size, setting up a second worker takes longer than all the rows do."""
    return source.UNIT_BYTES // 256


def refuse_raw_bytes(paths: list[str]) -> None:
    """These paths are written into the dataset's own files, which are text."""
    for path in paths:
        if path.encode("utf-8", "replace").decode() != path:
            raise UsageError(f"the name {show(path)} is not UTF-8. Rename it.")


def refuse_equal_names(spec: Spec, listing: Listing) -> None:
    if format_of(spec).row_is_file or any(step.moves_rows for _, step in list_steps(spec)):
        raise UsageError(
            "--shard-by file does not suit images or long series, nor group, history or pack, "
            "which mix the files. Use --num-shards."
        )
    # With splits, a file of train can also feed any other split.
    is_divided = divided_splits(spec) or any(step.new_splits() for _, step in list_steps(spec))
    names = Counter(("" if is_divided else f.split, long_name(f.path)) for f in listing.files)
    for (_, name), count in names.items():
        if count > 1:
            raise UsageError(
                f"--shard-by file names each shard after its input, and {count} inputs are named "
                f"{name}. Rename them, or use --num-shards."
            )


def survey(
    given: Spec, listing: Listing, workspace: Workspace, runner: Runner, infer: Infer | None = None
) -> tuple[Completed, Inputs, list[str]]:
    """The spec with its types, the listing as workers get it, and the input's columns."""
    is_scanned = needs_scan(open_source(given), listing.files)
    inputs = Inputs.saved(listing, workspace.inputs, is_scanned)

    def read_all(own: Profiled) -> Resolved:
        runner.import_beam()
        from recordmill.pipelines.inference_job import run_inference

        size = sum(file.size for file in listing.files)
        return run_inference(own, inputs, size, workspace, runner)

    found = complete_spec(given, listing, infer or read_all)
    if found.notes:
        runner.listener.say(f"detected {', '.join(found.notes)}")
    columns, traits = open_source(found.spec).column_names(listing.files), format_of(found.spec)
    is_table = traits.columns in ("header", "sampled") and traits.values != "stored"
    if given.features and is_table and (unread := unread_columns(found.spec, columns)):
        runner.listener.say(f"not in the spec, and so not read: {first_few(unread, 12)}")
    return found, inputs, columns


def make_and_run(
    given: Spec, listing: Listing, workspace: Workspace, runner: Runner, fingerprint: str = ""
) -> Job:
    """Where it can, it converts on a guess of the types, and infers them only if that fails."""

    def made(infer: Infer | None = None) -> Job:
        return replace(make_job(given, listing, workspace, runner, infer), fingerprint=fingerprint)

    if not may_guess(given, runner):
        run(job := made(), listing, runner)
        return job
    from recordmill.pipelines.guess import Guess, discard_guess, in_guess_folder, was_guessed

    runner, failure = replace(runner, listener=WithoutRepeats(runner.listener)), None
    # Work that is kept is not read again, and so could not confirm a guess.
    if not (workspace.resumes and files.info(workspace.inputs)):
        discard_guess(workspace)
        guess = Guess(listing, workspace)
        try:
            run(job := guess.checking(made(guess.infer)), listing, runner)
            return job
        except RecordmillError as error:
            if guess.is_confirmed or isinstance(error, InputChanged):
                raise
            failure = error.with_traceback(None)
    if was_guessed(job := made()) and not isinstance(failure, NoGuess):
        if failure:
            raise failure
        job = in_guess_folder(job, listing)  # of a run that was killed
    else:
        discard_guess(workspace)
    run(job, listing, runner)
    return job


def may_guess(given: Spec, runner: Runner) -> bool:
    """Only where a wrong guess costs little, and no code of the user's would see it."""
    if not runner.is_local or not lacks_types(given) or given.baseline or given.schema_file:
        return False
    if given.windows or given.source.limit or not isinstance(open_source(given), Guessable):
        return False
    return all(isinstance(step, RowStep) for _, step in list_steps(given))


def make_job(
    given: Spec, listing: Listing, workspace: Workspace, runner: Runner, infer: Infer | None = None
) -> Job:
    check_steps(given)
    (spec, _, warnings), inputs, columns = survey(given, listing, workspace, runner, infer)
    plan, source = Plan.of(spec, listing), open_source(spec)
    ceiling = None if spec.source.limit else RowCeiling(source, inputs)  # which counts all rows
    return Job(
        plan,
        source,
        inputs,
        workspace,
        RejectBudget(spec.max_rejects, ceiling, steps_on_input_rows(plan.links)),
        runner.is_local,
        warnings=[*warnings, *divided_queries(spec, columns)],
        input_columns=columns,
        scale=Scale.of(listing.files, source.unit_bytes, plan.writing),
    )


def run(job: Job, listing: Listing, runner: Runner) -> None:
    has_idle_core = runner.is_local and runner.workers > 1
    with job.scans.begun(job.source, listing.read_files if has_idle_core else []):
        runner.import_beam()
        run_graph(job, listing, runner)


def run_graph(job: Job, listing: Listing, runner: Runner) -> None:
    from recordmill.pipelines import graph
    from recordmill.pipelines.commit.resume import SavedReceipts, finished_receipts
    from recordmill.transforms.apply import BeamLearner

    workspace = job.workspace
    reads_once = not any(link.step.moves_rows for link in job.plan.links)
    kept = finished_receipts(workspace, runner.workers, reads_once) if workspace.resumes else []
    if kept:
        rows = sum(receipt.ledger.rows_read for receipt in kept)
        runner.listener.say(f"resuming: {counted(rows, 'row')} of an earlier run are kept")
    size = sum(file.size for file in listing.read_files)
    if reads_once:
        size -= sum(receipt.ledger.bytes_read for receipt in kept)
    doing, progress = "converting" if job.workspace.output else "validating", Progress()
    passed = SavedReceipts.of(kept, workspace) if kept and not runner.is_local else kept
    with ExitStack() as stack:
        progress.listener = stack.enter_context(runner.listener.progress(doing, size))
        for link in job.plan.links:
            if isinstance(link.step, BeamLearner):
                stack.enter_context(link.step.quietly())
        try:
            runner.run(
                lambda p: graph.convert_inputs(p, job, progress, passed), job.alarm, workspace
            )
        except TooManyRejects as refusal:
            # Another worker may since have met earlier ones.
            raise job.budget.overspent() if job.budget.is_overspent else refusal from None
    # Flink is asked by a job's name, which a user may have given to another job as well.
    if not runner.is_local and runner.wait and workspace.output and files.info(workspace.inputs):
        raise DataError(f"the job has ended without writing {workspace.output}. Run it again.")


def first_rejects(folder: str) -> list[Reject]:
    with files.open_file(f"{folder}/{REJECTS}") as file:
        lines = file.read(SHOWN_REJECTS * (1 << 20)).split(b"\n")[:-1]
    return [Reject(**json.loads(line)) for line in lines[:SHOWN_REJECTS]]


@contextmanager
def scratch_workspace(runner: Runner) -> Iterator[Workspace]:
    shared = None if runner.is_local else runner.temp_location
    if not runner.is_local and not shared:
        raise UsageError("on this runner, give --temp_location: a folder that all workers can see.")
    if shared:
        runner.check([shared])
        folder = f"{files.absolute(shared)}/recordmill-{uuid.uuid4().hex}"
    else:
        folder = tempfile.mkdtemp(prefix="recordmill-")
    is_in_use = False
    try:
        yield Workspace(folder)
    except JobMayRun:
        is_in_use = True
        raise
    finally:
        if not is_in_use:
            files.delete_folder(folder)


@contextmanager
def file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise file_error(error) from None
