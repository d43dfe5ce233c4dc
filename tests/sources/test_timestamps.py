"""Fractional seconds and `unit`, in every format."""

import json
import math
import random
from datetime import date
from decimal import Decimal
from fractions import Fraction

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recordmill import UsageError
from tests.oracle import shard_bytes
from tests.reading import read_all

RATES = {None: 1, "s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def spec(unit, **keys):
    return {"features": {"t": {"type": "timestamp", "unit": unit, **keys}}}


def table(cells):
    return "n,t\n" + "".join(f"0,{cell}\n" for cell in cells)


@pytest.mark.parametrize("unit", RATES)
@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_seconds_are_exact_and_rounded_down(ending, unit, write):
    rng = random.Random(0)
    cells = ["1767225600.89", "1767225601", "-0.0000000001", "1.76722560089e9", "0.0", "-1e-30"]
    for _ in range(500):
        fraction = "".join(rng.choices("0019", k=rng.randint(1, 25)))
        cells.append(f"{rng.randint(-9 * 10**9, 9 * 10**9)}.{fraction}")
    text = table(cells) if ending == "csv" else "".join(f'{{"t": {cell}}}\n' for cell in cells)
    expected = [math.floor(Fraction(Decimal(cell)) * RATES[unit]) for cell in cells]
    assert read_all(write(text, f"data.{ending}"), spec(unit)).column("t") == expected


@pytest.mark.parametrize("unit", RATES)
def test_dates_beside_numbers(unit, write):
    dates = ["2026-01-01T00:00:00.123456789", "1969-12-31 23:59:59.9999+01:00", "2026-01-01"]
    result = read_all(write(table([*dates, "5", "NA"])), spec(unit, required=False))
    expected = [pd.Timestamp(each).value * RATES[unit] // 10**9 for each in dates]
    assert result.column("t") == [*expected, 5 * RATES[unit], None]


@pytest.mark.skipif(pd.__version__ < "3", reason="pandas 2 reads only the years 1677 to 2262")
def test_a_far_date_does_not_depend_on_its_neighbours(write):
    path = write(table(["9999-12-31", "1970-01-01 00:00:00.000000001"]))
    assert read_all(path, spec("ms")).column("t") == [253402214400_000, 0]
    result = read_all(path, spec("ns"))
    assert result.column("t") == [1] and "beyond what int64 holds in ns" in result.rejects[0].reason


def test_the_ends_of_int64(write):
    cells = ["9223372036.854775807", "-9223372036.854775808"]
    cells += ["9223372036.854775808", "-9223372036.8547758081", "1e30"]
    result = read_all(write(table(cells)), spec("ns"))
    assert (result.column("t"), len(result.rejects)) == ([2**63 - 1, -(2**63)], 3)


@pytest.mark.parametrize(
    ("values", "unit", "expected"),
    [
        (pa.array([1767225600.89, 1767225601.0, None]), "ms", [1767225600890, 1767225601000, None]),
        (pa.array([1767225600.89]), None, [1767225600]),
        (pa.array([Decimal("1767225600.123456789")]), "ns", [1767225600123456789]),
        (pa.array([5]), "us", [5_000_000]),
        (pa.array([-1, 1999, None], pa.timestamp("us")), "ms", [-1, 1, None]),
        (pa.array([7, 253402214400_000], pa.timestamp("ms")), "ns", [7_000_000]),
        (pa.array([date(1970, 1, 2)]), "ms", [86400_000]),
    ],
)
def test_parquet(values, unit, expected, tmp_path):
    pq.write_table(pa.table({"t": values}), path := tmp_path / "data.parquet")
    result = read_all(path, spec(unit, required=False))
    assert (result.column("t"), len(result.rejects)) == (expected, len(values) - len(expected))


def test_lists_and_packed_columns_of_json(write):
    path = write(json.dumps({"t": [1.5, "1970-01-02"], "a": 0.25, "b": 2}), "data.jsonl")
    assert read_all(path, spec("ms", repeated=True)).column("t") == [[1500, 86400_000]]
    assert read_all(path, spec("ms", columns=["a", "b"])).column("t") == [[250, 2000]]


def test_tfrecords(write, convert):
    features = {"t": {"type": "bytes"}, "f": {"type": "float"}, "n": {"type": "int64"}}
    features["many"] = {"type": "int64", "separator": " "}
    records = convert(write("t,f,n,many\n1767225600.89,1.5,2,3 4\n"), {"features": features})
    assert read_all(records, spec("ms")).column("t") == [1767225600890]
    assert read_all(records, spec("ms", columns=["f", "n"])).column("t") == [[1500, 2000]]
    assert read_all(records, spec("ms", column="many", repeated=True)).column("t") == [[3000, 4000]]


@pytest.mark.parametrize("layout", [None, "%Y-%m-%d %H:%M:%S.%f"])
@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_rules_are_in_the_unit_and_survive_spec_yaml(unit, layout, write, convert):
    times = [f"2026-01-01 00:00:00.{fraction}" for fraction in ("1", "123456789", "5", "9")]
    ticks = [pd.Timestamp(each).value * RATES[unit] // 10**9 for each in times]
    rules = {"min": times[1], "max": ticks[2], "values": times, "default": -1, "format": layout}
    path = write(table([*times, ""]))
    first = convert(path, spec(unit, **rules), max_rejects=2)
    again = read_all(path, first / "spec.yaml")
    feature = again.spec.features["t"]
    assert (feature.min, feature.max, feature.values) == (ticks[1], ticks[2], ticks)
    assert again.column("t") == [ticks[1], ticks[2], -1]
    assert shard_bytes(convert(spec=first / "spec.yaml")) == shard_bytes(first)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"type": "int64"}, "unit goes with type: timestamp"),
        ({"max": "9999-12-31"}, "within int64"),
        ({"min": "1767225600.5"}, "whole ns since 1970"),
    ],
)
def test_a_spec_that_cannot_hold(keys, message, write):
    with pytest.raises(UsageError, match=message):
        read_all(write(table([1])), spec("ns", **keys))
