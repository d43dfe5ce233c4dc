"""A user's `preprocessing_fn`, which travels to the workers as its source."""

import linecache
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import tensorflow as tf

from recordmill.schemas.errors import RecordmillError, UsageError, show, suggest
from recordmill.transforms.tft.tensors import DTYPES, Tensors


class UserFunction:
    def __init__(self, path: str, name: str, source: bytes) -> None:
        self.path, self.name, self.source = path, name, source

    def __reduce__(self) -> tuple[Any, ...]:
        return UserFunction, (self.path, self.name, self.source)

    @cached_property
    def function(self) -> Any:
        module: dict[str, Any] = {"__name__": "__transform__", "__file__": self.path}
        # AutoGraph reads the source of a `tf.function`, and a worker has no such file.
        lines = self.source.decode("utf-8-sig", "replace").splitlines(keepends=True)
        linecache.cache[self.path] = (len(self.source), None, lines, self.path)
        exec(compile(self.source, self.path, "exec", dont_inherit=True), module)
        if not callable(module.get(self.name)):
            hint = suggest(self.name, module) or " Define it, or name another with function:"
            raise UsageError(f"{self.path} has no function {show(self.name)}.{hint}")
        return module[self.name]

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

    @contextmanager
    def blamed(self, features: list[str]) -> Iterator[None]:
        """Around loading and tracing: name the line of the user's file at which either failed."""
        try:
            yield
        except (RecordmillError, OSError):
            raise
        except Exception as error:
            frames = traceback.walk_tb(error.__traceback__)
            lines = [line for frame, line in frames if frame.f_code.co_filename == self.path]
            if isinstance(error, SyntaxError) and error.lineno:
                lines.append(error.lineno)
            place = f"{self.path}, line {lines[-1]}" if lines else self.path
            raise UsageError(f"{place}: {explain(error, features)}") from None


def explain(error: Exception, features: list[str]) -> str:
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    cause = f"{type(error).__name__}: {text.strip():.600}"
    if isinstance(error, KeyError) and error.args and str(error.args[0]) not in features:
        known = f" The inputs are: {', '.join(features):.600}."
        return f"{cause}.{suggest(str(error.args[0]), features) or known}"
    if isinstance(error, ModuleNotFoundError):
        return f"{cause}. The file travels alone, so it can import only installed packages."
    if "Ragged" in text:
        return (
            f"{cause}\nA list or an optional feature arrives as a RaggedTensor. Give it a default "
            "in the spec, or use to_tensor()."
        )
    return cause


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
