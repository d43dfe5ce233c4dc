"""Completing a spec: by what the files show, by a baseline, or by a job that reads everything."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import apache_beam as beam

from recordmill.core.source import Profiled, Resolved, Unit
from recordmill.pipelines.column_choice import without_excluded
from recordmill.pipelines.commit.fingerprint import digest
from recordmill.pipelines.runners.runner import Runner
from recordmill.pipelines.sources import Completed, lacks_types, open_source, resolve
from recordmill.schemas.errors import DataError, UsageError
from recordmill.schemas.spec import Spec, parse_spec, spec_data
from recordmill.storage import files
from recordmill.storage.listing import Listing
from recordmill.transforms.inputs import Inputs
from recordmill.transforms.plumbing import each
from recordmill.transforms.read import PlanUnits, reading
from recordmill.transforms.watch import Watch
from recordmill.transforms.workspace import Workspace


def complete_spec(spec: Spec, listing: Listing, infer: Callable[[Profiled], Resolved]) -> Completed:
    """`infer` reads all the input of a source, and is called only if nothing else gives types."""
    found = resolve(spec, listing)
    if spec.baseline:
        from recordmill.quality.baseline import hold_to_baseline

        columns = open_source(found.spec).column_names(listing.files)
        found = found.followed_by(*hold_to_baseline(found.spec, columns))
    # An inference may only correct an option, such as the decimal mark, and be run again.
    while lacks_types(before := found.spec):
        if not isinstance(source := open_source(before), Profiled):
            raise UsageError(f"{before.source.format} needs declared features. Give a --spec.")
        found = found.with_findings(infer(source))
        if found.spec == before:
            raise DataError(
                f"{listing.files[0].path}: there are no rows, or no columns, to convert. "
                "Check that this is the right file, and --format."
            )
    return found._replace(spec=without_excluded(found.spec))


def run_inference(
    source: Profiled, inputs: Inputs, workspace: Workspace, runner: Runner, size: int
) -> Resolved:
    """Run an inference job, unless an earlier run has left its result."""
    saved = workspace.path(
        f"inferred-{digest(source.reading.options.model_dump_json().encode())}.json"
    )
    if not files.info(saved):
        if not runner.wait:
            raise UsageError("--no-wait needs declared types: give --spec, --schema or --baseline.")
        with runner.listener.progress("inferring", size) as advance:
            watch = Watch(advance)
            runner.run(lambda pipeline: pipeline | Infer(source, inputs, watch, saved), watch)
    content, notes, warnings = json.loads(files.read(saved))
    found = parse_spec(content)
    return Resolved(
        replace(source.reading, options=found.source, declared=found.features), notes, warnings
    )


@dataclass
class Infer(beam.PTransform):
    """Profile every unit, and save the spec that the profiles call for at `target`."""

    source: Profiled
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


def profile(unit: Unit, source: Profiled, watch: Watch) -> Iterator[tuple[int, Any]]:
    with reading(unit, watch):
        found = source.profile(unit)
    watch.advance(sum(span.stop - span.start for span in unit.spans))
    yield 0, found


def decide(profiles: tuple[int, Iterable[Any]], source: Profiled, target: str) -> tuple[()]:
    reading, notes, warnings = source.infer(reduce(add, profiles[1]))
    content = spec_data(Spec(source=reading.options, features=dict(reading.declared)))
    files.write(target, json.dumps([content, list(notes), list(warnings)]).encode())
    return ()
