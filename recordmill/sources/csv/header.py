"""Telling titles, the header and the first row of values apart. A doubt is put to the user."""

import re
from collections.abc import Collection, Sequence

from recordmill.schemas.errors import DataError, show
from recordmill.schemas.source_options import SourceOptions
from recordmill.sources.csv.sample import (
    NOT_A_VALUE,
    Row,
    has_digit,
    is_number,
    is_words_above_numbers,
    leading_comments,
    numeric_columns,
    usual_width,
    values_below,
)

MAX_TITLE_ROWS = 12
YEARS = range(1800, 2200)


def count_named(row: Row, expected: Collection[str]) -> int:
    return len({name for cell in row.cells if (name := cell.strip().casefold()) in expected})


def filled_cells(row: Row) -> list[str]:
    return [cell for cell in row.cells if cell.strip()]


def may_be_title(row: Row, width: int) -> bool:
    filled = filled_cells(row)
    is_narrow = len(row.cells) < width and (len(filled) == 1 or 2 * len(filled) <= width)
    # As a spreadsheet writes its title. `,name` is the header of one column from pandas.
    is_padded = len(filled) == 1 and (width > 2 or (width == 2 and filled[0] == row.cells[0]))
    is_comment = row.cells[0].startswith("#") and len(row.cells) != width
    return (is_narrow or is_padded or is_comment) and not is_number(filled[0])


def title_rows(
    rows: Sequence[Row], expected: Collection[str], options: SourceOptions, path: str
) -> int:
    """How many rows stand above the table. Rows that may be values are left to be read."""
    comments = leading_comments(rows)
    width, most = usual_width(rows[comments:]), comments + MAX_TITLE_ROWS
    if options.header is not False and (sure := sure_header(rows, most, width, expected)):
        return sure
    for count, row in enumerate(rows[:most]):
        if count_named(row, expected):
            return count
        if not may_be_title(row, width):
            break
    else:
        return 0
    above, table = rows[:count], [row.cells for row in rows[count:]]
    if not above or (options.header is not False and is_words_above_numbers(table)):
        return count
    is_prose = all(row.cells[0].startswith("#") or " " in row.cells[0].strip() for row in above)
    if all(len(row.cells) != width for row in above):
        return count if is_prose else 0
    if options.header is False or any(map(is_number, table[0])):
        return 0
    if is_prose and above[-1].after < rows[count].first:  # a blank row sets it off
        return count
    if options.header:
        return 0
    raise DataError(
        f"{path}, line {above[0].first + 1}: {show(above[0].text)} could be a title or part of "
        f"the table. Say which with --skip-lines {rows[count].first} or --skip-lines 0."
    )


def sure_header(rows: Sequence[Row], most: int, width: int, expected: Collection[str]) -> int:
    """The first full row, if what stands above is slighter and it is plainly a header; else 0."""
    for count, row in enumerate(rows[:most]):
        is_slight = len(row.cells) < width or 2 * len(filled_cells(row)) <= width
        if is_slight or (row.cells[0].startswith("#") and len(row.cells) != width):
            continue
        above = [each for each in rows[:count] if not each.cells[0].startswith("#")]
        named = max((count_named(each, expected) for each in rows[:count]), default=0)
        if named or count_named(row, expected):
            return count if count_named(row, expected) > named else 0
        is_fuller = all(len(filled_cells(each)) < len(filled_cells(row)) for each in above)
        table = [each.cells for each in rows[count:]]
        return count if count and is_fuller and is_words_above_numbers(table) else 0
    return 0


def is_header(
    first: Row, body: list[list[str]], expected: Collection[str], options: SourceOptions, path: str
) -> bool:
    verdict = count_named(first, expected) > 0 or header_verdict(first, body, options.missing)
    if verdict is not None:
        return verdict
    if expected and all(name.startswith("column_") for name in expected):
        return False
    raise DataError(
        f"{path}, line {first.first + 1}: {show(first.text)} could be a header or the "
        "first row. Say which with --header or --no-header."
    )


def refuse_header_as_values(
    rows: Sequence[Row], names: Sequence[str], missing: Collection[str], path: str
) -> None:
    """Given names mean that there is no header, unless the first row is plainly one."""
    first, *below = rows[sure_header(rows, MAX_TITLE_ROWS, len(names), ()) :]
    body = [row.cells for row in below]
    cells = [cell.strip() for cell in first.cells]
    no_value = NOT_A_VALUE | {"-", *(word.lower() for word in missing)}

    def is_name(column: int) -> bool:
        cell, values = cells[column], values_below(body, column)
        if cell.casefold() == names[column].casefold():
            return cell not in values
        is_word = not has_digit(cell) and cell.lower() not in no_value
        return is_word and looks_like_header and bool(values) and all(map(has_digit, values))

    known = [["" if cell.lower() in no_value else cell for cell in cells], *body]
    looks_like_header = header_verdict(first, body, missing) is True
    if is_words_above_numbers(known) or any(map(is_name, range(min(len(cells), len(names), 200)))):
        raise DataError(
            f"{path}, line {first.first + 1}: {show(first.text)} looks like a header, and with "
            "--names it would be a row. To replace its names, add --header; if it is a row, "
            "add --no-header."
        )


def header_verdict(first: Row, body: list[list[str]], missing: Collection[str]) -> bool | None:
    cells = [cell.strip() for cell in first.cells]
    numeric = numeric_columns(body, len(cells)) if body else range(len(cells))
    numbers = [column for column in numeric if is_number(cells[column])]
    no_value = NOT_A_VALUE | {"-", *(word.lower() for word in missing)}
    words = [n for n in numeric if n not in numbers and cells[n].lower() not in no_value]
    if numbers:
        # Above a column that has words of its own, such as product codes, a word proves nothing.
        words = [n for n in words if body and all(map(is_number, values_below(body, n)))]
        if words:
            return len(words) > 2 * len(numbers) or None
        return None if are_labels(cells, numbers, body) else False
    if words:
        return True
    # pandas leaves the name of its index blank; otherwise gaps above numbers may be values.
    if set(numeric) - ({0} if not cells[0] else set()):
        return None
    if alike := [cell for n, cell in enumerate(cells[:200]) if is_like_values(cell, body, n)]:
        return None if all(re.search(r"[^\W\dTZ]", cell) for cell in alike) else False
    others = (row for row in body if row != first.cells)
    recurs = any(a == b != "" for row in others for a, b in zip(row, cells, strict=False))
    return None if recurs else True


def is_like_values(cell: str, body: list[list[str]], column: int) -> bool:
    """Whether a cell has the pattern of most below it, as dates, `7%` and addresses have."""

    def pattern(text: str) -> str:
        mark = re.search(r"@|://|^\[(?=[-\d])", text)
        return mark[0] if mark else re.sub(r"\d+([.,]\d+)*", "0", text)

    own, below = pattern(cell), values_below(body, column)
    return own != cell and 2 * sum(pattern(value) == own for value in below) > len(below)


def are_labels(cells: Sequence[str], columns: Sequence[int], body: list[list[str]]) -> bool:
    """Whether numbers may name their columns: 0, 1, 2; years; or integers above fractions."""
    if not all(cells[column].isdecimal() and len(cells[column]) < 20 for column in columns):
        return False
    values = [int(cells[column]) for column in columns]
    below = [value for column in columns for value in values_below(body, column)]
    counts_up = values == list(range(values[0], values[0] + len(values)))
    is_position = values[0] == 0 and (len(values) > 1 or not cells[0])
    if counts_up and (is_position or len(values) > 2):
        return True
    years_below = [v for v in below if v.isdecimal() and len(v) == 4 and int(v) in YEARS]
    if all(value in YEARS for value in values) and 2 * len(years_below) < len(below):
        return True
    return len(below) > 5 and not any(value.lstrip("-").isdecimal() for value in below)
