"""Kernels give the same results when numba's private parts are gone or have changed."""

import os
import subprocess
import sys

import pytest

HASH = """
import pyarrow, sys
from recordmill.core.cells import Cells, hash_ranges
print(Cells.of(pyarrow.array(["a", "b" * 40])).hashes(0).tolist())
"""
NO_OPTIONS = """
from numba.core.cpu import CPUTargetOptions
for each in CPUTargetOptions.__mro__:
    for name in {"_nrt", "no_cfunc_wrapper", "no_cpython_wrapper"} & vars(each).keys():
        delattr(each, name)
"""
OTHER_LIBRARY = """
from numba.core import codegen
import sys
usual = codegen.CodeLibrary._get_compiled_object
def only_for_numba(self):
    if not sys._getframe(1).f_globals["__name__"].startswith("numba."):
        raise AttributeError("_get_compiled_object")
    return usual(self)
codegen.CodeLibrary._get_compiled_object = only_for_numba
del codegen.JITCodeLibrary
"""
OTHER_HELPERS = """
from recordmill.compat import machine_code
machine_code.runtime_symbols = dict
"""
HITS_IN_NUMBAS_CACHE = "print(len(hash_ranges.in_numbas_cache.stats.cache_hits))"


def run(code, cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=environment, text=True).splitlines()


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    """A cache that holds the kernel, and its result."""
    cache = tmp_path_factory.mktemp("kernels")
    return cache, run(HASH, cache)[0]


def test_a_kernel_runs_without_numba_and_leaves_it_whole_for_the_program(warm):
    later = """
print([name for name in sys.modules if name.startswith("numba")])
import numba, numpy
print(numba.njit(lambda count: numpy.arange(count).sum())(5), numba._helperlib.__name__)
"""
    cache, hashes = warm
    assert run(HASH + later + HASH, cache) == [hashes, "[]", "10 numba._helperlib", hashes]


def test_this_numba_has_the_shortcuts():
    from recordmill.compat import numba as compat

    assert compat.without_reference_counts() and compat.without_machine_code()
    assert len(compat.without_wrappers(is_called_by_python=True)) == 2


def test_without_the_options_a_kernel_gives_the_same(warm, tmp_path):
    assert run(NO_OPTIONS + HASH, tmp_path) == [warm[1]]


def test_code_that_cannot_be_exported_is_kept_in_numbas_cache(warm, tmp_path):
    for hits in "01":
        assert run(OTHER_LIBRARY + HASH + HITS_IN_NUMBAS_CACHE, tmp_path) == [warm[1], hits]


def test_code_that_cannot_be_linked_is_left_to_numba(warm):
    cache, hashes = warm
    look = "print(len(hash_ranges.in_numbas_cache.signatures))"
    assert run(OTHER_HELPERS + HASH + look, cache) == [hashes, "1"]
