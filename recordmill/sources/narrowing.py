"""One rule, for every format, on when narrowing to float32 deserves a warning.

That is when a number becomes 0, or when the error is large beside its column's spread. The first
is counted exactly. The second is judged on a sample of each batch, which costs next to nothing.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from recordmill.core.cells import Cells
from recordmill.core.columns import depth_of
from recordmill.core.ledger import Ledger, Ranges
from recordmill.core.ragged import numbers_of, presence
from recordmill.kernels.numbers import NO_MARK
from recordmill.sources.text.narrowing_kernels import measure_doubles, measure_stack, sample_doubles

LARGE_ERROR = 5e-4  # of the spread: a day of times in seconds since 1970 is just past it
ZEROED = (
    "{column}: {count} values are too small for float32, and became 0. Scale them up first, or "
    "declare type: bytes to keep their text."
)
VALUES, ERRORS = "floats of ", "float32 error of "  # keys among a ledger's ranges
SAMPLE = 256
LIST_SAMPLE, WIDE_SAMPLE = 16 * SAMPLE, SAMPLE // 8
NO_INDICES = np.empty(0, np.int64)
# Two values of a rare LibSVM index may lie close together by chance.
FEWEST_OF_AN_INDEX = 8


class Measure(NamedTuple):
    column: str
    low: float
    high: float
    error: float
    has_fractions: bool
    zeroed: int = 0


@dataclass(frozen=True)
class Losses:
    """What float32 did to the values of one feature."""

    rounded: int = 0  # whole numbers that it changed
    measures: tuple[Measure, ...] = ()

    def __add__(self, other: "Losses") -> "Losses":
        return Losses(self.rounded + other.rounded, self.measures + other.measures)


def measure_numbers(column: str, numbers: np.ndarray, narrow: np.ndarray) -> Measure:
    sample = numbers[:: len(numbers) // SAMPLE + 1].astype(np.float64)
    zeroed = int(np.count_nonzero(numbers != 0) - np.count_nonzero(narrow != 0))
    return Measure(column, *measure_doubles(sample))._replace(zeroed=zeroed)


def holds_zeros(parsed: pa.Array) -> bool:
    values = parsed.values if depth_of(parsed.type) else parsed
    is_zero = numbers_of(values) == 0
    return bool((is_zero & presence(values) if values.null_count else is_zero).any())


def measure_cells(
    column: str, cells: Cells, marks: tuple[int, int, int], has_zeros: bool
) -> Measure:
    doubles, _, zeroed = read_sample(cells, marks, has_zeros, NO_INDICES)
    return Measure(column, *measure_doubles(doubles))._replace(zeroed=zeroed)


def measure_columns(
    columns: Sequence[str], cells: Cells, marks: tuple[int, int, int], has_zeros: np.ndarray
) -> list[Measure]:
    """`cells` are the columns end to end. They have few rows a batch, so the sample is smaller."""
    found, stride = np.empty((len(columns), 5)), len(cells) // len(columns) // WIDE_SAMPLE + 1
    doubles = np.empty(LIST_SAMPLE)
    measure_stack(
        cells.data, cells.starts, cells.stops, marks, stride, has_zeros, doubles, NO_INDICES, found
    )
    return [
        Measure(column, low, high, error, bool(has_fractions), int(zeroed))
        for column, (low, high, error, has_fractions, zeroed) in zip(
            columns, found.tolist(), strict=True
        )
    ]


def measure_pairs(column: str, rows: Cells, has_zeros: bool) -> Losses:
    """LibSVM's values as a whole, and each index whose own values float32 can hardly tell apart."""
    marks, room = (NO_MARK, ord("."), NO_MARK), np.empty(LIST_SAMPLE, np.int64)
    doubles, indices, zeroed = read_sample(rows, marks, has_zeros, room)
    measures = [Measure(column, *measure_doubles(doubles))._replace(zeroed=zeroed)]
    if measures[0].error:
        order = np.lexsort((doubles, indices))
        doubles, (names, firsts) = doubles[order], np.unique(indices[order], return_index=True)
        stops = np.append(firsts[1:], len(doubles))
        spreads = doubles[stops - 1] - doubles[firsts]
        is_close = (spreads > 0) & (spreads * LARGE_ERROR < np.abs(doubles[firsts]) * 2.0**-24)
        for at in np.flatnonzero(is_close):
            own = np.unique(doubles[firsts[at] : stops[at]])
            if len(own) >= FEWEST_OF_AN_INDEX or len(np.unique(own.astype(np.float32))) < len(own):
                measures.append(Measure(f"{column} at index {names[at]}", *measure_doubles(own)))
    return Losses(measures=tuple(measures))


def read_sample(
    cells: Cells, marks: tuple[int, int, int], has_zeros: bool, indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    is_list = marks[0] != NO_MARK or len(indices)
    doubles, stride = np.empty(LIST_SAMPLE), len(cells) // (SAMPLE // 4 if is_list else SAMPLE) + 1
    count, zeroed = sample_doubles(
        cells.data, cells.starts, cells.stops, marks, stride, has_zeros, doubles, indices
    )
    return doubles[:count], indices[:count], zeroed


def count_losses(features: Mapping[str, Losses]) -> Ledger:
    notices, ranges = Counter[str](), Ranges()
    for name, losses in features.items():
        # Among times with fractions, the odd whole one is no id.
        if losses.rounded and not any(each.has_fractions for each in losses.measures):
            notices[rounding_notice(name)] = losses.rounded
        for column, low, high, error, _, zeroed in losses.measures:
            if zeroed:
                notices[ZEROED.replace("{column}", column)] = zeroed
            if low <= high:
                ranges[VALUES + column] = low, high
            if error:
                ranges[ERRORS + column] = error, error
    return Ledger(notices=notices, ranges=ranges)


def rounding_notice(name: str) -> str:
    return (
        f"{name}: float32 changed {{count}} whole numbers, so distinct ones may have merged. "
        "If they are ids, declare type: int64."
    )


def merging_warnings(ledger: Ledger) -> Iterator[str]:
    """At the end of a job, when each column's whole spread is known."""
    for key, (_, error) in sorted(ledger.ranges.items()):
        if (
            not key.startswith(ERRORS)
            or rounding_notice(column := key[len(ERRORS) :]) in ledger.notices
        ):
            continue
        low, high = ledger.ranges[VALUES + column]
        if error > LARGE_ERROR * (high - low) > 0:
            yield (
                f"{column}: float32 moves its values by up to {error:.3g}, and they span only "
                f"{high - low:.3g}, so distinct ones may have merged. If they are times, declare "
                "type: timestamp with a unit. Otherwise subtract a constant from them first."
            )
