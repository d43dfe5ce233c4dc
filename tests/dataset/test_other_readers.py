"""recordmill's output, read by programs that know nothing of recordmill."""

import json
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest
import tensorflow as tf

from recordmill.dataset.tfds import tfds_files
from tests.oracle import as_dict, payloads_of
from tests.tf_records import converted, example, expected_rows, table_row

COUNT = 30


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    payloads = [example(table_row(n) | {"a/b": [n]}) for n in range(COUNT)]
    folder = tmp_path_factory.mktemp("table")
    return converted(folder, payloads, num_shards=2, splits="train=0.6,test=0.4")


@pytest.fixture(scope="module")
def expected():
    return [row | {"a/b": [n]} for n, row in enumerate(expected_rows(COUNT))]


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])


def as_lists(tensors):
    return {name: tf.reshape(tensor, [-1]).numpy().tolist() for name, tensor in tensors.items()}


def test_plain_tf_data(table, expected):
    paths = tf.data.Dataset.list_files(f"{table.path}/*/part-*")
    records = tf.data.TFRecordDataset(paths)
    parsed = (tf.io.parse_single_example(record, table.feature_spec()) for record in records)
    assert by_id(map(as_lists, parsed)) == expected
    with_default = {"age": tf.io.FixedLenFeature([], tf.int64, default_value=-1)}
    ages = tf.io.parse_example(list(records), with_default)["age"].numpy().tolist()
    assert ages.count(-1) == COUNT // 3


def test_tensorflow_datasets(table, expected, monkeypatch):
    import tensorflow_datasets as tfds

    monkeypatch.setattr("tensorflow_datasets.core.utils.gcs_utils._is_gcs_disabled", True)
    builder = tfds.builder_from_directory(table.path)
    counts = {name: split.num_examples for name, split in builder.info.splits.items()}
    assert counts == {split: table.count(split) for split in table.splits}
    assert by_id(map(as_lists, builder.as_dataset(split="train+test"))) == expected
    assert len(list(builder.as_dataset(split="train[2:7]"))) == 5


def test_no_description_where_tensorflow_datasets_would_fail(table):
    manifest, train = table.manifest, table.manifest.splits["train"]

    def renamed(name, file=None):
        shards = [
            shard.model_copy(update={"path": f"{name}/{file or Path(shard.path).name}"})
            for shard in train.shards
        ]
        return {"splits": {name: train.model_copy(update={"shards": shards})}}

    def describe(change):
        return sorted(tfds_files(manifest.model_copy(update=change), table.schema))

    assert describe(renamed("held-out")) == ["dataset_info.json", "features.json"]
    for change in [
        {"compression": "gzip"},
        {"record_type": "sequence_example"},
        renamed("v1.2"),
        renamed("all"),
        renamed("train", "day1.csv.tfrecord"),
    ]:
        assert describe(change) == []


def test_tfxio(table, expected, tmp_path):
    tfxio = pytest.importorskip("tfx_bsl.public.tfxio")
    source = tfxio.TFExampleRecord(
        f"{table.path}/*/part-*", schema=table.schema, telemetry_descriptors=["test"]
    )
    batch = read_with_beam(source, tmp_path)
    rows = [{name: values or [] for name, values in row.items()} for row in batch.to_pylist()]
    assert by_id(rows) == expected
    tensors = source.TensorAdapter().ToBatchTensors(batch)
    assert (tensors["id"].shape, tensors["pair"].shape) == ((COUNT,), (COUNT, 2))


def test_tfxio_with_feature_lists(tmp_path):
    tfxio = pytest.importorskip("tfx_bsl.public.tfxio")
    steps = {"token": [[1], [2]], "wide": [[0.5, 1.5], [2.5]]}
    dataset = converted(tmp_path, [example({"class": [1]}, steps)], compression="gzip")
    source = tfxio.TFSequenceExampleRecord(
        f"{dataset.path}/train/*", schema=dataset.schema, telemetry_descriptors=["test"]
    )
    batch = read_with_beam(source, tmp_path)
    assert batch.to_pylist() == [{"class": [1], "##SEQUENCE##": steps}]
    tensors = source.TensorAdapter().ToBatchTensors(batch)
    assert tensors["##SEQUENCE##.wide"].to_list() == [steps["wide"]]


def read_with_beam(source, folder):
    import apache_beam as beam

    def save(batch):
        (folder / f"{hash(batch.serialize().to_pybytes())}.arrow").write_bytes(batch.serialize())

    with beam.Pipeline("FnApiRunner") as pipeline:
        _ = pipeline | source.BeamSource(batch_size=COUNT) | beam.Map(save)
    saved = [pa.py_buffer(path.read_bytes()) for path in folder.glob("*.arrow")]
    return pa.concat_batches(
        [pa.ipc.read_record_batch(each, source.ArrowSchema()) for each in saved]
    )


# This package registers protos under TensorFlow's names, so it gets a process of its own.
TFRECORD_SCRIPT = """
import json, sys
from tfrecord.reader import tfrecord_loader
from tfrecord.tools.tfrecord2idx import create_index

shard, index, own_index = sys.argv[1:]
create_index(shard, own_index)
parts = [tfrecord_loader(shard, index, {"a/b": "int"}, shard=(part, 3)) for part in range(3)]
print(json.dumps([[int(record["a/b"][0]) for record in part] for part in parts]))
"""


def test_the_tfrecord_package_divides_a_shard_by_our_index(table, tmp_path):
    shard = table.manifest.splits["train"].shards[1]
    paths = [Path(table.path, shard.path), Path(table.path, shard.index_path), tmp_path / "own"]
    parts = json.loads(subprocess.check_output([sys.executable, "-c", TFRECORD_SCRIPT, *paths]))
    assert all(parts)
    assert sum(parts, []) == [as_dict(payload)["a/b"][0] for payload in payloads_of(paths[0])]
    assert paths[1].read_bytes() == paths[2].read_bytes()
