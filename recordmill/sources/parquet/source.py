"""Parquet files as a source. A reject's line is the number of its row in the file, from 1."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial

import numpy as np
import pyarrow as pa

from recordmill.core.batch import Batch, Origin, Passage, empty_batch
from recordmill.core.columns import column_index, depth_of
from recordmill.core.ledger import Ledger
from recordmill.core.ragged import list_array, nulled, presence
from recordmill.core.source import Profiled, Resolved, Span, Unit, gather_small_files
from recordmill.schemas.errors import DataError, first_few, show, suggest
from recordmill.schemas.feature import Feature
from recordmill.schemas.limits import MAX_COLUMNS
from recordmill.sources.conform import (
    TEXT,
    conform,
    is_among,
    list_levels,
    offsets_in,
    too_deep,
    wrapped,
)
from recordmill.sources.inference.census import (
    Census,
    Field,
    infer_features,
    too_many_columns,
    with_parents,
)
from recordmill.sources.parquet.columns import TypedRows, innermost, sorts_of
from recordmill.sources.parquet.file import ParquetFile, open_parquet
from recordmill.sources.text.features import Parsed, batch_of
from recordmill.storage.listing import InputFile

SAMPLED_FILES = 4


class ParquetSource(Profiled):
    """A span's detail is the range of its row groups, or None for all."""

    def open(self, file: InputFile) -> AbstractContextManager[ParquetFile]:
        return open_parquet(file.path, self.storage, self.reading.options.paths[file.split])

    def column_names(self, files: Sequence[InputFile]) -> list[str]:
        """The flat columns of a few files, and the structs that `exclude` names whole."""
        filled, names = [file for file in files if file.size], list[str]()
        for file in dict.fromkeys(filled[: SAMPLED_FILES - 1] + filled[-1:]):
            with self.open(file) as parquet:
                names += [self.excluded_as(name) or name for name in parquet.columns]
        return list(dict.fromkeys(names))

    def resolve(self, files: Sequence[InputFile]) -> Resolved:
        """Say in which unit timestamps will be that are declared as plain numbers."""
        features, notes = self.reading.declared.items(), []
        numeric = [c for n, f in features if f.type == "int64" for c in f.input_columns(n)]
        for file in [file for file in files if file.size and numeric][:1]:
            with self.open(file) as parquet:
                for name, (_, kind) in parquet.columns.items():
                    if name in numeric and pa.types.is_timestamp(kind):
                        notes.append(f"{name} in {kind.unit} since 1970 (timestamp gives seconds)")
        return Resolved(self.reading, notes)

    def excluded_as(self, name: str) -> str | None:
        return next((each for each in with_parents(name) if each in self.reading.exclude), None)

    def plan(self, files: Sequence[InputFile]) -> Iterable[tuple[Span, ...]]:
        return gather_small_files(
            self, (span for file in files for span in self.runs_of_groups(file))
        )

    def runs_of_groups(self, file: InputFile) -> Iterator[Span]:
        """Parquet packs so well that a file of an eighth of a unit is worth dividing."""
        if file.size <= self.unit_bytes // 8:
            yield Span(file, 0, file.size)
            return
        with self.open(file) as parquet:
            weights = [parquet.weight_of(group) for group in range(parquet.reader.num_row_groups)]
        first, before, weight, total = 0, 0, 0, max(sum(weights), 1)
        for after, own in enumerate(weights[:-1], 1):
            weight += own
            if weight - before >= self.unit_bytes:
                start, stop = file.size * before // total, file.size * weight // total
                yield Span(file, start, min(stop, file.size - 1), range(first, after))
                first, before = after, weight
        yield Span(file, file.size * before // total, file.size, range(first, len(weights)))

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
        features = self.reading.features
        with self.open(span.file) as parquet:
            groups, sources = groups_of(span, parquet), self.sources_in(parquet)
            # A row's split must not depend on which features are taken from it.
            is_hashed = self.reading.hashes_rows
            wanted = [name for name in parquet.columns if is_hashed or name in sources.values()]
            line, total = 1 + parquet.rows_in(range(groups.start)), parquet.rows_in(groups)
            for count, columns in parquet.batches(groups, wanted, self.unit_bytes):
                named = {column: columns[name] for column, name in sources.items()}
                parsed = conform(partial(at_depth, named, count), features, self.reading.options)
                rows = Passage(parquet.path, line + np.arange(count), TypedRows(columns, count))
                share = (span.stop - span.start) * count // total
                yield batch_of(parsed, Origin.of(rows), Ledger(rows_read=count, bytes_read=share))
                line += count

    def sources_in(self, parquet: ParquetFile) -> dict[str, str]:
        """This file's name for each column that the spec reads and that it has."""
        names, sources = list(parquet.columns), {}
        for name, feature in self.reading.features.items():
            for column in feature.input_columns(name):
                if (index := column_index(names, column)) is None:
                    if not feature.may_be_absent and parquet.reader.metadata.num_rows:
                        raise DataError(
                            f"{parquet.path}: there is no column {show(column)}."
                            f"{suggest(column, names)} Its columns are {first_few(names, 12)}. "
                            "Correct the spec, or give the feature required: false."
                        )
                    continue
                sources[column] = names[index]
                depth = list_levels(feature)
                if depth_of(parquet.columns[names[index]][1]) > depth:
                    raise DataError(f"{parquet.path}, column {column}: {too_deep(depth)}")
        return sources

    def profile(self, unit: Unit) -> Census:
        census = Census()
        for number, span in enumerate(unit.spans):
            if span.file.size:
                with self.open(span.file) as parquet:
                    census += self.census_of(parquet, span, (unit.number, number))
        return census

    def census_of(self, parquet: ParquetFile, span: Span, place: tuple[int, ...]) -> Census:
        """From the values: asked for a damaged footer's statistics, pyarrow aborts the process."""
        kept = [name for name in parquet.columns if not self.excluded_as(name)]
        if len(kept) > MAX_COLUMNS:
            raise too_many_columns(parquet.path, kept)
        order = {name: (*place, index) for index, name in enumerate(kept)}
        census = Census(excluded=frozenset(self.reading.exclude))
        for count, columns in parquet.batches(groups_of(span, parquet), kept, self.unit_bytes):
            fields = {name: self.field_of(column, order[name]) for name, column in columns.items()}
            census += Census(count, fields)
        return census

    def field_of(self, column: pa.Array, first: tuple[int, ...]) -> Field:
        depth, values = depth_of(column.type), innermost(column)
        if self.reading.options.missing:
            values = nulled(values, is_among(values, self.reading.options.missing))
        # A list of nothing but gaps is missing, so any gap may stand for a missing row.
        rows = max(len(column) - values.null_count - (column.null_count if depth else 0), 0)
        return Field(first, rows, depth, sorts_of(values))

    def infer(self, profile: Census) -> Resolved:
        features, warnings = infer_features(profile, self.reading.exclude)
        return Resolved(self.reading.with_declared(features), warnings=warnings)


def groups_of(span: Span, parquet: ParquetFile) -> range:
    return range(parquet.reader.num_row_groups) if span.detail is None else span.detail


def at_depth(columns: dict[str, pa.Array], count: int, name: str, feature: Feature) -> Parsed:
    column = columns[name] if name in columns else pa.nulls(count, TEXT)
    return Parsed(deepened(column, list_levels(feature) - depth_of(column.type)))


def deepened(column: pa.Array, levels: int) -> pa.Array:
    """Make each innermost value a list of one, so many times over."""
    if not levels or not depth_of(column.type):
        return wrapped(column, levels)
    return list_array(wrapped(column.flatten(), levels), offsets_in(column), presence(column))
