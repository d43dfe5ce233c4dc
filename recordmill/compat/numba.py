"""Undocumented ways into numba. Without any of them, kernels give the same results."""

import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def without_reference_counts() -> dict[str, bool]:
    """Options for `njit` under which arrays are not counted as they are passed to helpers.

    This saves 10 to 20% of the click log's time. Code compiled this way cannot allocate.
    """
    return known_options(_nrt=False)


def without_wrappers(is_called_by_python: bool) -> dict[str, bool]:
    """Options for `njit` that leave out entry points which nothing calls.

    This saves a quarter of the click log's first run on a machine, which compiles its kernels.
    """
    return known_options(no_cfunc_wrapper=True, no_cpython_wrapper=not is_called_by_python)


def known_options(**options: bool) -> dict[str, bool]:
    try:
        from numba.core.cpu import CPUTargetOptions
    except ImportError:
        return {}
    return {name: value for name, value in options.items() if hasattr(CPUTargetOptions, name)}


def load_without_compiler(kernel: Any) -> None:
    """Let a cached kernel load without numba's set-up of the compiler, which it has no use for.

    This saves 4% of the click log's time.
    """
    with suppress(ImportError, AttributeError):
        from numba.core.runtime import rtsys

        cache = kernel._cache
        usual = cache.load_overload

        def load(*arguments: Any, **keywords: Any) -> Any:
            with suppress(Exception):  # a real fault happens again below, and is raised there
                signature, context = arguments
                rtsys.initialize(context)
                if compiled := cache._load_overload(signature, context):
                    return compiled
            return usual(*arguments, **keywords)

        cache.load_overload = load


def survive_cache_faults(kernel: Any) -> None:
    """Let a cache that is full or damaged cost the time to compile, and nothing else."""
    with suppress(AttributeError):
        cache = kernel._cache
        load, save, index = cache.load_overload, cache.save_overload, cache._cache_file._index_path

        def forgiving(use: Callable[..., Any]) -> Callable[..., Any]:
            def attempt(*arguments: Any) -> Any:
                try:
                    return use(*arguments)
                except (OSError, EOFError, pickle.UnpicklingError):
                    # It may name a file that still holds the code of an older source.
                    with suppress(OSError):
                        os.remove(index)

            return attempt

        cache.load_overload, cache.save_overload = forgiving(load), forgiving(save)
