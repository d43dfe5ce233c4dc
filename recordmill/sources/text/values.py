"""A column of cells as values of one type, with a status for each cell."""

from collections.abc import Sequence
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
from recordmill.sources.text import number_kernels as kernels
from recordmill.sources.text.cell_kernels import SHORT_TEXT, gather_text

LONGEST_NOTED = 1 << 20  # a list of more bytes is read singly


class Values(NamedTuple):
    """A row is null unless its status is OK or ROUNDED."""

    array: pa.Array
    statuses: np.ndarray
    is_odd: bool = True  # a number was read carefully: only such a one can be too small to store


class NumberCells(NamedTuple):
    cells: Cells
    as_float: bool
    marks: tuple[int, int, int]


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
    return number_columns([NumberCells(cells, as_float, marks)], is_wide)[0]


def bound_type(cells: Cells) -> type[np.signedinteger]:
    return np.int32 if len(cells.data) < 2**31 else np.int64


def interleaved(columns: Sequence[Cells]) -> Cells:
    """The cells of columns of one buffer, row by row."""
    first = columns[0]
    if len(columns) == 1:
        return first

    def joined(bounds: list[np.ndarray]) -> np.ndarray:
        held = [np.ascontiguousarray(each, bound_type(first)) for each in bounds]
        out = scratch(len(first) * len(held), bound_type(first))
        addresses = np.array([each.ctypes.data for each in held], np.int64)
        kernels.interleave(addresses, out.reshape(len(first), len(held)))
        return out

    starts = joined([each.starts for each in columns])
    stops = joined([each.stops for each in columns])
    return Cells(first.data, starts, stops, first.quoted)


def number_columns(columns: Sequence[NumberCells], is_wide: bool) -> list[Values]:
    """Read columns of one buffer together, which is quickest if they are of the same rows."""
    first, rows = columns[0].cells, max(min(len(each.cells) for each in columns), 1)
    bound, floats = bound_type(first), np.float64 if is_wide else np.float32
    entries, held, longest = [], [], 0
    for cells, as_float, marks in columns:
        is_list, count = marks[0] != NO_MARK, len(cells)
        size = size_of(cells) if is_list else 0
        room = count + 1 + size // 2  # a value and its separator take two bytes or more
        starts, stops = (np.ascontiguousarray(each, bound) for each in (cells.starts, cells.stops))
        values = scratch(room, floats if as_float else np.int64)
        offsets = scratch(count + 1, np.int64) if is_list else np.empty(1, np.int64)
        offsets[0], longest = 0, max(longest, size)
        held.append(arrays := (starts, stops, values, offsets, np.zeros(count, np.uint8)))
        step, rooms = -(-kernels.BLOCK_ROWS * count // rows), (0, room) if as_float else (room, 0)
        entries.append([count, step, *marks, *rooms, 0, *(each.ctypes.data for each in arrays)])
    table, blocks = np.array(entries, np.int64), -(-rows // kernels.BLOCK_ROWS)
    places = scratch(2 * (min(longest, LONGEST_NOTED) + kernels.NOTED_ITEMS), bound).reshape(2, -1)
    kernels.parse_numbers(first.data, table, blocks, np.empty(0, floats), places)
    found = []
    for entry, (_, _, values, offsets, statuses) in zip(table.tolist(), held, strict=True):
        present = statuses <= ROUNDED
        if entry[kernels.SEPARATOR] == NO_MARK:
            array = number_array(values[: len(statuses)], present)
        else:
            array = list_array(number_array(values[: offsets[-1]]), offsets, present)
        found.append(Values(array, statuses, bool(entry[kernels.IS_ODD])))
    return found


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
