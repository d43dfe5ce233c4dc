"""What happens to rows between reading and writing. A step is one of the three kinds here."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import pyarrow as pa
from pydantic import ConfigDict

from recordmill.core.batch import Batch
from recordmill.core.ledger import Fault, Ledger
from recordmill.schemas.feature import Features
from recordmill.schemas.section import Section

Element = TypeVar("Element")


class Step(Section):
    """A step's fields are its options. It never sees an empty batch, and imports no Beam."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    # Whether a unit always gives the same batches, so that a killed run's work may be kept.
    resumable: ClassVar[bool] = False
    changes_split: ClassVar[bool] = False
    adds_unknown_features: ClassVar[bool] = False

    def reads(self) -> Features:
        """Columns that the source must read for this step, beside or in place of declared ones."""
        return {}

    def needs(self, features: Features) -> Collection[str]:
        """The features that it uses, where `features` are those that reach it."""
        return self.reads().keys()

    def gives(self, features: Features) -> Features:
        return features

    def check(self) -> None:
        """On the launcher, before any input is read: refuse what no input could make work."""

    def prepare(self, features: Features) -> "Step":
        """On the launcher: the step to send to the workers, with whatever files it must read."""
        return self

    def files(self) -> Mapping[str, bytes]:
        """What a prepared step adds to the dataset, by relative path."""
        return {}

    def warnings(self, ledger: Ledger) -> Iterable[str]:
        """At the end of a job, from the counts of all batches."""
        return ()

    def explain_split(self, split: str, ledger: Ledger) -> str:
        """Sentences on why this split may have no records."""
        return ""


class RowStep(Step):
    """Works on one batch at a time."""

    @abstractmethod
    def apply(self, batch: Batch) -> Iterator[Batch]:
        """One batch, with rows left out only by `drop` or `reject`; or several, if it `divides`.

        A step that makes new rows says in their ledger how many it made, and merged into them.
        """

    def divides(self, batch: Batch) -> bool:
        return False


class Grouper(RowStep):
    """Works on batches of whole groups, which come in order of their keys' hash."""

    @abstractmethod
    def keys(self, rows: pa.RecordBatch) -> pa.Array:
        """Bytes for each row. The rows of one split that agree in them are a group."""

    @abstractmethod
    def ranks(self, rows: pa.RecordBatch) -> np.ndarray:
        """Numbers that order the rows of a group. Ties stay in input order."""

    def faults(self, rows: pa.RecordBatch) -> Iterable[Fault]:
        """Among whole, ordered groups: the rows to reject before `apply`."""
        return ()


class Analysis(ABC, Generic[Element]):
    """Sums up a whole collection as files. Partial results may be merged in any order."""

    @abstractmethod
    def observe(self, element: Element) -> Iterable[tuple[int, Any]]:
        """Partial results, each with the number of its part. Parts are merged side by side."""

    @abstractmethod
    def merge(self, partials: Sequence[Any]) -> Any: ...

    def size(self, partial: Any) -> int:
        """Partials wait until they are as large as the sum so far, so that merging stays linear."""
        return 1

    def trim(self, part: Any) -> Any:
        """What `finish` needs of a part that is complete."""
        return part

    @abstractmethod
    def finish(self, parts: Sequence[Any]) -> Mapping[str, bytes]:
        """Files, by relative path."""


class Learner(Step):
    """Sees all of `train` first, and leaves files in the dataset from which it makes a step."""

    @abstractmethod
    def load(self, folder: str) -> RowStep:
        """Once in each worker process, with the dataset's folder."""


class Analyzer(Learner, Analysis[Batch]):
    """A learner that observes the batches of `train`."""

    without_train: ClassVar[str] = "it learns from the split train, and there is none."
