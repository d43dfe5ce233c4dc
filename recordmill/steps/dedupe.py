"""Keeping one of the rows that are alike."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa
from pydantic import Field

from recordmill.core.batch import SPLIT_KEY, Batch, with_counts, without_faults
from recordmill.core.groups import Groups, Judge
from recordmill.core.ledger import Ledger
from recordmill.core.ragged import number_array, presence
from recordmill.core.step import Placed
from recordmill.schemas.feature import Features
from recordmill.schemas.patterns import expand
from recordmill.schemas.section import Strings
from recordmill.steps.digests import digest_array
from recordmill.steps.grouped import unknown_ids
from recordmill.steps.nesting import column_of

NO_KEY = (
    "dedupe: {count} rows have no value in their key, and so count as copies of each other. "
    "If they are not, give a key that every row has."
)


class Dedupe(Placed, Judge):
    """Keep the first of the rows that agree in `key`. One outside train goes before any in it."""

    key: Strings | None = Field(None, min_length=1, description="All features by default.")

    def patterns(self) -> Collection[str]:
        return self.key or ()

    def needs(self, features: Features) -> Collection[str]:
        return expand(self.patterns(), features, "dedupe")

    def at_serving(self) -> None:
        return None

    def columns(self, batch: Batch) -> dict[str, pa.Array]:
        every = [name for name in batch.rows.schema.names if not name.startswith(SPLIT_KEY)]
        return {name: column_of(batch, name) for name in self.needs(self.place.features) or every}

    def screen(self, batch: Batch) -> Batch:
        if not self.key:
            return batch
        features = self.place.features
        faults = unknown_ids(batch.rows, self.needs(features), features, "dedupe")
        batch = without_faults(batch, faults)
        has_key = np.any([presence(column) for column in self.columns(batch).values()], axis=0)
        return with_counts(batch, Ledger(notices=+Counter({NO_KEY: int((~has_key).sum())})))

    def evidence(self, batch: Batch) -> Sequence[pa.Array] | None:
        if not (columns := self.columns(batch)):
            return None
        is_train = np.full(len(batch), batch.split == "train", np.int64)
        return [digest_array(columns), number_array(is_train)]

    def judge(self, groups: Groups) -> np.ndarray:
        return groups.places > 0

    def apply(self, batch: Batch, verdicts: np.ndarray) -> Iterator[Batch]:
        yield batch.drop(verdicts, "duplicate")
