"""Each source and step with a limit: after a kill, and on object stores."""

import itertools
import json
import re
import signal

import pytest

import recordmill
from tests import cases
from tests.commands import verify
from tests.faults import runs
from tests.oracle import manifest_of, rejects_of, shard_bytes, singles_of
from tests.sizes import as_large_jobs, units_of

pytestmark = pytest.mark.filterwarnings("ignore:.* is partial")
USUAL = "jsonl"
each_case = pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.external] * (n != USUAL)) for n in cases.TRIALS]
)
KILLED = -signal.SIGKILL
NUMBERS = "n\n" + "".join(f"{n}\n" for n in range(30_000))


@pytest.fixture
def run(tmp_path):
    """Convert into `out` in a process of its own, with one of the faults of `runs` or none."""

    def in_own_process(arguments, *fault):
        log = tmp_path / "log"
        return runs.finish(runs.start([*arguments, "--output", tmp_path / "out"], log, *fault), log)

    return in_own_process


@each_case
def test_a_killed_trial_gives_the_same_and_resumes_if_its_steps_can(name, run, convert, tmp_path):
    spec, out = cases.TRIALS[name].write_spec(tmp_path), tmp_path / "out"
    whole = convert(spec=spec, unit_bytes=runs.UNIT_BYTES)
    killed, ended = run(["--spec", spec], runs.kill_at, 1, ".tfrecord"), run(["--spec", spec])
    assert (killed.status, ended.status) == (KILLED, 0), ended.said
    assert ("resuming" in ended.said) == (name != "transform")
    assert shard_bytes(out) == shard_bytes(whole) and rejects_of(out) == rejects_of(whole)
    for key in ("partial", "rows_read", "dropped", "steps"):
        assert manifest_of(out)[key] == manifest_of(whole)[key]


@pytest.mark.parametrize(
    ("options", "count"),
    [(["--limit", 20_000], 20_000), (["--limit", 19_999], 19_999), ([], 30_000)],
    ids=["same", "lower", "none"],
)
def test_only_the_same_limit_keeps_the_work_of_a_killed_trial(options, count, run, write, tmp_path):
    arguments = [write(NUMBERS), "--workers", 1]
    assert run([*arguments, "--limit", 20_000], runs.kill_at, 3, ".receipt").status == KILLED
    ended = run([*arguments, *options])
    assert ended.status == 0 and ("resuming" in ended.said) == (count == 20_000), ended.said
    assert singles_of(tmp_path / "out", "n") == [*range(count)]
    assert not (tmp_path / "out/.staging").exists()


def test_a_killed_full_job_resumes_after_a_trial_was_refused(run, write, tmp_path):
    arguments = [write(NUMBERS), "--workers", 1]
    assert run(arguments, runs.kill_at, 3, ".receipt").status == KILLED
    refused = run([*arguments, "--limit", 5])
    assert refused.status == 2 and "a full job that was stopped" in refused.said
    assert re.search(r"resuming: [\d,]+ rows", run(arguments).said)
    assert singles_of(tmp_path / "out", "n") == [*range(30_000)]


@pytest.mark.external
def test_a_trial_follows_one_that_was_killed_at_any_step_of_publishing(run, write, convert):
    path = write("n\n0\n1\n2\n3\n4\n5\n")
    out = convert(path, output=path.parent / "out", limit=3)
    for step in itertools.count(1):
        ended = run([path, "--limit", 5], runs.kill_while_publishing, step)
        if (out / "manifest.json").exists():
            manifest = verify(out)
            assert manifest.rows_read == manifest.partial.limit
        assert singles_of(convert(path, output=out, limit=3), "n") == [0, 1, 2]
        assert not (out / ".staging").exists()
        if ended.status != KILLED:
            break
    assert ended.status == 0 and step > 10


@each_case
def test_a_trial_on_a_store_gives_the_same(name, use_bucket, key, convert, tmp_path):
    case, bucket = cases.TRIALS[name], use_bucket("s3")
    spec, place = case.write_spec(tmp_path), f"{bucket.url}/{key}"
    local = convert(spec=spec, unit_bytes=runs.UNIT_BYTES)
    bucket.put_folder(cases.EXAMPLES / case.example, f"{key}/{case.example}")
    spec.write_text(spec.read_text().replace(str(cases.EXAMPLES), place))
    with units_of(runs.UNIT_BYTES), as_large_jobs():
        recordmill.convert(spec=spec, output=f"{place}/out")
    is_same = bucket.shards(f"{key}/out") == shard_bytes(local)
    assert is_same and not bucket.below(f"{key}/out/.staging")


def test_on_a_store_a_full_job_replaces_a_trial_and_never_the_reverse(bucket, key):
    bucket.put(f"{key}/a.csv", b"n\n1\n2\n3\n")
    path, out = f"{bucket.url}/{key}/a.csv", f"{bucket.url}/{key}/out"
    for limit, numbers in [(2, [1, 2]), (None, [1, 2, 3])]:
        dataset = recordmill.convert(path, out, limit=limit, statistics=False)
        assert dataset.to_arrow("train")["n"].to_pylist() == numbers
        written = bucket.below(f"{key}/out")
        assert ("partial" in json.loads(written["manifest.json"])) == bool(limit)
        assert not bucket.below(f"{key}/out/.staging")
    with pytest.raises(recordmill.UsageError, match="holds a full dataset"):
        recordmill.convert(path, out, limit=2, overwrite=True)
    assert bucket.below(f"{key}/out") == written
