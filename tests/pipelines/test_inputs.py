"""Which files a job reads, and as what format."""

import gzip

import pytest

from recordmill import UsageError
from tests.oracle import manifest_of, rejects_of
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


def test_no_inputs_do_not_fall_back_on_the_specs(write, convert):
    with pytest.raises(UsageError, match="no input"):
        convert([], {"source": {"paths": [write("n\n1\n")]}})
