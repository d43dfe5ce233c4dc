"""Which files a job reads, and as what format."""

import gzip
import shutil
from collections import Counter

import pytest

from recordmill import UsageError
from recordmill.sources.detection import detect_format
from recordmill.sources.images.labels import IMAGE_ENDINGS
from recordmill.storage.listing import list_files
from recordmill.storage.with_archives import Files
from tests.conftest import ROOT
from tests.oracle import manifest_of, records_of, rejects_of
from tests.pipelines.numbered import SPEC, numbered_rows, numbers_in


def test_files_folders_globs_and_named_splits(write, convert, tmp_path):
    for number, name in enumerate(
        ["h[1] é/a.csv", "h[1] é/sub/_more/b.csv", "v/x1.csv", "v/x2.csv", "v/y.csv"]
    ):
        write(f"n\n{number}\n", name)
    write(gzip.compress(b"n\n9\n"), "h[1] é/z.csv.gz")
    for clutter in (".hidden.csv", "_temporary/0.csv", "README.md", "a.csv.crc", "chart.png"):
        write("not data", f"h[1] é/{clutter}")
    odd = tmp_path / "h[1] é"
    inputs = {"train": [odd, odd / "a.csv"], "valid": tmp_path / "v/x*.csv"}
    folder = convert(inputs, output=odd / "out [2]")
    assert (numbers_in(folder), numbers_in(folder, "valid")) == ([0, 1, 9], [2, 3])
    assert manifest_of(folder)["skipped"] == {
        "hidden_files": 2,
        "other_files": 3,
        "repeated_files": 1,
    }
    assert numbers_in(convert(odd / "**/*.csv")) == [0, 1]
    assert numbers_in(convert(odd)) == [0, 1, 9], "the dataset in the input folder is not input"


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ("nowhere*.csv", {}, "no such file"),
        ({"train": "a", "valid": "a/d.csv"}, {}, "in both train and valid"),
        (["a", "b"], {"shard_by": "file"}, "2 inputs are named d.csv"),
        ("a", {"exclude": ["txet"]}, 'Did you mean "text"'),
        ("a", {"output": "a"}, "is in the output folder"),
        ("a", {"output": "caf\udce9"}, "not UTF-8"),
        ("a", {"valid_count": 1}, "apply to images"),
    ],
)
def test_wrong_inputs(inputs, options, message, write, convert, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(numbered_rows(1), "a/d.csv"), write(numbered_rows(1), "b/d.csv")
    with pytest.raises(UsageError, match=message):
        convert(inputs, **options)


def test_a_name_in_a_folder_need_not_be_utf8(write, convert, tmp_path):
    path = write(numbered_rows(20, bad={3}), "in/caf\udce9.csv")
    folder = convert(tmp_path / "in", SPEC, max_rejects=1, unit_bytes=50)
    assert (len(numbers_in(folder)), rejects_of(folder)[0]["file"]) == (19, str(path))


def test_a_link_to_an_input_is_the_same_file(write, convert, tmp_path):
    (tmp_path / "latest.csv").symlink_to(write("n\n1\n"))
    assert numbers_in(convert(tmp_path / "*.csv")) == [1]


def test_a_link_to_records_is_the_same_file(examples, convert, tmp_path):
    records = shutil.copy(examples / "records/data/monday.tfrecord", tmp_path)
    (tmp_path / "latest.tfrecord").symlink_to(records)
    manifest = manifest_of(convert(tmp_path / "*.tfrecord", statistics=False))
    assert (manifest["rows_read"], manifest["skipped"]) == (150, {"repeated_files": 1})


def test_no_inputs_do_not_fall_back_on_the_specs(write, convert):
    with pytest.raises(UsageError, match="no input"):
        convert([], {"source": {"paths": [write("n\n1\n")]}})


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        ({"README.md": "notes", "a.json": '{"n": 1}'}, "jsonl"),
        ({"info.json": '{"rows": 1}', "part-0": "1 2:0.5"}, "libsvm"),
        ({"rejects/part-00000.jsonl": '{"line": 1}'}, "jsonl"),
        *(({f"cat/a{ending}": "?"}, "images") for ending in IMAGE_ENDINGS),
    ],
)
def test_the_format_of_a_folder(contents, expected, write, tmp_path):
    for name, content in contents.items():
        write(content, name)
    assert detect_format(list_files(Files(), {"train": [str(tmp_path)]}).files, Files()) == expected


def test_a_dataset_that_has_rejects_is_input_for_its_shards(convert):
    stored = ROOT / "tests/stored/version-1"
    folder = convert(stored, statistics=False)
    for split in ("train", "valid"):
        assert records_of(folder, split) == records_of(stored, split)


def test_the_input_is_listed_once(write, convert, tmp_path, monkeypatch):
    asked = Counter()

    def counting(name, request):
        return lambda storage, path: asked.update([(name, path)]) or request(storage, path)

    for name in ("info", "walk", "glob"):
        monkeypatch.setattr(Files, name, counting(name, getattr(Files, name)))
    monkeypatch.setattr("recordmill.transforms.read.check_unchanged", lambda *_: None)
    paths = [write("n\n1\n", name) for name in ("a.csv", "folder/b.csv", "glob/c.csv")]
    inputs = [paths[0], tmp_path / "folder", tmp_path / "glob/*.csv"]
    assert [each["path"] for each in manifest_of(convert(inputs))["inputs"]] == list(
        map(str, paths)
    )
    assert set(asked.values()) == {1}


@pytest.mark.parametrize("names", [("train/a.csv", "test/a.csv"), ("x_train.csv", "x_valid.csv")])
def test_held_out_files_that_go_to_train_are_warned_of(names, write, convert, tmp_path):
    paths = [write(numbered_rows(2), f"in/{name}") for name in names]
    assert "both go to train" in manifest_of(convert(tmp_path / "in"))["warnings"][0]
    apart = convert(dict(zip(["train", "test"], paths, strict=True)))
    assert "both go to train" not in str(manifest_of(apart))


@pytest.mark.parametrize("pattern", ["in", "in/*", "in/*/*.csv", "in/**/*.csv", "in/?/a.csv"])
@pytest.mark.parametrize(("link", "target"), [("in/y", "disk"), ("in/y/a.csv", "disk/a.csv")])
def test_a_broken_link_is_an_error_until_it_is_mended(
    pattern, link, target, write, convert, tmp_path
):
    write("n\n1\n", "in/x/a.csv")
    (tmp_path / link).parent.mkdir(exist_ok=True)
    (tmp_path / link).symlink_to(tmp_path / target)
    with pytest.raises(UsageError, match=f"{link} is a link to .*{target}, .* restore it"):
        convert(tmp_path / pattern)
    write("n\n2\n", "disk/a.csv")
    assert numbers_in(convert(tmp_path / pattern, statistics=False)) == [1, 2]


@pytest.mark.parametrize("pattern", ["in", "in/loop", "in/loop/a.csv"])
def test_a_link_to_itself_is_broken(pattern, write, convert, tmp_path):
    write("n\n1\n", "in/a.csv")
    (tmp_path / "in/loop").symlink_to("loop")
    with pytest.raises(UsageError, match=r"in/loop is a link to loop, .* remove the link"):
        convert(tmp_path / pattern, format="images")


def test_broken_links_that_are_no_input_do_no_harm(write, convert, tmp_path):
    write("n\n1\n", "in/a.csv"), write("", "in/_temporary/0")
    for link in ("in/.#a.csv", "in/_temporary/1"):
        (tmp_path / link).symlink_to("nowhere")
    (tmp_path / "in/latest").symlink_to("out")
    folder = convert(tmp_path / "in", output=tmp_path / "in/out")
    assert manifest_of(folder)["skipped"] == {"hidden_files": 3}
    (folder / "mine").symlink_to("nowhere")
    write("n\n2\n", "in/b.csv")
    assert numbers_in(convert(tmp_path / "in", output=folder, overwrite=True)) == [1, 2]


@pytest.mark.parametrize(
    ("name", "content", "wrong", "advice", "right"),
    [
        ("a.log", "n\n1\n", {}, "name the files themselves", {"inputs": "in/a.log"}),
        (".a.csv", "n\n1\n", {}, "name the files themselves", {"inputs": "in/.a.csv"}),
        ("a.jsonl", '{"n": 1}', {"format": "csv"}, "use --format jsonl", {"format": "jsonl"}),
        ("a.csv", "n\n1\n", {"output": "in"}, "another --output", {"output": "out"}),
        ("a.csv", "n\n1\n", {"inputs": "inn"}, "Check the path", {}),
        ("a.csv", "n\n1\n", {"inputs": {"train": "in", "test": "in"}}, "one split only", {}),
    ],
)
def test_the_advice_on_listing(
    name, content, wrong, advice, right, write, convert, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    write(content, f"in/{name}")
    with pytest.raises(UsageError, match=advice):
        convert(**{"inputs": "in"} | wrong)
    assert numbers_in(convert(**{"inputs": "in"} | right)) == [1]
