import math
from pathlib import Path

import pytest

from recordmill import UsageError
from recordmill.pipelines.spec_loading import build_spec, load_spec, paths_by_split
from recordmill.schemas.spec import spec_data
from recordmill.schemas.spec_yaml import dump_spec
from tests.oracle import singles_of

WORDS = """\
source: {paths: [data/*.csv], delimiter: tab}
features:
  no: &text {type: bytes, values: [no, on, 010, 1.50, null, ~]}
  010: {<<: *text, column: null, default: off}
  größe: {type: int64, default: 010, required: no, max: ~}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_words_that_yaml_would_change_stay_text(encoding, write, tmp_path):
    spec = load_spec(write(WORDS.replace("\n", "\r\n").encode(encoding), "spec.yaml"))
    no, ten, size = spec.features.values()
    assert list(spec.features) == ["no", "010", "größe"]
    assert no.values == ten.values == ["no", "on", "010", "1.50", "null", "~"]
    assert (ten.column, ten.default) == ("null", "off")
    assert (size.default, size.required, size.max) == (10, False, None)
    assert spec.source.paths == {"train": [f"{tmp_path}/data/*.csv"]}
    assert load_spec(write(dump_spec(spec), "elsewhere/again.yaml")) == spec


def test_any_column_name_survives_the_dump(write):
    names = [
        "a: b",
        "#c",
        "{d}",
        "null",
        "<<",
        "é\u2028",
        "- x",
        "q\"'",
        "a\nb",
        "k" * 2000,
        "\x1b",
    ]
    spec = build_spec({"features": {n: {"type": "bytes", "default": n} for n in names}}, None, {})
    assert load_spec(write(dump_spec(spec), "spec.yaml")) == spec


TARGET = "windows: {layout: wide, history: 1, horizon: 1, target: {%s}}"
LAUGHS = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("feature: {}", 'unknown key "feature". Did you mean "features"'),
        ("features: {x: {type: int64, requried: no}}", 'features.x: unknown key .* "required"'),
        ("features: {x: {type: int}}", "features.x.type: input should be 'int64'"),
        ("features: {x: float}", "features.x: expected keys and values"),
        ("features: {x: {min: 1}}", "features.x.type: this key is required"),
        ("features: {x: {type: int64, default: 1.5}}", '"1.5" is not a valid int64'),
        ("features: {x: {type: float, min: 2, max: 1}}", "min is above max"),
        ("features: {x: {type: float, min: nan}}", "features.x.min: no value is above or below"),
        ("features: {x: {type: float, min: 0, max: .nan}}", "features.x.max: no value is above"),
        (TARGET % "shift: nan", "windows.target.shift: every target would be nan"),
        (TARGET % "shift: -.inf", "windows.target.shift: every target would be -inf"),
        ("splits: {train: 1, valid: nan}", "add up to nan"),
        ("drift: {max_unseen: nan}", '"nan" is not a share'),
        ("features: {x: {type: bytes}, x: {type: float}}", 'line 1: "x" is given twice'),
        ("splits: {train: 0.8, valid: 0.1}", "add up to 0.9"),
        ("splits: {../up: 1}", "cannot name a split"),
        ("splits: {index: 1}", "cannot name a split"),
        ("splits: {spec.yaml: 1}", "cannot name a split, since the dataset's own files"),
        ("splits: {Manifest.JSON: 1}", "cannot name a split, since the dataset's own files"),
        ("max_rejects: -1", "neither a count"),
        ("shard_size: huge", "shard_size"),
        ("{shuffle: true, shard_by: file}", "leave out shard_by"),
        ("source: {encoding: rot13}", "unknown encoding"),
        ("a:\n\tb: 1", "line 2: not valid YAML"),
        ("- a", "a spec is made of keys"),
        ("größe: 1".encode("cp1252"), "Save the spec as UTF-8"),
        (LAUGHS, "aliases expanded"),
        ("a: &a [*a]", "aliases expanded"),
        ("[" * 100 + "]" * 100, "levels deep"),
        ("[" * 100_000, "(levels deep|nesting depth)"),
    ],
    ids=lambda value: value[:40],
)
def test_a_wrong_spec_names_the_place_and_the_cause(text, message, write):
    with pytest.raises(UsageError, match=f"spec.yaml.*{message}"):
        load_spec(write(text, "spec.yaml"))


def test_nan_may_be_a_value_and_infinity_a_bound(write, convert):
    own = "{type: float, default: nan, values: [1, nan], min: -inf, max: .inf}"
    spec = write(f"features: {{x: {own}}}", "spec.yaml")
    one, gap = singles_of(convert(write("n,x\n1,1\n2,\n"), spec, statistics=False), "x")
    assert one == 1 and math.isnan(gap)


def test_a_targets_bound_of_nan_is_none_as_in_the_first_release(write, convert):
    spec = write(TARGET % "min: nan, max: .nan", "spec.yaml")
    folder = convert(write("a,1,-2,3\n"), spec, header=False, shuffle=False, statistics=False)
    assert singles_of(folder, "target") == [-2, 3]


def test_options_and_inputs_override_the_spec():
    given = {"source": {"paths": "/a", "format": "csv"}, "num_shards": 2, "seed": 1}
    spec = build_spec(
        given, {"valid": "/b"}, {"shard_size": "1MB", "format": "libsvm", "seed": None}
    )
    assert (spec.source.paths, spec.source.format) == ({"valid": ["/b"]}, "libsvm")
    assert (spec.num_shards, spec.shard_size, spec.seed) == (None, 10**6, 1)


def test_inputs_hold_beside_a_whole_source_section():
    spec = build_spec(None, "/a", {"source": {"delimiter": ";", "paths": "/b"}, "header": False})
    assert spec_data(spec)["source"] == {
        "paths": {"train": ["/a"]},
        "delimiter": ";",
        "header": False,
    }


def test_any_path_may_be_a_path_object():
    def spec_with(path):
        words = {"type": "int64", "tokenize": {"vocabulary": path}}
        given = {"source": {"paths": path}, "schema": path, "features": {"words": words}}
        return build_spec(given, None, {"baseline": path, "transform": {"file": path}})

    assert spec_with(Path("/a")) == spec_with("/a")


def test_an_equals_sign_names_a_split_unless_it_is_part_of_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "day=3").mkdir()
    arguments = ["a.csv", "valid=b=c.csv", "day=*/*.csv", "logs/day=4", "test=gs://bucket/d"]
    assert paths_by_split(arguments) == {
        "train": ["a.csv", "day=*/*.csv", "logs/day=4"],
        "valid": ["b=c.csv"],
        "test": ["gs://bucket/d"],
    }


def test_a_bound_in_seconds_is_not_read_back_as_a_date(write):
    hour = {"type": "timestamp", "format": "%Y%m%d%H", "min": "2023-11-26T15:06:40"}
    spec = load_spec(write(dump_spec(build_spec({"features": {"t": hour}}, None, {})), "spec.yaml"))
    assert spec.features["t"].min == 1701011200


def test_paths_as_windows_writes_them(write, tmp_path):
    spec = load_spec(write("source:\r\n  paths: [data\\*.csv]\r\n", "spec.yaml"))
    assert spec.source.paths == {"train": [f"{tmp_path}/data/*.csv"]}
