"""The life of a command-line process: a quick start, errors without tracebacks, a quick end."""

import atexit
import gc
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, NoReturn

import click

from recordmill.schemas.errors import RecordmillError, file_error, printable

# Beam imports these whenever they are installed, which doubles the time that it takes to load.
UNUSED_LOCALLY = (
    *("apitools", "google.api_core", "google.auth", "google.cloud", "oauth2client"),
    *("boto3", "bson", "dill", "pandas", "pymongo"),
    *("apache_beam.io.gcp.bigquery", "pyarrow.parquet"),
)


def import_lean_beam() -> None:
    """Beam as it is without its extras. What it passed over can still be imported afterwards."""
    hidden = [name for name in UNUSED_LOCALLY if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None fails an import
    try:
        # Any Write imports this later, and would bring the cloud clients after all.
        import_module("apache_beam.io.gcp.pubsub")
    finally:
        for name in hidden:
            del sys.modules[name]


@contextmanager
def importing() -> Iterator[None]:
    """Imports make a million lasting objects, which the collector would go through many times."""
    gc.disable()
    # Without its gcp extra, Beam warns on import of BigQuery clients that are never used.
    logging.getLogger().addHandler(deaf := logging.NullHandler())
    try:
        yield
    finally:
        logging.getLogger().removeHandler(deaf)
        gc.freeze()
        gc.set_threshold(50_000)  # a listing of many files is as slow to go through
        gc.enable()


def exit_status_of(command: click.Command, arguments: list[str], name: str) -> int:
    try:
        return int(command.main(arguments, name, standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except BrokenPipeError:
        return 0
    except (RecordmillError, OSError) as error:
        failure = error if isinstance(error, RecordmillError) else file_error(error)
        print(f"error: {printable(failure.message)}", file=sys.stderr)
        return failure.exit_status


def run_command(command: click.Command, name: str) -> NoReturn:
    signal.signal(signal.SIGINT, interrupted)
    status = exit_status_of(command, sys.argv[1:], name)
    # Taking Beam and LLVM apart object by object would add a third of a second to every run.
    atexit._run_exitfuncs()
    leave(status)


def interrupted(*_: Any) -> NoReturn:
    """Leaving at any moment is safe, and a rerun keeps the finished work."""
    os.write(2, b"\ninterrupted. The same command goes on from here; a job on a cluster runs on.\n")
    os._exit(128 + signal.SIGINT)


def leave(status: int) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)
