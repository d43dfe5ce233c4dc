import gc
import random

import pytest

from recordmill import DataError, UsageError
from recordmill.core.batch import SPLIT_KEY, join_batches
from recordmill.records.encode import encode
from recordmill.sources.tfrecord.declared import FeatureReader
from tests.oracle import as_dict, manifest_of, payloads_of, records_of
from tests.reading import read_all
from tests.tf_records import example, random_example, without_gaps, write_records


def read_path(path, unit_bytes=None, **keys):
    """What was found, and all rows as one batch that has not been validated."""
    found = read_all(path, keys, unit_bytes, validates=False, format="tfrecord")
    return found, join_batches(found.batches)


@pytest.fixture
def read(tmp_path):
    return lambda payloads, **keys: read_path(write_records(tmp_path / "in", payloads), **keys)


def rewritten(found, batch):
    records = encode(
        batch.rows, {name for name, own in found.spec.features.items() if own.sequence}
    )
    return [as_dict(payload) for payload in records.payloads()]


@pytest.mark.parametrize("compression", ["", "GZIP"])
@pytest.mark.parametrize("unit_bytes", [700, 1 << 20])
def test_no_value_is_changed_or_lost(tmp_path, compression, unit_bytes):
    seeded = random.Random(3)
    payloads = [random_example(seeded) for _ in range(60)]
    found, batch = read_path(write_records(tmp_path / "in", payloads, compression), unit_bytes)
    assert rewritten(found, batch) == [without_gaps(as_dict(each)) for each in payloads]
    assert (batch.ledger.rows_read, batch.ledger.rejects) == (60, ())
    assert batch.ledger.bytes_read == (tmp_path / "in").stat().st_size


@pytest.mark.parametrize("name", ["penguins_train.gz", "taxi_eval.gz", "taxi_sequence.gz"])
def test_files_written_by_others(shared_data, name):
    path = shared_data / "tfrecord" / name
    expected = [without_gaps(as_dict(each)) for each in payloads_of(path)]
    assert rewritten(*read_path(path)) == expected


def test_inference_holds_for_the_whole_input(read):
    usual = {"one": [1], "late list": [1.0], "empty": [b"a"], "gap": [1], "never": None, "no": [1]}
    last = usual | {"late list": [1.0, 2.0], "empty": bytes, "gap": None}
    steps = {"single": [[1], [2]], "wide": [[b"a"]]}
    payloads = [example(usual, steps)] * 20 + [example(last, steps | {"wide": [[b"a", b"b"]]})]
    found, _ = read(payloads, unit_bytes=500, exclude=["no"])
    assert found.features == {
        "one": {"type": "int64"},
        "late list": {"type": "float", "repeated": True},
        "empty": {"type": "bytes", "repeated": True},
        "gap": {"type": "int64", "required": False},
        "never": {"type": "bytes", "required": False},
        "single": {"type": "int64", "sequence": True},
        "wide": {"type": "bytes", "sequence": True, "repeated": True},
    }


def test_the_rarer_type_is_a_reject_that_names_its_record_in_a_cut_file(read):
    sound = example({"a": [1]})
    found, batch = read([sound] * 40 + [example({"a": [1.0]}), sound], unit_bytes=100)
    (reject,) = batch.ledger.rejects
    assert "1 float, 41 int64" in found.warnings[0]
    assert (len(batch), reject.line, reject.field) == (41, 41, "a")
    assert "stored as float, not as int64" in reject.reason
    assert f"offset {40 * (len(sound) + 16)}." in reject.reason


@pytest.mark.parametrize("at", [3, 20], ids=["length", "payload"])
def test_damage_in_a_cut_file_names_its_record(tmp_path, at):
    sound = example({"a": [1]})
    path, start = tmp_path / "in", 30 * (len(sound) + 16)
    write_records(path, [sound] * 50)
    content = bytearray(path.read_bytes())
    content[start + at] ^= 1
    path.write_bytes(content)
    with pytest.raises(DataError, match=f"record 31, offset {start}: .* checksum"):
        read_path(path, unit_bytes=100)


def context(values):
    return example({"a": values})


def steps(*values):
    return example({}, {"a": values})


@pytest.mark.parametrize(
    ("feature", "payload", "expected"),
    [
        ({"type": "int64"}, context(None), None),
        ({"type": "bytes"}, context([b""]), b""),
        ({"type": "bytes"}, context([b"\xff"]), b"\xff"),
        ({"type": "int64", "missing": ["-1"]}, context([-1]), None),
        ({"type": "int64", "repeated": True}, context(int), []),
        ({"type": "int64", "repeated": True}, steps([1], [2]), [1, 2]),
        ({"type": "int64", "sequence": True}, context([1, 2]), [1, 2]),
        ({"type": "int64", "sequence": True}, steps(), []),
        ({"type": "int64", "sequence": True, "repeated": True}, steps([1, 2], int), [[1, 2], []]),
        ({"type": "int64", "separator": ","}, context([b"1,2"]), [1, 2]),
        ({"type": "int64", "separator": ","}, context(None), None),
        ({"type": "bool"}, context([b"yes"]), 1),
        ({"type": "bool"}, context([0]), 0),
        ({"type": "bool", "repeated": True}, context([0, 1]), [0, 1]),
        ({"type": "timestamp"}, context([b"1970-01-02"]), 86400),
        ({"type": "timestamp"}, context([-5]), -5),
    ],
)
def test_declared_features(read, feature, payload, expected):
    _, batch = read([payload], features={"renamed": {**feature, "column": "a"}})
    assert batch.rows.to_pylist() == [{"renamed": expected}]


@pytest.mark.parametrize(
    ("feature", "payload", "reason"),
    [
        ({"type": "float"}, context([1]), "stored as int64, not as float"),
        ({"type": "int64"}, context([1, 2]), "it holds 2 values, not one"),
        ({"type": "int64"}, context(int), "it holds 0 values, not one"),
        ({"type": "int64"}, steps([1]), "declare sequence: true"),
        ({"type": "int64", "sequence": True}, steps([1], [2, 3]), "a step holds 2 values"),
        ({"type": "int64", "sequence": True}, steps([1], None), "a step holds 0 values"),
        ({"type": "int64", "sequence": True}, steps([1], [b"x"]), "stored as bytes"),
        ({"type": "int64", "sequence": True, "repeated": True}, context([1]), "not a feature list"),
        ({"type": "bool"}, context([2]), '"2"'),
        ({"type": "bool", "repeated": True}, context([1, -1]), "0 or 1"),
    ],
)
def test_a_wrong_kind_or_count_is_a_reject(read, feature, payload, reason):
    _, batch = read([b"", payload, b""], features={"a": feature})
    (reject,) = batch.ledger.rejects
    assert (len(batch), reject.line, reject.field) == (2, 2, "a")
    assert reason in reject.reason
    assert "offset 16." in reject.reason


def test_packed_features(read):
    payloads = [example({"a": [1], "b": [2]}), example({"b": [3]})]
    feature = {"type": "int64", "columns": ["b", "a"]}
    _, batch = read(payloads, features={"ids": feature | {"default": 0}})
    assert batch.rows["ids"].to_pylist() == [[2, 1], [3, 0]]
    _, batch = read(payloads, features={"ids": feature})
    assert [(reject.line, reject.field) for reject in batch.ledger.rejects] == [(2, "a")]


def test_a_split_key_of_any_kind_is_its_text(read):
    payloads = [
        example({"k": each, "a": [1]}) for each in ([2**62], [0.1], [2.0**40], [b"\xff"], None)
    ]
    keys = {"features": {"a": {"type": "int64"}}, "splits": "train=0.5,test=0.5", "split_key": "k"}
    _, batch = read(payloads, **keys)
    assert batch.rows[SPLIT_KEY].to_pylist() == [
        b"%d" % 2**62,
        b"0.1",
        b"%d" % 2**40,
        b"\xff",
        None,
    ]


def test_a_time_to_split_by_may_be_of_any_kind(read):
    payloads = [example({"t": each, "a": [1]}) for each in ([60], [120.0], [b"1970-01-02"])]
    split_by = {"column": "t", "cutoffs": {"test": 100}}
    _, batch = read(payloads, features={"a": {"type": "int64"}}, split_by=split_by)
    assert batch.rows[SPLIT_KEY].to_pylist() == [60, 120, 86400]


def test_a_name_in_both_sections_needs_a_spec(read):
    payloads = [example({"a": [1]}, {"a": [[2]]}), steps([3])]
    with pytest.raises(DataError, match="both a feature and a feature list"):
        read(payloads)
    features = {"a": {"type": "int64"}, "b": {"type": "int64", "column": "a", "sequence": True}}
    _, batch = read(payloads, features=features)
    assert batch.rows.to_pylist() == [{"a": 1, "b": [2]}, {"a": None, "b": [3]}]


def test_a_key_that_would_be_ignored_is_refused(read):
    with pytest.raises(UsageError, match="missing and format apply to a single value"):
        read([context([1])], features={"a": {"type": "int64", "repeated": True, "missing": ["1"]}})


def test_empty_files_and_side_files_are_passed_over(tmp_path):
    write_records(tmp_path / "data.tfrecord-00000-of-00002", [])
    write_records(tmp_path / "data.tfrecord-00001-of-00002", [context([1])])
    (tmp_path / "label.labels.txt").write_text("cat\n")
    _, batch = read_path(tmp_path)
    assert (len(batch), batch.ledger.skipped) == (1, {"empty_files": 1})


def test_a_misspelt_exclude_is_refused(read):
    with pytest.raises(UsageError, match='Did you mean "secret"'):
        read([example({"a": [1], "secret": [2]})], exclude=["secrte"])


def test_a_job_reads_a_large_file_in_parts_and_warns_of_what_a_schema_leaves_out(tmp_path, convert):
    payloads = [example({"a": [number], "b": [1]}) for number in range(40)]
    path = write_records(tmp_path / "in", [*payloads, example({"a": [0], "b": [b"x" * 900]})])
    (tmp_path / "schema").write_text('feature { name: "a" type: INT shape {} }')
    folder = convert(path, schema=str(tmp_path / "schema"), unit_bytes=300, statistics=False)
    assert records_of(folder) == [{"a": [number % 40]} for number in range(41)]
    assert manifest_of(folder)["warnings"] == ["not in the schema, and so left out: b."]


def test_no_records_is_an_error(read):
    with pytest.raises(DataError, match="holds no records"):
        read([])


def test_records_are_freed_without_the_collector(tmp_path):
    path = write_records(tmp_path / "a.tfrecord", [example({"a": [1]})])
    gc.collect()
    gc.disable()
    try:
        assert read_all(path).column("a") == [1]
        assert not [each for each in gc.get_objects() if type(each) is FeatureReader]
    finally:
        gc.enable()
