"""Submissions through Beam's real Dataflow client, to a stand-in that runs what was staged."""

import json
import re
import shutil
import sys
from contextlib import closing

import pytest

from tests.cases import ON_CLUSTERS
from tests.deploy import stored_cases
from tests.deploy.dataflow_service import DataflowService
from tests.deploy.processes import ROOT, WORKER, installed, run
from tests.deploy.tables import BAD_ROW, SPEC, table, write_tables
from tests.oracle import shard_bytes

pytestmark = pytest.mark.external
DEPLOY = ROOT / "deploy" / "dataflow"


@pytest.fixture(scope="module")
def running(emulator, tmp_path_factory, production_kernels):
    with closing(DataflowService(emulator("gs"), tmp_path_factory.mktemp("dataflow"))) as service:
        yield service


@pytest.fixture
def bucket(use_bucket):
    return use_bucket("gs")


@pytest.fixture
def service(running, bucket):
    yield running
    running.finish()


def arguments_in(folder):
    paths = [f"--input={folder}/in", f"--spec={folder}/spec.yaml", f"--output={folder}/out"]
    return [*paths, "--max_rejects=3", "--splits=train=0.8,valid=0.2", "--num_shards=2"]


@pytest.fixture(scope="module")
def local(tmp_path_factory, production_kernels):
    folder = tmp_path_factory.mktemp("local")
    write_tables(folder / "in", 3, 500, bad_rows=1)
    (folder / "spec.yaml").write_text(SPEC)
    installed("convert", *arguments_in(folder), "--shuffle")
    return folder


@pytest.fixture
def job(bucket, key, local):
    """The arguments of a conversion on the bucket, and the shards that it gives locally."""
    bucket.put_folder(local / "in", f"{key}/in")
    bucket.put(f"{key}/spec.yaml", SPEC.encode())
    return arguments_in(f"{bucket.url}/{key}"), shard_bytes(local / "out")


def launch(*arguments, status=0):
    """From the development environment, where recordmill is a checkout and not a wheel."""
    return run(sys.executable, "-m", "recordmill.pipelines.convert", *arguments, status=status)


def test_the_staged_job_gives_the_shards_and_the_metrics(service, bucket, key, job):
    printed = launch(*job[0], "--shuffle", *service.flags)
    name = list(service.jobs)[-1]
    assert f"Created job with id: [{name}]" in printed
    assert f"/dataflow/jobs/europe-west1/{name}?project=my-project" in printed
    assert "WARNING" not in printed
    assert service.jobs[name]["environment"]["workerPools"][0]["kind"] == "harness"
    assert bucket.shards(f"{key}/out") == job[1]
    assert (
        service.counters[name].items()
        >= {"rows_read": 1503, "rejected": 3, "records": 1500}.items()
    )


@pytest.mark.parametrize("name", ON_CLUSTERS)
def test_each_source_and_step(name, service, bucket, key, tmp_path):
    stored_cases.assert_same_on_a_store(name, bucket, key, service.flags, tmp_path)


def test_without_waiting_the_job_publishes_by_itself(service, bucket, key, job):
    service.may_start.clear()
    run(
        WORKER / "python",
        "-m",
        "recordmill.pipelines.convert",
        *job[0],
        "--shuffle",
        "--no-wait",
        *service.flags,
    )
    assert "manifest.json" not in bucket.below(f"{key}/out")
    service.finish()
    assert bucket.shards(f"{key}/out") == job[1]


def test_types_are_inferred_by_a_job_of_their_own(service, bucket, key):
    bucket.put(f"{key}/a.csv", table(100))
    arguments = ["convert", f"{bucket.url}/{key}/a.csv", f"--output={bucket.url}/{key}/out"]
    before = len(service.jobs)
    assert "spec" in installed(*arguments, *service.flags, "--no-wait", status=2)
    installed(*arguments, *service.flags)
    assert len(service.jobs) == before + 2
    assert json.loads(bucket.below(key)["out/manifest.json"])["rows_used"] == 100


def test_a_preprocessing_fn_reaches_the_workers(service, bucket, key, examples, tmp_path):
    """The function's file is deleted before the job starts."""
    own = shutil.copytree(examples / "transform", tmp_path / "own")
    bucket.put_folder(own / "data", f"{key}/data")
    arguments = [f"--input={bucket.url}/{key}/data/monday.csv", f"--spec={own}/spec.yaml"]
    launch(*arguments, f"--output={tmp_path}/local", "--workers=1")
    service.may_start.clear()
    launch(*arguments, f"--output={bucket.url}/{key}/out", *service.flags, "--no-wait")
    (own / "preprocessing.py").unlink()
    service.finish()
    assert not service.messages[list(service.jobs)[-1]]
    assert bucket.shards(f"{key}/out") == shard_bytes(tmp_path / "local")


def test_a_bad_row_is_told_without_a_stack_trace(service, bucket, key, job):
    bucket.put(f"{key}/in/worse.csv", table(1) + BAD_ROW * 4)
    printed = launch(*job[0], *service.flags, status=1)
    assert '"cheap"' in printed and "Traceback" not in printed
    assert "manifest.json" not in bucket.below(f"{key}/out")


def test_a_local_path_is_refused_before_submission(service, job, tmp_path):
    before = len(service.jobs)
    printed = launch(*job[0], f"--output={tmp_path}/local", *service.flags, status=2)
    assert "Dataflow's workers cannot see" in printed
    assert len(service.jobs) == before


def test_the_options_pass_beams_own_validation(service, job):
    assert "num_workers" in launch(*job[0], *service.flags, "--num_workers=0", status=2)
    launch(*job[0], *service.flags, "--dry_run=true", "--no-wait")


def test_the_flex_template_describes_a_job_that_runs(service, bucket, key, job):
    given = [*job[0], "--shuffle=true", "--overwrite=false", "--schema=", "--format=csv"]
    declared = {
        each["name"]: each
        for each in json.loads((DEPLOY / "metadata.json").read_text())["parameters"]
    }
    for name, _, value in (argument[2:].partition("=") for argument in given):
        assert not value or all(re.match(rule, value) for rule in declared[name].get("regexes", ()))
    before, location = len(service.jobs), f"{bucket.url}/{key}/template/job.json"
    run(
        WORKER / "python",
        DEPLOY / "template.py",
        *given,
        *service.flags,
        f"--template_location={location}",
    )
    assert len(service.jobs) == before
    service.work(json.loads(service.fetch(location)) | {"id": "template"})
    assert bucket.shards(f"{key}/out") == job[1]


def test_the_image_has_every_kernel(job, examples, tmp_path, monkeypatch):
    """The Dockerfile's own settings and script, without Docker."""
    for setting in re.findall(
        r"^ENV (NUMBA_.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE
    ):
        monkeypatch.setenv(*setting.split("=", 1))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    run(WORKER / "python", DEPLOY / "compile_kernels.py", examples)
    sources = "".join(path.read_text() for path in WORKER.parent.glob("lib/*/*/recordmill/**/*.py"))
    compiled = {path.name.partition("-")[0] for path in tmp_path.glob("kernels/*/*.kernel")}
    for_first_release = {"key_of_text"}  # whose statistics it recovers
    assert set(re.findall(r"@kernel\ndef (\w+)", sources)) - compiled == for_first_release
    assert "compiling" not in installed("convert", *job[0], "--shuffle")
