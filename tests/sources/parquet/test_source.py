import json
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recordmill import DataError, UsageError
from recordmill.core import weights
from recordmill.core.batch import SPLIT_KEY
from recordmill.sources.parquet import file, sizes
from tests.oracle import records_of, shard_bytes
from tests.reading import read_all

OPTIONAL, LIST = {"required": False}, {"repeated": True}
INT, FLOAT, BYTES, TIME = ({"type": each} for each in ("int64", "float", "bytes", "timestamp"))
NOON = datetime(1970, 1, 2, 12, tzinfo=UTC)


@pytest.fixture
def save(tmp_path):
    def to_file(columns, name="data.parquet", **options):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), tmp_path / name, **options)
        return tmp_path / name

    return to_file


@pytest.mark.parametrize("unit_bytes", [1, 1 << 20])
@pytest.mark.parametrize(
    ("column", "feature", "expected"),
    [
        (pa.array([-1, None], pa.int8()), INT | OPTIONAL, [-1, None]),
        (pa.array([1, 2**63 - 1], pa.uint64()), INT, [1, 2**63 - 1]),
        (pa.array([1, 2**64 - 1], pa.uint64()), BYTES, [b"1", b"18446744073709551615"]),
        ([1.0, 0.5], FLOAT, [1, 0.5]),
        ([1.0, 2.0], FLOAT, [1, 2]),
        ([1.0, 17031839100.0, np.nan], INT | OPTIONAL, [1, 17031839100, None]),
        (pa.array([None], pa.float64()), FLOAT | OPTIONAL, [None]),
        (np.array([0.5], np.float16), FLOAT, [0.5]),
        ([Decimal("1.50")], FLOAT, [1.5]),
        ([Decimal(2**53 + 1)], INT, [2**53 + 1]),
        ([True, False], {"type": "bool"}, [1, 0]),
        (["007", "", "NA"], BYTES, [b"007", b"", b"NA"]),
        (pa.array([b"\xff\0"], pa.binary(2)), BYTES, [b"\xff\0"]),
        (pa.array(["a", None]).dictionary_encode(), BYTES | OPTIONAL, [b"a", None]),
        (pa.array(["a"], pa.string_view()), BYTES, [b"a"]),
        ([None], BYTES | OPTIONAL, [None]),
        (pa.array([NOON], pa.timestamp("ns", "Asia/Tokyo")), TIME, [129600]),
        ([date(1969, 12, 31)], TIME, [-86400]),
        (pa.array([time(0, 1)], pa.time32("ms")), INT, [60_000]),
        ([timedelta(seconds=1)], INT, [10**6]),
        ([[1, 2], [], None, [None]], INT | LIST | OPTIONAL, [[1, 2], [], None, None]),
        (pa.array([[1, 2]], pa.list_(pa.float32(), 2)), FLOAT | LIST, [[1, 2]]),
        ([[["a"], []], []], BYTES | LIST | {"sequence": True}, [[[b"a"], []], []]),
    ],
)
def test_every_type(save, column, feature, expected, unit_bytes):
    found = read_all(save({"a": column}, row_group_size=1), unit_bytes=unit_bytes)
    assert found.features == {"a": feature}
    assert found.column("a") == expected and not found.rejects and not found.warnings


def test_nested_fields_and_exclude(save):
    columns = {
        "u": [{"id": 1, "geo": {"lat": 0.5}}, None],
        "items": [[{"id": 7}, {"id": 8}], []],
        "m": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int32())),
        "u.id": [5, 6],
    }
    assert read_all(save(columns)).rows == [
        {"u/id": 1, "u/geo/lat": 0.5, "items/id": [7, 8], "m/key": [b"k"], "m/value": [1]}
        | {"u.id": 5},
        {"u/id": None, "u/geo/lat": None, "items/id": [], "m/key": None, "m/value": None}
        | {"u.id": 6},
    ]
    kept = read_all(save(columns), exclude=["m", "u/geo", "u/id"])
    assert kept.rows == [{"items/id": [7, 8], "u.id": 5}, {"items/id": [], "u.id": 6}]
    with pytest.raises(UsageError, match='no column "item"'):
        read_all(save(columns), exclude=["item"])


def test_files_that_differ_and_partition_folders(save, write, tmp_path):
    save({"a": [1], "b": ["x"]}, "set/day=3/city=S%C3%A3o/0.parquet")
    save({"c": [True], "a": [2.5]}, "set/day=4/city=__HIVE_DEFAULT_PARTITION__/0.parquet")
    save({"a": pa.array([], pa.string())}, "set/day=5/city=x/0.parquet")
    write("", "set/_SUCCESS"), write("", "set/empty.parquet")
    found = read_all(tmp_path / "set")
    assert found.rows == [
        {"a": 1, "b": b"x", "day": 3, "city": "São".encode(), "c": None},
        {"a": 2.5, "b": None, "day": 4, "city": None, "c": 1},
    ]
    assert found.ledger.skipped == {"empty_files": 2}


@pytest.mark.parametrize(
    ("column", "feature", "good", "reason"),
    [
        ([3.0, 3.5], INT, 3, "3.5 is not a whole number"),
        ([3.0, 1e19], INT, 3, "too large for int64"),
        (pa.array([3, 2**63], pa.uint64()), INT, 3, "9223372036854775808 is too large"),
        ([np.inf, 1e39], FLOAT, np.inf, "too large for float32"),
        (["3", "x"], INT, 3, '"x" is not an int64'),
        ([1, 2], {"type": "bool"}, 1, "is not a bool"),
        ([19700102, 5], TIME | {"format": "%Y%m%d"}, 86400, "is not a timestamp"),
        (["1 2", "1 x"], INT | {"separator": " "}, [1, 2], "is not a list of int64"),
        ([[1.0], [1.0, None]], INT | {"sequence": True}, [1], "the list has a gap"),
        ([[[1.0]], [[], [2.0, 0.5]]], INT | LIST | {"sequence": True}, [[1]], "0.5 is not a whole"),
        ([7, -1], INT | LIST | {"missing": ["-1"]}, [7], "missing"),
        ([NOON, None], INT, 129600 * 10**6, "missing"),
        ([1e15, None], BYTES, b"1000000000000000", "missing"),
    ],
)
def test_declared_types_convert_exactly_or_reject(save, column, feature, good, reason):
    path = save({"A": column}, row_group_size=1)
    for unit_bytes in (1, 1 << 20):
        found = read_all(path, {"features": {"a": feature}}, unit_bytes)
        [reject] = found.rejects
        assert found.rows == [{"a": good}]
        assert (reject.line, reject.field) == (2, "a") and reason in reject.reason
        assert list(json.loads(reject.raw)) == ["A"]


def test_what_is_rounded_is_said(save):
    path = save({"id": [2**24 + 1, 2**25], "at": [NOON, NOON + timedelta(milliseconds=1)]})
    assert "at: a timestamp is written in whole seconds, and 1 had" in read_all(path).warnings[0]
    assert list(read_all(path, {"features": {"id": FLOAT}}).ledger.notices.values()) == [1]


def test_packed_columns_and_split_keys(save):
    path = save({"x": pa.array([1, None], pa.int8()), "y": [2.0, 3.0], "at": [NOON, NOON]})
    spec = {"features": {"xy": INT | {"columns": ["y", "x", "z"], "default": 0}}}
    by_key = read_all(path, spec, splits="a=0.5,b=0.5", split_key="y")
    assert by_key.rows == [{"xy": [2, 1, 0], SPLIT_KEY: b"2"}, {"xy": [3, 0, 0], SPLIT_KEY: b"3"}]
    by_time = read_all(path, spec, split_by={"column": "at", "cutoffs": {"test": "1970-01-02"}})
    assert by_time.column(SPLIT_KEY) == [129600, 129600]


def test_a_row_hash_depends_on_the_row_alone(save):
    columns = {"n": [1, 1, 1, 2, None], "l": [["a", "b"], ["b", "a"], [], None, None]}

    def hashes(path, **options):
        batches = read_all(path, splits="a=0.5,b=0.5", **options).batches
        return np.concatenate([batch.origin.hashes(0) for batch in batches]).tolist()

    expected = hashes(save(columns))
    assert len(set(expected)) == 5 and hashes(save(columns), exclude=["l"]) == expected
    other = {"l": columns["l"][::-1], "n": pa.array(columns["n"][::-1], pa.int16())}
    assert hashes(save(other, row_group_size=2), unit_bytes=1)[::-1] == expected


def test_batches_stay_small_whatever_the_row_group(save):
    path = save({"text": ["x" * 1000] * 5000, "n": range(5000)})
    found = read_all(path, unit_bytes=100_000)
    assert found.column("n") == list(range(5000)) and found.lines == list(range(1, 5001))
    assert max(batch.rows.nbytes for batch in found.batches) < 200_000


def test_a_large_row_group_of_short_texts_is_read_a_batch_at_a_time(save, monkeypatch):
    texts = random.Random(0).choices(["short", "x" * 100], k=5000)
    path, gathered, gather = save({"text": texts}), [], file.gather
    monkeypatch.setattr(weights, "MAX_CONTENT_BYTES", 100_000)
    monkeypatch.setattr(file, "gather", lambda *given: gathered.append(1) or gather(*given))
    direct = read_all(path, unit_bytes=20_000)
    assert not gathered and direct.column("text") == [text.encode() for text in texts]
    monkeypatch.setattr(sizes.Bound, "of_rows", lambda bound, _: bound.total)
    careful = read_all(path, unit_bytes=20_000)
    assert gathered and [b.rows for b in careful.batches] == [b.rows for b in direct.batches]


@pytest.mark.parametrize(
    ("features", "message"),
    [({"lists": INT}, 'no column "lists". Did you mean "list"'), ({"list": INT}, "repeated: true")],
)
def test_a_spec_that_does_not_fit_the_file(save, features, message):
    with pytest.raises(DataError, match=message):
        read_all(save({"list": [[1]]}), {"features": features})


def test_damaged_files_are_named(save, write):
    columns = {"a": range(50), "b": [["x"]] * 50}
    content, chance = save(columns, write_page_checksum=True).read_bytes(), random.Random(0)
    for damaged, message in [(content[:-9], "cut short"), (b"a,b\n", "not a Parquet file")]:
        with pytest.raises(DataError, match=f"bad.parquet.*{message}"):
            read_all(write(damaged, "bad.parquet"))
    refused = 0
    for at in chance.sample(range(len(content)), 150):
        try:
            damaged = content[:at] + chance.choice([b"\xff", b"\0", b"\2"]) + content[at + 1 :]
            assert read_all(write(damaged, "bad.parquet")).ledger.rows_read == 50
        except DataError:
            refused += 1
    assert refused > 50


def test_the_example_is_the_same_from_parquet_and_json_lines(examples, convert):
    spec, data = examples / "tables" / "spec.yaml", examples / "tables" / "data"
    folder = convert(data / "orders.parquet", spec)
    assert shard_bytes(folder) == shard_bytes(convert(spec=spec, unit_bytes=9000))
    records = {r["id"][0]: r for split in ("train", "valid") for r in records_of(folder, split)}
    for order in map(json.loads, (data / "orders.jsonl").read_text().splitlines()):
        assert records.pop(order["id"]) == {
            "id": [order["id"]],
            "placed": [datetime.fromisoformat(order["placed"]).timestamp()],
            "country": [order["customer"]["country"].encode()],
            "items/sku": [item["sku"] for item in order["items"]],
            "items/price": [float(np.float32(item["price"])) for item in order["items"]],
            "coupon": [(order["coupon"] or "none").encode()],
            "label": [order["returned"]],
        }
