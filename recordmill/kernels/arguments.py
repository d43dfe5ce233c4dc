"""Telling apart, without numba, the arguments for which numba compiles different code."""

from collections.abc import Hashable
from typing import Any

import numpy as np

C_ORDER, FORTRAN_ORDER, WRITEABLE = 0x1, 0x2, 0x400  # NumPy's flags
TELLING_FLAGS = C_ORDER | FORTRAN_ORDER | WRITEABLE
SCALARS = (bool, int, float, bytes, type(None), np.bool_, np.integer, np.floating)


def quick_key(arguments: tuple[Any, ...]) -> Hashable:
    """Arguments with equal keys have equal descriptions. This runs for every call of a kernel."""
    key: list[Any] = []
    for each in arguments:
        if (kind := type(each)) is int:
            key.append(each < 0x8000_0000_0000_0000)
        elif isinstance(each, np.ndarray):
            key.append((each.dtype, each.ndim, each.flags.num & TELLING_FLAGS))
        elif isinstance(each, tuple):
            key.append((kind, quick_key(each)))
        else:
            key.append(kind)
    return tuple(key)


def describe(value: Any) -> str:
    """Values with the same description have the same type in numba, in any process."""
    if isinstance(value, np.ndarray):
        order = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "A"
        return f"{value.dtype!r} {value.ndim} {order} {'writeable' * value.flags.writeable}"
    if isinstance(value, tuple):
        fields = getattr(value, "_fields", "")
        return f"{type(value).__name__}{fields}[{', '.join(map(describe, value))}]"
    if not isinstance(value, SCALARS):
        raise TypeError(f"a kernel takes arrays, numbers and tuples, not {type(value).__name__}")
    return "uint64" if type(value) is int and value >= 2**63 else type(value).__name__
