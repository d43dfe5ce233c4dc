import os
import subprocess
import sys

import numpy as np
import pytest

from recordmill.core.cells import Cells
from recordmill.core.ragged import frozen
from recordmill.sources.text.values import numbers


def test_an_overrun_raises_in_tests_even_by_a_wide_load():
    unpadded = Cells(frozen(np.frombuffer(b"123", np.uint8)), *np.array([[0], [3]], np.int32))
    with pytest.raises(IndexError):
        numbers(unpadded, False, (-1, ord("."), -1))


def run(code, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=environment, check=True, capture_output=True).stdout


def test_without_a_writable_home_the_cache_is_in_the_temporary_folder(tmp_path, write):
    code = """
import pyarrow
from recordmill.core.cells import Cells, hash_ranges
Cells.of(pyarrow.array(["a"])).hashes(0)
print(len(hash_ranges.stats.cache_hits))
"""
    places = {"XDG_CACHE_HOME": str(write("", "a file")), "TMPDIR": str(tmp_path)}
    assert [run(code, **places), run(code, **places)] == [b"0\n", b"1\n"]
    assert list(tmp_path.glob("recordmill-*/*-checked/*/*.nbi"))


def test_the_checksum_is_the_same_on_a_processor_with_no_instruction_for_it(tmp_path):
    code = """
import numba, numpy
from recordmill.kernels import crc
checksum = numba.njit(lambda data: crc.masked_crc(data, 0, len(data)))
print(crc.HAS_INSTRUCTION, checksum(numpy.frombuffer(b"123456789", numpy.uint8)))
"""
    check_value = 0xE3069283
    masked = ((check_value >> 15 | check_value << 17) + 0xA282EAD8) % 2**32
    assert run(code, NUMBA_CPU_NAME="generic") == f"False {masked}\n".encode()


def test_a_full_or_damaged_cache_costs_only_the_time_to_compile(tmp_path):
    code = """
import pyarrow
from recordmill.core.cells import Cells, hash_ranges
from recordmill.quality.report.page import template
template()
print(Cells.of(pyarrow.array(["a"])).hashes(0), len(hash_ranges.stats.cache_hits))
"""
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))"
    place = {"XDG_CACHE_HOME": str(tmp_path)}
    compiled = run(full + code, **place)
    assert compiled.endswith(b" 0\n") and not list(tmp_path.rglob("*.nbc"))
    assert run(code, **place) == compiled
    for path in tmp_path.rglob("*.nbc"):
        path.write_bytes(b"")
    assert run(code, **place) == compiled
    assert run(code, **place) == compiled.replace(b" 0\n", b" 1\n")
