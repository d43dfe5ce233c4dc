"""The pass over all the input that infers its types."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

from recordmill.core.source import Profiled, Resolved, Unit
from recordmill.core.step import Analysis
from recordmill.pipelines.inference import (
    RESULT,
    parse_result,
    result_of,
    result_path,
    saved_result,
)
from recordmill.pipelines.runners.runner import Runner
from recordmill.schemas.errors import UsageError
from recordmill.storage import files
from recordmill.transforms.analyze import Analyze
from recordmill.transforms.inputs import Inputs
from recordmill.transforms.plumbing import Spread
from recordmill.transforms.read import PlanUnits, guarded
from recordmill.transforms.signals import Alarm, Progress
from recordmill.transforms.workspace import Workspace


def run_inference(
    source: Profiled, inputs: Inputs, size: int, workspace: Workspace, runner: Runner
) -> Resolved:
    """Run an inference job on `size` bytes, unless an earlier run has left its result."""
    path = result_path(source, workspace)
    if (found := saved_result(source, path)) is None:
        if not runner.wait:
            raise UsageError("--no-wait needs declared types: give --spec, --schema or --baseline.")
        alarm, progress = Alarm(), Progress()
        infer = (
            PlanUnits(source, inputs, alarm)
            | Spread()
            | Analyze(Inference(source, alarm, progress), posixpath.dirname(path))
        )
        with runner.listener.progress("inferring", size) as progress.listener:
            runner.run(lambda pipeline: pipeline | "Infer" >> infer, alarm, workspace)
    return found or parse_result(source, files.read(path))


@dataclass
class Inference(Analysis[Unit]):
    source: Profiled
    alarm: Alarm
    progress: Progress

    def observe(self, unit: Unit) -> Iterator[tuple[int, Any]]:
        with guarded(unit, self.source, self.alarm):
            profile = self.source.profile(unit)
        self.progress.advance(sum(span.stop - span.start for span in unit.spans))
        yield 0, profile

    def merge(self, partials: Sequence[Any]) -> Any:
        return reduce(add, partials)

    def finish(self, parts: Sequence[Any]) -> Mapping[str, bytes]:
        return {RESULT: result_of(self.source.infer(parts[0]))}
