"""Reads what recordmill wrote with TensorFlow's own reader and protos, checksums included."""

import json
from pathlib import Path


def manifest_of(folder):
    return json.loads((Path(folder) / "manifest.json").read_text())


def shard_paths(folder, split="train"):
    shards = manifest_of(folder)["splits"][split]["shards"]
    return [Path(folder) / shard["path"] for shard in shards]


def shard_bytes(folder):
    """Every shard's content, by its relative path."""
    splits = manifest_of(folder)["splits"].values()
    paths = [shard["path"] for split in splits for shard in split["shards"]]
    return {path: (Path(folder) / path).read_bytes() for path in paths}


def rejects_of(folder):
    files = sorted((Path(folder) / "rejects").glob("*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]


def payloads_of(path):
    import tensorflow as tf

    compression = "GZIP" if str(path).endswith(".gz") else ""
    return list(tf.compat.v1.io.tf_record_iterator(str(path), tf.io.TFRecordOptions(compression)))


def values_of(feature):
    kind = feature.WhichOneof("kind")
    return list(getattr(feature, kind).value) if kind else None


def as_dict(payload):
    """An Example as {name: values}. A feature list gives a list of values for each step."""
    import tensorflow as tf

    # An Example is, on the wire, a SequenceExample with nothing but context.
    record = tf.train.SequenceExample.FromString(payload)
    return {name: values_of(feature) for name, feature in record.context.feature.items()} | {
        name: [values_of(step) for step in steps.feature]
        for name, steps in record.feature_lists.feature_list.items()
    }


def records_of(folder, split="train"):
    return [as_dict(each) for path in shard_paths(folder, split) for each in payloads_of(path)]


def columns_of(folder, split="train"):
    """Each feature's values in each record, or None where a record lacks it."""
    records = records_of(folder, split)
    names = sorted({name for record in records for name in record})
    return {name: [record.get(name) for record in records] for name in names}


def singles_of(folder, name, split="train"):
    return [values and values[0] for values in columns_of(folder, split)[name]]
