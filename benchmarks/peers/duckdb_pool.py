"""DuckDB prepares Criteo's table, and tfx-bsl's C++ encoder writes it in a process pool.

`duckdb_pool INPUT OUTPUT` gives the records of `specs/criteo.yaml`.
"""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from tfx_bsl.coders.example_coder import RecordBatchToExamplesEncoder

from benchmarks.peers.click_arrays import even_lists
from benchmarks.peers.files import in_pool, shard_for, write_records

COUNTS = [f"I{number}" for number in range(1, 14)]
CATEGORIES = [f"C{number}" for number in range(1, 27)]
TYPES = dict.fromkeys(["label", *COUNTS], "BIGINT") | dict.fromkeys(CATEGORIES, "VARCHAR")


def prepare(paths: list[Path], folder: Path) -> None:
    """Write a Parquet file for each input file."""
    with duckdb.connect() as database:
        for number, path in enumerate(paths):
            database.sql(
                f"CREATE TABLE part_{number} AS FROM read_csv($path, columns = $types, "
                "delim = '\t', header = false, auto_detect = false)",
                params={"path": str(path), "types": TYPES},
            )
        everything = " UNION ALL ".join(f"FROM part_{number}" for number in range(len(paths)))
        for name in CATEGORIES:
            database.sql(
                f"CREATE TABLE ids_{name} AS SELECT {name} AS value, "
                f"1 + row_number() OVER (ORDER BY count(*) DESC, {name}) AS id FROM ({everything}) "
                f"WHERE {name} IS NOT NULL GROUP BY {name} HAVING count(*) >= 10"
            )
        logs = [f"ln(1 + greatest({name}, 0))::FLOAT AS {name}" for name in COUNTS]
        ids = [f"coalesce(ids_{n}.id, ({n} IS NOT NULL)::BIGINT) AS {n}" for n in CATEGORIES]
        joins = " ".join(f"LEFT JOIN ids_{n} ON {n} = ids_{n}.value" for n in CATEGORIES)
        for number in range(len(paths)):
            rows = database.sql(f"SELECT label, {', '.join(logs + ids)} FROM part_{number} {joins}")
            rows.write_parquet(str(folder / f"{number}.parquet"), compression="uncompressed")


def encoded_batches(path: Path) -> Iterator[list[bytes]]:
    encoder = RecordBatchToExamplesEncoder()
    for batch in pq.ParquetFile(path).iter_batches(4096, use_threads=False):
        lists = {name: even_lists(batch[name].to_numpy()[:, None]) for name in TYPES}
        yield encoder.encode(pa.RecordBatch.from_pydict(lists))


def convert(output: Path, path: Path) -> None:
    write_records(shard_for(path, output), chain.from_iterable(encoded_batches(path)))


def main(folder: str, output: str) -> None:
    with tempfile.TemporaryDirectory() as prepared:
        prepare(sorted(Path(folder).iterdir()), Path(prepared))
        in_pool(partial(convert, Path(output)), Path(prepared).iterdir())


if __name__ == "__main__":
    main(*sys.argv[1:])
