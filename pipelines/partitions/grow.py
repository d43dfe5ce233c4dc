"""The launcher's side of `convert` with `partition` or `append`."""

import re
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from recordmill.core.groups import Grouper
from recordmill.core.source import Profiled
from recordmill.pipelines import jobs
from recordmill.pipelines.commit import destination, staging
from recordmill.pipelines.commit.fingerprint import make_fingerprint
from recordmill.pipelines.job import Job
from recordmill.pipelines.partitions import terms
from recordmill.pipelines.partitions.change import finish_changes, with_only
from recordmill.pipelines.partitions.choice import (
    Write,
    appended_partitions,
    as_files,
    named_partition,
)
from recordmill.pipelines.partitions.desk import Desk
from recordmill.pipelines.partitions.landing import Growth
from recordmill.pipelines.runners.runner import Runner
from recordmill.pipelines.sources import lacks_types, open_source
from recordmill.schemas.errors import DataError, RecordmillError, UsageError, show
from recordmill.schemas.manifest import CLAIMS, OF_THE_WHOLE, Manifest
from recordmill.schemas.partitions import (
    as_partitioned,
    find_partition,
    name_order,
    partitions_before,
)
from recordmill.schemas.spec import Spec
from recordmill.schemas.spec_yaml import read_spec
from recordmill.storage import files
from recordmill.storage.checksums import check_meanings, manifest_in
from recordmill.storage.listing import Listing
from recordmill.transforms.workspace import Workspace


def grow(given: Spec, output: str, runner: Runner) -> jobs.Outcome:
    runner.check([output])
    if manifest := open_dataset(output):
        fixed = terms.for_new_input(terms.fixed_spec(output, manifest), given)
        fixed, listing = jobs.list_inputs(fixed, output, runner)
        fixed = terms.agreed_spec(given, fixed, listing, output, manifest)
        spec = terms.with_learned(fixed, given, output, manifest)
    else:
        spec, listing = jobs.list_inputs(given, output, runner)
    source, warn = open_source(spec), lambda text: runner.listener.say(f"warning: {text}")
    writes = (
        list(appended_partitions(spec, listing.files, manifest, source.is_shared, warn))
        if spec.append
        else [named_partition(spec, listing.files, manifest)]
    )
    written = []
    for write in writes:
        own = Listing([f for f in listing.files if f.path in write.paths], listing.skipped)
        if is_too_old(write.name, spec.keep, manifest):
            warn(f"{show(write.name)} is left out, since it is not among the last {spec.keep}.")
        elif not is_up_to_date(spec, write.name, own, output, manifest):
            unread = [f.path for f in listing.files if f.path not in write.paths]
            own = (
                replace(listing, unread=unread)
                if source.plans_from_all
                else replace(listing, files=own.files)
            )
            write_partition(spec, write, own, output, manifest, runner)
            written.append(write.name)
    if not written:
        assert manifest
        settle(spec, output, manifest)
    name = written[-1] if written else spec.partition
    return jobs.Outcome(
        manifest_in(output) if runner.wait or not written else None, not written, name
    )


def open_dataset(output: str) -> Manifest | None:
    """A dataset in one piece is given as its own first partition."""
    if manifest := destination.manifest_to_replace(output):
        check_meanings(output, manifest)
        return as_partitioned(manifest)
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
    later = [
        p
        for p in (manifest.partitions if manifest else ())
        if name_order(p.name) > name_order(name)
    ]
    return keep is not None and len(later) >= keep


def is_up_to_date(
    spec: Spec, name: str, listing: Listing, output: str, manifest: Manifest | None
) -> bool:
    held = find_partition(manifest, name)
    if not held or spec.force or set(as_files(held.inputs)) != set(listing.files):
        return False
    return destination.is_intact(output, held)


def settle(spec: Spec, output: str, manifest: Manifest) -> None:
    """With nothing to convert, there may be partitions past `keep`, or a killed run's leavings."""
    names = [spec.partition or manifest.partitions[-1].name]
    if spec.append:
        claims = Desk(output, "", spec.sync).books.claims().claims
        names += [each.name for each in manifest.partitions if each.id in claims]
    for name in dict.fromkeys(names):
        with (desk := Desk(output, name, spec.sync)).held():
            has_surplus = spec.keep and len(manifest.partitions) > spec.keep and name == names[0]
            desk.settle(
                (lambda old: with_only(old, old.partitions, spec.keep)) if has_surplus else None
            )
            if not all(files.info(f"{output}/{p}") for p in OF_THE_WHOLE & {*manifest.files}):
                finish_changes(desk.books, [])


def write_partition(
    spec: Spec, write: Write, listing: Listing, output: str, held: Manifest | None, runner: Runner
) -> None:
    has_baseline = spec.baseline != output or (held and partitions_before(held, write.name))
    own = {
        "partition": write.name,
        "append": False,
        "baseline": spec.baseline if has_baseline else None,
    }
    spec, basis = spec.model_copy(update=own), held.fingerprint if held else None
    # The dataset's own manifest changes with every partition, and what is taken from it does not.
    steady = spec.model_copy(update={"baseline": None, "reuse": None if held else spec.reuse})
    fingerprint = make_fingerprint(steady, Listing(listing.read_files))
    name, resumes = jobs.workspace_name(spec, f"{fingerprint} {basis}", output, runner)
    with (desk := Desk(output, write.name, spec.sync)).held():
        workspace = Workspace(f"{desk.folder}/{name}", output)
        superseded = desk.clear(keep=None if spec.force else workspace)
        replaced = find_partition(held, write.name)
        id = f"{re.sub('[^A-Za-z0-9-]+', '_', write.name)[:40]}-{uuid.uuid4().hex[:12]}"
        growth = Growth(
            write.name, id, spec.keep, replaced.id if replaced else None, superseded, basis
        )
        try:
            job = jobs.make_job(spec, listing, workspace, runner)
            warnings = [*job.warnings, *write.warnings, *growth_warnings(spec, job, not held)]
            # A day may lie wholly in one split, but whatever learns needs train.
            plan = replace(job.plan, splits=["train"] * job.plan.learns)
            growth = growth if held else founding(growth, job)
            jobs.run(
                replace(job, plan=plan, warnings=warnings, growth=growth), listing, runner, resumes
            )
        except (RecordmillError, OSError):
            with suppress(RecordmillError, OSError):
                desk.settle()
            raise


def founding(growth: Growth, job: Job) -> Growth:
    spec = read_spec(job.plan.spec_yaml.encode(), "the spec")
    digests = terms.digests_of_files(spec)
    return replace(growth, terms=terms.terms_digest(spec, digests), spec_files=digests)


def growth_warnings(spec: Spec, job: Job, is_first: bool) -> Iterator[str]:
    if names := dict.fromkeys(
        each.name for each in job.plan.links if isinstance(each.step, Grouper)
    ):
        yield f"steps that look across rows see only this partition: {', '.join(names)}."
    if is_first and lacks_types(spec) and not spec.schema_file and isinstance(job.source, Profiled):
        yield (
            "the types of all partitions are inferred from this one, so a later row is a reject if "
            "it lacks a value that all rows here have. To allow gaps, declare the features."
        )
