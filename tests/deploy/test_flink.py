"""Conversions on a real Flink cluster, held to the same conversions run locally."""

import re
import shlex
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from subprocess import PIPE, STDOUT

import psutil
import pytest

import recordmill
from tests.cases import ON_CLUSTERS
from tests.commands import verify
from tests.deploy import own_rows, stored_cases
from tests.deploy.flink_cluster import FlinkCluster
from tests.deploy.processes import WORKER, installed, run, stop, wait_for
from tests.deploy.tables import SPEC, write_tables
from tests.oracle import manifest_of, rejects_of, shard_bytes

pytestmark = pytest.mark.external


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, production_kernels):
    with FlinkCluster(tmp_path_factory.mktemp("flink")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def flags(cluster):
    """With one job server for all jobs, which saves starting one for each."""
    server = cluster.start_job_server()
    return [*cluster.flags, f"--job_endpoint={server}", cluster.without_upload()]


@pytest.fixture(scope="module")
def large(tmp_path_factory, production_kernels):
    """The arguments of a job of several units, and the dataset that it gives locally."""
    folder = tmp_path_factory.mktemp("large")
    (folder / "spec.yaml").write_text(SPEC)
    # A column that the spec ignores makes each file a unit of its own, at little cost.
    arguments = ["convert", write_tables(folder / "in", 6, 20_000, bad_rows=1, padding=450)]
    arguments += [f"--spec={folder}/spec.yaml", "--max-rejects=6", "--num-shards=3", "--shuffle"]
    arguments += ["--splits=train=0.8,valid=0.2"]
    installed(*arguments, f"--output={folder}/local")
    assert (manifest_of(folder / "local")["rows_used"], len(rejects_of(folder / "local"))) == (
        120_000,
        6,
    )
    return arguments, folder / "local"


def assert_same(output, expected):
    # Compared by name, since pytest would take minutes to show the difference of two shards.
    ours, theirs = shard_bytes(output), shard_bytes(expected)
    assert [name for name in ours | theirs if ours.get(name) != theirs.get(name)] == []
    assert rejects_of(output) == rejects_of(expected)
    for count in ("rows_read", "rows_used", "rejected", "dropped", "steps"):
        assert manifest_of(output)[count] == manifest_of(expected)[count]
    assert not (output / ".staging").exists()


def test_both_task_managers_convert_with_splits_shuffle_and_rejects(cluster, large, tmp_path):
    arguments, expected = large
    printed = installed(*arguments, f"--output={tmp_path}", *cluster.flags)
    assert_same(tmp_path, expected)
    assert f"to http://{cluster.address}" in printed
    assert "WARNING" not in printed
    tasks = cluster.tasks(cluster.last_job())
    # The fused step that reads, validates and stages. What it writes are the pieces' receipts.
    staging = [task for task in tasks if "{Rows, Finish}" in task["name"]]
    busy = {task["taskmanager-id"] for task in staging if task["metrics"]["write-records"]}
    assert busy == {"first", "second"}


def test_workers_import_the_wheel_and_not_the_checkout(cluster):
    script = "import recordmill.pipelines as module; print(module.__file__)"
    assert run(WORKER / "python3", "-c", script, cwd=cluster.folder).startswith(str(WORKER.parent))


@pytest.mark.parametrize(
    "job", ["ctr", "deepfm", "faces", "reviews", "traffic", "traffic --no-shuffle", "sensors"]
)
def test_example(job, flags, examples, tmp_path):
    name, *options = job.split()
    arguments = ["convert", f"--spec={examples}/{name}/spec.yaml", *options]
    installed(*arguments, f"--output={tmp_path}/local")
    installed(*arguments, f"--output={tmp_path}/flink", *flags)
    assert_same(tmp_path / "flink", tmp_path / "local")


@pytest.fixture
def on_s3(flags, use_bucket):
    """The bucket, and the flags with which workers reach it."""
    settings = (bucket := use_bucket("s3")).environment
    own = [f"--s3_endpoint_url={settings['AWS_ENDPOINT_URL']}", "--s3_region_name=us-east-1"]
    return bucket, [*flags, *own, "--s3_access_key_id=testing", "--s3_secret_access_key=testing"]


@pytest.mark.parametrize("name", ON_CLUSTERS)
def test_each_source_and_step(name, on_s3, key, tmp_path):
    stored_cases.assert_same_on_a_store(name, on_s3[0], key, on_s3[1], tmp_path)


CRASH = """
import os

def crash(batch):
    with open({log!r}, "a+") as log:
        print(len(batch), file=log, flush=True)
        log.seek(0)
        if len(log.readlines()) > 10 and os.path.exists({gate!r}):
            os._exit(1)
    return batch
"""


def test_a_failed_large_job_resumes_from_its_staged_work(cluster, on_s3, key, tmp_path):
    (bucket, flags), log, gate = on_s3, tmp_path / "log", tmp_path / "gate"
    bucket.put_folder(write_tables(tmp_path / "in", 4, 5000, bad_rows=1), f"{key}/in")
    (tmp_path / "own.py").write_text(CRASH.format(log=str(log), gate=str(gate)))
    (tmp_path / "spec.yaml").write_text(f"{SPEC}steps:\n- python: own.py:crash\n")
    place, shares = f"{bucket.url}/{key}", "--splits=train=0.8,valid=0.2"
    arguments = ["convert", f"{place}/in", f"--spec={tmp_path}/spec.yaml", "--max-rejects=4"]
    convert = partial(
        stored_cases.as_a_large_job, *arguments, shares, "--shuffle", "--num-shards=3"
    )
    on_flink = [f"--output={place}/there", *flags, "--number_of_execution_retries=0"]
    gate.touch()
    assert "safe to run the same command again" in convert(*on_flink, status=1)
    assert "manifest.json" not in bucket.below(f"{key}/there")
    gate.unlink()
    log.unlink()
    kept = int(re.search(r"resuming: ([\d,]+) rows", convert(*on_flink))[1].replace(",", ""))
    # The rows that were kept include any of the four rejects, which the step never sees.
    assert kept > 1000 and 20_000 <= kept + sum(map(int, log.read_text().split())) <= 20_004
    assert any("Add0" in task["name"] for task in cluster.tasks(cluster.last_job()))
    convert(f"--output={place}/here")
    stored_cases.assert_same_folders(bucket, key)


@pytest.mark.parametrize("options", [[], ["--shuffle"]], ids=str)
def test_ten_thousand_pieces(options, cluster, flags, tmp_path, monkeypatch):
    """With -s, it prints the figures of docs/scale.md."""
    monkeypatch.setenv("SERIAL_LOG", str(log := tmp_path / "serial"))
    (tmp_path / "in").mkdir()
    for number in range(160):
        rows = range(number * 8000, (number + 1) * 8000)
        lines = (f"{n:09},w{n * 7919 % 9973:04}\n" for n in rows)
        (tmp_path / f"in/{number:03}.csv").write_text("".join(["id,word\n", *lines]))
    (tmp_path / "spec.yaml").write_text("features: {id: {type: int64}, word: {type: bytes}}")
    arguments = ["convert", tmp_path / "in", f"--spec={tmp_path}/spec.yaml", "--num-shards=1250"]
    arguments += [f"--output={tmp_path}/out", "--no-sync", *options, *flags]
    stored_cases.as_a_large_job(*arguments, unit_bytes=2048, leaf_units=256)
    ids = recordmill.load(tmp_path / "out").to_arrow("train")["id"].to_pylist()
    assert sorted(ids) == [*range(1_280_000)] and (ids == sorted(ids)) != bool(options)
    tasks = cluster.tasks(cluster.last_job())
    print(log.read_text(), sum(t["metrics"]["write-records"] for t in tasks), "elements passed on")
    adding = [task for task in tasks if "Add0" in task["name"]]
    busy = {task["taskmanager-id"] for task in adding if task["metrics"]["write-records"]}
    assert len(busy) > 1 and not (tmp_path / "out/.staging").exists()


def test_a_partition_lands_from_the_cluster(flags, examples, tmp_path):
    days = sorted((examples / "criteo/data").iterdir())
    for place, own in [("local", []), ("flink", flags)]:
        output = f"--output={tmp_path}/{place}"
        installed("convert", days[0], f"--spec={examples}/criteo/spec.yaml", output, "--append")
        installed("convert", days[1], output, "--append", *own)
    assert [each["name"] for each in manifest_of(tmp_path / "flink")["partitions"]] == [
        "00000",
        "00001",
    ]
    assert_same(tmp_path / "flink", tmp_path / "local")


def test_types_are_inferred_on_the_cluster(flags, tmp_path):
    arguments = ["convert", write_tables(tmp_path / "in", 2, 100)]
    installed(*arguments, f"--output={tmp_path}/local")
    assert installed(*arguments, f"--output={tmp_path}/flink", *flags).count("Submitted job") == 2
    assert_same(tmp_path / "flink", tmp_path / "local")


def test_a_bad_row_is_told_without_a_stack_trace(flags, tmp_path):
    (tmp_path / "spec.yaml").write_text(SPEC)
    arguments = [write_tables(tmp_path / "in", 1, 100, bad_rows=1), f"--spec={tmp_path}/spec.yaml"]
    arguments += [f"--output={tmp_path}/out", "--number_of_execution_retries", "0"]
    printed = installed("convert", *arguments, *flags, status=1)
    assert "part-00.csv, line 102" in printed
    assert "Traceback" not in printed and "java" not in printed
    assert not (tmp_path / "out" / "manifest.json").exists()


def test_an_option_that_the_job_server_does_not_know_is_refused(flags, large, tmp_path):
    printed = installed(*large[0], f"--output={tmp_path}", *flags, "--max_bundel_size=9", status=2)
    assert "--max_bundle_size" in printed


def test_a_job_left_to_itself_publishes(cluster, flags, large, tmp_path):
    arguments, expected = large
    printed = installed(*arguments, f"--output={tmp_path}", "--no-wait", *flags)
    assert "Submitted. The dataset is complete once" in printed
    wait_for((tmp_path / "manifest.json").exists, "the manifest")
    wait_for(lambda: cluster.last_job()["state"] == "FINISHED", "the end of the job")
    assert_same(tmp_path, expected)


HOLD = """
import os, time

def hold(batch):
    while batch.rows["id"][0].as_py() >= 100_000 and os.path.exists({gate!r}):
        time.sleep(0.1)
    return batch
"""


@pytest.fixture
def held(large, tmp_path):
    """The large job, whose last file waits for as long as the gate is there."""
    (gate := tmp_path / "gate").touch()
    (tmp_path / "own.py").write_text(HOLD.format(gate=str(gate)))
    (tmp_path / "spec.yaml").write_text(f"{SPEC}steps:\n- python: own.py:hold\n")
    yield [*large[0], f"--spec={tmp_path}/spec.yaml", f"--output={tmp_path}/out"], gate
    gate.unlink(missing_ok=True)


@contextmanager
def launcher(*arguments):
    command = [WORKER / "recordmill", *arguments]
    process = psutil.Popen(command, stdout=PIPE, stderr=STDOUT, text=True, cwd="/")
    try:
        yield process
    finally:
        stop(process)


def wait_for_receipts(folder):
    wait_for(lambda: any(folder.glob("out/.staging/*/pieces/*.receipt")), "a staged piece")


def test_after_ctrl_c_a_rerun_waits_and_a_cancelled_job_resumes(cluster, large, held, tmp_path):
    arguments, gate = [*held[0], *cluster.flags], held[1]
    with launcher(*arguments) as first:
        wait_for_receipts(tmp_path)
        first.send_signal(signal.SIGINT)
        assert first.wait() == 130
    with launcher(*arguments) as second:
        line = second.stdout.readline()
        assert "Waiting for it" in line
        run(*shlex.split(line.partition("run: ")[2]))
        gate.unlink()
        assert "was cancelled" in second.stdout.read()
    assert "resuming" in installed(*arguments, "--max_bundle_size", "500", "--faster_copy")
    assert shard_bytes(tmp_path / "out") == shard_bytes(large[1])
    assert not (tmp_path / "out" / ".staging").exists()


def test_the_launcher_outlasts_its_job_server(cluster, large, held, tmp_path):
    arguments, gate = held
    with launcher(*arguments, *cluster.flags) as process:
        wait_for_receipts(tmp_path)
        [job_server] = process.children()
        job_server.kill()
        gate.unlink()
        printed = process.stdout.read()
        assert process.wait() == 0 and "Traceback" not in printed, printed
    assert shard_bytes(tmp_path / "out") == shard_bytes(large[1])


def test_a_job_server_is_asked_where_flink_cannot_be(flags, held, tmp_path):
    flags = [flag for flag in flags if not flag.startswith("--flink_master")]
    arguments, gate = [*held[0], *flags], held[1]
    installed(*arguments, "--no-wait")
    with launcher(*arguments) as second:
        assert "Waiting for it" in second.stdout.readline()
        gate.unlink()
        assert "is up to date" in second.stdout.read()


@pytest.mark.parametrize("victim", ["python worker", "task manager"])
def test_the_job_recovers_from_a_killed(victim, cluster, flags, large, tmp_path):
    arguments, expected = large

    job = partial(installed, *arguments, f"--output={tmp_path}", *flags)
    run_with_a_kill(job, victim, "pieces/*.piece", cluster, tmp_path)
    assert_same(tmp_path, expected)


def run_with_a_kill(run_job, victim, moment, cluster, output):
    """The kill comes once a file like `moment` has been staged."""
    with ThreadPoolExecutor() as pool:
        job = pool.submit(run_job)
        wait_for(lambda: job.done() or any(output.glob(f".staging/*/{moment}")), moment)
        name = next(own for own in cluster.task_managers() if cluster.python_workers(own))
        workers = cluster.python_workers(name)
        assert not (output / "manifest.json").exists()
        if victim == "task manager":
            cluster.processes[name].kill()
            cluster.start_task_manager(f"after-{name}")  # as Kubernetes or YARN would
        for worker in workers:
            worker.kill()
        job.result()
    assert max(task["attempt"] for task in cluster.tasks(cluster.last_job())) > 0


def assert_each_row_once(output):
    assert verify(output).rejected == 1
    ids = recordmill.load(output).to_arrow(["train", "valid"])["id"].to_pylist()
    assert sorted(ids) == [*range(1, own_rows.PARTS * own_rows.ROWS)]


@pytest.mark.parametrize(
    ("victim", "moment"),
    [("python worker", "pieces/*.piece"), ("task manager", "dataset/*/*.tfrecord")],
)
def test_from_rows_loses_and_doubles_nothing_after_a_killed(
    victim, moment, cluster, flags, tmp_path
):
    """With a task manager go the results of its finished tasks, so their rows are read again."""
    job = partial(run, WORKER / "python3", own_rows.__file__, "beam", tmp_path, *flags)
    run_with_a_kill(job, victim, moment, cluster, tmp_path)
    assert_each_row_once(tmp_path)
    reads = [task for task in cluster.tasks(cluster.last_job()) if "FromRows" in task["name"]]
    assert max(task["attempt"] for task in reads) > 0


def test_data_from_memory_reaches_the_workers(flags, tmp_path):
    temp = f"--temp_location={tmp_path}/temp"
    run(WORKER / "python3", own_rows.__file__, "memory", tmp_path / "out", temp, *flags)
    assert_each_row_once(tmp_path / "out")
    assert not any((tmp_path / "temp").iterdir())


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive(kind, flags, examples, tmp_path):
    arguments = ["convert", shutil.make_archive(tmp_path / "faces", kind, examples / "faces/data")]
    installed(*arguments, f"--output={tmp_path}/local")
    installed(*arguments, f"--output={tmp_path}/flink", *flags)
    assert_same(tmp_path / "flink", tmp_path / "local")
