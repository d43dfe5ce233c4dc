"""The launcher's side of `convert` with `partition` or `append`."""

import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from recordmill.core.groups import Grouper
from recordmill.core.source import Profiled
from recordmill.pipelines import jobs
from recordmill.pipelines.commit import destination, staging
from recordmill.pipelines.commit.earlier_jobs import (
    after_earlier_jobs,
    has_submission,
    refuse_running_jobs,
)
from recordmill.pipelines.commit.fingerprint import make_fingerprint
from recordmill.pipelines.commit.listed_times import with_listed_times
from recordmill.pipelines.job import Job
from recordmill.pipelines.partitions import terms
from recordmill.pipelines.partitions.change import finish_changes, with_only
from recordmill.pipelines.partitions.choice import (
    appended_partitions,
    as_files,
    named_partition,
)
from recordmill.pipelines.partitions.desk import Desk
from recordmill.pipelines.partitions.landing import Growth
from recordmill.pipelines.runners.runner import Runner
from recordmill.pipelines.sources import lacks_types, open_source
from recordmill.schemas.errors import DataError, RecordmillError, UsageError, show
from recordmill.schemas.manifest import CLAIMS, OF_THE_WHOLE, SPEC, Manifest
from recordmill.schemas.partitions import (
    as_partitioned,
    find_partition,
    partitions_after,
    partitions_before,
)
from recordmill.schemas.spec import Spec
from recordmill.schemas.spec_yaml import HAS_PARTITIONS, dump_spec, read_spec
from recordmill.storage import files
from recordmill.storage.checksums import check_meanings, manifest_in
from recordmill.storage.input_lists import with_all_inputs
from recordmill.storage.listing import Listing


def grow(given: Spec, output: str, runner: Runner) -> jobs.Outcome:
    runner.check([output])
    if manifest := open_dataset(output):
        stored = terms.fixed_spec(output, manifest)
        spec, listing = jobs.list_inputs(terms.for_new_input(stored, given), output, runner)
        manifest = with_listed_times(manifest, listing)
        spec = terms.agreed_spec(given, spec, listing, output, manifest)
        loosened = terms.with_gaps_of(stored, spec)
        new_yaml = (
            HAS_PARTITIONS + dump_spec(loosened) if loosened.features != stored.features else ""
        )
        spec = terms.with_learned(spec, given, output, manifest)
    else:
        (spec, listing), new_yaml = jobs.list_inputs(given, output, runner), ""
    source, warn = open_source(spec), lambda text: runner.listener.say(f"warning: {text}")
    writes = (
        list(appended_partitions(spec, listing.files, manifest, source.is_shared, warn))
        if spec.append
        else [named_partition(spec, listing.files, manifest)]
    )
    written = []
    for write in writes:
        own = replace(listing, files=[each for each in listing.files if each.path in write.paths])
        own_spec = spec_for(write.name, spec, output, manifest)
        if is_too_old(write.name, spec.keep, manifest):
            warn(f"{show(write.name)} is left out, since it is not among the last {spec.keep}.")
        elif not is_up_to_date(own_spec, own, output, manifest):
            if source.plans_from_all and not own_spec.valid_count:
                unread = [each.path for each in listing.files if each.path not in write.paths]
                own = replace(listing, unread=unread)
            details = write.warnings, new_yaml
            if not write_partition(own_spec, own, output, manifest, runner, *details):
                return grow(given, output, runner)
            written.append(write.name)
    if not written:
        assert manifest
        settle(spec, output, manifest, runner)
    published = manifest_in(output) if runner.wait or not written else None
    return jobs.Outcome(published, not written, written[-1] if written else spec.partition)


def spec_for(name: str, spec: Spec, output: str, held: Manifest | None) -> Spec:
    """Only the partition that `valid_count` has divided is divided by it again."""
    replaced = find_partition(held, name)
    has_baseline = spec.baseline != output or (held and partitions_before(held, name))
    own = {"partition": name, "append": False, "baseline": spec.baseline if has_baseline else None}
    if held and not (replaced and "valid" in replaced.splits):
        own["valid_count"] = None
    return spec.model_copy(update=own)


def open_dataset(output: str) -> Manifest | None:
    """A dataset in one piece is given as its own first partition."""
    while manifest := destination.manifest_to_replace(output):
        if manifest.partial:
            raise UsageError(
                f"{manifest.partial.describe(output)} It cannot grow: delete it first, or choose "
                "another folder."
            )
        check_meanings(output, manifest)
        try:
            return as_partitioned(with_all_inputs(output, manifest))
        except DataError:
            if manifest_in(output) == manifest:  # or another writer has replaced a partition
                raise
    if staging.journalled_paths(output):
        raise DataError(
            f"the conversion of {output} was stopped. Run it again, before adding to it."
        )
    if not staging.own_entries(output) and not files.info(f"{output}/{CLAIMS}"):
        with destination.locked(output, is_shared=True):
            try:
                destination.refuse_foreign_files(output)
            except UsageError:
                if not staging.own_entries(output) and not files.info(f"{output}/{CLAIMS}"):
                    raise  # they are not of a writer that has just begun
    return None


def is_too_old(name: str, keep: int | None, manifest: Manifest | None) -> bool:
    return bool(keep and manifest and len(partitions_after(manifest, name)) >= keep)


def is_up_to_date(spec: Spec, listing: Listing, output: str, manifest: Manifest | None) -> bool:
    """With the same input, other settings or tables count only under `overwrite`."""
    held = find_partition(manifest, str(spec.partition))
    if not held or spec.force or set(as_files(held.inputs)) != set(listing.files):
        return False
    if spec.overwrite and held.settings not in ("", terms.settings_digest(spec)):
        return False
    return destination.is_intact(output, held)


def settle(spec: Spec, output: str, manifest: Manifest, runner: Runner) -> None:
    """With nothing to convert, there may be partitions past `keep`, or a killed run's leavings."""
    names = [spec.partition or manifest.partitions[-1].name]
    if spec.append:
        claims = Desk(output, "", spec.sync).books.claims().claims
        names += [each.name for each in manifest.partitions if each.id in claims]
    for name in dict.fromkeys(names):
        with (desk := Desk(output, name, spec.sync)).held():
            refuse_running_jobs(desk.folder, runner)
            has_surplus = spec.keep and len(manifest.partitions) > spec.keep and name == names[0]
            desk.settle(
                (lambda old: with_only(output, old, old.partitions, spec.keep))
                if has_surplus
                else None
            )
            if not all(files.info(f"{output}/{p}") for p in OF_THE_WHOLE & {*manifest.files}):
                finish_changes(desk.books, [])


def write_partition(
    spec: Spec,
    listing: Listing,
    output: str,
    held: Manifest | None,
    runner: Runner,
    warnings: Sequence[str],
    loosened_spec: str,
) -> bool:
    """False if it has waited for an earlier run's job instead, so that all must be planned anew."""
    name, basis = str(spec.partition), held.fingerprint if held else None
    replaces = replaced.id if (replaced := find_partition(held, name)) else None
    # The dataset's own manifest changes with every partition, and what is taken from it does not.
    steady = spec.model_copy(update={"baseline": None, "reuse": None if held else spec.reuse})
    fingerprint = make_fingerprint(steady, Listing(listing.read_files))
    with (desk := Desk(output, name, spec.sync)).held():
        new = jobs.new_workspace(spec, f"{fingerprint} {basis}", output, f"{desk.folder}/", runner)
        workspace, was_awaited = after_earlier_jobs(desk.folder, new, runner, spec.force)
        if was_awaited:
            return False
        superseded = desk.clear(keep=None if spec.force else workspace)
        id = f"{re.sub('[^A-Za-z0-9-]+', '_', name)[:40]}-{uuid.uuid4().hex[:12]}"
        try:
            job = jobs.make_job(spec, listing, workspace, runner)
            complete = read_spec(job.plan.spec_yaml.encode(), SPEC)
            settings = terms.settings_digest(complete)
            growth = Growth(name, id, spec.keep, replaces, superseded, settings, basis)
            growth = replace(growth, loosened_spec=loosened_spec)
            if not held:
                digests = terms.digests_of_files(complete)
                growth = replace(
                    growth, terms=terms.terms_digest(complete, digests), spec_files=digests
                )
            warnings = [*job.warnings, *warnings, *growth_warnings(spec, job, not held)]
            # A day may lie wholly in one split, but whatever learns needs train.
            plan = replace(job.plan, splits=["train"] * job.plan.learns)
            job = replace(job, plan=plan, warnings=warnings, growth=growth)
            jobs.run(job, listing, runner)
        except (RecordmillError, OSError):
            with suppress(RecordmillError, OSError):
                if not has_submission(workspace):
                    desk.settle()
            raise
    return True


def growth_warnings(spec: Spec, job: Job, is_first: bool) -> Iterator[str]:
    if names := dict.fromkeys(
        each.name for each in job.plan.links if isinstance(each.step, Grouper)
    ):
        yield f"steps that look across rows see only this partition: {', '.join(names)}."
    if is_first and lacks_types(spec) and not spec.schema_file and isinstance(job.source, Profiled):
        yield (
            "the types of all partitions are inferred from this one, so a later row is a reject if "
            "it lacks a value that all rows here have. To allow gaps, declare all features."
        )
