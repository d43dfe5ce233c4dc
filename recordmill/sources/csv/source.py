"""CSV files as a source."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from recordmill.core.batch import Batch, Origin
from recordmill.core.cells import Cells
from recordmill.core.columns import MANY_COLUMNS, arrow_type, column_index
from recordmill.core.source import Guessable, Reading, Resolved, Span, Unit, count_absent
from recordmill.schemas.errors import DataError, first_few, show, suggest
from recordmill.schemas.feature import Features
from recordmill.schemas.limits import MAX_COLUMNS
from recordmill.sources.csv.footer import with_footer_marked
from recordmill.sources.csv.layout import CsvLayout, layout_of
from recordmill.sources.csv.rows import Rows, count_rows, read_rows
from recordmill.sources.csv.thousands import doubts_about_points, sampled_values
from recordmill.sources.inference.cell_kinds import (
    ColumnProfile,
    TableProfile,
    corrected_options,
    infer_features,
)
from recordmill.sources.partitions import as_cells, find_partitions, infer_partitions
from recordmill.sources.text.blocks import Block
from recordmill.sources.text.features import Parsed, batch_of, parse_features
from recordmill.sources.text.opening import Head
from recordmill.sources.text.source import TextSource
from recordmill.sources.text.values import is_listed, marks_of
from recordmill.storage.listing import InputFile

# Settings that need no mention when they are found.
USUAL = {"delimiter": ",", "header": True, "skip_lines": 0, "skip_spaces": False}
OPEN_ENDED = {("encoding", "utf-8"), ("skip_lines", 0), ("skip_spaces", False)}
DECIMAL_COMMA = r"[-+]?(0,\d+|\d{4,},\d+|\d+,(\d{1,2}|\d{4,}))([eE][-+]?\d+)?"


class CsvSource(TextSource[CsvLayout], Guessable):
    @property
    def reads_csv(self) -> bool:
        return True

    def layout(self, head: Head) -> CsvLayout:
        features = self.reading.features
        named = [column for name, each in features.items() for column in each.input_columns(name)]
        layout = layout_of(head, self.reading.options, named)
        if len(layout.names) > MAX_COLUMNS:
            raise DataError(
                f"{head.path} has {len(layout.names):,} columns, and the limit is {MAX_COLUMNS:,}. "
                "If each row is a time series, read it with a spec that has windows."
            )
        return layout

    def align(self, scanned: Sequence[tuple[Span, Any]]) -> Iterable[Span]:
        """The last span takes in those before it until it holds the whole footer."""
        spans, wanted = list(super().align(scanned)), self.reading.options.skip_footer
        first, rows = len(spans), 0
        while rows < wanted and first > 0 and len(spans) > 1:
            first -= 1
            for layout, block, _ in super().blocks(spans[first]):
                rows += count_rows(layout, block)
        return spans[:first] + [span._replace(stop=spans[-1].stop) for span in spans[first:][:1]]

    def blocks(self, span: Span) -> Iterator[tuple[CsvLayout, Block, int]]:
        parts, footer_rows = super().blocks(span), self.reading.options.skip_footer
        is_last = span.stop == span.file.size and not span.end_line
        return with_footer_marked(parts, footer_rows) if footer_rows and is_last else parts

    def column_names(self, files: Sequence[InputFile]) -> list[str]:
        layouts = [self.layout(head) for head in self.sample(files)]
        named = (n for each in layouts for n in each.names if is_real_column(each, n))
        return list(dict.fromkeys([*named, *self.listed_features(files)]))

    def listed_features(self, files: Sequence[InputFile]) -> Features:
        return infer_partitions(files, self.reading.options)

    def resolve(self, files: Sequence[InputFile]) -> Resolved:
        """Record each setting on which the sampled files agree. Others are found file by file."""
        heads = self.sample(files)
        layouts = [self.layout(head) for head in heads]
        settings = [settings_of(*pair) for pair in zip(heads, layouts, strict=True)]
        found: dict[str, Any] = {}
        for key, value in settings[0].items() if settings else ():
            if getattr(self.reading.options, key) is None and all(
                s[key] == value for s in settings
            ):
                found[key] = value
        # Left open, these let a file that was not sampled differ, or a late byte be noticed.
        found = {key: value for key, value in found.items() if (key, value) not in OPEN_ENDED}
        if self.reading.options.names:
            found.pop("header", None)  # so that a header in any file is noticed
        if self.reading.options.decimal is None and any(map(self.has_decimal_commas, layouts)):
            found["decimal"] = ","
        unusual = {key: value for key, value in found.items() if USUAL.get(key) != value}
        if len(heads) < sum(file.size > 0 for file in files):
            found.pop("skip_lines", None)  # a file with no title would lose its first rows
        return Resolved(self.reading.with_options(**found), describe(unusual))

    def has_decimal_commas(self, layout: CsvLayout) -> bool:
        if layout.syntax.delimiter == ord(",") or self.reading.options.thousands == ",":
            return False
        features = self.reading.features.items()
        floats = {
            c
            for n, f in features
            if f.type == "float" and not f.separator
            for c in f.input_columns(n)
        }
        cells = [cell for name in floats for cell in sampled_values([layout], name)]
        has_commas = any(re.fullmatch(DECIMAL_COMMA, cell) for cell in cells)
        return has_commas and not any(re.fullmatch(r"[-+]?\d*\.\d+", cell) for cell in cells)

    def parse(self, path: str, layout: CsvLayout, block: Block) -> Batch:
        return self.parse_rows(path, layout, block, partial(read_rows, path, layout, block))

    def parse_rows(
        self, path: str, layout: CsvLayout, block: Block, rows_with: Callable[[list[int]], Rows]
    ) -> Batch:
        features = self.reading.features
        partitions = find_partitions(path, self.reading.options)
        # Each column that is read and that is there, as its index or as a partition's name.
        places: dict[str, int | str] = {}
        indices = {name: index for index, name in enumerate(layout.names)}
        for name, feature in features.items():
            for column in feature.input_columns(name):
                if column in indices:
                    places[column] = indices[column]
                elif (index := column_index(layout.names, column)) is not None:
                    places[column] = index
                elif (index := column_index([*partitions], column)) is not None:
                    places[column] = [*partitions][index]
        if layout.names and features and not places:
            first = next(iter(features))
            raise missing_column(path, features[first].input_columns(first)[0], layout.names, False)
        wanted = sorted({place for place in places.values() if isinstance(place, int)})
        rows = rows_with(wanted)
        count = len(rows.passage.lines)
        # The cells of a packed feature share a buffer, which with escapes is not the block's.
        data = rows.columns[wanted[0]].data if wanted else block.data
        no_cells = Cells(data, *np.zeros((2, count), np.int32))
        parsed: dict[str, Parsed] = {}
        unparsed: dict[str, Sequence[Cells]] = {}
        if len(features) >= MANY_COLUMNS:
            from recordmill.sources.csv.many_numbers import parse_plain_numbers

            cells = {c: rows.columns[at] for c, at in places.items() if isinstance(at, int)}
            parsed = parse_plain_numbers(features, cells, self.reading.options)
        for name, feature in features.items():
            if name in parsed:
                continue
            own = [places.get(column) for column in feature.input_columns(name)]
            if None in own and not feature.may_be_absent and layout.names:
                absent = feature.input_columns(name)[own.index(None)]
                raise missing_column(path, absent, layout.names, name in self.reading.declared)
            if own == [None] and not feature.columns:
                parsed[name] = Parsed(pa.nulls(count, arrow_type(feature)))
                continue
            columns = [rows.columns[place] if isinstance(place, int) else no_cells for place in own]
            if any(isinstance(place, str) for place in own):
                pairs = zip(own, columns, strict=True)
                columns = as_cells(
                    [partitions[p] if isinstance(p, str) else c for p, c in pairs], count
                )
            unparsed[name] = columns
        parsed |= parse_features(features, unparsed, self.reading.options)
        ledger = replace(rows.ledger, absent=count_absent(features, places, rows.ledger.rows_read))
        return batch_of({name: parsed[name] for name in features}, Origin.of(rows.passage), ledger)

    def profile(self, unit: Unit) -> TableProfile:
        table = TableProfile()
        for number, span in enumerate(unit.spans):
            for layout, block, _ in self.blocks(span):
                rows = read_rows(span.file.path, layout, block, list(self.profiled_columns(layout)))
                table += self.profile_rows(rows, layout, (unit.number, number), block.line)
        return table

    def profiled_columns(self, layout: CsvLayout) -> dict[int, str]:
        excluded = {column_index(layout.names, name) for name in self.reading.exclude}
        return {index: name for index, name in enumerate(layout.names) if index not in excluded}

    def profile_rows(
        self, rows: Rows, layout: CsvLayout, place: tuple[int, int], line: int
    ) -> TableProfile:
        """`place` is that of their span in the input, and `line` that of their block."""
        from recordmill.sources.csv.profile import profile_block

        names, marks = self.profiled_columns(layout), marks_of(self.reading.options)
        columns = [self.without_missing(rows.columns[index]) for index in names]
        own = profile_block(names, columns, marks, rows.passage, (*place, line))
        unnamed = layout.unnamed if layout.header_text else frozenset()
        header = frozenset(name.casefold() for name in {*names.values()} - unnamed)
        seen: Any = {header: (place, rows.passage.file)} if header else {}
        return replace(own, unnamed=unnamed, headers=seen)

    def profile_sample(self, files: Sequence[InputFile]) -> TableProfile:
        from recordmill.sources.csv.guessing import profile_sample

        return profile_sample(self, files)

    def profiling(self, reading: Reading, tell: Callable[[Any], None]) -> "CsvSource":
        from recordmill.sources.csv.guessing import ProfilingCsv

        return ProfilingCsv(reading, self.storage, self.unit_bytes, untyped=self, tell=tell)

    def without_missing(self, cells: Cells) -> Cells:
        if not self.reading.options.missing:
            return cells
        listed = is_listed(cells, self.reading.options.missing)
        return replace(cells, stops=np.where(listed, cells.starts, cells.stops))

    def infer(self, profile: TableProfile) -> Resolved:
        profile = profile.by_column()
        if corrections := corrected_options(profile, self.reading.options):
            return Resolved(self.reading.with_options(**corrections), describe(corrections))
        features, warnings = infer_features(with_spellings_joined(profile), self.reading.options)
        return Resolved(self.reading.with_declared(features), warnings=warnings)

    def doubts(self, files: Sequence[InputFile], inferred: Features) -> Sequence[str]:
        options = self.reading.options
        if options.delimiter != ";" or options.decimal or options.thousands:
            return ()
        floats = [f.input_columns(n)[0] for n, f in inferred.items() if f.type == "float"]
        return doubts_about_points([self.layout(head) for head in self.sample(files)], floats)


def settings_of(head: Head, layout: CsvLayout) -> dict[str, Any]:
    return {
        "delimiter": layout.syntax.separator,
        "encoding": head.encoding[:6] if head.encoding.startswith("utf-16") else head.encoding,
        "header": bool(layout.header_text),
        "skip_lines": layout.skip_lines,
        "skip_spaces": bool(layout.syntax.skip_spaces),
    }


def describe(settings: dict[str, Any]) -> list[str]:
    return [
        f"{key}: {show(value) if isinstance(value, str) else str(value).lower()}"
        for key, value in settings.items()
    ]


def is_real_column(layout: CsvLayout, name: str) -> bool:
    """Not one of the empty, unnamed columns that spreadsheets leave."""
    if name not in layout.unnamed or not layout.header_text:
        return True
    index = layout.names.index(name)
    return any(index < len(row) and row[index] for row in layout.sample)


def with_spellings_joined(table: TableProfile) -> TableProfile:
    """Take `Age` in some files and `age` in the others for one column, as `column_index` does."""
    cells = Counter[str]()
    for name, column in table.columns.items():
        cells[name.casefold()] += column.cells
    columns: dict[str, ColumnProfile] = {}
    spelling: dict[str, str] = {}
    for name, column in sorted(table.columns.items(), key=lambda item: item[1].order):
        if cells[name.casefold()] <= table.rows:
            name = spelling.setdefault(name.casefold(), name)
        columns[name] = columns[name] + column if name in columns else column
    return replace(table, columns=columns)


def missing_column(
    path: str, column: str, names: Sequence[str], may_be_optional: bool
) -> DataError:
    fix = "Correct the name" + ", declare required: false" * may_be_optional
    return DataError(
        f"{path}: there is no column {show(column)}.{suggest(column, names)} Its columns are "
        f"{first_few(names, 12)}. {fix}, or check --delimiter, --header and --names."
    )
