"""Beam's Java job server, through which jobs reach Flink and Spark."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from apache_beam.options.pipeline_options import FlinkRunnerOptions, PipelineOptions
from apache_beam.portability.api import beam_job_api_pb2
from apache_beam.runners.portability.portable_runner import PortableRunner

from recordmill.schemas.errors import UsageError, suggest

# A batch job takes no checkpoints, and without them Flink gives up at the first failure.
# The delay, in milliseconds, lets it notice a dead task manager before the retries are used up.
DEFAULTS = {"number_of_execution_retries": 3, "execution_retry_delay": 10_000}


@contextmanager
def managed_job_server(runner: Any) -> Iterator[None]:
    """Hold options to those the job server knows, and stop one that was started for this job.

    Beam would drop an unknown option with a warning, and keep the server until the process ends.
    """
    if not isinstance(runner, PortableRunner):
        yield
        return
    make_server, connect = runner.default_job_server, runner.create_job_service

    def make_and_remember(options: PipelineOptions) -> Any:
        server = make_server(options)
        stack.callback(server.stop)
        return server

    def connect_and_settle(options: PipelineOptions) -> Any:
        handle = connect(options)
        request = beam_job_api_pb2.DescribePipelineOptionsRequest()
        described = handle.job_service.DescribePipelineOptions(request, timeout=handle.timeout)
        settle_options(options, {option.name for option in described.options})
        return handle

    runner.default_job_server, runner.create_job_service = make_and_remember, connect_and_settle
    try:
        with ExitStack() as stack:
            yield
    finally:
        del runner.default_job_server, runner.create_job_service


def settle_options(options: PipelineOptions, offered: set[str]) -> None:
    """Add the defaults that the job server offers options for, and refuse what nobody knows."""
    known = offered.union(options.get_all_options())
    if options.view_as(FlinkRunnerOptions).flink_submit_uber_jar:
        offered = set(DEFAULTS)  # no server: the jar itself reads them, on the cluster
    else:
        for name in sorted(set(options.get_all_options(retain_unknown_options=True)) - known):
            raise UsageError(
                f"--{name} is not an option of recordmill, Beam or the job server."
                + suggest(f"--{name}", [f"--{each}" for each in known])
            )
    # Python's Beam has no attribute for these. As flags they come first, so the user's own win.
    flags = [f"--{name}={value}" for name, value in DEFAULTS.items() if name in offered]
    options._flags = [*flags, *(options._flags or ())]
