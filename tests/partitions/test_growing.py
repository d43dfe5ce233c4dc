"""A dataset that grows, held to the same rows converted in one piece."""

import json
import os
import shutil
import sys

import pandas as pd
import pytest
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

import recordmill
from recordmill import DataError, UsageError
from tests.commands import command, verify
from tests.conftest import ROOT
from tests.oracle import manifest_of, payloads_of, records_of, rejects_of, shard_paths, singles_of
from tests.partitions.conftest import FEATURES, SPEC, day_table

OPENED = []
sys.addaudithook(lambda event, found: event == "open" and OPENED and OPENED.append(str(found[0])))


def numbers_in(folder):
    return sorted(n for s in manifest_of(folder)["splits"] for n in singles_of(folder, "n", s))


def numbers_of(*days):
    return [n for day in days for n in day_table(day).n]


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def figures(folder):
    """What statistics.pb gives exactly, by split and feature."""
    found = {}
    for split in DatasetFeatureStatisticsList.FromString(
        (folder / "statistics.pb").read_bytes()
    ).datasets:
        for entry in split.features:
            own = getattr(entry, entry.WhichOneof("stats"))
            common, key = own.common_stats, (split.name, entry.path.step[0])
            counts = [common.num_missing, common.tot_num_values, common.max_num_values]
            if entry.type == entry.STRING:
                found[key] = [*counts, own.unique, own.avg_length]
                found |= {(*key, b.label): [b.sample_count] for b in own.rank_histogram.buckets}
            else:
                found[key] = [*counts, own.min, own.max, own.mean, own.std_dev, own.num_zeros]
    return found


def assert_like(grown, whole):
    """With TensorFlow's reader of a split's folder, and with TensorFlow Datasets."""
    import tensorflow_datasets as tfds

    verify(grown)
    builder = tfds.builder_from_directory(grown)
    for split in manifest_of(whole)["splits"]:
        assert records_of(grown, split) == records_of(whole, split)
        assert sorted((grown / split).iterdir()) == sorted(shard_paths(grown, split))
        found = sorted(each["n"] for each in tfds.as_numpy(builder.as_dataset(split=split)))
        assert found == sorted(singles_of(whole, "n", split))
    for count in ("rows_read", "rows_used", "rejected", "dropped"):
        assert manifest_of(grown)[count] == manifest_of(whole)[count]
    ours, theirs = figures(grown), figures(whole)
    assert ours.keys() == theirs.keys()
    for key in theirs:
        assert ours[key] == pytest.approx(theirs[key]), key


def test_days_in_any_order_give_the_dataset_of_all_their_rows(convert, day, out):
    convert(day(1), SPEC, out, partition="day1", num_shards=2)
    shapes, first = recordmill.load(out).feature_spec(), recordmill.load(out)
    shards = {path: time for path, time in snapshot(out).items() if ".tfrecord" in path.name}
    OPENED.append("")
    convert(day(10), output=out, partition="day10")
    convert(day(9), SPEC, out, partition="day9")
    opened, OPENED[:] = set(OPENED), []
    assert not opened & set(map(str, shards)) and shards.items() <= snapshot(out).items()
    assert_like(out, convert([day(1), day(9), day(10)], SPEC))
    assert recordmill.load(out).feature_spec() == shapes and not (out / ".staging").exists()
    assert [n for n, own in shapes.items() if "Fixed" in repr(own)] == ["n", "city"]
    assert len(first.to_pandas(["train", "valid"])) == 60
    later = recordmill.load(out, first="day2", last="day10")
    assert later.partitions == ["day9", "day10"]
    assert sorted(later.to_pandas(later.splits).n) == numbers_of(9, 10)
    with pytest.raises(UsageError, match='no partition from "day11"'):
        recordmill.load(out, first="day11")
    row = command("ls", out).out.splitlines()[-1].split()
    assert row[0] == "day10" and sum(map(int, row[1:])) == 60
    assert (out / "report.html").read_text().count("over the partitions") >= len(FEATURES)


def test_a_partition_is_replaced_only_on_request_and_alone(convert, day, out):
    paths = [day(1), day(2)]
    for number, path in enumerate(paths):
        convert(path, SPEC, out, partition=number)
    before = snapshot(out)
    assert "up to date" in command("convert", paths[1], "-o", out, "--partition=1").out
    with pytest.raises(UsageError, match="other input.*--overwrite"):
        convert(day(3), output=out, partition="1")
    with pytest.raises(UsageError, match="holds 2 partitions"):
        convert(day(3), SPEC, out, overwrite=True)
    assert snapshot(out) == before
    convert(day(3), output=out, partition="1", overwrite=True)
    assert_like(out, convert([day(1), day(3)], SPEC))
    shard_paths(out)[-1].write_bytes(b"damaged")
    assert "is intact" in command("verify", out, "--partition=0").out
    convert(day(3).parent / "3.csv", output=out, partition="1", overwrite=True)
    assert verify(out).rows_used == 120


def test_append_takes_what_is_new_and_remembers_what_was_removed(convert, day, out):
    folder = day(1).parent
    convert(folder, SPEC, out, append=True)
    day(2), day(3), os.remove(folder / "1.csv")
    convert(folder, output=out, append=True)
    assert "up to date" in command("convert", folder, "-o", out, "--append").out
    assert recordmill.load(out).partitions == ["00000", "00001"]
    assert numbers_in(out) == numbers_of(1, 2, 3)
    day(3, rows=5), day(4)
    with pytest.raises(UsageError, match=r"3\.csv has changed.*00001.*--overwrite"):
        convert(folder, output=out, append=True)
    with pytest.raises(UsageError, match=r"cannot be made again without .*2\.csv"):
        convert(folder / "3.csv", output=out, append=True, overwrite=True)
    convert(folder, output=out, append=True, overwrite=True)
    assert numbers_in(out) == [*numbers_of(1, 2), *range(3000, 3005), *numbers_of(4)]
    command("remove", out, "--partition", "00002")
    day(5)
    convert(output=out, append=True, keep=1)
    convert(folder, output=out, append=True)
    assert recordmill.load(out).partitions == ["00003"]
    assert_like(out, convert(folder / "5.csv", SPEC))
    own = {*manifest_of(out)["files"], "manifest.json", "partitions/claims.json"}
    assert set(snapshot(out)) == {out / p for p in own}.union(
        *(shard_paths(out, s) for s in SPEC["splits"])
    )
    for name, message in [("00003", "Delete the folder"), ("00001", 'no partition "00001"')]:
        with pytest.raises(UsageError, match=message):
            command("remove", out, "--partition", name)


def test_keep_holds_the_last_by_name(convert, day, out):
    for number in (2, 3, 4):
        convert(day(number), SPEC, out, partition=f"2026-01-0{number}", keep=2)
    said = command("convert", day(1), "-o", out, "--partition=2026-01-01", "--keep=2")
    assert "is left out" in said.err and numbers_in(out) == numbers_of(3, 4)
    convert(out.parent / "in/4.csv", output=out, partition="2026-01-04", keep=1)
    assert numbers_in(out) == numbers_of(4) and verify(out)


@pytest.mark.parametrize(
    "options", [{"num_shards": 2}, {"compression": "gzip", "statistics": False}]
)
def test_a_dataset_in_one_piece_becomes_the_first_partition(convert, day, out, options):
    convert(day(2), SPEC, out, **options)
    reader, shards = recordmill.load(out), {path: path.stat() for path in shard_paths(out)}
    assert "up to date" in command("convert", out.parent / "in", "-o", out, "--append").out
    assert manifest_of(out)["format_version"] == 1 and "partitions" not in manifest_of(out)
    convert(day(3).parent, output=out, append=True)
    assert all(path.stat().st_mtime_ns == was.st_mtime_ns for path, was in shards.items())
    assert verify(out).format_version == 2 and numbers_in(out) == numbers_of(2, 3)
    assert reader.count() == sum(len(payloads_of(path)) for path in shards)
    if "num_shards" in options:
        assert_like(out, convert(out.parent / "in", SPEC))
        command("remove", out, "--partition=00000")
        assert_like(out, convert(day(3), SPEC))


def test_the_released_dataset_grows(convert, write, out):
    shutil.copytree(ROOT / "tests/stored/version-1", out)
    today = write("id,price,city,tags\n5,1.5,Oslo,1\nx,,,\n")
    dataset = recordmill.load(convert(today, output=out, partition="2026-01-31"))
    assert dataset.partitions == ["00000", "2026-01-31"] and verify(out).rejected == 2
    assert sorted(dataset.to_pandas(dataset.splits).id) == [-3, 1, 4, 5, 2**63 - 1]
    assert len(rejects_of(out)) == 2 and figures(out)["train", "id"][4] == 2.0**63


def test_what_the_first_partition_learned_serves_all(convert, day, write, out):
    code = write(
        "def same(batch):\n    return batch.with_column('one', [1] * len(batch))\n", "own.py"
    )
    words = {"type": "int64", "column": "city", "tokenize": {}}
    steps = [
        {"derive": {"twice": "2 * n", "half": "price / 2"}},
        {"vocabulary": {"features": "city"}},
        {"scale": {"features": "price"}},
        {"python": f"{code}:same"},
        "dedupe",
    ]
    features = {name.replace("n", "n*"): own for name, own in FEATURES.items()} | {"words": words}
    spec = {**SPEC, "features": features, "steps": steps}
    first = convert(day(1), spec)
    convert(day(1), spec, out, partition="1")
    convert(day(2), spec, out, partition="2")
    shapes = recordmill.load(out).feature_spec()
    assert {n for n, own in shapes.items() if "Fixed" in repr(own)} == {"n", "city", "twice", "one"}
    assert "see only this partition: dedupe" in manifest_of(out)["partitions"][1]["warnings"][0]
    later = convert([day(2), day(3)], spec, reuse=first)
    code.write_text("def same(batch):\n    return batch\n")
    with pytest.raises(UsageError, match="step 4: .*a file of digest"):
        convert(day(3), spec, out, partition="3")
    convert(day(3), output=out, partition="3")
    assert sorted(records_of(out), key=repr_of) == sorted(
        records_of(first) + records_of(later), key=repr_of
    )
    is_unknown = recordmill.load(out).prepare(day_table(3)).city == 1
    assert is_unknown.equals(day_table(3).city == "town 3") and verify(out)


def repr_of(record):
    return record["n"]


@pytest.mark.parametrize(
    "other, difference",
    [
        ({"seed": 3}, "seed: 3 here, and not set in the dataset"),
        ({"splits": {"train": 0.5, "valid": 0.5}}, "splits.train: 0.5 here, and 0.7"),
        (
            {"features": FEATURES | {"n": {"type": "float"}}},
            "features.n.type: float here, and int64",
        ),
        ({"features": FEATURES, "exclude": ["city"]}, "features.city: not set here"),
        ({"statistics": True}, "statistics: not set here, and False"),
        ({"where": "n > 5"}, "steps: .*filter"),
        ({"delimiter": ";"}, "source.delimiter: ; here"),
    ],
)
def test_another_spec_is_refused_with_the_difference(convert, day, out, other, difference):
    convert(day(1), SPEC, out, partition="1", statistics=False)
    with pytest.raises(UsageError, match=difference):
        convert(day(2), output=out, partition="2", **other)


def test_a_feature_that_changes_is_refused_or_reads_ragged(convert, write, out):
    values = "[[1, 1], [2, None], ['a', 'b']][b.rows['n'][0].as_py()]"
    text = f"def add(b):\n    return b.with_column('z', {values})\n"
    spec = {"steps": [{"python": f"{write(text, 'own.py')}:add"}]}
    convert(write("n\n0\n0\n", "0.csv"), spec, out, partition="0")
    assert "inferred from this one" in manifest_of(out)["warnings"][0]
    convert(write("n\n1\n1\n", "1.csv"), output=out, partition="1")
    assert '"z" may be missing' in manifest_of(out)["warnings"][-1]
    assert recordmill.load(out).to_pandas().z.tolist() == [1, 1, 2, pd.NA]
    before = set(snapshot(out))
    with pytest.raises(DataError, match='"z" is bytes here, and int64 in the dataset'):
        convert(write("n\n2\n2\n", "2.csv"), output=out, partition="2")
    assert set(snapshot(out)) == before and verify(out)


def test_a_gap_that_turns_up_later_can_be_allowed_as_the_error_says(convert, write, out):
    convert(write("a,b\n1,2\n", "1.csv"), output=out, partition="1")
    with pytest.raises(DataError, match="declare required: false or a default"):
        convert(gap := write("a,b\n3,\n", "2.csv"), output=out, partition="2")
    features = {"a": {"type": "int64"}, "b": {"type": "int64", "default": 0}}
    convert(gap, output=out, partition="2", features=features)
    convert(write("a,b\n4,\n", "3.csv"), output=out, partition="3")
    assert next(recordmill.load(out).batches())["b"].tolist() == [2, 0, 0]


def test_overwrite_takes_a_corrected_table(convert, write, out):
    rows, table = write("k\n1\n"), write("k,v\n1,5\n", "table.csv")
    spec = {"steps": [{"join": {"paths": table, "key": "k"}}]}
    convert(rows, spec, out, partition="1")
    before = snapshot(out)
    assert snapshot(convert(rows, spec, out, partition="1", overwrite=True)) == before
    table.write_text("k,v\n1,50\n")
    assert singles_of(convert(rows, spec, out, partition="1", overwrite=True), "v") == [50]
    with pytest.raises(UsageError, match="no input"):
        convert(output=out, partition="2")


def test_append_knows_its_inputs_by_other_paths_and_its_place_among_dates(convert, day, out):
    convert(folder := day(1).parent, SPEC, out, partition="2026-01-01")
    (link := out.parent / "current").symlink_to(folder)
    convert(link, output=out, append=True)
    convert(folder.rename(out.parent / "moved"), output=out, append=True)
    with pytest.raises(UsageError, match="--keep would take it for older"):
        convert(day(2), output=out, append=True, keep=5)
    assert numbers_in(out) == numbers_of(1)


def test_only_the_first_partition_is_divided_by_valid_count(convert, write, examples, out):
    photo = (examples / "faces/data/train/train_0001.jpg").read_bytes()
    paths = [write(photo, f"photos/{n % 2}/{n}.jpg") for n in range(4)]
    convert(out.parent / "photos", output=out, append=True, valid_count=2)
    os.utime(paths[0], (1, 1)), write(photo, "photos/0/new.jpg")
    dataset = recordmill.load(convert(output=out, append=True, overwrite=True))
    assert (dataset.count("train"), dataset.count("valid")) == (3, 2)


def test_a_day_is_held_to_the_earlier_ones_alone(convert, write, out):
    def add(name, shift):
        path = write("x\n" + "".join(f"{n % 50 + shift}\n" for n in range(300)), f"{name}.csv")
        convert(path, output=out, partition=name, baseline=out)

    add("b", 0), add("c", 0), add("a", 500)
    command("remove", out, "--partition=a")
    with pytest.raises(DataError, match="differs too much from the baseline"):
        add("d", 500)
    assert recordmill.load(out).partitions == ["b", "c"]
    convert(out.parent / "d.csv", output=out, partition="d")
    add("e", 500)


def test_a_day_may_lie_in_one_split(convert, day, out):
    spec = {"features": FEATURES, "split_by": {"column": "n", "cutoffs": {"test": 2000}}}
    for number in (1, 2):
        convert(day(number), spec, out, partition=number)
    assert (singles_of(out, "n"), singles_of(out, "n", "test")) == (numbers_of(1), numbers_of(2))


@pytest.mark.parametrize("has_table", [False, True], ids=["folders", "a table"])
def test_new_images_keep_the_class_ids(convert, write, examples, out, has_table):
    def add(*names, **options):
        for name in names:
            write((examples / "faces/data/train/train_0001.jpg").read_bytes(), f"photos/{name}.jpg")
        paths = sorted((photos := out.parent / "photos").rglob("*.jpg"))
        rows = "".join(f"{p.relative_to(photos)},{p.parent.name}\n" for p in paths)
        table = (
            {"images": {"labels": write(f"path,label\n{rows}", "labels.csv")}}
            if has_table
            else None
        )
        return convert(f"{photos}/**", table, out, append=True, **options)

    add("ant/1", "cat/2", "dog/3")
    add("dog/4")
    with pytest.raises(DataError, match='the class "bee" is not in .*labels.txt'):
        add("bee/5", "cat/6")
    add(max_rejects=1)
    found = zip(
        *(singles_of(out, f"image/{name}") for name in ("filename", "class/label")), strict=True
    )
    assert sorted((name[-5:-4], label) for name, label in found) == [
        *[(b"1", 0), (b"2", 1), (b"3", 2), (b"4", 2), (b"6", 1)]
    ]


def test_a_named_class_cannot_join_numbered_ones(convert, write, examples, out):
    photo = (examples / "faces/data/train/train_0001.jpg").read_bytes()
    write(photo, "photos/3/a.jpg"), write(photo, "photos/7/a.jpg")
    convert(out.parent / "photos", output=out, append=True)
    write(photo, "photos/cat/a.jpg")
    with pytest.raises(DataError, match="needs another labels.txt"):
        convert(out.parent / "photos", output=out, append=True)


def test_the_summary_tells_of_the_partition_and_the_whole(day, out):
    command("convert", day(1), "-o", out, "--partition=a")
    said = command("convert", day(2), "-o", out, "--partition=b", "--max-rejects=90%").out
    assert "Wrote the partition b" in said and "60 read" in said and "in 2 partitions" in said
    assert f"rejects: {next((out / 'rejects').iterdir())}" in said
    said = json.loads(
        command("convert", day(3), "-o", out, "--append", "--max-rejects=100%", "--json").out
    )
    assert (said["partition"], said["partitions"], said["rows_read"]) == (
        "00000",
        ["00000", "a", "b"],
        180,
    )
