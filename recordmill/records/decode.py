"""From Examples and SequenceExamples to Arrow columns, in the layout of `core/columns.py`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from recordmill.core.cells import PADDING
from recordmill.core.ragged import binary_array, list_array, number_array, scratch
from recordmill.records import wire
from recordmill.records.frames import Records
from recordmill.schemas.errors import DataError
from recordmill.schemas.feature import StoredType
from recordmill.schemas.limits import MAX_COLUMNS

KINDS: dict[StoredType, int] = {"bytes": wire.BYTES, "float": wire.FLOAT, "int64": wire.INT64}
TYPES = {kind: name for name, kind in KINDS.items()}
# Features times records decoded at once: every column has a cell for every record, used or not.
MAX_CELLS = 4 << 20


class Key(NamedTuple):
    """A feature of the context, which is all that an Example has, or a feature list."""

    name: str
    sequence: bool = False

    @property
    def order(self) -> tuple[bool, str]:
        """The context first, and by name: the order within a record means nothing."""
        return self.sequence, self.name


@dataclass(frozen=True)
class Column:
    """One feature of consecutive records, read as one type.

    Item i has the kind kinds[i] and, if that is `type`, values[offsets[i]:offsets[i + 1]]. An item
    is a record or, in a feature list, a step: record i has those from steps[i] to steps[i + 1].
    """

    type: StoredType
    present: np.ndarray
    kinds: np.ndarray
    offsets: np.ndarray
    values: pa.Array
    steps: np.ndarray | None = None

    @property
    def is_typed(self) -> np.ndarray:
        return self.kinds == KINDS[self.type]

    @property
    def is_mistyped(self) -> np.ndarray:
        return ~self.is_typed & (self.kinds != wire.NO_KIND)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def row_of(self, items: np.ndarray) -> np.ndarray:
        return items if self.steps is None else self.steps.searchsorted(items, "right") - 1

    def as_lists(self) -> pa.Array:
        """A list for each record, or for each step of each record."""
        return self.by_record(list_array(self.values, self.offsets, self.is_typed))

    def as_singles(self) -> pa.Array:
        """A value for each record or step: null where there is not exactly one."""
        is_single = self.lengths == 1
        if is_single.all():
            return self.by_record(self.values)
        return self.by_record(self.values.take(number_array(self.offsets[:-1], is_single)))

    def by_record(self, items: pa.Array) -> pa.Array:
        return items if self.steps is None else list_array(items, self.steps, self.present)


@dataclass(frozen=True)
class Examples:
    """Records, and where each feature that occurs stands in each. Values are read on demand."""

    records: Records
    ranges: dict[Key, np.ndarray]

    def __len__(self) -> int:
        return len(self.records)

    def has(self, key: Key) -> np.ndarray:
        """Whether each record names the feature, with a kind or without."""
        return self.ranges[key][:, 1] > 0 if key in self.ranges else np.zeros(len(self), bool)

    def title_of(self, key: Key) -> str:
        """The name to show: a feature and a feature list may have the same."""
        is_taken = key.sequence and Key(key.name) in self.ranges
        return f"{key.name} (feature list)" if is_taken else key.name

    def column(self, key: Key, stored: StoredType) -> Column:
        data = self.records.payloads.data
        ranges = self.ranges[key] if key in self.ranges else np.zeros((len(self), 2), np.int32)
        size = int((ranges[:, 1] - ranges[:, 0]).sum(dtype=np.int32))
        steps = None
        if key.sequence:
            steps = np.empty(len(self) + 1, np.int64)
            features = scratch(size // 2 * 2, np.int32).reshape(-1, 2)  # a step takes two bytes
            if (row := wire.locate_steps(data, ranges, steps, features)) < len(self):
                raise not_an_example(self.records, row)
            ranges = features[: steps[-1]]

        kinds, offsets = np.empty(len(ranges), np.uint8), np.empty(len(ranges) + 1, np.int64)
        ends = scratch(size // 2 + 1 if stored == "bytes" else 1, np.int64)  # a string takes two
        content = scratch(size + PADDING, np.uint8)
        item, size = wire.read_features(data, ranges, KINDS[stored], kinds, offsets, ends, content)
        count = int(offsets[item])
        if stored == "int64":
            numbers = scratch(count, np.int64)
            if (sound := wire.read_varints(content, size, numbers)) < count:
                item = int(offsets[: item + 1].searchsorted(sound, "right")) - 1
        if item < len(ranges):
            row = item if steps is None else int(steps.searchsorted(item, "right")) - 1
            raise not_an_example(self.records, row)
        values = (
            number_array(numbers) if stored == "int64" else copied(stored, count, ends, content)
        )
        present = self.has(key) if key.sequence else kinds != wire.NO_KIND
        return Column(stored, present, kinds, offsets, values, steps)

    def columns(self, key: Key) -> list[Column]:
        """A feature whose type is not known, read as each type that it has: usually one."""
        first = self.column(key, "int64")
        found = [TYPES[kind] for kind in TYPES if (first.kinds == kind).any()]
        return [first if each == "int64" else self.column(key, each) for each in found] or [first]


def copied(stored: StoredType, count: int, ends: np.ndarray, content: np.ndarray) -> pa.Array:
    if stored == "float":
        return number_array(fitted(content, 4 * count).view(np.float32))
    return binary_array(fitted(content, ends[count]), fitted(ends, count + 1))


def fitted(array: np.ndarray, count: int) -> np.ndarray:
    """The first `count` items, copied if they would keep a much larger buffer alive."""
    if 4 * count >= 3 * len(array):
        return array[:count]
    copy = scratch(count, array.dtype)
    copy[:] = array[:count]
    return copy


def parse(blocks: Iterable[Records], columns: int = 0) -> Iterator[Examples]:
    """Find the features of every record, in runs short enough to ask `columns` columns of."""
    width = max(columns, 16)
    for records in blocks:
        while len(records):
            run = records.part(0, MAX_CELLS // width)
            if (examples := locate(run, width)) is None:
                width = min(4 * width, MAX_COLUMNS)
            else:
                yield examples
                records = records.part(len(run), len(records))


def locate(records: Records, width: int) -> Examples | None:
    """None if the records have more than `width` features between them."""
    payloads = records.payloads
    slots, names = np.zeros(4 << width.bit_length(), np.int64), np.empty((width, 3), np.int64)
    ranges = scratch(width * len(records) * 2, np.int32).reshape(width, len(records), 2)
    ranges[:] = 0
    count, row = wire.locate_features(
        payloads.data, payloads.starts, payloads.stops, slots, names, ranges
    )
    if count == wire.MALFORMED:
        raise not_an_example(records, row)
    if count == wire.TOO_MANY_NAMES:
        if width < MAX_COLUMNS:
            return None
        raise too_many_features(records.place(row))
    found = {}
    for (start, stop, section), where in zip(names[:count].tolist(), ranges, strict=False):
        try:
            name = payloads.data[start:stop].tobytes().decode()
        except UnicodeDecodeError:
            raise not_an_example(records, int(payloads.stops.searchsorted(stop))) from None
        found[Key(name, section == wire.FIELD_2)] = where
    return Examples(records, found)


def not_an_example(records: Records, row: int) -> DataError:
    return DataError(
        f"{records.place(row)}: the record is sound, but is neither a tf.train.Example nor a "
        "tf.train.SequenceExample. Read it with the program that wrote it, and save it as one."
    )


def too_many_features(place: str) -> DataError:
    return DataError(
        f"{place}: the records have more than the limit of {MAX_COLUMNS:,} feature names. "
        "Store such sparse data as a list of ids and a list of values."
    )
