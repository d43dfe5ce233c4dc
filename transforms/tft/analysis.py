"""The two ways to stage a transform. Each gives one `Staged`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import apache_beam as beam

from recordmill.core.batch import Batch
from recordmill.core.step import RowStep
from recordmill.schemas.errors import DataError, UsageError
from recordmill.schemas.feature import Features
from recordmill.schemas.layout import Layout, layouts_of
from recordmill.schemas.manifest import TRANSFORM
from recordmill.schemas.preprocessing import Preprocessing
from recordmill.storage import files
from recordmill.storage.checksums import check_meanings, manifest_in, write_files
from recordmill.storage.with_archives import read_named
from recordmill.transforms.plumbing import flat_map, flat_map_batches
from recordmill.transforms.tft import phases, saved
from recordmill.transforms.tft.function import PreprocessingFn
from recordmill.transforms.tft.tensors import fitting, raw_schema
from recordmill.transforms.workspace import Staged, Workspace


@dataclass
class AnalyzeTransform(beam.PTransform):
    """Analyze the batches that `training` reads, and stage the graph."""

    training: Callable[[], beam.PCollection]
    options: Preprocessing
    features: Features
    workspace: Workspace

    def expand(self, begin: Any) -> beam.PCollection:
        assert self.options.file
        path, schema = self.options.file, raw_schema(self.features)
        function = PreprocessingFn(path, self.options.function, read_named(path, "transform"))
        inputs = layouts_of(schema)

        @cache
        def read(phase: int) -> beam.PCollection:
            return begin | f"Phase {phase}" >> ReadFitting(self.training, inputs)

        sizes = read(0) | "Sizes" >> flat_map(lambda batch: [len(batch)], output=int)
        # This need not wait for the analyzers, some of which fail obscurely on no rows.
        require = flat_map(require_rows, beam.pvalue.AsIter(sizes))
        checked = beam.pvalue.AsIter(begin | "Begin" >> beam.Impulse() | "Require" >> require)
        with function.blamed([layout.name for layout in inputs]):
            analyzed = phases.analyze(read, function, schema, self.workspace.path("analysis"))
        # As a side input, the folder is the same for every copy of the stage.
        given = beam.pvalue.AsSingleton(analyzed), self.workspace.dataset, checked
        return begin | beam.Impulse() | "Stage" >> flat_map(stage_analyzed, *given)


@dataclass
class ReadFitting(beam.PTransform):
    """A pass of its own over the training rows, for one phase.

    tf.Transform would copy the steps of the first pass. But a runner fuses such copies with their
    originals and holds all their rows, and the two would divide a shared stream between them.
    """

    training: Callable[[], beam.PCollection]
    inputs: list[Layout]

    def expand(self, _: Any) -> beam.PCollection:
        return self.training() | "Fit" >> flat_map_batches(fitting_rows, self.inputs)


def fitting_rows(batch: Batch, inputs: list[Layout]) -> Iterator[Batch]:
    if len(batch := fitting(batch, inputs)):
        yield batch


def require_rows(_: Any, sizes: Iterable[int]) -> None:
    if not any(sizes):
        raise DataError(
            "a transform is analyzed on the split named train, which has no valid rows here. "
            "Name one train, or name a saved transform with reuse."
        )


def stage_analyzed(_: Any, source: str, folder: str, awaited: Any) -> Iterator[Staged]:
    yield stage_transform(source, folder)


def stage_transform(source: str, folder: str) -> Staged:
    named = {f"{TRANSFORM}/{name}": content for name, content in saved.read_folder(source).items()}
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
    yield stage_transform(source, folder)


class ApplyTransform(RowStep):
    transform: saved.SavedTransform

    def apply(self, batch: Batch) -> Iterator[Batch]:
        yield self.transform.apply(batch)


def load_transform(folder: str, features: Features) -> RowStep:
    return ApplyTransform(
        transform=saved.SavedTransform(f"{folder}/{TRANSFORM}", raw_schema(features))
    )
