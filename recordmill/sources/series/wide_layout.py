"""How a wide file is written. Its rows may differ in length, so their widths settle nothing."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise

from recordmill.schemas.errors import DataError, show
from recordmill.schemas.source_options import SourceOptions
from recordmill.sources.csv.delimiters import COLONS, DELIMITERS
from recordmill.sources.csv.doubts import refuse_joined_lines
from recordmill.sources.csv.header import MAX_TITLE_ROWS
from recordmill.sources.csv.layout import (
    CsvLayout,
    footer_in_sample,
    no_table,
    sampled_rows,
    table_at,
    without_last,
    without_lines_below_header,
)
from recordmill.sources.csv.sample import (
    NOT_A_VALUE,
    Row,
    first_lines,
    has_digit,
    is_number,
)
from recordmill.sources.text.opening import Head

SAMPLE_LINES = 40
# Every unit works the layout out again, so only the start of each line is looked at.
SAMPLE_CHARACTERS, SAMPLE_CELLS = 2000, 100
ID_LABEL = re.compile(r"([a-z]+[ _])?id|name|series", re.IGNORECASE)
DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.\d+|\d{4}\.\d\d?\.\d\d?")
ANY_WIDTH = (1, 2**31, 2**31)


def wide_layout(head: Head, options: SourceOptions, first_point: int) -> CsvLayout:
    """`first_point` is the index of the first cell that holds a point."""
    lines, top, delimiter = first_lines(head, options, SAMPLE_LINES)
    footer = footer_in_sample(head, lines, options)
    delimiter = delimiter or commonest_delimiter(without_last(lines, footer)[top:], options.quoting)
    starts = [start_of(line, delimiter) for line in lines]
    syntax, rows = sampled_rows(head, starts, top, delimiter, options, footer)
    if not rows:
        return no_table(syntax, lines[:top], ANY_WIDTH)
    may_have_titles = options.skip_lines is None and options.header is not False
    points = [filled_points(row, first_point, options.missing) for row in rows[:MAX_TITLE_ROWS]]
    titles = title_rows(rows, points, head.path) if may_have_titles else 0
    has_header = True if options.skip_after_header else options.header
    if has_header is None:
        has_header = is_header(rows[titles:], points[titles], head.path)
    if has_header:
        refuse_id_among_points(rows[titles], first_point, head.path)
    for row in rows[: titles + has_header]:
        refuse_joined_lines(row, starts, delimiter, range(3, ANY_WIDTH[2]), head.path)
    rows = without_lines_below_header(rows[titles:], lines, options, head)
    return table_at(syntax, lines, rows, has_header, ANY_WIDTH, options.skip_after_header)


def start_of(line: str, delimiter: str) -> str:
    is_short = len(line) <= SAMPLE_CHARACTERS
    return line if is_short else line[:SAMPLE_CHARACTERS].rsplit(delimiter, 1)[0]


def commonest_delimiter(lines: Sequence[str], quoting: bool) -> str:
    """Commas may be decimal marks, so they must clearly outnumber another delimiter."""
    text = "".join(line[:SAMPLE_CHARACTERS] for line in lines)
    text = re.sub(r'"[^"]*"', "", text) if quoting else text
    best = max(DELIMITERS, key=lambda mark: text.count(mark) * (2 if mark == "," else 3))
    if text.count(COLONS) > 2 * text.count(best) and re.search(
        r"::[-+]?[\d.]+\s*(::|$)", text, re.M
    ):
        return COLONS
    return best if best in text else ","


def filled_points(row: Row, first_point: int, missing: Collection[str]) -> list[str]:
    cells = (cell.strip() for cell in row.cells[first_point : first_point + SAMPLE_CELLS])
    return [cell for cell in cells if cell.lower() not in NOT_A_VALUE and cell not in missing]


def is_point(cell: str) -> bool:
    return is_number(cell) and not DOTTED_DATE.fullmatch(cell)


def is_labels(row: Row, points: Sequence[str]) -> bool:
    is_mostly_words = 2 * sum(map(is_point, points)) < len(points)
    return is_mostly_words or ID_LABEL.fullmatch(row.cells[0].strip()) is not None


def may_be_times(points: Sequence[str]) -> bool:
    """Whether numbers only rise or fall, as years do, or rise but for restarts, as hours do."""
    try:
        numbers = [float(cell.replace(",", ".")) for cell in points]
    except ValueError:
        return False
    steps = [round(following - one, 6) for one, following in pairwise(numbers)]
    if all(step > 0 for step in steps) or (len(steps) > 1 and all(step < 0 for step in steps)):
        return True
    usual, count = Counter(steps).most_common(1)[0]
    return usual > 0 and 4 * count > 3 * len(steps)


def title_rows(rows: Sequence[Row], points: Sequence[list[str]], path: str) -> int:
    """A row of a cell or two is a title only above a header; else it may be the header itself."""
    for index, (row, cells) in enumerate(zip(rows[:MAX_TITLE_ROWS], points, strict=False)):
        if row.cells[0].startswith("#") or (len(cells) < 2 and not any(map(is_number, cells))):
            continue
        if not index or is_labels(row, cells):
            return index
        if " " in rows[0].cells[0].strip() and may_be_times(cells):
            raise DataError(
                f"{path}, line {rows[0].first + 1}: {show(rows[0].text)} could be a title or "
                f"the header. Say which with --skip-lines {row.first} or --skip-lines 0."
            )
        break
    return 0


def is_header(rows: Sequence[Row], points: Sequence[str], path: str) -> bool:
    """`points` are those of the first row."""
    first, (own, *ids) = rows[0], [row.cells[0] for row in rows]
    if is_labels(first, points) or not own.strip() or not "".join(first.cells[1:]).strip():
        return True
    is_odd_id = bool(ids) and not has_digit(own) and all(map(has_digit, ids))
    if is_odd_id and all(map(is_number, ids)):
        return True
    if not is_odd_id and not may_be_times(points):
        return False
    raise DataError(
        f"{path}, line {first.first + 1}: {show(first.text)} could be a header or the "
        "first series. Say which with --header or --no-header."
    )


def refuse_id_among_points(header: Row, first_point: int, path: str) -> None:
    """pandas writes its index, with no name, before the ids."""
    label = "".join(header.cells[1:2]).strip()
    if first_point == 1 and not header.cells[0].strip() and ID_LABEL.fullmatch(label):
        raise DataError(
            f"{path}, line {header.first + 1}: {show(label)} is the second column, so its ids "
            "would be read as points. Remove the first, or set windows.skip_columns to 1, "
            "which leaves them out and names each series by the first."
        )
