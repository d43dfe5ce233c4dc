"""The decorators that compile kernels, and the place where compiled code is kept.

Kernels release the GIL and cannot allocate: callers pass in every array. That lets numba drop
its reference counting. A kernel may call helpers in its own module or in this package only, since
those are the sources that the cache tracks.
"""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

from recordmill.compat.numba import (
    load_without_compiler,
    survive_cache_faults,
    without_reference_counts,
    without_wrappers,
)

OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", **without_reference_counts()}
HELPER_OPTIONS = OPTIONS | without_wrappers(is_called_by_python=False)


def cache_folder() -> str | None:
    """A writable folder, named for the shared helpers' source, the options and bounds checking."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    sources += repr(OPTIONS).encode()
    name = hashlib.sha256(sources).hexdigest()[:16] + ("-checked" * bool(numba.config.BOUNDSCHECK))
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    temporary = os.path.join(os.environ.get("TMPDIR") or "/tmp", f"recordmill-{os.getuid()}")
    for root in (numba.config.CACHE_DIR, os.path.join(user_cache, "recordmill"), temporary):
        if root and is_own_folder(root, must_own=root == temporary):
            return os.path.join(root, name)
    return None


def is_own_folder(path: str, must_own: bool) -> bool:
    try:
        os.makedirs(path, mode=0o700, exist_ok=True)
    except OSError:
        return False
    # The cache holds machine code, so a folder that another user planted in /tmp is not used.
    return os.access(path, os.W_OK) and (not must_own or os.lstat(path).st_uid == os.getuid())


CACHE_FOLDER = cache_folder()


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep the result on disk."""
    compiled = numba.njit(**OPTIONS, **without_wrappers(is_called_by_python=True))(function)
    if CACHE_FOLDER is None or numba.config.DISABLE_JIT:
        return compiled
    # numba reads the setting here, once, so other users of numba are not affected.
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, CACHE_FOLDER
    try:
        with suppress(RuntimeError):  # there is no room for a folder
            compiled.enable_caching()
    finally:
        numba.config.CACHE_DIR = previous
    load_without_compiler(compiled)
    survive_cache_faults(compiled)
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """Compile a small helper into each kernel that calls it."""
    return numba.njit(forceinline=True, **HELPER_OPTIONS)(function)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a larger or rarely taken helper, which only kernels call."""
    return numba.njit(**HELPER_OPTIONS)(function)
