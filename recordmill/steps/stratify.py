"""Dividing `train` so that each class has the given shares."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from recordmill.core.batch import CLASS_KEY, Batch
from recordmill.core.cells import Cells
from recordmill.core.groups import Groups, Judge
from recordmill.core.ledger import Ledger
from recordmill.core.ragged import number_array
from recordmill.schemas.feature import Feature, Features
from recordmill.steps.digests import digest_array
from recordmill.steps.nesting import column_of
from recordmill.steps.split import divide_batch, plain_keys, with_key


class Stratify(Judge):
    """A class is put in order of its rows' hash, and cut at the shares.

    So equal rows stay together, unless a cut falls among them, and new rows move few old ones.
    """

    shares: dict[str, float]
    column: str
    feature: str | None  # that holds the class already, with its type
    seed: int

    @property
    def names(self) -> list[str]:
        return sorted(self.shares, key=lambda name: (name != "train", name))

    def reads(self) -> Features:
        text = Feature(type="bytes", column=self.column, required=False)
        return {} if self.feature else {CLASS_KEY: text}

    def needs(self, features: Features) -> Collection[str]:
        return [self.feature] if self.feature else []

    def gives(self, features: Features) -> Features:
        return {name: feature for name, feature in features.items() if name != CLASS_KEY}

    def screen(self, batch: Batch) -> Batch:
        for name, wanted in self.reads().items() if batch.split == "train" else ():
            batch = with_key(batch, name, wanted)
        return batch

    def evidence(self, batch: Batch) -> Sequence[pa.Array] | None:
        if batch.split != "train":
            return None
        classes = column_of(batch, self.feature or CLASS_KEY)
        key = digest_array({"": classes if self.feature else plain_keys(classes)})
        return [key, number_array(batch.origin.hashes(self.seed).view(np.int64))]

    def judge(self, groups: Groups) -> np.ndarray:
        """Each class rounds by a chance of its own, so that many small ones meet the shares too."""
        keys = Cells.of(groups.batch.rows.column(0).take(number_array(groups.starts)))
        chance = ((keys.hashes(self.seed) >> np.uint64(44)) + 0.5)[groups.numbers] / 2**20
        bounds = np.cumsum([self.shares[name] for name in self.names[:-1]])
        if "train" in self.shares:  # which gets a row even of the smallest class
            chance *= np.minimum(groups.sizes * self.shares["train"], 1)
        return bounds.searchsorted((groups.places + chance) / groups.sizes, "right")

    def apply(self, batch: Batch, verdicts: np.ndarray) -> Iterator[Batch]:
        if CLASS_KEY in batch.rows.schema.names:
            batch = batch.without(CLASS_KEY)
        names = self.names if batch.split == "train" else [batch.split]
        return divide_batch(replace(batch, divided_by=self), names, verdicts)

    def explain_split(self, split: str, ledger: Ledger) -> str:
        return (
            f" The classes in {self.column} may be too small for it: one of a single row stays in "
            "train. Stratify by a column that has few values."
        ) * (split in self.shares)
