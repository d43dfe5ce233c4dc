"""Conversions in processes of their own, to which something happens.

Each is forked from a server that has imported Beam already, so a run takes about a second.
"""

import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import psutil

import recordmill.pipelines.graph
import recordmill.pipelines.jobs
import recordmill.pipelines.runners.local  # noqa: F401 - so that the server has imported Beam
from recordmill.cli.main import main
from recordmill.pipelines.commit import swap
from tests.sizes import units_of

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload([__name__])
UNIT_BYTES = 20_000
CHANGES = ("os.rename", "os.remove", "os.rmdir", "os.mkdir")


class Ended(NamedTuple):
    status: int
    said: str


def start(arguments, log, *fault):
    process = CONTEXT.Process(target=child, args=(list(map(str, arguments)), log, *fault))
    process.start()
    return process


def finish(process, log):
    process.join(300)
    if process.exitcode is None:
        process.kill()
    return Ended(process.exitcode, Path(log).read_text())


def child(arguments, log, fault=None, *settings):
    output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(output, 1), os.dup2(output, 2)
    sys.argv[1:] = ["convert", *arguments]
    if fault:
        fault(*settings)
    with units_of(UNIT_BYTES):
        main()


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def kill_after(seconds):
    threading.Timer(seconds, die).start()


def at_change(count, action, ending="", is_armed=lambda: True, events=CHANGES):
    """Act just before the file system is changed for the count-th time, at a path so ending."""
    seen = iter(range(1, 10**9))

    def hook(event, arguments):
        path = str(arguments[event == "os.rename"]) if event in events else None
        if path is not None and path.endswith(ending) and is_armed() and next(seen) == count:
            action()

    sys.addaudithook(hook)


def kill_while_publishing(step):
    swap_in, began = swap.swap_in, []
    swap.swap_in = lambda *arguments: (began.append(True), swap_in(*arguments))
    at_change(step, die, is_armed=lambda: began)


def kill_at(count, ending):
    at_change(count, die, ending)


def change_input(path, content):
    at_change(3, lambda: path.write_bytes(content) if content else path.unlink(), ".receipt")


def stall(marker):
    at_change(3, lambda: (marker.touch(), time.sleep(120)), ".receipt")


def validate_in(temporary, marker):
    sys.argv[1], tempfile.tempdir = "validate", str(temporary)
    stall(marker)


def capped():
    """Two minutes of processor time, which is mostly for compiling, and 1.5 GB in use."""

    def watch():
        while psutil.Process().memory_info().rss < 1.5e9:
            time.sleep(0.01)
        die()

    resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
    threading.Thread(target=watch, daemon=True).start()
