"""All that is compiled into a kernel, as plain values that are equal from one process to the next.

It is taken from the loaded objects, since an upgrade may have replaced their files meanwhile.
"""

import sys
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from recordmill.kernels.deferred import Deferred, names_in

LIBRARIES = {"numpy", "numba", "llvmlite", *sys.stdlib_module_names}  # their versions are enough
PLAIN = {int, float, str, bytes, type(None)}


def fingerprint(value: Any, seen: dict[Any, int], names: tuple[str, ...] = ()) -> Any:
    """A value with all that it refers to. Of a module, only the attributes among `names` count."""
    if type(value) in PLAIN:
        return value
    if isinstance(value, Deferred):
        return fingerprint(value.function or value.make, seen)
    if isinstance(value, ModuleType):
        if is_library(value.__name__) or (value, names) in seen:
            return value.__name__
        seen[value, names] = len(seen)
        return named_in(vars(value), names, seen)
    if isinstance(value, FunctionType | type):
        if is_library(value.__module__ or ""):
            return value.__module__, value.__qualname__
        if value in seen:
            return seen[value]
        seen[value] = len(seen)
        return of_class(value, seen) if isinstance(value, type) else of_function(value, seen)
    if isinstance(value, CodeType):
        constants = [
            each if type(each) in PLAIN else fingerprint(each, seen) for each in value.co_consts
        ]
        return value.co_code.hex(), value.co_names, value.co_varnames, constants
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, tuple | list):
        return getattr(value, "_fields", ()), [fingerprint(each, seen, names) for each in value]
    if isinstance(value, partial):
        return fingerprint((value.func, value.args, *value.keywords.items()), seen)
    if isinstance(value, staticmethod | classmethod | property):
        return fingerprint(value.fget if isinstance(value, property) else value.__func__, seen)
    return sorted(map(repr, value)) if isinstance(value, set | frozenset) else value


def of_function(function: FunctionType, seen: dict[Any, int]) -> Any:
    names = tuple(dict.fromkeys(names_in(function.__code__)))
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    own = fingerprint((function.__code__, function.__defaults__, enclosed), seen, names)
    return own, named_in(function.__globals__, names, seen)


def of_class(kind: type, seen: dict[Any, int]) -> Any:
    members = vars(kind)
    names = tuple(name for name in members if callable(members[name]) or not name.startswith("__"))
    return fingerprint(kind.__bases__, seen), named_in(members, names, seen)


def named_in(scope: Any, names: tuple[str, ...], seen: dict[Any, int]) -> Any:
    return [(name, fingerprint(scope[name], seen, names)) for name in names if name in scope]


def is_library(module: str) -> bool:
    return module.partition(".")[0] in LIBRARIES
