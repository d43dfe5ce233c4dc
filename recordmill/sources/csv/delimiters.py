"""The delimiter that suits a file's first lines. A doubt is put to the user."""

from collections import Counter
from collections.abc import Sequence

from recordmill.schemas.errors import DataError, show
from recordmill.sources.csv.sample import (
    Dialect,
    is_number,
    is_words_above_numbers,
    leading_comments,
    numeric_columns,
    rows_of,
    usual_width,
    values_below,
)

DELIMITERS = "\t;|,"  # in a tie, a comma is likelier to be part of a cell than the others
COLONS = "::"
Table = list[list[str]]


def best_delimiter(lines: Sequence[str], top: int, dialect: Dialect, path: str) -> str:
    """The one that gives the most rows one width; then the first row too; then the most numbers."""

    def fitness(delimiter: str) -> tuple[int, ...]:
        rows = rows_of(lines, top, dialect.tried_with(delimiter)) if delimiter in text else []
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
    if COLONS in text and do_colons_delimit(lines, top, dialect.tried_with(best), path):
        return COLONS
    if not scores[best][0]:
        refuse_other_delimiters(lines, top, path)
        refuse_quoted_rows(lines, top, path)
        return ","
    return best


def even_table(lines: Sequence[str], top: int, dialect: Dialect) -> Table:
    """The rows of the usual width, if that is above 1 and most rows below the titles have it."""
    rows = rows_of(lines, top, dialect)
    width = usual_width(rows) if rows else 1
    if width == 1:
        return []
    titles = [len(row.cells) for row in rows].index(width)
    table = [row.cells for row in rows if len(row.cells) == width]
    is_under_one_word = titles == 1 and len(rows[0].text.split()) == 1
    if is_under_one_word and not is_words_above_numbers(table):
        return []
    return table if 4 * len(table) >= 3 * (len(rows) - titles) else []


def plain_number_columns(table: Table) -> list[int]:
    body = table[1:] or table
    columns = numeric_columns(body, len(table[0])) if table else []
    return [n for n in columns if not any("," in value for value in values_below(body, n))]


def do_colons_delimit(lines: Sequence[str], top: int, rival: Dialect, path: str) -> bool:
    """`::` also stands in names of C++ and in IPv6 addresses, so it takes numbers to be sure."""
    table, other = even_table(lines, top, rival.tried_with(COLONS)), even_table(lines, top, rival)
    if not table:
        return False
    numbers = plain_number_columns(table)
    if other and (plain_number_columns(other) or not numbers):
        return False
    is_sure = 0 in numbers or (numbers and (len(table[0]) > 2 or is_words_above_numbers(table)))
    if is_sure and (len(other) < len(table) or len(table) == 1):
        return True
    otherwise = (
        f"if {show(rival.delimiter)} is between them, use {delimiter_option(rival.delimiter)}"
        if other
        else as_one_text(lines, table[0])
    )
    raise DataError(
        f'{path}: the rows look like {len(table[0])} columns with "::" between them. '
        f"If so, use {delimiter_option(COLONS)}; {otherwise}."
    )


def delimiter_option(delimiter: str) -> str:
    if delimiter == "\x01":
        return 'source: {delimiter: "\\x01"} in a spec'
    return "--delimiter tab" if delimiter == "\t" else f'--delimiter "{delimiter}"'


def as_one_column(lines: Sequence[str], choices: str = ";\t|^~") -> str:
    """The option that leaves these lines whole: a delimiter that none of them holds."""
    text = "".join(lines)
    return delimiter_option(next((mark for mark in choices if mark not in text), "\x01"))


def as_one_text(lines: Sequence[str], first: Sequence[str]) -> str:
    """The advice also settles the header, of which one column of text shows nothing."""
    header = "--no-header" if any(map(is_number, first)) else "--header"
    return f"to read each line as one text, use {header} {as_one_column(lines)}"


def refuse_other_delimiters(lines: Sequence[str], top: int, path: str) -> None:
    """What would be one column of text may be a table whose delimiter is not looked for."""
    for mark in "\t\x01^~ ":
        if mark not in "".join(lines[top:]):
            continue
        first, *body = [row.cells for row in rows_of(lines, top, Dialect(mark, True))] or [[]]
        width = len(body[0]) if len(body) > 1 else 0
        is_even = width > 1 and all(len(cells) == width for cells in body)
        # R leaves the column of row names out of the header.
        may_be_header = len(first) == width or (
            len(first) == width - 1 and (width > 2 or mark == "\t")
        )
        if is_even and may_be_header and numeric_columns(body, width):
            raise DataError(
                f"{path}: the rows look like {width} columns with {show(mark)} between them. "
                f"If so, use {delimiter_option(mark)}; {as_one_text(lines, first)}."
            )


def refuse_quoted_rows(lines: Sequence[str], top: int, path: str) -> None:
    """A spreadsheet that has opened a table as one column saves each row as one quoted cell."""
    if not all(line.startswith('"') for line in lines[top:] if line.strip()):
        return
    inside = [row.cells[0] for row in rows_of(lines, top, Dialect(","))]
    for mark in DELIMITERS:
        table = [row.cells for row in rows_of(inside, 0, Dialect(mark, True))]
        widths = set(map(len, table))
        if len(widths) == 1 and min(widths) > 1 and is_words_above_numbers(table):
            raise DataError(
                f"{path}: each row stands in quotes as a whole, so its {min(widths)} columns are "
                "one cell. Export the table again; to read each row as one text, use "
                f"{delimiter_option(',')}."
            )


def refuse_absent_delimiter(lines: Sequence[str], delimiter: str, path: str) -> None:
    """A long delimiter that is mistyped, or meant as a pattern, would give one column."""
    filled = [line for line in lines if line.strip()]
    if len(delimiter.encode()) > 1 and filled and not any(delimiter in line for line in filled):
        raise DataError(
            f"{path}: the delimiter {show(delimiter)} is in none of the first lines, such as "
            f"{show(filled[0].rstrip())}. Give --delimiter the very characters between two cells."
        )
