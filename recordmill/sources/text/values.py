"""A column of cells as values of one type, with a status for each cell."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from recordmill.core.cells import Cells
from recordmill.core.passing import Wide
from recordmill.core.ragged import (
    binary_array,
    bytes_of,
    list_array,
    number_array,
    numbers_of,
    offsets_of,
    scratch,
)
from recordmill.kernels.numbers import FRACTION, INVALID, MISSING, NO_MARK, OK, ROUNDED
from recordmill.schemas.feature import FALSE_WORDS, TRUE_WORDS, Feature
from recordmill.schemas.source_options import SourceOptions
from recordmill.sources.text.cell_kernels import SHORT_TEXT, gather_text, parse_numbers

NO_INTS, NO_FLOATS = np.empty(0, np.int64), np.empty(0, np.float32)


class Values(NamedTuple):
    """A row is null unless its status is OK or ROUNDED."""

    array: pa.Array
    statuses: np.ndarray


def marks_of(options: SourceOptions, separator: str | None = None) -> tuple[int, int, int]:
    """The list separator, decimal point and thousands mark as bytes. The first takes priority."""
    point = options.decimal or ("," if options.thousands == "." else ".")
    point = "." if point == separator else point
    group = None if options.thousands in (separator, point) else options.thousands
    return (
        ord(separator) if separator else NO_MARK,
        ord(point),
        ord(group) if group else NO_MARK,
    )


def single_values(cells: Cells, feature: Feature, options: SourceOptions) -> Values:
    if feature.type == "bytes":
        return texts(cells)
    if feature.type in ("int64", "float"):
        return numbers(cells, feature.type == "float", marks_of(options), isinstance(feature, Wide))
    as_numbers = numbers(cells, False, marks_of(options))
    if feature.type == "timestamp":
        return timestamps(cells, as_numbers, feature, options)
    array = booleans(texts(cells).array.view(pa.large_string()))
    is_valid, is_missing = np.asarray(array.is_valid()), as_numbers.statuses == MISSING
    return Values(array, np.where(is_valid, OK, np.where(is_missing, MISSING, INVALID)))


def list_values(cells: Cells, feature: Feature, options: SourceOptions) -> Values:
    separator = feature.separator or ","
    if feature.type in ("int64", "float"):
        marks = marks_of(options, separator)
        return numbers(cells, feature.type == "float", marks, isinstance(feature, Wide))
    whole = texts(cells)
    pieces, offsets, is_sound = split_texts(whole.array, separator, feature)
    if feature.type == "bytes":
        items = Values(pieces, np.zeros(len(pieces), np.uint8))
    else:
        items = single_values(Cells.of(pieces), feature, options)
    faulty_before = np.concatenate([[0], np.cumsum(items.statuses > ROUNDED)])
    is_sound &= np.diff(faulty_before[offsets]) == 0
    statuses = np.where(is_sound, whole.statuses, INVALID)
    statuses[statuses == MISSING] = OK
    return Values(list_array(items.array, offsets, statuses == OK), statuses)


def split_texts(
    whole: pa.Array, separator: str, feature: Feature
) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """The items of all cells, where each cell's begin, and which cells are well formed."""
    if (bytes_of(whole)[: offsets_of(whole)[-1]] == ord("[")).any():
        from recordmill.sources.text.printed_lists import split_lists

        return split_lists(Cells.of(whole), separator, feature.type)
    import pyarrow.compute as pc

    pieces = pc.split_pattern(whole, separator.encode())
    return pieces.values, pieces.offsets.to_numpy().astype(np.int64), np.ones(len(whole), bool)


def numbers(
    cells: Cells, as_float: bool, marks: tuple[int, int, int], is_wide: bool = False
) -> Values:
    is_list = marks[0] != NO_MARK
    # A value and its separator take two bytes or more.
    room = len(cells) + 1 + (size_of(cells) // 2 if is_list else 0)
    values = scratch(room, np.float64 if is_wide else np.float32 if as_float else np.int64)
    ints, floats = (NO_INTS, values) if as_float else (values, NO_FLOATS)
    offsets = scratch(len(cells) + 1, np.int64) if is_list else NO_INTS
    statuses = np.empty(len(cells), np.uint8)
    parse_numbers(cells.data, cells.starts, cells.stops, marks, ints, floats, offsets, statuses)
    present = statuses <= ROUNDED
    if is_list:
        return Values(list_array(number_array(values[: offsets[-1]]), offsets, present), statuses)
    return Values(number_array(values[: len(cells)], present), statuses)


def texts(cells: Cells) -> Values:
    text = scratch((size := size_of(cells)) + SHORT_TEXT, np.uint8)
    offsets = scratch(len(cells) + 1, np.int64)
    statuses = np.empty(len(cells), np.uint8)
    gather_text(cells.data, cells.starts, cells.stops, cells.quoted, text, offsets, statuses)
    return Values(binary_array(text[:size], offsets, statuses == OK), statuses)


def is_listed(cells: Cells, words: list[str]) -> np.ndarray:
    import pyarrow.compute as pc

    found = pc.ascii_trim_whitespace(texts(cells).array.view(pa.large_string()))
    return np.asarray(pc.is_in(found, pa.array(words, pa.large_string())))


def size_of(cells: Cells) -> int:
    return int((cells.stops - cells.starts).sum())


def booleans(words: pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    known = pa.array(FALSE_WORDS + TRUE_WORDS, pa.large_string())
    found = pc.index_in(pc.ascii_lower(pc.ascii_trim_whitespace(words)), known)
    return pc.greater_equal(found, len(FALSE_WORDS)).cast(pa.int64())


def timestamps(cells: Cells, wholes: Values, feature: Feature, options: SourceOptions) -> Values:
    """`wholes` are the cells as integers, which with no unit and no format are kept as they are."""
    if not (feature.format or feature.unit) and wholes.statuses.max(initial=0) <= MISSING:
        return wholes
    from recordmill.sources.text import times

    ticks, statuses = numbers_of(wholes.array).copy(), wholes.statuses
    if feature.format:
        statuses = np.where(statuses == MISSING, MISSING, INVALID)
    elif feature.unit or (statuses == FRACTION).any():
        ticks, statuses = times.read_seconds(cells, marks_of(options), feature.unit)
    if len(rows := np.flatnonzero(statuses == INVALID)):
        words = texts(cells.take(rows)).array.view(pa.large_string())
        ticks[rows], statuses[rows] = times.read_dates(words, feature.format, feature.unit)
    return Values(number_array(ticks, statuses == OK), statuses)
