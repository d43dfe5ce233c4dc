"""How a CSV file is written, as its first lines show: delimiter, titles, header and widths."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from recordmill.schemas.source_options import SourceOptions
from recordmill.sources.csv.doubts import (
    refuse_cut_column,
    refuse_joined_lines,
    refuse_narrow_first_row,
)
from recordmill.sources.csv.header import count_named, is_header, title_rows
from recordmill.sources.csv.sample import (
    Row,
    best_delimiter,
    first_lines,
    has_spaces,
    rows_of,
    size_of,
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
    header_text: bytes = b""
    widths: Widths = (1, 1, 1)
    skip_lines: int = 0
    sample: Sequence[Sequence[str]] = ()


def layout_of(head: Head, options: SourceOptions, expected: Collection[str]) -> CsvLayout:
    """`expected` are the columns that the spec names, which settle most doubts."""
    lines, top, delimiter = first_lines(head, options, SAMPLE_LINES)
    if delimiter is None:
        is_named = len(expected) == 1 and lines[top:] and lines[top].strip() in expected
        delimiter = "," if is_named else best_delimiter(lines, top, options.quoting, head.path)
    syntax, rows = sampled_rows(head, lines, top, delimiter, options)
    if not rows:
        return no_table(syntax, lines[:top])
    expected = {name.strip().casefold() for name in expected}
    titles = title_rows(rows, expected, options, head.path) if options.skip_lines is None else 0
    above, rows = rows[:titles], rows[titles:]
    first, body = rows[0], [row.cells for row in rows[1:]]
    refuse_narrow_first_row(first, body, syntax, head.path)
    if len(above) == 1 and syntax.delimiter == ord(",") and not count_named(first, expected):
        refuse_cut_column(above[0], rows, syntax, head.path)
    has_header = options.header
    if has_header is None:
        has_header = is_header(first, body, expected, options, head.path)
    widths = widths_of(first.cells, body, has_header)
    for row in [*above, *rows[:has_header]]:
        refuse_joined_lines(row, lines, delimiter, range(widths[0], widths[2] + 1), head.path)
    labels = [cell.strip() if has_header else "" for cell in first.cells[: widths[1]]]
    names = unique_names(labels)
    unnamed = frozenset(name for name, label in zip(names, labels, strict=True) if not label)
    return replace(table_at(syntax, lines, rows, has_header, widths), names=names, unnamed=unnamed)


def sampled_rows(
    head: Head, lines: Sequence[str], top: int, delimiter: str, options: SourceOptions
) -> tuple[Syntax, list[Row]]:
    skip_spaces = options.skip_spaces
    if skip_spaces is None:
        plain = rows_of(lines, top, delimiter, False, options.quoting)
        skip_spaces = delimiter == " " or has_spaces(plain)
    syntax = Syntax(head.newline[0], ord(delimiter), int(skip_spaces), int(options.quoting))
    return syntax, rows_of(lines, top, delimiter, skip_spaces, options.quoting)


def no_table(syntax: Syntax, skipped: Sequence[str], widths: Widths = (1, 1, 1)) -> CsvLayout:
    return CsvLayout(syntax, size_of(skipped), len(skipped), widths=widths)


def table_at(
    syntax: Syntax, lines: Sequence[str], rows: Sequence[Row], has_header: bool, widths: Widths
) -> CsvLayout:
    """The layout of a file whose table begins with the first of `rows`."""
    first = rows[0]
    header = "".join(lines[first.first : first.after]).rstrip("\r\n") if has_header else ""
    above = first.after if has_header else first.first
    return CsvLayout(
        syntax,
        preamble_bytes=size_of(lines[:above]),
        preamble_lines=above,
        header_text=header.encode("utf-8", "surrogateescape"),
        widths=widths,
        skip_lines=first.first,
        sample=[row.cells for row in rows[has_header:]],
    )


def widths_of(first: list[str], body: list[list[str]], has_header: bool) -> Widths:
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
