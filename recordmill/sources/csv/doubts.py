"""First lines that would lose rows or cut values apart if they were taken as they stand."""

from collections.abc import Sequence

from recordmill.schemas.errors import DataError, show
from recordmill.sources.csv.delimiters import as_one_column
from recordmill.sources.csv.sample import Row, is_number, is_words_above_numbers
from recordmill.sources.text.row_bounds import Syntax


def advice_on_escapes(text: bytes, syntax: Syntax) -> str:
    """The option that would mend a malformed row, if it seems to be written with escapes."""
    if syntax.quoting and not syntax.escape and b'\\"' in text:
        return ' If \\" stands for a quote, as Spark and MySQL write it, use --escape backslash.'
    escape = bytes([syntax.escape]) if syntax.escape else b"\\"
    is_escaped = escape + syntax.separator.encode()[:1] in text or text.endswith(escape)
    if not is_escaped or syntax.escapes_line_ends:
        return ""
    if syntax.quoting and b'"' in text.replace(escape + b'"', b""):
        return ""
    options = ["--escape backslash"] * (not syntax.escape) + ["--no-quoting"] * syntax.quoting
    return (
        f" If {escape.decode()} keeps a delimiter or a line end in its cell, as MySQL writes it, "
        f"use {' '.join(options)}."
    )


def refuse_escaped_header(header: Row, syntax: Syntax, path: str) -> None:
    if header.is_broken and (fix := advice_on_escapes(header.raw, syntax)):
        raise DataError(
            f"{path}, line {header.first + 1}: {show(header.text)} has a stray quote.{fix}"
        )


def refuse_narrow_first_row(rows: Sequence[Row], syntax: Syntax, path: str) -> None:
    first, body = rows[0], [row.cells for row in rows[1:]]
    if len(body) < 2 or not all(len(row) == len(first.cells) + 1 and row[-1] for row in body):
        return
    cause = f"{path}, line {first.first + 1} has one cell fewer than each row below it."
    if all(fixes := [advice_on_escapes(row.raw, syntax) for row in rows[1:]]):
        raise DataError(cause + fixes[0])
    fix = "put quotes around each cell that holds one"
    fix = f"use {as_one_column([row.text for row in rows])}" if len(first.cells) == 1 else fix
    raise DataError(
        f"{cause} If it is a title, use --skip-lines {first.after}. If it is a header, as R "
        "writes one without its row names, "
        f"add the missing name or use --skip-lines {first.after} --no-header. If "
        f"{show(syntax.separator)} is part of the values, {fix}."
    )


def refuse_cut_column(title: Row, rows: Sequence[Row], syntax: Syntax, path: str) -> None:
    """`unit price` right above `1,5`, or `full name` above `Doe, Jane`, may head one column."""
    cells = rows[0].cells
    if len(title.cells) > 1 or title.cells[0].startswith("#") or title.after < rows[0].first:
        return
    is_cut_number = all(map(is_number, cells)) and "." not in "".join(cells)
    is_cut_text = syntax.skip_spaces and not is_words_above_numbers([row.cells for row in rows])
    if len(cells) == 2 and (is_cut_number or is_cut_text):
        raise DataError(
            f"{path}, line {title.first + 1}: {show(title.text)} could be a title above two "
            "columns, or the header of one whose values hold a comma. Say which with "
            f"--skip-lines {rows[0].first} or {as_one_column([row.text for row in rows])}."
        )


def refuse_joined_lines(
    row: Row, lines: Sequence[str], delimiter: str, widths: range, path: str
) -> None:
    """A quote left open in a title or header must not take rows of values in."""
    own = (line for line in lines[row.first : row.after] if line.strip())
    first, *later = [line.count(delimiter) + 1 for line in own]
    whole = sum(width > 1 and width in widths for width in later)
    if 2 * whole > len(later) and (whole > 1 or first in widths):
        raise DataError(
            f"{path}, line {row.first + 1}: a quote opens above the rows of values and is closed "
            f"only on line {row.after}, past lines that look like rows. Close it; if quotes are "
            "plain text in this file, use --no-quoting."
        )
