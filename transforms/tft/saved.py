"""A saved transform: the files of its folder, and applying it to a batch."""

import re
import tempfile
from dataclasses import replace

import pyarrow as pa
import tensorflow as tf
from tensorflow_metadata.proto.v0 import schema_pb2
from tensorflow_transform import TFTransformOutput
from tfx_bsl.public.tfxio import TensorAdapter

from recordmill.compat.tft import SavedModelLoader
from recordmill.core.batch import Batch
from recordmill.schemas.errors import DataError, UsageError, show
from recordmill.schemas.layout import layouts_of, parse_schema
from recordmill.storage import files
from recordmill.storage.checksums import Content, write_files
from recordmill.transforms.tft import tensors

GRAPH = TFTransformOutput.TRANSFORM_FN_DIR
RAW_SCHEMA = f"{TFTransformOutput.RAW_METADATA_DIR}/schema.pbtxt"
WRITTEN_SCHEMA = f"{TFTransformOutput.TRANSFORMED_METADATA_DIR}/schema.pbtxt"
ASSET_MAP = f"{TFTransformOutput.TRANSFORMED_METADATA_DIR}/{TFTransformOutput.ASSET_MAP}"
RAGGED_SUFFIX = "$ragged_values"


def read_schema(path: str) -> schema_pb2.Schema:
    return parse_schema(files.read(path), path)


def read_folder(folder: str) -> dict[str, Content]:
    """Each file by its relative path. It is read when its content is gone through."""
    return {name: map(files.read, [f"{folder}/{name}"]) for name in files.sizes_below(folder)}


def with_lists_as_written(schema: schema_pb2.Schema) -> schema_pb2.Schema:
    """tf.Transform expects a ragged output `x` in records as `x$ragged_values`. Ours have `x`."""
    for feature in schema.feature:
        feature.name = feature.name.removesuffix(RAGGED_SUFFIX)
    for group in schema.tensor_representation_group.values():
        for name, tensor in group.tensor_representation.items():
            if tensor.HasField("ragged_tensor"):
                tensor.ragged_tensor.feature_path.step[:] = [name]
    return schema


class SavedTransform:
    """The graph in `folder`, made ready for batches that have the features of `offered`."""

    def __init__(self, folder: str, offered: schema_pb2.Schema) -> None:
        schema, at_hand = read_schema(f"{folder}/{RAW_SCHEMA}"), layouts_of(offered)
        types = {each.name: each.type for each in at_hand}
        self.inputs = [each for each in layouts_of(schema) if each.name in types]
        for each in self.inputs:
            if each.type != types[each.name]:
                raise UsageError(
                    f"{folder} takes {show(each.name)} as {each.type}, and here it is "
                    f"{types[each.name]}. Declare it with type: {each.type}."
                )
        # TensorFlow cannot open every store, and it may read assets for as long as it runs.
        self.copy = tempfile.TemporaryDirectory(prefix="recordmill-")
        write_files(self.copy.name, read_folder(f"{folder}/{GRAPH}"))
        try:
            self.graph = SavedModelLoader(self.copy.name)
        except (OSError, ValueError, RuntimeError, tf.errors.OpError) as error:
            raise DataError(f"{folder} is damaged ({cause_in(str(error))})") from None
        try:
            self.graph.finalize([each.name for each in self.inputs], self.graph.structured_outputs)
        except ValueError:
            absent = ", ".join(show(each.name) for each in schema.feature if each.name not in types)
            raise UsageError(
                f"{folder} needs features that are not here, among: {absent}. Declare them, with "
                "a default where the input has none."
            ) from None
        self.adapter = TensorAdapter(tensors.adapter_config(schema, self.inputs))

    def apply(self, batch: Batch) -> Batch:
        batch = tensors.fitting(batch, self.inputs)
        if not len(batch):
            return batch
        return replace(batch, rows=tensors.as_columns(self.run(batch), len(batch)))

    def run(self, batch: Batch) -> tensors.Tensors:
        try:
            return self.outputs_for(batch.rows)
        except tf.errors.OpError as error:
            raise self.failure(batch, error) from None

    def outputs_for(self, rows: pa.RecordBatch) -> tensors.Tensors:
        inputs = self.adapter.ToBatchTensors(tensors.as_lists(rows, self.inputs))
        return self.graph.apply_transform_model(inputs)

    def failure(self, batch: Batch, error: tf.errors.OpError) -> DataError:
        """Find the first row that fails, by halving."""
        sound, failing = 0, len(batch)
        while failing - sound > 1:
            middle = (sound + failing) // 2
            try:
                self.outputs_for(batch.rows[sound:middle])
                sound = middle
            except tf.errors.OpError as narrower:
                failing, error = middle, narrower
        reason = f"the transform failed: {cause_in(error.message)}"
        return DataError(
            f"{next(batch.origin.rejects([(sound, None, reason)]))}\n"
            "Nothing was written. Make the function take such values, or reject them in features."
        )


def cause_in(message: str) -> str:
    """The message of a TensorFlow error, without the stack and the nodes' names around it."""
    own = re.sub(r"\s*\[\[.*|\s*\[Op:.*", "", message, flags=re.DOTALL)
    return own.strip().rpartition("\n")[2].strip()[:500]
