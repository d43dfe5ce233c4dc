"""Keeping the rows that meet a condition."""

from collections.abc import Collection, Iterator

from recordmill.core.batch import Batch
from recordmill.core.step import Placed, RowStep
from recordmill.schemas.feature import Features
from recordmill.schemas.section import Shorthand
from recordmill.steps.expressions.evaluation import rows_that_meet
from recordmill.steps.expressions.expression import Expression


class Filter(Shorthand, Placed, RowStep):
    """Keep the rows for which an expression is true. A row for which it is null is dropped."""

    resumable = True

    text: str

    @property
    def condition(self) -> Expression:
        return Expression("filter", self.text)

    def check(self) -> None:
        self.condition.check()

    def needs(self, features: Features) -> Collection[str]:
        return self.condition.inputs(features)

    def gives(self, features: Features) -> Features:
        self.condition.result(features)
        return features

    def at_serving(self) -> None:
        return None

    def apply(self, batch: Batch) -> Iterator[Batch]:
        batch, is_met = rows_that_meet(batch, self.condition, self.place.features)
        yield batch.drop(~is_met, "filter")
