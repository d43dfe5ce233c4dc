import pickle
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import recordmill
from recordmill.dataset.shards import shuffled
from tests.oracle import shard_bytes
from tests.tf_records import (
    COUNT,
    converted,
    example,
    expected_rows,
    numbers_in,
    table_row,
    write_records,
)


def rows_of(array):
    if isinstance(array, np.ndarray):
        return array.tolist()
    values = rows_of(array.values)
    return [values[start:stop] for start, stop in pairwise(array.offsets)]


def test_splits_counts_and_schema(table):
    dataset = recordmill.load(Path(table.path))
    assert (dataset.splits, dataset.count("train")) == (["train"], COUNT)
    assert {feature.name for feature in dataset.schema.feature} == set(table_row(1))


def test_to_arrow_has_nulls_for_missing_and_keeps_empty_lists(table):
    arrow = table.to_arrow("train")
    arrow.validate(full=True)
    assert arrow["pair"].type == pa.list_(pa.int64(), 2)
    assert arrow.to_pylist()[0] == {
        "id": 2**53,
        "score": 0,
        "name": b"\xff0",
        "pair": [0, 0],
        "tags": [],
        "age": None,
        "weights": None,
    }
    assert arrow["id"].to_pylist() == [row["id"][0] for row in expected_rows(COUNT)]


def test_to_pandas_keeps_integers_with_gaps_exact(table):
    frame = table.to_pandas("train")
    assert (frame["age"].dtype, frame["id"].dtype) == ("Int64", "int64")
    assert frame["age"].dropna().tolist() == [2**62 + n for n in range(COUNT) if n % 3]
    assert frame["pair"][7].tolist() == [7, -7]


@pytest.mark.parametrize("size", [1, 7, 25, 99])
def test_batches_hold_every_row_in_order(table, size):
    batches = list(table.batches("train", batch_size=size))
    assert [len(each["id"]) for each in batches] == [
        min(size, COUNT - start) for start in range(0, COUNT, size)
    ]
    for name in table_row(1):
        rows = [row for batch in batches for row in rows_of(batch[name])]
        expected = [row[name] for row in expected_rows(COUNT)]
        assert rows == ([v for (v,) in expected] if name in ("id", "score", "name") else expected)
    assert (batches[0]["score"].dtype, batches[0]["pair"].flags.writeable) == (np.float32, True)


def test_drop_remainder_and_features(table):
    batches = list(table.batches("train", 16, features=["id"], drop_remainder=True))
    assert (list(batches[0]), numbers_in(batches)) == (["id"], list(range(48)))


@pytest.mark.parametrize("world_size", [2, 3, 7, 60])
def test_ranks_get_every_record_once_in_even_shares(table, world_size):
    copy = pickle.loads(pickle.dumps(table))
    shares = [
        numbers_in(copy.batches("train", 4, features=["id"], rank=rank, world_size=world_size))
        for rank in range(world_size)
    ]
    assert sum(shares, []) == list(range(COUNT))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


def test_shuffle_is_seeded_and_loses_nothing_among_ranks(table):
    def order(**options):
        return numbers_in(table.batches("train", 8, shuffle=True, **options))

    assert order(seed=1) == order(seed=1) != order(seed=2)
    assert order() != order()
    assert sorted(order(rank=0, world_size=2) + order(rank=1, world_size=2)) == list(range(COUNT))


def test_shuffling_holds_one_window_at_a_time():
    batches = [pa.record_batch({"n": np.arange(at, at + 10)}) for at in range(0, 50, 10)]
    windows = [each["n"].to_pylist() for each in shuffled(batches, np.random.default_rng(0), 160)]
    assert list(map(sorted, windows)) == [[*range(20)], [*range(20, 40)], [*range(40, 50)]]
    assert windows[0] != sorted(windows[0])


def test_feature_lists(tmp_path):
    steps = [
        {"one": [[1], [2]], "two": [[1.0, 2.0]], "any": [[b"a", b"b"], bytes, None]},
        {},
        {"one": [[3]], "two": [[3.0, 4.0], [5.0, 6.0]], "any": [[b"c"]]},
    ]
    dataset = converted(tmp_path, [example({"n": [1]}, each) for each in steps])
    expected = {
        "one": [[1, 2], [], [3]],
        "two": [[[1, 2]], [], [[3, 4], [5, 6]]],
        "any": [[[b"a", b"b"], [], []], [], [[b"c"]]],
    }
    batches, (tensors,) = list(dataset.batches("train", 2)), dataset.to_tensorflow("train", 3)
    for name, rows in expected.items():
        assert [row for batch in batches for row in rows_of(batch[name])] == rows
        assert tensors[name].to_list() == rows
    assert dataset.to_pandas("train")["one"].isna().tolist() == [False, True, False]
    assert [set(each) for each in dataset.feature_spec()] == [{"n"}, set(expected)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: d.count("test"), 'no split "test". It has: train'),
        (lambda d: d.batches("train", features=["scor"]), 'Did you mean "score"'),
        (lambda d: d.batches("train", features=[]), "features is empty"),
        (lambda d: d.batches("train", 0), "batch_size is 0"),
        (lambda d: d.batches("train", rank=2, world_size=2), "from 0 to 1"),
        (lambda d: d.to_tensorflow("train", label="y"), 'no feature "y"'),
        (lambda d: d.to_tensorflow("train", decode_images=True), 'no feature "image/encoded"'),
    ],
)
def test_wrong_arguments_fail_at_the_call(table, call, message):
    with pytest.raises(recordmill.UsageError, match=message):
        call(table)


def test_a_folder_that_is_no_dataset(tmp_path):
    with pytest.raises(recordmill.DataError, match="not a dataset"):
        recordmill.load(tmp_path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: Path(path).unlink(), "is missing"),
        (lambda path: write_records(path, [example(table_row(0))]), "is damaged: it has .* bytes"),
        (
            lambda path: Path(path).write_bytes(Path(path).read_bytes()[:-1]),
            "ends inside|cut short",
        ),
    ],
)
def test_a_changed_shard_is_an_error(table, tmp_path, damage, message):
    moved = recordmill.load(shutil.copytree(table.path, tmp_path / "moved"))
    damage(moved.files("train")[1])
    with pytest.raises(recordmill.DataError, match=message):
        moved.to_arrow("train")


def test_reading_imports_neither_beam_nor_tensorflow(tmp_path):
    dataset = converted(tmp_path, [example({"a": [1]})])
    script = (
        "import sys, recordmill; print(*next(recordmill.load(sys.argv[1]).batches())['a'],"
        "*{'apache_beam', 'tensorflow'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, dataset.path], cwd=tmp_path)
    assert printed == b"1\n"


def test_a_dataset_as_input_keeps_its_splits_schema_and_labels(tmp_path):
    payloads = [example(table_row(number) | {"list": [1]}) for number in range(COUNT)]
    features = {"id": {"type": "int64"}, "list": {"type": "int64", "repeated": True}}
    first = converted(tmp_path, payloads, features=features, splits="train=0.5,test=0.5")
    (tmp_path / "out" / "labels.txt").write_text("cat\n")
    second = recordmill.convert(first.path, output=tmp_path / "again", statistics=False)
    assert second.splits == ["train", "test"]
    assert (shard_bytes(second.path), second.schema) == (shard_bytes(first.path), first.schema)
    assert (tmp_path / "again" / "labels.txt").read_text() == "cat\n"
    with pytest.raises(recordmill.UsageError, match="would merge"):
        recordmill.convert({"valid": first.path}, output=tmp_path / "merged")
    with pytest.raises(recordmill.UsageError):
        recordmill.convert(first.path, output=first.path, overwrite=True)


def test_the_example_splits_sessions_by_user(examples, tmp_path):
    dataset = recordmill.convert(spec=examples / "records" / "spec.yaml", output=tmp_path / "out")
    train, valid = (dataset.to_pandas(split) for split in ("train", "valid"))
    assert len(train) + len(valid) == 300
    assert not set(train["user"]) & set(valid["user"])
