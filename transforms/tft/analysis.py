"""The two ways to stage a transform. Each gives one `Staged`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import pyarrow as pa
import tensorflow as tf
import tensorflow_transform.beam as tft_beam
from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2

from recordmill.core.batch import Batch
from recordmill.core.step import RowStep
from recordmill.schemas.errors import DataError, UsageError
from recordmill.schemas.feature import Features
from recordmill.schemas.layout import Layout, layouts_of
from recordmill.schemas.manifest import TRANSFORM
from recordmill.schemas.preprocessing import Preprocessing
from recordmill.storage import files
from recordmill.storage.checksums import Content, check_meanings, manifest_in, write_files
from recordmill.transforms.plumbing import flat_map
from recordmill.transforms.tft import saved
from recordmill.transforms.tft.function import PreprocessingFn
from recordmill.transforms.tft.tensors import adapter_config, as_lists, fitting, raw_schema
from recordmill.transforms.workspace import Staged, Workspace


@dataclass
class AnalyzeTransform(beam.PTransform):
    """Analyze batches of training rows, and stage the graph."""

    options: Preprocessing
    features: Features
    workspace: Workspace

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        assert self.options.file
        path, schema = self.options.file, raw_schema(self.features)
        function = PreprocessingFn(path, self.options.function, files.read_named(path, "transform"))
        inputs, scratch = layouts_of(schema), self.workspace.path("analysis")
        refuse_unreadable(self.workspace.output or self.workspace.folder)
        rows = batches | "AsLists" >> flat_map(fitting_rows, inputs, output=pa.RecordBatch)
        # With deep copies, an analysis that needs another's result reads the input once more.
        context = tft_beam.Context(f"{scratch}/temp", use_deep_copy_optimization=True)
        with context, function.blamed([layout.name for layout in inputs]):
            graph = (rows, adapter_config(schema, inputs)) | tft_beam.AnalyzeDataset(function)
            written = graph | tft_beam.WriteTransformFn(f"{scratch}/{TRANSFORM}")
        sizes = rows | "Sizes" >> flat_map(lambda some: [len(some)], output=int)
        return written | "Stage" >> flat_map(
            stage_analyzed,
            f"{scratch}/{TRANSFORM}",
            self.workspace.dataset,
            schema,
            beam.pvalue.AsIter(sizes),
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


def fitting_rows(batch: Batch, inputs: list[Layout]) -> Iterator[pa.RecordBatch]:
    if len(batch := fitting(batch, inputs)):
        yield as_lists(batch.rows, inputs)


def stage_analyzed(
    _: Any, source: str, folder: str, schema: schema_pb2.Schema, sizes: Iterable[int]
) -> Iterator[Staged]:
    if not any(sizes):
        raise DataError(
            "a transform is analyzed on the split named train, which has no valid rows here. "
            "Name one train, or name a saved transform with reuse."
        )
    written = saved.with_lists_as_written(saved.read_schema(f"{source}/{saved.WRITTEN_SCHEMA}"))
    schemas = {saved.RAW_SCHEMA: schema, saved.WRITTEN_SCHEMA: written}
    texts = {name: text_format.MessageToBytes(each, as_utf8=True) for name, each in schemas.items()}
    yield stage_transform(saved.read_folder(source) | texts, folder)


def stage_transform(contents: dict[str, Content], folder: str) -> Staged:
    named = {f"{TRANSFORM}/{name}": content for name, content in contents.items()}
    return Staged(folder, write_files(folder, named))


@dataclass
class ReuseTransform(beam.PTransform):
    """Stage a copy of an earlier dataset's transform, once the launcher has seen that it fits."""

    options: Preprocessing
    features: Features
    workspace: Workspace

    def expand(self, begin: Any) -> beam.PCollection:
        assert self.options.reuse
        named = self.options.reuse.rstrip("/")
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
        if manifest := manifest_in(dataset := source.removesuffix(f"/{TRANSFORM}")):
            check_meanings(dataset, manifest)
        saved.SavedTransform(source, raw_schema(self.features))
        folder = self.workspace.dataset
        return begin | beam.Impulse() | "Stage" >> flat_map(stage_copy, source, folder)


def stage_copy(_: Any, source: str, folder: str) -> Iterator[Staged]:
    yield stage_transform(saved.read_folder(source), folder)


class ApplyTransform(RowStep):
    transform: saved.SavedTransform

    def apply(self, batch: Batch) -> Iterator[Batch]:
        yield self.transform.apply(batch)


def load_transform(folder: str, features: Features) -> RowStep:
    return ApplyTransform(
        transform=saved.SavedTransform(f"{folder}/{TRANSFORM}", raw_schema(features))
    )
