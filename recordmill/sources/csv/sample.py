"""A file's first lines as rows of cells, by the csv module, and the delimiter that suits them."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from recordmill.kernels.numbers import MISSING_WORDS
from recordmill.schemas.errors import DataError, show
from recordmill.schemas.limits import MAX_ROW_BYTES
from recordmill.schemas.source_options import SourceOptions
from recordmill.sources.text.opening import Head, outside_quotes

DELIMITERS = "\t;|,"  # in a tie, a comma is likelier to be part of a cell than the others
NUMBER = re.compile(r"[-+]?((\d[\d,.]*|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
NOT_A_VALUE = {"", *(word.to_bytes(8, "little").rstrip(b"\0").decode() for word in MISSING_WORDS)}


class Row(NamedTuple):
    """A row of the sample that is not blank, on lines[first:after]."""

    first: int
    after: int
    cells: list[str]


def first_lines(
    head: Head, options: SourceOptions, count: int
) -> tuple[list[str], int, str | None]:
    """The lines with their ends, how many of them to skip, and the delimiter if it is given."""
    newline = head.newline.decode()
    if newline == "\r" and re.search(rb"\r\n[^\r\n]", outside_quotes(head.text).split(b'"')[0]):
        raise DataError(f"{head.path}: some lines end in CR and some in CRLF. Save it with one.")
    limit = count + (options.skip_lines or 0)
    *whole, rest = head.text.decode("utf-8", "surrogateescape").split(newline, limit)
    lines = [line + newline for line in whole] + [rest] * (len(whole) < limit)
    hint = re.fullmatch(r'"?sep=([\t -!#-~])"?\s*', lines[0], re.IGNORECASE)
    return lines, max(options.skip_lines or 0, bool(hint)), hint[1] if hint else options.delimiter


def size_of(lines: Sequence[str]) -> int:
    return len("".join(lines).encode("utf-8", "surrogateescape"))


def rows_of(
    lines: Sequence[str], top: int, delimiter: str, skip_spaces: bool, quoting: bool = True
) -> list[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))
    # A line end of the other kind is part of a cell, which the csv module would refuse.
    lines = [line.rstrip("\r\n").replace("\r", " ").replace("\n", " ") for line in lines]
    lines = [line.strip(" ") for line in lines] if skip_spaces and delimiter == " " else lines
    dialect = csv.reader(
        [],
        delimiter=delimiter,
        skipinitialspace=skip_spaces,
        quoting=csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE,
    ).dialect
    rows, first = [], top
    while first < len(lines):
        reader = csv.reader(
            (lines[n] + "\n" for n in range(first, len(lines))), dialect, strict=True
        )
        try:
            cells, after = next(reader), first + reader.line_num
        except csv.Error:
            cells, after = next(csv.reader([lines[first]], dialect), []), first + 1
        if "".join(cells).strip():
            rows.append(Row(first, after, cells))
        first = after
    return rows


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell.strip()) is not None


def values_below(body: Sequence[Sequence[str]], column: int) -> list[str]:
    cells = (row[column].strip() for row in body[:40] if len(row) > column)
    return [cell for cell in cells if cell.lower() not in NOT_A_VALUE]


def numeric_columns(body: Sequence[Sequence[str]], width: int) -> list[int]:
    columns = (values_below(body, column) for column in range(min(width, 200)))
    return [n for n, values in enumerate(columns) if sum(map(is_number, values)) > len(values) / 2]


def is_words_above_numbers(table: Sequence[Sequence[str]]) -> bool:
    above = [table[0][column].strip() for column in numeric_columns(table[1:], len(table[0]))]
    has_words = any(cell.lower() not in NOT_A_VALUE | {"-"} for cell in above)
    return has_words and not any(map(is_number, table[0]))


def leading_comments(rows: Sequence[Row]) -> int:
    """How many rows of `#` come first. One alone may be a header, and all may be values."""
    count = next((n for n, row in enumerate(rows) if not row.cells[0].startswith("#")), 0)
    return count if count > 1 else 0


def usual_width(rows: Sequence[Row]) -> int:
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def best_delimiter(lines: Sequence[str], top: int, quoting: bool, path: str) -> str:
    """The one that gives the most rows one width; then the first row too; then the most numbers."""

    def fitness(delimiter: str) -> tuple[int, ...]:
        rows = rows_of(lines, top, delimiter, True, quoting) if delimiter in text else []
        rows = rows[leading_comments(rows) :]
        widths = [len(row.cells) for row in rows]
        width, count = max(Counter(widths).items(), key=lambda item: item[::-1], default=(1, 0))
        if width == 1:
            return (bool(widths) and widths[0] > 1,)
        table = [row.cells for row in rows if len(row.cells) == width]
        # Under a one-word header, a mark in every value is part of the values.
        is_one_word = widths[0] == 1 and len(rows[0].cells[0].split()) == 1
        if is_one_word and not is_words_above_numbers(table):
            return (0,)
        misfits = len(widths) - widths.index(width) - count
        has_no_stray_quotes = not any('"' in cell for cell in rows[0].cells)
        numbers = len(numeric_columns(table[1:] or table, width))
        return max(count - misfits, 1), widths[0] == width, has_no_stray_quotes, numbers

    text = "".join(lines[top:])
    scores = {delimiter: fitness(delimiter) for delimiter in DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    if not scores[best][0]:
        refuse_other_delimiters(lines, top, path)
        refuse_quoted_rows(lines, top, path)
        return ","
    return best


def refuse_other_delimiters(lines: Sequence[str], top: int, path: str) -> None:
    """What would be one column of text may be a table whose delimiter is not looked for."""
    fixes = {
        "::": "Replace each :: with a tab",
        "\t": "If so, use --delimiter tab",
        "\x01": 'If so, put source: {delimiter: "\\x01"} in a spec',
        **{mark: f'If so, use --delimiter "{mark}"' for mark in "^~ "},
    }
    for mark, fix in fixes.items():
        if mark not in "".join(lines[top:]):
            continue
        spaced = [line.replace("::", "\t") for line in lines] if mark == "::" else lines
        first, *body = [
            row.cells for row in rows_of(spaced, top, mark.replace("::", "\t"), True)
        ] or [[]]
        width = len(body[0]) if len(body) > 1 else 0
        is_even = width > 1 and all(len(cells) == width for cells in body)
        # R leaves the column of row names out of the header.
        may_be_header = len(first) == width or (
            len(first) == width - 1 and (width > 2 or mark == "\t")
        )
        if is_even and may_be_header and numeric_columns(body, width):
            raise DataError(
                f"{path}: the rows look like {width} columns with {show(mark)} between them. "
                f"{fix}; to read each line as one text, use --delimiter ,"
            )


def refuse_quoted_rows(lines: Sequence[str], top: int, path: str) -> None:
    """A spreadsheet that has opened a table as one column saves each row as one quoted cell."""
    if not all(line.startswith('"') for line in lines[top:] if line.strip()):
        return
    inside = [row.cells[0] for row in rows_of(lines, top, ",", False)]
    for mark in DELIMITERS:
        table = [row.cells for row in rows_of(inside, 0, mark, True)]
        widths = set(map(len, table))
        if len(widths) == 1 and min(widths) > 1 and is_words_above_numbers(table):
            raise DataError(
                f"{path}: each row stands in quotes as a whole, so its {min(widths)} columns are "
                "one cell. Export the table again; to read each row as one text, use --delimiter ,"
            )


def has_spaces(rows: Sequence[Row]) -> bool:
    """Whether rows have a space after every delimiter."""
    wide = [row.cells for row in rows if len(row.cells) > 1]
    spaced = [cells for cells in wide if cells[1][:1] == " " and cells[-1][:1] in ("", " ")]
    return len(spaced) > len(wide) * 0.8 - 1 and len(spaced) >= len(wide) / 2 > 0
