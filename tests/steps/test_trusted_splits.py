"""Stratified splits, folds, keys of several columns, and the search for leaks."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import recordmill
from recordmill import UsageError
from tests.commands import command
from tests.oracle import manifest_of, records_of, singles_of
from tests.sizes import buckets_of, leak_sketches_of

SHARES = {"train": 0.8, "valid": 0.1, "test": 0.1}


def splits_by(folder, name="n"):
    splits = manifest_of(folder)["splits"]
    return {value: split for split in splits for value in singles_of(folder, name, split)}


def leak_warnings(folder):
    return [text for text in manifest_of(folder)["warnings"] if "also stand in" in text]


def assert_stratified(counts, shares):
    """`counts` are by (class, split)."""
    for label in {label for label, _ in counts}:
        size = sum(counts[label, split] for split in shares)
        for split, share in shares.items():
            assert abs(counts[label, split] - share * size) < 1 - 1e-9, (label, split)


@pytest.fixture
def table():
    sizes = [700, 12, 10, 1, 2, *[5] * 30]
    labels = np.random.default_rng(0).permutation(np.repeat(range(len(sizes)), sizes))
    numbers = np.arange(len(labels))
    return pd.DataFrame({"n": numbers, "label": labels, "day": numbers % 10, "shop": numbers % 7})


@pytest.mark.parametrize("options", [{"splits": SHARES}, {"folds": 5, "exclude": ["label"]}])
def test_each_class_is_divided_to_within_a_row(convert, write, table, options):
    path = write(table.to_csv(index=False))
    with buckets_of(4000):
        splits = splits_by(convert(path, stratify="label", unit_bytes=3000, **options))
    shares = options.get("splits") or {f"fold{number}": 0.2 for number in range(5)}
    assert_stratified(Counter(zip(table.label, table.n.map(splits), strict=True)), shares)
    assert set(table.n[table.label > 4].map(splits)) == set(shares), "small classes share too"
    assert "train" not in shares or set(table.label[table.n.map(splits) == "train"]) == {*range(35)}
    backwards = write(table[::-1].to_csv(index=False), "backwards.csv")
    assert splits_by(convert(backwards, stratify="label", **options)) == splits
    assert splits_by(convert(path, stratify="label", seed=1, **options)) != splits


def test_a_class_has_any_spelling_and_may_be_missing(convert, write):
    labels = ["1", "+1", "1.0", "01", ""] * 2
    path = write("n,label\n" + "".join(f"{n},{label}\n" for n, label in enumerate(labels)))
    features = {"n": {"type": "int64"}, "label": {"type": "int64", "required": False}}
    halves = {"train": 0.5, "test": 0.5}
    folder = convert(path, features=features, stratify="label", splits=halves, shard_by="file")
    assert Counter(singles_of(folder, "label", "test")) == {1: 4, None: 1}


@pytest.mark.parametrize("column", ["image/class/text", "image/class/label"])
def test_images_are_stratified(convert, shared_data, column):
    shares = {"train": 0.5, "valid": 0.25, "test": 0.25}
    folder = convert(shared_data / "images/clothing/train", splits=shares, stratify=column)
    classes = [(c, split) for split in shares for c in singles_of(folder, column, split)]
    assert len(classes) == 24
    assert_stratified(Counter(classes), shares)


def test_a_key_of_several_columns_keeps_each_combination_together(convert, write, table, tmp_path):
    path = write(table.to_csv(index=False))
    splits = table.n.map(splits_by(convert(path, folds=3, split_key=["shop", "day"])))
    assert splits.groupby([table.day, table.shop]).nunique().max() == 1
    assert min(splits.groupby(table[name]).nunique().max() for name in ("day", "shop")) == 3
    for name, flags in {"two": ["day", "--split-key", "shop"], "comma": ["day,shop"]}.items():
        command("convert", path, "-o", tmp_path / name, "--folds=3", "--split-key", *flags)
        assert table.n.map(splits_by(tmp_path / name)).equals(splits)


@pytest.mark.parametrize("keys", [{}, {"split_key": "label"}, {"stratify": "label"}])
def test_shares_divide_what_a_rule_leaves_in_train(convert, write, table, keys):
    shares, rule = {"train": 0.7, "valid": 0.3}, {"column": "day", "cutoffs": {"test": 9}}
    both = {"split_by": rule, "splits": shares, **keys}
    splits = splits_by(convert(write(table.to_csv(index=False)), both))
    rest = write(table[table.day < 9].to_csv(index=False), "rest.csv")
    last_day = dict.fromkeys(table.n[table.day == 9], "test")
    assert splits == splits_by(convert(rest, splits=shares, **keys)) | last_day


def test_windows_take_shares_after_a_cut_off(convert, write):
    path = write("id,t,v\n" + "".join(f"s{s},{t},{t}\n" for s in range(20) for t in range(6)))
    windows = {"layout": "long", "series": "id", "time": "t", "values": "v", "step": 1}
    spec = {"windows": windows | {"history": 2, "horizon": 1}, "split_by": {"cutoffs": {"test": 5}}}
    folder = convert(path, spec, folds=2)
    series = [Counter(singles_of(folder, "series", s)) for s in ("fold0", "fold1", "test")]
    assert not series[0] & series[1] and set((series[0] + series[1]).values()) == {3}
    assert series[2] == dict.fromkeys(series[0] + series[1], 1)


def test_readers_take_a_list_of_splits(convert, write, table):
    dataset = recordmill.load(convert(write(table.to_csv(index=False)), folds=3))
    some = ["fold2", "fold0"]
    expected = [n for split in some for n in singles_of(dataset.path, "n", split)]
    assert dataset.count(some) == len(expected) and len(dataset.files(some)) == 2
    assert dataset.to_pandas(some).n.tolist() == expected
    assert [n for batch in dataset.to_tensorflow(some, 99) for n in batch["n"].numpy()] == expected
    shares = (dataset.batches(some, rank=rank, world_size=2) for rank in range(2))
    assert [n for share in shares for batch in share for n in batch["n"]] == expected
    for wrong in (["fold0", "fold3"], []):
        with pytest.raises(UsageError, match="has no split"):
            dataset.count(wrong)


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"stratify": "label"}, "stratify needs splits"),
        ({"stratify": "label", "split_key": "shop", "folds": 2}, "give only one"),
        ({"stratify": "lable", "folds": 2}, 'no column "lable"'),
        ({"stratify": "n", "splits": SHARES}, "Stratify by a column that has few values"),
        ({"split_key": ["shop", "dya"], "folds": 2}, 'no column "dya"'),
        ({"folds": 2, "splits": SHARES}, "only one of splits and folds"),
        ({"splits": SHARES, "split_by": {"column": "day", "cutoffs": {"test": 9}}}, "both give"),
        ({"folds": 2, "steps": [{"scale": {"features": "n"}}]}, "train, and there is none"),
        ({"folds": 2, "steps": [{"sample": {"fraction": 0.5}}]}, "Name those to sample"),
    ],
)
def test_mistakes_are_named(convert, write, table, keys, message):
    with pytest.raises(recordmill.RecordmillError, match=message):
        convert(write(table.to_csv(index=False)), keys)


def test_copies_behind_an_excluded_column_are_found_and_dedupe_removes_them(convert, write):
    path = write("rowid,x,tags\n" + "".join(f"{n},{n % 300},a|{n % 3}\n" for n in range(900)))
    spec = {"splits": SHARES, "exclude": ["rowid"]}
    folder = convert(path, spec, unit_bytes=3000)
    train = {repr(sorted(record.items())) for record in records_of(folder)}
    for split, share in manifest_of(folder)["overlap"].items():
        own = [repr(sorted(record.items())) in train for record in records_of(folder, split)]
        assert share == pytest.approx(np.mean(own)) and share > 0.9
    [warning] = leak_warnings(folder)
    assert warning.endswith("end the steps with dedupe: {}.")
    assert f"{share:.1%} of test" in (folder / "report.html").read_text()
    said = command("validate", path, "--exclude=rowid", "--folds=2", "--json").out
    assert min(json.loads(said)["overlap"].values()) > 0.5
    mended = convert(path, spec, steps=[{"dedupe": {}}])
    assert manifest_of(mended)["overlap"] == {"valid": 0, "test": 0} and not leak_warnings(mended)


@pytest.mark.parametrize(
    "copies, share",
    [([], 0), (range(50), 0.005), (range(500), 0.05), ([7] * 300, 0.03)],
    ids=["none", "few", "many", "of one record"],
)
def test_a_sample_of_large_splits_tells_a_leak(convert, write, copies, share):
    own = range(10**6, 10**6 + 10_000 - len(copies))
    numbers = {"train": [*range(30_000), *copies], "test": [*own, *copies]}
    paths = {s: write("x\n" + "\n".join(map(str, some)), f"{s}.csv") for s, some in numbers.items()}
    with leak_sketches_of(3000):
        folder = convert(paths, unit_bytes=60_000, statistics=False)
    assert manifest_of(folder)["overlap"]["test"] == pytest.approx(share, abs=0.003, rel=0.25)
    assert len(leak_warnings(folder)) == (share > 0.01)


def test_a_record_is_the_same_however_its_batch_holds_it(convert, write):
    """Small integers, and lists that share their values, are held in ways of their own."""
    paths = {"train": write("u,x\na,1\na,2\nb,1000\n"), "test": write("u,x\nc,1\nc,2\n", "t.csv")}
    history = {"history": {"by": "u", "features": "x", "length": 1}}
    assert manifest_of(convert(paths, steps=[history, {"drop": "u"}]))["overlap"] == {"test": 1}


def test_an_image_is_found_under_another_name(convert, write, examples, tmp_path):
    first, second = (examples / f"faces/data/train/train_000{n}.jpg" for n in (1, 2))
    for path, name in [(first, "train/a/1"), (first, "test/a/2"), (second, "test/a/3")]:
        write(path.read_bytes(), f"photos/{name}.jpg")
    folder = convert(tmp_path / "photos")
    assert manifest_of(folder)["overlap"] == {"test": 0.5}
    assert leak_warnings(folder)[0].endswith("dedupe: {key: image/encoded}.")


def test_splits_from_a_table_of_labels_are_held_apart_too(convert, write, examples, tmp_path):
    for name in "abc":
        write((examples / "faces/data/train/train_0001.jpg").read_bytes(), f"photos/{name}.jpg")
    labels = write("path,label,split\na.jpg,1,train\nb.jpg,1,train\nc.jpg,1,test\n", "labels.csv")
    spec = {"images": {"labels": labels}}
    assert manifest_of(convert(tmp_path / "photos", spec))["overlap"] == {"test": 1}
    hold_out = {"hold_out": {"by": "image/class/label", "last": {"test": 1}}}
    with pytest.raises(UsageError, match="test gets its rows in another way"):
        convert(tmp_path / "photos", spec, steps=[hold_out])


def test_divided_queries_are_warned_of(convert, write):
    path = write("".join(f"{n % 2} qid:{n // 5} 1:{n}\n" for n in range(200)), "a.libsvm")
    for keys, is_warned in [
        ({}, True),
        ({"exclude": ["qid"]}, True),
        ({"split_key": "qid"}, False),
    ]:
        warnings = manifest_of(convert(path, splits=SHARES, **keys))["warnings"]
        assert any("--split-key qid" in text for text in warnings) == is_warned
