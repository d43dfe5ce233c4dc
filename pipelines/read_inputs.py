"""The start of a user's own pipeline."""

from dataclasses import dataclass
from typing import Any

import apache_beam as beam

from recordmill.core.source import needs_scan
from recordmill.pipelines.plan import reading_of
from recordmill.pipelines.sources import find_typed_inputs, open_source
from recordmill.schemas.errors import UsageError
from recordmill.schemas.spec import Spec
from recordmill.transforms.inputs import Inputs
from recordmill.transforms.read import ReadUnits, ValidateRows


@dataclass
class ReadInputs(beam.PTransform):
    """Read the files of a spec that has its features, giving `Batch` elements.

    A value that is not of its feature's type makes its row a reject, which the batch carries.
    """

    spec: Spec

    def expand(self, begin: Any) -> beam.PCollection:
        spec, listing = find_typed_inputs(self.spec)
        source = open_source(spec)
        return begin | ReadUnits(source, Inputs(listing, needs_scan(source, listing.files)))


@dataclass
class Validate(beam.PTransform):
    """Turn rows that break the spec into rejects, and fill in defaults.

    A row with several faults is rejected once, for the first feature in the spec's order.
    Columns that the spec does not name pass unchecked.
    """

    spec: Spec

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        if self.spec.schema_file:
            raise UsageError("Validate takes features, not a schema file: use recordmill.infer.")
        return batches | ValidateRows(reading_of(self.spec).features)
