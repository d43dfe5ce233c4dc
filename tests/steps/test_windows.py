import csv
import json
import random
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recordmill import DataError, UsageError
from recordmill.schemas.spec import parse_spec
from recordmill.transforms.regroup import regroup
from tests.oracle import manifest_of, records_of, rejects_of, shard_bytes
from tests.sizes import buckets_of
from tests.windowing import naive_windows, random_options

COLUMNS = {"series": "id", "time": "t", "step": 5, "values": ["v"]}
LONG = {"layout": "long", "history": 2, "horizon": 1, **COLUMNS}


def in_order(records):
    return sorted(records, key=lambda record: (record["series"], record["offset"]))


def roads_of(examples):
    with open(examples / "traffic/data/roads.csv") as file:
        return {row[0]: list(map(int, row[1:])) for row in list(csv.reader(file))[1:]}


def test_the_traffic_example(convert, examples):
    roads = roads_of(examples)
    expected = [
        {
            "series": [road.encode()],
            "offset": [at],
            "history": states[at : at + 24],
            "target": [state - 1 for state in states[at + 24 : at + 49]],
        }
        for road, states in roads.items()
        for at in range(len(states) - 48)
        if 0 not in states[at + 24 : at + 49]
    ]
    folder = convert(spec=examples / "traffic/spec.yaml")
    records = records_of(folder)
    assert records != expected and in_order(records) == expected
    assert (type(records[0]["history"][0]), type(records[0]["target"][0])) == (float, int)
    assert any(0 in record["history"] for record in records)
    dropped = sum(len(states) - 48 for states in roads.values()) - len(expected)
    counts = {"written": len(expected), "dropped_missing_target": dropped}
    assert manifest_of(folder)["windows"] == counts


def test_the_traffic_example_for_prediction(convert, examples):
    assert records_of(convert(spec=examples / "traffic/predict.yaml")) == [
        {"series": [road.encode()], "offset": [len(states) - 24], "history": states[-24:]}
        for road, states in roads_of(examples).items()
    ]


def test_a_series_has_one_split_in_either_layout_and_named_splits_stay(convert, write):
    ids, shares = [f"s{n}" for n in range(40)], {"train": 0.5, "valid": 0.5}
    wide = write("id\n" + "".join(f"{name},1,2,3,4\n" for name in ids), "wide.csv")
    rows = "id,t,v\n" + "".join(f"{name},{5 * n},{n}\n" for n in range(4) for name in ids)
    inputs = {"train": write(rows, "long.csv"), "test": write(rows, "later.csv")}
    folders = [
        convert([wide], {"windows": {"layout": "wide", "history": 3}}, splits=shares),
        convert(inputs, {"windows": LONG}, splits=shares),
    ]
    one, other = (
        {split: {r["series"][0] for r in records_of(folder, split)} for split in shares}
        for folder in folders
    )
    assert one == other and len(one["train"]) + len(one["valid"]) == 40
    assert len(records_of(folders[1], "test")) == 80


def random_points(chance):
    series = {
        f"s{n}": [
            (5 * time, chance.choice([None, *range(20)]))
            for time in range(-3, chance.randrange(40))
            if chance.random() > 0.1
        ]
        for n in range(25)
    }
    rows = [(name, *point) for name, points in series.items() for point in points]
    chance.shuffle(rows)
    return series, rows


def as_csv(rows):
    return "id,t,v\n" + "".join(f"{name},{t},{'' if v is None else v}\n" for name, t, v in rows)


@pytest.mark.parametrize("seed", range(6))
def test_long_windows_equal_those_of_a_naive_loop(convert, write, seed):
    chance = random.Random(seed)
    options = random_options(chance, "long") | COLUMNS
    options |= {"last_only": True, "stride": 1} if seed == 0 else {}
    cutoffs = [("valid", 90)] * (seed % 2)
    series, rows = random_points(chance)
    spec = {"windows": options} | ({"split_by": {"cutoffs": dict(cutoffs)}} if cutoffs else {})
    with buckets_of(10_000):
        folder = convert([write(as_csv(rows))], spec, unit_bytes=1500, statistics=False)

    expected, counts, used = {}, Counter(), 0
    for name, points in series.items():
        records, own, times = naive_windows(name, points, options, cutoffs, step=5)
        counts, used = counts + own, used + len(times)
        for split, some in records.items():
            expected.setdefault(split, []).extend(some)
    manifest = manifest_of(folder)
    assert {split: in_order(records_of(folder, split)) for split in manifest["splits"]} == {
        split: in_order(records) for split, records in expected.items()
    }
    assert (manifest["rows_read"], manifest["rows_used"]) == (len(rows), used)
    assert manifest["windows"] == counts


@pytest.mark.parametrize("kind", ["parquet", "jsonl", "csv on a cluster"])
def test_long_bytes_are_the_same_however_rows_arrive(convert, write, tmp_path, monkeypatch, kind):
    _, rows = random_points(random.Random(1))
    spec = {"windows": LONG, "statistics": False}
    expected = shard_bytes(convert([write(as_csv(rows))], spec, workers=1))
    objects = [dict(zip(["id", "t", "v"], row, strict=True)) for row in reversed(rows)]
    if kind == "parquet":
        path = tmp_path / "a.parquet"
        pq.write_table(pa.Table.from_pylist(objects), path, row_group_size=100)
    elif kind == "jsonl":
        path = write("\n".join(map(json.dumps, objects)), "a.jsonl")
    else:
        path = write(as_csv(reversed(rows)), "a.csv")
        # There, the runner's own GroupByKey carries the rows.
        plain = regroup.Regroup
        monkeypatch.setattr(regroup, "Regroup", lambda *own, moves_data: plain(*own, True))
    with buckets_of(10_000):
        assert shard_bytes(convert([path], spec, unit_bytes=3000, workers=3)) == expected


def test_repeated_times_and_bad_points_are_rejects_with_their_place(convert, write):
    first = write("id,t,v\na,0,1\na,5,2\nb,5,x\na,10,3\na,5,8\n", "1.csv")
    second = write("id,t,v\nb,5,1\na,15,99\nb,5,2\na,0,7\na,20,4\n", "2.csv")
    spec = {"windows": LONG | {"target": {"max": 10}}}
    with buckets_of(1):
        folder = convert([first, second], spec, unit_bytes=20, max_rejects=5)
    assert [(r["file"], r["line"], r["field"], r["raw"]) for r in rejects_of(folder)] == [
        (str(first), 4, "v", "b,5,x"),
        (str(first), 6, "t", "a,5,8"),
        (str(second), 3, "v", "a,15,99"),
        (str(second), 4, "t", "b,5,2"),
        (str(second), 5, "t", "a,0,7"),
    ]
    assert [(r["history"], r["target"]) for r in records_of(folder)] == [([1, 2], [3])]
    assert manifest_of(folder)["dropped"] == {"too_short": 2}
    with pytest.raises(DataError, match="1.csv, line 4, column v"):
        convert([first], spec)
    with pytest.raises(DataError, match="line 4, column t: an earlier row of this series"):
        convert([second], {"windows": LONG})


def test_months_several_columns_and_no_ids(convert, write):
    days = ["2023-12-31", "2024-01-31", "2024-02-29", "2024-03-31", "2024-05-31", "2024-05-01"]
    path = write("day,a,b,c\n" + "".join(f"{d},{n},{n}.5,{-n}\n" for n, d in enumerate(days)))
    windows = LONG | {"series": None, "time": "day", "step": "1mo", "values": ["a", "b"]}
    folder = convert([path], {"windows": windows | {"target": {"columns": "c", "type": "int64"}}})
    assert [(r["time"], r["history"], r["target"]) for r in records_of(folder)] == [
        ([1703980800], [0, 0.5, 1, 1.5], [-2]),
        ([1706659200], [1, 1.5, 2, 2.5], [-3]),
    ]
    assert "1 points follow the one before by less than step" in manifest_of(folder)["warnings"][0]


def test_in_the_sensors_example_no_later_target_is_in_an_earlier_split(convert, examples):
    folder, seen = convert(spec=examples / "sensors/spec.yaml"), set()
    for split in ("train", "valid", "test"):
        records = records_of(folder, split)
        times = [[r["time"][0] + 3600 * n for n in range(8)] for r in records]
        assert records and not seen & {time for each in times for time in each[6:]}
        seen |= {time for each in times for time in each}


@pytest.mark.parametrize("text", ["id,t,v\n", "id,t,v\na,0,1\n"])
def test_no_window_at_all_is_an_error(convert, write, text):
    with pytest.raises(DataError, match="no records to write"):
        convert([write(text)], {"windows": LONG})


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"step": None}, "needs time, step and values"),
        ({"step": "5m"}, "is not a step"),
        ({"layout": "wide"}, "go with layout: long"),
        ({"horizon": 0, "target": {"shift": 1}}, "target needs a horizon"),
        ({"target": {"type": "int64", "shift": 0.5}}, "not a valid int64"),
        ({"missing": "-"}, "source.missing"),
        ({"history_type": "int64", "drop_missing": "target"}, "give missing"),
    ],
)
def test_a_wrong_section_is_explained(changes, cause):
    with pytest.raises(UsageError, match=cause):
        parse_spec({"windows": LONG | changes})
