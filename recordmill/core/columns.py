"""How features are held in Arrow.

A feature is a column of int64, float32 or large_binary: plain for one value a row, in a
large_list for several, and in two large_lists for a feature list with several values a step.
A null row is a missing value. Lists hold no null values, though a step may be null.
Windows share their values instead: see `sharing.py`. Between steps, floats are float64.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from recordmill.core.passing import Wide
from recordmill.schemas.errors import UsageError, show
from recordmill.schemas.feature import Feature, StoredType

ARROW_TYPES: dict[StoredType, pa.DataType] = {
    "int64": pa.int64(),
    "float": pa.float32(),
    "bytes": pa.large_binary(),
}
PLAIN_TYPES = {kind.id: name for name, kind in ARROW_TYPES.items()}
# From this many columns on, a batch costs more for their number than for their values.
MANY_COLUMNS = 256


def is_plain(kind: pa.DataType) -> bool:
    """Whether it holds one value a row, of a type that is written as it is."""
    return kind.id in PLAIN_TYPES


def value_type(feature: Feature) -> pa.DataType:
    return pa.float64() if isinstance(feature, Wide) else ARROW_TYPES[feature.stored_type]


def arrow_type(feature: Feature) -> pa.DataType:
    kind = value_type(feature)
    if feature.sequence and feature.repeated:
        return pa.large_list(pa.large_list(kind))
    return pa.large_list(kind) if feature.is_list else kind


def is_list(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_large_list(kind) or pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind)
    )


def is_view(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind))


def depth_of(kind: pa.DataType) -> int:
    return 1 + depth_of(kind.value_type) if is_list(kind) else 0


def stored_type(kind: pa.DataType) -> StoredType | None:
    """The type that values of an Arrow type are written as, if there is one."""
    if is_list(kind):
        return stored_type(kind.value_type)
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return "int64"
    if pa.types.is_floating(kind):
        return "float"
    texts = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
    return "bytes" if kind in texts else None


def canonical(name: str, column: pa.Array, is_wide: bool = False) -> pa.Array:
    """Cast a column made by a user's step to the layout that this module describes."""
    if is_plain(column.type) and not is_wide:
        return column
    stored = stored_type(column.type)
    if stored is None or depth_of(column.type) > 2:
        raise UsageError(
            f"column {show(name)} has type {column.type}, which a record cannot hold. "
            "Make it integers, floats or bytes, or lists of those."
        )
    kind = pa.float64() if is_wide and stored == "float" else ARROW_TYPES[stored]
    for _ in range(depth_of(column.type)):
        kind = pa.large_list(kind)
    if column.type == kind:
        return column
    try:
        cast = column.cast(kind)
    except pa.ArrowInvalid as error:
        raise UsageError(f"column {show(name)} does not fit {stored}: {error}") from None
    infinities = infinities_in(cast) if stored == "float" and not is_wide else 0
    if infinities and infinities > infinities_in(column):
        raise UsageError(
            f"column {show(name)} holds a number too large for float32. "
            "Scale it down, or reject the row."
        )
    return cast


def infinities_in(column: pa.Array) -> int:
    while is_list(column.type):
        column = column.flatten()
    return int(np.isinf(column.to_numpy(zero_copy_only=False)).sum())


def column_index(names: Sequence[str], column: str) -> int | None:
    """The column of this name, or else the only one that differs from it in case or padding."""
    if column in names:
        return names.index(column)
    alike = [i for i, name in enumerate(names) if name.casefold() == column.strip().casefold()]
    return alike[0] if len(alike) == 1 else None
