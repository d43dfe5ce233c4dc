"""Each error's advice is followed, and gives the right records."""

import shutil

import pytest

from recordmill import RecordmillError
from tests.oracle import records_of, shard_paths
from tests.reading import read_all
from tests.tf_records import example, write_records


def refusal(*arguments, **options):
    with pytest.raises(RecordmillError) as raised:
        read_all(*arguments, **options)
    return str(raised.value)


@pytest.fixture
def records(tmp_path):
    return lambda *payloads: write_records(tmp_path / "a.tfrecord", payloads)


@pytest.mark.parametrize(
    ("context", "lists", "declared", "advice", "change", "expected"),
    [
        ({"x": [0.5]}, None, {}, "use type: float", {"type": "float"}, 0.5),
        ({"x": [1, 2]}, None, {}, "declare repeated: true", {"repeated": True}, [1, 2]),
        ({"x": int}, None, {}, "declare repeated: true", {"repeated": True}, []),
        ({}, {"x": [[1], [2]]}, {}, "declare sequence: true", {"sequence": True}, [1, 2]),
        (
            {},
            {"x": [[1, 2]]},
            {"sequence": True},
            "declare repeated: true",
            {"repeated": True},
            [[1, 2]],
        ),
        (
            {"x": [1, 2]},
            None,
            {"sequence": True, "repeated": True},
            "Leave out sequence",
            {"sequence": False},
            [1, 2],
        ),
        (
            {"x": [1, 2]},
            None,
            {"sequence": True, "repeated": True},
            "or repeated",
            {"repeated": False},
            [1, 2],
        ),
        ({"y": [1]}, None, {}, "required: false", {"required": False}, None),
    ],
)
def test_a_feature_of_another_shape(context, lists, declared, advice, change, expected, records):
    path, feature = records(example(context, lists)), {"type": "int64"} | declared
    assert advice in read_all(path, {"features": {"x": feature}}).rejects[0].reason
    assert read_all(path, {"features": {"x": feature | change}}).rows == [{"x": expected}]


def test_missing_on_a_list(records):
    path, feature = records(example({"x": [1, 2]})), {"type": "int64", "repeated": True}
    assert "Leave them out" in refusal(path, {"features": {"x": feature | {"missing": ["1"]}}})
    assert read_all(path, {"features": {"x": feature}}).rows == [{"x": [1, 2]}]


def test_one_name_for_a_feature_and_a_feature_list(records):
    path = records(example({"x": [1], "y": [4]}, {"x": [[2], [3]]}))
    assert '`column: "x"`, or --exclude it' in refusal(path)
    one = {"type": "int64", "column": "x"}
    features = {"one": one, "steps": one | {"sequence": True}}
    assert read_all(path, {"features": features}).rows == [{"one": 1, "steps": [2, 3]}]
    assert read_all(path, exclude=["x"]).rows == [{"y": 4}]


def test_a_feature_with_no_name(records):
    path = records(example({"": [1], "y": [4]}))
    assert '`column: ""`, or --exclude it' in refusal(path)
    assert read_all(path, exclude=[""]).rows == [{"y": 4}]
    assert read_all(path, {"features": {"x": {"type": "int64", "column": ""}}}).rows == [{"x": 1}]


def test_a_misspelt_exclusion(records):
    path = records(example({"label": [1], "y": [4]}))
    assert 'Did you mean "label"' in refusal(path, exclude=["lable"])
    assert read_all(path, exclude=["label"]).rows == [{"y": 4}]


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda content: b"", "Check the paths"),
        (lambda content: b"not records at all", "Check the path"),
        (lambda content: content[:-1], "Copy or write the file again"),
        (lambda content: content[:-6] + b"??" + content[-4:], "Copy or write the file again"),
    ],
)
def test_a_damaged_file(spoil, advice, records, tmp_path):
    path, copy = records(example({"x": [1]})), tmp_path / "copy.tfrecord"
    copy.write_bytes(spoil((tmp_path / "a.tfrecord").read_bytes()))
    assert advice in refusal(copy)
    assert read_all(shutil.copy(path, copy)).rows == [{"x": 1}]


@pytest.fixture
def dataset(write, convert):
    inputs = {"train": write("n\n1\n", "a.csv"), "test": write("n\n2\n", "b.csv")}
    return lambda **options: convert(inputs, statistics=False, **options)


def test_a_dataset_named_as_one_split(dataset, convert):
    folder = dataset()
    assert "Leave out valid=, or name one split's folder" in refusal({"valid": folder})
    assert records_of(convert(folder), "test") == [{"n": [2]}]
    assert records_of(convert({"valid": folder / "test"}), "valid") == [{"n": [2]}]


def test_a_dataset_that_lacks_a_shard(dataset):
    folder = dataset()
    shard_paths(folder)[0].unlink()
    assert "convert that dataset again" in refusal(folder)
    assert read_all(dataset(output=folder)).column("n") == [1, 2]


def test_a_dataset_as_its_own_output(dataset, convert):
    folder = dataset()
    with pytest.raises(RecordmillError, match="Write to a new folder"):
        convert(folder, output=folder, format="tfrecord")
    assert records_of(convert(folder)) == [{"n": [1]}]


def test_a_folder_of_datasets(dataset):
    parent = dataset().parent
    dataset()
    assert f"as in '{parent}/*'" in refusal(parent)
    assert read_all(f"{parent}/*").column("n") == [1, 1, 2, 2]


def test_a_glob_of_datasets_and_loose_files(dataset):
    folder = dataset()
    shutil.copy(shard_paths(folder)[0], folder.parent)
    result = read_all(folder.parent / "*")
    assert result.column("n") == [1] and "To read one, name it" in result.warnings[0]
    assert read_all([folder.parent / "*", folder]).column("n") == [1, 1, 2]


def test_too_many_feature_names(records):
    ids = list(range(10_001))
    sparse = records(example({f"f{n}": [0.5] for n in ids}, None))
    assert "a list of ids and a list of values" in refusal(sparse)
    paired = records(example({"ids": ids, "values": [0.5] * len(ids)}, None))
    assert read_all(paired).rows == [{"ids": ids, "values": [0.5] * len(ids)}]
