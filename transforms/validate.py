"""Checking rows against their features."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import apache_beam as beam

from recordmill.core.batch import Batch, without_faults
from recordmill.core.checks import faults_of, with_default
from recordmill.core.columns import canonical
from recordmill.core.ledger import Fault
from recordmill.schemas.errors import UsageError, show
from recordmill.schemas.feature import Feature
from recordmill.schemas.spec import Spec, input_features
from recordmill.transforms.plumbing import each_batch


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
        return batches | "Check" >> each_batch(check_batch, input_features(self.spec))


def check_batch(batch: Batch, features: Mapping[str, Feature]) -> Iterator[Batch]:
    yield validated(batch, features)


def validated(batch: Batch, features: Mapping[str, Feature]) -> Batch:
    rows, faults = batch.rows, list[Fault]()
    for name, feature in features.items():
        index = rows.schema.get_field_index(name)
        if index < 0:
            raise UsageError(f"feature {show(name)} is in the spec, and not among the columns.")
        column = canonical(name, rows.column(index))
        faults += faults_of(name, column, feature)
        if feature.default is not None:
            rows = rows.set_column(index, name, with_default(column, feature))
    return without_faults(replace(batch, rows=rows), faults)
