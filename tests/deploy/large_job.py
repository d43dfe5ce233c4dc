"""The command line, with a large job's graph: large_job.py UNIT_BYTES LEAF_UNITS ARGUMENT...

With SERIAL_LOG set, each stage that has one element adds its seconds and its worker's peak memory
to that file.
"""

import os
import resource
import sys
import time

import recordmill.core.source
from recordmill.cli.main import main
from recordmill.transforms import plumbing
from recordmill.transforms.sink import scale

SERIAL = {"plan", "lay_out", "make_way", "conclude", "end"}


def timed(function, log):
    def run(*arguments):
        started, found = time.perf_counter(), list(function(*arguments))
        seconds, peak = time.perf_counter() - started, resource.getrusage(0).ru_maxrss >> 10
        with open(log, "a") as file:
            print(f"{function.__name__}: {seconds:.2f} s, {peak} MiB", file=file)
        return found

    return run if function.__name__ in SERIAL else function


if __name__ == "__main__":
    recordmill.core.source.UNIT_BYTES, scale.LEAF_UNITS = map(int, sys.argv[1:3])
    scale.MOST_SLICES = 0
    if log := os.environ.get("SERIAL_LOG"):
        plumbing.Call.__init__ = lambda call, function: vars(call).update(
            function=timed(function, log)
        )
    del sys.argv[1:3]
    main()
