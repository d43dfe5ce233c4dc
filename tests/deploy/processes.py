"""Starting, awaiting and ending the servers and commands of these tests."""

import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
BUILD = ROOT / ".build"
WORKER = BUILD / "worker" / "bin"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what, seconds=240):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if found := condition():
                return found
        time.sleep(0.05)
    raise TimeoutError(f"gave up waiting for {what}")


def stop(process):
    """End a process that a test started, and its descendants."""
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


def run(*command, status=0, cwd="/", **options):
    """Run a command to its end. Returns what it printed, on both streams."""
    process = psutil.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=cwd,
        **options,
    )
    try:
        printed = process.communicate(timeout=900)[0]
    finally:
        stop(process)
    assert process.returncode == status, printed
    return printed


def installed(*arguments, status=0):
    """Run the command line from the wheel that `make worker-environment` installed."""
    return run(WORKER / "recordmill", *arguments, status=status)
