import gzip
import json
import os
import random

import numpy as np
import pytest

import recordmill
from recordmill import DataError, UsageError
from recordmill.core.batch import SPLIT_KEY
from recordmill.core.cells import padded
from recordmill.sources.jsonl import batches
from recordmill.sources.jsonl.tree import read_trees
from recordmill.sources.text.blocks import Block
from tests.oracle import manifest_of
from tests.reading import read_all

ROUNDS = int(os.environ.get("RECORDMILL_FUZZ_ROUNDS", 150))
OPTIONAL, LIST = {"required": False}, {"repeated": True}


@pytest.fixture
def read(write):
    def run(lines, features=None, **options):
        path = write("\n".join(lines), "data.jsonl")
        return read_all(path, {"features": features or {}}, **options)

    return run


@pytest.mark.parametrize("unit_bytes", [1, 1 << 20])
@pytest.mark.parametrize(
    ("values", "feature", "expected"),
    [
        (["9007199254740993", "-1"], {"type": "int64"}, [9007199254740993, -1]),
        (["1", "2.5", "1e2"], {"type": "float"}, [1, 2.5, 100]),
        (["1234567891.0", "3"], {"type": "int64"}, [1234567891, 3]),
        (["18446744073709551617", "1"], {"type": "bytes"}, [b"18446744073709551617", b"1"]),
        (['"2024-01-02"', '"7"', '""'], {"type": "bytes"}, [b"2024-01-02", b"7", b""]),
        (['"x"', "1.50", "true"], {"type": "bytes"}, [b"x", b"1.50", b"true"]),
        (["true", "null", "false"], {"type": "bool"} | OPTIONAL, [1, None, 0]),
        (["NaN", "-Infinity", '"NA"'], {"type": "float"} | OPTIONAL, [None, -np.inf, None]),
        (["null", "{}"], {"type": "bytes"} | OPTIONAL, [None, None]),
        (["[]", "[1, 2]", "3"], {"type": "int64"} | LIST, [[], [1, 2], [3]]),
        (["[null]", '["a"]'], {"type": "bytes"} | LIST | OPTIONAL, [None, [b"a"]]),
        (
            ["[[1], [], null]", "[]"],
            {"type": "int64", "sequence": True} | LIST,
            [[[1], [], None], []],
        ),
    ],
)
def test_inference_holds_for_the_whole_input(read, values, feature, expected, unit_bytes):
    found = read([f'{{"a": {value}}}' for value in values], unit_bytes=unit_bytes)
    assert found.features == {"a": feature}
    assert found.column("a") == expected and not found.rejects


@pytest.mark.parametrize("unit_bytes", [1, 1 << 20])
def test_nested_fields(read, unit_bytes):
    lines = [
        '{"u": {"id": 1, "geo": {"lat": 0.5}}, "items": [], "m": 5, "e": {}}',
        '{"items": [{"id": 7, "tags": ["a"]}, {"id": 8, "tags": []}], "u": null, "m": {"x": 1}}',
        '{"u/id": 3, "it\\u0065ms": [{"id": 9}]}',
    ]
    found = read(lines, unit_bytes=unit_bytes, exclude=["e"])
    assert [(name, found.column(name)) for name in found.types] == [
        ("u/id", [1, None, 3]),
        ("u/geo/lat", [0.5, None, None]),
        ("m", [5, None, None]),
        ("items/id", [[], [7, 8], [9]]),
        ("items/tags", [[], [[b"a"], []], [None]]),
        ("m/x", [None, 1, None]),
    ]
    assert [name for name, each in found.spec.features.items() if each.required] == ["items/id"]
    assert list(read(lines, exclude=["u", "items/tags", "m/x", "e"]).types) == ["m", "items/id"]
    with pytest.raises(UsageError, match='no column "items/ld". Did you mean "items/id"'):
        read(lines, exclude=["items/ld"])


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"a": 1', "ends before its object does"),
        ('{"a": 1,}', 'not valid JSON from byte 9: "}"'),
        ("{'a': 1}", "not valid JSON from byte 2"),
        ('{"a": 01}', "not valid JSON from byte 7"),
        ('{"a": 1, "b": "\\x"}', "not valid JSON"),
        ('{"a": 1} {"a": 2}', "follows the object"),
        ("[1]", "is not a JSON object"),
        ('{"a": 1, "a": 2}', 'the key "a" occurs twice'),
        ('{"a": 1, "\\u0061": 2}', "two values"),
        ('{"a": 1, "b": ' + "[" * 64 + "]" * 64 + "}", "limit of 64 levels"),
        ('{"a": 1.5}', "not a whole number"),
        ('{"a": 9223372036854775808}', "too large for int64"),
        ('{"a": "\\ud83d"}', "half of a surrogate pair"),
        ('{"a": [1]}', "declare repeated: true"),
        ('{"a": {"b": 1}}', "this is an object"),
        ('{"b": 1}', "missing"),
        ('{"a": 1, "l": [1, null]}', "the list has a gap"),
        ('{"a": 1, "l": [1, 2, "x"]}', '"x" is not an int64'),
        ('{"a": 1, "l": [[1]]}', "list of lists"),
    ],
)
def test_a_bad_line_is_rejected_alone(read, line, reason):
    features = {"a": {"type": "int64"}, "l": {"type": "int64"} | LIST | OPTIONAL}
    found = read(['{"a": 4, "l": [5]}', "", line, '{"l": [7], "a": 6.0}'], features)
    assert found.rows == [{"a": 4, "l": [5]}, {"a": 6, "l": [7]}]
    [reject] = found.rejects
    assert (reject.line, reject.raw) == (3, line) and reason in reject.reason
    assert (found.ledger.rows_read, found.ledger.skipped) == (3, {"blank_lines": 1})


def test_booleans_declared_as_numbers(read):
    lines = ['{"a": [true, 5, false]}', '{"a": ["true"]}', '{"a": true}']
    found = read(lines, {"a": {"type": "int64"} | LIST})
    assert found.column("a") == [[1, 5, 0], [1]] and [each.line for each in found.rejects] == [2]


def test_a_field_that_is_always_null_is_not_taken_for_a_misspelling(write, convert):
    path = write('{"price": null, "a": {"b": null}, "n": 1}\n' * 3, "a.jsonl")
    features = {name: {"type": "float", **OPTIONAL} for name in ("price", "a/b", "prise")}
    features["n"] = {"type": "int64"}
    misspelt, empty = manifest_of(convert(path, features=features))["warnings"]
    assert 'the column "prise"' in misspelt and misspelt.endswith('Did you mean "price"?')
    assert empty.startswith('always missing or empty: "price", "a/b", "prise"')


def test_declared_features(read):
    line = {"x": 1, "p": {"y": "2"}, "c": "1|2", "on": "yes", "t": "02.01.1970", "n": -1, "k": 12}
    features = {
        "xyz": {"type": "float", "columns": ["x", "p/y", "z"], "default": 9},
        "c": {"type": "int64", "separator": "|"},
        "d": {"type": "int64", "separator": "|"} | OPTIONAL,
        "flag": {"type": "bool", "column": "on"},
        "t": {"type": "timestamp", "format": "%d.%m.%Y"},
        "n": {"type": "int64", "missing": ["-1"], "default": 0},
        "s/v": {"type": "int64", "sequence": True, "default": -1},
    }
    lines = [json.dumps(line | {"s": [{"v": 3}, {}]})]
    assert read(lines, features, splits="a=0.5,b=0.5", split_key="k").rows == [
        {"xyz": [1, 2, 9], "c": [1, 2], "d": None, "flag": 1, "t": 86400, "n": 0, "s/v": [3, -1]}
        | {SPLIT_KEY: b"12"}
    ]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\n\ufeff").encode("utf-16"),
        lambda text: text.replace("\n", "\r").encode("cp1252"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_files_as_people_save_them(write, save):
    text = '{"é": "café", "n": 1}\n {"n":2,"é":"\\u00e9\\ud83d\\ude00\\n\\/"} \n'
    clean, saved = read_all(write(text, "clean.json")), read_all(write(save(text), "saved.jsonl"))
    assert clean.rows == [{"é": "café".encode(), "n": 1}, {"é": "é😀\n/".encode(), "n": 2}]
    assert saved.rows == clean.rows
    assert (saved.batches[0].origin.hashes(0) == clean.batches[0].origin.hashes(0)).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"a": 1}, {"a": 2}]', "is one JSON array"),
        (json.dumps([{"a": 1}], indent=1).encode("utf-16"), "is one JSON array"),
        (json.dumps({"a": 1}, indent=1), "is JSON spread over several lines"),
        ("a,b\n1,2\n", 'line 1: "a,b" is not a JSON object'),
        ('{"a": [[[1]]]}', 'nested three deep.*--exclude "a"'),
    ],
)
def test_other_json_is_named(write, content, message):
    with pytest.raises(DataError, match=message):
        read_all(write(content, "data.jsonl"))


def test_a_field_with_too_many_keys_can_be_left_out(read):
    lines = [json.dumps({"a": n, "seen": {f"k{n}.{k}": 1 for k in range(5001)}}) for n in range(2)]
    with pytest.raises(DataError, match='limit of 10,000 columns.*--exclude "seen"'):
        read(lines)
    assert read(lines, exclude=["seen"]).rows == [{"a": 0}, {"a": 1}]


def random_row(chance):
    def text():
        return "".join(chance.choices('a"\\/\n\0é\u0800😀 {', k=chance.randrange(40)))

    row = {
        "int": chance.randrange(-(2**63), 2**63) >> chance.randrange(64),
        "a_rather_long_key": text(),
        "deep": {"float": chance.uniform(-1, 1) * 10 ** chance.randint(-30, 30), "": True},
        "list": [{"text": text()} for _ in range(chance.randrange(3))],
    }
    return dict(chance.sample(list(row.items()), chance.randint(1, 4)))


def dumped(row, chance):
    separators = chance.choice([(",", ":"), (" , ", "\t: ")])
    return json.dumps(row, ensure_ascii=chance.random() < 0.5, separators=separators)


def test_random_rows_against_the_json_module(read):
    chance = random.Random(0)
    rows = [random_row(chance) for _ in range(300)]
    found = read([dumped(row, chance) for row in rows], unit_bytes=5000)
    assert found.lines == list(range(1, 301))
    for row, got in zip(rows, found.rows, strict=True):
        assert got == {
            "int": row.get("int"),
            "a_rather_long_key": row["a_rather_long_key"].encode()
            if "a_rather_long_key" in row
            else None,
            "deep/float": float(np.float32(row["deep"]["float"])) if "deep" in row else None,
            "deep/": 1 if "deep" in row else None,
            "list/text": [i["text"].encode() for i in row["list"]] if "list" in row else None,
        }


def random_shape(chance, depth=0):
    kind = chance.choice(["object", "list", "value", "value"][2 * (depth > 2) :] if depth else "o")
    if kind == "value":
        return chance.choice([1, 2.5, "x", "", None, True])
    if kind == "list":
        return [random_shape(chance, depth + 1) for _ in range(chance.randrange(3))]
    keys = chance.sample(["a", "b", "a/b"], chance.randrange(3))
    return {key: random_shape(chance, depth + 1) for key in keys}


def test_any_mix_of_shapes_reads_the_same_however_it_is_cut(read):
    chance = random.Random(2)
    for _ in range(ROUNDS // 5):
        lines = ['{"n": 1}', *(json.dumps(random_shape(chance)) for _ in range(5))]
        whole, cut = read(lines), read(lines, unit_bytes=20)
        assert list(whole.spec.features.items()) == list(cut.spec.features.items())
        assert (whole.rows, whole.rejects) == (cut.rows, cut.rejects)
        assert all("gap" in each.reason or "two values" in each.reason for each in whole.rejects)


def is_an_object(line):
    def pairs_once(pairs):
        if len(dict(pairs)) < len(pairs):
            raise ValueError
        return {}

    try:
        return json.loads(line, strict=False, object_pairs_hook=pairs_once) == {}
    except ValueError:
        return False


def test_damaged_lines_are_judged_as_the_json_module_does():
    chance, lines = random.Random(1), []
    pieces = [*'{}[]",:\\-+.0eEu ', "", "null", "true", "NaN", "Infinity", '"int":1,', "\\u12"]
    for _ in range(ROUNDS * 20):
        line = dumped(random_row(chance), chance)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(line) + 1)
            line = line[:at] + chance.choice(pieces) + line[at + chance.choice([0, 1, 1, 999]) :]
        lines.append(line)
    assert_judged_as_by_the_json_module(lines)


def assert_judged_as_by_the_json_module(lines):
    text = "\n".join(lines).encode()
    (tree,) = read_trees("f", ord("\n"), Block(padded(text), len(text), 0, len(lines) - 1))
    expected = [number for number, line in enumerate(lines) if is_an_object(line)]
    assert tree.passage.lines.tolist() == expected and 0 < len(expected) < len(lines)


def test_numbers_of_any_length_are_judged_as_the_json_module_does():
    chance = random.Random(3)
    pieces = ["-", ".", "e", "E+", "0", "7", "1" * 15, "2" * 29, "3" * 31]
    numbers = ("".join(chance.choices(pieces, k=chance.randint(1, 5))) for _ in range(5000))
    assert_judged_as_by_the_json_module([f'{{"a":{number}}}' for number in numbers])


def test_keys_that_nearly_match_the_line_before(read):
    keys = [
        "k" * at + letter + "k" * rest for at in (0, 6, 7) for rest in (0, 8) for letter in "ab"
    ]
    rows = [{key: number} for number, key in enumerate(keys + keys[::-1])]
    assert read(map(json.dumps, rows)).rows == [dict.fromkeys(keys) | row for row in rows]


@pytest.mark.parametrize("kind", ["int64", "float", "bool", "timestamp"])
def test_numbers_read_in_place_equal_those_read_from_a_copy(read, monkeypatch, kind):
    chance, copies = random.Random(4), []
    values = [
        "0",
        "1",
        "1",
        "-7",
        "2.5",
        "16777217",
        "1e-60",
        "1e60",
        "9" * 20,
        "null",
        "NaN",
        "{}",
    ]
    shapes = ['{{"a":{0},"b":{{"c":{1}}}}}', '{{"b":null,"a":{1}}}', '{{"a":{0},"b":{1}}}']
    lines = [chance.choice(shapes).format(*chance.choices(values, k=2)) for _ in range(300)]
    features = {name: {"type": kind} | OPTIONAL for name in ("a", "b/c")}
    copy = batches.read_column
    monkeypatch.setattr(batches, "read_column", lambda *given: copies.append(1) or copy(*given))
    in_place = read(lines, features)
    assert not copies
    monkeypatch.setattr(batches, "number_cells", lambda *_: None)
    copied = read(lines, features)
    assert copies and copied.rows and copied.rejects
    assert (in_place.rows, in_place.ledger) == (copied.rows, copied.ledger)


@pytest.mark.parametrize("marks", [{"thousands": "."}, {"decimal": ","}])
def test_the_marks_of_strings_do_not_apply_to_numbers(write, tmp_path, marks):
    lines = '{"x": 1.125, "y": [2.375, "0,5"], "z": 1.5}\n{"x": "2,25", "y": [], "z": "1,5"}\n'
    features = {"x": {"type": "float"}, "y": {"type": "float"} | LIST, "z": {"type": "bytes"}}
    spec = {"source": marks, "features": features}
    dataset = recordmill.convert(write(lines, "data.jsonl"), tmp_path / "out", spec=spec)
    assert dataset.to_arrow("train").to_pydict() == {
        "x": [1.125, 2.25],
        "y": [[2.375, 0.5], []],
        "z": [b"1.5", b"1,5"],
    }
