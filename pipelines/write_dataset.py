"""The end of a user's own pipeline."""

import os
import uuid
from dataclasses import dataclass, field

import apache_beam as beam

from recordmill.pipelines.commit import destination
from recordmill.pipelines.graph import Pass, run_plan
from recordmill.pipelines.job import Job
from recordmill.pipelines.jobs import file_errors, refuse_equal_names
from recordmill.pipelines.plan import Plan
from recordmill.pipelines.runners.runner import is_local_runner
from recordmill.pipelines.sources import find_typed_inputs, open_source
from recordmill.schemas.errors import UsageError
from recordmill.schemas.spec import Spec
from recordmill.storage import files
from recordmill.transforms.budget import RejectBudget
from recordmill.transforms.inputs import Inputs
from recordmill.transforms.workspace import Workspace


@dataclass
class WriteDataset(beam.PTransform):
    """Split, shuffle and shard batches as `spec` says, and publish them as a dataset in `output`.

    What the steps before it do is unknown, so the dataset is never taken to be up to date:
    replacing one needs `overwrite`.
    """

    output: str | os.PathLike[str]
    spec: Spec
    overwrite: bool = field(default=False, kw_only=True)

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        spec, output = self.spec, files.absolute(self.output)
        if spec.windows or spec.transform or any(f.tokenize for f in spec.features.values()):
            raise UsageError(
                "windows, tokenize and transform are steps of recordmill.convert only."
            )
        fingerprint = uuid.uuid4().hex
        workspace = Workspace.inside(output, fingerprint)
        with file_errors():
            spec, listing = find_typed_inputs(spec, output)
            source = open_source(spec)
            if spec.shard_by:
                refuse_equal_names(spec, listing)
            with destination.locked(output):
                destination.claim(output, fingerprint, self.overwrite or spec.overwrite)
                inputs = Inputs.saved(listing, workspace.path("inputs.json"), needs_scan=False)
        job = Job(
            Plan.of(spec),
            source,
            inputs,
            workspace,
            RejectBudget(spec.max_rejects),
            is_local_runner(batches.pipeline.options),
            fingerprint,
            input_columns=source.column_names(listing.files),
        )
        return run_plan(batches, lambda _: Pass("", {}), job)
