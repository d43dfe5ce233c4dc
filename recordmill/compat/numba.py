"""Undocumented ways into numba's compiler. Without any of them, kernels give the same results.

Each applies to one function of ours, so that other users of numba in the process are not affected.
"""

import copy
from contextlib import suppress
from functools import cache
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


@cache
def without_machine_code() -> dict[str, Any]:
    """Options for `njit` under which a helper gets no machine code but that in its callers.

    This saves a tenth of the first run.
    """
    try:
        from numba.core.codegen import JITCodeLibrary
        from numba.core.compiler import Compiler
    except ImportError:
        return {}
    needed = ("_finalize_final_module", "_finalize_dynamic_globals", "_finalized")
    if not all(hasattr(JITCodeLibrary, name) for name in needed):
        return {}

    class Unlinked(JITCodeLibrary):
        def _finalize_final_module(self) -> None:
            self._finalize_dynamic_globals()
            self._finalized = True

    class HelperCompiler(Compiler):
        def compile_extra(self, function: Any) -> Any:
            codegen = copy.copy(self.state.targetctx.codegen())
            codegen.set_env = lambda *_: None  # which would write to the machine code's data
            self.state.library = Unlinked(codegen, function.__qualname__)
            return super().compile_extra(function)

    return {"pipeline_class": HelperCompiler}


def ignore_literals(helper: Any) -> None:
    """Compile a helper once for all integers, and not again for each constant that it is given.

    Once it is inlined, LLVM sees the constants anyway. This saves a tenth of the first run.
    """
    with suppress(ImportError, AttributeError):
        from numba.core.types.misc import unliteral

        usual = helper.get_call_template
        helper.get_call_template = lambda given, named: usual(tuple(map(unliteral, given)), named)
