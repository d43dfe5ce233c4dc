"""The decorators that compile kernels.

Kernels release the GIL and cannot allocate: callers pass in every array, and all arguments by
position. That lets numba drop its reference counting. The cache follows the helpers and constants
that a kernel names, in any module, but not what is imported inside a function.

A job whose kernels are in the cache never imports numba. So no module imports it at its top:
`deferred.py` has what an intrinsic needs.
"""

import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cached_property, partial, update_wrapper
from typing import Any

from recordmill.compat.machine_code import export, link
from recordmill.compat.numba import (
    ignore_literals,
    without_machine_code,
    without_reference_counts,
    without_wrappers,
)
from recordmill.kernels.arguments import describe, quick_key
from recordmill.kernels.cache import cached_code, entry_for
from recordmill.kernels.deferred import Deferred, with_real_objects

LOADING = threading.RLock()
COMPILE_LISTENERS: list[Callable[[], None]] = []  # each is called before a kernel is compiled


class Kernel(Deferred):
    """A function that is loaded, or compiled, at its first call with each set of types."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(partial(jitted, function, is_called_by_python=True), function)
        update_wrapper(self, function)
        self.loaded: dict[Hashable, Callable[..., Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        if (entry := self.loaded.get(key := quick_key(arguments))) is None:
            with LOADING:
                entry = self.loaded[key] = self.loaded.get(key) or self.load(arguments)
        return entry(*arguments)

    def __reduce__(self) -> str:
        return self.function.__qualname__

    def load(self, arguments: tuple[Any, ...]) -> Callable[..., Any]:
        code = cached_code(self.function, describe(arguments), partial(self.compile, arguments))
        return link(code, self.function.__name__) or self.in_numbas_cache

    def compile(self, arguments: tuple[Any, ...]) -> bytes:
        for listener in [*COMPILE_LISTENERS]:
            listener()
        import numba

        self.real.compile(signature := tuple(map(numba.typeof, arguments)))
        return export(self.real, signature)

    @cached_property
    def in_numbas_cache(self) -> Any:
        """The slower way, for code that cannot run without numba."""
        import numba

        compiled = self.make()
        # numba would miss a change in another file, so each state of the code gets a folder.
        if (entry := entry_for(self.function, "any")) is None:
            return compiled
        # numba reads the setting here, once, so other users of numba are not affected.
        previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(entry.with_suffix(".numba"))
        try:
            with suppress(RuntimeError):  # there is no room for a folder
                compiled.enable_caching()
        finally:
            numba.config.CACHE_DIR = previous
        return compiled


def jitted(function: Callable[..., Any], is_called_by_python: bool, **options: Any) -> Any:
    import numba

    options |= without_reference_counts() | without_wrappers(is_called_by_python)
    if not is_called_by_python:
        options |= without_machine_code()
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(with_real_objects(function))
    if options.get("forceinline"):
        ignore_literals(compiled)
    return compiled


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep the result on disk."""
    return Kernel(function)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a small helper into each kernel that calls it."""
    return Deferred(
        partial(jitted, function, is_called_by_python=False, forceinline=True), function
    )


def helper(function: Callable[..., Any]) -> Any:
    """Compile a larger or rarely taken helper, which only kernels call."""
    return Deferred(partial(jitted, function, is_called_by_python=False), function)
