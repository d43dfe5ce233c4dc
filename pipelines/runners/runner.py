"""Running a graph: on threads of this process, or by handing it to another runner.

A runner that was given no options for Beam does not import it until it runs a graph.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

from recordmill.pipelines.runners.listener import Listener
from recordmill.schemas.errors import UsageError
from recordmill.storage import files
from recordmill.transforms.signals import Alarm
from recordmill.transforms.workspace import Workspace

if TYPE_CHECKING:
    from apache_beam import Pipeline
    from apache_beam.options.pipeline_options import PipelineOptions

BeamOptions: TypeAlias = "Sequence[str] | PipelineOptions"
LOCAL_NAMES = {"direct", "directrunner", "switchingdirectrunner", "fnapirunner"}


@dataclass
class Runner:
    given: BeamOptions
    workers: int
    wait: bool = True
    listener: Listener = field(default_factory=Listener)
    import_beam: Callable[[], None] = lambda: None  # a program's own way, before the first graph

    @staticmethod
    def of(
        beam_options: BeamOptions, workers: int | None, wait: bool, listener: Listener
    ) -> "Runner":
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        runner = Runner(beam_options, workers or cores or 1, wait, listener)
        if runner.is_local and not wait:
            raise UsageError("--no-wait needs a --runner on which the job can go on by itself.")
        return runner

    @cached_property
    def options(self) -> "PipelineOptions":
        return as_options(self.given)

    @property
    def is_local(self) -> bool:
        return self.given in ([], ()) or is_local_runner(self.options)

    @property
    def temp_location(self) -> str | None:
        from apache_beam.options.pipeline_options import GoogleCloudOptions

        return self.options.view_as(GoogleCloudOptions).temp_location

    def check(self, paths: list[str]) -> None:
        """Refuse what would fail only after submission. Workers must be able to see `paths`."""
        if not self.is_local:
            from recordmill.pipelines.runners import cluster

            cluster.check(self.options, paths)
        self.reach_stores(paths)

    def reach_stores(self, paths: Sequence[str]) -> None:
        if not all(map(files.is_local, paths)):
            reach_stores(self.options, paths)

    def run(
        self, build: Callable[["Pipeline"], object], alarm: Alarm, workspace: Workspace
    ) -> None:
        if not self.is_local:
            from recordmill.pipelines.runners import cluster

            cluster.run(build, self.options, self.wait, self.listener.say, workspace)
            return
        from recordmill.pipelines.runners.local import local_pipeline, run_until_stopped

        with local_pipeline(self.options, self.workers) as pipeline:
            build(pipeline)
            run_until_stopped(pipeline, alarm)


def as_options(options: BeamOptions) -> "PipelineOptions":
    from apache_beam.options.pipeline_options import PipelineOptions

    return options if isinstance(options, PipelineOptions) else PipelineOptions(list(options))


def is_local_runner(options: "PipelineOptions") -> bool:
    from apache_beam.options.pipeline_options import StandardOptions

    name = options.view_as(StandardOptions).runner
    return name is None or str(name).lower() in LOCAL_NAMES


def reach_stores(options: BeamOptions, paths: Sequence[str]) -> None:
    """Give the launcher's own file access the endpoints and credentials among the options."""
    if not all(map(files.is_local, paths)):
        files.remote().configure(as_options(options))
