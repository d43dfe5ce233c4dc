"""tf.Transform's analysis, in which TensorFlow opens only files on the worker's own disk.

`tft_beam.AnalyzeDataset` has TensorFlow write graphs to a folder that all workers share, but
TensorFlow cannot open S3, and it opens Cloud Storage with settings of its own. So the same plan is
built here. The analyzers are tf.Transform's, and the three kinds of node that touch files are ours.
"""

import json
import os
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np
import tensorflow as tf
from apache_beam.utils.shared import Shared
from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2
from tfx_bsl.public.tfxio import TensorAdapter

from recordmill.compat import tft
from recordmill.core.batch import Batch
from recordmill.schemas.layout import layouts_of
from recordmill.storage import files
from recordmill.storage.checksums import Content, write_files
from recordmill.transforms.plumbing import flat_map
from recordmill.transforms.tft import saved
from recordmill.transforms.tft.function import PreprocessingFn
from recordmill.transforms.tft.tensors import Tensors, adapter_config
from recordmill.transforms.tft.vocabulary import write_vocabulary

Read = Callable[[int], beam.PCollection]  # gives the training batches of a phase, counted from 0


def analyze(
    read: Read, function: PreprocessingFn, schema: schema_pb2.Schema, scratch: str
) -> beam.PCollection:
    """Gives the path of the finished transform's folder, which is below `scratch`."""
    config = adapter_config(schema, layouts_of(schema))
    specs = TensorAdapter(config).OriginalTypeSpecs()
    with tempfile.TemporaryDirectory(prefix="recordmill-") as own:
        graph, inputs, outputs = tft.trace_preprocessing_function(function, specs, False, own)
        assets = tft.get_asset_annotations(graph)
        tft.clear_asset_annotations(graph)
        fingerprint = tft.get_analyzers_fingerprint(graph, inputs)
        plan, _, _ = tft.build_plan(graph, inputs, outputs, ())
        check_graph(function, graph, inputs, outputs, own)
    settings = tft.ConstructBeamPipelineVisitor.ExtraArgs(
        base_temp_dir=scratch,
        pipeline=read(0).pipeline,
        flat_pcollection=None,
        pcollection_dict={},
        tf_config=None,
        graph=graph,
        input_signature=inputs,
        input_specs=specs,
        input_tensor_adapter_config=config,
        use_tf_compat_v1=False,
        cache_pcoll_dict=None,
        preprocessing_fn=function,
        analyzers_fingerprint=fingerprint,
        save_options=None,
    )
    saver = GraphSaver(function, schema, specs, fingerprint, assets, scratch)
    return tft.Traverser(Builder(settings, read, saver)).visit_value_node(plan)


def check_graph(
    function: PreprocessingFn, graph: tf.Graph, inputs: Tensors, outputs: Tensors, folder: str
) -> None:
    """Refuse before the analysis what could not be saved or described after it."""
    if trainable := graph.get_collection(tf.compat.v1.GraphKeys.TRAINABLE_VARIABLES):
        raise ValueError(f"{trainable[0].name} is a trainable variable. Give it trainable=False.")
    context = tft.TFGraphContext(tf.Module(), folder, {})
    describe = tft.get_traced_metadata_fn(function, inputs, context, False)
    tft.infer_feature_schema_v2(outputs, describe, False)


@dataclass
class GraphSaver:
    """Traces the function with what is known so far, and saves that as a transform's folder."""

    function: PreprocessingFn
    schema: schema_pb2.Schema
    specs: Mapping[str, Any]
    fingerprint: Mapping[str, Any]
    assets: Mapping[str, str]
    scratch: str

    def save(self, _: Any, outputs: dict[str, str], *results: Any) -> Iterator[str]:
        """Each attempt has a folder of its own, since two would not write the same bytes."""
        folder = f"{self.scratch}/{uuid.uuid4().hex}"
        with tempfile.TemporaryDirectory(prefix="recordmill-") as own:
            known = {each.tensor_name: as_constant(each, own) for each in results}
            graph = f"{own}/{saved.GRAPH}"
            with self.function.blamed(list(self.specs)):
                tft.trace_and_write_v2_saved_model(
                    graph, self.function, self.specs, own, self.fingerprint, known, outputs, None
                )
            write_files(folder, self.contents(graph))
        yield folder

    def contents(self, graph: str) -> dict[str, Content]:
        found, schemas = saved.read_folder(graph), {saved.RAW_SCHEMA: self.schema}
        # Only the last phase's graph describes its outputs.
        if found.pop(described := f"{tft.METADATA_DIR_NAME}/schema.pbtxt", None):
            written = saved.read_schema(f"{graph}/{described}")
            schemas[saved.WRITTEN_SCHEMA] = saved.with_lists_as_written(written)
        contents = {f"{saved.GRAPH}/{name}": content for name, content in found.items()}
        if self.assets:
            contents[saved.ASSET_MAP] = json.dumps(self.assets).encode()
        for name, schema in schemas.items():
            contents[name] = text_format.MessageToBytes(schema, as_utf8=True)
        return contents


def as_constant(result: Any, folder: str) -> tf.Tensor:
    """An analyzer's result. If that is a file, it is fetched into `folder`, and keeps its name."""
    value = result.value
    if result.is_asset_filepath:
        source = os.fsdecode(np.asarray(value).item())
        value = f"{folder}/{uuid.uuid4().hex}/{os.path.basename(source)}"
        files.write(value, files.read(source))
    return tf.constant(value, tf.as_dtype(result.dtype_enum))


class RunPhase(beam.DoFn):
    """Gives the analyzers of one phase their inputs. The threads of a process share its graph."""

    def __init__(self, schema: schema_pb2.Schema) -> None:
        self.schema, self.shared = schema, Shared()
        self.graph: saved.SavedTransform | None = None

    def process(self, batch: Batch, folder: str) -> Iterator[dict[str, Any]]:
        self.graph = self.graph or self.shared.acquire(
            lambda: saved.SavedTransform(folder, self.schema)
        )
        outputs = self.graph.run(batch).items()
        yield {name: np.asarray(x) if isinstance(x, tf.Tensor) else x for name, x in outputs}


class Builder(tft.ConstructBeamPipelineVisitor):
    """Turns each node of tf.Transform's plan into a step of the pipeline."""

    def __init__(self, settings: Any, read: Read, saver: GraphSaver) -> None:
        super().__init__(settings)
        self.pipeline, self.read, self.saver = settings.pipeline, read, saver

    def visit(self, operation: Any, inputs: tuple[beam.PCollection, ...]) -> Any:
        label, single = operation.label, beam.pvalue.AsSingleton
        match operation:
            case tft.ExtractInputForSavedModel():
                return (self.read(0),)
            case tft.CreateSavedModel(output_signature=outputs):
                # No names stands for all outputs, and only the last phase has any but dense ones.
                is_dense = all(isinstance(each, tf.Tensor) for each in outputs.values())
                names = {key: each.name for key, each in outputs.items()} if is_dense else {}
                return self.once(label, self.saver.save, names, *map(single, inputs))
            case tft.ApplySavedModel(phase=phase):
                run = beam.ParDo(RunPhase(self.saver.schema), single(inputs[0]))
                return (self.read(phase) | label >> run.with_output_types(Any),)
            case tft.VocabularyOrderAndWrite():
                given = [beam.pvalue.AsIter(inputs[0]), *map(single, inputs[1:])]
                options = operation._asdict()
                return self.once(label, write_vocabulary, options, self.saver.scratch, *given)
        return super().visit(operation, inputs)

    def once(self, label: str, function: Any, *arguments: Any) -> tuple[beam.PCollection]:
        begin = self.pipeline | f"Begin {label}" >> beam.Impulse()
        return (begin | label >> flat_map(function, *arguments),)
