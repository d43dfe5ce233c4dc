"""How a wide file is written. Its rows may differ in length, so their widths settle nothing."""

import re
from collections.abc import Sequence
from itertools import pairwise

from recordmill.formats.csv.header import MAX_TITLE_ROWS
from recordmill.formats.csv.layout import CsvLayout
from recordmill.formats.csv.sample import (
    DELIMITERS,
    NOT_A_VALUE,
    Row,
    first_lines,
    has_spaces,
    is_number,
    rows_of,
    size_of,
)
from recordmill.formats.text.opening import Head
from recordmill.formats.text.row_bounds import Syntax
from recordmill.schemas.errors import DataError, show
from recordmill.schemas.source_options import SourceOptions

SAMPLE_LINES = 40
# Every unit works the layout out again, so only the start of each line is looked at.
SAMPLE_CHARACTERS, SAMPLE_CELLS = 2000, 100
ID_LABELS = {"id", "name", "series"}
ANY_WIDTH = (1, 2**31, 2**31)


def wide_layout(head: Head, options: SourceOptions, first_point: int) -> CsvLayout:
    """`first_point` is the index of the first cell that holds a point."""
    lines, top, delimiter = first_lines(head, options, SAMPLE_LINES)
    delimiter = delimiter or commonest_delimiter(lines[top:])
    starts = [start_of(line, delimiter) for line in lines]
    skip_spaces = options.skip_spaces
    if skip_spaces is None:
        skip_spaces = has_spaces(rows_of(starts, top, delimiter, False))
    rows = rows_of(starts, top, delimiter, skip_spaces)
    syntax = Syntax(head.newline[0], ord(delimiter), int(skip_spaces), quoting=1)
    if not rows:
        return CsvLayout(syntax, size_of(lines[:top]), top, widths=ANY_WIDTH)
    if options.skip_lines is None and options.header is not False:
        rows = rows[title_rows(rows, first_point) :]
    first, has_header = rows[0], options.header
    if has_header is None:
        has_header = is_header(rows, first_point, head.path)
    header = "".join(lines[first.first : first.after]).rstrip("\r\n") if has_header else ""
    above = first.after if has_header else first.first
    return CsvLayout(
        syntax,
        preamble_bytes=size_of(lines[:above]),
        preamble_lines=above,
        header_text=header.encode("utf-8", "surrogateescape"),
        widths=ANY_WIDTH,
        skip_lines=first.first,
        sample=[row.cells for row in rows[has_header:]],
    )


def start_of(line: str, delimiter: str) -> str:
    is_short = len(line) <= SAMPLE_CHARACTERS
    return line if is_short else line[:SAMPLE_CHARACTERS].rsplit(delimiter, 1)[0]


def commonest_delimiter(lines: Sequence[str]) -> str:
    """Commas may be decimal marks, so they must clearly outnumber another delimiter."""
    text = re.sub(r'"[^"]*"', "", "".join(line[:SAMPLE_CHARACTERS] for line in lines))
    best = max(DELIMITERS, key=lambda mark: text.count(mark) * (2 if mark == "," else 3))
    return best if best in text else ","


def filled_points(row: Row, first_point: int) -> list[str]:
    cells = row.cells[first_point : first_point + SAMPLE_CELLS]
    return [cell for cell in cells if cell.strip().lower() not in NOT_A_VALUE]


def is_labels(row: Row, first_point: int) -> bool:
    if row.cells[0].strip().casefold() in ID_LABELS:
        return True
    cells = filled_points(row, first_point)
    return 2 * sum(map(is_number, cells)) < len(cells)


def title_rows(rows: Sequence[Row], first_point: int) -> int:
    """A row of a cell or two is a title only above a header; else it may be the header itself."""
    for index, row in enumerate(rows[:MAX_TITLE_ROWS]):
        cells = filled_points(row, first_point)
        is_note = row.cells[0].startswith("#") or (
            len(cells) < 2 and not any(map(is_number, cells))
        )
        if not is_note:
            return index if is_labels(row, first_point) else 0
    return 0


def is_header(rows: Sequence[Row], first_point: int, path: str) -> bool:
    first, cells = rows[0], filled_points(rows[0], first_point)
    ids_are_numbers = len(rows) > 1 and all(is_number(row.cells[0]) for row in rows[1:])
    if is_labels(first, first_point) or (ids_are_numbers and not is_number(first.cells[0])):
        return True
    if not first.cells[0].strip() or not "".join(first.cells[1:]).strip():
        return True
    # Numbers that only rise may be years, times or positions.
    keys = [(len(cell), cell) for cell in map(str.strip, cells)]
    if any(one >= following for one, following in pairwise(keys)):
        return False
    raise DataError(
        f"{path}, line {first.first + 1}: {show(','.join(first.cells))} could be a header or the "
        "first series. Say which with --header or --no-header."
    )
