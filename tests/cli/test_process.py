import os
import subprocess
import sys

import pytest


def imported_by(*arguments, **variables):
    command = [sys.executable, "-X", "importtime", *arguments]
    ended = subprocess.run(command, env=os.environ | variables, check=True, capture_output=True)
    return {line.rpartition("|")[2].strip() for line in ended.stderr.decode().splitlines()}


def test_a_local_job_leaves_out_heavy_imports_and_leaves_no_folder(examples, convert, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    job = ["convert", "--spec", examples / "ctr/spec.yaml", "--output", tmp_path / "out"]
    convert(spec=examples / "ctr/spec.yaml")  # so that its kernels are in the cache
    imported = imported_by("-m", "recordmill", *job, TMPDIR=str(temporary))
    assert "apache_beam.io" in imported
    assert not imported & {"pandas.core", "google.cloud.storage", "botocore", "requests"}
    assert not imported & {"beartype", "httplib2", "fastavro", "cryptography", "numba"}
    assert not list(temporary.iterdir())


@pytest.mark.parametrize(
    "command",
    [
        "-m recordmill --help",
        "-m recordmill head {out}",
        "-m recordmill verify {out}",
        "-m recordmill ls {out}",
        "-m recordmill convert {data} --output {out}",
        "-m recordmill convert {data} --output {out} --partition one",
        "-c __import__('recordmill').convert('{data}','{out}')",
    ],
)
def test_what_runs_no_graph_imports_neither_beam_nor_numba(command, convert, write, tmp_path):
    data, out = write("id\n1\n2\n"), tmp_path / "out"
    convert(data, output=out, partition="one" if "--partition" in command else None)
    imported = imported_by(*(word.format(data=data, out=out) for word in command.split()))
    assert "recordmill" in imported
    assert not imported & {"numpy", "pyarrow"} or not {"ls", "--help"} & {*command.split()}
    assert not imported & {"apache_beam", "pandas", "numba"}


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
