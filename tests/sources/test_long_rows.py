"""A row of very many values is converted in little memory, or refused at a stated limit."""

import json
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recordmill import DataError
from tests.oracle import records_of
from tests.sizes import json_trees_of, rows_of_at_most
from tests.tf_records import example, write_records

COUNT = 2_000_000


@pytest.mark.parametrize(("separator", "quote"), [(" ", ""), (",", '"')])
def test_one_long_cell(separator, quote, convert, write):
    features = {
        "id": {"type": "int64"},
        "v": {"type": "int64", "separator": separator},
        "last": {"type": "bytes"},
    }

    def table(count):
        return write(f"id,v,last\n0,{quote}{separator.join(['300'] * count)}{quote},z\n")

    convert(table(2), features=features)  # so that imports and compiling are not counted
    path = table(COUNT)
    tracemalloc.start()
    try:
        folder = convert(path, features=features, workers=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert records_of(folder) == [{"id": [0], "v": [300] * COUNT, "last": [b"z"]}]
    assert peak < 8 * path.stat().st_size


def write_json(path, rows):
    path.write_text("".join(json.dumps({"v": row}) + "\n" for row in rows))


def write_parquet(path, rows):
    pq.write_table(pa.table({"v": rows}), path)


def write_examples(path, rows):
    write_records(path, [example({"v": row}) for row in rows])


WRITERS = {"a.jsonl": write_json, "a.parquet": write_parquet, "a.tfrecord": write_examples}


@pytest.mark.parametrize("name", WRITERS)
def test_a_row_past_the_limit_is_refused_and_its_halves_are_not(name, convert, tmp_path):
    path, short, half = tmp_path / name, [[1]] * 9, [2] * 20_000
    with rows_of_at_most(20_000), json_trees_of(100):
        WRITERS[name](path, [*short, half + half])
        with pytest.raises(DataError, match=r"line 10: .* limit of 20,000 values. Divide"):
            convert(path)
        WRITERS[name](path, rows := [*short, half, half])
        assert records_of(convert(path)) == [{"v": row} for row in rows]
