"""A click log's columns as Arrow lists, one a feature, for the peers that read with pyarrow."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from benchmarks.peers.layouts import CLICK_IDS, CLICK_LABELS, CLICK_LISTS

TYPES = (
    dict.fromkeys(CLICK_LABELS, pa.float32())
    | dict.fromkeys(CLICK_IDS, pa.int64())
    | dict.fromkeys(CLICK_LISTS.values(), pa.string())
)
COLUMNS = csv.ConvertOptions(
    column_types=TYPES, include_columns=list(TYPES), strings_can_be_null=True
)


def even_lists(values: np.ndarray) -> pa.Array:
    offsets = np.arange(0, values.size + 1, values.shape[1], dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, values.ravel())


def split_lists(cells: pa.Array) -> pa.Array:
    """An empty cell is read as null, and becomes an empty list."""
    lists = pc.split_pattern(cells, ",")
    return pa.ListArray.from_arrays(lists.offsets, lists.values.cast(pa.int64()))


def features_in(batch: pa.RecordBatch) -> pa.RecordBatch:
    features = {name: even_lists(batch[name].to_numpy()[:, None]) for name in CLICK_LABELS}
    features["ids"] = even_lists(np.stack([batch[name].to_numpy() for name in CLICK_IDS], 1))
    features |= {name: split_lists(batch[column]) for name, column in CLICK_LISTS.items()}
    return pa.RecordBatch.from_pydict(features)
