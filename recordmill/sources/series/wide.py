"""Wide CSV files as a source: a series a row, with its id and then any number of points."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from recordmill.core.batch import Batch, Origin
from recordmill.core.cells import Cells
from recordmill.core.ledger import Fault
from recordmill.core.ragged import list_array, scratch
from recordmill.core.source import Resolved
from recordmill.kernels.jit import kernel
from recordmill.kernels.machine import Bytes
from recordmill.kernels.numbers import FRACTION, INVALID, MISSING, ROUNDED, trimmed
from recordmill.kernels.quoting import QUOTE, SPACE, close_quote
from recordmill.schemas.errors import UsageError, show
from recordmill.schemas.feature import Feature
from recordmill.schemas.windows import SERIES, Windows, points
from recordmill.sources.csv.escapes import unescaped
from recordmill.sources.csv.layout import CsvLayout
from recordmill.sources.csv.rows import read_rows
from recordmill.sources.csv.sample import Dialect, rows_of
from recordmill.sources.csv.source import DECIMAL_COMMA, CsvSource
from recordmill.sources.narrowing import Losses, Measure, holds_zeros, measure_cells
from recordmill.sources.series.points import range_fault
from recordmill.sources.series.wide_layout import wide_layout
from recordmill.sources.text.blocks import Block
from recordmill.sources.text.features import Parsed, batch_of, parse_feature, without_words
from recordmill.sources.text.masks import masked
from recordmill.sources.text.opening import Head
from recordmill.sources.text.reasons import NUMBER_WITH_MARKS, explain_cell
from recordmill.sources.text.row_bounds import Syntax, count_occurrences
from recordmill.sources.text.values import Values, marks_of, numbers
from recordmill.storage.listing import InputFile

Array = np.ndarray
# Windows are about a hundred times the size of their points, so a unit of work is less text.
WIDE_UNIT_BYTES = 1 << 20


@kernel
def split_points(
    data: Bytes,
    row_starts: Array,
    row_stops: Array,
    syntax: tuple[int, ...],
    first_point: int,
    starts: Array,
    stops: Array,
    offsets: Array,
) -> None:
    """Find the cells of well-formed rows, from `first_point` to the last that is not blank."""
    newline, delimiter, skip_spaces, quoting = syntax
    offsets[0] = 0
    for row in range(len(row_starts)):
        at, stop = np.int64(row_starts[row]), np.int64(row_stops[row])
        count = filled = offsets[row]
        column = 0
        while at < stop:
            while skip_spaces and at < stop and data[at] == SPACE:
                at += 1
            start = at
            if at < stop and data[at] == QUOTE and quoting:
                start += 1
                end, at = close_quote(data, start, stop, delimiter, newline)
                at = stop if at < 0 else at
            else:
                while at < stop and data[at] != delimiter:
                    at += 1
                end = at
            if column >= first_point:
                starts[count], stops[count] = start, end
                count += 1
                start, end = trimmed(data, start, end)
                filled = count if end > start else filled
            at, column = at + 1, column + 1
        offsets[row + 1] = filled


@dataclass
class WideSeriesSource(CsvSource):
    """Gives each row's id, and its points as a list in which a missing one is null."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.unit_bytes = min(self.unit_bytes, WIDE_UNIT_BYTES)

    @property
    def windows(self) -> Windows:
        return self.reading.own["windows"]

    @property
    def first_point(self) -> int:
        return 1 + self.windows.skip_columns

    def layout(self, head: Head) -> CsvLayout:
        return wide_layout(head, self.reading.options, self.first_point)

    def resolve(self, files: Sequence[InputFile]) -> Resolved:
        if self.reading.options.format != "csv":
            raise UsageError(
                f"windows with layout: wide read CSV, and this is {self.reading.options.format}. "
                "If a row holds one point, use layout: long."
            )
        if self.reading.exclude:
            raise UsageError("exclude does not apply to wide series. Use windows.skip_columns.")
        if self.reading.options.names:
            raise UsageError(
                "--names does not apply to wide series, whose columns are an id and its points. "
                "Leave it out; if the file has no header, use --no-header."
            )
        return super().resolve(files)

    def has_decimal_commas(self, layout: CsvLayout) -> bool:
        if layout.syntax.delimiter == ord(",") or self.reading.options.thousands == ",":
            return False
        cells = [cell.strip() for row in layout.sample for cell in row[self.first_point :]]
        has_commas = any(re.fullmatch(DECIMAL_COMMA, cell) for cell in cells)
        return has_commas and not any("." in cell for cell in cells)

    def parse(self, path: str, layout: CsvLayout, block: Block) -> Batch:
        rows, options = read_rows(path, layout, block, [0]), self.reading.options
        ids = parse_feature(SERIES, Feature(type="bytes"), [rows.columns[0]], options)
        assert isinstance(rows.passage.raw, Cells)
        cells, offsets = self.cells_of(rows.passage.raw, layout, block)
        values = numbers(cells, self.windows.point_type("") == "float", marks_of(options))
        values = without_words(values, cells, options.missing) if options.missing else values
        of_points = [self.type_fault(cells, values)]
        if self.windows.horizon:
            of_points.append(range_fault(values.array, "", self.windows))
        faults = [each for fault in of_points for each in self.by_row(fault, offsets, layout)]
        no_id = np.flatnonzero(rows.columns[0].starts == rows.columns[0].stops)
        faults.append(Fault(no_id, column_name(layout, 0), lambda _: "the series has no id."))
        rounded = int(np.count_nonzero(values.statuses == ROUNDED))
        measures: tuple[Measure, ...] = ()
        if self.windows.point_type("") == "float":
            measures = (
                measure_cells(
                    points(), cells, marks_of(options), values.is_odd and holds_zeros(values.array)
                ),
            )
        listed = Parsed(list_array(values.array, offsets), faults, Losses(rounded, measures))
        return batch_of({SERIES: ids, points(): listed}, Origin.of(rows.passage), rows.ledger)

    def cells_of(self, rows: Cells, layout: CsvLayout, block: Block) -> tuple[Cells, Array]:
        syntax, mask = layout.syntax, masked(block.data, block.size, layout.syntax)
        room = count_occurrences(mask, 0, block.size, syntax.delimiter)
        starts, stops = scratch(room, np.int32), scratch(room, np.int32)
        offsets = np.empty(len(rows) + 1, np.int64)
        split_points(
            mask, rows.starts, rows.stops, syntax.codes, self.first_point, starts, stops, offsets
        )
        cells = Cells(block.data, starts[: offsets[-1]], stops[: offsets[-1]], bool(syntax.quoting))
        return unescaped([cells], syntax)[0][0] if syntax.escape else cells, offsets

    def type_fault(self, cells: Cells, values: Values) -> Fault:
        kind = self.windows.point_type("")

        def reason(point: int) -> str:
            text, status = cells.text(point), values.statuses[point]
            if NUMBER_WITH_MARKS.fullmatch(text) and status == INVALID:
                return explain_cell(text, "", Feature(type=kind), self.reading.options)
            if status == FRACTION:
                return f"{show(text)} is not a whole number, and the history or target is int64."
            if status == INVALID:
                return (
                    f"{show(text)} is not a number. If it marks a gap, list it in source.missing."
                )
            return f"{show(text)} is too large for {'float32' if kind == 'float' else kind}."

        return Fault(np.flatnonzero(values.statuses > MISSING), None, reason)

    def by_row(self, fault: Fault, offsets: Array, layout: CsvLayout) -> list[Fault]:
        """From a fault of points to one of each row's first such point, under its column."""
        rows, firsts = np.unique(offsets.searchsorted(fault.rows, "right") - 1, return_index=True)
        point_of = dict(zip(rows.tolist(), fault.rows[firsts].tolist(), strict=True))
        columns = fault.rows[firsts] - offsets[rows] + self.first_point
        return [
            Fault(
                rows[columns == column],
                column_name(layout, column),
                lambda row: fault.reason(point_of[row]),
            )
            for column in np.unique(columns).tolist()
        ]


def column_name(layout: CsvLayout, index: int) -> str:
    labels = labels_of(layout.header_text, layout.syntax)
    return (labels[index].strip() if index < len(labels) else "") or f"column_{index + 1}"


@lru_cache(maxsize=1)
def labels_of(header: bytes, syntax: Syntax) -> list[str]:
    rows = rows_of([header.decode("utf-8", "replace")], 0, Dialect.of(syntax))
    return rows[0].cells if rows else []
