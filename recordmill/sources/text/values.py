"""A column of cells as values of one type, with a status for each cell."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from recordmill.core.cells import Cells
from recordmill.core.ragged import binary_array, list_array, number_array, scratch
from recordmill.kernels.numbers import INVALID, MISSING, NO_MARK, OK, ROUNDED
from recordmill.schemas.errors import UsageError, show
from recordmill.schemas.feature import FALSE_WORDS, TRUE_WORDS, Feature
from recordmill.schemas.source_options import SourceOptions
from recordmill.sources.text.cell_kernels import gather_text, parse_numbers

NO_INTS, NO_FLOATS = np.empty(0, np.int64), np.empty(0, np.float32)
UTC_OFFSET = r"[T ]\d.*[-+Z]"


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
        return numbers(cells, feature.type == "float", marks_of(options))
    as_numbers = numbers(cells, False, marks_of(options))
    takes_numbers = feature.type == "timestamp" and not feature.format
    if takes_numbers and as_numbers.statuses.max(initial=0) <= MISSING:
        return as_numbers
    words = texts(cells).array.view(pa.large_string())
    array = booleans(words) if feature.type == "bool" else timestamps(words, feature.format)
    if takes_numbers:
        array = as_numbers.array.fill_null(array)
    is_valid, is_missing = np.asarray(array.is_valid()), as_numbers.statuses == MISSING
    return Values(array, np.where(is_valid, OK, np.where(is_missing, MISSING, INVALID)))


def list_values(cells: Cells, feature: Feature, options: SourceOptions) -> Values:
    separator = feature.separator or ","
    if feature.type in ("int64", "float"):
        return numbers(cells, feature.type == "float", marks_of(options, separator))
    import pyarrow.compute as pc

    whole = texts(cells)
    pieces = pc.split_pattern(whole.array, separator.encode())
    offsets = pieces.offsets.to_numpy().astype(np.int64)
    if feature.type == "bytes":
        items = Values(pieces.values, np.zeros(len(pieces.values), np.uint8))
    else:
        items = single_values(Cells.of(pieces.values), feature, options)
    faulty_before = np.concatenate([[0], np.cumsum(items.statuses > ROUNDED)])
    statuses = np.where(np.diff(faulty_before[offsets]) > 0, INVALID, whole.statuses)
    statuses[statuses == MISSING] = OK
    return Values(list_array(items.array, offsets, statuses == OK), statuses)


def numbers(cells: Cells, as_float: bool, marks: tuple[int, int, int]) -> Values:
    is_list = marks[0] != NO_MARK
    # A value and its separator take two bytes or more.
    room = len(cells) + 1 + (size_of(cells) // 2 if is_list else 0)
    values = scratch(room, np.float32 if as_float else np.int64)
    ints, floats = (NO_INTS, values) if as_float else (values, NO_FLOATS)
    offsets = scratch(len(cells) + 1, np.int64) if is_list else NO_INTS
    statuses = np.empty(len(cells), np.uint8)
    parse_numbers(cells.data, cells.starts, cells.stops, marks, ints, floats, offsets, statuses)
    present = statuses <= ROUNDED
    if is_list:
        return Values(list_array(number_array(values[: offsets[-1]]), offsets, present), statuses)
    return Values(number_array(values[: len(cells)], present), statuses)


def texts(cells: Cells) -> Values:
    text = scratch(size_of(cells), np.uint8)
    offsets = scratch(len(cells) + 1, np.int64)
    statuses = np.empty(len(cells), np.uint8)
    gather_text(cells.data, cells.starts, cells.stops, cells.quoted, text, offsets, statuses)
    return Values(binary_array(text, offsets, statuses == OK), statuses)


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


def timestamps(words: pa.Array, layout: str | None) -> pa.Array:
    """By pandas, since Arrow's strptime takes 30 February for a day in March."""
    import pandas as pd

    series = words.to_pandas().astype("string").str.strip()
    series = series.mask(series.isin(["now", "today"]))  # pandas would read the clock
    # pandas 2 gives a time with no offset that of an earlier one, so the two are read apart.
    has_offset = series.str.contains(UTC_OFFSET, na=False).to_numpy(bool)
    seconds = np.empty(len(series), "datetime64[s]")
    for some in (has_offset, ~has_offset):
        try:
            read = pd.to_datetime(
                series[some], format=layout or "ISO8601", errors="coerce", utc=True
            )
        except (ValueError, re.error) as error:
            raise UsageError(f"{show(layout or '')} is not a strptime format: {error}.") from None
        seconds[some] = read.dt.tz_localize(None).to_numpy().astype("datetime64[s]")
    return number_array(seconds.view(np.int64), ~np.isnat(seconds))
