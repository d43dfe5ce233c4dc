import os
import subprocess
import sys
from collections import namedtuple
from itertools import combinations

import numba
import numpy as np
import pytest

from recordmill.core.cells import Cells
from recordmill.core.ragged import frozen
from recordmill.kernels.arguments import describe, quick_key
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
import pyarrow, sys
from recordmill.core.cells import Cells
Cells.of(pyarrow.array(["a"])).hashes(0)
print("numba" in sys.modules)
"""
    places = {"XDG_CACHE_HOME": str(write("", "a file")), "TMPDIR": str(tmp_path)}
    assert [run(code, **places), run(code, **places)] == [b"True\n", b"False\n"]
    assert list(tmp_path.glob("recordmill-*/*/*.kernel"))


def test_the_checksum_is_the_same_on_a_processor_with_no_instruction_for_it(tmp_path):
    code = """
import numpy
from recordmill.kernels import crc, jit
checksum = jit.kernel(lambda data: crc.masked_crc(data, 0, len(data)))
print(crc.HAS_INSTRUCTION.real, checksum(numpy.frombuffer(b"123456789", numpy.uint8)))
"""
    check_value = 0xE3069283
    masked = ((check_value >> 15 | check_value << 17) + 0xA282EAD8) % 2**32
    assert run(code, NUMBA_CPU_NAME="generic") == f"False {masked}\n".encode()


def test_a_full_or_damaged_cache_costs_only_the_time_to_compile(tmp_path):
    code = """
import pyarrow, sys
from recordmill.core.cells import Cells
from recordmill.quality.report.page import template
template()
print(Cells.of(pyarrow.array(["a"])).hashes(0), "numba" in sys.modules)
"""
    full = "import resource, sys; sys.dont_write_bytecode = True\n"  # Python would keep half a file
    full += "resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    place = {"XDG_CACHE_HOME": str(tmp_path)}
    compiled = run(full + code, **place)
    assert compiled.endswith(b" True\n")
    assert run(code, **place) == compiled
    (path,) = tmp_path.rglob("*.kernel")
    path.write_bytes(path.read_bytes().replace(b"\0", b"\1", 200))
    assert run(code, **place) == compiled
    assert run(code, **place) == compiled.replace(b"True", b"False")


def test_arguments_share_code_only_if_numba_gives_them_one_type():
    table, pair = np.zeros((3, 4), np.int32), namedtuple("Pair", "a b")
    arrays = [table, table.T, table[:, ::2], table[:1], table[0], table[:, 0], table[0, :0]]
    arrays += [table[0].view(kind) for kind in ("u4", "f4", "u1", "?", "i4,i4", "i4,f4")]
    scalars = [0, -1, 2**63 - 1, 2**63, True, 0.5, None, b"", np.int32(0), np.uint64(0)]
    values = [*arrays, *(frozen(each.view()) for each in arrays), *scalars]
    values += [(0, 0), (0, 0, 0), (0, 0.5), (0, 2**63), pair(0, 0), (table, 0), (table.T, 0)]
    for one, other in combinations(values, 2):
        is_same = numba.typeof(one) == numba.typeof(other)
        assert (describe(one) == describe(other)) == is_same, (one, other)
        assert is_same or quick_key((one,)) != quick_key((other,))
    with pytest.raises(TypeError, match="not list"):
        describe((0, [0]))


def test_a_kernel_is_compiled_anew_for_other_source_constants_or_settings(tmp_path, write):
    source = """
import os, sys
from recordmill.kernels.jit import inline, kernel
STEP = int(os.environ.get("STEP", 0))
@inline
def step():
    return STEP
@kernel
def added(number):
    return number + step() + MORE
print(added(1), "numba" in sys.modules)
"""

    def printed(more, **settings):
        write(source.replace("MORE", str(more)), "own.py")
        code = f"import runpy; runpy.run_path({str(tmp_path / 'own.py')!r}, run_name='__main__')"
        return run(code, XDG_CACHE_HOME=str(tmp_path), **settings).split()

    assert printed(1) == [b"2", b"True"]
    assert printed(1) == [b"2", b"False"]
    assert printed(2) == [b"3", b"True"]
    assert printed(1, STEP="2") == [b"4", b"True"]
    assert printed(1, NUMBA_BOUNDSCHECK="0") == [b"2", b"True"]
