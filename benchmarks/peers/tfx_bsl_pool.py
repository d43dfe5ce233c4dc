"""pyarrow's CSV reader and list kernels feeding tfx-bsl's C++ encoder, in a process pool.

`tfx_bsl_pool INPUT OUTPUT` converts a click log.
"""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from tfx_bsl.coders.example_coder import RecordBatchToExamplesEncoder

from benchmarks.peers.files import in_pool, shard_for, write_records
from benchmarks.peers.layouts import CLICK_IDS, CLICK_LABELS, CLICK_LISTS

TYPES = (
    dict.fromkeys(CLICK_LABELS, pa.float32())
    | dict.fromkeys(CLICK_IDS, pa.int64())
    | dict.fromkeys(CLICK_LISTS.values(), pa.string())
)


def even_lists(values: np.ndarray) -> pa.Array:
    offsets = np.arange(0, values.size + 1, values.shape[1], dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, values.ravel())


def split_lists(cells: pa.Array) -> pa.Array:
    """An empty cell is read as null, and becomes an empty list."""
    lists = pc.split_pattern(cells, ",")
    return pa.ListArray.from_arrays(lists.offsets, lists.values.cast(pa.int64()))


def encoded_batches(path: Path) -> Iterator[list[bytes]]:
    encoder = RecordBatchToExamplesEncoder()
    for batch in csv.open_csv(
        path,
        csv.ReadOptions(use_threads=False, block_size=1 << 20),
        convert_options=csv.ConvertOptions(
            column_types=TYPES, include_columns=list(TYPES), strings_can_be_null=True
        ),
    ):
        features = {name: even_lists(batch[name].to_numpy()[:, None]) for name in CLICK_LABELS}
        features["ids"] = even_lists(np.stack([batch[name].to_numpy() for name in CLICK_IDS], 1))
        features |= {name: split_lists(batch[column]) for name, column in CLICK_LISTS.items()}
        yield encoder.encode(pa.RecordBatch.from_pydict(features))


def convert(output: Path, path: Path) -> None:
    write_records(shard_for(path, output), chain.from_iterable(encoded_batches(path)))


def main(folder: str, output: str) -> None:
    in_pool(partial(convert, Path(output)), Path(folder).iterdir())


if __name__ == "__main__":
    main(*sys.argv[1:])
