"""Dates, and seconds since 1970, as a whole number of some unit. Nothing passes through a float."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from recordmill.core.cells import Cells
from recordmill.kernels.jit import helper, inline, kernel
from recordmill.kernels.machine import Bytes, cell_at, signed
from recordmill.kernels.numbers import (
    FRACTION,
    INT64_MAX,
    INVALID,
    MISSING,
    OK,
    POWERS,
    TOO_LARGE,
    U64,
    after_sign,
    is_missing_word,
    read_digits,
    scan_decimal,
    trimmed,
)
from recordmill.schemas.errors import UsageError, show
from recordmill.schemas.feature import LAST_SECOND, TICKS_A_SECOND

UTC_OFFSET = r"[T ]\d.*[-+Z]"
POINT = ord(".")


@helper
def parse_scaled(
    data: Bytes, at: int, stop: int, point: int, group: int, places: int
) -> tuple[int, int]:
    """Read a decimal times 10^places, rounded down. Return (value, status)."""
    at, negative = after_sign(data, at, stop)
    valid, digits, exponent, has_rest = scan_decimal(data, at, stop, point, group)
    if not valid or digits == 0:
        return 0, OK if valid else INVALID
    exponent += places
    limit = INT64_MAX + U64(negative)
    if exponent > 0:
        if exponent > 18 or digits > limit // POWERS[exponent]:
            return 0, TOO_LARGE
        digits *= POWERS[exponent]
    else:
        divisor = POWERS[min(-exponent, 19)]
        has_rest |= digits % divisor != 0
        digits = digits // divisor + U64(negative and has_rest)
    if digits > limit:
        return 0, TOO_LARGE
    return -signed(digits) if negative else signed(digits), OK


@inline
def is_like_month(data: Bytes, at: int, stop: int) -> bool:
    """Such as `2024.01`."""
    if stop - at != 7 or data[at + 4] != POINT:
        return False
    month, count = read_digits(data, at + 5, stop)
    return count == 2 and 1 <= month <= 12 and 1800 <= read_digits(data, at, stop)[0] < 2200


@kernel
def parse_seconds(
    data: Bytes,
    starts: np.ndarray,
    stops: np.ndarray,
    marks: tuple[int, int, int],
    places: int,
    doubts_months: bool,
    ticks: np.ndarray,
    statuses: np.ndarray,
) -> None:
    """Fill `ticks` and `statuses`. A cell that may be a month has the status FRACTION."""
    _, point, group = marks
    for row in range(len(statuses)):
        at, stop = cell_at(data, starts, stops, row)
        at, stop = trimmed(data, at, stop)
        ticks[row], statuses[row] = parse_scaled(data, at, stop, point, group, places)
        if is_missing_word(data, at, stop):
            statuses[row] = MISSING
        elif doubts_months and is_like_month(data, at, stop):
            statuses[row] = FRACTION


def read_seconds(
    cells: Cells, marks: tuple[int, int, int], unit: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """Numbers of seconds in `unit`, and a status for each cell."""
    ticks, statuses = np.empty(len(cells), np.int64), np.empty(len(cells), np.uint8)
    rate = TICKS_A_SECOND[unit or "s"]
    places = len(str(rate)) - 1
    parse_seconds(cells.data, cells.starts, cells.stops, marks, places, not unit, ticks, statuses)
    if unit:  # a column that is in a finer unit already must not be multiplied again
        statuses[(statuses == OK) & (np.abs(ticks // rate) >= LAST_SECOND)] = TOO_LARGE
    return ticks, statuses


def change_unit(ticks: np.ndarray, old: str, new: str) -> tuple[np.ndarray, np.ndarray]:
    """The times in the `new` unit, rounded down, and which of them int64 holds."""
    if TICKS_A_SECOND[new] <= TICKS_A_SECOND[old]:
        return ticks // (TICKS_A_SECOND[old] // TICKS_A_SECOND[new]), np.ones(len(ticks), bool)
    factor = TICKS_A_SECOND[new] // TICKS_A_SECOND[old]
    limit = (2**63 - 1) // factor
    return ticks * factor, (-limit <= ticks) & (ticks <= limit)


def read_dates(
    words: pa.Array, layout: str | None, unit: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """By pandas, since Arrow's strptime takes 30 February for a day in March."""
    series = words.to_pandas().astype("string").str.strip()
    series = series.mask(series.isin(["now", "today"]))  # pandas would read the clock
    ticks, statuses = np.empty(len(series), np.int64), np.empty(len(series), np.uint8)

    def read(rows: np.ndarray, texts: Any) -> str:
        moments = parse_moments(texts, layout)
        own = np.datetime_data(moments.dtype)[0]
        ticks[rows], fits = change_unit(moments.view(np.int64), own, unit or "s")
        statuses[rows] = np.where(np.isnat(moments), INVALID, np.where(fits, OK, TOO_LARGE))
        return own

    # pandas 2 gives a time with no offset that of an earlier one, so the two are read apart.
    has_offset = series.str.contains(UTC_OFFSET, na=False).to_numpy(bool)
    for some in (has_offset, ~has_offset):
        # One time with nanoseconds narrows the years that pandas reads for all the others.
        if read(some, series[some]) == "ns" and (lost := some & (statuses == INVALID)).any():
            read(lost, series[lost].str.replace(r"(\.\d{6})\d+", r"\1", regex=True))
    return ticks, statuses


def parse_moments(texts: Any, layout: str | None) -> np.ndarray:
    import pandas as pd

    try:
        read = pd.to_datetime(texts, format=layout or "ISO8601", errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise UsageError(f"{show(layout or '')} is not a strptime format: {error}.") from None
    return read.dt.tz_localize(None).to_numpy()
