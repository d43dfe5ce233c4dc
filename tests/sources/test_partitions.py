"""Hive's `key=value` folders, which give the same columns in every table format."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recordmill import DataError, UsageError
from tests.oracle import manifest_of, records_of, rejects_of, shard_bytes

NULL = "__HIVE_DEFAULT_PARTITION__"


@pytest.fixture(params=["csv", "jsonl", "parquet"])
def table(request, write, tmp_path):
    """Writes a file `part-0` into each folder. Its one row has the folder's number as `n`."""

    def save(*folders, **more):
        for number, folder in enumerate(folders):
            row = {"n": number, "x": 5, **more}
            lines = [",".join(row), ",".join(map(str, row.values()))]
            text = json.dumps(row) if request.param == "jsonl" else "\n".join(lines)
            path = write(text + "\n", f"t/{folder}/part-0.{request.param}")
            if request.param == "parquet":
                pq.write_table(pa.Table.from_pylist([row]), path)
        return tmp_path / "t"

    return save


def column(folder, name, split="train"):
    return [record.get(name, [None])[0] for record in records_of(folder, split)]


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["0", "1"], [0, 1]),
        (["09", "10"], [9, 10]),
        (["-1", NULL], [-1, None]),
        (["02134", "10001"], [b"02134", b"10001"]),
        (["07", "7"], [b"07", b"7"]),
        (["007", "7"], [b"007", b"7"]),
        (["1", "a%2Fb%20c"], [b"1", b"a/b c"]),
        (["1" * 20, "2"], [b"1" * 20, b"2"]),
    ],
)
def test_one_rule_gives_the_type(texts, values, table, convert):
    folder = convert(table(*(f"k={text}" for text in texts)))
    assert column(folder, "k") == values
    assert shard_bytes(convert(spec=folder / "spec.yaml")) == shard_bytes(folder)


@pytest.mark.parametrize("name", ["", "y=1", "y=1/m=09", "y=1/m=*", "*/*/part-0.*", "the file"])
def test_however_the_input_is_named(name, table, convert):
    root = table("y=1/m=09")
    path = next(root.rglob("part-0.*")) if name == "the file" else root / name
    assert records_of(convert(path)) == [{"n": [0], "x": [5], "y": [1], "m": [9]}]


def test_a_folder_further_above_the_input_is_no_partition(table, convert):
    assert records_of(convert(table("run=3/data") / "run=3/data")) == [{"n": [0], "x": [5]}]


def test_a_files_own_column_wins_and_a_file_outside_lacks_the_value(table, convert):
    assert column(convert(table("k=1", k=2)), "k") == [2]
    assert column(convert(table("k=1", "late")), "k") == [1, None]


def test_a_folder_whose_name_is_not_utf_8(table, convert):
    root = table("k=1/m=3")
    (root / "k=1/m=3").rename(root / "k=1/ma\udcdf=3")
    (root / "k=1").rename(root / "city=K\udcf6ln")
    with pytest.raises(DataError, match='value "K\ufffdln" has a name that is not UTF-8'):
        convert(root)
    assert records_of(convert(root, exclude="city")) == [{"n": [0], "x": [5], "ma\ufffd": [3]}]


def test_partitions_are_columns_like_any_other(table, convert):
    root = table("m=09", "m=10", "m=x")
    features = {"text": {"type": "bytes", "column": "m"}, "m": {"type": "int64"}}
    folder = convert(root, features=features, max_rejects=1)
    assert records_of(folder) == [{"text": [b"09"], "m": [9]}, {"text": [b"10"], "m": [10]}]
    assert [each["field"] for each in rejects_of(folder)] == ["m"]
    folder = convert(root, exclude="m", split_by={"column": "m", "values": {"test": "10"}})
    assert records_of(folder, "test") == [{"n": [1], "x": [5]}]
    with pytest.raises((DataError, UsageError), match='no column "mm"'):
        convert(root, exclude="mm")


def test_a_partition_can_be_packed_with_the_files_columns(table, convert):
    features = {"all": {"type": "int64", "columns": ["x", "m", "n"]}}
    assert records_of(convert(table("m=09"), features=features)) == [{"all": [5, 9, 0]}]


def test_shards_by_file_are_named_for_their_partitions(table, convert):
    folder = convert(table("y=1/m=9", "y=2/m=10", "y=2/m=9"), shard_by="file")
    shards = manifest_of(folder)["splits"]["train"]["shards"]
    assert [shard["path"].partition("part-0")[0] for shard in shards] == [
        *("train/y=1,m=9,", "train/y=2,m=10,", "train/y=2,m=9,")
    ]
    assert column(folder, "n") == [0, 1, 2]


def test_a_declared_column_that_no_file_has_is_warned_of(table, convert):
    root = table("a", "b", "c", "d", "e", "f", I4=1, I5=2)
    table("c", I4=1, I5=2, rare=3)
    features = {
        "n": {"type": "int64"},
        "l5": {"type": "int64", "default": 0},
        "pair": {"type": "int64", "columns": ["I4", "y"], "default": 0},
        "rare": {"type": "int64", "required": False},
    }
    first, second = manifest_of(convert(root, features=features, statistics=False))["warnings"]
    assert 'no row has the column "l5"' in first and first.endswith('Did you mean "I5"?')
    assert 'no row has the column "y"' in second


def test_the_index_of_a_data_frame_is_left_out_unless_declared(table, convert):
    root, index = table("a", __index_level_0__=7), "__index_level_0__"
    folder = convert(root)
    assert records_of(folder) == [{"n": [0], "x": [5]}]
    assert "is the index of a pandas DataFrame" in manifest_of(folder)["warnings"][0]
    assert records_of(convert(root, features={index: {"type": "int64"}})) == [{index: [7]}]
