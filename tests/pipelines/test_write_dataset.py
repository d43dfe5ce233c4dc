"""The public transforms, in a user's own pipeline."""

import runpy
from dataclasses import replace

import apache_beam as beam
import pyarrow.compute as pc
import pytest
from apache_beam.testing.util import assert_that, equal_to

import recordmill
from tests.oracle import as_dict, manifest_of, payloads_of, records_of, rejects_of, shard_bytes


def run(spec, step, output, **options):
    with beam.Pipeline("FnApiRunner") as pipeline:
        batches = pipeline | recordmill.ReadInputs(spec) | recordmill.Validate(spec)
        batches | step | recordmill.WriteDataset(output, spec, **options)
    return output


def test_the_example(examples, convert, tmp_path):
    runpy.run_path(str(examples / "own_step/pipeline.py"))["main"](str(tmp_path / "out"))
    plain = records_of(convert(spec=examples / "ctr/spec.yaml"))
    expected = [r | {"app_count": [len(r["app_list"])]} for r in plain if r["app_list"]]
    assert records_of(tmp_path / "out") == expected
    assert manifest_of(tmp_path / "out")["dropped"] == {"no_apps": len(plain) - len(expected)}


def test_with_no_step_between_the_shards_are_those_of_convert(write, convert, tmp_path):
    path = write("n\n" + "".join(f"{n}\n" for n in range(50)))
    spec = recordmill.infer(path, splits="train=0.5,test=0.5", split_key="n", shuffle=True)
    same = beam.Map(lambda batch: batch)
    assert shard_bytes(run(spec, same, tmp_path / "out")) == shard_bytes(convert(spec=spec))
    with pytest.raises(recordmill.UsageError, match="overwrite"):
        run(spec, same, tmp_path / "out")


def test_a_step_can_reject_rows_but_not_lose_them(write, tmp_path):
    spec = recordmill.infer(write("n\n1\n2\n3\n"), max_rejects=1)
    rejecting = beam.Map(lambda batch: batch.reject(pc.equal(batch.rows["n"], 2), "n", "is even."))
    [reject] = rejects_of(run(spec, rejecting, tmp_path / "out"))
    assert (reject["line"], reject["reason"], reject["raw"]) == (3, "is even.", "2")
    losing = beam.Map(lambda batch: replace(batch, rows=batch.rows.slice(1)))
    with pytest.raises(recordmill.UsageError, match="Batch.drop"):
        run(spec, losing, tmp_path / "lost")
    for step in (lambda b: b.drop([True], "short"), lambda b: b.reject([True], "n", "is short.")):
        with pytest.raises(recordmill.UsageError, match="1 values for 3 rows"):
            run(spec, beam.Map(step), tmp_path / "lost")


def test_a_step_cannot_lose_a_whole_batch(write, tmp_path):
    spec = recordmill.infer([write("n\n1\n", "a.csv"), write("n\n2\n", "b.csv")], shard_by="file")
    losing = beam.Filter(lambda batch: batch.rows["n"][0].as_py() == 1)
    with pytest.raises(recordmill.DataError, match="lost or repeated rows"):
        run(spec, losing, tmp_path / "lost")


def test_encode_examples_feeds_the_stock_transform(write, tmp_path):
    spec = recordmill.infer(write("n\n1\nx\n3\n"), spec={"features": {"n": {"type": "int64"}}})
    with beam.Pipeline("FnApiRunner") as pipeline:
        encoded = (
            pipeline | recordmill.ReadInputs(spec) | recordmill.EncodeExamples(keep_rejects=True)
        )
        encoded.records | beam.io.WriteToTFRecord(str(tmp_path / "shard"), shard_name_template="")
        assert_that(encoded.rejects | beam.Map(lambda reject: reject.line), equal_to([3]))
    assert [as_dict(each) for each in payloads_of(tmp_path / "shard")] == [{"n": [1]}, {"n": [3]}]
    with (
        pytest.raises(recordmill.DataError, match="line 3"),
        beam.Pipeline("FnApiRunner") as strict,
    ):
        strict | recordmill.ReadInputs(spec) | recordmill.EncodeExamples()


def test_the_path_of_a_spec_is_not_a_spec(examples):
    with pytest.raises(recordmill.UsageError, match=r"recordmill.infer\(spec="):
        beam.Pipeline("FnApiRunner") | recordmill.ReadInputs(examples / "ctr/spec.yaml")
