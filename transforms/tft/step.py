"""tf.Transform: analyzed on the training split, and applied to every batch.

This module alone can be imported without TensorFlow. It refuses what cannot work, and keeps
TensorFlow's logs from the user.
"""

import logging
import os
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import ModuleType
from typing import Any

import apache_beam as beam

from recordmill.core.passing import Untyped
from recordmill.core.step import Place, RowStep, Step
from recordmill.schemas.errors import UsageError, show, to_install
from recordmill.schemas.feature import Features
from recordmill.schemas.preprocessing import Preprocessing
from recordmill.transforms.apply import BeamLearner
from recordmill.transforms.workspace import Workspace

LEGACY_KERAS = "TF_USE_LEGACY_KERAS"


class Transform(BeamLearner):
    """Replace a batch's features by what a saved transform makes of them, row for row."""

    options: Preprocessing
    features: Features = {}

    def needs(self, features: Features) -> Collection[str]:
        return typed(features).keys()

    def gives(self, features: Features) -> Features:
        if sequences := [name for name, feature in features.items() if feature.sequence]:
            raise UsageError(
                f"tf.Transform cannot write SequenceExamples, and {show(min(sequences))} is a "
                "feature list, by sequence: true or by a step. Make it a plain list, or remove "
                "transform."
            )
        return {}

    def check(self) -> None:
        import_analysis()

    def prepare(self, place: Place) -> Step:
        return self.model_copy(update={"features": typed(place.features)})

    def load(self, folder: str) -> RowStep:
        return import_analysis().load_transform(folder, self.features)

    def quietly(self) -> AbstractContextManager[None]:
        return without_warnings()


class AnalyzedTransform(Transform):
    """Its quantiles can differ from run to run, so a killed job starts again."""

    def learn(
        self, training: Callable[[], beam.PCollection], begin: Any, workspace: Workspace
    ) -> beam.PCollection:
        return begin | import_analysis().AnalyzeTransform(
            training, self.options, self.features, workspace
        )


class ReusedTransform(Transform):
    resumable = True

    def learn(
        self, training: Callable[[], beam.PCollection], begin: Any, workspace: Workspace
    ) -> beam.PCollection:
        return begin | import_analysis().ReuseTransform(self.options, self.features, workspace)


def typed(features: Features) -> Features:
    return {name: each for name, each in features.items() if not isinstance(each, Untyped)}


def import_analysis() -> ModuleType:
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
def without_warnings() -> Iterator[None]:
    from absl.logging import get_absl_logger

    def is_error(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.ERROR

    # A level would not do, since these libraries set their own.
    loggers = [get_absl_logger(), logging.getLogger("tensorflow")]
    for logger in loggers:
        logger.addFilter(is_error)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_error)
