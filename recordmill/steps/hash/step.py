"""Ids from a hash, as `tf.strings.to_hash_bucket_fast` gives them."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field

from recordmill.core.batch import Batch
from recordmill.core.passing import ids_for
from recordmill.core.ragged import bytes_of, number_array, offsets_of, presence, scratch
from recordmill.core.step import RowStep
from recordmill.schemas.feature import Features
from recordmill.steps.chosen import OnFeatures
from recordmill.steps.hash.fingerprints import fill_buckets
from recordmill.steps.nesting import values_in, with_columns, with_values
from recordmill.steps.texts import as_texts


class Hash(OnFeatures, RowStep):
    """Replace text or integers by one of `buckets` ids. A missing value stays missing."""

    title = "hash"

    buckets: int = Field(ge=1, lt=2**63, description="The number of ids.")

    def gives(self, features: Features) -> Features:
        chosen = self.chosen(features).items()
        return {**features, **{name: ids_for(each, self.buckets) for name, each in chosen}}

    def apply(self, batch: Batch) -> Iterator[Batch]:
        columns = {}
        for name, column in self.columns(batch):
            texts = as_texts(values_in(column))
            ids = scratch(len(texts), np.int64)
            fill_buckets(bytes_of(texts), offsets_of(texts), self.buckets, ids)
            columns[name] = with_values(column, number_array(ids, presence(texts)))
        yield with_columns(batch, columns)
