"""A batch stays small whatever the shape of its input, and cutting it changes no record."""

import json
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.oracle import manifest_of, records_of, rejects_of, shard_bytes
from tests.sizes import batches_weighing, json_trees_of

WEIGHT = 20_000
NOTE_SIZE = """
def note(batch):
    with open({path!r}, "a") as file:
        print(batch.rows.nbytes, file=file)
    return batch
"""


@pytest.fixture
def weighed(convert, write):
    """Convert, and give the dataset's folder and the bytes of the largest batch that a step saw."""

    def run(inputs, **options):
        sizes = write("", "sizes.txt")
        step = write(NOTE_SIZE.format(path=str(sizes)), "note.py")
        folder = convert(inputs, steps=[{"python": f"{step}:note"}], statistics=False, **options)
        return folder, max(map(int, sizes.read_text().split()))

    return run


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def present(folder):
    return [{k: v for k, v in record.items() if v is not None} for record in records_of(folder)]


def accounts(folder):
    manifest = manifest_of(folder)
    return {key: manifest[key] for key in ("rows_read", "skipped", "warnings")}


def test_sparse_json_keys(weighed, write):
    values = [7, 0.5, "text", "", [1, 2], ["a", "b"]]
    rows = [{"id": n, "m": {f"k{n % 60}": values[n % 6], f"j{n % 7}": n}} for n in range(600)]
    with batches_weighing(WEIGHT):
        folder, largest = weighed(write(json_lines(rows), "a.jsonl"))
    written = [[7], [0.5], [b"text"], [b""], [1, 2], [b"a", b"b"]]
    expected = [{"id": [n], f"m/k{n % 60}": written[n % 6], f"m/j{n % 7}": [n]} for n in range(600)]
    assert present(folder) == expected
    assert largest < WEIGHT


def test_sparse_json_keys_inside_lists(weighed, write):
    rows = [{"m": [{f"k{key}": n} for key in range(20)]} for n in range(1, 40)]
    with batches_weighing(WEIGHT):
        folder, largest = weighed(write(json_lines(rows), "a.jsonl"))
    assert records_of(folder) == [
        {f"m/k{key}": [n * (key == item) for item in range(20)] for key in range(20)}
        for n in range(1, 40)
    ]
    assert largest < WEIGHT


def test_json_lines_that_are_dense_with_values(weighed, write):
    rows = [{"v": [n] * (300 if n % 9 == 0 else 20)} for n in range(50)]
    with json_trees_of(100):
        folder, largest = weighed(write(json_lines(rows), "a.jsonl"))
    assert records_of(folder) == rows
    assert largest < 3000


def messy_line(chance):
    odd = [None, "", "x", "NA", 2**70, 2**24 + 1, 1.5, True, [], [1, None], [[2]], {}, {"n": 3}]
    row = {"n": 5, "f": 0.25, "s": "é", "l": [1, 2], "t": "2024-03-05", "p": 1, "q": 2, "a/n": 4}
    row |= {"a": {"n": 6}, "o": [{"n": 1}, {"n": 2}], "ll": [[1], [2, 3]], "part": 8, "b": True}
    row = {
        key: chance.choice(odd) if chance.random() < 0.1 else value
        for key, value in row.items()
        if chance.random() < 0.3
    }
    return chance.choices([json.dumps(row), "", '{"n": [1', "7"], [20, 1, 1, 1])[0] + "\n"


@pytest.mark.parametrize("cut", [batches_weighing(3000), json_trees_of(9)], ids=["runs", "trees"])
def test_cutting_json_changes_no_record_reject_or_count(cut, weighed, write):
    chance = random.Random(1)
    path = write("".join(messy_line(chance) for _ in range(400)), "in/part=3/a.jsonl")
    features = {name: {"type": "int64"} for name in ("n", "a/n", "part", "never")} | {
        "f": {"type": "float", "default": 9},
        "s": {"type": "bytes", "missing": ["NA"]},
        "b": {"type": "bool"},
        "t": {"type": "timestamp"},
        "l": {"type": "int64", "repeated": True, "default": [4, 4]},
        "o/n": {"type": "int64", "repeated": True, "fill": -1},
        "ll": {"type": "int64", "repeated": True, "sequence": True},
        "pq": {"type": "float", "columns": ["p", "q"], "default": 0},
    }
    features = {name: each | {"required": False} for name, each in features.items()}
    whole, heavy = weighed(path.parents[1], features=features, max_rejects="90%")
    with cut:
        parts, light = weighed(path.parents[1], features=features, max_rejects="90%")
    assert light < heavy / 5
    assert len(records_of(whole)) > 100 and len(rejects_of(whole)) > 50
    assert shard_bytes(parts) == shard_bytes(whole)
    assert (rejects_of(parts), accounts(parts)) == (rejects_of(whole), accounts(whole))


@pytest.mark.parametrize("footer", [0, 2, 150])
def test_csv_of_empty_cells(footer, weighed, write):
    names = ["id", "note", *(f"c{n}" for n in range(30))]
    rows = ["x,y" if n == 200 else f'{n},"a\n{n}"' + "," * 30 for n in range(500)]
    path = write("\n".join([",".join(names), *rows, "\n"]))
    features = {name: {"type": "bytes", "required": False} for name in names}
    with batches_weighing(WEIGHT):
        folder, largest = weighed(
            path, features=features, max_rejects=1, source={"skip_footer": footer}
        )
    kept = [n for n in range(500 - footer) if n != 200]
    assert present(folder) == [{"id": [b"%d" % n], "note": [b"a\n%d" % n]} for n in kept]
    assert [each["line"] for each in rejects_of(folder)] == [402]
    assert largest < WEIGHT


@pytest.mark.parametrize("files", [1, 40])
def test_long_defaults(files, weighed, write):
    for file in range(files):
        lines = (f"{n},\n" for n in range(file * 200 // files, (file + 1) * 200 // files))
        path = write("id,v\n" + "".join(lines), f"in/{file:02d}.csv")
    default = list(range(100))
    features = {"id": {"type": "int64"}, "v": {"type": "bytes", "default": str(default)}}
    with batches_weighing(WEIGHT):
        folder, largest = weighed(path.parent, features=features)
    assert records_of(folder) == [{"id": [n], "v": [str(default).encode()]} for n in range(200)]
    assert largest < WEIGHT


def test_parquet_whose_first_strings_are_null(weighed, tmp_path):
    """At the usual limits: these 90 MB of text are 0.2 MB in the file."""
    ids, texts = np.arange(30_000), [letter * 3000 for letter in "abc"]
    column = pa.array(texts).take(pa.array(ids % 3, mask=ids < 100))
    pq.write_table(pa.table({"id": ids, "text": column}), path := tmp_path / "a.parquet")
    folder, largest = weighed(path)
    assert present(folder) == [
        {"id": [n]} | ({"text": [texts[n % 3].encode()]} if n >= 100 else {}) for n in range(30_000)
    ]
    assert largest < 70e6


LONG = "x" * 500
PACKED = {
    "dictionary": (LONG, [LONG.encode()], {}),
    "prefixes": (
        LONG,
        [LONG.encode()],
        {"use_dictionary": False, "column_encoding": {"v": "DELTA_BYTE_ARRAY"}},
    ),
    "runs in lists": ([7] * 100, [7] * 100, {}),
    "dictionary in lists": ([LONG], [LONG.encode()], {}),
}


@pytest.mark.parametrize("name", PACKED)
def test_parquet_that_unpacks_to_far_more(name, weighed, tmp_path):
    value, written, how = PACKED[name]
    table = pa.table({"id": range(500), "v": [None] * 100 + [value] * 400})
    pq.write_table(table, path := tmp_path / "a.parquet", row_group_size=300, **how)
    with batches_weighing(WEIGHT):
        folder, largest = weighed(path)
    assert present(folder) == [
        {"id": [n]} | ({"v": written} if n >= 100 else {}) for n in range(500)
    ]
    assert largest < 1.2 * WEIGHT


@pytest.mark.parametrize("is_categorical", [False, True])
def test_parquet_that_only_might_be_heavy_is_shuffled_as_ever(is_categorical, convert, tmp_path):
    """One long string in its dictionary has it read a little at a time."""
    texts = pa.array([LONG if n % 250 == 99 else "a" for n in range(1000)])
    table = pa.table(
        {"id": range(1000), "v": texts.dictionary_encode() if is_categorical else texts}
    )
    pq.write_table(table, path := tmp_path / "a.parquet", row_group_size=330)
    options = {"shuffle": True, "unit_bytes": 7000, "statistics": False}
    usual = convert(path, **options)
    with batches_weighing(100_000):
        assert shard_bytes(convert(path, **options)) == shard_bytes(usual)
