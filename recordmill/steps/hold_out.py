"""Moving the last rows of each group out of `train`."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Annotated, Any, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, field_validator

from recordmill.core.batch import Batch, with_counts
from recordmill.core.groups import Groups, Judge
from recordmill.core.ledger import Ledger
from recordmill.core.step import Place
from recordmill.schemas.errors import UsageError, counted
from recordmill.schemas.section import SplitName
from recordmill.steps.grouped import InGroups
from recordmill.steps.split import divide_batch


class HoldOut(InGroups, Judge):
    """Move each group's last rows out of train, the very last to the last split named."""

    title = "hold_out"

    last: dict[SplitName, Annotated[int, Field(ge=1, lt=2**31)]] = Field(
        min_length=1, description="The rows of each group for each split, as {valid: 1, test: 1}."
    )

    @field_validator("last")
    @classmethod
    def _refuse_train(cls, last: dict[str, int]) -> dict[str, int]:
        if "train" in last:
            raise ValueError("train keeps the rows that are not held out, so leave it out here")
        return last

    @property
    def short(self) -> int:
        """The verdict that counts a group that is too short. The lower ones are splits."""
        return len(self.last) + 1

    @property
    def tally_key(self) -> str:
        return f"hold_out {self.place.ordinal} short"

    def new_splits(self) -> Collection[str]:
        return self.last.keys()

    def prepare(self, place: Place) -> Self:
        if place.is_train_divided_away or (place.splits and "train" not in place.splits):
            raise UsageError("hold_out takes rows out of the split train, and there is none.")
        self.refuse_taken(place.splits)
        return super().prepare(place)

    def refuse_taken(self, splits: Collection[str]) -> None:
        for split in sorted(self.last.keys() & set(splits)):
            raise UsageError(f"hold_out: {split} gets its rows in another way already. Rename one.")

    def at_serving(self) -> None:
        return None

    def screen(self, batch: Batch) -> Batch:
        self.refuse_taken([batch.split])
        return self.without_gaps(batch) if batch.split == "train" else batch

    def evidence(self, batch: Batch) -> Sequence[pa.Array] | None:
        return self.key_and_ranks(batch.rows) if batch.split == "train" else None

    def judge(self, groups: Groups) -> np.ndarray:
        counts = np.cumsum([0, *self.last.values()])
        in_train = groups.sizes - counts[-1]
        moved = counts.searchsorted(groups.places - in_train, "right")
        return np.where(in_train > 0, moved, self.short * (groups.places == 0))

    def apply(self, batch: Batch, verdicts: np.ndarray) -> Iterator[Batch]:
        short = +Counter({self.tally_key: int(np.count_nonzero(verdicts == self.short))})
        batch = with_counts(batch, Ledger(tallies=short))
        return divide_batch(batch, [batch.split, *self.last], verdicts % self.short)

    def tallies(self, ledger: Ledger) -> Mapping[str, Any]:
        return {"short_groups": ledger.tallies[self.tally_key]}

    def explain_split(self, split: str, ledger: Ledger) -> str:
        return (
            f" hold_out needs groups of more than {counted(sum(self.last.values()), 'row')}, and "
            f"{ledger.tallies[self.tally_key]:,} were shorter. Check its by."
        ) * (split in self.last)
