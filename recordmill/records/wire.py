"""Kernels that read the protobuf encoding of Example and SequenceExample.

    record       1: Features (the context)   2: FeatureLists
    Features     1: entry {1: name, 2: Feature}, repeated
    FeatureLists 1: entry {1: name, 2: FeatureList}, repeated
    FeatureList  1: Feature, repeated: one for each step
    Feature      one of 1: BytesList, 2: FloatList, 3: Int64List
    a list       1: values, repeated; numbers may be packed

Protobuf passes over unknown fields, and so takes other messages for empty Examples. These kernels
refuse them. A `ranges` array has a (start, stop) in each row, and (0, 0) for what is absent.
Buffers are read and written a vector at a time, so each ends in the PADDING of `core/cells.py`.
"""

import numpy as np

from recordmill.kernels.crc import masked_crc
from recordmill.kernels.jit import inline, kernel
from recordmill.kernels.machine import (
    VECTOR_BYTES,
    Bytes,
    between,
    byte_at,
    copy16,
    count_ones,
    load32,
    load64,
    prefetch,
    signed,
    trailing_zeros,
)

NO_KIND, BYTES, FLOAT, INT64 = range(4)  # also the field numbers in a Feature
FIELD_1, FIELD_2, VARINT_1, FIXED32_1 = 0x0A, 0x12, 0x08, 0x0D  # tags
MALFORMED = -1
TOO_MANY_NAMES = -2
MAX_VARINT_BYTES = 10
U64 = np.uint64


@inline
def read_varint(data: Bytes, at: int, stop: int) -> tuple[int, int]:
    """The value, and the position after it or MALFORMED."""
    value = shift = 0
    while at < stop and shift < 64:
        byte = signed(data[at])
        value |= (byte & 0x7F) << shift
        at += 1
        if byte < 0x80:
            return value, at
        shift += 7
    return 0, MALFORMED


@inline
def read_field(data: Bytes, at: int, stop: int) -> tuple[int, int, int]:
    """The tag, start and stop of the length-delimited field at `at`, or the tag MALFORMED."""
    length, start = signed(byte_at(data, at + 1)), at + 2
    if length > 0x7F:
        length, start = read_varint(data, at + 1, stop)
    if start == MALFORMED or length < 0 or length > stop - start:
        return MALFORMED, stop, stop
    return signed(byte_at(data, at)), start, start + length


@inline
def read_entry(data: Bytes, at: int, stop: int) -> tuple[int, int, int, int]:
    """The range of a map entry's name, which starts at MALFORMED if it is bad, and of its value."""
    tag, name, name_stop = read_field(data, at, stop)
    if tag == FIELD_1:  # nearly every writer puts the name first
        tag, value, value_stop = read_field(data, name_stop, stop)
        if tag == FIELD_2 and value_stop == stop:
            return name, name_stop, value, value_stop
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
def is_name(
    data: Bytes, names: np.ndarray, number: int, start: int, stop: int, section: int
) -> bool:
    known = names[U64(number), 0]
    if names[U64(number), 2] != section or names[U64(number), 1] - known != stop - start:
        return False
    difference = U64(0)
    while start + 8 <= stop:
        difference |= load64(data, start) ^ load64(data, known)
        start, known = start + 8, known + 8
    last = (U64(1) << U64(8 * (stop - start))) - U64(1)
    return difference | (load64(data, start) ^ load64(data, known)) & last == 0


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
        at, stop, number = signed(starts[row]), signed(stops[row]), 0
        while at < stop:
            section, entry, at = read_field(data, at, stop)
            if section != FIELD_1 and section != FIELD_2:
                return MALFORMED, row
            while entry < at:
                tag, start, entry = read_field(data, entry, at)
                name, name_stop, value, value_stop = read_entry(data, start, entry)
                if tag != FIELD_1 or name == MALFORMED:
                    return MALFORMED, row
                # Most records have their names in the order of the first.
                if number == count or not is_name(data, names, number, name, name_stop, section):
                    slot = masked_crc(data, name, name_stop) & (len(slots) - 1)
                    while slots[slot] and not is_name(
                        data, names, slots[slot] - 1, name, name_stop, section
                    ):
                        slot = (slot + 1) & (len(slots) - 1)
                    if not slots[slot]:
                        if count == len(names):
                            return TOO_MANY_NAMES, row
                        names[count, 0], names[count, 1], names[count, 2] = name, name_stop, section
                        count += 1
                        slots[slot] = count
                    number = slots[slot] - 1
                ranges[U64(number), U64(row), 0] = value
                ranges[U64(number), U64(row), 1] = value_stop
                number += 1
    return count, len(starts)


@kernel
def locate_steps(data: Bytes, ranges: np.ndarray, offsets: np.ndarray, steps: np.ndarray) -> int:
    """Write the ranges of the Features in FeatureLists. Returns the first bad row, or the count."""
    count = offsets[0] = 0
    for row in range(len(ranges)):
        at, stop = signed(ranges[row, 0]), signed(ranges[row, 1])
        while at < stop:
            tag, start, at = read_field(data, at, stop)
            if tag != FIELD_1:
                return row
            steps[count, 0], steps[count, 1] = start, at
            count += 1
        offsets[row + 1] = count
    return len(ranges)


@inline
def append_values(
    data: Bytes,
    at: int,
    stop: int,
    kind: int,
    ends: np.ndarray,
    count: int,
    content: Bytes,
    size: int,
) -> tuple[int, int]:
    """Copy a string or packed numbers. Returns the count of values, or MALFORMED, and of bytes."""
    varints, start = 0, at
    while True:
        copy16(content, size + at - start, data, at)
        copy16(content, size + at - start + 16, data, at + 16)
        varints += count_ones(between(data, at, 0, 0x7F) & (1 << min(stop - at, VECTOR_BYTES)) - 1)
        at += VECTOR_BYTES
        if at >= stop:
            break
    size += stop - start
    if kind == BYTES:
        ends[U64(count + 1)] = size
        return count + 1, size
    if kind == FLOAT:
        return MALFORMED if (stop - start) & 3 else size >> 2, size
    # With no values, the byte before `stop` is the length 0.
    return MALFORMED if byte_at(data, stop - 1) > 0x7F else count + varints, size


@inline
def read_list(
    data: Bytes,
    at: int,
    stop: int,
    kind: int,
    ends: np.ndarray,
    count: int,
    content: Bytes,
    size: int,
) -> tuple[int, int]:
    """Append the values of each field of a list."""
    while at < stop and count != MALFORMED:
        if kind == INT64 and data[at] == VARINT_1:
            start, at = at + 1, read_varint(data, at + 1, stop)[1]
        elif kind == FLOAT and data[at] == FIXED32_1:
            start, at = at + 1, at + 5
        else:
            tag, start, at = read_field(data, at, stop)
            if tag != FIELD_1:
                return MALFORMED, 0
        if at == MALFORMED or at > stop:
            return MALFORMED, 0
        count, size = append_values(data, start, at, kind, ends, count, content, size)
    return count, size


@inline
def is_short_list(data: Bytes, at: int, stop: int, kind: int) -> bool:
    """Whether a Feature is `kind length FIELD_1 length values`, or else an empty list of numbers.

    Empty lists come at random, so this takes no branch on them.
    """
    size = stop - at
    expected = kind << 3 | 2 | size - 2 << 8 | FIELD_1 << 16 | size - 4 << 24
    compared = 0xFFFF if (size == 2) & (kind != BYTES) else -1
    return ((signed(load32(data, at)) ^ expected) & compared == 0) & (size - 2 <= 0x7F)


@kernel
def read_features(
    data: Bytes,
    ranges: np.ndarray,
    wanted: int,
    kinds: np.ndarray,
    offsets: np.ndarray,
    ends: np.ndarray,
    content: Bytes,
) -> tuple[int, int]:
    """Write each Feature's kind, and copy the values of those of the `wanted` kind to `content`.

    Strings get their offsets in `ends`, and integers stay varints. Returns the first bad row, or
    the count of rows, and the bytes of the rows before that.
    """
    count = size = offsets[0] = ends[0] = 0
    for row in range(len(ranges)):
        prefetch(data, ranges[U64(min(row + 16, len(ranges) - 1)), 0])
        prefetch(data, ranges[U64(min(row + 16, len(ranges) - 1)), 1])
        at, stop = signed(ranges[row, 0]), signed(ranges[row, 1])
        kind, size_before = NO_KIND, size
        if is_short_list(data, at, stop, wanted):
            start, at, kind = min(at + 4, stop), stop, wanted
            count, size = append_values(data, start, stop, kind, ends, count, content, size)
        while at < stop and count != MALFORMED:
            tag, start, at = read_field(data, at, stop)
            kind = tag >> 3
            if tag & 7 != 2 or kind < BYTES or kind > INT64:
                return row, size_before
            if kind == wanted:
                count, size = read_list(data, start, at, kind, ends, count, content, size)
            else:  # a later member of a oneof replaces an earlier one
                count, size = offsets[row], size_before
        if count == MALFORMED:
            return row, size_before
        kinds[row], offsets[row + 1] = kind, count
    return len(ranges), size


@inline
def joined_groups(word: np.uint64) -> np.uint64:
    """The low seven bits of each of eight bytes, end to end."""
    word = word & U64(0x007F007F007F007F) | word >> U64(1) & U64(0x3F803F803F803F80)
    word = word & U64(0x00003FFF00003FFF) | word >> U64(2) & U64(0x0FFFC0000FFFC000)
    return word & U64(0x000000000FFFFFFF) | word >> U64(4) & U64(0x00FFFFFFF0000000)


@inline
def decode_words(words: np.ndarray) -> None:
    """Make each word the varint that it begins with. This loop compiles to vector instructions."""
    for at in range(len(words)):
        word = U64(words[at])
        lasts = ~word & U64(0x8080808080808080)
        words[at] = joined_groups(word & (lasts ^ lasts - U64(1)))


@kernel
def read_varints(content: Bytes, size: int, numbers: np.ndarray) -> int:
    """Decode content[:size]. Returns the place of the first varint that is too long, or the count.

    Their last bytes are found 64 at a time, so that no number waits for the one before it.
    """
    count = at = decoded = 0
    for base in range(0, size, 64):
        lasts = U64(between(content, base, 0, 0x7F) | between(content, base + 32, 0, 0x7F) << 32)
        lasts &= ~U64(0) >> U64(64 - min(size - base, 64))
        while lasts:
            last = base + trailing_zeros(lasts)
            word = load64(content, at)
            if last - at >= 8:
                if last - at >= MAX_VARINT_BYTES:
                    return count
                if decoded < count:
                    decode_words(numbers[U64(decoded) : U64(count)])
                high = byte_at(content, last) << 7 * (last - at - 8)
                high |= byte_at(content, at + 8) & 0x7F
                word, decoded = joined_groups(word) | U64(high) << U64(56), count + 1
            numbers[U64(count)] = word
            count, at, lasts = count + 1, last + 1, lasts & lasts - U64(1)
    decode_words(numbers[decoded:count])
    return count
