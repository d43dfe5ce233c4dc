"""The command line, run in this process, which saves seconds of start-up."""

from contextlib import redirect_stderr, redirect_stdout
from io import BytesIO, TextIOWrapper
from typing import NamedTuple

import recordmill
from recordmill.cli.main import cli
from recordmill.cli.process import run_for_status


class Printed(NamedTuple):
    out: str
    err: str


def status_of(*arguments):
    """The exit status, with whatever a user would see on stdout and stderr."""
    return run_for_status(cli, list(map(str, arguments)), "recordmill")


def command(*arguments):
    """What a command prints. Its failure is raised, as the Python API would raise it."""
    out, err = (TextIOWrapper(BytesIO(), "utf-8", write_through=True) for _ in Printed._fields)
    with redirect_stdout(out), redirect_stderr(err):
        cli.main(list(map(str, arguments)), "recordmill", standalone_mode=False)
    return Printed(*(stream.buffer.getvalue().decode() for stream in (out, err)))


def verify(folder):
    """The manifest of a dataset that `recordmill verify` finds intact."""
    assert "is intact" in command("verify", folder).out
    return recordmill.load(folder).manifest
