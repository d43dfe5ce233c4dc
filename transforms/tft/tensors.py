"""Arrow columns to the tensors that a transform takes, and its outputs back to columns."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf
from tensorflow_metadata.proto.v0 import schema_pb2
from tfx_bsl.public.tfxio import TensorAdapterConfig

from recordmill.core.batch import Batch, without_faults
from recordmill.core.columns import ARROW_TYPES
from recordmill.core.ledger import Fault
from recordmill.core.ragged import Ragged, list_array
from recordmill.core.sharing import is_shared, spans_of, unshared
from recordmill.schemas.errors import UsageError, counted, show
from recordmill.schemas.feature import Feature, Features
from recordmill.schemas.layout import STORED_TYPES, Layout

DTYPES = {"int64": tf.int64, "float": tf.float32, "bytes": tf.string}
Tensors = dict[str, Any]


def shape_of(feature: Feature) -> list[int] | None:
    """The shape that the spec guarantees in every row, if it guarantees one."""
    if not feature.required and feature.default is None:
        return None
    if feature.shape or not feature.is_list:
        return feature.shape or []
    if feature.columns:
        return [len(feature.columns)]
    length = feature.max_length
    return [length] if length and length == feature.min_length and feature.default is None else None


def raw_schema(features: Features) -> schema_pb2.Schema:
    """What a transform takes: a dense tensor for a feature with a shape, else a ragged one."""
    schema = schema_pb2.Schema()
    kinds = {stored: kind for kind, stored in STORED_TYPES.items()}
    for name, feature in features.items():
        entry = schema.feature.add(name=name, type=kinds[feature.stored_type])
        tensor = schema.tensor_representation_group[""].tensor_representation[name]
        if (shape := shape_of(feature)) is None:
            tensor.ragged_tensor.feature_path.step.append(name)
            tensor.ragged_tensor.row_partition_dtype = tensor.INT64
            continue
        entry.presence.min_fraction = 1
        entry.shape.CopyFrom(schema_pb2.FixedShape(dim=[{"size": size} for size in shape]))
        tensor.dense_tensor.column_name = name
        tensor.dense_tensor.shape.CopyFrom(entry.shape)
    return schema


def adapter_config(schema: schema_pb2.Schema, inputs: Sequence[Layout]) -> TensorAdapterConfig:
    tensors = schema.tensor_representation_group[""].tensor_representation
    return TensorAdapterConfig(
        pa.schema([(each.name, pa.large_list(ARROW_TYPES[each.type])) for each in inputs]),
        {each.name: tensors[each.name] for each in inputs},
    )


def as_lists(rows: pa.RecordBatch, inputs: Sequence[Layout]) -> pa.RecordBatch:
    return pa.RecordBatch.from_pydict({each.name: plain_lists(rows[each.name]) for each in inputs})


def plain_lists(column: pa.Array) -> pa.Array:
    """tf.Transform wants lists whose values are no slice, and hold nothing that no row uses."""
    column = unshared(column)
    values = column.flatten() if pa.types.is_large_list(column.type) else column.drop_null()
    offsets = np.concatenate([[0], lengths_of(column).cumsum()])
    return list_array(pa.concat_arrays([values]) if values.offset else values, offsets)


def lengths_of(column: pa.Array) -> np.ndarray:
    if is_shared(column):
        starts, stops, _ = spans_of(column)
        return stops - starts
    lists = Ragged.of(column)
    return np.diff(lists.offsets) * lists.present


def fitting(batch: Batch, inputs: Sequence[Layout]) -> Batch:
    """Reject rows that lack a shape which the data had when the transform was analyzed."""

    def faults() -> Iterator[Fault]:
        for each in inputs:
            if each.shape is not None:
                yield length_fault(each, lengths_of(batch.rows[each.name]))

    return without_faults(batch, faults())


def length_fault(layout: Layout, lengths: np.ndarray) -> Fault:
    def reason(row: int) -> str:
        found = counted(lengths[row], "value") if lengths[row] else "no value"
        return f"has {found}, and the saved transform takes {layout.size}."

    return Fault(np.flatnonzero(lengths != layout.size), layout.name, reason)


def as_columns(outputs: Tensors, rows: int) -> pa.RecordBatch:
    columns = {name: as_column(name, tensor) for name, tensor in sorted(outputs.items())}
    for name, column in columns.items():
        if len(column) != rows:
            raise UsageError(
                f"the transform's output {show(name)} has {counted(len(column), 'row')} for a "
                f"batch of {rows:,}. A transform can neither drop nor add rows."
            )
    return pa.RecordBatch.from_pydict(columns)


def as_column(name: str, tensor: Any) -> pa.Array:
    """A dense tensor's rows are flattened. An empty row of another kind is a missing value."""
    if isinstance(tensor, tf.SparseTensor):
        try:
            tensor = tf.RaggedTensor.from_sparse(tensor)
        except tf.errors.InvalidArgumentError:
            raise UsageError(
                f"the transform's output {show(name)} is a SparseTensor with gaps, whose indices "
                "would be lost. Make it dense, or use tft.sparse_tensor_left_align."
            ) from None
    if isinstance(tensor, tf.RaggedTensor):
        offsets = tensor.row_splits.numpy().astype(np.int64)
        return list_array(as_values(tensor.values), offsets, np.diff(offsets) > 0)
    if tensor.shape.rank == 1:
        return as_values(tensor)
    width = tensor.shape[1:].num_elements()
    return list_array(as_values(tensor), np.arange(tensor.shape[0] + 1) * width)


def as_values(tensor: tf.Tensor) -> pa.Array:
    kind = pa.large_binary() if tensor.dtype == tf.string else None
    return pa.array(tensor.numpy().ravel(), kind)
