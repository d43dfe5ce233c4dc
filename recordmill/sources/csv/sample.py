"""A file's first lines as rows of cells, by the csv module."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from recordmill.kernels.numbers import MISSING_WORDS
from recordmill.schemas.errors import DataError
from recordmill.schemas.limits import MAX_ROW_BYTES
from recordmill.schemas.source_options import SourceOptions
from recordmill.sources.text.opening import Head, outside_quotes
from recordmill.sources.text.row_bounds import LONG_DELIMITER, Syntax

NUMBER = re.compile(r"[-+]?((\d[\d,.]*|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
NOT_A_VALUE = {"", *(word.to_bytes(8, "little").rstrip(b"\0").decode() for word in MISSING_WORDS)}
# Lone surrogates are in no decoded text, so they can stand for what the csv module must not see.
LONG, HIDDEN = "\ud900", 0xD800
REVEALED = {HIDDEN + code: code for code in range(128)}
STRETCH = 256 << 10  # a cell of up to twice this length is sampled whole


class Dialect(NamedTuple):
    delimiter: str = ","
    skip_spaces: bool = False
    quoting: bool = True
    escape: str | None = None

    @staticmethod
    def of(syntax: Syntax) -> "Dialect":
        escape = chr(syntax.escape) if syntax.escape else None
        return Dialect(syntax.separator, bool(syntax.skip_spaces), bool(syntax.quoting), escape)

    def syntax(self, newline: int) -> Syntax:
        mark = self.delimiter.encode()
        delimiter, long = (mark[0], b"") if len(mark) == 1 else (LONG_DELIMITER, mark)
        escape = ord(self.escape or "\0")
        return Syntax(newline, delimiter, int(self.skip_spaces), int(self.quoting), escape, long)

    def tried_with(self, delimiter: str) -> "Dialect":
        return self._replace(delimiter=delimiter, skip_spaces=True)


class Row(NamedTuple):
    """A row of the sample that is not blank, on lines[first:after]."""

    first: int
    after: int
    cells: list[str]
    text: str  # as it stands in the file
    is_broken: bool = False  # in its quotes, so that the cells are a guess

    @property
    def raw(self) -> bytes:
        return self.text.encode("utf-8", "surrogateescape")


def first_lines(
    head: Head, options: SourceOptions, count: int
) -> tuple[list[str], int, str | None]:
    """The lines with their ends, how many of them to skip, and the delimiter if it is given."""
    newline = head.newline.decode()
    if newline == "\r" and re.search(rb"\r\n[^\r\n]", outside_quotes(head.text).split(b'"')[0]):
        raise DataError(f"{head.path}: some lines end in CR and some in CRLF. Save it with one.")
    limit = count + (options.skip_lines or 0) + options.skip_after_header
    *whole, rest = head.text.decode("utf-8", "surrogateescape").split(newline, limit)
    lines = [line + newline for line in whole] + [rest] * (len(whole) < limit)
    hint = re.fullmatch(r'"?sep=([\t -!#-~])"?\s*', lines[0], re.IGNORECASE)
    return lines, max(options.skip_lines or 0, bool(hint)), hint[1] if hint else options.delimiter


def size_of(lines: Sequence[str]) -> int:
    return len("".join(lines).encode("utf-8", "surrogateescape"))


def rows_of(lines: Sequence[str], top: int, dialect: Dialect) -> list[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))
    is_long = len(dialect.delimiter) > 1
    delimiter = LONG if is_long else dialect.delimiter
    plain = [abridged(plain_line(line, dialect), delimiter, dialect.quoting) for line in lines]
    rules = csv.reader(
        [],
        delimiter=delimiter,
        skipinitialspace=dialect.skip_spaces,
        quoting=csv.QUOTE_MINIMAL if dialect.quoting else csv.QUOTE_NONE,
        escapechar=None if dialect.quoting else dialect.escape,
    ).dialect
    rows, first = [], top
    while first < len(lines):
        reader = csv.reader((plain[n] + "\n" for n in range(first, len(lines))), rules, strict=True)
        try:
            cells, after, is_broken = next(reader), first + reader.line_num, False
        except csv.Error:
            # If the cause is \", the row is a reject that says so. It must not mislead till then.
            line = plain[first].replace('\\"', "'")
            cells, after, is_broken = next(csv.reader([line], rules), []), first + 1, True
        if is_long or dialect.escape:
            cells = [revealed(cell, dialect) for cell in cells]
        if "".join(cells).strip():
            text = "".join(lines[first:after]).rstrip("\r\n")
            rows.append(Row(first, after, cells, text, is_broken))
        first = after
    return rows


def plain_line(line: str, dialect: Dialect) -> str:
    """A line as the csv module can read it: the twin of `masks.masked`."""
    # A line end of the other kind is part of a cell, which the csv module would refuse.
    line = line.rstrip("\r\n").replace("\r", " ").replace("\n", " ")
    if dialect.escape:
        escape = re.escape(dialect.escape)
        escaped = f'["{escape}]' if dialect.quoting else r"[^N\x80-\U0010ffff]"
        line = re.sub(f"{escape}({escaped})", lambda found: chr(HIDDEN + ord(found[1])), line)
        line = line.replace(f"{dialect.escape}N", chr(HIDDEN + ord(dialect.escape)) + "N")
    if len(dialect.delimiter) > 1:
        return line.replace(dialect.delimiter, LONG)
    return line.strip(" ") if dialect.skip_spaces and dialect.delimiter == " " else line


def abridged(line: str, delimiter: str, quoting: bool) -> str:
    """Without the middle of each huge cell, of which the csv module holds four bytes a letter."""
    if len(line) <= 2 * STRETCH:
        return line
    kept, quotes, is_quoted, was_inside = [], 0, False, False
    for start in range(0, len(line), STRETCH):
        part = line[start : start + STRETCH]
        last_quote = part.rfind('"')
        is_inside = last_quote < 0 and (is_quoted or delimiter not in part)
        if not (is_inside and was_inside and start + STRETCH < len(line)):
            kept.append(part)
        if quoting and last_quote >= 0:
            quotes, at = quotes + part.count('"'), start + last_quote
            is_quoted = quotes % 2 == 1 and (at == 0 or line[at - 1] == delimiter)
        was_inside = is_inside
    return "".join(kept)


def revealed(cell: str, dialect: Dialect) -> str:
    cell = cell.replace(LONG, dialect.delimiter).translate(REVEALED)
    return "" if dialect.escape and cell == f"{dialect.escape}N" else cell


def has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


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


def has_spaces(rows: Sequence[Row]) -> bool:
    """Whether rows have a space after every delimiter."""
    wide = [row.cells for row in rows if len(row.cells) > 1]
    spaced = [cells for cells in wide if cells[1][:1] == " " and cells[-1][:1] in ("", " ")]
    return len(spaced) > len(wide) * 0.8 - 1 and len(spaced) >= len(wide) / 2 > 0
