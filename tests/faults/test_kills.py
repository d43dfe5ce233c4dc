import itertools
import os
import re
import signal
import time

import pytest

from tests.faults import runs

KILLED = -signal.SIGKILL
sweep = pytest.mark.external


def kill_and_recover(scene, overwrite, *fault):
    scene.reset(with_old=overwrite)
    ended = scene.run(*fault, overwrite=overwrite)
    state = scene.state()
    assert ended.status in (0, KILLED) and (overwrite or state != "old"), ended.said
    scene.recover(overwrite)
    return ended.status, state


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("moment", [pytest.param(n, marks=[sweep] * (n != 35)) for n in range(50)])
def test_a_kill_at_any_moment(scene, moment, overwrite):
    kill_and_recover(scene, overwrite, runs.kill_after, scene.seconds * moment / 50)


@pytest.mark.parametrize(("step", "state"), [(1, "old"), (18, "absent")])
def test_a_kill_while_publishing(scene, step, state):
    assert kill_and_recover(scene, True, runs.kill_while_publishing, step) == (KILLED, state)


@sweep
@pytest.mark.parametrize("overwrite", [False, True])
def test_a_kill_at_each_step_of_publishing(scene, overwrite):
    states = []
    for step in itertools.count(1):
        status, state = kill_and_recover(scene, overwrite, runs.kill_while_publishing, step)
        states.append(state)
        if status == 0 or states[-8:] == ["new"] * 8:  # the rest is more of the clearing up
            break
    assert [state for state, _ in itertools.groupby(states)] == ["old"] * overwrite + [
        "absent",
        "new",
    ]


def test_a_killed_run_keeps_its_sound_pieces(scene):
    scene.reset(with_old=False)
    units = scene.input.stat().st_size // runs.UNIT_BYTES
    assert scene.run(runs.kill_at, int(units * 0.9), ".receipt").status == KILLED
    damaged, lost, *_ = sorted(scene.out.rglob("*.piece"))
    damaged.write_bytes(damaged.read_bytes().replace(b"text", b"test", 1))
    lost.unlink()
    receipt = sorted(scene.out.rglob("*.receipt"))[2]
    receipt.write_bytes(receipt.read_bytes().replace(b"values", b"valves", 1))
    assert 28_000 < rows_kept(scene.recover(overwrite=False)) < 36_000


def test_a_killed_run_keeps_its_finished_shards(scene):
    scene.reset(with_old=False)
    assert scene.run(runs.kill_at, 1, "spec.yaml").status == KILLED
    shards = {path.name: path.stat().st_mtime_ns for path in scene.out.rglob("*.tfrecord")}
    scene.recover(overwrite=False)
    assert len(shards) == 2
    assert {path.name: path.stat().st_mtime_ns for path in scene.out.rglob("*.tfrecord")} == shards


def test_a_second_run_is_refused_and_ctrl_c_does_not_wait_for_the_workers(scene):
    scene.reset(with_old=True)
    marker, other_log = scene.folder / "stalled", scene.folder / "other log"
    first = scene.start(runs.stall, marker, overwrite=True)
    while not marker.exists() and first.is_alive():
        time.sleep(0.05)
    second = runs.finish(runs.start([*scene.arguments, "--overwrite"], other_log), other_log)
    assert second.status == 1 and "another recordmill run is writing" in second.said
    os.kill(first.pid, signal.SIGINT)
    first.join(60)  # a worker is asleep for twice as long
    assert first.exitcode == 130 and "Traceback" not in scene.log.read_text()
    assert scene.state() == "old"
    scene.recover(overwrite=True)


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_finished_shard_stands_in_for_its_pieces(scene, is_damaged):
    scene.reset(with_old=False)
    assert scene.run(runs.kill_at, 1, "spec.yaml").status == KILLED
    assert len(list(scene.out.rglob("*.piece"))) == 0 < len(list(scene.out.rglob("*.receipt")))
    if is_damaged:
        shard = min(scene.out.rglob("*.tfrecord"))
        shard.write_bytes(shard.read_bytes().replace(b"text", b"test", 1))
    kept = rows_kept(scene.recover(overwrite=False))
    assert 18_000 < kept < 20_000 if is_damaged else kept == 40_001


def rows_kept(ended):
    return int(re.search(r"resuming: ([\d,]+) rows", ended.said)[1].replace(",", ""))


@pytest.mark.parametrize("content", [b"", b"\0" * 9, b"[]"], ids=["empty", "zeros", "other"])
@pytest.mark.parametrize("ending", ["spec.yaml", "last.json"], ids=["staging", "publishing"])
def test_staged_work_that_cannot_be_read_is_done_again(scene, ending, content):
    scene.reset(with_old=True)
    assert scene.run(runs.kill_at, 1, ending, overwrite=True).status == KILLED
    spoiled = list(scene.out.glob(".staging/**/*.json"))
    assert {"inferred.json", "journal.json"} & {path.name for path in spoiled}
    for path in spoiled:
        path.write_bytes(content)
    scene.recover(overwrite=True)


def test_ctrl_c_leaves_no_temporary_folder(scene, tmp_path):
    marker, temporary = tmp_path / "stalled", tmp_path / "temporary"
    temporary.mkdir()
    process = runs.start([scene.input], scene.log, runs.validate_in, temporary, marker)
    while not marker.exists() and process.is_alive():
        time.sleep(0.05)
    assert list(temporary.iterdir())
    os.kill(process.pid, signal.SIGINT)
    assert runs.finish(process, scene.log).status == 130
    assert not list(temporary.iterdir())
