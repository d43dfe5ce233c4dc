"""From counts of the kinds of cell in each column of a text table to its features."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum
from operator import add
from typing import Any, NamedTuple

import numpy as np

from recordmill.schemas.errors import DataError, counted, first_few, show
from recordmill.schemas.feature import Feature
from recordmill.schemas.source_options import SourceOptions
from recordmill.sources.inference.end_rows import Ends, end_row_warnings, merge_ends
from recordmill.sources.inference.numbers import NUMERIC_SHARE, number_type
from recordmill.sources.text.marks import Marks, readings_of
from recordmill.sources.text.reasons import explain_cut_list

SHORTEST_HEX_ID = 6
MOST_GRIDS = 4  # so that a profile does not grow with the number of headers
# Among true numbers, one cell in ten has a group like `050`. Far fewer prove nothing.
MOST_IDS_FOR_A_SURE_CELL = 50
# As a spreadsheet shows numbers: with a currency or percent sign, in spaced groups, or with a
# minus sign or padding from beyond ASCII.
DRESSED_NUMBER = re.compile(
    r"[-(]?[$€£¥] ?-?\d[\d.,]*\)?|-?\d[\d.,]*\s?[$€£¥%]|-?\d{1,3}([\s'’]\d{3})+([.,]\d+)?"
    r"|[-−]?\d+(\.\d+)?|−\d+,\d+"
)
QUOTED_LIST = re.compile(rb"""\s*\[\s*(['"]).*['"]\s*\]\s*""", re.DOTALL)


class Kind(IntEnum):
    """What a cell looks like. Examples take "." for the decimal mark in force."""

    EMPTY = 0
    NO_VALUE = 1  # NA
    INT = 2
    WHOLE = 3  # 3.0
    DECIMAL = 4
    ZERO_LED = 5  # 007, 001.1
    HUGE = 6  # digits beyond int64
    TEXT = 7
    INT_LIST = 8  # [1, 2] or [1 2]
    FLOAT_LIST = 9
    CUT_LIST = 10  # [0 1 ... 8 9]
    EITHER_MARK = 11  # 1,234
    OTHER_POINT = 12  # 1,5
    GROUPED = 13  # 1,234,567
    GROUPED_DECIMAL = 14  # 1,234.5
    SWAPPED_MARKS = 15  # 1.234,5
    # The rest are counted besides one of the above.
    BIG = 16  # whole, and beyond 2^24
    HEX = 17  # hexadecimal digits, and not an INT
    NOT_UTF8 = 18
    UTF8 = 19  # and not ASCII
    BEYOND_FLOAT = 20  # 1e39
    SURE_GROUPS = 21  # 1,204,500 or 100,000, which are no lists of ids of one length
    LIKE_IDS = 22  # 101,202,303
    LIKE_ADDRESS = 23  # 192.168.100.200
    SPACED = 24  # grouped by no-break spaces


LISTS = [Kind.INT_LIST, Kind.FLOAT_LIST]
NUMBERS = [Kind.INT, Kind.WHOLE, Kind.DECIMAL, Kind.ZERO_LED, Kind.HUGE]
MARKED = [Kind(kind) for kind in range(Kind.EITHER_MARK, Kind.SWAPPED_MARKS + 1)]
Header = tuple[tuple[int, str], ...]  # the index and name of each column that is read


class Example(NamedTuple):
    order: tuple[int, ...]
    file: str
    line: int
    text: bytes


@dataclass(frozen=True)
class ColumnProfile:
    order: tuple[int, ...]  # where the column was first seen
    counts: list[int]
    shortest: int
    longest: int
    examples: dict[Kind, Example]
    ends: dict[str, Ends]  # by file

    def __add__(self, other: "ColumnProfile") -> "ColumnProfile":
        both = sorted([*self.examples.items(), *other.examples.items()], reverse=True)
        return ColumnProfile(
            min(self.order, other.order),
            list(map(add, self.counts, other.counts)),
            min(self.shortest, other.shortest),
            max(self.longest, other.longest),
            dict(both),
            merge_ends(self.ends, other.ends),
        )

    def count(self, *kinds: Kind) -> int:
        return sum(map(self.counts.__getitem__, kinds))

    @property
    def values(self) -> int:
        return sum(self.counts[Kind.INT : Kind.BIG])

    @property
    def cells(self) -> int:
        return sum(self.counts[: Kind.BIG])

    @property
    def number_type(self) -> str:
        return number_type(*map(self.count, (Kind.DECIMAL, Kind.WHOLE, Kind.BIG, Kind.HUGE)))

    @property
    def may_list_ids(self) -> bool:
        """Whether its grouped digits could as well be lists of ids, for all this column shows."""
        return self.count(Kind.LIKE_IDS) > MOST_IDS_FOR_A_SURE_CELL * self.count(Kind.SURE_GROUPS)

    def is_mostly(self, *kinds: Kind) -> bool:
        return self.count(*kinds) >= NUMERIC_SHARE * self.values > 0

    def first(self, *kinds: Kind) -> Example:
        return min(self.examples[kind] for kind in kinds if kind in self.examples)


@dataclass(frozen=True)
class Grid:
    """The profiles of the columns under one header as arrays, without examples and words."""

    order: tuple[int, ...]
    counts: np.ndarray
    shortest: np.ndarray
    longest: np.ndarray
    ends: dict[str, Ends]

    def __add__(self, other: "Grid") -> "Grid":
        return Grid(
            min(self.order, other.order),
            self.counts + other.counts,
            np.minimum(self.shortest, other.shortest),
            np.maximum(self.longest, other.longest),
            merge_ends(self.ends, other.ends),
        )

    def columns(self, header: Header) -> dict[str, ColumnProfile]:
        arrays = self.counts.tolist(), self.shortest.tolist(), self.longest.tolist()
        return {
            name: ColumnProfile((*self.order, index), counts, shortest, longest, {}, self.ends)
            for (index, name), counts, shortest, longest in zip(header, *arrays, strict=True)
        }


def added(some: dict[Any, Any], others: dict[Any, Any]) -> dict[Any, Any]:
    return some | others | {key: some[key] + others[key] for key in some.keys() & others.keys()}


@dataclass(frozen=True)
class TableProfile:
    """`columns` are complete only in what `by_column` gives."""

    rows: int = 0
    columns: dict[str, ColumnProfile] = field(default_factory=dict)
    unnamed: frozenset[str] = frozenset()
    # For each set of column names, in lower case: where it was first seen, and in which file.
    headers: dict[frozenset[str], tuple[tuple[int, ...], str]] = field(default_factory=dict)
    grids: dict[Header, Grid] = field(default_factory=dict)

    def __add__(self, other: "TableProfile") -> "TableProfile":
        both = sorted([*self.headers.items(), *other.headers.items()], key=lambda item: item[1])
        total = TableProfile(
            self.rows + other.rows,
            added(self.columns, other.columns),
            self.unnamed | other.unnamed,
            dict(reversed(both)),
            added(self.grids, other.grids),
        )
        return total.by_column() if len(total.grids) > MOST_GRIDS else total

    def by_column(self) -> "TableProfile":
        columns = self.columns
        for header, grid in self.grids.items():
            columns = added(columns, grid.columns(header))
        return replace(self, columns=columns, grids={})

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
    return corrected_marks(table, options)


def corrected_marks(table: TableProfile, options: SourceOptions) -> dict[str, Any]:
    """A mark holds for the whole table, so it is taken only where no column is left in doubt."""
    if options.thousands in (",", ".") or not table.count(*MARKED):
        return {}
    numeric = {
        name: column
        for name, column in in_order(table)
        if column.is_mostly(*NUMBERS, *MARKED) and not is_id(column)
    }
    sure = [
        column
        for column in numeric.values()
        # Beside `1,5`, a cell like `101,202` is one more decimal.
        if not column.may_list_ids
        or (column.count(Kind.OTHER_POINT) and not column.count(Kind.GROUPED))
    ]
    seen = {kind for kind in MARKED if any(column.count(kind) for column in sure)}
    is_grouped = bool(seen & {Kind.GROUPED, Kind.GROUPED_DECIMAL})
    if is_grouped and not options.thousands and not seen & {Kind.OTHER_POINT, Kind.SWAPPED_MARKS}:
        for name, column in numeric.items():
            if column.may_list_ids and options.decimal != ",":
                raise unsettled_marks(name, column, options.model_copy(update={"decimal": "."}))
        return {"thousands": "." if options.decimal == "," else ","}
    if options.decimal or is_grouped:
        return {}
    if Kind.SWAPPED_MARKS in seen:
        return {} if options.thousands else {"decimal": ",", "thousands": "."}
    has_points = any(column.count(Kind.WHOLE, Kind.DECIMAL) for column in numeric.values())
    is_spaced = any(each.count(Kind.SPACED) and each.count(Kind.OTHER_POINT) for each in sure)
    is_likely = is_spaced or options.delimiter not in (None, ",")
    return {"decimal": ","} if Kind.OTHER_POINT in seen and is_likely and not has_points else {}


def in_order(table: TableProfile) -> list[tuple[str, ColumnProfile]]:
    return sorted(table.columns.items(), key=lambda item: (item[1].order, item[0]))


def infer_features(
    table: TableProfile, options: SourceOptions
) -> tuple[dict[str, Feature], list[str]]:
    """The features, in the order of their columns, and warnings."""
    features, warnings = {}, list(header_differences(table))
    known: dict[Any, Feature] = {}  # a wide table has many columns that count alike
    for name, column in in_order(table):
        if name in table.unnamed and not column.values + column.count(Kind.NO_VALUE):
            continue
        key = name if column.examples else (*column.counts, column.shortest, column.longest)
        if key not in known:
            known[key] = infer_feature(name, column, table.rows, options)
        features[name] = known[key]
    texts = {name: table.columns[name] for name, each in features.items() if each.type == "bytes"}
    of_rows, explained = end_row_warnings(
        {name: column.ends for name, column in texts.items()},
        [name for name, column in texts.items() if is_numeric_but_for_words(column)],
        options,
    )
    warnings += of_rows
    for name in features:
        if name not in texts:
            warnings += id_list_warnings(name, table)
        elif name not in explained:
            warnings += text_warnings(name, texts[name], options)
    return features, warnings


def infer_feature(name: str, column: ColumnProfile, rows: int, options: SourceOptions) -> Feature:
    settings, present = infer_type(name, column, options), column.values
    if settings["type"] == "bytes":
        present += column.count(Kind.NO_VALUE)
    elif "separator" in settings and not options.missing:
        # The cells that `missing` lists are counted as empty too, and are no empty lists.
        present += column.count(Kind.EMPTY)
    return Feature(**settings, required=present == rows)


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


def infer_type(name: str, column: ColumnProfile, options: SourceOptions) -> dict[str, Any]:
    if is_id(column):
        return {"type": "bytes"}
    if column.is_mostly(*LISTS):
        return {"type": "float" if column.count(Kind.FLOAT_LIST) else "int64", "separator": ","}
    if column.count(Kind.CUT_LIST) and column.is_mostly(*LISTS, Kind.CUT_LIST):
        first = column.first(Kind.CUT_LIST)
        raise DataError(
            f"{first.file}, line {first.line}, column {name}: {explain_cut_list(first.text)} "
            f"To go on without the column, use --exclude {show(name)}."
        )
    if not column.is_mostly(*NUMBERS):
        is_list = column.may_list_ids and not marked_readings(column, options)
        if column.is_mostly(*NUMBERS, *MARKED) and not is_list:
            raise unsettled_marks(name, column, options)
        return {"type": "bytes"}
    fitting = column.count(*NUMBERS) - column.count(Kind.BEYOND_FLOAT)
    is_too_large = column.number_type == "float" and fitting < NUMERIC_SHARE * column.values
    return {"type": "bytes" if is_too_large else column.number_type}


def is_id(column: ColumnProfile) -> bool:
    """Whether the cells would lose something as numbers: `007`, 20 digits, or `12e45678`."""
    if column.count(Kind.ZERO_LED):
        return True
    if column.number_type == "bytes" and not column.is_mostly(*LISTS):
        return True
    if column.count(Kind.LIKE_ADDRESS) > max(column.count(Kind.SURE_GROUPS), column.values / 2):
        return True
    hexadecimal = column.count(Kind.HEX)
    is_all_hex = 0 < hexadecimal == column.values - column.count(Kind.INT)
    return is_all_hex and column.shortest == column.longest >= SHORTEST_HEX_ID


def is_numeric_but_for_words(column: ColumnProfile) -> bool:
    words = column.count(Kind.TEXT)
    if not 0 < words <= column.values - words or is_id(column):
        return False
    return not QUOTED_LIST.fullmatch(column.first(Kind.TEXT).text)


def text_warnings(name: str, column: ColumnProfile, options: SourceOptions) -> Iterator[str]:
    """Why a column that may not be meant as text is written as bytes."""
    if is_id(column):
        return
    text = column.examples.get(Kind.TEXT)
    if column.count(Kind.BEYOND_FLOAT) and column.is_mostly(*NUMBERS):
        first = column.first(Kind.BEYOND_FLOAT)
        yield (
            f"{written_as_bytes(name, first)}, which are too large for float32. To get numbers, "
            "save the column in a larger unit."
        )
    elif column.values > column.count(*NUMBERS) > column.values / 2:
        yield mostly_numbers(name, column)
    elif text and QUOTED_LIST.fullmatch(text.text):
        yield (
            f"{name}: each cell is written as one text, brackets and quotes included, such as "
            f"{show(text.text)} ({text.file}, line {text.line}). To get lists, add "
            'separator: "," in the spec that `recordmill infer` prints.'
        )
    elif text and DRESSED_NUMBER.fullmatch(text.text.decode("utf-8", "replace").strip()):
        fixes = [each.flags for each in readings_of([text.text], options)]
        fix = f"use {' or '.join(fixes)}" if fixes else "save the column without symbols"
        yield f"{written_as_bytes(name, text)}. To get numbers, {fix}."


def written_as_bytes(name: str, first: Example) -> str:
    place = f"{first.file}, line {first.line}"
    return f"{name}: written as bytes because of cells like {show(first.text)} ({place})"


def mostly_numbers(name: str, column: ColumnProfile) -> str:
    others = [Kind.TEXT, *LISTS, Kind.CUT_LIST, *MARKED]
    first = column.first(*others)
    return (
        f"{name}: most cells are numbers, but it is written as bytes because of "
        f"{counted(column.count(*others), 'cell')} like {show(first.text)} ({first.file}, line "
        f"{first.line}). To get numbers, change its type in the spec that `recordmill infer` "
        "prints: with missing: [...] and required: false if such cells are gaps, or with a "
        "separator if they are lists."
    )


def id_list_warnings(name: str, table: TableProfile) -> Iterator[str]:
    """--thousands may have been given for another column's sake."""
    column = table.columns[name]
    if not column.may_list_ids or column.count(*MARKED):
        return
    if table.count(Kind.SURE_GROUPS, Kind.LIKE_IDS) > column.count(Kind.SURE_GROUPS, Kind.LIKE_IDS):
        first = column.first(Kind.LIKE_IDS)
        yield (
            f"{name}: because of --thousands, a cell like {show(first.text)} ({first.file}, line "
            f"{first.line}) is written as one number. If it is a list, add separator: "
            f"{show(first.text.strip()[3:4])} in the spec that `recordmill infer` prints."
        )


def marked_readings(column: ColumnProfile, options: SourceOptions) -> list[Marks]:
    """The marks by which every kind of number in the column can be read."""
    texts = [column.first(kind).text for kind in MARKED if column.count(kind)]
    if column.count(Kind.WHOLE, Kind.DECIMAL):
        # No example is kept of these, so this is one whose mark may yet turn out to group digits.
        texts.append(b"1,234" if options.decimal == "," else b"1.234")
    return readings_of(texts, options)


def unsettled_marks(name: str, column: ColumnProfile, options: SourceOptions) -> DataError:
    first, readings = column.first(*MARKED), marked_readings(column, options)
    cell = f"{first.file}, line {first.line}, column {name}: {show(first.text)}"
    is_list = b"," in first.text
    spec = "declare the column in a spec with " + 'separator: "," or ' * is_list + "type: bytes"
    other = f"For {'a list or ' * is_list}text, {spec}"
    if not readings:
        return DataError(
            f"{cell} and the other numbers do not agree on the decimal and thousands marks. "
            f"Write them all alike, or leave the column out with --exclude {show(name)}. {other}."
        )
    return DataError(
        f"{cell} can be read in more than one way. Use {', or '.join(map(str, readings))}. "
        f"{other}; `recordmill infer {readings[0].flags}` prints one to edit."
    )
