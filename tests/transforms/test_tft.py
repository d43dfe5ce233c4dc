import csv
import gzip
import os
import subprocess
import sys

import numpy as np
import pytest

import recordmill
from recordmill import DataError, UsageError
from recordmill.transforms.plumbing import BatchCoder
from recordmill.transforms.tft.step import import_analysis
from tests.conftest import ROOT
from tests.oracle import manifest_of, payloads_of, records_of, rejects_of, shard_bytes, shard_paths
from tests.sizes import units_of

IMPORTS = "import tensorflow as tf\nimport tensorflow_transform as tft\n"
FUNCTION = f"""{IMPORTS}
def preprocessing_fn(inputs):
    z = tft.scale_to_z_score(inputs["x"])
    return {{
        "id": inputs["id"],
        "z": z,
        "z_below_max": tft.max(z) - z,
        "word_id": tft.compute_and_apply_vocabulary(inputs["the word"], vocab_filename="words"),
        "a/note": inputs["a/note"],
        "doubled": inputs["list"] * 2,
        "sparse": inputs["list"].to_sparse(),
        "pair": inputs["pair"][:, ::-1],
        "number": tf.strings.to_number(inputs["text"]),
    }}
"""
FEATURES = {
    "id": {"type": "int64"},
    "x": {"type": "float", "min": 0},
    "the word": {"type": "bytes", "column": "word"},
    "a/note": {"type": "bytes", "column": "note", "required": False},
    "list": {"type": "int64", "separator": ";"},
    "pair": {"type": "int64", "columns": ["id", "x"]},
    "text": {"type": "bytes"},
    "unused": {"type": "int64", "column": "id"},
}


def row(number, x, word):
    items = ";".join(map(str, range(number % 4)))
    note = f"é{number}" if number % 3 else ""
    return {"id": 2**60 + number, "x": x, "word": word, "note": note, "list": items, "text": number}


TRAIN = [row(n, n % 17, "abbccc"[n % 6]) for n in range(300)]
VALID = [row(n, 1000 + n, "az"[n % 2]) for n in range(300, 400)]


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.fixture(scope="module")
def analyzed(tmp_path_factory):
    """From units small enough to be many."""
    home = tmp_path_factory.mktemp("transform")
    (home / "fn.py").write_text(FUNCTION)
    inputs = {
        "train": write_rows(home / "train.csv", [*TRAIN, row(0, -5000, "rejected")]),
        "valid": write_rows(home / "valid.csv", VALID),
    }
    options = {"features": FEATURES, "transform": {"file": str(home / "fn.py")}, "max_rejects": 1}
    with units_of(2000):
        recordmill.convert(inputs, home / "the output", workers=2, **options)
    return home / "the output"


@pytest.fixture
def reuse(analyzed, convert, tmp_path):
    def run(rows, features=FEATURES, **options):
        path, saved = write_rows(tmp_path / "next.csv", rows), str(analyzed / "transform")
        return convert(path, features=features, transform={"reuse": saved}, **options)

    return run


@pytest.fixture
def analyze(convert, tmp_path):
    def run(source, split="train", features=FEATURES, output=None):
        (tmp_path / "fn.py").write_text(source)
        inputs = {split: write_rows(tmp_path / "rows.csv", TRAIN[:9])}
        return convert(
            inputs, output=output, features=features, transform={"file": str(tmp_path / "fn.py")}
        )

    return run


def returning(expression):
    return f"{IMPORTS}def preprocessing_fn(inputs):\n    return {expression}\n"


@pytest.mark.parametrize(("split", "rows"), [("train", TRAIN), ("valid", VALID)])
def test_each_split_is_transformed_in_order_by_what_valid_training_rows_showed(
    analyzed, split, rows
):
    xs = np.array([each["x"] for each in TRAIN])
    for record, raw in zip(records_of(analyzed, split), rows, strict=True):
        z, top = (np.array([raw["x"], xs.max()]) - xs.mean()) / xs.std()
        items = list(range(raw["text"] % 4))
        lists = {"doubled": [2 * item for item in items], "sparse": items} if items else {}
        assert record == {
            "id": [raw["id"]],
            "z": [pytest.approx(z, rel=1e-4, abs=1e-4)],
            "z_below_max": [pytest.approx(top - z, rel=1e-4, abs=1e-4)],
            "word_id": ["cba".find(raw["word"])],
            "pair": [raw["x"], raw["id"]],
            "number": [raw["text"]],
            **({"a/note": [raw["note"].encode()]} if raw["note"] else {}),
            **lists,
        }


def test_a_row_is_counted_once_though_it_is_read_for_each_pass(analyzed):
    manifest = manifest_of(analyzed)
    assert (manifest["rows_read"], manifest["rows_used"], manifest["rejected"]) == (401, 400, 1)
    assert [(each["line"], each["field"]) for each in rejects_of(analyzed)] == [(302, "x")]


def test_the_saved_graph_turns_raw_examples_into_the_written_records(analyzed, convert):
    import tensorflow as tf
    import tensorflow_transform as tft

    raw = convert(analyzed.parent / "valid.csv", features=FEATURES)
    saved = tft.TFTransformOutput(str(analyzed / "transform"))
    inputs = tf.io.parse_example(payloads_of(*shard_paths(raw)), saved.raw_feature_spec())
    written = tf.io.parse_example(
        payloads_of(*shard_paths(analyzed, "valid")), saved.transformed_feature_spec()
    )

    def plain(tensor):
        is_sparse = isinstance(tensor, tf.SparseTensor)
        tensor = tf.RaggedTensor.from_sparse(tensor) if is_sparse else tensor
        return tensor.to_list() if isinstance(tensor, tf.RaggedTensor) else tensor.numpy().tolist()

    outputs = saved.transform_raw_features(inputs)
    assert tf.nest.map_structure(plain, outputs) == tf.nest.map_structure(plain, written)
    assert saved.vocabulary_by_name("words") == [b"c", b"b", b"a"]


def test_the_schema_describes_the_outputs(analyzed):
    import tensorflow as tf

    described = recordmill.load(analyzed).feature_spec()
    assert set(described) == set(records_of(analyzed)[1])
    assert described["z"] == tf.io.FixedLenFeature((), tf.float32)
    assert described["pair"] == tf.io.FixedLenFeature((2,), tf.int64)
    assert isinstance(described["doubled"], tf.io.RaggedFeature)


def test_reuse_gives_the_same_bytes_and_passes_the_graph_on(analyzed, reuse):
    needed = {name: feature for name, feature in FEATURES.items() if name != "unused"}
    again = reuse(VALID, needed | {"extra": {"type": "bytes", "column": "id"}}, workers=1)
    assert list(shard_bytes(again).values()) == [shard_paths(analyzed, "valid")[0].read_bytes()]
    graph = "transform/transform_fn/saved_model.pb"
    assert (again / graph).read_bytes() == (analyzed / graph).read_bytes()
    assert graph in manifest_of(again)["files"]


def test_a_gap_where_the_saved_graph_takes_a_value_is_a_reject(reuse):
    features = FEATURES | {"the word": {"type": "bytes", "column": "word", "required": False}}
    output = reuse([row(0, 1, "a"), row(1, 1, ""), row(2, 1, "b")], features, max_rejects=1)
    assert [record["word_id"] for record in records_of(output)] == [[2], [1]]
    [reject] = rejects_of(output)
    assert (reject["line"], reject["reason"]) == (
        3,
        "has no value, and the saved transform takes 1.",
    )


def test_reuse_refuses_features_that_do_not_fit(reuse):
    with pytest.raises(UsageError, match='takes "x" as float, and here it is int64'):
        reuse(VALID, FEATURES | {"x": {"type": "int64"}})
    with pytest.raises(UsageError, match='needs features that are not here, among: "list"'):
        reuse(VALID, {name: feature for name, feature in FEATURES.items() if name != "list"})


def test_reuse_refuses_a_folder_with_no_transform(convert, tmp_path):
    with pytest.raises(UsageError, match="holds no saved transform"):
        convert(write_rows(tmp_path / "a.csv", VALID), transform={"reuse": str(tmp_path / "no")})


def test_a_row_on_which_the_graph_fails_is_named(reuse):
    rows = [*VALID[:37], VALID[37] | {"text": "many"}, *VALID[38:]]
    with pytest.raises(DataError, match=r"next.csv, line 39: the transform failed: .*: many\n"):
        reuse(rows)


def test_a_failure_during_the_analysis_is_explained(analyze):
    source = returning("{'z': tft.scale_to_z_score(tf.strings.to_number(inputs['the word']))}")
    with pytest.raises(DataError, match=r"rows.csv, line 2: the transform failed: StringTo.*: a\n"):
        analyze(source)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def preprocessing_fn(:\n", r"fn.py, line 1: SyntaxError"),
        ("def preprocess_fn(inputs): ...", 'no function "preprocessing_fn". Did you mean "prepro'),
        ("\nimport my_constants", "line 2: ModuleNotFoundError.*only installed packages"),
        (returning("{'x': inputs['lists']}"), "line 4: KeyError: 'lists'. Did you mean \"list\""),
        (returning("{'x': inputs['x'].mean()}"), "line 4: AttributeError"),
        (returning("None"), "returned None. Return a dict"),
        (returning("{'x': 1}"), 'the output "x" is 1, and not a tensor'),
        (returning("{'x': inputs['x'] > 0}"), 'the output "x" is bool.*tf.cast'),
        (returning("{'x': tft.mean(inputs['x'])}"), "one value for the whole batch"),
        (returning("{'x': inputs['list'][..., None]}"), "one flat list"),
        (returning("{'x': inputs['list'].to_tensor()}"), "fn.py: .*Feature x .* invalid shape"),
        (returning("{'x': inputs['x'][1:]}"), 'output "x" has 8 rows for a batch of 9'),
    ],
)
def test_a_mistake_in_the_function_is_a_usage_error(analyze, source, message):
    with pytest.raises(UsageError, match=message):
        analyze(source)


def test_tensorflows_warnings_are_not_shown(analyze, caplog):
    # tf.Transform warns of cache keys when one analyzer follows another.
    analyze(returning("{'x': tft.scale_to_0_1(tft.scale_to_z_score(inputs['x']))}"))
    assert not caplog.records


def test_there_must_be_a_training_split(analyze):
    # This analyzer itself fails where there are no rows.
    source = returning("{'z': tft.bucketize_per_key(inputs['x'], inputs['the word'], 2)}")
    with pytest.raises(DataError, match="analyzed on the split named train"):
        analyze(source, split="test")


def test_a_folder_that_tensorflow_would_read_as_a_pattern(analyze, tmp_path):
    source = returning("{'id': tft.compute_and_apply_vocabulary(inputs['the word'])}")
    output = analyze(source, output=tmp_path / "out[1]")
    assert [each["id"][0] for each in records_of(output)] == [2, 0, 0, 1, 1, 1, 2, 0, 0]


def test_windows_arrive_as_dense_tensors(convert, tmp_path):
    (tmp_path / "wide.csv").write_text("id,a,b,c,d\nroad,1,2,4,8\n")
    (tmp_path / "fn.py").write_text(
        returning(
            "{'rise': inputs['target'] - tf.ensure_shape(inputs['history'], [None, 2])[:, 1:]}"
        )
    )
    windows = {"layout": "wide", "history": 2, "horizon": 1}
    output = convert(
        tmp_path / "wide.csv", windows=windows, transform={"file": str(tmp_path / "fn.py")}
    )
    assert records_of(output) == [{"rise": [2]}, {"rise": [4]}]


def test_sequence_examples_are_refused(analyze):
    features = {"list": {"type": "int64", "separator": ";", "sequence": True}}
    with pytest.raises(UsageError, match='cannot write SequenceExamples, and "list" is a feature'):
        analyze(FUNCTION, features=features)


def test_another_function_makes_the_dataset_out_of_date(convert, tmp_path):
    path, function = write_rows(tmp_path / "rows.csv", TRAIN[:9]), tmp_path / "fn.py"
    function.write_text(returning("{'x': inputs['x'] + 1}"))
    output = convert(path, transform={"file": str(function)})
    assert records_of(output)[2] == {"x": [3]}
    function.write_text(returning("{'x': inputs['x'] + 2}"))
    with pytest.raises(recordmill.RecordmillError, match="--overwrite"):
        convert(path, output=output, transform={"file": str(function)})


def test_without_the_extra_the_error_gives_the_install_command(analyze, monkeypatch):
    import recordmill.transforms.tft

    monkeypatch.delattr(recordmill.transforms.tft, "analysis", raising=False)
    monkeypatch.delitem(sys.modules, "recordmill.transforms.tft.analysis", raising=False)
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    with pytest.raises(UsageError, match=r"pip install '\.\[transform\]'"):
        analyze(FUNCTION)


def test_a_release_that_lacks_an_undocumented_name_is_refused(analyze, monkeypatch, tmp_path):
    import_analysis()
    monkeypatch.delattr("tensorflow_transform.impl_helper.trace_preprocessing_function")
    for module in ("compat.tft", "transforms.tft.phases", "transforms.tft.analysis"):
        monkeypatch.delattr(f"recordmill.{module}")
        monkeypatch.delitem(sys.modules, f"recordmill.{module}")
    with pytest.raises(UsageError, match="'trace_preprocessing_function'.*pip install") as refusal:
        analyze(FUNCTION, output=tmp_path / "out")
    assert str(refusal.value).split()[-1] in (ROOT / "constraints.txt").read_text().split()
    assert not (tmp_path / "out").exists()


def test_the_example_runs_in_silence_and_leaves_keras_3_in_place(examples, tmp_path):
    script = (
        "import sys, recordmill; recordmill.convert(spec=sys.argv[1], output=sys.argv[2]);"
        "import os, tensorflow as tf; "
        "print(tf.keras.version()[0], os.getenv('TF_USE_LEGACY_KERAS'))"
    )
    plain = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    command = [sys.executable, "-c", script, examples / "transform/spec.yaml", tmp_path / "out"]
    done = subprocess.run(command, env=plain, capture_output=True, text=True)
    noise = [line for line in done.stderr.splitlines() if not line.startswith("compiling kernels")]
    assert (done.returncode, noise, done.stdout) == (0, [], "3 None\n")
    records = records_of(tmp_path / "out")
    assert np.mean([record["fare_z"] for record in records]) == pytest.approx(0, abs=1e-4)
    assert {record["miles_bucket"][0] for record in records} == set(range(10))
    assert {record["company_id"][0] for record in records} == set(range(5))


def test_each_phase_reads_all_training_rows_and_holds_none(convert, write, monkeypatch):
    # The plain file is cut into units, and the workers share the other as a stream.
    texts = ["x\n" + "".join(f"{n}\n" for n in range(first, 6000, 2)) for first in (0, 1)]
    inputs = [write(texts[0], "a.csv"), write(gzip.compress(texts[1].encode()), "b.csv.gz")]
    sums = "tf.stack([first := tft.sum(x), tft.sum(x + first)]) + 0 * x[:, None]"
    function = write(returning(f"{{'x': (x := inputs['x']), 'sums': {sums}}}"), "fn.py")
    # A runner encodes a batch only to keep it for a later stage.
    held, encode = [], BatchCoder.encode
    monkeypatch.setattr(BatchCoder, "encode", lambda *given: held.append(1) or encode(*given))
    options = {"transform": {"file": str(function)}, "splits": {"train": 0.7, "valid": 0.3}}
    output = convert(inputs, unit_bytes=2000, workers=2, **options)
    xs = [record["x"][0] for record in records_of(output, "train")]
    assert 4000 < len(xs) < 4400
    assert records_of(output, "valid")[0]["sums"] == [sum(xs), sum(xs) * (1 + len(xs))]
    assert not held
