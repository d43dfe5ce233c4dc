"""Kernels give the same results when numba's private parts are gone or have changed."""

import os
import subprocess
import sys

import pytest

HASH = """
import pyarrow
from recordmill.core.cells import Cells, hash_ranges
print(Cells.of(pyarrow.array(["a", "b" * 40])).hashes(0).tolist())
print(len(hash_ranges.stats.cache_hits))
"""
NO_OPTIONS = """
from numba.core.cpu import CPUTargetOptions
for each in CPUTargetOptions.__mro__:
    for name in {"_nrt", "no_cfunc_wrapper", "no_cpython_wrapper"} & vars(each).keys():
        delattr(each, name)
"""
OTHER_LOADER = """
from numba.core.caching import Cache
load = Cache._load_overload
del Cache._load_overload
Cache.load_overload = lambda self, signature, context: (
    context.refresh() or load(self, signature, context)
)
"""
OTHER_CACHE_ATTRIBUTE = """
from numba.core.dispatcher import Dispatcher
import sys
def only_for_numba(self):
    if not sys._getframe(1).f_globals["__name__"].startswith("numba."):
        raise AttributeError("_cache")
    return self.renamed
Dispatcher._cache = property(only_for_numba, lambda self, cache: setattr(self, "renamed", cache))
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path_factory.mktemp("kernels"))}

    def lines_printed_by(code):
        command = [sys.executable, "-c", code]
        return subprocess.check_output(command, env=environment, text=True).splitlines()

    return lines_printed_by


@pytest.fixture(scope="module")
def hashes(run):
    return run(HASH)[0]


def test_this_numba_has_both_shortcuts(run, hashes):
    look = """
import sys
print(hash_ranges.targetoptions["_nrt"], "numba.np.linalg" in sys.modules)
"""
    assert run(HASH + look) == [hashes, "1", "False False"]


def test_without_the_options_a_kernel_is_compiled_anew_and_gives_the_same(run, hashes):
    assert run(NO_OPTIONS + HASH) == [hashes, "0"]


@pytest.mark.parametrize(
    "change", [OTHER_LOADER, OTHER_CACHE_ATTRIBUTE], ids=["loader", "attribute"]
)
def test_a_kernel_is_still_loaded_from_a_cache_that_works_otherwise(run, hashes, change):
    assert run(change + HASH) == [hashes, "1"]
