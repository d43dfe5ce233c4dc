"""Running one command, and what it cost."""

import os
import re
import resource
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.inputs import ROOT

SAMPLE_SECONDS = 0.1


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    memory: int  # bytes: the peak resident size of each process of the tree, summed
    open_files: int  # the most seen at one moment


class Failed(Exception):
    """A command failed, or programs wrote different records."""


class Sampler(threading.Thread):
    def __init__(self, pid: int) -> None:
        super().__init__(daemon=True)
        self.root, self.ended = psutil.Process(pid), threading.Event()
        self.memory = self.open_files = 0

    def run(self) -> None:
        while not self.ended.is_set():
            with suppress(psutil.Error, OSError):
                tree = [self.root, *self.root.children(recursive=True)]
                self.memory = max(self.memory, sum(map(peak_memory, tree)))
                self.open_files = max(self.open_files, sum(each.num_fds() for each in tree))
            self.ended.wait(SAMPLE_SECONDS)


def peak_memory(process: psutil.Process) -> int:
    """Linux remembers a peak that fell between two samples. Elsewhere this is the present size."""
    status = Path(f"/proc/{process.pid}/status")
    peak = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if psutil.LINUX else None
    return int(peak[1]) * 1024 if peak else process.memory_info().rss


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: Sequence[str], file_limit: int | None = None, folder: Path = ROOT) -> Cost:
    """Sampling can miss a burst of open files, so `file_limit` makes one fail the command."""
    if file_limit:
        command = ["sh", "-c", f'ulimit -n {file_limit} && exec "$@"', "sh", *command]
    # Installed programs have their bytecode cached.
    settings = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    cpu, start = children_cpu(), time.perf_counter()
    with subprocess.Popen(
        command,
        cwd=folder,
        env=settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        sampler = Sampler(process.pid)
        sampler.start()
        printed = process.communicate()[0]
    seconds = time.perf_counter() - start
    sampler.ended.set()
    sampler.join()
    if process.returncode:
        raise Failed(f"{' '.join(command)} ended with status {process.returncode}:\n{printed}")
    return Cost(seconds, children_cpu() - cpu, sampler.memory, sampler.open_files)
