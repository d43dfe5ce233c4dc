"""The first job on a machine, which compiles its kernels as it meets them.

Those that read come first. So a second process meanwhile takes one row through the end of a job,
by the functions that the job itself calls, and thereby puts their kernels in the cache.
"""

import gc
import os
import subprocess
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BytesIO

from recordmill.kernels.cache import CACHE_FOLDER
from recordmill.kernels.jit import COMPILE_LISTENERS
from recordmill.pipelines.runners.runner import Runner
from recordmill.schemas.spec import Spec

COMPILING = "compiling kernels for this machine; later jobs of this kind will not need to"


@contextmanager
def compiling_ahead(spec: Spec | None, runner: Runner, writes: bool = False) -> Iterator[None]:
    """If a kernel must be compiled, say so, and start on the later ones. `infer` gives no spec."""
    parts = ["statistics"] * bool(spec and spec.statistics) + ["records"] * writes
    may_help = parts and CACHE_FOLDER and runner.is_local and runner.workers > 1
    first = threading.Lock()

    def begin() -> None:
        if first.acquire(blocking=False):
            runner.listener.say(COMPILING)
            if may_help:
                with suppress(OSError):
                    stack.enter_context(rehearsal(parts))

    with ExitStack() as stack:
        COMPILE_LISTENERS.append(begin)
        stack.callback(COMPILE_LISTENERS.remove, begin)
        yield


@contextmanager
def rehearsal(parts: list[str]) -> Iterator[None]:
    """Nothing waits for it to end, and whatever it fails to compile the job compiles itself."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *parts],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, filter(None, sys.path)))},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            yield
        finally:
            process.kill()


def rehearse(parts: Collection[str]) -> None:
    """Statistics come first, since a job that reads without kernels starts on the encoder's."""
    import numpy as np
    import pyarrow as pa

    from recordmill.core.batch import Position
    from recordmill.core.ragged import number_array
    from recordmill.quality.statistics.partial import summarize
    from recordmill.records.arrange import index_lines
    from recordmill.records.decode import parse
    from recordmill.records.encode import encode
    from recordmill.records.frames import read_records
    from recordmill.records.preview import python_records

    rows = pa.RecordBatch.from_arrays([number_array(np.zeros(1, np.int64))], ["number"])
    if "statistics" in parts:
        summarize(rows, Position(), 0)
    if "records" in parts:
        data, ends = encode(rows)
        index_lines(ends, 0)
        if "statistics" in parts:  # the report shows some records
            list(python_records(parse(read_records(BytesIO(data.tobytes()), ""))))


if __name__ == "__main__":
    gc.set_threshold(50_000)  # the compiler makes millions of lasting objects
    rehearse(sys.argv[1:])
