import json
from pathlib import Path

import pytest

from recordmill import DataError, UsageError
from tests.commands import command, status_of
from tests.oracle import records_of
from tests.tf_records import converted, example, write_records

AWKWARD = example(
    {
        "ids": list(range(20)),
        "jpeg": [b"\xff\xd8" + b"a" * 99],
        "none": int,
        "pair": [0.1, float("nan")],
        "text\x1b": ["é\x1b[2J\n".encode() + b"x" * 99],
    },
    {"steps": [[1], [2, 3], None]},
)


def print_head(path, count, split, as_json):
    flags = [*["--split", split] * bool(split), *["--json"] * as_json]
    print(command("head", path, "--count", count, *flags).out, end="")


def test_values_are_shortened_and_escaped(tmp_path, capsys):
    print_head(write_records(tmp_path / "in", [AWKWARD] * 2, "GZIP"), 1, None, False)
    assert capsys.readouterr().out.splitlines() == [
        "record 1",
        "  ids       [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, ...] (20 values)",
        r"  jpeg      b'\xff\xd8aaaaaaaaaa'... (101 bytes)",
        "  none      []",
        "  pair      [0.1, nan]",
        r'  text\x1b  "é\u001b[2J\n' + "x" * 54 + '..."',
        "  steps     [1, [2, 3], missing] (3 steps)",
    ]


def test_json_is_whole_and_strict(tmp_path, capsys):
    print_head(write_records(tmp_path / "in", [AWKWARD]), 5, None, True)
    assert json.loads(capsys.readouterr().out, parse_constant=pytest.fail) == {
        "ids": list(range(20)),
        "jpeg": [{"base64": "/9hh" + "YWFh" * 32 + "YWE="}],
        "none": [],
        "pair": [0.1, "NaN"],
        "text\x1b": ["é\x1b[2J\n" + "x" * 99],
        "steps": [[1], [2, 3], None],
    }


def test_a_dataset_is_shown_by_split_and_across_shards(tmp_path, capsys):
    payloads = [example({"n": [n]}) for n in range(20)]
    dataset = converted(tmp_path, payloads, splits="test=0.5,train=0.5", num_shards=4)
    capsys.readouterr()
    for split in (None, "test"):
        print_head(dataset.path, 5, split, True)
        shown = list(map(json.loads, capsys.readouterr().out.splitlines()))
        assert shown == records_of(dataset.path, split or "train")[:5]
    with pytest.raises(UsageError, match='no split "valid"'):
        print_head(dataset.path, 5, "valid", False)


def test_a_folder_of_shards(tmp_path, capsys):
    for number in range(2):
        write_records(tmp_path / f"part-{number}", [example({"n": [number]})])
    (tmp_path / "_SUCCESS").write_text("done")
    for path in (tmp_path, tmp_path / "part-*"):
        print_head(str(path), 5, None, True)
        assert capsys.readouterr().out == '{"n": [0]}\n{"n": [1]}\n'


def test_records_before_damage_are_shown(tmp_path, capsys):
    path = Path(write_records(tmp_path / "in", [example({"n": [1]})] * 2))
    path.write_bytes(path.read_bytes()[:-1])
    print_head(str(path), 1, None, True)
    assert status_of("head", path, "--count", 2, "--json") == 1
    out, err = capsys.readouterr()
    assert out == '{"n": [1]}\n' * 2 and "record 2" in err


def test_what_holds_no_records(tmp_path, capsys):
    print_head(write_records(tmp_path / "empty", []), 1, None, False)
    assert capsys.readouterr().out == "no records\n"
    with pytest.raises(UsageError, match="no such file"):
        print_head(str(tmp_path / "absent"), 1, None, False)
    for text in ("a,b\n1,2\n", "a,b\n1,2\n" * 9):
        (tmp_path / "a.csv").write_text(text)
        with pytest.raises(DataError, match="not a TFRecord file"):
            print_head(str(tmp_path / "a.csv"), 1, None, False)
