"""What the steps that replace the values of chosen features have in common."""

from collections.abc import Collection, Iterator
from typing import ClassVar

import pyarrow as pa
from pydantic import Field

from recordmill.core.batch import Batch
from recordmill.core.passing import UNTYPED, Untyped
from recordmill.core.step import Placed
from recordmill.schemas.errors import UsageError, show
from recordmill.schemas.feature import Feature, Features
from recordmill.schemas.patterns import expand
from recordmill.schemas.section import Strings
from recordmill.steps.nesting import column_of, feature_in


class OnFeatures(Placed):
    resumable = True
    title: ClassVar[str]
    # The stored type that the step cannot take, and what to do about it.
    refused: ClassVar[tuple[str, str]] = (
        "float",
        "text or integers. Declare it as int64 or bytes, or derive whole numbers from it first",
    )

    features: Strings = Field(min_length=1, description="Names, or patterns with *.")

    def patterns(self) -> Collection[str]:
        return self.features

    def needs(self, features: Features) -> list[str]:
        return expand(self.features, features, self.title)

    def chosen(self, features: Features) -> Features:
        found = {name: features.get(name, UNTYPED) for name in self.needs(features)}
        for name, feature in found.items():
            self.check_type(name, feature)
        return found

    def columns(self, batch: Batch) -> Iterator[tuple[str, pa.Array]]:
        for name in self.needs(self.place.features):
            self.check_type(name, feature_in(batch, name, self.place.features))
            yield name, column_of(batch, name)

    def check_type(self, name: str, feature: Feature) -> None:
        kind, wanted = self.refused
        if feature.stored_type == kind and not isinstance(feature, Untyped):
            raise UsageError(f"{self.title}: {show(name)} is {kind}, and this step takes {wanted}.")
