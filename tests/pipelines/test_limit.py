"""`limit` reads the first rows and no others, and the dataset says that it is partial."""

import gzip
import itertools
import json
import os
import shutil
import zipfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import yaml

import recordmill
from tests import cases
from tests.commands import command, verify
from tests.oracle import manifest_of, records_of, rejects_of, shard_bytes, singles_of
from tests.reading import own_pipeline

pytestmark = pytest.mark.filterwarnings("ignore:.* is partial")
USUAL = ["filter, sample, derive, vocabulary", "annotated images"]
WITH_TWO_SPLITS = ["numpy", "images", "annotated images"]
NUMBERS = "n\n" + "".join(f"{n}\n" for n in range(100))


def first_records(folder, count):
    return {split: records_of(folder, split)[:count] for split in manifest_of(folder)["splits"]}


@pytest.mark.parametrize("name", cases.SOURCES)
def test_each_source_gives_the_first_records_of_the_full_job(name, convert, tmp_path):
    spec = yaml.safe_load(cases.SOURCES[name].write_spec(tmp_path).read_text())
    # Types are inferred, but for the click log, whose first lists could be decimals.
    features = spec["features"] if name == "csv" else {}
    spec = {"source": spec["source"], "features": features, "statistics": False}
    trial = convert(spec=spec, limit=7, unit_bytes=700, workers=1)
    spec = yaml.safe_load((trial / "spec.yaml").read_text())
    assert spec["source"].pop("limit") == 7
    full = convert(spec=spec, max_rejects="100%")
    assert first_records(trial, 1000) == first_records(full, 7)


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.external] * (n not in USUAL)) for n in cases.CASES]
)
def test_each_case_adds_up_and_its_spec_makes_it_again(name, convert, tmp_path):
    case = cases.TRIALS[name]
    manifest = verify(trial := convert(spec=case.write_spec(tmp_path)))
    assert manifest.rows_read == case.limit * (2 if name in WITH_TWO_SPLITS else 1)
    dropped = sum(manifest.dropped.values())
    assert manifest.rows_read == manifest.rows_used + manifest.rejected + dropped
    assert shard_bytes(convert(spec=trial / "spec.yaml")) == shard_bytes(trial)


TEXTS = {
    "a.csv": ("n,t\n", ['1,"a\nb"\n', "\n2,c\n", "3\n", "n,t\n4,d\n", "x,e\n", '6,"f\n\ng"\n']),
    "a.jsonl": ("", ['{"n": 1}\n', '   \n{"n": 2}\n', "{\n", '{"n": 4}\n', '{"n": 5.5}\n']),
    "a.libsvm": ("# top\n", ["1 1:1\n", "# note\n0 2:1\n", "1 x\n", "\n0 qid:3 1:1\n", "1 3:1"]),
    "a.txt": ("", ["one\r\ntwo\r\n", "\r\n\r\nthree\r\n", "\r\nfour"]),
}


@pytest.mark.parametrize("name", TEXTS)
def test_it_equals_a_job_on_a_file_of_those_rows_alone(name, convert, write):
    top, rows = TEXTS[name]
    options = {"max_rejects": 5, "statistics": False, "unit_bytes": 16}
    options |= {"unit": "paragraph"} if name == "a.txt" else {}
    whole = write(top + "".join(rows), f"whole/{name}")
    limit = len(rows) - 1
    short = convert(write(top + "".join(rows[:limit]), f"{limit}/{name}"), **options)
    trial = convert(whole, limit=limit, **options)
    assert shard_bytes(trial) == shard_bytes(short)
    assert manifest_of(trial)["rows_read"] == limit
    assert [r["line"] for r in rejects_of(trial)] == [r["line"] for r in rejects_of(short)]


def test_rows_are_counted_across_files_and_for_each_split(convert, write):
    train = [write("n\n1\n2\ntotal\n", "a.csv"), write("n\n3\n4\n5\ntotal\n", "b.csv")]
    trial = convert({"train": train, "valid": write(NUMBERS)}, limit=4, skip_footer=1)
    assert singles_of(trial, "n") == [1, 2, 3, 4]
    assert singles_of(trial, "n", "valid") == [0, 1, 2, 3]


def test_nothing_reads_as_far_as_damage_near_the_end(convert, write, tmp_path):
    rows = np.random.default_rng(0).integers(10**9, size=100_000)
    text = "n,word\nx,a\n1\n" + "".join(f"{n},w{n % 3}\n" for n in rows) + "2,w2\n"
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", text)
    inputs = [
        write(gzip.compress(text.encode())[:-1000], "a.csv.gz"),
        write((tmp_path / "a.zip").read_bytes().replace(b"w2\nPK", b"w9\nPK"), "a.zip"),
    ]
    options = {"spec": {"steps": [{"vocabulary": {"features": "word"}}]}, "unit_bytes": 20_000}
    for path in inputs:
        trial = convert(path, limit=50, max_rejects="2%", **options)
        assert (manifest_of(trial)["rows_read"], len(records_of(trial))) == (50, 49)
        with pytest.raises(recordmill.DataError, match="1 of 49 rows bad"):
            convert(path, limit=49, max_rejects="2%", **options)
        with pytest.raises(recordmill.DataError, match=r"a\.(zip|csv\.gz)"):
            convert(path, max_rejects=1, spec=options["spec"])


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="only Linux counts the bytes read")
@pytest.mark.parametrize("name", ["records/data/monday.tfrecord", "deepfm/data/clicks.libsvm"])
def test_a_larger_file_takes_no_more_reading(name, convert, write, examples):
    def bytes_read_by_a_trial():
        before = int(Path("/proc/self/io").read_text().split()[1])
        convert(path, limit=5, unit_bytes=20_000, statistics=False)
        return int(Path("/proc/self/io").read_text().split()[1]) - before

    path = write((examples / name).read_bytes() * 20, Path(name).name)
    usual = bytes_read_by_a_trial()
    os.truncate(path, 300 << 20)
    assert bytes_read_by_a_trial() < usual + (10 << 20)


def test_libsvm_takes_the_first_values_of_its_side_files(convert, write):
    inputs = [write("1 1:1\n" * 5, "a.libsvm"), write("1\n2\n3\n4\n5\n", "a.libsvm.weight")]
    assert singles_of(convert(inputs, limit=2), "weight") == [1, 2]


def test_a_transform_learns_from_the_first_rows_and_no_full_job_reuses_it(convert, write):
    function = """
import tensorflow_transform as tft

def preprocessing_fn(inputs):
    return {"share": tft.scale_to_0_1(inputs["n"])}
"""
    path, transform = write(NUMBERS), {"file": write(function, "own.py")}
    trial = convert(
        {"train": path, "valid": write("n\n8\n", "b.csv")}, transform=transform, limit=5
    )
    assert singles_of(trial, "share") == [0, 0.25, 0.5, 0.75, 1]
    assert singles_of(trial, "share", "valid") == [2]
    with pytest.raises(recordmill.UsageError, match=r"transform\.reuse: .* is partial"):
        convert(path, transform={"reuse": trial})
    again = convert(path, transform={"reuse": trial}, limit=7)
    assert singles_of(again, "share") == [n / 4 for n in range(7)]


def test_an_endless_stream_is_asked_for_few_rows(convert):
    numbers = itertools.count()
    assert singles_of(convert(({"n": n} for n in numbers), limit=30), "n") == [*range(30)]
    assert next(numbers) < 300


def test_images_are_of_all_classes_and_keep_the_ids_of_the_full_job(convert, examples, tmp_path):
    photo = next((examples / "faces/data/train").iterdir())
    for name, number in itertools.product("abc", range(10)):
        (tmp_path / "in" / name).mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, tmp_path / "in" / name / f"{number}{photo.suffix}")
    assert {*singles_of(convert(tmp_path / "in", limit=9), "image/class/label")} == {0, 1, 2}
    assert (convert(tmp_path / "in", limit=1) / "labels.txt").read_text() == "a\nb\nc\n"


def test_an_empty_split_is_a_warning_unless_steps_learn_from_it(convert, write):
    spec = {"split_by": {"column": "n", "cutoffs": {"valid": 50}}}
    manifest = verify(convert(write(NUMBERS), spec, limit=10))
    assert [*manifest.splits] == ["train"]
    assert "none of these rows went to the split valid" in manifest.warnings[1]
    spec["steps"] = [{"scale": {"features": "n"}}]
    late_first = write("n\n60\n70\n1\n2\n")
    with pytest.raises(recordmill.DataError, match=r"train has no records.*raise --limit"):
        convert(late_first, spec, limit=2)
    assert [*verify(convert(late_first, spec, limit=4)).splits] == ["train", "valid"]


def test_all_that_shows_the_dataset_says_that_it_is_partial(convert, write, tmp_path):
    out, said = tmp_path / "out", "is partial: --limit read at most 5 rows"
    arguments = ["convert", write(NUMBERS), "-o", out, "--limit", 5]
    for printed in (command(*arguments).out, command(*arguments).out):
        assert f"{out} (partial)" in printed.splitlines()[0] and said in printed
    assert "is up to date" in printed
    assert json.loads(command(*arguments, "--json").out)["partial"] == {"limit": 5}
    assert said in command("ls", out).out and said in command("verify", out).out
    assert said in (out / "report.html").read_text()
    with pytest.warns(UserWarning, match=said):
        assert "partial" in repr(recordmill.load(out))
    assert said in manifest_of(convert(out))["warnings"][0]
    assert "as far as --limit 5" in command("validate", write(NUMBERS), "--limit", 5).out


def test_a_full_job_replaces_a_trial_and_never_the_reverse(convert, write, tmp_path):
    path, out = write(NUMBERS), tmp_path / "out"
    for limit, rows in [(5, 5), (1000, 100), (None, 100)]:
        manifest = manifest_of(convert(path, output=out, limit=limit))
        assert (manifest["rows_read"], "partial" in manifest) == (rows, bool(limit))
    with pytest.raises(recordmill.UsageError, match="holds a full dataset"):
        convert(path, output=out, limit=5, overwrite=True, force=True)
    assert manifest_of(out) == manifest


def test_a_trial_discards_a_stopped_trial_but_not_a_stopped_full_job(convert, write, tmp_path):
    path = write(NUMBERS)
    for limit in (5, None):
        stop = patch("recordmill.pipelines.jobs.run", side_effect=KeyboardInterrupt)
        with stop, pytest.raises(KeyboardInterrupt):
            convert(path, output=tmp_path / str(limit), limit=limit)
    assert len(records_of(convert(path, output=tmp_path / "5", limit=6))) == 6
    with pytest.raises(recordmill.UsageError, match="a full job that was stopped"):
        convert(path, output=tmp_path / "None", limit=6)


def test_what_cannot_go_with_a_trial_is_refused(convert, write, tmp_path):
    path, spec = write(NUMBERS), {"steps": [{"scale": {"features": "n"}}]}
    trial = convert(path, spec, limit=5)
    for options, cause in [
        ({"baseline": trial}, "baseline: .* is partial"),
        ({"reuse": trial}, "reuse: .* is partial"),
        ({"output": trial, "partition": "a"}, "is partial.* cannot grow"),
        ({"limit": 5, "append": True}, "is partial, and cannot grow"),
        ({"limit": 0}, "limit: input should be greater"),
    ]:
        with pytest.raises(recordmill.UsageError, match=cause):
            convert(path, spec, **options)
    assert records_of(convert(path, spec, limit=6, reuse=trial))[:5] == records_of(trial)
    own = recordmill.infer(spec=trial / "spec.yaml")
    with pytest.raises(recordmill.UsageError, match="limit is for convert"), own_pipeline() as p:
        p | recordmill.ReadInputs(own)
