"""Typed Arrow columns to the features of a spec, with a reason for each value that does not fit.

Whatever has no exact conversion of its own is read from the value's text, as a CSV cell is.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from recordmill.core.cells import Cells
from recordmill.core.checks import default_scalar
from recordmill.core.columns import depth_of
from recordmill.core.ledger import Fault
from recordmill.core.passing import Wide, as_wide_as
from recordmill.core.ragged import (
    binary_array,
    bytes_of,
    list_array,
    nulled,
    number_array,
    offsets_in,
    presence,
    view,
)
from recordmill.kernels.numbers import MISSING, OK
from recordmill.schemas.feature import TICKS_A_SECOND as TICKS_A_SECOND
from recordmill.schemas.feature import Feature
from recordmill.schemas.source_options import SourceOptions
from recordmill.sources.narrowing import Losses, measure_numbers
from recordmill.sources.tensors import flat_tensors
from recordmill.sources.text.features import Parsed, packed, parse_feature
from recordmill.sources.text.reasons import explain_time
from recordmill.sources.text.values import Values

# Gives the named column, for a feature, inside exactly `list_levels(feature)` large_lists,
# or for a shape inside any number.
ColumnReader = Callable[[str, Feature], Parsed]
TEXT = pa.large_binary()
EXACT_IN_FLOAT32 = 2**24
GAP = (
    "the list has a gap (a null, or an item that lacks the field). To fill it, declare a default "
    "that is a single value, or a fill."
)


def conform(
    read: ColumnReader, features: Mapping[str, Feature], options: SourceOptions
) -> dict[str, Parsed]:
    return {name: feature_from(read, name, each, options) for name, each in features.items()}


def feature_from(read: ColumnReader, name: str, feature: Feature, options: SourceOptions) -> Parsed:
    sources = feature.input_columns(name)
    parts = [typed(source, read(source, feature), feature, options) for source in sources]
    return joined_parts(name, feature, parts)


def typed(source: str, given: Parsed, feature: Feature, options: SourceOptions) -> Parsed:
    """One of a feature's input columns, in the feature's type."""
    if feature.shape and depth_of(given.column.type) > 1:
        column, misfits = flat_tensors(source, given.column, feature.shape)
        given = Parsed(column, [*given.faults, misfits])
    part = lists_from(source, given.column, single_of(feature), feature, options)
    return part._replace(faults=[*given.faults, *part.faults])


def single_of(feature: Feature) -> Feature:
    """How one value of the feature is read."""
    missing = None if feature.missing is None else tuple(feature.missing)
    single = single_feature(feature.type, feature.format, feature.unit, missing, feature.separator)
    return as_wide_as(single, feature)


@lru_cache(maxsize=256)
def single_feature(*values: Any) -> Feature:
    """Checking a new feature takes longer than converting a short column."""
    keys = "type", "format", "unit", "missing", "separator"
    return Feature(**dict(zip(keys, values, strict=True)))


def joined_parts(name: str, feature: Feature, parts: Sequence[Parsed]) -> Parsed:
    if not feature.columns:
        return parts[0]
    column, gaps, _ = packed_columns(name, feature, [part.column for part in parts])
    faults = [fault for part in parts for fault in part.faults]
    return Parsed(column, [*faults, *gaps], sum((part.losses for part in parts), Losses()))


def packed_columns(name: str, feature: Feature, columns: Sequence[pa.Array]) -> Parsed:
    order = np.arange(len(columns) * len(columns[0])).reshape(len(columns), -1).T.ravel()
    values = pa.concat_arrays(columns).take(order)
    return Parsed(*packed(name, feature, Values(values, np.where(presence(values), OK, MISSING))))


def list_levels(feature: Feature) -> int:
    """How many levels of list the feature's input has."""
    return 0 if feature.separator or feature.columns else feature.repeated + feature.sequence


def lists_from(
    source: str, column: pa.Array, single: Feature, feature: Feature, options: SourceOptions
) -> Parsed:
    if not depth_of(column.type):
        return values_from(source, column, single, options)
    offsets, present = offsets_in(column), presence(column)
    items, faults, losses = lists_from(source, column.flatten(), single, feature, options)
    if items.null_count and not depth_of(items.type):
        if feature.fill is not None:
            items = items.fill_null(pa.scalar(feature.fill, items.type))
        elif feature.default is None or isinstance(feature.default, list):
            gaps = np.diff(np.concatenate([[0], np.cumsum(~presence(items))])[offsets])
            # A list of nothing but gaps is a missing value.
            is_void = (gaps > 0) & (gaps == np.diff(offsets))
            present = present & ~is_void
            is_fault = ~presence(items) & np.repeat(~is_void, np.diff(offsets))
            faults = [*faults, Fault(np.flatnonzero(is_fault), source, lambda _: GAP)]
            items = pa.Array.from_buffers(items.type, len(items), [None, *items.buffers()[1:]],
                                          offset=items.offset)  # fmt: skip
        else:
            items = items.fill_null(default_scalar(feature))
    faults = [fault.in_lists(offsets) for fault in faults if len(fault.rows)]
    return Parsed(list_array(items, offsets, present), faults, losses)


def values_from(source: str, values: pa.Array, feature: Feature, options: SourceOptions) -> Parsed:
    words = [*options.missing, *(feature.missing or ())]
    if words:
        values = nulled(values, is_among(values, words))
    kind = values.type
    if not feature.separator:
        if feature.type == "bytes":
            return Parsed(as_text(values))
        if is_moment(kind) and feature.type == "timestamp":
            return times_from(source, values, feature)
        if pa.types.is_temporal(kind) and feature.type != "timestamp":
            values = values.view(pa.int64() if kind.bit_width == 64 else pa.int32())
        if pa.types.is_boolean(kind) and feature.type != "timestamp":
            values = values.cast(pa.int64())
            if feature.type == "bool":
                return Parsed(values)
        is_number = pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
        if is_number and isinstance(feature, Wide):
            return Parsed(values.cast(pa.float64(), safe=False))
        if is_number and feature.type in ("int64", "float"):
            return (floats_from if feature.type == "float" else integers_from)(source, values)
    if not is_text(kind):  # the marks of the input's text are not those that Arrow prints
        options = options.model_copy(update={"decimal": None, "thousands": None})
    parsed = parse_feature(source, feature, [Cells.of(as_text(values))], options)
    if feature.separator:
        return parsed._replace(column=nulled(parsed.column, ~presence(values)))
    return parsed


def is_among(values: pa.Array, words: Sequence[str]) -> np.ndarray:
    import pyarrow.compute as pc

    return np.asarray(pc.is_in(as_text(values), pa.array(words, TEXT)))


def is_moment(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def is_text(kind: pa.DataType) -> bool:
    return "binary" in str(kind) or "string" in str(kind)


def numbers_in(values: pa.Array) -> np.ndarray:
    """The values of a column of integers or floats, with 0 for a null."""
    letter = "f" if pa.types.is_floating(values.type) else str(values.type)[0]
    numbers = view(values, 1, f"{letter}{values.type.byte_width}")
    if not values.null_count:
        return numbers
    # `np.where` branches on each value, which is slow where nulls come at random.
    return (numbers.view(f"u{numbers.itemsize}") * presence(values)).view(numbers.dtype)


def is_whole(numbers: np.ndarray) -> np.ndarray:
    """Which floats are integers that int64 holds."""
    with np.errstate(invalid="ignore", over="ignore"):
        return (np.floor(numbers) == numbers) & (np.abs(numbers, dtype=np.float64) < 2.0**63)


def integers_from(source: str, values: pa.Array) -> Parsed:
    if values.type == pa.int64():
        return Parsed(values)
    numbers, present = numbers_in(values), presence(values)
    if numbers.dtype.kind != "f" and numbers.itemsize < 8:
        return Parsed(number_array(numbers.astype(np.int64), present))
    if numbers.dtype.kind == "f":
        present = present & ~np.isnan(numbers)
        fits = is_whole(numbers)
    else:
        fits = numbers <= np.iinfo(np.int64).max

    def reason(row: int) -> str:
        if abs(float(numbers[row])) >= 2**63:
            return f"{numbers[row]} is too large for int64. To keep it, declare type: bytes."
        return f"{numbers[row]!s} is not a whole number. To keep it, declare type: float."

    column = number_array(np.where(fits, numbers, 0).astype(np.int64), present)
    return Parsed(column, [Fault(np.flatnonzero(present & ~fits), source, reason)])


def floats_from(source: str, values: pa.Array) -> Parsed:
    if values.type == pa.float32():
        return Parsed(values)
    numbers = numbers_in(values)
    with np.errstate(over="ignore", invalid="ignore"):
        narrow = numbers.astype(np.float32)
        large = np.flatnonzero(np.abs(narrow) >= EXACT_IN_FLOAT32)
        before, after = numbers[large], narrow[large]
        rounded = int((is_whole(before) & (after.astype(before.dtype) != before)).sum())

    def reason(row: int) -> str:
        return f"{numbers[row]} is too large for float32. To keep it, declare type: bytes."

    losses = Losses(rounded, (measure_numbers(source, numbers, narrow),))
    too_large = Fault(large[np.isinf(after) & ~np.isinf(before)], source, reason)
    return Parsed(number_array(narrow, presence(values)), [too_large], losses)


def times_from(source: str, moments: pa.Array, feature: Feature) -> Parsed:
    from recordmill.sources.text.times import change_unit

    if pa.types.is_date(moments.type):
        moments = moments.cast(pa.timestamp("ms"))
    own, unit = numbers_in(moments.view(pa.int64())), moments.type.unit
    ticks, fits = change_unit(own, unit, feature.unit or "s")

    def reason(row: int) -> str:
        return explain_time(str(np.datetime64(int(own[row]), unit)).encode(), True, feature)

    too_far = Fault(np.flatnonzero(~fits), source, reason)
    return Parsed(number_array(ticks, presence(moments)), [too_far])


def as_text(values: pa.Array) -> pa.Array:
    """A whole number is its decimal digits whatever its type, and a time is in UTC."""
    kind = values.type
    if kind == TEXT:
        return values
    if kind in (pa.string(), pa.binary()):  # a cast would import pyarrow.compute, which is slow
        offsets = view(values, 1, np.int32, extra=1).astype(np.int64)
        return binary_array(bytes_of(values), offsets, presence(values))
    if kind == pa.large_string():
        return values.view(TEXT)
    if pa.types.is_floating(kind):
        import pyarrow.compute as pc

        numbers = numbers_in(values)
        whole = is_whole(numbers) & presence(values)
        digits = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.large_string())
        values = pc.if_else(whole, digits, values.cast(pa.large_string()))
    elif pa.types.is_timestamp(kind):
        values = values.view(pa.timestamp(kind.unit))
    return (values if is_text(values.type) else values.cast(pa.large_string())).cast(TEXT)


def wrapped(values: pa.Array, levels: int) -> pa.Array:
    """Each value as a list of one, so many times over. A null stays a null."""
    for _ in range(levels):
        present = presence(values)
        offsets = np.concatenate([[0], np.cumsum(present, dtype=np.int64)])
        values = list_array(values.drop_null() if values.null_count else values, offsets, present)
    return values


def deepened(column: pa.Array, levels: int) -> pa.Array:
    """Make each innermost value a list of one, so many times over."""
    if levels <= 0 or not depth_of(column.type):
        return wrapped(column, levels)
    return list_array(wrapped(column.flatten(), levels), offsets_in(column), presence(column))


def too_deep(depth: int) -> str:
    """Why a list does not fit a feature that has `depth` levels of list."""
    return [
        "this is a list, not one value. To keep it, declare repeated: true and no separator.",
        "this is a list of lists. To keep it, declare both repeated: true and sequence: true, "
        "or a shape.",
        "lists are nested three deep here, and a record holds two. Leave it out with --exclude, "
        "or declare a shape.",
    ][min(depth, 2)]
