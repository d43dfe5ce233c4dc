"""The plain table: taxi trips, each drawn afresh, as CSV, Parquet or JSON Lines.

The columns, their gaps and their numbers of distinct values follow the Chicago taxi sample of the
TFX project.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from benchmarks.inputs import CORES
from benchmarks.peers.layouts import TABLE

CHUNK_ROWS = 100_000
PLACES = 300
QUARTER_HOURS = 1_357_000_200 // 900, 1_483_116_300 // 900  # from 2013 to 2016
PAYMENTS = {"Cash": 0.66, "Credit Card": 0.332, "No Charge": 0.005, "Unknown": 0.003}
COMPANIES = [
    f"{district} {trade}"
    for trade in ("Taxi Affiliation", "Taxi Association Inc.", "Cab", "Medallion Leasing", "Cars")
    for district in ("Lakeshore", "Dispatch", "Northwest", "Blue Line", "Loop", "Midway")
    + ("Uptown", "Riverside", "Union Station", "Gold Coast", "Pilsen", "Hyde Park")
]


def city() -> dict[str, np.ndarray]:
    """The places where trips begin and end, which are the same in every file."""
    chance = np.random.default_rng(0)
    return {
        "community_area": (78 ** chance.random(PLACES)).astype(np.int64),
        "latitude": chance.normal(41.9, 0.04, PLACES).round(9),
        "longitude": chance.normal(-87.66, 0.06, PLACES).round(9),
        "census_tract": 17_031_000_000 + 100 * chance.integers(101, 9802, PLACES),
    }


def trips(rows: int, chance: np.random.Generator) -> pa.Table:
    def sometimes(share: float) -> np.ndarray:
        return chance.random(rows) < share

    def popular(count: int) -> np.ndarray:
        """The chance of a number falls as one over its rank."""
        return ((count + 1) ** chance.random(rows)).astype(np.int64) - 1

    start = pa.array(900 * chance.integers(*QUARTER_HOURS, rows), pa.timestamp("s"))
    miles = chance.lognormal(0.6, 1, rows)
    fare = (3.25 + 0.2 * np.round(miles * chance.uniform(10, 16, rows))).round(2)
    payment = chance.choice(len(PAYMENTS), rows, p=list(PAYMENTS.values()))
    minutes = np.round(3 + miles * chance.uniform(2, 5, rows)).astype(np.int64)
    columns = {
        "fare": fare,
        "trip_start_month": pc.month(start),
        "trip_start_hour": pc.hour(start),
        "trip_start_day": pc.day_of_week(start, count_from_zero=False),
        "trip_start_timestamp": start.cast(pa.int64()),
        "trip_miles": np.where(sometimes(0.27), 0, miles.round(1)),
        "payment_type": pa.array(PAYMENTS.keys()).take(payment),
        "company": pa.array(COMPANIES).take(
            pa.array(popular(len(COMPANIES)), mask=sometimes(0.34))
        ),
        "trip_seconds": pa.array(60 * minutes, mask=sometimes(0.0004)),
        "tips": np.where(payment == 1, (fare * chance.uniform(0.1, 0.3, rows)).round(2), 0),
    }
    for end, no_place, no_tract in ("pickup", 0.0001, 0.9999), ("dropoff", 0.03, 0.26):
        places, is_unknown = popular(PLACES), sometimes(no_place)
        for name, values in city().items():
            gaps = is_unknown | sometimes(no_tract) if name == "census_tract" else is_unknown
            columns[f"{end}_{name}"] = pa.array(values[places], mask=gaps)
    return pa.table({name: columns[name] for name in TABLE})


def chunks(rows: int, seed: int) -> Iterator[pa.Table]:
    chance = np.random.default_rng(seed)
    return (trips(min(CHUNK_ROWS, rows - done), chance) for done in range(0, rows, CHUNK_ROWS))


def arrow_table(rows: int, seed: int) -> pa.Table:
    return pa.concat_tables(chunks(rows, seed))


def write_csv(path: Path, rows: int, seed: int) -> None:
    with path.open("wb") as file:
        file.write(",".join(TABLE).encode() + b"\n")
        for chunk in chunks(rows, seed):
            csv.write_csv(chunk, file, csv.WriteOptions(include_header=False, quoting_style="none"))


def write_parquet(path: Path, rows: int, seed: int) -> None:
    pq.write_table(arrow_table(rows, seed), path, row_group_size=CHUNK_ROWS)


def write_one_row_group(path: Path, rows: int, _: int) -> None:
    """The rows that `write_parquet` gives one file a core, in all."""
    parts = [arrow_table(max(rows // CORES, 1), number) for number in range(CORES)]
    pq.write_table(pa.concat_tables(parts), path, row_group_size=rows)


def write_jsonl(path: Path, rows: int, seed: int) -> None:
    with path.open("w") as file:
        for chunk in chunks(rows, seed):
            frame = chunk.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
            frame.to_json(file, orient="records", lines=True)
