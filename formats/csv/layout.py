"""Working out from a file's first lines how it is written: delimiter, title and header."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from recordmill.formats.text.opening import Head
from recordmill.formats.text.row_bounds import Syntax
from recordmill.formats.text.source import Layout
from recordmill.schemas.errors import DataError, show
from recordmill.schemas.limits import MAX_ROW_BYTES
from recordmill.schemas.source_options import SourceOptions

DELIMITERS = "\t;|,"  # in a tie, a comma is likelier to be part of a cell than the others
SAMPLE_LINES = 200
MAX_TITLE_ROWS = 12
NUMBER = re.compile(r"[-+]?(\d[\d,.]*|\.\d+)([eE][-+]?\d+)?")
NOT_A_VALUE = {"", "na", "n/a", "nan", "null", "none", "?"}


@dataclass(frozen=True)
class CsvLayout(Layout):
    names: Sequence[str] = ()
    unnamed: frozenset[str] = frozenset()  # names that stand in for blank ones
    header_text: bytes = b""
    widths: tuple[int, int, int] = (1, 1, 1)  # fewest cells, most filled cells, most cells
    skip_lines: int = 0
    sample: Sequence[Sequence[str]] = ()


class Row(NamedTuple):
    """A row of the sample that is not blank, on lines[first:after]."""

    first: int
    after: int
    cells: list[str]


def layout_of(head: Head, options: SourceOptions, expected: Collection[str]) -> CsvLayout:
    """`expected` are the columns that the spec names, which settle most doubts."""
    newline = head.newline.decode()
    limit = SAMPLE_LINES + (options.skip_lines or 0)
    *whole, rest = head.text.decode("utf-8", "surrogateescape").split(newline, limit)
    lines = [line + newline for line in whole] + [rest] * (len(whole) < limit)
    hint = re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE)
    top = max(options.skip_lines or 0, bool(hint))
    delimiter = (hint and hint[1]) or options.delimiter or best_delimiter(lines, top)
    skip_spaces = options.skip_spaces
    if skip_spaces is None:
        skip_spaces = has_spaces(rows_of(lines, top, delimiter, False))
    rows = rows_of(lines, top, delimiter, skip_spaces)
    syntax = Syntax(head.newline[0], ord(delimiter), int(skip_spaces))
    if not rows:
        return CsvLayout(syntax, size_of(lines[:top]), top)
    expected = {name.strip().casefold() for name in expected}
    if options.skip_lines is None:
        rows = rows[title_rows(rows, expected) :]
    first, body = rows[0], [row.cells for row in rows[1:]]
    has_header = options.header
    if has_header is None:
        has_header = is_header(first, body, expected, head.path)
    widths = widths_of(first.cells, body, has_header)
    labels = [cell.strip() if has_header else "" for cell in first.cells[: widths[1]]]
    names = unique_names(labels)
    header = "".join(lines[first.first : first.after]).rstrip("\r\n") if has_header else ""
    above = first.after if has_header else first.first
    return CsvLayout(
        syntax,
        preamble_bytes=size_of(lines[:above]),
        preamble_lines=above,
        names=names,
        unnamed=frozenset(n for n, label in zip(names, labels, strict=True) if not label),
        header_text=header.encode("utf-8", "surrogateescape"),
        widths=widths,
        skip_lines=first.first,
        sample=body if has_header else [first.cells, *body],
    )


def size_of(lines: Sequence[str]) -> int:
    return len("".join(lines).encode("utf-8", "surrogateescape"))


def rows_of(lines: Sequence[str], top: int, delimiter: str, skip_spaces: bool) -> list[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))
    # A line end of the other kind is part of a cell, which the csv module would refuse.
    lines = [line.rstrip("\r\n").replace("\r", " ").replace("\n", " ") for line in lines]
    rows, first = [], top
    while first < len(lines):
        rest = (lines[number] + "\n" for number in range(first, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=skip_spaces, strict=True)
        try:
            cells, after = next(reader), first + reader.line_num
        except csv.Error:
            line = [lines[first]]
            cells = next(csv.reader(line, delimiter=delimiter, skipinitialspace=skip_spaces), [])
            after = first + 1
        if "".join(cells).strip():
            rows.append(Row(first, after, cells))
        first = after
    return rows


def best_delimiter(lines: Sequence[str], top: int) -> str:
    """The one that gives the most rows the same number of cells, and the first row too."""

    def fitness(delimiter: str) -> tuple[int, bool, bool]:
        rows = rows_of(lines, top, delimiter, True) if delimiter in text else []
        widths = [len(row.cells) for row in rows]
        width, count = max(Counter(widths).items(), key=lambda item: item[::-1], default=(1, 0))
        if width == 1:
            return (bool(widths) and widths[0] > 1, False, False)
        # Under a one-word header, a mark in every value is part of the values.
        if widths[0] == 1 and len(rows[0].cells[0].split()) == 1 and not starts_table(rows, width):
            return (0, False, False)
        stray_quotes = any('"' in cell for cell in rows[0].cells)
        misfits = len(widths) - widths.index(width) - count
        return (max(count - misfits, 1), widths[0] == width, not stray_quotes)

    text = "".join(lines[top:])
    scores = {delimiter: fitness(delimiter) for delimiter in DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best][0] else ","


def starts_table(rows: Sequence[Row], width: int) -> bool:
    """Whether the first row of `width` cells is words above numbers."""
    table = [row.cells for row in rows if len(row.cells) == width]
    return bool(numeric_columns(table[1:], width)) and not any(map(is_number, table[0]))


def has_spaces(rows: Sequence[Row]) -> bool:
    """Whether rows have a space after every delimiter."""
    wide = [row.cells for row in rows if len(row.cells) > 1]
    spaced = [cells for cells in wide if cells[1][:1] == " " and cells[-1][:1] in ("", " ")]
    return len(spaced) > len(wide) * 0.8 - 1 and len(spaced) >= len(wide) / 2 > 0


def title_rows(rows: Sequence[Row], expected: Collection[str]) -> int:
    """How many rows stand above the table. Such a row fills one cell, or is a comment."""
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    for index, row in enumerate(rows[:MAX_TITLE_ROWS]):
        filled = [cell for cell in row.cells if cell.strip()]
        if any(cell.strip().casefold() in expected for cell in filled):
            return index
        is_narrow = len(row.cells) < width and (len(filled) == 1 or 2 * len(filled) <= width)
        # A spreadsheet pads its title with delimiters.
        is_padded = width > 2 and filled == row.cells[:1]
        is_comment = row.cells[0].startswith("#") and len(row.cells) != width
        if not (is_narrow or is_padded or is_comment) or is_number(filled[0]):
            # Lines above a row of values may be values too, and are left to become rejects.
            return index if not any(map(is_number, filled)) or is_titled(rows[:index]) else 0
    return 0


def is_titled(rows: Sequence[Row]) -> bool:
    return all(row.cells[0].startswith("#") or " " in row.cells[0].strip() for row in rows)


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell.strip()) is not None


def numeric_columns(body: Sequence[Sequence[str]], width: int) -> list[int]:
    def is_numeric(column: int) -> bool:
        cells = [row[column] for row in body[:40] if len(row) > column]
        values = [cell for cell in cells if cell.strip().lower() not in NOT_A_VALUE]
        return sum(map(is_number, values)) > len(values) / 2

    return [column for column in range(min(width, 200)) if is_numeric(column)]


def is_header(first: Row, body: list[list[str]], expected: Collection[str], path: str) -> bool:
    cells = [cell.strip() for cell in first.cells]
    if any(cell.casefold() in expected for cell in cells):
        return True
    above_numbers = [cells[column] for column in numeric_columns(body, len(cells))]
    if any(not is_number(cell) and cell.lower() not in NOT_A_VALUE for cell in above_numbers):
        return True
    if expected and all(re.fullmatch(r"column_\d+", name) for name in expected):
        return False
    numbers = [cell for cell in (above_numbers if body else cells) if is_number(cell)]
    if numbers and not counts_up(numbers):
        return False
    others = [row for row in body if row != first.cells]
    if not numbers and not any(
        a == b != "" for row in others for a, b in zip(row, cells, strict=False)
    ):
        return True
    raise DataError(
        f"{path}, line {first.first + 1}: {show(','.join(cells))} could be a header or the first "
        "row. Say which with --header or --no-header."
    )


def counts_up(numbers: Sequence[str]) -> bool:
    """Whether these look like labels: years, or 0, 1, 2 as pandas writes them."""
    if len(numbers) < 2 or not all(number.isdigit() for number in numbers):
        return False
    values = list(map(int, numbers))
    is_years = all(1800 < value < 2200 for value in values) and values == sorted(set(values))
    return is_years or (len(values) > 2 and values == list(range(values[0], values[-1] + 1)[:201]))


def widths_of(first: list[str], body: list[list[str]], has_header: bool) -> tuple[int, int, int]:
    """Allow for empty columns at the end of the header, of the rows, or of both."""

    def filled(cells: Sequence[str]) -> int:
        return next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip()), 0)

    usual = Counter(map(len, body)).most_common(1)[0][0] if body else len(first)
    if not has_header or usual == len(first):
        return len(first), len(first), len(first)
    if filled(first) <= usual < len(first):
        return usual, usual, len(first)
    if usual > len(first) and all(filled(row) <= len(first) for row in body if len(row) == usual):
        return len(first), len(first), usual
    return len(first), len(first), len(first)


def unique_names(labels: Sequence[str]) -> list[str]:
    """A blank label becomes `column_3`, and a second `a` becomes `a_2`."""
    taken, seen, names = set(labels), Counter[str](), []
    for index, label in enumerate(labels):
        label = label.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
        name = base = label or f"column_{index + 1}"
        seen[base] += 1
        while (seen[base] > 1 or not label) and name in taken:
            seen[base] = max(seen[base], 2)
            name = f"{base}_{seen[base]}"
            seen[base] += name in taken
        taken.add(name)
        names.append(name)
    return names
