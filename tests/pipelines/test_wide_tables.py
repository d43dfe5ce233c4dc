"""Tables of so many columns that those are handled many at a time."""

import random
import statistics

import numpy as np
import pytest
from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2, statistics_pb2

from recordmill import DataError
from tests.oracle import manifest_of, records_of, rejects_of

WIDE = 1030
DRAWS = {
    "f": lambda dice: str(round(dice.uniform(-9, 9), 3)),
    "i": lambda dice: str(dice.randrange(-(2**40), 2**40)),
    "gaps": lambda dice: dice.choice(["", "NA", "-1", "0.5", '"2.5"']),
    "text": lambda dice: dice.choice(["a", "b c", "-1x"]),
}
READERS = {
    "f": lambda cell: [float(np.float32(cell))],
    "i": lambda cell: [int(cell)],
    "gaps": lambda cell: None if cell in ("", "NA", "-1") else [float(cell.strip('"'))],
    "text": lambda cell: [cell.encode()],
}


def csv_of(columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def entries_of(folder):
    content = (folder / "statistics.pb").read_bytes()
    [split] = statistics_pb2.DatasetFeatureStatisticsList.FromString(content).datasets
    return {entry.path.step[0]: entry for entry in split.features}


@pytest.mark.parametrize("unit_bytes", [None, 40_000])
def test_values_rejects_and_warnings(unit_bytes, write, convert):
    dice, names = random.Random(0), [f"{kind}_{n}" for n in range(75) for kind in DRAWS]
    columns = {name: [DRAWS[name.split("_")[0]](dice) for _ in range(250)] for name in names}
    columns["f_3"][7], columns["f_70"][201], columns["f_9"][100] = "1e-60", "oops", "16777217"
    columns["f_40"] = [f"{1_700_000_000.25 + row}" for row in range(250)]
    columns['f_é "x'] = columns.pop("f_74")
    spec = {"source": {"missing": ["-1"]}}
    folder = convert(write(csv_of(columns)), spec, max_rejects=1, unit_bytes=unit_bytes)
    expected = [
        {name: READERS[name.split("_")[0]](cells[row]) for name, cells in columns.items()}
        for row in range(250)
        if row != 201
    ]
    assert records_of(folder) == [{k: v for k, v in each.items() if v} for each in expected]
    assert [(each["line"], each["field"]) for each in rejects_of(folder)] == [(203, "f_70")]
    warnings = "\n".join(manifest_of(folder)["warnings"])
    assert "f_3: 1 values are too small" in warnings and "f_40: float32 moves" in warnings
    text = (folder / "schema.pbtxt").read_text()
    schema = text_format.Parse(text, schema_pb2.Schema())
    assert [feature.name for feature in schema.feature] == list(columns)
    assert text == text_format.MessageToString(schema, as_utf8=True)


def test_files_with_many_different_headers_are_inferred_as_one(write, convert, tmp_path):
    for n in range(7):
        write(f"id,code,own{n}\n{n},{'007' if n == 5 else n},{n}.5\n", f"in/{n}.csv")
    expected = [
        {"id": [n], "code": [b"007" if n == 5 else b"%d" % n], f"own{n}": [n + 0.5]}
        for n in range(7)
    ]
    assert records_of(convert(tmp_path / "in")) == expected


def floats(rows, seed, **others):
    values = np.random.default_rng(seed).integers(4000, size=(WIDE, rows)) / 4
    return {f"f{n}": each.tolist() for n, each in enumerate(values)} | others


def test_statistics_and_the_report_stay_small(write, convert):
    columns = floats(21, 0, label=[n % 3 for n in range(21)], same=[7] * 21)
    folder = convert(write(csv_of(columns)))
    entries = entries_of(folder)
    assert (folder / "statistics.pb").stat().st_size < 800 * WIDE
    for name, values in columns.items():
        found = entries[name].num_stats
        assert (found.min, found.median, found.max) == tuple(sorted(values)[::10])
        assert found.std_dev == pytest.approx(statistics.pstdev(values))
    [top] = [each for each in entries["label"].custom_stats if each.name == "top_values"]
    assert [each.sample_count for each in top.rank_histogram.buckets] == [7, 7, 7]
    report = (folder / "report.html").read_text()
    assert report.count("<article") == 200 and "Only 200 of the 1,032 features" in report
    assert "<h3>same</h3>" in report and "<h3>f0</h3>" in report


def test_sampled_statistics_serve_as_a_baseline(write, convert):
    columns = floats(600, 0)
    monday = convert(write(csv_of(columns)), unit_bytes=2_200_000)
    for name, entry in entries_of(monday).items():
        values, found = np.array(columns[name]), entry.num_stats
        assert (found.min, found.max) == (values.min(), values.max())
        assert (found.mean, found.std_dev) == pytest.approx((values.mean(), values.std()))
        assert np.mean(values <= found.median) == pytest.approx(0.5, abs=0.1)
        distinct = next(each.num for each in entry.custom_stats if each.name == "distinct")
        assert distinct == pytest.approx(len(set(values)), rel=0.15)
    tuesday = floats(400, 1, f1000=list(range(500, 900)))
    with pytest.raises(DataError, match="differs too much") as refusal:
        convert(write(csv_of(tuesday)), baseline=str(monday))
    assert str(refusal.value).count("feature ") == 1 and "f1000" in str(refusal.value)


def test_a_step_sees_every_digit(write, convert):
    columns = {f"f{n}": [0.5, 1.5] for n in range(300)} | {"t": [1700000000.25, 1700000000.75]}
    folder = convert(write(csv_of(columns)), steps=[{"derive": {"t": "t - 1700000000"}}])
    assert [record["t"] for record in records_of(folder)] == [[0.25], [0.75]]
