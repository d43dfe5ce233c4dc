"""Fuzz each parser with bounds checks on: python -m tests.fuzz [--minutes M] [TARGET...]"""

import argparse
import faulthandler
import sys
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import tests.conftest  # noqa: F401  (turns bounds checks on)
from tests.fuzz.targets import TARGETS, check

HANG_SECONDS = 300  # the first file also waits for the kernels to compile


def fuzz(name, minutes, first_seed):
    end, count, parsed, failures = time.process_time() + 60 * minutes, 0, 0, 0
    with tempfile.TemporaryDirectory(prefix=f"fuzz-{name}-") as folder:
        while time.process_time() < end and failures < 5:
            # A hang ends the process with a traceback, and leaves its input in the folder.
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
            try:
                parsed += check(name, first_seed + count, Path(folder))
            except Exception:
                failures += 1
                print(f"{name}, seed {first_seed + count}:\n{traceback.format_exc(-4)}", flush=True)
            count += 1
    faulthandler.cancel_dump_traceback_later()
    print(f"{name}: {count:,} files, {parsed:,} not refused, {failures} failed", flush=True)
    return failures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=list(TARGETS))
    parser.add_argument("--minutes", type=float, default=10, help="of processor time, for each")
    parser.add_argument("--seed", type=int, default=1000)
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        run = partial(fuzz, minutes=options.minutes, first_seed=options.seed)
        sys.exit(any(list(pool.map(run, options.targets))))
