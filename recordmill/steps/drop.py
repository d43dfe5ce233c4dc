"""Leaving features out."""

from collections.abc import Collection, Iterator

from pydantic import Field

from recordmill.core.batch import Batch
from recordmill.core.step import Placed, RowStep
from recordmill.schemas.feature import Features
from recordmill.schemas.patterns import expand
from recordmill.schemas.section import Shorthand, Strings


class Drop(Shorthand, Placed, RowStep):
    """Leave these features out of the records, and out of the steps that follow."""

    resumable = True

    names: Strings = Field(min_length=1)

    def patterns(self) -> Collection[str]:
        return self.names

    def needs(self, features: Features) -> Collection[str]:
        return expand(self.names, features, "drop")

    def gives(self, features: Features) -> Features:
        gone = set(expand(self.names, features, "drop"))
        return {name: each for name, each in features.items() if name not in gone}

    def at_serving(self) -> "Drop":
        return DropIfThere.model_construct(names=self.names)

    def apply(self, batch: Batch) -> Iterator[Batch]:
        gone = expand(self.names, self.place.features, "drop")
        yield batch.without(*set(gone) & set(batch.rows.schema.names))


class DropIfThere(Drop):
    """At serving time, rows need not have what is only dropped."""

    def needs(self, features: Features) -> Collection[str]:
        return ()
