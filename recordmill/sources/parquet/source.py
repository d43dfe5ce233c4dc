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
from recordmill.core.source import Profiled, Resolved, Span, Unit, count_absent, gather_small_files
from recordmill.core.weights import most_rows, refuse_long_rows
from recordmill.schemas.errors import DataError, first_few, show, suggest
from recordmill.schemas.feature import Feature, Features
from recordmill.schemas.limits import MAX_COLUMNS
from recordmill.sources.conform import (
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
from recordmill.sources.inference.gaps import count_gaps
from recordmill.sources.parquet.columns import TypedRows, innermost, sorts_of
from recordmill.sources.parquet.file import (
    MAX_BATCH_ROWS,
    ParquetFile,
    hashed_partitions,
    open_parquet,
)
from recordmill.sources.parquet.int96 import unwrapped
from recordmill.sources.parquet.rows import Rows
from recordmill.sources.partitions import (
    Partitions,
    find_partitions,
    infer_partitions,
    partition_column,
    partition_names,
)
from recordmill.sources.table_logs import logged_types
from recordmill.sources.text.features import Parsed, batch_of
from recordmill.storage.listing import InputFile

SAMPLED_FILES = 4


class ParquetSource(Profiled):
    """A span's detail is the range of its row groups, or None for all."""

    def open(self, file: InputFile) -> AbstractContextManager[ParquetFile]:
        return open_parquet(file.path, self.storage)

    def column_names(self, files: Sequence[InputFile]) -> list[str]:
        """The flat columns of a few files, and the structs that `exclude` names whole."""
        filled, names = [file for file in files if file.size], list[str]()
        for file in dict.fromkeys(filled[: SAMPLED_FILES - 1] + filled[-1:]):
            with self.open(file) as parquet:
                names += [self.excluded_as(name) or name for name in parquet.columns]
        return list(dict.fromkeys([*names, *partition_names(files, self.reading.options)]))

    def listed_features(self, files: Sequence[InputFile]) -> Features:
        found = infer_partitions(files, self.reading.options)
        types = logged_types(files, self.storage) if found else {}
        return {
            name: each.model_copy(update={"type": types.get(name, each.type)})
            for name, each in found.items()
        }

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

    def most_rows(self, files: Sequence[InputFile]) -> int:
        rows = 0
        for file in (file for file in files if file.size):
            with self.open(file) as parquet:
                rows += parquet.rows_in(parquet.groups)
        return rows

    def runs_of_groups(self, file: InputFile) -> Iterator[Span]:
        """Parquet packs so well that a file of an eighth of a unit is worth dividing."""
        if file.size <= self.unit_bytes // 8:
            yield Span(file, 0, file.size)
            return
        with self.open(file) as parquet:
            weights = [parquet.weight_of(group) for group in parquet.groups]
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
        features, options = self.reading.features, self.reading.options
        with self.open(span.file) as parquet:
            partitions = find_partitions(parquet.path, options)
            groups, sources = groups_of(span, parquet), self.sources_in(parquet, partitions)
            # A row's split must not depend on which features are taken from it.
            is_hashed = self.reading.hashes_rows
            wanted = [name for name in parquet.columns if is_hashed or name in sources.values()]
            folders = hashed_partitions(parquet.path, options.paths[span.file.split])
            folders = {key: value for key, value in folders.items() if key not in parquet.columns}
            line, total = 1 + parquet.rows_in(range(groups.start)), parquet.rows_in(groups)
            for rows in parquet.batches(groups, wanted, self.unit_bytes, most_rows(features)):
                count = rows.size
                refuse_long_rows(rows.columns.values(), parquet.path, line + np.arange(count))
                parsed = conform(partial(read_column, rows, partitions, sources), features, options)
                raw = rows.columns | {key: pa.repeat(each, count) for key, each in folders.items()}
                shown = raw | in_microseconds(rows)
                passage = Passage(
                    parquet.path, line + np.arange(count), TypedRows(raw, shown, count)
                )
                ledger = Ledger(
                    rows_read=count,
                    bytes_read=(span.stop - span.start) * count // total,
                    absent=count_absent(features, sources, count),
                )
                yield batch_of(parsed, Origin.of(passage), ledger)
                line += count

    def sources_in(self, parquet: ParquetFile, partitions: Partitions) -> dict[str, str]:
        """This file's name for each column that the spec reads and that it has."""
        names, sources = list({**parquet.columns, **partitions}), {}
        for name, feature in self.reading.features.items():
            for column in feature.input_columns(name):
                if (index := column_index(names, column)) is None:
                    if not feature.may_be_absent and parquet.rows_in(parquet.groups):
                        raise DataError(
                            f"{parquet.path}: there is no column {show(column)}."
                            f"{suggest(column, names)} Its columns are {first_few(names, 12)}. "
                            "Correct the spec, or give the feature required: false."
                        )
                    continue
                sources[column] = names[index]
                depth = list_levels(feature)
                if (
                    names[index] in parquet.columns
                    and depth_of(parquet.columns[names[index]][1]) > depth
                ):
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
        kept = [name for name in parquet.columns if self.excluded_as(name) is None]
        if len(kept) > MAX_COLUMNS:
            raise too_many_columns(parquet.path, kept)
        order = {name: (*place, index) for index, name in enumerate(kept)}
        census = Census(excluded=frozenset(self.reading.exclude))
        groups = groups_of(span, parquet)
        line = 1 + parquet.rows_in(range(groups.start))
        for rows in parquet.batches(groups, kept, self.unit_bytes, MAX_BATCH_ROWS):
            lines = line + census.rows + np.arange(rows.size)
            refuse_long_rows(rows.columns.values(), parquet.path, lines)
            columns = rows.columns | in_microseconds(rows)
            fields = {name: self.field_of(column, order[name]) for name, column in columns.items()}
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


def groups_of(span: Span, parquet: ParquetFile) -> range:
    return parquet.groups if span.detail is None else span.detail


def read_column(
    rows: Rows, partitions: Partitions, sources: dict[str, str], name: str, feature: Feature
) -> Parsed:
    own = sources.get(name)
    if own is None or own not in rows.columns:
        found = Parsed(partition_column(partitions.get(own or ""), rows.size))
    elif own in rows.seconds:
        found = unwrapped(name, rows.columns[own], rows.seconds[own], feature)
    else:
        found = Parsed(rows.columns[own])
    levels = list_levels(feature) - depth_of(found.column.type)
    return found._replace(column=deepened(found.column, levels))


def in_microseconds(rows: Rows) -> dict[str, pa.Array]:
    """The INT96 columns, with their true times."""
    pairs = rows.seconds.items()
    return {name: unwrapped(name, rows.columns[name], each, None).column for name, each in pairs}


def deepened(column: pa.Array, levels: int) -> pa.Array:
    """Make each innermost value a list of one, so many times over."""
    if not levels or not depth_of(column.type):
        return wrapped(column, levels)
    return list_array(wrapped(column.flatten(), levels), offsets_in(column), presence(column))
