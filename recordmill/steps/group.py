"""One record for each group of rows."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NoReturn

import numpy as np
import pyarrow as pa
from pydantic import Field

from recordmill.core.batch import Batch, with_counts
from recordmill.core.columns import depth_of
from recordmill.core.group_sort import row_bytes
from recordmill.core.groups import Gatherer, Groups
from recordmill.core.ledger import Ledger
from recordmill.core.ragged import list_array, number_array
from recordmill.schemas.errors import DataError, UsageError, show
from recordmill.schemas.feature import Features
from recordmill.schemas.limits import MAX_GROUP_BYTES
from recordmill.schemas.patterns import expand
from recordmill.schemas.section import Strings
from recordmill.steps.digests import digests
from recordmill.steps.grouped import InGroups
from recordmill.steps.nesting import with_columns, with_empty_lists


class Group(InGroups, Gatherer):
    """One record a key. Each feature but the key and the context has an entry for each row."""

    title = "group"
    makes_rows = True

    max_items: int | None = Field(None, ge=1, lt=2**63, description="Later rows are dropped.")
    context: Strings = Field([], description="Features that are the same throughout a group.")

    def patterns(self) -> Collection[str]:
        return [*super().patterns(), *self.context]

    def items(self, names: Collection[str], features: Features) -> list[str]:
        """Those of `names` that become lists."""
        single = set(expand([*self.by, *self.context], features, self.title))
        return [name for name in names if name not in single]

    def has_feature_lists(self, features: Features) -> bool:
        return any(features[name].is_list for name in self.items(features, features))

    def gives(self, features: Features) -> Features:
        is_sequence = self.has_feature_lists(features)
        items = self.items(features, features)
        lists = {name: self.as_list(name, features[name], is_sequence) for name in items}
        return {**super().gives(features), **lists}

    def at_serving(self) -> NoReturn:
        raise UsageError("prepare cannot give these records: each is made of a group of rows.")

    def screen(self, batch: Batch) -> Batch:
        items = self.items(batch.rows.schema.names, self.place.features)
        batch = self.without_gaps(batch, listed=items)
        for name in filter(self.is_untyped, items):
            if depth_of(batch.rows[name].type) or self.has_feature_lists(self.place.features):
                raise self.unforeseen(name)
        return batch

    def sort_columns(self, rows: pa.RecordBatch) -> Sequence[pa.Array]:
        return self.key_and_ranks(rows)

    def looks_back(self) -> int:
        return 1  # to compare its split and its context

    def may_cut_after(self, rows: pa.RecordBatch) -> bool:
        is_full = self.max_items is not None and len(rows) >= self.max_items
        return is_full or row_bytes(rows).sum() > MAX_GROUP_BYTES

    def apply(self, groups: Groups) -> Iterator[Batch]:
        self.refuse_differences(groups)
        is_kept = groups.places < (self.max_items or np.inf)
        is_kept &= groups.numbers >= groups.repeated  # a group that began earlier is done
        self.refuse_large(groups, is_kept)
        kept = np.flatnonzero(is_kept)
        dropped = +Counter(max_items=len(is_kept) - groups.repeated - len(kept))
        parts = [self.records(groups, rows, split) for split, rows in groups.by_split(kept)]
        first, *others = parts or [groups.take(kept, groups.batch.split)]
        yield from [with_counts(first, Ledger(dropped=dropped)), *others]

    def records(self, groups: Groups, rows: np.ndarray, split: str) -> Batch:
        offsets = np.flatnonzero(np.diff(groups.numbers[rows], prepend=-1, append=-1))
        heads, columns = groups.take(rows[offsets[:-1]], split), groups.batch.rows
        lists = {
            name: list_array(with_empty_lists(columns[name].take(number_array(rows))), offsets)
            for name in self.items(columns.schema.names, self.place.features)
        }
        counts = Ledger(rows_made=len(heads), rows_merged=len(rows))
        return replace(with_columns(heads, lists), ledger=counts)

    def refuse_differences(self, groups: Groups) -> None:
        firsts, (names, splits) = groups.starts[groups.numbers], groups.splits
        for row in np.flatnonzero(splits != splits[firsts])[:1].tolist():
            raise self.refusal(
                groups,
                row,
                f"has rows in both {names[splits[firsts[row]]]} and {names[splits[row]]}. With "
                "splits or folds, give the input columns that its key comes from as split_key. "
                "Otherwise, add a feature to by that differs between those splits.",
            )
        for name in self.named(self.context):
            own = digests({name: groups.batch.rows[name]})
            for row in np.flatnonzero((own != own[firsts]).any(axis=1))[:1].tolist():
                one, other = (shown(groups.batch.rows[name][at]) for at in (firsts[row], row))
                raise self.refusal(
                    groups,
                    row,
                    f"has both {one} and {other} in {show(name)}. Correct the row, or take the "
                    "feature out of context.",
                )

    def refuse_large(self, groups: Groups, is_kept: np.ndarray) -> None:
        sizes = np.add.reduceat(row_bytes(groups.batch.rows) * is_kept, groups.starts)
        for row in groups.starts[sizes > MAX_GROUP_BYTES][:1].tolist():
            raise self.refusal(
                groups,
                row,
                f"has {groups.sizes[row]:,} rows, and would take more than the limit of "
                f"{MAX_GROUP_BYTES >> 20} MiB. Give a smaller max_items, or filter that key out.",
            )

    def refusal(self, groups: Groups, row: int, cause: str) -> DataError:
        rows = groups.batch.rows
        key = ", ".join(f"{name} {shown(rows[name][row])}" for name in self.named(self.by))
        [place] = groups.batch.origin.rejects([(row, None, f"the group of {key} {cause}")])
        return DataError(f"{place}\nNothing was written.")


def shown(value: pa.Scalar) -> str:
    own = value.as_py()
    return show(own) if isinstance(own, bytes) else "no value" if own is None else f"{own!s:.60}"
