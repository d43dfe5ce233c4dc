"""A pipeline that runs on threads of this process."""

import logging
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from recordmill.compat.beam import less_introspection, prompt_bundles
from recordmill.transforms.signals import Alarm


class LocalOptions(PipelineOptions):
    """Beam asks for a view for each transform and type hint, and each new one builds a parser."""

    @lru_cache(maxsize=64)  # noqa: B019 - the few options that it keeps alive are small
    def view_as(self, cls: type[PipelineOptions]) -> PipelineOptions:
        return super().view_as(cls)


@contextmanager
def local_pipeline(options: PipelineOptions, workers: int) -> Iterator[beam.Pipeline]:
    # The DirectRunner would first try to download Prism, and then fall back to this runner.
    # Threads run in parallel, since kernels release the GIL, and they open no port.
    options.view_as(DirectOptions).direct_num_workers = workers
    with quiet_beam(), prompt_bundles(), less_introspection():
        pipeline = beam.Pipeline(FnApiRunner(), options.view_as(LocalOptions))
        try:
            yield pipeline
        finally:
            shutil.rmtree(pipeline.local_tempdir, ignore_errors=True)


def run_until_stopped(pipeline: beam.Pipeline, alarm: Alarm) -> None:
    """Beam blocks while its workers run, so an interrupt is heard here and passed to them."""

    def run() -> None:
        try:
            pipeline.runner.run_pipeline(pipeline, pipeline.options).wait_until_finish()
        except BaseException as error:
            alarm.stop(error)
        finally:
            ended.set()

    ended = threading.Event()
    threading.Thread(target=run, daemon=True).start()
    try:
        ended.wait()
    except KeyboardInterrupt as interrupt:
        alarm.stop(interrupt)
        ended.wait()
    if alarm.failure:
        raise alarm.failure


@contextmanager
def quiet_beam() -> Iterator[None]:
    """Beam logs each failure with its traceback, and warns wrongly that threads gain nothing."""
    logger = logging.getLogger("apache_beam")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
