"""A record that readers would refuse is a reject, however it came about."""

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from apache_beam.testing.util import assert_that, equal_to

import recordmill
from recordmill import DataError
from tests.commands import command, verify
from tests.oracle import payloads_of, records_of, rejects_of, shard_paths
from tests.sizes import records_of_at_most
from tests.sources.images import pictures

TABLE = "n,text\n1,a\n2," + "b" * 300 + "\n3,c\n"
SEQUENCE = {"type": "int64", "sequence": True, "repeated": True}
SWELL = """
def change(batch):
    sizes = [400 if n == 2 else 1 for n in batch.rows["{}"].to_pylist()]
    return batch.with_column("big", [[1] * size for size in sizes])
"""


def test_a_parquet_value_of_257_mib(convert, tmp_path):
    table = pa.table({"n": [1, 2, 3], "blob": [b"a", b"b" * (257 << 20), b"c"]})
    pq.write_table(table, path := tmp_path / "a.parquet", use_dictionary=False)
    spec = {"features": {"n": {"type": "int64"}, "blob": {"type": "bytes"}}}
    folder = convert(path, spec, max_rejects=1)
    assert [record["blob"] for record in records_of(folder)] == [[b"a"], [b"c"]]
    [reject] = rejects_of(folder)
    assert (reject["line"], reject["field"], len(reject["raw"])) == (2, "blob", 64 << 10)
    assert "more than 256 MiB" in reject["reason"]
    assert (verify(folder).rows_used, verify(folder).rejected) == (2, 1)


def test_the_limit_is_that_of_the_payload(write, convert):
    size = max(map(len, payloads_of(shard_paths(convert(write(TABLE)))[0])))
    with records_of_at_most(size):
        assert len(records_of(convert(write(TABLE)))) == 3
    with records_of_at_most(size - 1):
        with pytest.raises(DataError, match=f"line 3, column text: .* take {size} bytes"):
            convert(write(TABLE))
        with pytest.raises(DataError, match="line 3, column text"):
            command("validate", write(TABLE))


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_value_that_a_step_made(shuffle, write, convert):
    steps = [{"python": f"{write(SWELL.format('n'), 'own.py')}:change"}]
    with records_of_at_most(200):
        folder = convert(write("n\n1\n2\n3\n"), steps=steps, max_rejects=1, shuffle=shuffle)
    assert sorted(record["n"] for record in records_of(folder)) == [[1], [3]]
    assert [(each["line"], each["field"]) for each in rejects_of(folder)] == [(3, "big")]
    counts = [(step.name, step.rows_in, step.rows_out) for step in verify(folder).steps]
    assert counts == [("python", 3, 3), ("encode", 3, 2)]


def test_a_sequence_example(write, convert):
    path = write("".join(f'{{"n": {n}, "ids": {[[1] * 3] * n}}}\n' for n in (1, 50, 2)), "a.jsonl")
    spec = {"features": {"n": {"type": "int64"}, "ids": SEQUENCE}}
    with records_of_at_most(200):
        folder = convert(path, spec, max_rejects=1)
    assert [(each["line"], each["field"]) for each in rejects_of(folder)] == [(2, "ids")]
    assert [len(each) < 200 for each in payloads_of(shard_paths(folder)[0])] == [True, True]
    assert verify(folder).record_type == "sequence_example"


def test_a_libsvm_row(write, convert):
    long_row = " ".join(f"{index}:1" for index in range(1, 60))
    with records_of_at_most(200):
        folder = convert(write(f"0 1:1\n1 {long_row}\n0 2:1\n", "a.libsvm"), max_rejects=1)
    assert (len(records_of(folder)), [each["line"] for each in rejects_of(folder)]) == (2, [2])


def test_a_window_is_no_input_row(write, convert):
    windows = {"layout": "long", "history": 2, "time": "t", "step": 1, "values": ["v"]}
    steps = [{"python": f"{write(SWELL.format('offset'), 'own.py')}:change"}]
    path = write("t,v\n" + "".join(f"{n},{n}\n" for n in range(6)))
    with records_of_at_most(200):
        folder = convert(path, windows=windows, steps=steps, max_rejects="20%")
    assert [record["offset"] for record in records_of(folder)] == [[0], [1], [3], [4]]
    assert (verify(folder).rejected, [each["line"] for each in rejects_of(folder)]) == (0, [4])


def test_an_image_that_fits_only_without_its_other_features(convert, tmp_path):
    large = pictures.photo()
    small = {f"{n}.jpg": pictures.picture(n) for n in range(3)}
    root = pictures.write(tmp_path / "in", small | {"large.jpg": large})
    with records_of_at_most(len(large)):
        folder = convert(root, max_rejects=1, valid_count=2)
    assert [each["file"] for each in rejects_of(folder)] == [str(root / "large.jpg")]
    counts = {name: split.records for name, split in verify(folder).splits.items()}
    assert counts == {"train": 1, "valid": 2}


def test_encode_examples(write):
    spec = recordmill.infer(write(TABLE))
    with records_of_at_most(200), beam.Pipeline("FnApiRunner") as pipeline:
        batches = pipeline | recordmill.ReadInputs(spec)
        encoded = batches | recordmill.EncodeExamples(keep_rejects=True)
        assert_that(encoded.rejects | beam.Map(lambda reject: reject.line), equal_to([3]))
