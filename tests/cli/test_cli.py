import json
import os
import pty
import subprocess
import sys
import termios
from contextlib import suppress

import pytest

from tests.commands import status_of
from tests.oracle import manifest_of, records_of, shard_bytes

TABLE = "n,x\n1,2\n3,4\n"
GOOD, BAD = "n;price\n1;0,5\n2;1,5\n", "n;price\n1;0,5\n2;\x1b[2Jcheap\n"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, write):
    monkeypatch.chdir(tmp_path)
    write(GOOD, "good.csv"), write(BAD, "bad.csv")

    def command(line):
        status = status_of(*line.split())
        return status, *capsys.readouterr()

    return command


def test_convert_infer_validate_head_and_verify(run, write, tmp_path):
    status, out, err = run("convert good.csv --output out")
    assert status == 0 and "train  2 records in 1 shard" in out
    assert 'detected delimiter: ";", decimal: ","' in err
    assert "out is up to date" in run("convert good.csv --output out")[1]
    assert "0.5" in run("head out -n 1")[1]
    assert run("verify out")[:2] == (0, "out is intact: 2 records in 1 shard\n")
    assert run("report out")[:2] == (0, f"report: {tmp_path}/out/report.html\n")

    write(run("infer good.csv")[1], "specs/spec.yaml")
    summary = json.loads(run("convert --spec specs/spec.yaml -o again --json")[1])
    assert (summary["status"], summary["rows_used"]) == ("written", 2)
    assert shard_bytes("again") == shard_bytes("out")

    before = set(tmp_path.rglob("*"))
    assert run("validate good.csv --spec specs/spec.yaml")[0] == 0
    assert run("validate bad.csv --spec specs/spec.yaml")[0] == 1
    status, out, err = run("validate bad.csv --spec specs/spec.yaml --max_rejects=1")
    assert status == 0 and "1 rejected" in out and "bad.csv, line 3, column price" in err
    assert set(tmp_path.rglob("*")) == before


def test_refused_data_exits_with_1_and_cannot_steer_the_terminal(run, write, tmp_path):
    write("features: {price: {type: float}}", "spec.yaml")
    status, out, err = run("convert bad.csv --spec spec.yaml --output out")
    assert (status, out) == (1, "") and not (tmp_path / "out").exists()
    assert 'not in the spec, and so not read: "n"' in err
    assert (
        f'error: {tmp_path}/bad.csv, line 3, column price: "\\u001b[2Jcheap" is not a float' in err
    )
    assert err.endswith("Correct the row, or tolerate bad rows with --max-rejects.\n")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("convert good.csv", "Missing option '--output'"),
        ("convert --output out", "no input"),
        (
            "convert good.csv -o out --num-shard 2",
            'option --num-shard. Did you mean "--num-shards"',
        ),
        ("convert good.csv -o out --temp_locaton x", 'Did you mean "--temp_location"'),
        (
            "convert good.csv -o out --num-shards many",
            "num_shards: input should be a valid integer",
        ),
        ("convert good.csv -o out --format xlsx", "'csv', 'libsvm'"),
        ("convert good.csv -o out --direct_num_workers x", "invalid int value"),
        ("convert good.csv -o out --spec none.yaml", "no such spec file"),
        ("convert good.csv -o out --schema none.pbtxt", "no such file"),
        ("validate good.csv --shuffle", "an option of convert"),
        ("convert good.csv -o out --shard-size 128", "Write 128MB"),
        ("convert good.csv -o bad.csv", "is a file"),
        ("convert good.csv -o out --no-wait", "needs a --runner"),
    ],
)
def test_wrong_usage_exits_with_2(line, message, run, tmp_path):
    status, out, err = run(line)
    assert (status, out) == (2, "") and message in err and not (tmp_path / "out").exists()


def test_beams_options_may_stand_among_the_inputs(run, write):
    write(GOOD, "DirectRunner")
    line = "convert --runner DirectRunner DirectRunner --job-name x valid=good.csv -o out"
    assert run(f"{line} --num_shards 2")[0] == 0
    assert [len(split["shards"]) for split in manifest_of("out")["splits"].values()] == [2, 2]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "recordmill", "convert", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--max-rejects" in done.stdout
    assert not [name for name in ("apache_beam", "numpy", "pydantic") if name in done.stderr]


QUIET_RUN = """
import os, runpy, sys

def watch(event, arguments):
    is_socket = event in ("socket.connect", "socket.getaddrinfo", "urllib.Request")
    if is_socket or (event == "import" and arguments[0] == "tensorflow"):
        os.write(2, f"{event} {arguments}".encode())
        os._exit(9)

def refuse_server(*arguments, **options):
    raise AssertionError("a server was started")

sys.addaudithook(watch)
import grpc
grpc.server = grpc.insecure_channel = refuse_server
runpy.run_module("recordmill.pipelines.convert", run_name="__main__", alter_sys=True)
"""


def test_a_run_with_flags_only_is_quiet_offline_and_without_tensorflow(write, tmp_path):
    flags = [f"--input={write(TABLE)}", f"--output={tmp_path}/out", "--labels=a=b"]
    done = subprocess.run([sys.executable, "-c", QUIET_RUN, *flags], capture_output=True, text=True)
    noise = [line for line in done.stderr.splitlines() if not line.startswith("compiling")]
    assert (done.returncode, noise) == (0, [])
    assert records_of(tmp_path / "out") == [{"n": [1], "x": [2]}, {"n": [3], "x": [4]}]


def test_a_terminal_gets_a_progress_bar_with_rate_and_time_left(write, tmp_path):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    command = [sys.executable, "-m", "recordmill", "convert", write(TABLE), "-o", tmp_path / "out"]
    # tqdm redraws ten times a second at most, and a quick job would end before it does.
    environment = os.environ | {"TQDM_MININTERVAL": "0"}
    subprocess.run(command, env=environment, stderr=theirs, stdout=subprocess.DEVNULL, check=True)
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert b"converting" in shown and b"100%" in shown and b"<00:00" in shown and b"B/s]" in shown
