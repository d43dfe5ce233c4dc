"""An Arrow table in memory as a batch."""

import numpy as np
import pyarrow as pa

from recordmill.core.batch import Batch, Origin, Passage
from recordmill.core.columns import column_index, depth_of
from recordmill.core.ledger import Ledger
from recordmill.core.ragged import nulled
from recordmill.schemas.errors import UsageError, show, suggest
from recordmill.schemas.feature import Feature, Features
from recordmill.schemas.source_options import SourceOptions
from recordmill.sources.conform import as_text, conform, is_among, is_text, list_levels
from recordmill.sources.parquet.columns import TypedRows, flattened
from recordmill.sources.parquet.source import deepened
from recordmill.sources.text.features import Parsed, batch_of

TITLE = "rows"


def batch_from(
    table: pa.Table, features: Features, options: SourceOptions, as_cells: bool
) -> Batch:
    """A required feature of which the table has no column is left out.

    A list may stand for a cell with separators. With `as_cells`, empty text and NaN are missing.
    """
    columns = {
        path: values
        for name, column in zip(table.column_names, table.columns, strict=True)
        for path, values in flattened(name, column.combine_chunks())
    }
    names = list(columns)

    def find(source: str) -> pa.Array | None:
        index = None if source in columns else column_index(names, source)
        return columns.get(source if index is None else names[index])

    def read(source: str, feature: Feature) -> Parsed:
        if (column := find(source)) is None:
            if not feature.may_be_absent:
                raise UsageError(f"{TITLE} has no column {show(source)}.{suggest(source, names)}")
            column = pa.nulls(len(table), pa.large_binary())
        elif as_cells:
            column = as_cell(column, feature)
        if (levels := list_levels(feature) - depth_of(column.type)) < 0:
            raise UsageError(
                f"{TITLE}, column {source}: this holds lists, and the dataset's did not."
            )
        return Parsed(deepened(column, levels))

    wanted = {}
    for name, feature in features.items():
        found = [each for each in map(find, feature.input_columns(name)) if each is not None]
        if feature.separator and found and depth_of(found[0].type):
            feature = feature.model_copy(
                update={"separator": None, "repeated": not feature.sequence}
            )
        if found or feature.may_be_absent:
            wanted[name] = feature
    passage = Passage(TITLE, 1 + np.arange(len(table)), TypedRows(columns, columns, len(table)))
    return batch_of(conform(read, wanted, options), Origin.of(passage), Ledger())


def as_cell(column: pa.Array, feature: Feature) -> pa.Array:
    """As it would have been read from a CSV, in which an empty cell is an empty list."""
    if pa.types.is_floating(column.type):
        column = nulled(column, np.asarray(column.is_null(nan_is_null=True)))
    if feature.separator:
        return as_text(column).fill_null(b"")
    is_plain_text = not depth_of(column.type) and is_text(column.type)
    return nulled(column, is_among(column, [""])) if is_plain_text else column
