"""From counts of the kinds of cell in each column of a text table to its features."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from recordmill.schemas.errors import DataError, counted, first_few, show
from recordmill.schemas.feature import Feature
from recordmill.schemas.source_options import SourceOptions
from recordmill.sources.inference.numbers import NUMERIC_SHARE, number_type

SHORTEST_HEX_ID = 6
# As a spreadsheet shows numbers: with a currency or percent sign, in spaced groups, or with a
# minus sign or padding from beyond ASCII.
DRESSED_NUMBER = re.compile(
    r"[-(]?[$€£¥] ?-?\d[\d.,]*\)?|-?\d[\d.,]*\s?[$€£¥%]|-?\d{1,3}([\s'’]\d{3})+([.,]\d+)?"
    r"|[-−]?\d+(\.\d+)?|−\d+,\d+"
)


class Kind(IntEnum):
    """What a cell looks like. Examples take "." for the decimal mark in force."""

    EMPTY = 0
    NO_VALUE = 1  # NA
    INT = 2
    WHOLE = 3  # 3.0
    DECIMAL = 4
    ZERO_LED = 5  # 007
    HUGE = 6  # digits beyond int64
    TEXT = 7
    INT_LIST = 8  # [1, 2]
    FLOAT_LIST = 9
    EITHER_MARK = 10  # 1,234
    OTHER_POINT = 11  # 1,5
    GROUPED = 12  # 1,234,567
    GROUPED_DECIMAL = 13  # 1,234.5
    SWAPPED_MARKS = 14  # 1.234,5
    # The rest are counted besides one of the above.
    BIG = 15  # whole, and beyond 2^24
    HEX = 16  # hexadecimal digits, and not an INT
    NOT_UTF8 = 17
    UTF8 = 18  # and not ASCII


NUMBERS = [Kind.INT, Kind.WHOLE, Kind.DECIMAL, Kind.ZERO_LED, Kind.HUGE]
MARKED = [Kind(kind) for kind in range(Kind.EITHER_MARK, Kind.SWAPPED_MARKS + 1)]


class Example(NamedTuple):
    order: tuple[int, ...]
    file: str
    line: int
    text: bytes


@dataclass(frozen=True)
class ColumnProfile:
    order: tuple[int, ...]  # where the column was first seen
    counts: np.ndarray
    shortest: int
    longest: int
    examples: dict[Kind, Example]

    def __add__(self, other: "ColumnProfile") -> "ColumnProfile":
        both = sorted([*self.examples.items(), *other.examples.items()], reverse=True)
        return ColumnProfile(
            min(self.order, other.order),
            self.counts + other.counts,
            min(self.shortest, other.shortest),
            max(self.longest, other.longest),
            dict(both),
        )

    def count(self, *kinds: Kind) -> int:
        return int(self.counts[list(kinds)].sum())

    @property
    def values(self) -> int:
        return int(self.counts[Kind.INT : Kind.BIG].sum())

    @property
    def cells(self) -> int:
        return int(self.counts[: Kind.BIG].sum())

    @property
    def number_type(self) -> str:
        return number_type(*map(self.count, (Kind.DECIMAL, Kind.WHOLE, Kind.BIG, Kind.HUGE)))

    def is_mostly(self, *kinds: Kind) -> bool:
        return self.count(*kinds) >= NUMERIC_SHARE * self.values > 0

    def first(self, *kinds: Kind) -> Example:
        return min(self.examples[kind] for kind in kinds if kind in self.examples)


@dataclass(frozen=True)
class TableProfile:
    rows: int = 0
    columns: dict[str, ColumnProfile] = field(default_factory=dict)
    unnamed: frozenset[str] = frozenset()
    # For each set of column names, in lower case: where it was first seen, and in which file.
    headers: dict[frozenset[str], tuple[tuple[int, ...], str]] = field(default_factory=dict)

    def __add__(self, other: "TableProfile") -> "TableProfile":
        shared = self.columns.keys() & other.columns.keys()
        sums = {name: self.columns[name] + other.columns[name] for name in shared}
        columns = self.columns | other.columns | sums
        both = sorted([*self.headers.items(), *other.headers.items()], key=lambda item: item[1])
        return TableProfile(
            self.rows + other.rows, columns, self.unnamed | other.unnamed, dict(reversed(both))
        )

    def count(self, *kinds: Kind) -> int:
        return sum(column.count(*kinds) for column in self.columns.values())


def looks_western(text: bytes) -> bool:
    """In Windows-1252, high bytes stand among letters. Other scripts make words of them."""
    foreign = rb"[\x80-\xff]{3,}|(?<!\w)[\x80-\xff]{2}(?!\w)|[\x81-\x83\x8d\x8f\x90\x9d]"
    return 3 * len(b"".join(re.findall(foreign, text))) <= len(re.findall(rb"[\x80-\xff]", text))


def corrected_options(table: TableProfile, options: SourceOptions) -> dict[str, Any]:
    """What the whole input shows that its first lines did not. With any, it is profiled again."""
    strays = [c.first(Kind.NOT_UTF8).text for c in table.columns.values() if c.count(Kind.NOT_UTF8)]
    is_open = options.encoding is None and not table.count(Kind.UTF8)
    if strays and is_open and looks_western(b" ".join(strays)):
        return {"encoding": "cp1252"}
    numeric = [each for each in table.columns.values() if each.is_mostly(*NUMBERS, *MARKED)]
    seen = {kind for kind in MARKED if any(each.count(kind) for each in numeric)}
    if options.thousands:
        return {}
    if Kind.GROUPED_DECIMAL in seen and not seen & {Kind.OTHER_POINT, Kind.SWAPPED_MARKS}:
        return {"thousands": "." if options.decimal == "," else ","}
    if options.decimal or seen & {Kind.GROUPED, Kind.GROUPED_DECIMAL}:
        return {}
    if Kind.SWAPPED_MARKS in seen:
        return {"decimal": ",", "thousands": "."}
    has_points = any(each.count(Kind.WHOLE, Kind.DECIMAL) for each in numeric)
    if Kind.OTHER_POINT in seen and options.delimiter not in (None, ",") and not has_points:
        return {"decimal": ","}
    return {}


def infer_features(table: TableProfile) -> tuple[dict[str, Feature], list[str]]:
    """The features, in the order of their columns, and warnings."""
    features, warnings = {}, list(header_differences(table))
    for name, column in sorted(table.columns.items(), key=lambda item: (item[1].order, item[0])):
        filled = column.values + column.count(Kind.NO_VALUE)
        if name in table.unnamed and not filled:
            continue
        settings, present = infer_type(name, column), column.values
        if settings["type"] == "bytes":
            present = filled
            if column.values > column.count(*NUMBERS) > column.values / 2 and not is_id(column):
                warnings.append(mostly_numbers(name, column))
            elif (first := column.examples.get(Kind.TEXT)) and is_dressed_number(first.text):
                warnings.append(dressed_numbers(name, first))
        elif "separator" in settings:
            present += column.count(Kind.EMPTY)
        features[name] = Feature(**settings, required=present == table.rows)
    return features, warnings


def header_differences(table: TableProfile) -> Iterator[str]:
    headers = sorted(table.headers.items(), key=lambda item: item[1])
    for names, (_, file) in headers[1:]:
        first, (_, first_file) = headers[0]
        if not names & first:
            raise DataError(
                f"{file} ({first_few(sorted(names))}) has no column in common with {first_file} "
                f"({first_few(sorted(first))}). Name only the files of one table, and give each "
                "the same header and delimiter."
            )
    for names, (_, file) in headers[1:4]:
        first, (_, first_file) = headers[0]
        yield (
            f"{file} and {first_file} differ in the columns {first_few(sorted(names ^ first))}, "
            "which some records will lack. If these are different tables, name only one."
        )


def infer_type(name: str, column: ColumnProfile) -> dict[str, Any]:
    if column.is_mostly(Kind.INT_LIST, Kind.FLOAT_LIST):
        return {"type": "float" if column.count(Kind.FLOAT_LIST) else "int64", "separator": ","}
    if is_id(column):
        return {"type": "bytes"}
    if not column.is_mostly(*NUMBERS):
        if column.is_mostly(*NUMBERS, *MARKED):
            raise ambiguous_marks(name, column.first(*MARKED))
        return {"type": "bytes"}
    return {"type": column.number_type}


def is_id(column: ColumnProfile) -> bool:
    """Whether the cells would lose something as numbers: `007`, 20 digits, or `12e45678`."""
    if column.count(Kind.ZERO_LED) or column.number_type == "bytes":
        return True
    hexadecimal = column.count(Kind.HEX)
    is_all_hex = 0 < hexadecimal == column.values - column.count(Kind.INT)
    return is_all_hex and column.shortest == column.longest >= SHORTEST_HEX_ID


def mostly_numbers(name: str, column: ColumnProfile) -> str:
    others = [Kind.TEXT, Kind.INT_LIST, Kind.FLOAT_LIST, *MARKED]
    first = column.first(*others)
    return (
        f"{name}: most cells are numbers, but it is written as bytes because of "
        f"{counted(column.count(*others), 'cell')} like {show(first.text)} ({first.file}, line "
        f"{first.line}). To get numbers, change its type in the spec that `recordmill infer` "
        "prints, with missing: [...] for such cells, or with a separator if they are lists."
    )


def is_dressed_number(text: bytes) -> bool:
    return DRESSED_NUMBER.fullmatch(text.decode("utf-8", "replace").strip()) is not None


def dressed_numbers(name: str, first: Example) -> str:
    return (
        f"{name}: written as bytes because of cells like {show(first.text)} ({first.file}, line "
        f"{first.line}). To get numbers, save the column without symbols, or name the mark "
        "between its digits with --thousands."
    )


def ambiguous_marks(name: str, first: Example) -> DataError:
    mark = "," if b"," in first.text else "."
    return DataError(
        f"{first.file}, line {first.line}, column {name}: {show(first.text)} can be read in more "
        f'than one way. Use --thousands "{mark}" if the mark groups digits, or --decimal "{mark}" '
        f"if it is the decimal mark. For a list or text, declare the column in a spec with "
        f'separator: "{mark}" or type: bytes.'
    )
