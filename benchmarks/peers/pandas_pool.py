"""pandas sorts the ratings, and a protobuf loop writes their histories in a process pool.

`pandas_pool INPUT OUTPUT` gives the records of `specs/histories.yaml`.
"""

import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.peers.files import in_pool, write_records
from benchmarks.peers.loop import values
from benchmarks.peers.protos import Example

COLUMNS, LENGTH, BLOCK_ROWS = ["user", "movie", "rating", "time"], 50, 100_000
# Filled before the pool forks, so that no rows are pickled.
SHARES: dict[Path, pd.DataFrame] = {}


def with_histories(ratings: pd.DataFrame) -> Iterator[bytes]:
    example, earlier, last_user = Example(), deque[int](maxlen=LENGTH), None
    user, movie, rating, time = (values(example, name, "int64") for name in COLUMNS)
    history = values(example, "movie_history", "int64")
    for field in (user, movie, rating, time):
        field.append(0)
    for start in range(0, len(ratings), BLOCK_ROWS):
        for row in ratings[start : start + BLOCK_ROWS].to_numpy().tolist():
            if row[0] != last_user:
                last_user = row[0]
                earlier.clear()
            user[0], movie[0], rating[0], time[0] = row
            del history[:]
            history.extend(earlier)
            yield example.SerializeToString()
            earlier.append(row[1])


def write_shard(path: Path) -> None:
    write_records(path, with_histories(SHARES[path]))


def main(folder: str, output: str) -> None:
    paths = sorted(Path(folder).iterdir())
    ratings = pd.concat(pd.read_csv(path)[COLUMNS] for path in paths)
    ratings = ratings.sort_values(["user", "time"], kind="stable")
    Path(output).mkdir(parents=True)
    SHARES.clear()
    for number, rows in ratings.groupby(ratings.user.to_numpy() % len(paths)):
        SHARES[Path(output, f"part{number}.tfrecord")] = rows
    in_pool(write_shard, SHARES)


if __name__ == "__main__":
    main(*sys.argv[1:])
