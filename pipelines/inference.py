"""Completing a spec: by what the files show, by a baseline, or by a job that reads everything."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import apache_beam as beam

from recordmill.core.source import Resolved, Source, Unit
from recordmill.pipelines.column_choice import without_excluded
from recordmill.pipelines.runners.runner import Runner
from recordmill.pipelines.sources import resolve, with_spec
from recordmill.schemas.errors import DataError, UsageError
from recordmill.schemas.spec import Spec, parse_spec, spec_data
from recordmill.storage import files
from recordmill.storage.listing import Listing
from recordmill.transforms.inputs import Inputs
from recordmill.transforms.plumbing import each
from recordmill.transforms.read import PlanUnits, reading
from recordmill.transforms.watch import Watch
from recordmill.transforms.workspace import Workspace


def complete_spec(
    source: Source, listing: Listing, inputs: Inputs, workspace: Workspace, runner: Runner
) -> Resolved:
    steps = [resolve(source, listing)]
    if source.spec.baseline:
        from recordmill.quality.baseline import hold_to_baseline

        columns = with_spec(source, steps[0].spec).column_names(listing.files)
        steps.append(hold_to_baseline(steps[0].spec, columns))
    saved = workspace.path("inferred.json")
    if lacks_types(steps[-1].spec) and files.info(saved):
        steps.append(from_json(files.read(saved)))
    # An inference may only correct an option, such as the decimal mark, and be run again.
    while lacks_types(spec := steps[-1].spec):
        if not runner.wait:
            raise UsageError("--no-wait needs declared types: give --spec, --schema or --baseline.")
        size = sum(file.size for file in listing.files)
        with runner.listener.progress("inferring", size) as advance:
            watch, current = Watch(advance), with_spec(source, spec)
            runner.run(lambda p: p | Infer(current, inputs, watch, saved), watch)  # noqa: B023
        steps.append(from_json(files.read(saved)))
        if steps[-1].spec == spec:
            raise DataError(
                f"{listing.files[0].path}: there are no rows, or no columns, to convert. "
                "Check that this is the right file, and --format."
            )
    notes = [note for step in steps for note in step.notes]
    warnings = [warning for step in steps for warning in step.warnings]
    return Resolved(without_excluded(spec), notes, warnings)


def lacks_types(spec: Spec) -> bool:
    return not spec.features and not spec.windows


@dataclass
class Infer(beam.PTransform):
    """Profile every unit, and save the spec that the profiles call for at `target`."""

    source: Source
    inputs: Inputs
    watch: Watch
    target: str

    def expand(self, begin: Any) -> beam.PCollection:
        return (
            begin
            | PlanUnits(self.source, self.inputs, self.watch)
            | "Profile" >> each(profile, self.source, self.watch, output=tuple[int, Any])
            | beam.GroupByKey()
            | "Decide" >> each(decide, self.source, self.target)
        )


def profile(unit: Unit, source: Source, watch: Watch) -> Iterator[tuple[int, Any]]:
    with reading(unit, watch):
        found = source.profile(unit)
    watch.advance(sum(span.stop - span.start for span in unit.spans))
    yield 0, found


def decide(profiles: tuple[int, Iterable[Any]], source: Source, target: str) -> tuple[()]:
    spec, notes, warnings = source.infer(reduce(source.merge, profiles[1]))
    files.write(target, json.dumps([spec_data(spec), list(notes), list(warnings)]).encode())
    return ()


def from_json(content: bytes) -> Resolved:
    data, notes, warnings = json.loads(content)
    return Resolved(parse_spec(data), notes, warnings)
