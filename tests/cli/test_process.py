import os
import subprocess
import sys


def test_a_local_job_leaves_out_heavy_imports_and_leaves_no_folder(examples, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    command = [sys.executable, "-X", "importtime", "-m", "recordmill", "convert"]
    command += ["--spec", examples / "ctr/spec.yaml", "--output", tmp_path / "out"]
    environment = os.environ | {"TMPDIR": str(temporary)}
    said = subprocess.run(command, env=environment, check=True, capture_output=True).stderr
    imported = {line.rpartition(b"|")[2].strip() for line in said.splitlines()}
    assert b"apache_beam.io" in imported
    assert not imported & {b"pandas.core", b"google.cloud.storage", b"botocore", b"requests"}
    assert not list(temporary.iterdir())


def test_a_reader_that_has_gone_is_no_error():
    code = """
import click
from recordmill.cli.process import run_command
run_command(click.command()(lambda: print("unread")), "name")
"""
    reading, writing = os.pipe()
    os.close(reading)
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    with open(writing, "wb") as pipe:
        command = [sys.executable, "-c", code]
        ended = subprocess.run(command, env=buffered, stdout=pipe, stderr=subprocess.PIPE)
    assert (ended.returncode, ended.stderr) == (0, b"")
