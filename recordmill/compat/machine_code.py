"""Running code that numba has compiled earlier, without importing numba.

To import numba and load kernels from its own cache takes a tenth of the click log's time. Their
machine code needs only LLVM's linker and two of numba's C extensions. Where either direction is not
possible, the answer is empty, and the caller turns to numba's own cache.
"""

import builtins
import ctypes
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any


def numba_folders() -> list[str]:
    found = find_spec("numba")
    return list(found.submodule_search_locations or ()) if found else []


@cache
def numba_release() -> str:
    with suppress(OSError, IndexError):
        return Path(numba_folders()[0], "_version.py").read_text()
    return import_module("numba").__version__


def export(dispatcher: Any, signature: tuple[Any, ...]) -> bytes:
    """The machine code of a function that is compiled for `signature`, and how to enter it."""
    with suppress(AttributeError, KeyError, TypeError):
        compiled = dispatcher.overloads[signature]
        library, described = compiled.library, compiled.fndesc
        if library.has_dynamic_globals or compiled.environment.consts:
            return b""  # it refers to objects of this process
        parts = [*library._final_module.functions, *library._final_module.global_variables]
        imports = [each.name for each in parts if each.is_declaration]
        return pickle.dumps(
            (
                library._get_compiled_object(),
                described.llvm_cpython_wrapper_name,
                described.env_name,
                [name for name in imports if not name.startswith("llvm.")],
            )
        )
    return b""


def link(exported: bytes, name: str) -> Callable[..., Any] | None:
    """The exported function. It trusts that its arguments have the types it was compiled for."""
    if not exported:
        return None
    with suppress(ImportError, AttributeError, TypeError):
        import llvmlite.binding as llvm

        code, entry, environment_name, imports = pickle.loads(exported)
        # An engine of its own, since kernels from different processes may use the same names.
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        for symbol in imports:
            if address := runtime_symbols().get(symbol):
                llvm.add_symbol(symbol, address)
            elif not llvm.address_of_symbol(symbol):
                return None  # LLVM would end the process
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        functions = extension("_dynfunc")
        environment = functions.Environment({})
        start = engine.get_function_address(entry)
        if start and (place := engine.get_global_value_address(environment_name)):
            ctypes.c_void_p.from_address(place).value = id(environment)
            return functions.make_function(builtins, name, "", start, environment, (engine,))
    return None


@cache
def runtime_symbols() -> dict[str, int]:
    """The names that numba gives to its compiled code, at the addresses that it gives them."""
    helpers = extension("_helperlib").c_helpers | extension("_dynfunc").c_helpers
    classes = {name: each for name, each in vars(builtins).items() if isinstance(each, type)}
    return {
        "_Py_NoneStruct": id(None),
        **{f"numba_{name}": address for name, address in helpers.items()},
        **{f"PyExc_{name}": id(each) for name, each in classes.items()},
    }


@cache
def extension(name: str) -> Any:
    """One of numba's C extensions. A later import of numba finds no trace of this."""
    whole_name = f"numba.{name}"
    if "numba" in sys.modules or not (found := PathFinder.find_spec(whole_name, numba_folders())):
        return import_module(whole_name)
    module = module_from_spec(found)
    assert found.loader
    found.loader.exec_module(module)
    sys.modules.pop(whole_name, None)
    return module
