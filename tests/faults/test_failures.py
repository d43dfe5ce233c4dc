"""Each gives a clear error, and leaves the old dataset as it was."""

import gzip
import os
import shutil
import subprocess
import sys

import pytest

from tests.faults import runs


def assert_clear_failure(scene, ended, message):
    assert ended.status == 1 and message in ended.said and "Traceback" not in ended.said, ended.said
    assert scene.state() == "old" and not (scene.out / ".staging").exists()


@pytest.mark.parametrize(
    "content", [None, b"n,text\n1,a\n", "longer"], ids=["vanished", "shorter", "longer"]
)
def test_an_input_that_changes_in_mid_run(scene, content):
    scene.reset(with_old=True)
    original = scene.input.read_bytes()
    content = original + b"1,a\n" if content == "longer" else content
    ended = scene.run(runs.change_input, scene.input, content, overwrite=True)
    scene.input.write_bytes(original)
    assert_clear_failure(scene, ended, f"new.csv {'changed' if content else 'vanished'} while")


def test_a_truncated_gzip(scene):
    scene.reset(with_old=True)
    path = scene.folder / "cut.csv.gz"
    path.write_bytes(gzip.compress(scene.input.read_bytes())[:-2000])
    process = runs.start([path, "--output", scene.out, "--overwrite"], scene.log)
    assert_clear_failure(scene, runs.finish(process, scene.log), "cut.csv.gz: the gzip data is cut")


@pytest.mark.parametrize("spare_kb", [8, 1000, 4000], ids=["at once", "staging", "sharding"])
def test_a_full_disk(scene, spare_kb):
    scene.reset(with_old=False)
    scene.out.mkdir()
    old = [path for path in (scene.folder / "old").rglob("*") if path.is_file()]
    size = sum(-(-path.stat().st_size // 4096) * 4 for path in old) + spare_kb
    mount = ["mount", "-t", "tmpfs", "-o", f"size={size}k", "tmpfs", scene.out]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a small disk is a tmpfs, which only root can mount")
    try:
        shutil.copytree(scene.folder / "old", scene.out, dirs_exist_ok=True)
        assert_clear_failure(scene, scene.run(overwrite=True), "No space left on device. Free")
    finally:
        subprocess.run(["umount", scene.out], check=True)


def test_an_unwritable_output(scene):
    scene.reset(with_old=True)
    # Root may write anywhere, unless it gives up that right.
    humble = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    command = [
        *humble,
        sys.executable,
        "-m",
        "recordmill",
        "convert",
        *scene.arguments,
        "--overwrite",
    ]
    scene.out.chmod(0o555)
    done = subprocess.run(command, capture_output=True, text=True)
    scene.out.chmod(0o755)
    assert_clear_failure(
        scene, runs.Ended(done.returncode, done.stderr), "Permission denied. Change"
    )
