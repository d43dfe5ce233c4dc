"""The place where compiled kernels are kept, and what decides whether one is still good."""

import fcntl
import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

from recordmill import __version__
from recordmill.compat import machine_code, numba
from recordmill.kernels.fingerprint import fingerprint

DIGEST_BYTES = 32
WITHOUT_EFFECT_ON_CODE = ("NUMBA_CACHE_DIR", "NUMBA_NUM_THREADS", "NUMBA_THREADING_LAYER")


def cache_folder() -> str | None:
    """A writable folder, named for the source that all kernels share."""
    shared = [*sorted(Path(__file__).parent.glob("*.py")), machine_code.__file__, numba.__file__]
    sources = b"".join(Path(str(path)).read_bytes() for path in shared) + __version__.encode()
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    temporary = os.path.join(os.environ.get("TMPDIR") or "/tmp", f"recordmill-{os.getuid()}")
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    for root in (chosen, os.path.join(user_cache, "recordmill"), temporary):
        if root and is_own_folder(root, must_own=root == temporary):
            return os.path.join(root, hashlib.sha256(sources).hexdigest()[:16])
    return None


def is_own_folder(path: str, must_own: bool) -> bool:
    try:
        os.makedirs(path, mode=0o700, exist_ok=True)
    except OSError:
        return False
    # The cache holds machine code, so a folder that another user planted in /tmp is not used.
    return os.access(path, os.W_OK) and (not must_own or os.lstat(path).st_uid == os.getuid())


CACHE_FOLDER = cache_folder()


@cache
def host_processor() -> str:
    import llvmlite.binding as llvm

    with suppress(RuntimeError):  # not every system tells its features
        return f"{llvm.get_host_cpu_name()} {llvm.get_host_cpu_features().flatten()}"
    return llvm.get_host_cpu_name()


def toolchain() -> list[Any]:
    """All but the source that decides what code comes out."""
    import llvmlite.binding
    import numpy

    settings = {name: os.environ[name] for name in os.environ if name.startswith("NUMBA_")}
    is_chosen = {"NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES"} <= settings.keys()
    return [
        sorted(each for each in settings.items() if each[0] not in WITHOUT_EFFECT_ON_CODE),
        llvmlite.binding.get_process_triple(),
        "" if is_chosen else host_processor(),
        [sys.implementation.cache_tag, sys.abiflags, llvmlite.__version__, numpy.__version__],
        machine_code.numba_release(),
    ]


def entry_for(function: Any, arguments: str) -> Path | None:
    """A path in the cache that is named by all that decides the code."""
    if CACHE_FOLDER is None:
        return None
    key = repr([function.__qualname__, arguments, fingerprint(function, {}), toolchain()]).encode()
    return Path(CACHE_FOLDER, f"{function.__name__}-{hashlib.sha256(key).hexdigest()[:32]}.kernel")


def cached_code(function: Any, arguments: str, make: Callable[[], bytes]) -> bytes:
    """The code of `function` for the described arguments, from the cache or else from `make`.

    Of the processes that need it, one makes it while the others wait. A cache that is full or
    damaged costs the time to compile, and nothing else.
    """
    if (path := entry_for(function, arguments)) is None:
        return make()
    if (code := read_whole(path)) is not None:
        return code
    with ExitStack() as stack:
        with suppress(OSError):
            path.parent.mkdir(exist_ok=True)
            lock = stack.enter_context(path.open("ab"))
            fcntl.flock(lock, fcntl.LOCK_EX)
            stack.callback(fcntl.flock, lock, fcntl.LOCK_UN)  # also for a child forked meanwhile
        if (code := read_whole(path)) is None:
            code = make()
            with suppress(OSError):
                path.write_bytes(digest_of(path, code) + code)
    return code


def digest_of(path: Path, code: bytes) -> bytes:
    """With the name, so that one entry's code is never run with another's arguments."""
    return hashlib.sha256(path.name.encode() + code).digest()


def read_whole(path: Path) -> bytes | None:
    with suppress(OSError):
        content = path.read_bytes()
        if digest_of(path, code := content[DIGEST_BYTES:]) == content[:DIGEST_BYTES]:
            return code
    return None
