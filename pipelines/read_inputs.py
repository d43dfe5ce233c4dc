"""The start of a user's own pipeline: read, validate, assign splits."""

from dataclasses import dataclass
from typing import Any

import apache_beam as beam

from recordmill.core.chain import BEFORE_THE_PLAN, Link
from recordmill.core.source import needs_scan
from recordmill.pipelines.plan import reading_of
from recordmill.pipelines.sources import find_typed_inputs, open_source
from recordmill.pipelines.step_order import split_steps
from recordmill.schemas.errors import UsageError
from recordmill.schemas.spec import Spec, need_spec
from recordmill.sources.column_patterns import has_patterns
from recordmill.transforms.apply import ApplyStep
from recordmill.transforms.inputs import Inputs
from recordmill.transforms.read import PlanUnits, ReadUnits, ValidateRows
from recordmill.transforms.signals import Alarm


@dataclass
class ReadInputs(beam.PTransform):
    """Read the files of a spec that has its features, giving `Batch` elements.

    A value that is not of its feature's type makes its row a reject, which the batch carries.
    """

    spec: Spec

    def expand(self, begin: Any) -> beam.PCollection:
        spec, listing = find_typed_inputs(self.spec)
        source = open_source(spec)
        inputs = Inputs(listing, needs_scan(source, listing.files))
        return begin | PlanUnits(source, inputs, Alarm()) | ReadUnits(source)


@dataclass
class Validate(beam.PTransform):
    """Turn rows that break the spec into rejects, and fill in defaults.

    A row with several faults is rejected once, for the first feature in the spec's order.
    Columns that the spec does not name pass unchecked.
    """

    spec: Spec

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        if need_spec(self.spec).schema_file:
            raise UsageError("Validate takes features, not a schema file: use recordmill.infer.")
        is_open = has_patterns(self.spec.features) and any(self.spec.source.paths.values())
        spec = find_typed_inputs(self.spec)[0] if is_open else self.spec
        return batches | ValidateRows(reading_of(spec).features)


@dataclass
class AssignSplits(beam.PTransform):
    """Divide `train` as the spec says, so that each batch's `split` is the one it is written to.

    Without this, `WriteDataset` divides the rows after your own steps.
    """

    spec: Spec

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        if need_spec(self.spec).windows:
            raise UsageError(
                "a window has no split until it is cut. To act on it, name your function in the "
                "spec, as in steps: [{python: file.py:function}]."
            )
        if self.spec.stratify:
            raise UsageError(
                "with stratify, a row has no split until all are counted. To act on it, name your "
                "function in the spec, as in steps: [{python: file.py:function}]."
            )
        for name, step in split_steps(self.spec):
            batches |= ApplyStep(Link(BEFORE_THE_PLAN, name, step, {}), Alarm())
        return batches
