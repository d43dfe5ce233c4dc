"""Giving each row the values of the rows before it in its group."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NoReturn

import numpy as np
import pyarrow as pa
from pydantic import Field

from recordmill.core.batch import Batch
from recordmill.core.columns import depth_of
from recordmill.core.groups import Gatherer, Groups
from recordmill.core.passing import UNTYPED
from recordmill.core.sharing import is_shared, spanned, unshared
from recordmill.core.weights import VALUE_BYTES, content_between, cuts_by_weight
from recordmill.schemas.errors import UsageError, show
from recordmill.schemas.feature import Features
from recordmill.schemas.patterns import expand
from recordmill.schemas.section import Strings
from recordmill.steps import nesting
from recordmill.steps.grouped import InGroups

ENDING = "_history"


class History(InGroups, Gatherer):
    """Each row gains `<feature>_history`: the values in the rows before it, oldest first."""

    title = "history"

    features: Strings = Field(min_length=1, description="Names, or patterns with *.")
    length: int = Field(ge=1, lt=2**31, description="The most rows that a history goes back.")

    def patterns(self) -> Collection[str]:
        return [*super().patterns(), *self.features]

    def gives(self, features: Features) -> Features:
        chosen = expand(self.features, features, self.title)
        refuse_clash(chosen, features)
        added = {name + ENDING: self.as_list(name, features.get(name, UNTYPED)) for name in chosen}
        return {**super().gives(features), **added}

    def may_differ(self) -> Collection[str]:
        return [name + ENDING for name in self.named(self.features)]

    def at_serving(self) -> NoReturn:
        raise UsageError("prepare cannot give these records: a history is made of other rows.")

    def screen(self, batch: Batch) -> Batch:
        refuse_clash(chosen := self.named(self.features), batch.rows.schema.names)
        batch = self.without_gaps(batch, listed=chosen)
        for name in filter(self.is_untyped, chosen):
            if depth_of(batch.rows[name].type):
                raise self.unforeseen(name)
        return batch

    def sort_columns(self, rows: pa.RecordBatch) -> Sequence[pa.Array]:
        return self.key_and_ranks(rows)

    def looks_back(self) -> int:
        return self.length

    def apply(self, groups: Groups) -> Iterator[Batch]:
        rows, stops = groups.batch.rows, np.arange(len(groups.batch))
        columns = {name: nesting.with_empty_lists(rows[name]) for name in self.named(self.features)}
        starts = np.maximum(stops - self.length, groups.starts[groups.numbers])
        sizes = content_between(columns.values(), np.arange(len(rows) + 1))
        before = np.append(0, np.cumsum(sizes + VALUE_BYTES * len(columns)))
        weights = before[stops] - before[starts]
        for split, own in groups.by_split(stops[groups.repeated :]):
            for first, end in pairwise(cuts_by_weight(weights[own], nesting.PART_BYTES)):
                some = own[first:end]
                added = {
                    name + ENDING: histories(column, starts[some], some)
                    for name, column in columns.items()
                }
                yield nesting.with_columns(groups.take(some, split), added)


def histories(values: pa.Array, starts: np.ndarray, stops: np.ndarray) -> pa.Array:
    """Neighbouring rows share their values, where the encoder can read them so."""
    lists = spanned(
        pa.concat_arrays([values[starts[0] : stops[-1]]]), starts - starts[0], stops - starts
    )
    return lists if is_shared(lists) else unshared(lists)


def refuse_clash(chosen: Collection[str], names: Collection[str]) -> None:
    for name in chosen:
        if name + ENDING in names:
            raise UsageError(
                f"history: there is a feature {show(name + ENDING)} already. Drop that, or derive "
                f"a copy of {show(name)} under another name."
            )
