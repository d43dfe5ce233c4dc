"""Two undocumented ways to make kernels quicker. Without either, they give the same results."""

from contextlib import suppress
from typing import Any


def without_reference_counts() -> dict[str, bool]:
    """Options for `njit` under which arrays are not counted as they are passed to helpers.

    This saves 10 to 20% of the click log's time. Code compiled this way cannot allocate.
    """
    with suppress(ImportError, AttributeError):
        from numba.core.cpu import CPUTargetOptions

        if CPUTargetOptions._nrt:
            return {"_nrt": False}
    return {}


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
