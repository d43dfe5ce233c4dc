"""A pipeline that runs on threads of this process."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.runners.worker.statesampler import StateSampler

SAMPLING_MILLISECONDS = 10


@contextmanager
def local_pipeline(options: PipelineOptions, workers: int) -> Iterator[beam.Pipeline]:
    # The DirectRunner would first try to download Prism, and then fall back to this runner.
    # Threads run in parallel, since kernels release the GIL, and they open no port.
    options.view_as(DirectOptions).direct_num_workers = workers
    with quiet_beam(), prompt_bundles():
        pipeline = beam.Pipeline(FnApiRunner(), options)
        # Each transform asks for views of the options, and each view builds an argparse parser.
        vars(pipeline.options)["view_as"] = cache(pipeline.options.view_as)
        try:
            yield pipeline
        finally:
            shutil.rmtree(pipeline.local_tempdir, ignore_errors=True)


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


@contextmanager
def prompt_bundles() -> Iterator[None]:
    """A bundle ends only when Beam's sampler next wakes: every 200 ms, which no option sets."""
    start = StateSampler.__init__
    usual = start.__defaults__
    if usual == (200,):  # any other Beam is left as it is
        start.__defaults__ = (SAMPLING_MILLISECONDS,)
    try:
        yield
    finally:
        if usual == (200,):
            start.__defaults__ = usual
