"""Kernels that read the protobuf encoding of Example and SequenceExample.

    record       1: Features (the context)   2: FeatureLists
    Features     1: entry {1: name, 2: Feature}, repeated
    FeatureLists 1: entry {1: name, 2: FeatureList}, repeated
    FeatureList  1: Feature, repeated: one for each step
    Feature      one of 1: BytesList, 2: FloatList, 3: Int64List
    a list       1: values, repeated; numbers may be packed

Protobuf passes over unknown fields, and so takes other messages for empty Examples. These kernels
refuse them. A `ranges` array has a (start, stop) in each row, and (0, 0) for what is absent.
"""

import numpy as np
from numba import int64

from recordmill.kernels.crc import masked_crc
from recordmill.kernels.jit import inline, kernel
from recordmill.kernels.machine import Bytes, copy_bytes

NO_KIND, BYTES, FLOAT, INT64 = range(4)  # also the field numbers in a Feature
FIELD_1, FIELD_2, VARINT_1, FIXED32_1 = 0x0A, 0x12, 0x08, 0x0D  # tags
MALFORMED = -1
TOO_MANY_NAMES = -2


@inline
def read_varint(data: Bytes, at: int, stop: int) -> tuple[int, int]:
    """The value, and the position after it or MALFORMED."""
    value = shift = 0
    while at < stop and shift < 64:
        byte = int64(data[at])
        value |= (byte & 0x7F) << shift
        at += 1
        if byte < 0x80:
            return value, at
        shift += 7
    return 0, MALFORMED


@inline
def read_field(data: Bytes, at: int, stop: int) -> tuple[int, int, int]:
    """The tag, start and stop of the length-delimited field at `at`, or the tag MALFORMED."""
    length, start = read_varint(data, at + 1, stop)
    if start == MALFORMED or length < 0 or length > stop - start:
        return MALFORMED, stop, stop
    return int64(data[at]), start, start + length


@inline
def read_entry(data: Bytes, at: int, stop: int) -> tuple[int, int, int, int]:
    """The range of a map entry's name, which starts at MALFORMED if it is bad, and of its value."""
    name = name_stop = value = value_stop = stop
    seen = 0
    while at < stop:
        tag, start, at = read_field(data, at, stop)
        if tag == FIELD_1 and not seen & 1:
            name, name_stop, seen = start, at, seen | 1
        elif tag == FIELD_2 and not seen & 2:
            value, value_stop, seen = start, at, seen | 2
        else:
            return MALFORMED, 0, 0, 0
    # A list of Examples looks like names with no values, each name being an entry itself.
    if seen == 1 and name < name_stop and data[name] == FIELD_1:
        return MALFORMED, 0, 0, 0
    return name, name_stop, value, value_stop


@inline
def is_name(data: Bytes, known: np.ndarray, start: int, stop: int, section: int) -> bool:
    if known[2] != section or known[1] - known[0] != stop - start:
        return False
    difference = 0
    for step in range(stop - start):
        difference |= data[known[0] + step] ^ data[start + step]
    return difference == 0


@kernel
def locate_features(
    data: Bytes,
    starts: np.ndarray,
    stops: np.ndarray,
    slots: np.ndarray,
    names: np.ndarray,
    ranges: np.ndarray,
) -> tuple[int, int]:
    """Number the names that occur, and set ranges[number, row] to the Feature or FeatureList.

    names[number] becomes (start, stop, the tag of its section). `slots` is a hash table of
    number + 1, all zero at first, whose size is a power of two above len(names). As in TensorFlow,
    the last entry of a name counts. Returns the count of names or a failure, and the row reached.
    """
    count = 0
    for row in range(len(starts)):
        at, stop = starts[row], stops[row]
        while at < stop:
            section, entry, at = read_field(data, at, stop)
            if section != FIELD_1 and section != FIELD_2:
                return MALFORMED, row
            while entry < at:
                tag, start, entry = read_field(data, entry, at)
                name, name_stop, value, value_stop = read_entry(data, start, entry)
                if tag != FIELD_1 or name == MALFORMED:
                    return MALFORMED, row
                slot = masked_crc(data, name, name_stop) & (len(slots) - 1)
                while slots[slot] and not is_name(
                    data, names[slots[slot] - 1], name, name_stop, section
                ):
                    slot = (slot + 1) & (len(slots) - 1)
                if not slots[slot]:
                    if count == len(names):
                        return TOO_MANY_NAMES, row
                    names[count, 0], names[count, 1], names[count, 2] = name, name_stop, section
                    count += 1
                    slots[slot] = count
                ranges[slots[slot] - 1, row, 0] = value
                ranges[slots[slot] - 1, row, 1] = value_stop
    return count, len(starts)


@kernel
def locate_steps(data: Bytes, ranges: np.ndarray, offsets: np.ndarray, steps: np.ndarray) -> int:
    """Write the ranges of the Features in FeatureLists. Returns the first bad row, or the count."""
    count = offsets[0] = 0
    for row in range(len(ranges)):
        at, stop = int64(ranges[row, 0]), int64(ranges[row, 1])
        while at < stop:
            tag, start, at = read_field(data, at, stop)
            if tag != FIELD_1:
                return row
            steps[count, 0], steps[count, 1] = start, at
            count += 1
        offsets[row + 1] = count
    return len(ranges)


@inline
def read_list(
    data: Bytes,
    at: int,
    stop: int,
    kind: int,
    words: np.ndarray,
    count: int,
    content: Bytes,
    size: int,
) -> tuple[int, int]:
    """Append a list's values. Returns the new count of values, or MALFORMED, and of bytes."""
    while at < stop:
        if kind == INT64 and data[at] == VARINT_1:
            start, at = at + 1, read_varint(data, at + 1, stop)[1]
        elif kind == FLOAT and data[at] == FIXED32_1:
            start, at = at + 1, at + 5
        else:
            tag, start, at = read_field(data, at, stop)
            if tag != FIELD_1:
                return MALFORMED, 0
        if at == MALFORMED or at > stop or (kind == FLOAT and (at - start) % 4):
            return MALFORMED, 0
        if kind == INT64:
            while start < at:
                value, start = read_varint(data, start, at)
                if start == MALFORMED:
                    return MALFORMED, 0
                words[count] = value
                count += 1
        else:
            size = copy_bytes(content, size, data, start, at)
            count += 1 if kind == BYTES else (at - start) // 4
            if kind == BYTES:
                words[count] = size
    return count, size


@kernel
def read_features(
    data: Bytes,
    ranges: np.ndarray,
    wanted: int,
    kinds: np.ndarray,
    offsets: np.ndarray,
    words: np.ndarray,
    content: Bytes,
) -> int:
    """Write each Feature's kind, and the values of those of the `wanted` kind.

    Integers go to `words`, floats to `content`, and bytes to `content` with their offsets in
    `words`. Returns the first bad row, or the count of rows.
    """
    count = size = offsets[0] = words[0] = 0
    for row in range(len(ranges)):
        at, stop = int64(ranges[row, 0]), int64(ranges[row, 1])
        kind, size_before = NO_KIND, size
        while at < stop:
            tag, start, at = read_field(data, at, stop)
            kind = tag >> 3
            if tag & 7 != 2 or kind < BYTES or kind > INT64:
                return row
            if kind != wanted:  # a later member of a oneof replaces an earlier one
                count, size = offsets[row], size_before
                continue
            count, size = read_list(data, start, at, kind, words, count, content, size)
            if count == MALFORMED:
                return row
        kinds[row], offsets[row + 1] = kind, count
    return len(ranges)
