"""Rejects by the thousand are written as they are one by one, without a look at each."""

import json
import random
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill
from recordmill.sources.text import features

CELLS = [
    *("7", "7", "", "x{n}", "{n}.5", "1,{n}", "0,{n}", "1.{n},5", "{n} {n}", "{n};2", "[{n}]"),
    *("9{n}9999999999999999999", "{n}e99", "2024-01-{n}", "é{n}", 'a""{n}', "a\\{n}", "\x01\t{n}"),
    *("y" * 58 + "{n}", "1\xa0{n}", "a\n{n}", "total", "-{n}", "nan", "{n}", "\udcff\udce2\udc82"),
]
KINDS = {
    "int": {"type": "int64", "min": 0, "max": 500},
    "float": {"type": "float", "min": 0.1, "max": 500},
    "bool": {"type": "bool"},
    "time": {"type": "timestamp", "unit": "ns"},
    "list": {"type": "int64", "separator": ",", "max_length": 1},
    "text": {"type": "bytes", "values": ["7", "x1"]},
}


def rejects_file(folder):
    return (folder / "rejects/part-00000.jsonl").read_bytes()


def one_by_one():
    return patch("recordmill.core.batch.MANY_REJECTS", 10**9), patch(
        "recordmill.transforms.budget.MANY_REJECTS", 10**9
    )


def assert_written_alike(convert, *arguments):
    options = {"max_rejects": "100%", "statistics": False}
    in_batch, in_budget = one_by_one()
    with in_batch, in_budget:
        expected = rejects_file(convert(*arguments, **options))
    assert expected.count(b"\n") > 500
    assert rejects_file(convert(*arguments, **options)) == expected


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_bad_cell_and_row(kind, write, convert, tmp_path):
    chance = random.Random(kind)

    def row():
        cell = chance.choice(CELLS).replace("{n}", str(chance.randrange(1200)))
        ending = chance.choice([",1", ",1", ",1", ",1", ",z", "", ",1,2", ",1,\\,", ',"1"1'])
        return f'"{cell}"{ending}\n'

    for name, rows in [('a"é', 3000), ("b", 40), ("c", 900)]:
        text = "x,y\n" + "7,1\n1,1\n" * (name == "b") + "".join(row() for _ in range(rows))
        write(text.encode("utf-8", "surrogateescape"), f"in/{name}.csv")
    source = {"header": True, "delimiter": ",", "encoding": "utf-8", "skip_lines": 0}
    spec = {"source": source, "features": {"x": KINDS[kind], "y": {"type": "int64"}}}
    assert_written_alike(convert, tmp_path / "in", spec)


def test_rows_that_are_not_text(convert, tmp_path):
    values = [None if n % 5 == 0 else n / 4 for n in range(1000)]
    pq.write_table(pa.table({"x": values}), path := tmp_path / "a.parquet")
    assert_written_alike(convert, path, {"features": {"x": {"type": "int64", "max": 200}}})


def test_python_explains_a_cause_and_not_each_row(write, convert):
    path = write("n,m\n" + "".join(f"{'x' * (n % 2)}{n},1\n" for n in range(5000)))
    spec = {"features": {"n": {"type": "int64"}}}
    with patch.object(features, "explain_cell", wraps=features.explain_cell) as explain:
        folder = convert(path, spec, max_rejects="50%")
    assert explain.call_count < 5
    found = [json.loads(line) for line in rejects_file(folder).splitlines()]
    assert [(each["line"], each["reason"].split(".")[0], each["raw"]) for each in found] == [
        (n + 2, f'"x{n}" is not an int64', f"x{n},1") for n in range(1, 5000, 2)
    ]
    assert recordmill.load(folder).manifest.rejected == 2500
