"""One rule in every format for what float32 loses, with NumPy's own narrowing as the oracle."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.oracle import manifest_of, records_of

CHANCE = np.random.default_rng(0)
TIMES = np.round(1767225600 + np.sort(CHANCE.uniform(0, 3600, 2000)), 2)
QUIET = {
    "prices": np.round(CHANCE.lognormal(5, 3, 2000), 2),
    "close prices": np.round(CHANCE.uniform(1000, 1000.05, 2000), 2),
    "pressures": CHANCE.normal(1013.25, 0.5, 2000),
    "longitudes": np.round(CHANCE.uniform(-87.7, -87.6, 2000), 9),
    "small": CHANCE.normal(0, 1e-20, 2000),
    "constant": np.full(50, 1767225600.89),
    "two levels": np.tile([0, 0.1], 50),
}
FLOATS = {"type": "float"}
FORMS = [
    "csv",
    "csv list",
    "csv packed",
    "jsonl",
    "parquet",
    "parquet list",
    "libsvm",
    "label",
    "wide",
]


@pytest.fixture(params=FORMS)
def warnings_for(request, write, convert):
    def run(numbers, **options):
        texts, form = [*map(repr, map(float, numbers))], request.param
        features = {"x": FLOATS | {"repeated": "list" in form}}
        if form.startswith("parquet"):
            values = [[each] for each in numbers] if "list" in form else numbers
            pq.write_table(
                pa.table({"x": values}), path := write("", "a.parquet"), row_group_size=300
            )
        elif form == "jsonl":
            path = write(
                "".join(json.dumps({"x": float(each)}) + "\n" for each in numbers), "a.jsonl"
            )
        elif form in ("libsvm", "label"):
            row = "{} 1:0.5\n" if form == "label" else "1 qid:9 1:0.5 3:{} 8:-7 # 5:1e-60\n"
            path, features = write("".join(map(row.format, texts)), "a.libsvm"), {}
        elif form == "wide":
            path, features = write("id\n" + "".join(f"a,{each}\n" for each in texts)), {}
            options["windows"] = {"layout": "wide", "history": 1}
        else:
            path = write("y,x\n" + "".join(f"0.5,{each}\n" for each in texts))
            features = {"p": FLOATS | {"columns": ["y", "x"]}} if "packed" in form else features
        folder = convert(path, features=features, statistics=False, **options)
        return manifest_of(folder)["warnings"]

    return run


def test_times_that_merge_are_warned_of(warnings_for):
    assert len(set(TIMES.astype(np.float32))) < 40
    [warning] = warnings_for(TIMES, unit_bytes=9000)
    assert warning.startswith(("x: ", "values at index 3: ", "label: ", "points: "))
    assert "distinct ones may have merged" in warning


def test_every_number_that_becomes_zero_is_counted(warnings_for):
    numbers = np.tile([0, 1.5, 2.5, 1e-40], 500)
    numbers[[1, 777, 1999]] = 1e-50, -3e-60, 1e-300
    [warning] = warnings_for(numbers)
    assert ": 3 values are too small for float32, and became 0." in warning


@pytest.mark.parametrize("kind", QUIET)
def test_ordinary_numbers_are_quiet(kind, warnings_for):
    assert warnings_for(QUIET[kind]) == []


def test_small_numbers_written_out_and_zeros_for_no_time(write, convert):
    rows = [f"{time},1.5\n" for time in TIMES] + ["0,0." + "0" * 50 + "7\n"]
    path = write("ts,p\n" + "".join(rows[::-1]))
    zeroed, merged = manifest_of(convert(path, statistics=False))["warnings"]
    assert zeroed.startswith("p: 1 values are too small") and merged.startswith("ts: float32 moves")
    advised = {"ts": {"type": "timestamp", "unit": "ms"}, "p": {"type": "bytes"}}
    folder = convert(path, features=advised, statistics=False)
    assert [record["ts"][0] for record in records_of(folder)[:0:-1]] == [*np.rint(TIMES * 1000)]
    assert manifest_of(folder)["warnings"] == []
