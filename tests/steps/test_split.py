from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from recordmill import DataError, UsageError
from recordmill.core.cells import Cells
from tests.oracle import manifest_of, records_of, rejects_of

SHARES = "train=0.8,valid=0.1,test=0.1"


def splits_by(folder, name="n"):
    splits = manifest_of(folder)["splits"]
    return {record[name][0]: split for split in splits for record in records_of(folder, split)}


def table(numbers, ending="\n"):
    return ending.join(["n,user", *(f"{n},u{n % 300}" for n in numbers)])


def naive_hash(text, seed):
    def mix(word):
        word = (word + 0x9E3779B97F4A7C15) % 2**64
        word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        word = (word ^ word >> 27) * 0x94D049BB133111EB % 2**64
        return word ^ word >> 31

    state, whole = mix(seed) ^ len(text), len(text) // 8 * 8
    for at in range(0, whole, 8):
        state = mix(state ^ int.from_bytes(text[at : at + 8], "little"))
    return mix(state ^ int.from_bytes(text[whole:], "big"))


def test_the_hash_that_assigns_splits_never_changes():
    texts = [bytes(range(100, 100 + n)) for n in range(20)]
    assert Cells.of(pa.array(texts)).hashes(7).tolist() == [naive_hash(text, 7) for text in texts]


def test_a_row_keeps_its_split_whatever_the_files_and_features(write, convert, tmp_path):
    first = splits_by(convert(write(table(range(3000))), splits=SHARES))
    counts = Counter(first.values())
    assert np.allclose([counts[s] for s in ("train", "valid", "test")], [2400, 300, 300], atol=60)
    write(table(range(3999, 1000, -1), "\r\n"), "in/z.csv"), write(table(range(1001)), "in/a.csv")
    reordered = "test=0.1,train=0.8,valid=0.1"
    again = splits_by(convert(tmp_path / "in", splits=reordered, exclude="user", unit_bytes=5000))
    assert len(again) == 4000 and first.items() <= again.items()
    assert splits_by(convert(tmp_path / "data.csv", splits=SHARES, seed=1)) != first


def test_a_key_never_straddles_splits_and_other_splits_are_left_alone(write, convert):
    inputs = {"train": write(table(range(3000))), "extra": write(table([-1, -2]), "extra.csv")}
    folder = convert(inputs, splits=SHARES, split_key="user", exclude="user", unit_bytes=5000)
    splits = splits_by(folder)
    assert (splits.pop(-1), splits.pop(-2), set(splits.values())) == (
        "extra",
        "extra",
        {"train", "valid", "test"},
    )
    assert len({(n % 300, split) for n, split in splits.items()}) == 300
    assert list(records_of(folder)[0]) == ["n"]


def test_libsvm_splits_by_query(write, convert):
    path = write("".join(f"{n} qid:{n // 5} 1:1\n" for n in range(200)), "rank.svm")
    splits = splits_by(convert(path, splits="train=0.5,test=0.5", split_key="qid"), "label")
    assert len({(n // 5, split) for n, split in splits.items()}) == 40


@pytest.mark.parametrize(
    "rule",
    [
        {"column": "part", "values": {"valid": ["dev", "val"], "test": "010"}},
        {"column": "day", "cutoffs": {"test": "2024-03-01", "valid": "2024-02-01"}},
        {"column": "n", "cutoffs": {"valid": 3, "test": 5}},
    ],
)
def test_splitting_by_value_and_by_time(rule, write, convert):
    path = write(
        "n,part,day\n1,,2024-01-01\n2,10,2024-01-31T23:59:59\n3,dev,2024-02-01\n"
        "4,val,2024-02-29\n5,010,2024-03-01\n"
    )
    expected = {1: "train", 2: "train", 3: "valid", 4: "valid", 5: "test"}
    assert splits_by(convert(path, split_by=rule)) == expected


def test_an_empty_split_is_an_error(write, convert):
    with pytest.raises(DataError, match="the split valid has no records.*leave it out.$"):
        convert(write(table(range(3))), splits="train=0.9999,valid=0.0001")
    with pytest.raises(DataError, match="the split train has no records"):
        convert({"train": write("n,user\n", "empty.csv"), "test": write(table([1]))})


def test_a_key_is_needed_in_train_only_and_may_be_written_as_a_float(write, convert):
    floats = write("n,user\n" + "".join(f"{n + 40},{n}.0\n" for n in range(40)) + "99,\n", "b.csv")
    whole = write("n,user\n" + "".join(f"{n},{n}\n" for n in range(40)), "a.csv")
    inputs = {"train": [whole, floats], "test": write("n\n-1\n", "c.csv")}
    folder = convert(inputs, splits="train=0.5,valid=0.5", split_key="user", max_rejects=1)
    splits = splits_by(folder)
    assert all(splits[n] == splits[n + 40] for n in range(40)) and splits[-1] == "test"
    assert [(reject["line"], reject["field"]) for reject in rejects_of(folder)] == [(42, "user")]


def test_cutoffs_and_bounds_in_digits_follow_the_format(write, convert):
    path = write("n,day\n1,20241101\n2,20241116\n3,20241120\n")
    rule = {"column": "day", "format": "%Y%m%d", "cutoffs": {"valid": 20241120}}
    day = {"type": "timestamp", "format": "%Y%m%d", "min": 20241115}
    folder = convert(
        path, {"features": {"n": {"type": "int64"}, "day": day}}, split_by=rule, max_rejects=1
    )
    assert (
        splits_by(folder)
        == splits_by(convert(spec=folder / "spec.yaml"))
        == {2: "train", 3: "valid"}
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"splits": "train=0.5,test=0.5"}, "test has inputs of its own"),
        ({"splits": "train=0.8,valid=0.1,valid=0.2"}, "should look like"),
        ({"split_by": {"column": "usr", "values": {"valid": "u1"}}}, 'Did you mean "user"'),
    ],
)
def test_wrong_splits(options, message, write, convert):
    with pytest.raises(UsageError, match=message):
        convert({"train": write(table(range(9))), "test": write(table([9]), "b.csv")}, **options)


def test_a_listed_value_that_no_row_has_is_named(write, convert):
    path = write("fold,n\ndev,1\nfit,2\nholdout,3\n")
    rule = {"column": "fold", "values": {"valid": ["dev", "Extra"], "test": ["holdout"]}}
    [warning] = manifest_of(convert(path, split_by=rule, unit_bytes=12))["warnings"]
    assert warning.startswith('split_by.values.valid: No row of train has "Extra" in the column')
    with pytest.raises(DataError, match='valid has no records.* No row of train has "Dev"'):
        convert(path, split_by=rule | {"values": {"valid": ["Dev"]}})


def test_a_cutoff_that_empties_a_split_shows_the_columns_range(write, convert):
    path = write("id,t,v\n" + "".join(f"a,{1_700_000_000_000 + n},{n}\n" for n in range(9)))
    cutoffs = {"cutoffs": {"test": "2023-11-15"}}
    span = r"times run from 1700000000000 to 1700000000008, and split_by starts test at 1700006400"
    with pytest.raises(DataError, match=f"train has no records.*{span}"):
        convert(path, split_by={"column": "t", **cutoffs}, unit_bytes=50)
    long = {"layout": "long", "history": 2, "time": "t", "step": 1, "values": ["v"]}
    with pytest.raises(DataError, match=span):
        convert(path, windows=long, split_by=cutoffs)
    wide = {"windows": {"layout": "wide", "history": 2}, "split_by": {"cutoffs": {"test": 9}}}
    with pytest.raises(DataError, match="times run from 0 to 3, and split_by starts test at 9"):
        convert(write("id\na,1,2,3,4\n", "wide.csv"), **wide)
    mended = convert(path, split_by={"column": "t", "cutoffs": {"test": 1_700_000_000_007}})
    assert len(records_of(mended, "test")) == 2
