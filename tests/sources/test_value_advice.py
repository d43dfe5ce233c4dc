"""Each message about a value is provoked, and its advice is followed to the right values."""

import re
import shlex

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

import recordmill
from recordmill import DataError, UsageError
from tests.commands import command
from tests.reading import read_all

INT, FLOAT, BYTES = {"type": "int64"}, {"type": "float"}, {"type": "bytes"}
BOOL, TIME = {"type": "bool"}, {"type": "timestamp"}
COMMAS, REPEATED, STEPS = {"separator": ","}, {"repeated": True}, {"sequence": True}
NUMBERS = [str(n) for n in range(1, 10)]


def read(path, feature, **options):
    return read_all(path, {"features": {"x": feature}}, **options)


def flags_in(message):
    """Each run of `--flag value` in a message, as keyword arguments."""
    runs = re.findall(r'(?:--[a-z-]+ (?:"[^"]+"|\d+) ?)+', message)
    words = [shlex.split(run) for run in dict.fromkeys(map(str.strip, runs))]
    return [
        {flag[2:].replace("-", "_"): value for flag, value in zip(w[::2], w[1::2], strict=True)}
        for w in words
    ]


def follow(path, feature, advice, change, expected):
    """The only reject has `advice` in it, and with `change` the value is `expected`."""
    [reject] = read(path, feature).rejects
    assert advice in reject.reason
    result = read(path, feature | change)
    assert (result.column("x"), result.rejects) == ([expected], [])


@pytest.fixture
def table(write):
    return lambda *cells: write("n,x\n" + "".join(f'0,"{cell}"\n' for cell in cells))


@pytest.mark.parametrize(
    ("cell", "feature", "advice", "change", "expected"),
    [
        ("1e19", INT, "declare type: bytes", BYTES, b"1e19"),
        ("1e39", FLOAT, "declare type: bytes", BYTES, b"1e39"),
        ("[1, 1e19]", INT | COMMAS, "declare type: bytes", BYTES, [b"1", b"1e19"]),
        ("1e19", TIME, "declare type: bytes", BYTES, b"1e19"),
        ("3.5", INT, "declare type: float", FLOAT, 3.5),
        ("3.5", INT | {"columns": ["n", "x"]}, "declare type: float", FLOAT, [0, 3.5]),
        ("[1. 2.5]", INT | COMMAS, "declare type: float", FLOAT, [1, 2.5]),
        ("abc", INT, "x: {type: bytes}", BYTES, b"abc"),
        ("abc", INT | {"columns": ["n", "x"]}, "feature x type: bytes", BYTES, [b"0", b"abc"]),
        ("maybe", BOOL, "declare type: bytes", BYTES, b"maybe"),
        ("1,2,3", INT, 'separator: ","', COMMAS, [1, 2, 3]),
        ("[3 0 7]", INT, 'separator: ","', COMMAS, [3, 0, 7]),
        ("3 0 7", INT, 'separator: " "', {"separator": " "}, [3, 0, 7]),
        ("3;0", INT | COMMAS, 'separator: ";"', {"separator": ";"}, [3, 0]),
        ("[3, 0]", INT | {"separator": " "}, 'separator: ","', COMMAS, [3, 0]),
        ("['a', 1]", BYTES | COMMAS, "leave out separator", {"separator": None}, b"['a', 1]"),
        ("02/01/1970", TIME, "set format", {"format": "%d/%m/%Y"}, 86400),
        ("1970.02", TIME, 'format: "%Y.%m"', {"format": "%Y.%m"}, 31 * 86400),
        ("1970.02", TIME, "unit: s", {"unit": "s"}, 1970),
        ("1767225600890", TIME | {"unit": "ms"}, "leave out unit", {"unit": None}, 1767225600890),
        ("1e10", TIME | {"unit": "ns"}, "a coarser unit", {"unit": "us"}, 10**16),
        ("", INT, "required: false", {"required": False}, None),
        ("", INT, "or a default", {"default": 7}, 7),
        ("", INT | {"columns": ["n", "x"]}, "has no default", {"default": 7}, [0, 7]),
    ],
)
def test_a_change_to_the_feature(cell, feature, advice, change, expected, table):
    follow(table(cell), feature, advice, change, expected)


@pytest.mark.parametrize(
    ("cell", "feature", "values"),
    [
        ("1,125", FLOAT, [1125, 1.125]),
        ("1,5", FLOAT, [1.5]),
        ("1,204,500", INT, [1204500]),
        ("1.204.500", INT, [1204500]),
        ("1.234,5", FLOAT, [1234.5]),
        ("1 234,5", FLOAT, [1234.5]),
        ("1\xa0234,5", FLOAT, [1234.5]),
        ("1'234.5", FLOAT, [1234.5]),
        ("1767225600,89", TIME | {"unit": "ms"}, [1767225600890]),
        ("1.2.3", INT, []),
    ],
)
def test_every_mark_that_a_reject_offers_reads_the_cell(cell, feature, values, table):
    path = table(cell)
    [reject] = read(path, feature).rejects
    assert [
        read(path, feature, **each).column("x")[0] for each in flags_in(reject.reason)
    ] == values


def test_no_mark_is_offered_against_the_one_that_was_given(table):
    [reject] = read(table("1,5"), FLOAT, thousands=",").rejects
    assert flags_in(reject.reason) == []


@pytest.mark.parametrize(
    ("cells", "columns"),
    [
        (["1,125"], [[1125], [1.125]]),
        (["1,125", "1,5"], [[1.125, 1.5]]),
        (["1.125", "1,5"], [[1125, 1.5]]),
        (["101,202,303"], [[101202303]]),
    ],
)
def test_every_mark_that_inference_offers_reads_the_column(cells, columns, table):
    with pytest.raises(DataError, match="more than one way") as error:
        read_all(path := table(*cells))
    assert [read_all(path, **each).column("x") for each in flags_in(str(error.value))] == columns


@pytest.mark.parametrize(
    ("change", "expected"), [(COMMAS, [101, 202, 303]), (BYTES, b"101,202,303")]
)
def test_ids_beside_a_column_of_grouped_numbers(change, expected, write):
    path = write('price,x\n"1,234.5","101,202,303"\n')
    with pytest.raises(DataError, match='separator: "," or type: bytes') as error:
        read_all(path)
    printed = command("infer", path, *shlex.split(re.search("infer (.*)`", str(error.value))[1]))
    spec = yaml.safe_load(printed.out)
    spec["features"]["x"] |= change
    assert read_all(path, spec).rows == [{"price": 1234.5, "x": expected}]
    assert 'add separator: ","' in read_all(path, thousands=",").warnings[0]


def test_marks_that_disagree(write):
    path = write('price,x\n"1,234.5","1,5"\n')
    with pytest.raises(DataError, match='do not agree .* --exclude "x"'):
        read_all(path, thousands=",")
    assert read_all(path, thousands=",", exclude=["x"]).rows == [{"price": 1234.5}]
    assert read(path, INT | COMMAS, thousands=",").column("x") == [[1, 5]]


def test_arrays_that_numpy_shortened(tmp_path):
    frame, path = pd.DataFrame({"n": [1], "x": [np.arange(2000)]}), tmp_path / "data.csv"
    frame.to_csv(path, index=False)
    with pytest.raises(DataError, match=r'\.tolist\(\).*--exclude "x"'):
        read_all(path)
    assert read_all(path, exclude=["x"]).rows == [{"n": 1}]
    frame.assign(x=[each.tolist() for each in frame.x]).to_csv(path, index=False)
    assert read_all(path).column("x") == [list(range(2000))]


@pytest.mark.parametrize(
    ("cells", "advice", "change", "last"),
    [
        (
            ["1", "-", "2", "3", "-", "4"],
            "missing: [...] and required: false",
            INT | {"missing": ["-"], "required": False},
            [None, 4],
        ),
        (["1", "2", "3", "4;5", "6"], "with a separator", INT | {"separator": ";"}, [[4, 5], [6]]),
        (["['a', 'b']", "[]"], 'separator: ","', COMMAS, [[b"a", b"b"], []]),
    ],
)
def test_a_change_to_the_inferred_spec(cells, advice, change, last, table):
    first = read_all(path := table(*cells))
    assert advice in first.warnings[0]
    result = read(path, first.features["x"] | change)
    assert (result.column("x")[-2:], result.rejects) == (last, [])


@pytest.mark.parametrize("cell", ["1'234.5", "1 234,5", "1 234.5"])
def test_numbers_with_another_mark(cell, table):
    [flags] = flags_in(read_all(path := table(cell)).warnings[0])
    assert read_all(path, **flags).column("x") == [1234.5]


@pytest.mark.parametrize(
    ("cell", "advice", "saved"), [("$12", "without symbols", "12"), ("1e39", "larger unit", "1e9")]
)
def test_a_column_that_must_be_saved_again(cell, advice, saved, table):
    [warning] = read_all(table(cell)).warnings
    assert advice in warning and flags_in(warning) == []
    assert read_all(table(saved)).column("x") == [float(saved)]


def test_ids_that_float32_changed(table):
    assert "declare type: int64" in read(path := table("16777217"), FLOAT).warnings[0]
    assert read(path, INT).column("x") == [16777217]


def test_a_gap_in_the_last_row(table):
    assert "source.missing" in read_all(path := table(*NUMBERS, "-")).warnings[0]
    assert read_all(path, missing=["-"]).column("x")[-2:] == [9, None]


@pytest.mark.parametrize("rows", [5, 300])
@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("", "Total,99\n"),
        ("", "\nMean,1\nTotal,99\n\n"),
        (",kg\n", ""),
        ("[1],[kg]\nno.,mass\n", ""),
        ("\n,kg\n", "Total,99\n"),
    ],
)
def test_rows_of_units_and_totals(above, below, rows, write):
    """In a small file a warning names them, and in a large one their rejects do."""
    path = write(f"n,x\n{above}" + "".join(f"{n},{n}.5\n" for n in range(rows)) + below)
    options = {"header": True}
    for _ in range(4):
        result = read_all(path, **options)
        messages = [reject.reason for reject in result.rejects] or result.warnings
        if not (advised := flags_in(" ".join(messages))):
            break
        for flags in advised:
            options |= flags
    assert (result.rows, result.rejects) == ([{"n": n, "x": n + 0.5} for n in range(rows)], [])


def test_a_row_of_units_with_no_header_above_it(write):
    path = write("s,kg\n1,2\n3,4\n")
    [flags] = flags_in(read_all(path, names="t,x", header=False).warnings[0])
    assert read_all(path, names="t,x", header=False, **flags).column("x") == [2, 4]


def test_another_encoding(write, tmp_path):
    path = write(b"n,x\n" + b"1,Oslo\n" * 20_000 + b"2,K\xf6ln\n")
    assert "--encoding cp1252" in read(path, BYTES).rejects[0].reason
    assert read(path, BYTES, encoding="cp1252").column("x")[-1] == "Köln".encode()
    pq.write_table(pa.table({"x": [b"\xff,a"]}), path := tmp_path / "data.parquet")
    follow(path, BYTES | COMMAS, "leave out separator", {"separator": None}, b"\xff,a")


def test_steps_of_several_values_in_a_cell(table):
    with pytest.raises(UsageError, match="Leave out repeated"):
        read(path := table("1,2"), INT | STEPS | REPEATED)
    assert read(path, INT | STEPS).column("x") == [[1, 2]]


@pytest.mark.parametrize("header", ["a,c", "c,d"])
def test_files_of_different_tables(header, write, tmp_path):
    first, _ = write("a,b\n1,2\n", "in/1.csv"), write(f"{header}\n3,4\n", "in/2.csv")
    try:
        [message] = read_all(tmp_path / "in").warnings
    except DataError as error:
        message = str(error)
    assert "name only" in message.lower()
    assert read_all(first).rows == [{"a": 1, "b": 2}]


@pytest.mark.parametrize(
    ("value", "feature", "advice", "change", "expected"),
    [
        (3.5, INT, "declare type: float", FLOAT, 3.5),
        (1e19, INT, "declare type: bytes", BYTES, b"1e+19"),
        (1e39, FLOAT, "declare type: bytes", BYTES, b"1e+39"),
        ([1, None], INT | REPEATED, "declare a default", {"default": 0}, [1, 0]),
        ([1, None], INT | REPEATED | {"default": [0]}, "a single value", {"default": 0}, [1, 0]),
        (pd.Timestamp(10**10, unit="s"), TIME | {"unit": "ns"}, "coarser", {"unit": "s"}, 10**10),
    ],
)
def test_parquet_values(value, feature, advice, change, expected, tmp_path):
    pq.write_table(pa.table({"x": [value]}), path := tmp_path / "data.parquet")
    follow(path, feature, advice, change, expected)


def test_lists_deeper_than_declared(write):
    follow(write('{"x": [1]}', "a.jsonl"), INT, "repeated: true and no separator", REPEATED, [1])
    follow(write('{"x": [[1]]}', "b.jsonl"), INT | REPEATED, "and sequence: true", STEPS, [[1]])
    path, features = write('{"n": 1, "x": [[[1]]]}', "c.jsonl"), {"n": INT}
    spec = {"features": features | {"x": INT | REPEATED | STEPS}}
    assert "--exclude" in read_all(path, spec).rejects[0].reason
    assert read_all(path, spec, exclude=["x"]).rows == [{"n": 1}]


NO_SEPARATOR, NO_COLUMNS = {"separator": None}, {"columns": None}


@pytest.mark.parametrize(
    ("stored", "feature", "advice", "change", "expected"),
    [
        ("one", FLOAT, "use type: int64", INT, 7),
        ("list", INT, "declare repeated: true.", REPEATED, [1, 2]),
        ("list", INT | COMMAS, "true and no separator", REPEATED | NO_SEPARATOR, [1, 2]),
        ("list", BOOL | REPEATED, "declare type: int64", INT, [1, 2]),
        ("list", INT | {"columns": ["list"]}, "out of columns", REPEATED | NO_COLUMNS, [1, 2]),
        ("list", INT | REPEATED | STEPS, "Leave out sequence", {"sequence": False}, [1, 2]),
        ("list", INT | REPEATED | STEPS, "or repeated", {"repeated": False}, [1, 2]),
        ("words", TIME, "repeated: true, with type: bytes", BYTES | REPEATED, [b"a", b"b"]),
        ("steps", INT, "declare sequence: true.", STEPS, [3, 4]),
        ("steps", INT | COMMAS, "true and no separator", STEPS | NO_SEPARATOR, [3, 4]),
        ("nested", INT | REPEATED, "repeated: true and sequence: true", STEPS, [[5, 6]]),
    ],
)
def test_tfrecord_values(stored, feature, advice, change, expected, records):
    feature = feature if "columns" in feature else feature | {"column": stored}
    follow(records, feature, advice, change | {"column": stored}, expected)


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    row = '{"one": 7, "list": [1, 2], "words": ["a", "b"], "steps": [3, 4], "nested": [[5, 6]]}'
    (folder / "data.jsonl").write_text(row)
    features = {"one": INT, "list": INT | REPEATED, "words": BYTES | REPEATED}
    features |= {"steps": INT | STEPS, "nested": INT | STEPS | REPEATED}
    recordmill.convert(folder / "data.jsonl", folder / "out", spec={"features": features})
    return folder / "out"
