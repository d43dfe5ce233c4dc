"""pyarrow's CSV reader and list kernels feeding tfx-bsl's C++ encoder, in a process pool.

`tfx_bsl_pool INPUT OUTPUT` converts a click log.
"""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from pyarrow import csv
from tfx_bsl.coders.example_coder import RecordBatchToExamplesEncoder

from benchmarks.peers.click_arrays import COLUMNS, features_in
from benchmarks.peers.files import in_pool, shard_for, write_records


def encoded_batches(path: Path) -> Iterator[list[bytes]]:
    encoder = RecordBatchToExamplesEncoder()
    reading = csv.ReadOptions(use_threads=False, block_size=1 << 20)
    for batch in csv.open_csv(path, reading, convert_options=COLUMNS):
        yield encoder.encode(features_in(batch))


def convert(output: Path, path: Path) -> None:
    write_records(shard_for(path, output), chain.from_iterable(encoded_batches(path)))


def main(folder: str, output: str) -> None:
    in_pool(partial(convert, Path(output)), Path(folder).iterdir())


if __name__ == "__main__":
    main(*sys.argv[1:])
