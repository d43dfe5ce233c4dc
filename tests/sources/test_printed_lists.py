"""Lists in cells, as Python, NumPy and JSON print them."""

import ast
import json
import random

import numpy as np
import pandas as pd
import pytest

from recordmill import DataError
from tests.reading import read_all


@pytest.fixture
def column(tmp_path):
    def read(cells, **feature):
        path = tmp_path / "data.csv"
        pd.DataFrame({"n": range(len(cells)), "x": cells}).to_csv(path, index=False)
        return read_all(path, {"features": {"x": feature}} if feature else None)

    return read


@pytest.mark.parametrize("separator", [None, ",", " ", ";"])
@pytest.mark.parametrize("kind", ["int64", "float"])
def test_arrays_as_numpy_prints_them(kind, separator, column):
    rng = np.random.default_rng(0)
    arrays = [rng.integers(-9, 10 ** rng.integers(1, 6), size) for size in range(60)]
    arrays = [each / 4 for each in arrays] if kind == "float" else arrays
    result = column(arrays, **({"type": kind, "separator": separator} if separator else {}))
    assert "\n" in str(arrays[-1])
    assert (result.types["x"], result.column("x")) == (kind, [each.tolist() for each in arrays])


@pytest.mark.parametrize("kind", ["int64", "float", "bytes"])
@pytest.mark.parametrize("separator", [",", " "])
def test_an_array_that_numpy_shortened_is_a_reject(kind, separator, column):
    result = column([np.arange(2000), np.arange(2)], type=kind, separator=separator)
    [reject] = result.rejects
    assert len(result.rows) == 1 and "has lost the values" in reject.reason


def test_inference_stops_at_arrays_that_numpy_shortened(column):
    with pytest.raises(DataError, match="line 3, column x: .* has lost the values"):
        column([np.arange(2), np.arange(2000)])


@pytest.mark.parametrize("separator", [",", " ", "|"])
@pytest.mark.parametrize(
    "printed",
    [repr, ascii, json.dumps, lambda x: str(np.array(x)), lambda x: repr([*map(str.encode, x)])],
)
def test_texts_lose_their_brackets_quotes_and_escapes(printed, separator, column):
    rng, letters = random.Random(0), "ab ,|'\"\\/[]\n\t\x01\x7f\xa0é€😀\U000e0001"
    lists = [
        ["".join(rng.choices(letters, k=rng.randint(0, 6))) for _ in range(rng.randint(0, 12))]
        for _ in range(200)
    ]
    result = column(list(map(printed, lists)), type="bytes", separator=separator)
    assert result.column("x") == [[item.encode() for item in each] for each in lists]


@pytest.mark.parametrize(
    ("separator", "cell", "items"),
    [
        (",", "[a, b c]", ["a", "b c"]),
        (",", "[3 0 7]", ["3", "0", "7"]),
        (",", "a, b,", ["a", " b", ""]),
        (",", "[a],[b]", ["[a]", "[b]"]),
        (",", "'a','b'", ["'a'", "'b'"]),
        (" ", "[CLS] a [SEP]", ["[CLS]", "a", "[SEP]"]),
        (" ", "[UNK]", ["[UNK]"]),
        (",", "", []),
    ],
)
def test_items_without_quotes(separator, cell, items, column):
    result = column([cell, "[]"], type="bytes", separator=separator)
    assert result.column("x") == [[item.encode() for item in items], []]


def test_a_list_that_is_not_all_texts_is_a_reject(column):
    cells = ["['a', None]", "[1, 'a']", "['a]", "['a''b']", "[['a'], ['b']]", '[{"a": 1}]']
    cells += ["['a' ... 'z']", r"['\ud800']", r"['\x4']", r"['\q']", r"['a\]", r"['\U00110000']"]
    result = column([*cells, "['ok']"], type="bytes", separator=",")
    assert (result.column("x"), len(result.rejects)) == ([[b"ok"]], len(cells))


def test_a_damaged_list_is_a_reject_or_what_python_reads(column):
    rng, pieces = random.Random(1), ["'", "', '", "a", "\\\\", "\\'", "\\x4", "\\u00e", "1", "]"]
    cells = ["['" + "".join(rng.choices(pieces, k=rng.randint(0, 6))) + "']" for _ in range(2000)]
    result = column(cells, type="bytes", separator=",")
    kept = [ast.literal_eval(cells[line - 2]) for line in result.lines]
    assert result.column("x") == [[item.encode() for item in each] for each in kept]
    assert len(kept) > 300 and len(kept) + len(result.rejects) == len(cells)


def test_lists_of_bools_and_times(column):
    flags = column([np.array([True, False]), [False, True]], type="bool", separator=",")
    assert flags.column("x") == [[1, 0], [0, 1]]
    cells = [["1970-01-02", "1970-01-01 00:00:05"], "[1970-01-01 00:00:05]", "[1.5 2]"]
    times = column(cells, type="timestamp", separator=",", unit="ms")
    assert times.column("x") == [[86400_000, 5000], [5000], [1500, 2000]]
