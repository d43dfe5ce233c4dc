"""Machine code in the cache is run only for what it was compiled from."""

import runpy
import sys
from types import ModuleType

from recordmill.core.cells import hash_ranges
from recordmill.kernels import cache
from tests.kernels.test_jit import run

OWN_KERNEL = """
import os, sys
import numpy as np
import settings
from recordmill.kernels.deferred import intrinsic, types
from recordmill.kernels.jit import inline, kernel
from recordmill.kernels.machine import I64
from settings import BY_INTRINSIC, BY_PYTHON, Kind, TABLE, foreign
def emitted():
    return I64(BY_PYTHON)
@intrinsic
def constant(typing):
    return types.int64(), lambda context, builder, *_: builder.add(I64(BY_INTRINSIC), emitted())
@inline
def scaled(number, factor=settings.DEFAULT):
    return number * factor
@kernel
def added(number):
    return scaled(number) + constant() + settings.DOTTED + foreign() + TABLE[0] + Kind(300)
"""
SETTINGS = """
import numpy as np
from recordmill.kernels.jit import inline
BY_INTRINSIC = 1
BY_PYTHON = 1
DOTTED = 1
DEFAULT = 1
UNUSED = 1
Kind = np.int64
TABLE = np.array([255], np.uint8)
@inline
def foreign():
    return 1
"""


def test_an_entry_is_named_by_all_that_is_compiled_into_it(tmp_path, write, monkeypatch):
    monkeypatch.setattr(cache, "CACHE_FOLDER", str(tmp_path / "cache"))
    path = write(OWN_KERNEL, "own.py")

    def is_compiled(old="", new=""):
        settings, made = ModuleType("settings"), []
        exec(SETTINGS.replace(old, new), vars(settings))
        monkeypatch.setitem(sys.modules, "settings", settings)
        exec(compile(OWN_KERNEL, path, "exec"), scope := {"__name__": "own"})
        cache.cached_code(scope["added"].function, "int", lambda: made.append(1) or b"")
        return bool(made)

    assert is_compiled() and not is_compiled() and not is_compiled("UNUSED = 1", "UNUSED = 2")
    changes = [(f"{n} = 1", f"{n} = 2") for n in ("BY_INTRINSIC", "BY_PYTHON", "DOTTED", "DEFAULT")]
    changes += [("return 1", "return 2"), ("np.int64", "np.int8"), ("255], np.u", "-1], np.")]
    assert [change for change in changes if not is_compiled(*change)] == []


def test_numbas_own_cache_also_follows_a_constant_of_another_module(tmp_path, write):
    write("import settings\n@kernel\ndef step():\n    return settings.STEP\n", "own.py")
    code = f"""
import os, runpy, sys, types
from recordmill.kernels import jit
jit.link = lambda *_: None
sys.modules["settings"] = settings = types.ModuleType("settings")
settings.STEP = int(os.environ["STEP"])
print(runpy.run_path({str(tmp_path / "own.py")!r}, {{"kernel": jit.kernel}}, "__main__")["step"]())
"""
    assert [run(code, XDG_CACHE_HOME=str(tmp_path), STEP=n) for n in "12"] == [b"1\n", b"2\n"]


def test_source_that_is_replaced_while_a_job_runs_does_not_get_its_code(
    tmp_path, write, monkeypatch
):
    monkeypatch.setattr(cache, "CACHE_FOLDER", str(tmp_path / "cache"))
    old, new = (
        runpy.run_path(str(write(f"def step():\n    return {n}\n", "own.py")))["step"] for n in "12"
    )
    assert cache.cached_code(old, "", lambda: b"old") == b"old"
    assert cache.cached_code(new, "", lambda: b"new") == b"new"


def test_a_sound_entry_under_the_name_of_another_is_not_run(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "CACHE_FOLDER", str(tmp_path))
    for kind in ("int", "float"):
        cache.cached_code(hash_ranges.function, kind, kind.encode)
    one, other = tmp_path.iterdir()
    one.write_bytes(other.read_bytes())
    for kind in ("int", "float"):
        assert cache.cached_code(hash_ranges.function, kind, kind.encode) == kind.encode()


def test_every_kernel_has_one_entry_in_all_processes_with_or_without_numba():
    """An address or the order of a set in a fingerprint would make every job compile."""
    code = """
import glob, importlib, os, pathlib, recordmill
from recordmill.kernels import cache, deferred, jit
root = pathlib.Path(recordmill.__file__).parent
for path in map(pathlib.Path, sorted(glob.glob(f"{root}/**/*.py", recursive=True))):
    if "@kernel" in path.read_text():
        module = ".".join(path.relative_to(root.parent).with_suffix("").parts)
        for each in vars(importlib.import_module(module)).values():
            if isinstance(each, jit.Kernel):
                if os.environ["PYTHONHASHSEED"] == "2":
                    each.real, deferred.types.real
                print(cache.entry_for(each.function, "").name)
"""
    one, other = (run(code, PYTHONHASHSEED=seed).split() for seed in "12")
    assert one == other and len(set(one)) > 50
