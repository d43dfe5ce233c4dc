"""tf.Transform: analyzed on the training split, and applied to every batch.

This module alone can be imported without TensorFlow. It refuses what cannot work, and keeps
TensorFlow's logs and tracebacks from the user.
"""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

import apache_beam as beam

from recordmill.schemas.errors import DataError, UsageError, show, to_install
from recordmill.schemas.spec import Spec, sequence_names
from recordmill.transforms.watch import Watch
from recordmill.transforms.workspace import Workspace

LEGACY_KERAS = "TF_USE_LEGACY_KERAS"
# How tf.Transform words a failure of the graph, before it prints the whole batch.
GRAPH_FAILURE = re.compile(r'apply the transformation: "(.*)"\.\s+Batch instances:', re.DOTALL)


def preprocessed(
    batches: beam.PCollection,
    to_analyze: beam.PCollection | None,
    spec: Spec,
    workspace: Workspace,
    watch: Watch,
) -> tuple[beam.PCollection, beam.PCollection]:
    """The transformed batches, and a collection that is complete once the graph is staged."""
    if sequences := sequence_names(spec):
        raise UsageError(
            f"tf.Transform cannot write SequenceExamples, and {show(min(sequences))} has "
            "sequence: true. Remove that to write it as a list, or remove transform."
        )
    steps = imported_steps()
    if to_analyze is None:
        saved = batches.pipeline | steps.ReuseTransform(spec, workspace)
    else:
        saved = to_analyze | steps.AnalyzeTransform(spec, workspace)
    return batches | steps.ApplyTransform(spec, saved, watch), saved


def imported_steps() -> ModuleType:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    was_legacy = LEGACY_KERAS in os.environ
    try:
        with without_stderr():
            import tensorflow as tf

            # `tf.keras` is settled on first use, and importing tf.Transform would make it Keras 2.
            getattr(tf.keras, "version", None)
            from recordmill.transforms.tft import analysis
    except ImportError as error:
        raise UsageError(
            f"transform needs TensorFlow Transform ({error}). {to_install('transform')}"
        ) from None
    finally:
        if not was_legacy:
            os.environ.pop(LEGACY_KERAS, None)
    return analysis


@contextmanager
def without_stderr() -> Iterator[None]:
    """TensorFlow's libraries report on CUDA as they load, whatever the log level."""
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


@contextmanager
def explained_failures() -> Iterator[None]:
    """Around a job with a transform, whose analysis runs in steps that are not recordmill's."""
    from absl.logging import get_absl_logger

    def is_error(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.ERROR

    # A level would not do, since these libraries set their own.
    loggers = [get_absl_logger(), logging.getLogger("tensorflow")]
    for logger in loggers:
        logger.addFilter(is_error)
    try:
        yield
    except (ValueError, RuntimeError) as error:
        if not (failure := GRAPH_FAILURE.search(str(error))):
            raise
        raise DataError(
            f"the transform failed on a training row: {cause_in(failure[1])}\n"
            "Nothing was written. Make the function take such values, or reject them in features."
        ) from None
    finally:
        for logger in loggers:
            logger.removeFilter(is_error)


def cause_in(message: str) -> str:
    """The message of a TensorFlow error, without the stack and the nodes' names around it."""
    own = re.sub(r"\s*\[\[.*|\s*\[Op:.*", "", message, flags=re.DOTALL)
    return own.strip().rpartition("\n")[2].strip()[:500]
