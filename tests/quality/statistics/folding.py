"""Statistics of columns in memory, by the path that a job takes."""

import pyarrow as pa

from recordmill.core.batch import Position
from recordmill.core.columns import canonical
from recordmill.quality.statistics.partial import summarize
from recordmill.quality.statistics.profiles import Table
from recordmill.quality.statistics.proto import statistics_proto
from recordmill.quality.statistics.summary import PENDING_BYTES, fold


def batch_of(columns):
    arrays = {name: pa.array(values) for name, values in columns.items()}
    return pa.record_batch({name: canonical(name, array) for name, array in arrays.items()})


def partials_of(splits, batch_rows=10**9):
    for unit, (split, columns) in enumerate(splits.items()):
        rows = batch_of(columns)
        for start in range(0, len(rows), batch_rows):
            part = rows.slice(start, batch_rows)
            yield split, summarize(part, Position(unit, (start,)), seed=0)


def summary_of(splits, batch_rows=10**9, pending_bytes=PENDING_BYTES):
    return fold(splits, partials_of(splits, batch_rows), pending_bytes)


def feature_of(column, **options):
    return summary_of({"train": {"x": column}}, **options)["train"].features["x"]


def table_of(columns):
    return Table.of(statistics_proto(summary_of({"train": columns})).datasets)
