"""The last step of the graph: complete the staged dataset, and put it in place."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from recordmill.dataset.tfds import tfds_files
from recordmill.pipelines.commit import destination
from recordmill.pipelines.commit.audit import build_manifest
from recordmill.pipelines.job import Job
from recordmill.records.written_schema import merge_observed, written_schema
from recordmill.schemas.manifest import (
    MANIFEST,
    REJECTS,
    SCHEMA,
    SPEC,
    TRANSFORM,
    Manifest,
    Shard,
    all_rejected,
    parse_manifest,
)
from recordmill.storage import files
from recordmill.transforms.sink.pieces import Receipt

READ_AHEAD = 32


def publish(job: Job, receipts: Sequence[Receipt], shards: Sequence[Shard]) -> None:
    """Safe to run again, from any point. A job with no output leaves only a staged manifest."""
    workspace = job.workspace
    ready = workspace.path(MANIFEST)
    if files.info(ready):
        manifest = parse_manifest(files.read(ready), ready)
    elif workspace.output and is_published(job):
        destination.clear_staging(workspace.output)
        return
    else:
        manifest = stage_other_files(job, receipts, shards)
        files.write(ready, manifest.to_bytes())
    if workspace.output:
        destination.swap_in(workspace.dataset, workspace.output, manifest)


def is_published(job: Job) -> bool:
    """The launcher removes a damaged dataset's manifest, so one with this fingerprint is ours."""
    published = destination.manifest_in(str(job.workspace.output))
    return published is not None and published.fingerprint == job.fingerprint


def stage_other_files(job: Job, receipts: Sequence[Receipt], shards: Sequence[Shard]) -> Manifest:
    """Stage everything that goes beside the shards."""
    from google.protobuf import text_format

    plan, pieces = job.plan, job.workspace.pieces
    folder = job.workspace.dataset if job.workspace.output else None
    listing = job.inputs.load()
    manifest = build_manifest(job, listing, receipts, shards)
    schema = written_schema(
        merge_observed(receipt.columns for receipt in receipts),
        sum(receipt.records for receipt in receipts),
        plan.features,
        plan.writing.sequences,
    )

    def stage(contents: dict[str, bytes]) -> None:
        for name, content in contents.items():
            files.write(f"{folder}/{name}", content)

    if all_rejected(manifest):
        with files.create(f"{job.workspace.dataset}/{REJECTS}") as rejects:
            for _, lines in read_each(
                [r for r in receipts if r.rejected], Receipt.read_rejects, pieces
            ):
                rejects.write(lines)
    if folder:
        schema_text = text_format.MessageToString(schema, as_utf8=True)
        stage({SCHEMA: schema_text.encode(), SPEC: plan.spec_yaml.encode()})
        # A step's file, such as a new vocabulary, goes before the input's own.
        assets = list(job.source.assets(listing.files).items()) if job.source else []
        if any(link.name == "transform" for link in plan.links):
            assets = [each for each in assets if not each[0].startswith(f"{TRANSFORM}/")]
        stage({name: content for name, content in assets if not files.info(f"{folder}/{name}")})
        stage(tfds_files(manifest, schema))
    if plan.writing.statistics:
        from recordmill.quality.review import review

        partials = read_each([r for r in receipts if r.records], Receipt.read_statistics, pieces)
        name = posixpath.basename(job.workspace.output or "")
        found = review(plan.expected, manifest, partials, folder, name=name)
        stage(found.files)
        manifest = manifest.model_copy(update={"warnings": manifest.warnings + found.warnings})
    staged = files.sizes_below(folder) if folder else {}
    others = {path for path in staged if not path.endswith(files.PARTIAL)}
    return manifest.model_copy(update={"files": sorted(others - {shard.path for shard in shards})})


def read_each(
    receipts: Sequence[Receipt], read: Callable[[Receipt, str], bytes], folder: str
) -> Iterator[tuple[str, bytes]]:
    """Each receipt's split, with what `read` gives. A store's latency is met side by side."""
    with ThreadPoolExecutor(1 if files.is_local(folder) else READ_AHEAD) as pool:
        for start in range(0, len(receipts), READ_AHEAD):
            some = receipts[start : start + READ_AHEAD]
            yield from pool.map(lambda each: (each.split, read(each, folder)), some)
