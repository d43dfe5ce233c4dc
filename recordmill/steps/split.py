"""Dividing `train` into splits."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pyarrow as pa

from recordmill.core.batch import SPLIT_KEY, Batch, keep_rows, with_counts, without_faults
from recordmill.core.cells import Cells
from recordmill.core.checks import with_default
from recordmill.core.ledger import Ledger, Ranges
from recordmill.core.step import RowStep
from recordmill.schemas.errors import UsageError, first_few, show
from recordmill.schemas.feature import EPOCH, Feature, Features
from recordmill.schemas.source_options import SourceOptions
from recordmill.schemas.splitting import SplitBy

# Keys among a ledger's ranges.
TIMES, MET = "split by time", "split by value {}"
# The seconds since 1970 that are shown as dates too.
DATES = range(10**8, 253_402_300_800)


class Split(RowStep):
    """Divide the rows of `train` by `shares` or by `rule`, and leave other splits alone."""

    resumable = True
    changes_split = True

    shares: dict[str, float] | None
    key: str | None
    rule: SplitBy | None
    seed: int

    def reads(self) -> Features:
        if self.key:
            return {SPLIT_KEY: Feature(type="bytes", column=self.key, required=False)}
        return {SPLIT_KEY: self.rule.key_feature()} if self.rule else {}

    def needs(self, features: Features) -> Collection[str]:
        return ()

    def gives(self, features: Features) -> Features:
        return {name: feature for name, feature in features.items() if name != SPLIT_KEY}

    def divides(self, batch: Batch) -> bool:
        return batch.split == "train" and batch.divided_by is None

    def apply(self, batch: Batch) -> Iterator[Batch]:
        if batch.divided_by not in (None, self):
            raise UsageError("the rows were given their splits by another spec. Use the same one.")
        is_divided, keys = self.divides(batch), None
        # With plain shares, rows that were read with a `split_key` still stay together.
        read_as = batch.key_feature
        is_grouped = read_as and read_as.type == "bytes" and read_as.default is None
        if is_divided and (wanted := self.reads().get(SPLIT_KEY, read_as if is_grouped else None)):
            batch = with_keys(batch, wanted)
            keys = batch.rows[SPLIT_KEY]
            batch = with_counts(batch, Ledger(ranges=self.survey(keys)))
        if SPLIT_KEY in batch.rows.schema.names:
            batch = batch.without(SPLIT_KEY)
        batch = replace(batch, divided_by=self)
        yield from divide_batch(batch, *self.choose(batch, keys)) if is_divided else [batch]

    def survey(self, keys: pa.Array) -> Ranges:
        """The span of the times, or a mark for each listed value that was met."""
        if not self.rule or not len(keys):
            return Ranges()
        if not self.rule.values:
            return time_span(np.asarray(keys))
        import pyarrow.compute as pc

        listed = pa.array(
            [value for some in self.rule.values.values() for value in some], keys.type
        )
        met = listed.filter(pc.is_in(listed, keys.unique())).to_pylist()
        return Ranges({MET.format(value.decode()): (1, 1) for value in met})

    def warnings(self, ledger: Ledger) -> Iterator[str]:
        for split in self.rule.values or () if self.rule else ():
            if unmet := self.explain_split(split, ledger):
                yield f"split_by.values.{split}:{unmet}"

    def explain_split(self, split: str, ledger: Ledger) -> str:
        if not self.rule or not self.rule.values:
            return describe_span(self.rule.starts, ledger) if self.rule else ""
        unmet = [v for v in self.rule.values.get(split, ()) if MET.format(v) not in ledger.ranges]
        return (
            f" No row of train has {first_few(unmet, 5)} in the column {self.rule.column}. "
            "Check its spelling and letter case."
        ) * bool(unmet)

    def choose(self, batch: Batch, keys: pa.Array | None) -> tuple[list[str], np.ndarray]:
        if self.rule and self.rule.values:
            return by_value(keys, self.rule.values)
        if self.rule:
            return by_time(np.asarray(keys), self.rule.starts)
        hashed = batch.origin if keys is None else Cells.of(plain_keys(keys))
        return by_shares(hashed.hashes(self.seed), self.shares or {})


def with_keys(batch: Batch, wanted: Feature) -> Batch:
    """Rows that were read by another spec have the key only as a feature, if at all."""
    column, names = str(wanted.column), batch.rows.schema.names
    if SPLIT_KEY not in names or batch.key_feature != wanted:
        if column not in names:
            raise UsageError(f"the split depends on {show(column)}. Give ReadInputs this spec.")
        from recordmill.sources.conform import values_from

        keys, faults, _ = values_from(column, batch.rows[column], wanted, SourceOptions())
        batch = without_faults(batch.with_column(SPLIT_KEY, with_default(keys, wanted)), faults)
    if not batch.rows[SPLIT_KEY].null_count:
        return batch
    reason = "the value is missing, and the row's split depends on it."
    return batch.reject(batch.rows[SPLIT_KEY].is_null(), column, reason)


def plain_keys(keys: pa.Array) -> pa.Array:
    """`7.0` as `7`: pandas writes whole numbers so in any file in which the column has a gap."""
    import pyarrow.compute as pc

    if not pc.any(pc.match_substring(keys, ".0")).as_py():
        return keys
    return pc.replace_substring_regex(keys, r"^(-?[0-9]+)\.0+$", r"\1")


def by_shares(hashes: np.ndarray, shares: Mapping[str, float]) -> tuple[list[str], np.ndarray]:
    """The splits' names, and for each hash the index of its split.

    Splits take their ranges of the hash in order of name, so their order in a spec is free.
    """
    names = sorted(shares)
    bounds = np.cumsum([shares[name] for name in names[:-1]])
    return names, bounds.searchsorted((hashes >> np.uint64(11)) / 2.0**53, "right")


def by_value(keys: pa.Array, values: Mapping[str, list[str]]) -> tuple[list[str], np.ndarray]:
    import pyarrow.compute as pc

    names = list(dict.fromkeys(["train", *values]))
    choices = np.zeros(len(keys), np.int64)
    for name, listed in values.items():
        choices[np.asarray(pc.is_in(keys, pa.array(listed, keys.type)))] = names.index(name)
    return names, choices


def by_time(times: np.ndarray, starts: Mapping[str, int]) -> tuple[list[str], np.ndarray]:
    return ["train", *starts], np.array(list(starts.values())).searchsorted(times, "right")


def time_span(times: np.ndarray) -> Ranges:
    return Ranges({TIMES: (int(times.min()), int(times.max()))} if len(times) else {})


def describe_span(starts: Mapping[str, int], ledger: Ledger) -> str:
    def shown(time: float) -> str:
        is_date = int(time) in DATES
        return (
            f"{time} ({EPOCH + timedelta(seconds=time):%Y-%m-%d %H:%M:%S})"
            if is_date
            else f"{time}"
        )

    if TIMES not in ledger.ranges:
        return ""
    first, last = map(shown, ledger.ranges[TIMES])
    cutoffs = ", ".join(f"{name} at {shown(start)}" for name, start in starts.items())
    return (
        f" The times run from {first} to {last}, and split_by starts {cutoffs}. A cut-off is in "
        "the column's own unit, and a date stands for seconds since 1970."
    )


def divide_batch(batch: Batch, names: Sequence[str], choices: np.ndarray) -> Iterator[Batch]:
    """A batch for each split that gets rows: row i goes to names[choices[i]]."""
    for number in np.flatnonzero(np.bincount(choices, minlength=1)).tolist() or [0]:
        yield replace(keep_rows(batch, choices == number), split=names[number])
        batch = replace(batch, ledger=Ledger())
