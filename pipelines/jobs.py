"""The launcher's side of `convert`, `validate` and `infer`."""

import json
import posixpath
import tempfile
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import NamedTuple

from apache_beam.options.pipeline_options import GoogleCloudOptions

from recordmill.core.ledger import Reject
from recordmill.core.source import needs_scan
from recordmill.pipelines import graph
from recordmill.pipelines.column_choice import unread_columns
from recordmill.pipelines.commit import destination
from recordmill.pipelines.commit.fingerprint import digest, fingerprint_of, library_versions
from recordmill.pipelines.commit.resume import can_resume, finished_receipts
from recordmill.pipelines.inference import complete_spec, run_inference
from recordmill.pipelines.job import Job
from recordmill.pipelines.plan import format_of
from recordmill.pipelines.runners.runner import Runner
from recordmill.pipelines.sources import find_inputs, open_source
from recordmill.schemas.errors import (
    RecordmillError,
    UsageError,
    counted,
    file_error,
    first_few,
    show,
)
from recordmill.schemas.manifest import MANIFEST, REJECTS, Manifest, parse_manifest
from recordmill.schemas.spec import Spec
from recordmill.storage import files
from recordmill.storage.listing import Listing
from recordmill.transforms.inputs import Inputs
from recordmill.transforms.tft.step import explained_failures
from recordmill.transforms.watch import SHOWN_REJECTS, Watch
from recordmill.transforms.workspace import Workspace


class Outcome(NamedTuple):
    manifest: Manifest | None  # None if the job was only submitted
    was_up_to_date: bool = False


def convert(spec: Spec, output: str, runner: Runner) -> Outcome:
    output = files.absolute(output)
    with file_errors():
        spec, listing = list_inputs(spec, output, runner)
        fingerprint = fingerprint_of(spec, listing)
        with destination.locked(output):
            if manifest := destination.claim(output, fingerprint, spec.overwrite):
                return Outcome(manifest, was_up_to_date=True)
            # Pieces made by other versions are not mixed with this run's.
            name = digest(
                json.dumps([fingerprint, library_versions(), open_source(spec).unit_bytes]).encode()
            )
            workspace = Workspace.inside(output, name)
            resumes = runner.is_local and files.is_local(output) and can_resume(spec)
            destination.clear_other_work(output, keep=workspace.folder if resumes else None)
            try:
                job = replace(prepared(spec, listing, workspace, runner), fingerprint=fingerprint)
                run(job, listing, runner, resumes)
            except (RecordmillError, OSError):
                # A rerun would fail the same way, or needs the space. An interrupt keeps its work.
                with suppress(RecordmillError, OSError):
                    destination.clear_other_work(output, keep=None)
                raise
            return Outcome(destination.manifest_in(output) if runner.wait else None)


def validate(spec: Spec, runner: Runner) -> tuple[Manifest, list[Reject]]:
    """Run every check of `convert`. Return the counts, and the first tolerated rejects."""
    with file_errors(), scratch_workspace(runner) as workspace:
        spec, listing = list_inputs(spec, None, runner)
        run(prepared(spec, listing, workspace, runner), listing, runner, resumes=False)
        path = workspace.path(MANIFEST)
        manifest = parse_manifest(files.read(path), path)
        return manifest, first_rejects(workspace.dataset) if manifest.rejected else []


def infer(spec: Spec, runner: Runner) -> tuple[Spec, list[str]]:
    """The complete spec, and warnings."""
    with file_errors(), scratch_workspace(runner) as workspace:
        job = prepared(*list_inputs(spec, None, runner), workspace, runner)
    return job.spec, list(job.warnings)


def list_inputs(spec: Spec, output: str | None, runner: Runner) -> tuple[Spec, Listing]:
    paths = [path for some in spec.source.paths.values() for path in some]
    runner.check([*paths, *filter(None, [output, spec.baseline])])
    refuse_raw_bytes([*paths, output or ""])
    spec, listing = find_inputs(spec, output)
    if spec.shard_by:
        refuse_raw_bytes([file.path for file in listing.files])
        refuse_equal_names(spec, listing)
    return spec, listing


def refuse_raw_bytes(paths: list[str]) -> None:
    """These paths are written into the dataset's own files, which are text."""
    for path in paths:
        if path.encode("utf-8", "replace").decode() != path:
            raise UsageError(f"the name {show(path)} is not UTF-8. Rename it.")


def refuse_equal_names(spec: Spec, listing: Listing) -> None:
    if format_of(spec).row_is_file or (spec.windows and spec.windows.layout == "long"):
        raise UsageError("--shard-by file does not suit images or long series. Use --num-shards.")
    # With splits, a file of train can also feed any other split.
    is_divided = spec.splits or spec.split_by
    names = Counter(
        ("" if is_divided else f.split, posixpath.basename(f.path)) for f in listing.files
    )
    for (_, name), count in names.items():
        if count > 1:
            raise UsageError(
                f"--shard-by file names each shard after its input, and {count} inputs are named "
                f"{name}. Rename them, or use --num-shards."
            )


def prepared(given: Spec, listing: Listing, workspace: Workspace, runner: Runner) -> Job:
    is_scanned = needs_scan(open_source(given), listing.files)
    inputs = Inputs.saved(listing, workspace.path("inputs.json"), is_scanned)
    size = sum(file.size for file in listing.files)
    spec, notes, warnings = complete_spec(
        given, listing, lambda source: run_inference(source, inputs, workspace, runner, size)
    )
    if notes:
        runner.listener.say(f"detected {', '.join(notes)}")
    source, traits = open_source(spec), format_of(spec)
    columns = source.column_names(listing.files)
    is_table = traits.columns in ("header", "sampled") and traits.values != "stored"
    if given.features and is_table and (unread := unread_columns(spec, columns)):
        runner.listener.say(f"not in the spec, and so not read: {first_few(unread, 12)}")
    return Job(spec, source, inputs, workspace, Watch(), "", warnings, columns, runner.is_local)


def run(job: Job, listing: Listing, runner: Runner, resumes: bool) -> None:
    kept = finished_receipts(job.workspace, job.spec, runner.workers) if resumes else []
    if kept:
        rows = sum(receipt.ledger.rows_read for receipt in kept)
        runner.listener.say(f"resuming: {counted(rows, 'row')} of an earlier run are kept")
    size = sum(file.size for file in listing.files) - sum(r.ledger.bytes_read for r in kept)
    doing = "converting" if job.workspace.output else "validating"
    explained = explained_failures() if job.spec.transform else nullcontext()
    with explained, runner.listener.progress(doing, size) as job.watch.on_progress:
        runner.run(lambda pipeline: graph.build(pipeline, job, kept), job.watch)


def first_rejects(folder: str) -> list[Reject]:
    with files.open_file(f"{folder}/{REJECTS}") as file:
        lines = file.read(SHOWN_REJECTS * (1 << 20)).split(b"\n")[:-1]
    return [Reject(**json.loads(line)) for line in lines[:SHOWN_REJECTS]]


@contextmanager
def scratch_workspace(runner: Runner) -> Iterator[Workspace]:
    shared = None if runner.is_local else runner.options.view_as(GoogleCloudOptions).temp_location
    if not runner.is_local and not shared:
        raise UsageError("on this runner, give --temp_location: a folder that all workers can see.")
    if shared:
        runner.check([shared])
        folder = f"{files.absolute(shared)}/recordmill-{uuid.uuid4().hex}"
    else:
        folder = tempfile.mkdtemp(prefix="recordmill-")
    try:
        yield Workspace(folder)
    finally:
        files.delete_folder(folder)


@contextmanager
def file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise file_error(error) from None
