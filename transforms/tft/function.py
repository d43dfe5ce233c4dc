"""A user's `preprocessing_fn`, and what it may return."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from recordmill.core.user_function import UserFunction
from recordmill.schemas.errors import UsageError, show
from recordmill.transforms.tft.tensors import DTYPES, Tensors


class PreprocessingFn(UserFunction):
    def __call__(self, inputs: Tensors) -> Tensors:
        outputs = self.function(dict(inputs))
        if not isinstance(outputs, Mapping) or not outputs:
            raise UsageError(
                f"{self.path}: {self.name} returned {outputs!r:.60}. "
                "Return a dict from feature names to tensors."
            )
        for name, tensor in outputs.items():
            if fault := output_fault(name, tensor):
                raise UsageError(f"{self.path}: the output {show(str(name))} {fault}")
        return dict(outputs)

    def explain(self, error: BaseException, features: Sequence[str]) -> str:
        hint = (
            "\nA list or an optional feature arrives as a RaggedTensor. Give it a default "
            "in the spec, or use to_tensor()."
        )
        return super().explain(error, features) + hint * ("Ragged" in str(error))


def output_fault(name: Any, tensor: Any) -> str | None:
    if not isinstance(name, str) or not name:
        return "needs a name that is text."
    if not isinstance(tensor, tf.Tensor | tf.RaggedTensor | tf.SparseTensor):
        return f"is {tensor!r:.60}, and not a tensor."
    if tensor.dtype not in DTYPES.values():
        return f"is {tensor.dtype.name}. A record holds int64, float32 and string: use tf.cast."
    if tensor.shape.rank is None:
        return "has an unknown shape. Give it one with tf.ensure_shape."
    if tensor.shape.rank == 0:
        return "is one value for the whole batch. Give each row its own, as with tf.fill."
    if not isinstance(tensor, tf.Tensor) and tensor.shape.rank != 2:
        return f"has the shape {tensor.shape}. A record holds one flat list: use merge_dims(1, -1)."
    return None
