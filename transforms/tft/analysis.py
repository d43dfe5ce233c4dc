"""The Beam steps of tf.Transform. The first two give one element: the staged transform's folder."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import pyarrow as pa
import tensorflow as tf
import tensorflow_transform.beam as tft_beam
from apache_beam.utils.shared import Shared
from tensorflow_metadata.proto.v0 import schema_pb2

from recordmill.core.batch import Batch
from recordmill.schemas.errors import DataError, UsageError
from recordmill.schemas.layout import Layout, layouts_of
from recordmill.schemas.manifest import TRANSFORM
from recordmill.schemas.spec import Spec
from recordmill.storage import files
from recordmill.transforms.plumbing import each
from recordmill.transforms.tft import saved
from recordmill.transforms.tft.function import UserFunction
from recordmill.transforms.tft.tensors import adapter_config, as_lists, raw_schema
from recordmill.transforms.watch import Watch
from recordmill.transforms.workspace import Workspace


@dataclass
class AnalyzeTransform(beam.PTransform):
    """Analyze the training rows among the batches, and stage the graph."""

    spec: Spec
    workspace: Workspace

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        assert self.spec.transform and self.spec.transform.file
        path, schema = self.spec.transform.file, raw_schema(self.spec)
        function = UserFunction(
            path, self.spec.transform.function, files.read_named(path, "transform")
        )
        inputs, scratch = layouts_of(schema), self.workspace.path("analysis")
        refuse_unreadable(self.workspace.output or self.workspace.folder)
        rows = batches | "TrainingRows" >> each(training_rows, inputs, output=pa.RecordBatch)
        # With deep copies, an analysis that needs another's result reads the input once more.
        context = tft_beam.Context(f"{scratch}/temp", use_deep_copy_optimization=True)
        with context, function.blamed([layout.name for layout in inputs]):
            graph = (rows, adapter_config(schema, inputs)) | tft_beam.AnalyzeDataset(function)
            written = graph | tft_beam.WriteTransformFn(f"{scratch}/{TRANSFORM}")
        sizes = rows | "Sizes" >> each(lambda some: [len(some)], output=int)
        return written | "Stage" >> each(
            stage_analyzed,
            f"{scratch}/{TRANSFORM}",
            f"{self.workspace.dataset}/{TRANSFORM}",
            schema,
            beam.pvalue.AsIter(sizes),
            output=str,
        )


def refuse_unreadable(folder: str) -> None:
    """tf.Transform keeps its analysis there, and reads it back through TensorFlow."""
    scheme, is_remote, _ = folder.partition("://")
    if is_remote and scheme not in tf.io.gfile.get_registered_schemes():
        cause = f"cannot open {scheme}://. Write to a folder or to gs://"
    elif "[" in folder:
        cause = "reads [ in a path as a pattern. Write to a folder without one"
    else:
        return
    raise UsageError(
        f"{folder}: a transform cannot be analyzed here, since TensorFlow {cause}, "
        "or name a saved transform with reuse."
    )


def training_rows(batch: Batch, inputs: list[Layout]) -> Iterator[pa.RecordBatch]:
    if batch.split == "train" and len(batch):
        yield as_lists(batch.rows, inputs)


def stage_analyzed(
    _: Any, source: str, target: str, schema: schema_pb2.Schema, sizes: Iterable[int]
) -> Iterator[str]:
    if not any(sizes):
        raise DataError(
            "a transform is analyzed on the split named train, which has no valid rows here. "
            "Name one train, or name a saved transform with reuse."
        )
    saved.copy_folder(source, target)
    saved.write_schema(f"{target}/{saved.RAW_SCHEMA}", schema)
    saved.name_lists_as_written(f"{target}/{saved.WRITTEN_SCHEMA}")
    yield target


@dataclass
class ReuseTransform(beam.PTransform):
    """Stage a copy of an earlier dataset's transform, once the launcher has seen that it fits."""

    spec: Spec
    workspace: Workspace

    def expand(self, begin: Any) -> beam.PCollection:
        assert self.spec.transform and self.spec.transform.reuse
        named = self.spec.transform.reuse.rstrip("/")
        source = (
            f"{named}/{TRANSFORM}"
            if files.info(f"{named}/{TRANSFORM}/{saved.RAW_SCHEMA}")
            else named
        )
        if not files.info(f"{source}/{saved.RAW_SCHEMA}"):
            raise UsageError(
                f"{named} holds no saved transform (reuse). Name the transform folder of a dataset "
                "that recordmill wrote. A path in a spec is relative to the spec."
            )
        saved.SavedTransform(source, raw_schema(self.spec))
        target = f"{self.workspace.dataset}/{TRANSFORM}"
        return begin | beam.Impulse() | "Stage" >> each(stage_copy, source, target, output=str)


def stage_copy(_: Any, source: str, target: str) -> Iterator[str]:
    saved.copy_folder(source, target)
    yield target


@dataclass
class ApplyTransform(beam.PTransform):
    """Replace each batch's columns by the transform's outputs, row for row."""

    spec: Spec
    folder: beam.PCollection
    watch: Watch

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        apply = Apply(raw_schema(self.spec), self.watch)
        folder = beam.pvalue.AsSingleton(self.folder)
        return batches | "Apply" >> beam.ParDo(apply, folder).with_output_types(Batch)


class Apply(beam.DoFn):
    def __init__(self, offered: schema_pb2.Schema, watch: Watch) -> None:
        self.offered, self.watch, self.shared = offered, watch, Shared()
        self.transform: saved.SavedTransform | None = None

    def process(self, batch: Batch, folder: str) -> Iterator[Batch]:
        with self.watch.guard():
            # The threads of one process share one loaded graph.
            transform = self.transform or self.shared.acquire(
                lambda: saved.SavedTransform(folder, self.offered)
            )
            self.transform, batch = transform, transform.apply(batch)
        yield batch
