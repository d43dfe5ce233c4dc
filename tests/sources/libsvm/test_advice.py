"""Each error's advice is followed, and gives the right rows."""

import re

import pytest
import yaml

from recordmill import RecordmillError
from tests.reading import read_all

ROWS = "1 1:1\n0 2:1\n"
FEATURES = {"label": {"type": "float"}, "ids": {"type": "int64"}}


def declared_in(message):
    """The feature that a message spells out."""
    return yaml.safe_load(re.search(r"\w+: \{type[^}]*\}", message)[0])


def refusal(*arguments, **options):
    with pytest.raises(RecordmillError) as raised:
        read_all(*arguments, **options)
    return str(raised.value)


@pytest.mark.parametrize(
    ("token", "field", "advice", "mended", "pairs"),
    [
        (f"{2**64 - 1}:1", "ids", "is too large", f"{2**63 - 1}:1", [(2**63 - 1, 1)]),
        (f"{2**63}:x", "ids", "63 bits", "0:1", [(0, 1)]),
        ("1e400:1", "ids", "is too large", "1:1", [(1, 1)]),
        ("age:3", "ids", "Number the features", "1:3", [(1, 3)]),
        ("1.5:3", "ids", "not a whole number", "1:3", [(1, 3)]),
        (":3", "ids", "not a whole number", "1:3", [(1, 3)]),
        (f"{2**63 - 1}:x", "values", "remove the pair", "", []),
        ("1:", "values", "not a number", "1:2", [(1, 2)]),
        ("1:1e39", "values", "Scale it down", "1:1e3", [(1, 1000)]),
        ("1:0,5", "values", "Write one number", "1:0.5", [(1, 0.5)]),
        ("note", None, "put # before a comment", "#note", []),
        ("0:12:1", None, "Remove the field numbers", "12:1", [(12, 1)]),
        ("qid:", "qid", "right after the label", "qid:4", []),
    ],
)
def test_a_token_that_is_no_pair(token, field, advice, mended, pairs, write):
    (reject,) = read_all(write(f"1 1:1\n0\t{token} \r\n", "a.svm")).rejects
    assert (reject.field, reject.raw) == (field, f"0\t{token} ")
    assert f'"{token}"' in reject.reason and advice in reject.reason
    row = read_all(write(f"1 1:1\n0 {mended}\n", "a.svm")).rows[1]
    assert list(zip(row["ids"], row["values"], strict=True)) == pairs


@pytest.mark.parametrize(
    ("text", "features", "column", "expected"),
    [
        ("1,3 4:1", {}, "label", [1, 3]),
        ("1,300 4:1", {"label": {"type": "int64"}}, "label", [1, 300]),
        ("spam 4:1", {}, "label", b"spam"),
        ("1 qid:a7 4:1", {"qid": {"type": "int64"}}, "qid", b"a7"),
        ("2:0.5 4:1", {}, "weight", 0.5),
    ],
)
def test_the_declaration_that_a_reject_asks_for(text, features, column, expected, write):
    path, features = write(text, "a.svm"), FEATURES | features
    (reject,) = read_all(path, {"features": features}).rejects
    (row,) = read_all(path, {"features": features | declared_in(reject.reason)}).rows
    assert (row[column], row["ids"]) == (expected, [4])


@pytest.mark.parametrize(
    ("text", "column", "advice", "keys", "expected"),
    [
        ("0.5 4:1", "label", "type: float", {"type": "float"}, 0.5),
        (f"1 qid:{2**64} 4:1", "qid", "type: bytes", {"type": "bytes"}, b"%d" % 2**64),
        ("1 4:1", "qid", "required: false", {"type": "int64", "required": False}, None),
        ("NA 4:1", "label", "required: false", {"type": "int64", "required": False}, None),
    ],
)
def test_the_key_that_a_reject_asks_for(text, column, advice, keys, expected, write):
    path = write(text, "a.svm")
    (reject,) = read_all(path, {"features": FEATURES | {column: {"type": "int64"}}}).rejects
    assert reject.field == column and advice in reject.reason
    (row,) = read_all(path, {"features": FEATURES | {column: keys}}).rows
    assert (row[column], row["ids"]) == (expected, [4])


def test_rows_with_no_labels(write):
    path = write("2:0.5 4:1\n", "a.svm")
    assert "--exclude label" in read_all(path).rejects[0].reason
    assert read_all(path, exclude=["label"]).rows == [{"ids": [2, 4], "values": [0.5, 1]}]


def test_rows_that_may_lack_their_label(write):
    features = FEATURES | {"label": {"type": "float", "required": False}}
    path = write("2:0.5 4:1\n", "a.svm")
    unlabelled = read_all(path, {"features": features})
    assert unlabelled.rows == [{"label": None, "ids": [2, 4]}]
    (warning,) = unlabelled.warnings
    weighted = read_all(path, {"features": features | declared_in(warning)})
    assert (weighted.rows, weighted.warnings) == ([{"label": 2, "ids": [4], "weight": 0.5}], [])
    assert read_all(write(" 2:0.5 4:1\n1 3:1\n", "b.svm"), {"features": features}).warnings == []


def test_classes_with_weights_are_not_taken_for_pairs(write):
    features = FEATURES | {"label": {"type": "float", "required": False}}
    path = write("1:0.5 3:1 7:2\n2:2 4:1\n1:1.5 5:1\n", "a.svm")
    result = read_all(
        path, {"features": features | declared_in(refusal(path, {"features": features}))}
    )
    assert (result.column("label"), result.column("ids")) == ([1, 2, 1], [[3, 7], [4], [5]])


@pytest.mark.parametrize(
    "text", ["1:0.5 2:1\n1:2 2:3\n", "1:1 7:1\n2:1 8:1\n", "1:2 2:1\n2:3 5:1\n"]
)
def test_dense_one_hot_and_sparse_rows_need_no_label(text, write):
    features = FEATURES | {"label": {"type": "float", "required": False}}
    result = read_all(write(text, "a.svm"), {"features": features})
    indices = [[int(pair[0]) for pair in line.split()] for line in text.splitlines()]
    assert (result.column("label"), result.column("ids")) == ([None, None], indices)


def test_weights_that_no_feature_reads(write):
    path = write("-1:0.5 4:1\n", "a.svm")
    (warning,) = read_all(path, {"features": FEATURES}).warnings
    mended = read_all(path, {"features": FEATURES | declared_in(warning)})
    assert (mended.rows, mended.warnings) == ([{"label": -1, "ids": [4], "weight": 0.5}], [])
    assert "--exclude weight" in warning
    without = read_all(path, {"features": FEATURES}, exclude=["weight"])
    assert (without.rows, without.warnings) == ([{"label": -1, "ids": [4]}], [])


def test_weights_that_only_one_file_shows(write):
    paths = [write("-1:0.5 4:1\n", "a.svm"), write("1:2 5:1\n0 6:1\n", "b.svm")]
    result = read_all(paths, {"features": FEATURES | declared_in(refusal(paths))})
    assert (result.column("weight"), result.column("ids")) == ([0.5, 2, 1], [[4], [5], [6]])


@pytest.mark.parametrize(
    ("features", "advice", "mended"),
    [
        (
            {"index": {"type": "int64"}},
            "use column:",
            {"index": {"type": "int64", "column": "ids"}},
        ),
        ({"ids": {"type": "float"}}, "Declare type: int64", {"ids": {"type": "int64"}}),
    ],
)
def test_wrong_features(features, advice, mended, write):
    path = write(ROWS, "a.svm")
    assert advice in refusal(path, {"features": features})
    assert read_all(path, {"features": mended}).column(*mended) == [[1], [2]]


def test_a_split_by_pairs(write):
    path, splits = write(ROWS, "a.svm"), {"train": 0.5, "test": 0.5}
    assert "Split by qid or label" in refusal(path, splits=splits, split_key="ids")
    assert read_all(path, splits=splits, split_key="label").column("__split_key__") == [b"1", b"0"]


def test_libffm(write):
    assert "Remove the field numbers" in refusal(write("1 0:12:1\n", "a.svm"))
    assert read_all(write("1 12:1\n", "a.svm")).column("ids") == [[12]]


def test_a_side_file_without_its_data_or_the_reverse(write):
    data, side = write(ROWS, "r"), write("3\n4\n", "r.weight")
    assert f"Name {data} too" in refusal(side)
    assert "Name it too" in read_all(data).warnings[0]
    assert read_all([side, data]).column("weight") == [3, 4]
    assert "another ending" in refusal(side)
    assert read_all(side.rename(side.with_suffix(".csv")), header=False).rows[0].popitem()[1] == 3


def test_a_side_file_with_another_name(write, tmp_path):
    write(ROWS, "r.svm")
    side = write("3\n4\n", "r.weight")
    assert "the whole name of its data file" in read_all(tmp_path).warnings[0]
    side.rename(tmp_path / "r.svm.weight")
    assert read_all(tmp_path).column("weight") == [3, 4]


def test_a_side_file_that_no_feature_reads(write, tmp_path):
    write(ROWS, "r"), write("3\n4\n", "r.weight")
    manifest, _ = read_all(tmp_path, {"features": FEATURES}).converted
    assert manifest.skipped == {"side_files": 1}
    mended = {"features": FEATURES | declared_in(manifest.warnings[0])}
    assert read_all(tmp_path, mended).column("weight") == [3, 4]


@pytest.mark.parametrize(
    ("files", "advice", "mended"),
    [
        ({"r.weight": "3"}, "Write the side file again", {"r.weight": "3\n4"}),
        ({"r.weight": "w\n3\n4"}, "with no header", {"r.weight": "3\n4"}),
        ({"r.query": "2", "r.group": "1\n1"}, "Keep only one", {"r.query": None}),
        ({"r": "-1:3 1:1\n1:4 2:1"}, "Keep only one of the two", {"r.weight": None}),
        ({"r": "1 1:1\n1 qid:1 2:1", "r.query": "2"}, "line 2: the row has a qid", {"r": ROWS}),
    ],
)
def test_wrong_side_files(files, advice, mended, write, tmp_path):
    for name, content in ({"r": ROWS, "r.weight": "3\n4"} | files).items():
        write(content, name)
    assert advice in refusal(tmp_path)
    for name, content in mended.items():
        write(content, name) if content else (tmp_path / name).unlink()
    assert read_all(tmp_path).column("weight") == [3, 4]
