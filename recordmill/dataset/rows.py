"""From the frames of a few records to a dict of NumPy values for each.

Decoding column by column costs too much for one record, so all features of a type are read at once.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from recordmill.core.cells import PADDING, Cells
from recordmill.dataset.numpy_batches import RaggedArray, as_numpy, cut
from recordmill.dataset.shards import decode
from recordmill.kernels.jit import kernel
from recordmill.records import wire
from recordmill.records.decode import KINDS, Examples, Key
from recordmill.records.frames import Records, find_payloads
from recordmill.records.header import HEADER, TRAILER
from recordmill.schemas.errors import DataError
from recordmill.schemas.feature import StoredType
from recordmill.schemas.layout import Layout

Row = dict[str, Any]
UNLIMITED = 2**62
SPARE = bytes(PADDING)


@kernel
def all_fit(kinds: np.ndarray, offsets: np.ndarray, wanted: int, limits: np.ndarray) -> bool:
    """Whether each Feature has the kind or none, and a length in its column's (least, most)."""
    rows = len(kinds) // len(limits)
    for item in range(len(kinds)):
        length, column = offsets[item + 1] - offsets[item], item // rows
        if kinds[item] != wanted and kinds[item] != wire.NO_KIND:
            return False
        if length < limits[column, 0] or length > limits[column, 1]:
            return False
    return True


class Group:
    """The context's features of one type."""

    def __init__(self, stored: StoredType, layouts: Sequence[Layout]) -> None:
        self.stored, self.layouts = stored, layouts
        self.columns = [(each.name, each.shape == ()) for each in layouts]
        self.tensors = [each for each in layouts if each.axes is not None]
        loose = {True: (0, 1), False: (0, UNLIMITED)}
        limits = [loose[e.is_single] if e.shape is None else (e.size, e.size) for e in layouts]
        self.limits = np.array(limits, np.int64)

    def fill(self, rows: list[Row], data: np.ndarray, ranges: np.ndarray) -> bool:
        """`ranges` are of each feature in each row. False if one is not as its layout says."""
        ranges, stored = np.ascontiguousarray(ranges).reshape(-1, 2), self.stored
        kinds, offsets = np.empty(len(ranges), np.uint8), np.empty(len(ranges) + 1, np.int64)
        words = np.empty(1 if stored == "float" else len(data), np.int64)
        content = np.empty(len(data), np.uint8)
        read, size = wire.read_features(data, ranges, KINDS[stored], kinds, offsets, words, content)
        if read < len(ranges) or not all_fit(kinds, offsets, KINDS[stored], self.limits):
            return False
        edges = offsets.tolist()
        if stored == "int64" and wire.read_varints(content, size, words) < edges[-1]:
            return False
        values, at = flat_values(stored, edges[-1], words, content), 0
        for name, is_scalar in self.columns:
            for row in rows:
                row[name] = values[edges[at]] if is_scalar else values[edges[at] : edges[at + 1]]
                at += 1
        try:
            for layout in self.tensors:
                for row in rows:
                    row[layout.name] = as_tensor(row[layout.name], layout)
        except ValueError:
            return False
        return True


def as_tensor(stored: Any, layout: Layout) -> Any:
    """One that may be missing has a first axis of none or one."""
    if layout.dtype:
        raw = bytearray(stored if isinstance(stored, bytes) else b"".join(stored))
        stored = np.frombuffer(raw, np.dtype(layout.dtype).newbyteorder("<"))
    first = () if layout.shape is not None else (min(len(stored), 1),)
    return stored.reshape((*first, *(layout.axes or ())))[()]


def flat_values(
    stored: StoredType, count: int, words: np.ndarray, content: np.ndarray
) -> np.ndarray:
    if stored == "int64":
        return words[:count].copy()
    if stored == "float":
        return content[: 4 * count].view(np.float32).copy()
    text = content.data
    return np.array([bytes(text[a:b]) for a, b in pairwise(words[: count + 1].tolist())], object)


class RowDecoder:
    """`layouts` are the features to give, out of the `known` ones."""

    def __init__(self, layouts: Sequence[Layout], known: Sequence[Layout]) -> None:
        self.names = [each.name for each in layouts]
        self.lists = [each for each in layouts if each.sequence]
        by_type = {k: [e for e in layouts if e.type == k and not e.sequence] for k in KINDS}
        self.groups = [Group(stored, own) for stored, own in by_type.items() if own]
        in_groups = [each for group in self.groups for each in group.layouts]
        ordered = dict.fromkeys([*in_groups, *self.lists, *known])
        # Names are numbered as they occur, so a record put before the others fixes their numbers.
        self.primer = b"".join(map(empty_feature, ordered))
        self.width = len(ordered)

    def decode(self, frames: Sequence[bytes]) -> list[Row] | None:
        """None if anything is wrong with one of them, or it has a feature that is not known."""
        data = np.frombuffer(b"".join([self.primer, *frames, SPARE]), np.uint8)
        lead, size = len(self.primer), len(data) - len(self.primer) - PADDING
        ends = list(accumulate(map(len, frames), initial=0))
        found = np.empty(size // (HEADER + TRAILER), np.int64)
        count = find_payloads(data[lead:], size, found)[0]
        if found[:count].tolist() != [end - TRAILER for end in ends[1:]]:
            return None
        starts = np.array([0, *(lead + end + HEADER for end in ends[:-1])])
        stops = np.array([lead, *(lead + end - TRAILER for end in ends[1:])])
        slots = np.zeros(2 << self.width.bit_length(), np.int64)
        names = np.empty((self.width, 3), np.int64)
        ranges = np.zeros((self.width, count + 1, 2), np.int32)
        if wire.locate_features(data, starts, stops, slots, names, ranges)[0] != self.width:
            return None
        rows, at = [dict.fromkeys(self.names) for _ in frames], 0
        for group in self.groups:
            if not group.fill(rows, data, ranges[at : (at := at + len(group.layouts)), 1:]):
                return None
        if self.lists:
            located = {Key(e.name, True): ranges[n, 1:] for n, e in enumerate(self.lists, at)}
            examples = Examples(Records("", Cells(data, starts[1:], stops[1:]), 0, 0), located)
            try:
                fill_by_column(rows, examples, self.lists)
            except DataError:
                return None
        return rows


def fill_by_column(rows: list[Row], examples: Examples, layouts: Sequence[Layout]) -> None:
    for layout in layouts:
        column = as_numpy(decode(examples, layout), layout)
        for at, row in enumerate(rows):
            one = cut(column, at, at + 1)
            row[layout.name] = one.values if isinstance(one, RaggedArray) else one[0]


def empty_feature(layout: Layout) -> bytes:
    """A record that names the feature, and gives it no value."""
    entry = field(wire.FIELD_1, layout.name.encode()) + field(wire.FIELD_2, b"")
    return field(wire.FIELD_2 if layout.sequence else wire.FIELD_1, field(wire.FIELD_1, entry))


def field(tag: int, content: bytes) -> bytes:
    head, length = [tag], len(content)
    while length > 0x7F:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*head, length]) + content
