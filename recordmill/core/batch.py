"""The one element that flows from a reader to the encoder."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from recordmill.core.columns import arrow_type
from recordmill.core.ledger import MANY_REJECTS, Fault, Ledger, Reject, Rejects, sum_ledgers
from recordmill.schemas.errors import DataError, UsageError, show, suggest
from recordmill.schemas.feature import Features

MAX_RAW_BYTES = 64 << 10
# Columns whose names begin so carry keys from the reader to the steps that divide `train`.
SPLIT_KEY = "__split_key__"
CLASS_KEY = f"{SPLIT_KEY}class"
# Before windows are cut: the split that each point lies in, and a number that is equal in rows
# which must stay in one batch.
POINT_SPLIT, RUN = f"{SPLIT_KEY}split", f"{SPLIT_KEY}run"
T = TypeVar("T")


class RawRows(Protocol):
    """Rows as the input held them. `Cells` is one; another may compute them on demand.

    One that is quicker with many rows at once also has `texts`, which takes an array of indices.
    """

    def text(self, index: int) -> bytes: ...

    def hashes(self, seed: int) -> np.ndarray:
        """A uint64 for each row, which depends on nothing but its content and `seed`."""


class Passage(NamedTuple):
    """Consecutive input rows of one file. A line of 0 stands for the whole file."""

    file: str
    lines: np.ndarray
    raw: RawRows


@dataclass(frozen=True)
class Origin:
    """Where each row of a batch came from: row i is input row `indices[i]` of the passages."""

    passages: Sequence[Passage]
    indices: np.ndarray

    @staticmethod
    def of(*passages: Passage) -> "Origin":
        return Origin(passages, np.arange(sum(len(passage.lines) for passage in passages)))

    @property
    def first_file(self) -> str:
        return self.passages[0].file if self.passages else ""

    def take(self, rows: np.ndarray) -> "Origin":
        return replace(self, indices=self.indices[rows])

    def hashes(self, seed: int) -> np.ndarray:
        each = [passage.raw.hashes(seed) for passage in self.passages]
        return np.concatenate([np.empty(0, np.uint64), *each])[self.indices]

    def rejects(self, reasons: Iterable[tuple[int, str | None, str]]) -> Iterator[Reject]:
        """A reject for each (row, field, reason)."""
        starts = np.cumsum([0, *(len(passage.lines) for passage in self.passages)])
        for row, field, reason in reasons:
            which = int(starts.searchsorted(self.indices[row], "right")) - 1
            file, lines, raw = self.passages[which]
            index = int(self.indices[row] - starts[which])
            text = raw.text(index)[:MAX_RAW_BYTES].decode("utf-8", "backslashreplace")
            yield Reject(file, int(lines[index]) or None, field, reason, text)


class Position(NamedTuple):
    """A batch's place in the input order: its unit, then its number in each division of that.

    `last` says for each of those numbers whether it is the final one, and `next_unit` is 0 for
    the final unit, so that a set of positions shows by itself whether a batch is missing.
    """

    unit: int = 0
    parts: tuple[int, ...] = ()
    last: tuple[bool, ...] = ()
    next_unit: int = 0

    @staticmethod
    def loose(number: int) -> "Position":
        """Of a batch that is a unit by itself, in input that has no order. `number` is above 0."""
        return Position(number, (0,), (True,), number)

    @property
    def is_loose(self) -> bool:
        return self.unit == self.next_unit != 0

    def part(self, number: int, is_last: bool) -> "Position":
        return self._replace(parts=(*self.parts, number), last=(*self.last, is_last))

    @property
    def name(self) -> str:
        return "-".join([f"{self.unit:08d}", *map(str, self.parts)])


@dataclass(frozen=True)
class Batch:
    """Rows of one split as an Arrow RecordBatch, with their origin and the account of the rest.

    A step of your own reads `rows` and `split`, and returns `with_column(...)`, `without(...)`,
    `drop(...)` or `reject(...)`. The other attributes are recordmill's own.
    """

    rows: pa.RecordBatch
    origin: Origin
    ledger: Ledger
    split: str = "train"
    position: Position = Position()
    key_features: Features | None = None  # how the columns of SPLIT_KEY were read
    divided_by: object = None  # the step that made `split` final

    def __len__(self) -> int:
        return len(self.origin.indices)

    def with_column(self, name: str, values: pa.Array | np.ndarray | list) -> "Batch":
        """Add a feature, or replace the one of that name. A null is a missing value."""
        if not isinstance(name, str) or not name:
            raise UsageError(f"{name!r:.60} cannot name a feature. Give the name first, as text.")
        column = as_array(values, f"column {name}")
        if len(column) != len(self):
            raise UsageError(
                f"column {name} has {len(column)} values for {len(self)} rows. "
                "To leave rows out, use Batch.drop, which counts them."
            )
        columns = dict(zip(self.rows.schema.names, self.rows.columns, strict=True))
        columns[name] = column
        return replace(self, rows=pa.RecordBatch.from_pydict(columns))

    def without(self, *names: str) -> "Batch":
        """Leave these features out of the records."""
        for name in names:
            if name not in self.rows.schema.names:
                hint = suggest(str(name), self.rows.schema.names)
                raise UsageError(f"there is no feature {show(str(name))} to leave out.{hint}")
        return replace(self, rows=self.rows.drop_columns(list(set(names))))

    def drop(self, mask: pa.Array | np.ndarray, reason: str) -> "Batch":
        """Leave out the rows where `mask` is true, and count them under `reason`."""
        unwanted = as_mask(mask, len(self))
        counted = Ledger(dropped=Counter({str(reason): int(unwanted.sum())}))
        return with_counts(keep_rows(self, ~unwanted), counted)

    def reject(self, mask: pa.Array | np.ndarray, field: str, reason: str) -> "Batch":
        """Turn the rows where `mask` is true into rejects, which count against `max_rejects`."""
        return without_faults(
            self, [Fault(np.flatnonzero(as_mask(mask, len(self))), field, lambda _: str(reason))]
        )


class Served(Batch):
    """Each row must come out, so none is dropped."""

    def drop(self, mask: Any, reason: str) -> Batch:
        return self


def rows_by_split(batch: Batch) -> dict[str, np.ndarray]:
    """A mask for each split. Only the points of time series differ in that within a batch."""
    if batch.rows.schema.get_field_index(POINT_SPLIT) < 0:
        return {batch.split: np.ones(len(batch), bool)}
    splits = batch.rows[POINT_SPLIT].dictionary_encode()
    names, choices = splits.dictionary.to_pylist(), np.from_dlpack(splits.indices)
    return {name.decode(): choices == number for number, name in enumerate(names)}


def empty_batch(features: Features, ledger: Ledger, split: str = "train") -> Batch:
    """A batch with no rows, to carry counts or rejects."""
    columns = {name: pa.nulls(0, arrow_type(feature)) for name, feature in features.items()}
    return Batch(pa.RecordBatch.from_pydict(columns), Origin.of(), ledger, split)


def as_array(values: Any, what: str) -> pa.Array:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values if isinstance(values, pa.Array) else values.combine_chunks()
    if isinstance(values, np.ndarray) and values.ndim == 2 and values.shape[1]:
        return pa.FixedSizeListArray.from_arrays(as_array(values.ravel(), what), values.shape[1])
    try:
        return pa.array(values)
    except (TypeError, OverflowError, pa.ArrowException) as error:
        raise UsageError(f"{what} needs a value for each row, all of one type ({error}).") from None


def as_mask(mask: Any, rows: int) -> np.ndarray:
    if not hasattr(mask, "__len__") or getattr(mask, "ndim", 1) != 1:
        raise UsageError(f"the mask is {mask!r:.60}. Give true or false for each row.")
    if len(mask) != rows:
        raise UsageError(f"the mask has {len(mask)} values for {rows} rows. Give one for each row.")
    is_arrow = isinstance(mask, pa.Array | pa.ChunkedArray)
    return np.asarray(mask.cast(pa.bool_()).fill_null(False) if is_arrow else mask, bool)


def with_counts(batch: Batch, ledger: Ledger) -> Batch:
    return replace(batch, ledger=batch.ledger + ledger)


def keep_rows(batch: Batch, mask: np.ndarray) -> Batch:
    """The rows where `mask` is true. The caller accounts for the others."""
    if mask.all():
        return batch
    rows = batch.rows.filter(pa.array(mask)) if len(batch.rows) else batch.rows  # with no features
    return replace(batch, rows=rows, origin=batch.origin.take(mask))


def without_faults(batch: Batch, faults: Iterable[Fault]) -> Batch:
    """Turn faulty rows into rejects. A row with several faults is rejected once, for the first."""
    if not (faults := first_faults(faults)):
        return batch
    sound = np.ones(len(batch), bool)
    sound[np.concatenate([fault.rows for fault in faults])] = False
    return with_counts(keep_rows(batch, sound), Ledger(rejects=rejects_of(batch.origin, faults)))


def rejects_of(origin: Origin, faults: Sequence[Fault]) -> Rejects:
    """In order of their rows, none of which may have two faults."""
    # Rows that were regrouped have their passages in files.
    if sum(len(fault.rows) for fault in faults) < MANY_REJECTS or not origin.passages:
        return tuple(origin.rejects(first_reasons(faults)))
    from recordmill.core.reject_table import tabulate

    return tabulate(origin, faults)


def first_faults(faults: Iterable[Fault]) -> list[Fault]:
    """Each fault with the rows that no earlier one has, if there are any."""
    found = [fault for fault in faults if len(fault.rows)]
    is_taken = np.zeros(max((fault.rows.max() + 1 for fault in found), default=0), bool)
    firsts = []
    for fault in found:
        if len(rows := fault.rows[~is_taken[fault.rows]]):
            is_taken[rows] = True
            is_ordered = (rows[1:] > rows[:-1]).all()
            firsts.append(fault._replace(rows=rows if is_ordered else np.unique(rows)))
    return firsts


def first_reasons(faults: Iterable[Fault]) -> list[tuple[int, str | None, str]]:
    """Each faulty row in order, with the field and the reason of its first fault."""
    first = {row: fault for fault in first_faults(faults) for row in fault.rows.tolist()}
    return [(row, first[row].field, first[row].reason(row)) for row in sorted(first)]


def without_rows(batch: Batch, reasons: Iterable[tuple[int, str | None, str]]) -> Batch:
    sound = np.ones(len(batch), bool)
    sound[[row for row, _, _ in reasons]] = False
    return keep_rows(batch, sound)


def number_parts(parts: Iterable[Batch], whole: Position) -> Iterator[Batch]:
    """Give positions to the batches that a unit or a batch is divided into: at least one."""
    for number, (part, is_last) in enumerate(mark_last(parts)):
        yield replace(part, position=whole.part(number, is_last))


def mark_last(items: Iterable[T]) -> Iterator[tuple[T, bool]]:
    rest = iter(items)
    for held in rest:
        for following in rest:
            yield held, False
            held = following
        yield held, True


def join_batches(batches: Sequence[Batch]) -> Batch:
    """One batch from several of one split and schema."""
    if len(batches) == 1:
        return batches[0]
    passages: list[Passage] = []
    indices, seen = [], 0
    for batch in batches:
        passages += batch.origin.passages
        indices.append(batch.origin.indices + seen)
        seen += sum(len(passage.lines) for passage in batch.origin.passages)
    return replace(
        batches[0],
        rows=pa.concat_batches([batch.rows for batch in batches]),
        origin=Origin(passages, np.concatenate(indices)),
        ledger=sum_ledgers(batch.ledger for batch in batches),
    )


def in_position_order(items: Iterable[Any], content: Callable[[Any], Any]) -> list[Any]:
    """What was made of batches, each once. A retry may repeat one, with equal `content`."""
    found: dict[Position, Any] = {}
    for item in items:
        if content(found.setdefault(item.position, item)) != content(item):
            raise DataError(
                "two different batches claim one place in the input, so nothing was written. Read "
                "all the files with one ReadInputs, and return one batch for each batch."
            )
    return [found[position] for position in sorted(found)]


def is_whole(positions: Iterable[Position]) -> bool:
    """Whether these are all the batches of one unit."""
    expected: tuple[int, ...] | None = ()
    for position in sorted(set(positions)):
        parts = position.parts
        if expected is None or parts[: len(expected)] != expected or any(parts[len(expected) :]):
            return False
        expected = next_parts(position)
    return expected is None


def next_parts(position: Position) -> tuple[int, ...] | None:
    """How the parts of the unit's next batch begin, or None after its last."""
    _, parts, last, _ = position
    open_levels = [level for level, is_last in enumerate(last) if not is_last]
    return (*parts[: open_levels[-1]], parts[open_levels[-1]] + 1) if open_levels else None
