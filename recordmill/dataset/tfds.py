"""The two files from which `tfds.builder_from_directory` reads a dataset."""

import json
import re
from typing import Any

from tensorflow_metadata.proto.v0 import schema_pb2

from recordmill.schemas.layout import Layout, layouts_of
from recordmill.schemas.manifest import Manifest

TEMPLATE = "{SPLIT}/part-{SHARD_X_OF_Y}.{FILEFORMAT}"
DTYPES = {"int64": "int64", "float": "float32", "bytes": "string"}
MOST_INDENTED = 1024  # features, since indenting is ten times slower
CLASSES = "tensorflow_datasets.core.features"


def tfds_files(manifest: Manifest, schema: schema_pb2.Schema) -> dict[str, bytes]:
    """The files by name, or none for a dataset that TensorFlow Datasets would not read right."""
    if not is_readable(manifest):
        return {}
    splits = [
        {
            "name": name,
            "numBytes": str(sum(shard.bytes for shard in split.shards)),
            "shardLengths": [str(shard.records) for shard in split.shards],
            "filepathTemplate": TEMPLATE,
        }
        for name, split in manifest.splits.items()
    ]
    info = {"name": "recordmill", "version": "1.0.0", "fileFormat": "tfrecord", "splits": splits}
    features = {
        "pythonClassName": f"{CLASSES}.features_dict.FeaturesDict",
        "featuresDict": {"features": {each.name: tensor(each) for each in layouts_of(schema)}},
    }
    contents = {"dataset_info.json": info, "features.json": features}
    indent = 1 if len(schema.feature) <= MOST_INDENTED else None
    return {
        name: json.dumps(data, indent=indent).encode() + b"\n" for name, data in contents.items()
    }


def is_readable(manifest: Manifest) -> bool:
    """It cannot read gzip, takes SequenceExamples for empty, and finds shards by their numbers."""
    if manifest.compression != "none" or manifest.record_type != "example":
        return False
    return all(
        re.fullmatch(r"[\w-]*[^\W_][\w-]*", name)
        and name != "all"  # its word for every split
        and shard.path == f"{name}/part-{number:05d}-of-{len(split.shards):05d}.tfrecord"
        for name, split in manifest.splits.items()
        for number, shard in enumerate(split.shards)
    )


def tensor(layout: Layout) -> dict[str, Any]:
    # An optional value is a list of none or one. Its own `optional` would fill gaps with a number.
    dimensions = [-1] if layout.shape is None else layout.shape
    return {
        "pythonClassName": f"{CLASSES}.tensor_feature.Tensor",
        "tensor": {
            "shape": {"dimensions": [str(size) for size in dimensions]},
            "dtype": DTYPES[layout.type],
            "encoding": "none",
        },
    }
