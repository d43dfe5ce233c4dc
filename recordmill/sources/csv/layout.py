"""How a CSV file is written, as its first lines show: delimiter, titles, header and widths."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from recordmill.schemas.column_names import expand_names
from recordmill.schemas.errors import DataError, counted, show
from recordmill.schemas.source_options import SourceOptions
from recordmill.sources.csv import lookalikes
from recordmill.sources.csv.delimiters import best_delimiter, refuse_absent_delimiter
from recordmill.sources.csv.doubts import (
    refuse_cut_column,
    refuse_escaped_header,
    refuse_joined_lines,
    refuse_narrow_first_row,
)
from recordmill.sources.csv.header import (
    MAX_TITLE_ROWS,
    count_named,
    is_header,
    refuse_header_as_values,
    title_rows,
)
from recordmill.sources.csv.sample import (
    Dialect,
    Row,
    first_lines,
    has_spaces,
    rows_of,
    size_of,
    usual_width,
)
from recordmill.sources.text.opening import Head
from recordmill.sources.text.row_bounds import Syntax
from recordmill.sources.text.source import Layout

SAMPLE_LINES = 200
Widths = tuple[int, int, int]  # fewest cells, most filled cells, most cells


@dataclass(frozen=True)
class CsvLayout(Layout):
    names: Sequence[str] = ()
    unnamed: frozenset[str] = frozenset()  # names that stand in for blank ones
    is_named_by_option: bool = False
    header_text: bytes = b""
    widths: Widths = (1, 1, 1)
    skip_lines: int = 0
    lines_below_header: int = 0
    sample: Sequence[Sequence[str]] = ()


def layout_of(head: Head, options: SourceOptions, expected: Collection[str]) -> CsvLayout:
    """`expected` are the columns that the spec names, which settle most doubts."""
    lines, top, given = first_lines(head, options, SAMPLE_LINES)
    footer = footer_in_sample(head, lines, options)
    delimiter = given or found_delimiter(
        without_last(lines, footer), top, options, expected, head.path
    )
    syntax, rows = sampled_rows(head, lines, top, delimiter, options, footer)
    if not rows:
        return no_table(syntax, lines[:top])
    expected = {name.strip().casefold() for name in expected}
    has_header = options.header
    if options.skip_after_header or options.names:
        has_header = bool(options.skip_after_header or options.header)
    if has_header is None and not any(count_named(row, expected) for row in rows[:MAX_TITLE_ROWS]):
        if not given:
            lookalikes.refuse_near_libsvm(rows, head.path)
        if lookalikes.is_prose(rows, delimiter, head.path):
            raise lookalikes.lines_of_text(rows, head.path)
    titles = 0
    if options.skip_lines is None:
        known = options.model_copy(update={"header": has_header})
        titles = title_rows(rows, expected, known, head.path)
    above, rows = rows[:titles], without_lines_below_header(rows[titles:], lines, options, head)
    first, body = rows[0], [row.cells for row in rows[1:]]
    if not options.names:
        refuse_narrow_first_row(rows, syntax, head.path)
        if len(above) == 1 and delimiter == "," and not count_named(first, expected):
            refuse_cut_column(above[0], rows, syntax, head.path)
    if has_header is None:
        has_header = is_header(first, body, expected, options, head.path)
        is_guess = has_header and not count_named(first, expected)
        if is_guess and lookalikes.is_list_of_values(rows, head.path):
            raise lookalikes.lines_of_text(rows, head.path)
    if options.names:
        labels = expand_names(options.names)
        widths = widths_for_names(len(labels), rows[has_header:] or rows, delimiter, head.path)
        if options.header is None:
            refuse_header_as_values(rows, labels, options.missing, head.path)
    else:
        if has_header:
            refuse_escaped_header(first, syntax, head.path)
        widths = widths_of(first.cells, body, has_header)
        labels = [cell.strip() if has_header else "" for cell in first.cells[: widths[1]]]
    for row in [*above, *rows[:has_header]]:
        refuse_joined_lines(row, lines, delimiter, range(widths[0], widths[2] + 1), head.path)
    names = unique_names(labels)
    unnamed = frozenset(name for name, label in zip(names, labels, strict=True) if not label)
    table = table_at(syntax, lines, rows, has_header, widths, options.skip_after_header)
    return replace(table, names=names, unnamed=unnamed, is_named_by_option=bool(options.names))


def found_delimiter(
    lines: Sequence[str], top: int, options: SourceOptions, expected: Collection[str], path: str
) -> str:
    if len(expected) == 1 and lines[top:] and lines[top].strip() in expected:
        return ","
    return best_delimiter(lines, top, Dialect(quoting=options.quoting, escape=options.escape), path)


def footer_in_sample(head: Head, lines: Sequence[str], options: SourceOptions) -> int:
    """How many of the sample's last rows are the footer, which shows nothing of the table."""
    reaches_end = options.skip_footer and head.is_all and size_of(lines) == len(head.text)
    return options.skip_footer if reaches_end else 0


def without_last(lines: Sequence[str], count: int) -> Sequence[str]:
    filled = [number for number, line in enumerate(lines) if line.strip()]
    return lines[: filled[-count]] if 0 < count < len(filled) else lines


def sampled_rows(
    head: Head, lines: Sequence[str], top: int, delimiter: str, options: SourceOptions, footer: int
) -> tuple[Syntax, list[Row]]:
    """The rows from line `top` on, without the last `footer` of them."""
    skip_spaces = delimiter == " " if options.skip_spaces is None else options.skip_spaces
    dialect = Dialect(delimiter, skip_spaces, options.quoting, options.escape)

    def rows_in(dialect: Dialect) -> list[Row]:
        rows = rows_of(lines, top, dialect)
        return rows[: max(len(rows) - footer, 1)]

    refuse_absent_delimiter(lines[top:], delimiter, head.path)
    rows = rows_in(dialect)
    if options.skip_spaces is None and not skip_spaces and has_spaces(rows):
        rows = rows_in(dialect := dialect._replace(skip_spaces=True))
    return dialect.syntax(head.newline[0]), rows


def without_lines_below_header(
    rows: Sequence[Row], lines: Sequence[str], options: SourceOptions, head: Head
) -> list[Row]:
    """`rows` begin with the header."""
    end = rows[0].after + options.skip_after_header
    if end > len(lines) and not head.is_all:
        raise DataError(
            f"{head.path}: the lines to skip reach past the first {len(lines):,}, which are all "
            "that is looked at. Remove them from the file, or lower --skip-after-header."
        )
    if cut := next((row for row in rows if row.first < end < row.after), None):
        raise DataError(
            f"{head.path}, line {end}: the lines to skip end inside a row. To skip all of it, use "
            f"--skip-after-header {cut.after - rows[0].after}."
        )
    return [rows[0], *(row for row in rows if row.first >= end)]


def no_table(syntax: Syntax, skipped: Sequence[str], widths: Widths = (1, 1, 1)) -> CsvLayout:
    return CsvLayout(syntax, size_of(skipped), len(skipped), widths=widths)


def table_at(
    syntax: Syntax,
    lines: Sequence[str],
    rows: Sequence[Row],
    has_header: bool,
    widths: Widths,
    below_header: int,
) -> CsvLayout:
    """The layout of a file whose table begins with the first of `rows`."""
    first = rows[0]
    header = "".join(lines[first.first : first.after]).rstrip("\r\n") if has_header else ""
    below_header = sum(map(bool, lines[first.after : first.after + below_header]))
    above = first.after + below_header if has_header else first.first
    return CsvLayout(
        syntax,
        preamble_bytes=size_of(lines[:above]),
        preamble_lines=above,
        header_text=header.encode("utf-8", "surrogateescape"),
        widths=widths,
        skip_lines=first.first,
        lines_below_header=below_header,
        sample=[row.cells for row in rows[has_header:]],
    )


def filled(cells: Sequence[str]) -> int:
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip()), 0)


def widths_for_names(count: int, rows: Sequence[Row], delimiter: str, path: str) -> Widths:
    """Empty columns at the end of the rows need no names."""
    usual = usual_width(rows)
    fitting = [row for row in rows if len(row.cells) == usual]
    if 2 * sum(len(row.cells) == count for row in rows) >= len(rows):
        return count, count, count
    if usual > count and all(filled(row.cells) <= count for row in fitting):
        return count, count, usual
    raise DataError(
        f"{path}, line {fitting[0].first + 1}: {show(fitting[0].text)} has "
        f"{counted(usual, 'cell')} with {show(delimiter)} as the delimiter, and --names gives "
        f"{counted(count, 'name')}. Name every column, or set --delimiter."
    )


def widths_of(first: list[str], body: list[list[str]], has_header: bool) -> Widths:
    """Allow for empty columns at the end of the header, of the rows, or of both."""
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
