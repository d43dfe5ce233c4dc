"""Inputs of awkward shapes. Each function writes one file of a given size from a seed."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

KEYS, EVENT_KINDS, EVENT_FIELDS = 3000, 100, 5
LEADING_NULLS, TEXT_BYTES = 100, 3000
WIDE_FLOATS, NARROW_FLOATS = 5000, 10
FEW_ROWS, SERIES_POINTS = 20, 12


def write_columns(path: Path, columns: dict[str, np.ndarray | pa.Array]) -> None:
    csv.write_csv(pa.table(columns), path, csv.WriteOptions(quoting_style="none"))


def write_keys(path: Path, rows: int, seed: int) -> None:
    with path.open("w") as file:
        file.writelines(f'{{"id": {row}, "m": {{"k{row % KEYS}": 1}}}}\n' for row in range(rows))


def write_events(path: Path, rows: int, seed: int) -> None:
    """Each kind of event has fields of its own, of which the last is text."""

    def template(kind: int) -> str:
        numbers = "".join(f'"e{kind}_{field}": %(value)d, ' for field in range(EVENT_FIELDS - 1))
        return f'{{"id": %(id)d, "kind": "e{kind}", {numbers}"e{kind}_note": "n%(value)d"}}\n'

    templates = [template(kind) for kind in range(EVENT_KINDS)]
    kinds = np.random.default_rng(seed).integers(EVENT_KINDS, size=rows).tolist()
    with path.open("w") as file:
        file.writelines(
            templates[kind] % {"id": row, "value": row % 1000} for row, kind in enumerate(kinds)
        )


def write_late_texts(path: Path, rows: int, seed: int) -> None:
    """One row group. Its strings are a thousand that repeat, so the footer shows a small size."""
    letters = np.random.default_rng(seed).integers(97, 123, (1000, TEXT_BYTES), np.uint8)
    texts = pa.array([bytes(each).decode() for each in letters])
    ids = np.arange(rows)
    choices = pa.array(ids % len(texts), pa.int32(), mask=ids < LEADING_NULLS)
    table = pa.table({"id": ids, "text": pa.DictionaryArray.from_arrays(choices, texts)})
    pq.write_table(table, path, rows, store_schema=False, dictionary_pagesize_limit=1 << 23)


def plain_columns(rows: int, seed: int) -> dict[str, np.ndarray | pa.Array]:
    chance = np.random.default_rng(seed)
    return {
        "id": np.arange(rows),
        "count": chance.integers(1000, size=rows),
        "price": chance.random(rows).round(4),
        "city": pa.array([f"city{n}" for n in range(50)]).take(chance.integers(50, size=rows)),
    }


def write_plain(path: Path, rows: int, seed: int) -> None:
    write_columns(path, plain_columns(rows, seed))


def write_half_bad(path: Path, rows: int, seed: int) -> None:
    """The plain table, with a word for the count of every other row."""
    columns = plain_columns(rows, seed)
    counts = pa.array(columns["count"]).cast(pa.string())
    write_columns(path, columns | {"count": pc.if_else(np.arange(rows) % 2 == 1, "bad", counts)})


def write_floats(path: Path, rows: int, columns: int, seed: int) -> None:
    values = np.random.default_rng(seed).random((columns, rows), np.float32).round(4)
    write_columns(path, {f"f{number}": each for number, each in enumerate(values)})


def write_wide_floats(path: Path, rows: int, seed: int) -> None:
    write_floats(path, rows, WIDE_FLOATS, seed)


def write_narrow_floats(path: Path, rows: int, seed: int) -> None:
    write_floats(path, rows, NARROW_FLOATS, seed)


def write_many_columns(path: Path, columns: int, seed: int) -> None:
    write_floats(path, FEW_ROWS, columns, seed)


def write_long_cell(path: Path, values: int, seed: int) -> None:
    text = np.full((values, 2), ord(" "), np.uint8)
    text[:, 0] = np.random.default_rng(seed).integers(48, 58, values, np.uint8)
    path.write_bytes(b"id,values\n0," + text.tobytes()[:-1] + b"\n")


def series_points(series: int, seed: int) -> tuple[pa.Array, np.ndarray]:
    """The ids, and a row of values for each time."""
    ids = pc.binary_join_element_wise("s", pa.array(np.arange(series)).cast(pa.string()), "")
    return ids, np.random.default_rng(seed).integers(100, size=(SERIES_POINTS, series), dtype="i1")


def write_wide_series(path: Path, series: int, seed: int) -> None:
    ids, points = series_points(series, seed)
    write_columns(path, {"id": ids} | {f"t{time}": each for time, each in enumerate(points)})


def write_long_series(path: Path, series: int, seed: int) -> None:
    """In order of time, so that each series is spread over the whole file."""
    ids, points = series_points(series, seed)
    with path.open("wb") as file:
        for time, values in enumerate(points):
            table = pa.table({"id": ids, "time": np.full(series, time), "value": values})
            csv.write_csv(
                table, file, csv.WriteOptions(include_header=time == 0, quoting_style="none")
            )
