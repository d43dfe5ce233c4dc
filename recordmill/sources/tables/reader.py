"""The rows of one table as batches of the spec's features."""

import re
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from recordmill.core.batch import Batch, Origin, Passage
from recordmill.core.columns import column_index, depth_of
from recordmill.core.ledger import Fault, Ledger
from recordmill.core.ragged import list_array, number_array, offsets_in, presence
from recordmill.core.source import Reading, count_absent
from recordmill.core.weights import refuse_long_rows
from recordmill.schemas.errors import DataError, first_few, show, suggest
from recordmill.schemas.feature import Feature
from recordmill.sources.conform import conform, deepened, list_levels, too_deep
from recordmill.sources.partitions import (
    Partitions,
    as_text,
    input_root,
    parse_partitions,
    partition_column,
)
from recordmill.sources.tables.columns import TypedRows
from recordmill.sources.tables.file import TableFile
from recordmill.sources.tables.int96 import unwrapped
from recordmill.sources.tables.rows import Rows
from recordmill.sources.tensors import shape_fits
from recordmill.sources.text.features import Parsed, batch_of


class RowReader:
    """`folders` are those of the `partitions` that count in a row's hash."""

    def __init__(
        self,
        table: TableFile,
        reading: Reading,
        partitions: Partitions,
        folders: Mapping[str, pa.Scalar],
    ) -> None:
        self.table, self.reading, self.partitions = table, reading, partitions
        self.folders = {key: value for key, value in folders.items() if key not in table.columns}
        self.sources = self.find_sources()
        # A row's split must not depend on which features are taken from it.
        read = {*self.sources.values()}
        self.wanted = [name for name in table.columns if reading.hashes_rows or name in read]

    def find_sources(self) -> dict[str, str]:
        """This table's name for each column that the spec reads and that it has."""
        table, sources = self.table, {}
        names = list({**table.columns, **self.partitions})
        for name, feature in self.reading.features.items():
            for column in feature.input_columns(name):
                if (index := column_index(names, column)) is not None:
                    sources[column] = names[index]
                    if names[index] in table.columns:
                        self.refuse_misfit(column, names[index], feature)
                elif not feature.may_be_absent and table.has_schema and not table.is_empty:
                    raise no_such_column(table.path, column, names)
        return sources

    def refuse_misfit(self, column: str, own: str, feature: Feature) -> None:
        table, levels = self.table, list_levels(feature)
        depth, shape = depth_of(table.columns[own][1]), table.shapes.get(own, ())
        # A tensor type holds its values flat, so no row would show that its axes differ.
        if feature.shape and len(shape) > depth and not shape_fits(shape, feature.shape):
            raise DataError(
                f"{table.path}, column {column}: its shape is {list(shape)}, which does not fit "
                f"{feature.shape}. Correct the spec."
            )
        if table.has_schema and depth > levels and not (feature.shape and levels):
            raise DataError(f"{table.path}, column {column}: {too_deep(levels)}")

    def batch(self, rows: Rows, lines: np.ndarray) -> Batch:
        features, count = self.reading.features, rows.size
        refuse_long_rows(rows.columns.values(), self.table.path, lines)
        parsed = conform(partial(self.read_column, rows), features, self.reading.options)
        raw = rows.columns | {key: pa.repeat(each, count) for key, each in self.folders.items()}
        typed = TypedRows(raw, raw | in_microseconds(rows), count)
        ledger = Ledger(rows_read=count, absent=count_absent(features, self.sources, count))
        return batch_of(parsed, Origin.of(Passage(self.table.path, lines, typed)), ledger)

    def read_column(self, rows: Rows, name: str, feature: Feature) -> Parsed:
        own, levels = self.sources.get(name), list_levels(feature)
        if own is None or own not in rows.columns:
            found = Parsed(partition_column(self.partitions.get(own or ""), rows.size))
        elif own in rows.seconds:
            found = unwrapped(name, rows.columns[own], rows.seconds[own], feature)
        else:
            found = Parsed(rows.columns[own])
        while depth_of(found.column.type) > levels and not (feature.shape and levels):
            column, fault = without_inner_lists(name, found.column, too_deep(levels))
            found = Parsed(column, [*found.faults, fault])
        return found._replace(column=deepened(found.column, levels - depth_of(found.column.type)))


def no_such_column(place: str, column: str, names: Sequence[str]) -> DataError:
    return DataError(
        f"{place}: there is no column {show(column)}.{suggest(column, names)} Its columns are "
        f"{first_few(names, 12)}. Correct the spec, or give the feature required: false."
    )


def without_inner_lists(field: str, lists: pa.Array, reason: str) -> tuple[pa.Array, Fault]:
    """One stray list among single values has made each of those a list of one."""
    offsets, present, items = offsets_in(lists), presence(lists), lists.flatten()
    if depth_of(items.type):
        items, fault = without_inner_lists(field, items, reason)
        return list_array(items, offsets, present), fault.in_lists(offsets)
    is_single = np.diff(offsets) == 1
    fault = Fault(np.flatnonzero(present & ~is_single), field, lambda _: reason)
    return items.take(number_array(offsets[:-1], is_single)), fault


def in_microseconds(rows: Rows) -> dict[str, pa.Array]:
    """The INT96 columns, with their true times."""
    pairs = rows.seconds.items()
    return {name: unwrapped(name, rows.columns[name], each, None).column for name, each in pairs}


def hashed_partitions(path: str, inputs: Sequence[str]) -> dict[str, pa.Scalar]:
    """The partitions that count in a row's hash. Splits depend on these, so they never change."""
    return {
        key: pa.scalar(int(text))
        if text and re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text)
        else pa.scalar(text and as_text(text), pa.string())
        for key, text in parse_partitions(path[len(input_root(path, inputs)) :]).items()
    }
