"""Tables of typed columns as a source. A reject's line is the number of its row, from 1."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np
import pyarrow as pa

from recordmill.core.batch import Batch, empty_batch, with_counts
from recordmill.core.columns import depth_of
from recordmill.core.ledger import Ledger
from recordmill.core.ragged import nulled
from recordmill.core.source import Profiled, Resolved, Span, Unit, gather_small_files
from recordmill.core.weights import most_rows, refuse_long_rows
from recordmill.schemas.feature import Features
from recordmill.schemas.limits import MAX_COLUMNS
from recordmill.sources.conform import is_among
from recordmill.sources.inference.census import (
    Census,
    Field,
    infer_features,
    too_many_columns,
    with_parents,
)
from recordmill.sources.inference.gaps import count_gaps
from recordmill.sources.partitions import find_partitions, infer_partitions, partition_names
from recordmill.sources.tables.columns import innermost, sorts_of
from recordmill.sources.tables.file import Part, Stretch, TableFile
from recordmill.sources.tables.reader import RowReader, hashed_partitions, in_microseconds
from recordmill.sources.tables.rows import rows_before
from recordmill.storage.listing import InputFile
from recordmill.storage.with_archives import is_near

SAMPLED_FILES = 4
MAX_BATCH_ROWS = 1 << 18


class TableSource(Profiled):
    """A span's detail is a `Stretch`, or None for a whole table."""

    @abstractmethod
    def open(self, span: Span) -> AbstractContextManager[TableFile]: ...

    def tables(self, files: Sequence[InputFile]) -> list[Span]:
        """A span for each whole table."""
        return [Span(file, 0, file.size) for file in files]

    def stretch_of(self, span: Span) -> Stretch | None:
        return span.detail

    def with_stretch(self, span: Span, stretch: Stretch) -> Span:
        return span._replace(detail=stretch)

    def filled_tables(self, files: Sequence[InputFile]) -> list[Span]:
        return [span for span in self.tables(files) if span.file.size]

    def column_names(self, files: Sequence[InputFile]) -> list[str]:
        """The flat columns of a few files, and the structs that `exclude` names whole."""
        filled, names = self.filled_tables(files), list[str]()
        for span in filled[: SAMPLED_FILES - 1] + filled[SAMPLED_FILES - 1 :][-1:]:
            with self.open(span) as table:
                names += [self.excluded_as(name) or name for name in table.columns]
        return list(dict.fromkeys([*names, *partition_names(files, self.reading.options)]))

    def listed_features(self, files: Sequence[InputFile]) -> Features:
        return infer_partitions(files, self.reading.options)

    def resolve(self, files: Sequence[InputFile]) -> Resolved:
        """Say in which unit timestamps will be that are declared as plain numbers."""
        features, notes = self.reading.declared.items(), []
        numeric = [c for n, f in features if f.type == "int64" for c in f.input_columns(n)]
        for span in self.filled_tables(files)[:1] if numeric else ():
            with self.open(span) as table:
                for name, (_, kind) in table.columns.items():
                    if name in numeric and pa.types.is_timestamp(kind):
                        notes.append(f"{name} in {kind.unit} since 1970 (timestamp gives seconds)")
        return Resolved(self.reading, notes)

    def excluded_as(self, name: str) -> str | None:
        return next((each for each in with_parents(name) if each in self.reading.exclude), None)

    def plan(self, files: Sequence[InputFile]) -> Iterable[tuple[Span, ...]]:
        spans = (span for whole in self.tables(files) for span in self.divided(whole))
        return gather_small_files(self, spans)

    def most_rows(self, files: Sequence[InputFile]) -> int | None:
        return self.count_rows(self.tables(files))

    def expected_rows(self, spans: Sequence[Span]) -> int | None:
        is_quick = all(self.stretch_of(s) or is_near(self.storage, s.file.path) for s in spans)
        return self.count_rows(spans) if is_quick else None

    def count_rows(self, spans: Sequence[Span]) -> int | None:
        rows = 0
        for span in (span for span in spans if span.file.size):
            if stretch := self.stretch_of(span):
                rows += stretch.rows
                continue
            with self.open(span) as table:
                if not (parts := table.parts()) and not table.is_empty:
                    return None
                rows += sum(part.rows for part in parts)
        return rows

    def divided(self, whole: Span) -> Iterator[Span]:
        """Tables pack so well that a file of an eighth of a unit is worth dividing."""
        parts, size = list[Part](), whole.file.size
        if size > self.unit_bytes // 8:
            with self.open(whole) as table:
                parts = table.parts()
        if not parts:
            yield whole
            return
        weights = np.cumsum([0, *(part.weight for part in parts)]).tolist()
        rows, first = np.cumsum([0, *(part.rows for part in parts)]).tolist(), 0
        for after in range(1, len(parts) + 1):
            if after == len(parts) or weights[after] - weights[first] >= self.unit_bytes:
                start, stop = (size * weights[at] // max(weights[-1], 1) for at in (first, after))
                span = whole._replace(start=start, stop=min(stop, size - (after < len(parts))))
                places = range(parts[first].places.start, parts[after - 1].places.stop)
                yield self.with_stretch(
                    span, Stretch(places, rows[first], rows[after] - rows[first])
                )
                first = after

    def read(self, unit: Unit) -> Iterator[Batch]:
        for span in unit.spans:
            is_empty = True
            for batch in self.read_span(span) if span.file.size else ():
                is_empty = False
                yield batch
            if is_empty:
                yield empty_batch(
                    self.reading.features, Ledger(skipped=Counter(empty_files=int(span.is_whole)))
                )

    def read_span(self, span: Span) -> Iterator[Batch]:
        options, stretch = self.reading.options, self.stretch_of(span)
        places, before, total = stretch or (None, 0, 0)
        partitions = find_partitions(span.file.path, options)
        folders = hashed_partitions(span.file.path, options.paths.get(span.file.split, []))
        with self.open(span) as table:
            reader, left = (
                RowReader(table, self.reading, partitions, folders),
                span.stop - span.start,
            )
            longest = most_rows(self.reading.features)
            batches = table.batches(places, reader.wanted, self.unit_bytes, longest)
            for rows in rows_before(batches, span.end_line, before):
                used = (span.stop - span.start) * rows.size // total if total else left
                batch = reader.batch(rows, 1 + before + np.arange(rows.size))
                yield with_counts(batch, Ledger(bytes_read=used))
                before, left = before + rows.size, left - used

    def profile(self, unit: Unit) -> Census:
        census = Census()
        for number, span in enumerate(unit.spans):
            if span.file.size:
                with self.open(span) as table:
                    census += self.census_of(table, span, (unit.number, number))
        return census

    def census_of(self, table: TableFile, span: Span, place: tuple[int, ...]) -> Census:
        """From the values: asked for a damaged footer's statistics, pyarrow aborts the process."""
        kept = [name for name in table.columns if self.excluded_as(name) is None]
        if len(kept) > MAX_COLUMNS:
            raise too_many_columns(table.path, kept)
        order = {name: (*place, index) for index, name in enumerate(kept)}
        census = Census(excluded=frozenset(self.reading.exclude))
        places, before, _ = self.stretch_of(span) or (None, 0, 0)
        batches = table.batches(places, kept, self.unit_bytes, MAX_BATCH_ROWS)
        for rows in rows_before(batches, span.end_line, before):
            lines = 1 + before + census.rows + np.arange(rows.size)
            refuse_long_rows(rows.columns.values(), table.path, lines)
            fields = {}
            for name, column in (rows.columns | in_microseconds(rows)).items():
                field = self.field_of(column, order[name])
                shapes = {table.shapes.get(name, ())} if field.rows or table.has_schema else ()
                sorts = table.mixtures.get(name, field.sorts)
                fields[name] = replace(field, shapes=frozenset(shapes), sorts=sorts)
            census += Census(rows.size, fields)
        return census

    def field_of(self, column: pa.Array, first: tuple[int, ...]) -> Field:
        depth, values = depth_of(column.type), innermost(column)
        if self.reading.options.missing:
            values = nulled(values, is_among(values, self.reading.options.missing))
        # A list of nothing but gaps is missing, so any gap may stand for a missing row.
        rows = max(len(column) - values.null_count - (column.null_count if depth else 0), 0)
        sorts = sorts_of(values)
        sorts["gap"] = count_gaps(column, self.reading.options)
        return Field(first, rows, depth, sorts)

    def infer(self, profile: Census) -> Resolved:
        features, warnings = infer_features(profile, self.reading.exclude)
        return Resolved(self.reading.with_declared(features), warnings=warnings)
