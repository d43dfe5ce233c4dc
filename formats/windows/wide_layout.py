"""How a wide file is written. Its rows may differ in length, so their widths settle nothing."""

import re
from collections.abc import Sequence
from itertools import pairwise

from recordmill.formats.csv.header import MAX_TITLE_ROWS
from recordmill.formats.csv.layout import CsvLayout, no_table, sampled_rows, table_at
from recordmill.formats.csv.sample import (
    DELIMITERS,
    NOT_A_VALUE,
    Row,
    first_lines,
    is_number,
)
from recordmill.formats.text.opening import Head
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
    delimiter = delimiter or commonest_delimiter(lines[top:], options.quoting)
    starts = [start_of(line, delimiter) for line in lines]
    syntax, rows = sampled_rows(head, starts, top, delimiter, options)
    if not rows:
        return no_table(syntax, lines[:top], ANY_WIDTH)
    if options.skip_lines is None and options.header is not False:
        rows = rows[title_rows(rows, first_point) :]
    has_header = options.header
    if has_header is None:
        has_header = is_header(rows, first_point, head.path)
    return table_at(syntax, lines, rows, has_header, ANY_WIDTH)


def start_of(line: str, delimiter: str) -> str:
    is_short = len(line) <= SAMPLE_CHARACTERS
    return line if is_short else line[:SAMPLE_CHARACTERS].rsplit(delimiter, 1)[0]


def commonest_delimiter(lines: Sequence[str], quoting: bool) -> str:
    """Commas may be decimal marks, so they must clearly outnumber another delimiter."""
    text = "".join(line[:SAMPLE_CHARACTERS] for line in lines)
    text = re.sub(r'"[^"]*"', "", text) if quoting else text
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
