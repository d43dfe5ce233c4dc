"""The start of a user's own pipeline."""

from dataclasses import dataclass
from typing import Any

import apache_beam as beam

from recordmill.core.source import needs_scan
from recordmill.pipelines.sources import find_typed_inputs, open_source
from recordmill.schemas.spec import Spec
from recordmill.transforms.inputs import Inputs
from recordmill.transforms.read import PlanUnits, ReadUnits
from recordmill.transforms.watch import Watch


@dataclass
class ReadInputs(beam.PTransform):
    """Read the files of a spec that has its features, giving `Batch` elements.

    A value that is not of its feature's type makes its row a reject, which the batch carries.
    """

    spec: Spec

    def expand(self, begin: Any) -> beam.PCollection:
        spec, listing = find_typed_inputs(self.spec)
        source = open_source(spec)
        units = begin | PlanUnits(
            source, Inputs(listing, needs_scan(source, listing.files)), Watch()
        )
        return units | ReadUnits(source, Watch())
