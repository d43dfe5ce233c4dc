"""The start of a user's own pipeline."""

from dataclasses import dataclass
from typing import Any

import apache_beam as beam

from recordmill.pipelines.sources import open_complete_source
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
        source, listing = open_complete_source(self.spec)
        units = begin | PlanUnits(
            source, Inputs(listing, source.needs_scan(listing.files)), Watch()
        )
        return units | ReadUnits(source, Watch())
