"""Stand-ins for numba's objects, so that numba is imported only when a kernel must be compiled."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from importlib import import_module
from types import CellType, CodeType, FunctionType
from typing import Any


class Deferred:
    """Stands for what `make` returns. In compiled code it is replaced by that."""

    def __init__(self, make: Callable[[], Any], function: Any = None) -> None:
        self.make, self.function = make, function  # the Python function that it compiles, if any

    @cached_property
    def real(self) -> Any:
        return self.make()

    def __bool__(self) -> bool:
        return bool(self.real)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "real":
            raise AttributeError(name)
        return getattr(self.real, name)


types: Any = Deferred(partial(import_module, "numba.core.types"))
cgutils: Any = Deferred(partial(import_module, "numba.core.cgutils"))


def intrinsic(function: Callable[..., Any]) -> Any:
    """As numba's decorator of this name."""
    return Deferred(
        lambda: import_module("numba.extending").intrinsic(with_real_objects(function)), function
    )


def with_real_objects(function: Any) -> Any:
    """A copy of a function that sees the real object wherever it names a stand-in."""
    scope = function.__globals__
    used = {name: real(scope[name]) for name in names_in(function.__code__) if name in scope}
    cells = tuple(CellType(real(cell.cell_contents)) for cell in function.__closure__ or ())
    return FunctionType(function.__code__, scope | used, None, function.__defaults__, cells)


def real(value: Any) -> Any:
    return value.real if isinstance(value, Deferred) else value


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)
