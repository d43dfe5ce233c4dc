"""The life of a command-line process: a quick start, errors without tracebacks, a quick end."""

import gc
import logging
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib import import_module
from typing import Any, NoReturn

import click

from recordmill.compat.lean_import import LeanImportError, import_lean_beam, restart_with_full_beam
from recordmill.schemas.errors import RecordmillError, file_error, printable

INTERRUPTED = 128 + signal.SIGINT
CLEAR_AND_EXIT = f"import shutil, sys; shutil.rmtree(sys.argv[1], True); sys.exit({INTERRUPTED})"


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
        gc.enable()


@cache
def import_beam(is_lean: bool) -> None:
    with importing():
        if is_lean:
            import_lean_beam()
        import_module("recordmill.pipelines.graph")
        import_module("recordmill.pipelines.runners.local")


def run_for_status(command: click.Command, arguments: list[str], name: str) -> int:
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
    gc.set_threshold(50_000)  # a listing of many files is slow to go through, and so are imports
    # pydantic would read the entry points of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Or the threads of NumPy's BLAS would spin on the other cores for a tenth of a second.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "10")
    try:
        with own_temporary_folder() as folder:
            signal.signal(signal.SIGINT, partial(interrupted, folder))
            status = run_for_status(command, sys.argv[1:], name)
    except LeanImportError:
        restart_with_full_beam()
    leave(status)


@contextmanager
def own_temporary_folder() -> Iterator[str]:
    """One folder for the temporary files of every library, so that an interrupt can remove all."""
    usual, folder = tempfile.tempdir, ""
    with suppress(OSError):  # most commands need none
        tempfile.tempdir = folder = tempfile.mkdtemp(prefix="recordmill-")
    try:
        yield folder
    finally:
        tempfile.tempdir = usual
        shutil.rmtree(folder, ignore_errors=True)


def interrupted(temporary: str, *_: Any) -> NoReturn:
    """Leaving at any moment is safe, and a rerun keeps the finished work."""
    os.write(2, b"\ninterrupted. The same command goes on from here; a job on a cluster runs on.\n")
    # A new program takes this one's place, since its threads would go on writing to the folder.
    with suppress(OSError):
        os.execv(sys.executable, [sys.executable, "-I", "-S", "-c", CLEAR_AND_EXIT, temporary])
    os._exit(INTERRUPTED)


def leave(status: int) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # its reader has gone, which Python would report on the way out
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    gc.freeze()  # or the collector would go through all of Beam's and numba's objects once more
    sys.exit(status)
