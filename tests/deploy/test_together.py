"""Each source and step with all the rest: splits, shuffle, rejects, resume, partitions, stores."""

import gzip
import shutil
import signal
from functools import cache
from pathlib import Path

import apache_beam as beam
import pyarrow.parquet as pq
import pytest
import yaml

import recordmill
from recordmill.schemas.formats import FORMATS
from recordmill.schemas.steps import STEPS
from tests import cases
from tests.commands import verify
from tests.faults import runs
from tests.oracle import manifest_of, records_of, rejects_of, shard_bytes
from tests.reading import own_pipeline
from tests.sizes import as_large_jobs, units_of

COUNTS = ["rows_read", "rows_used", "rejected", "dropped", "steps"]


# Kills and stores take seconds each, so for the other cases they are left to `make test-long`.
USUAL = ["images", "filter, sample, derive, vocabulary", "dedupe, hold_out, history"]
# What these draw depends on a file's name or on where its batches end.
DRAW_BY_PLACE = ["filter, sample, derive, vocabulary", "steps on windows", "prompt, pack"]


def test_every_source_and_step_has_a_case():
    assert FORMATS.keys() == cases.SOURCES.keys()
    assert STEPS.keys() <= {step for name in cases.STEPS for step in name.split(", ")}


class Job:
    def __init__(self, name, folder):
        self.name, self.folder = name, folder
        self.spec = cases.CASES[name].write_spec(folder)
        self.output = self.convert(folder / "out", workers=1)

    def convert(self, output, spec=None, **options):
        with units_of(runs.UNIT_BYTES):
            recordmill.convert(spec=spec or self.spec, output=output, **options)
        return output

    def assert_same(self, output):
        is_same = shard_bytes(output) == shard_bytes(self.output)
        assert is_same and rejects_of(output) == rejects_of(self.output)
        for count in COUNTS:
            assert manifest_of(output)[count] == manifest_of(self.output)[count]


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    return cache(lambda name: Job(name, tmp_path_factory.mktemp("together")))


@pytest.fixture(params=cases.CASES)
def job(request, jobs):
    return jobs(request.param)


@pytest.fixture(
    params=[pytest.param(n, marks=[pytest.mark.external] * (n not in USUAL)) for n in cases.CASES]
)
def slow_job(request, jobs):
    return jobs(request.param)


def test_each_row_is_written_rejected_or_dropped_as_a_loop_would(job):
    manifest = verify(job.output)
    [step] = [each for each in manifest.steps if each.name == "python"][-1:]
    assert manifest.rows_read == manifest.rows_used + manifest.rejected + sum(
        manifest.dropped.values()
    )
    assert step.rejected == len(rejects_of(job.output)) > 0 < step.dropped["thinned"]
    assert {"statistics.pb", "report.html"} <= set(manifest.files)
    for reject in rejects_of(job.output):
        assert reject["file"].startswith(str(cases.EXAMPLES)) and reject["raw"]
    marked = cases.CASES[job.name].write_spec(job.folder, "mark")
    everything = job.convert(job.folder / "marked", marked)
    assert step.rows_in == sum(
        each["records"] for each in manifest_of(everything)["splits"].values()
    )
    # A transform writes its own features in place of the marks.
    for split in manifest.splits if job.name != "transform" else ():
        records = records_of(everything, split)
        assert {record["split"][0] for record in records} == {split.encode()}
        kept = [r for r in records if r["mark"][0] % 11 and (r["mark"][0] % 3 or split != "train")]
        assert sorted(records_of(job.output, split), key=in_order) == sorted(kept, key=in_order)


def in_order(record):
    return repr(sorted(record.items()))


def test_more_workers_the_written_spec_and_a_large_jobs_graph_give_the_same(job, tmp_path):
    with as_large_jobs():
        job.assert_same(job.convert(tmp_path, job.output / "spec.yaml", workers=3))


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.external] * ("scale" not in name))
        for name in cases.STEPS
        if name not in DRAW_BY_PLACE
    ],
)
def test_workers_that_share_compressed_files_give_the_same_records(name, jobs, tmp_path):
    job, inputs = jobs(name), []
    for path in (Path(each["path"]) for each in manifest_of(job.output)["inputs"]):
        inputs.append(tmp_path / f"{path.name}.gz")
        inputs[-1].write_bytes(gzip.compress(path.read_bytes()))
    output = job.convert(tmp_path / "out", inputs=inputs, workers=3)
    for split in verify(job.output).splits:
        ours, theirs = (sorted(map(in_order, records_of(o, split))) for o in (output, job.output))
        assert ours == theirs


def test_a_partition_of_the_same_input_needs_no_spec_and_gives_the_same(job, tmp_path):
    grown = shutil.copytree(job.output, tmp_path / "grown")
    with units_of(runs.UNIT_BYTES):
        inputs = yaml.safe_load(job.spec.read_text())["source"]["paths"]
        recordmill.convert(inputs, grown, partition="again", workers=1)
    first, again = verify(grown).partitions
    assert (again.rejected, again.dropped, again.steps) == (
        first.rejected,
        first.dropped,
        first.steps,
    )
    assert [each.crc32c for each in again.shards] == [each.crc32c for each in first.shards]


def test_write_dataset_gives_the_same(job, tmp_path):
    spec = recordmill.infer(spec=job.spec)
    with units_of(runs.UNIT_BYTES), own_pipeline() as pipeline:
        batches = pipeline | recordmill.ReadInputs(spec) | recordmill.Validate(spec)
        batches | recordmill.WriteDataset(tmp_path, spec)
    job.assert_same(tmp_path)
    texts = [{p.name: p.read_text() for p in each.glob("*txt")} for each in (tmp_path, job.output)]
    assert texts[0] == texts[1]


def test_rows_from_memory_and_from_beam_give_the_same(jobs, tmp_path, use_bucket, key):
    job, bucket = jobs("parquet"), use_bucket("s3")
    rows = pq.read_table(cases.EXAMPLES / "tables/data/orders.parquet").to_pylist()
    spec = recordmill.infer(rows, spec=job.spec)
    recordmill.convert(iter(rows), f"{bucket.url}/{key}", spec=spec)
    recordmill.convert(iter(rows), tmp_path / "memory", spec=spec, partition="first")
    with own_pipeline() as pipeline:
        batches = pipeline | beam.Create(rows) | recordmill.FromRows(spec)
        batches | recordmill.Validate(spec) | recordmill.WriteDataset(tmp_path / "beam", spec)
    assert [*bucket.shards(key).values()] == [*shard_bytes(tmp_path / "memory").values()]
    for output in tmp_path / "memory", tmp_path / "beam":
        assert [manifest_of(output)[n] for n in COUNTS] == [
            manifest_of(job.output)[n] for n in COUNTS
        ]
        for split in verify(output).splits:
            ours, theirs = (
                sorted(map(in_order, records_of(o, split))) for o in (output, job.output)
            )
            assert ours == theirs


def test_a_killed_job_gives_the_same_and_resumes_if_its_steps_can(slow_job, tmp_path):
    job = slow_job
    arguments, log = ["--spec", job.spec, "--output", tmp_path / "out"], tmp_path / "log"
    killed = runs.finish(runs.start(arguments, log, runs.kill_at, 1, ".tfrecord"), log)
    ended = runs.finish(runs.start(arguments, log), log)
    assert (killed.status, ended.status) == (-signal.SIGKILL, 0), ended.said
    assert ("resuming" in ended.said) == (job.name != "transform")
    job.assert_same(tmp_path / "out")


def test_an_object_store_gets_the_same(slow_job, use_bucket, key):
    job, bucket = slow_job, use_bucket("s3")
    job.convert(f"{bucket.url}/{key}")
    is_same = bucket.shards(key) == shard_bytes(job.output)
    assert is_same
