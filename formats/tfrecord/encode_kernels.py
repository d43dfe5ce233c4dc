"""Kernels that write columns as framed Examples or SequenceExamples.

An Example is `0A size {entry...}`, and a SequenceExample adds `12 size {entry...}`, where
    entry         0A size { 0A size name  12 size { feature | step... } }
    step          0A size { feature }
    feature       kind size { values }
    values        0A size {packed numbers}, or 0A size {bytes} for each

Columns are described by a table of addresses, so that one compiled kernel serves any schema.
Writes are whole words and may run up to 16 bytes past their end. What follows is always
written later: the next field, or the frame around the record.
"""

import numpy as np

from recordmill.formats.kernels.crc import masked_crc
from recordmill.formats.kernels.jit import inline, kernel
from recordmill.formats.kernels.machine import (
    Bytes,
    array_at,
    copy16,
    copy_bytes,
    leading_zeros,
    load32,
    stack_kilobyte,
    store32,
    store64,
)

Array = np.ndarray
Key = tuple[Bytes, int]
Leaves = tuple[int, Array, Bytes]
U64 = np.uint64
ONE = U64(1)
FIELD_1, FIELD_2 = 0x0A, 0x12
BYTES, FLOAT, INT64 = 0x0A, 0x12, 0x1A  # the tags of Feature's three kinds
HEADER_BYTES, FRAME_BYTES = 12, 16
KEY_PADDING = OVERRUN_BYTES = 16
BLOCK_ROWS = 32  # rows written a column at a time, few enough to stay in the processor's cache
# A column's row in the table. Each array takes two places: its address and its length.
KIND, IS_SEQUENCE, KEY, ROWS, STEPS, WORDS, CONTENT, TABLE_WIDTH = 0, 1, 2, 4, 8, 12, 14, 16


@inline
def key_of(column: Array) -> Key:
    """`0A size name` with KEY_PADDING spare bytes, and its size without them."""
    return array_at(column[KEY], column[KEY + 1], np.uint8), column[KEY + 1] - KEY_PADDING


@inline
def lists_at(column: Array, place: int) -> tuple[Bytes, Array]:
    """Which rows, or which steps, are present, and their offsets."""
    present = array_at(column[place], column[place + 1], np.uint8)
    return present, array_at(column[place + 2], column[place + 3], np.int64)


@inline
def leaves_of(column: Array) -> Leaves:
    """The kind; the integers, or the offsets of byte strings; the bytes of floats or strings."""
    words = array_at(column[WORDS], column[WORDS + 1], np.int64)
    return column[KIND], words, array_at(column[CONTENT], column[CONTENT + 1], np.uint8)


@inline
def varint_size(value: int) -> int:
    return (640 - 9 * leading_zeros(U64(value) | U64(1))) >> 6


@inline
def field_size(size: int) -> int:
    return 2 + size if size < 128 else 1 + varint_size(size) + size


@inline
def write_varint(out: Bytes, at: int, value: int) -> int:
    """Seven bits a byte, low first, with the top bit set on all bytes but the last."""
    word, size = U64(value), varint_size(value)
    spread = (word & U64(0x0FFFFFFF)) | ((word & U64(0x00FFFFFFF0000000)) << U64(4))
    spread = (spread & U64(0x00003FFF00003FFF)) | ((spread & U64(0x0FFFC0000FFFC000)) << U64(2))
    spread = (spread & U64(0x007F007F007F007F)) | ((spread & U64(0x3F803F803F803F80)) << U64(1))
    if size <= 8:
        store64(out, at, spread | (U64(0x0080808080808080) >> U64(64 - 8 * size)))
    else:
        store64(out, at, spread | U64(0x8080808080808080))
        out[at + 8], out[at + 9] = word >> U64(56), 1
    return at + size


@inline
def write_field(out: Bytes, at: int, tag: int, size: int) -> int:
    store32(out, at, tag | size << 8)
    if size < 128:
        return at + 2
    return write_varint(out, at + 1, size)


@inline
def values_size(leaves: Leaves, start: int, stop: int) -> int:
    kind, words, _ = leaves
    size = 0
    if kind == INT64:
        while start < stop:  # numba unrolls a `for`, which slows short lists
            size, start = size + varint_size(words[U64(start)]), start + 1
    elif kind == BYTES:
        for index in range(U64(start), U64(stop)):
            size += field_size(words[index + ONE] - words[index])
    else:
        size = 4 * (stop - start)
    return size


@inline
def list_size(kind: int, values: int) -> int:
    return values if kind == BYTES or values == 0 else field_size(values)


@inline
def open_feature(out: Bytes, at: int, kind: int, size: int) -> int:
    """What stands before `size` bytes of values."""
    at = write_field(out, at, kind, list_size(kind, size))
    return write_field(out, at, FIELD_1, size) if kind != BYTES and size else at


@inline
def write_values(out: Bytes, at: int, leaves: Leaves, start: int, stop: int) -> int:
    kind, words, content = leaves
    if kind == INT64:
        for index in range(U64(start), U64(stop)):
            at = write_varint(out, at, words[index])
    elif kind == BYTES:
        for index in range(U64(start), U64(stop)):
            at = write_field(out, at, FIELD_1, words[index + ONE] - words[index])
            at = copy_bytes(out, at, content, words[index], words[index + ONE])
    elif stop - start == 1:
        store32(out, at, load32(content, 4 * start))
        at += 4
    else:
        at = copy_bytes(out, at, content, 4 * start, 4 * stop)
    return at


@inline
def write_key(out: Bytes, at: int, key: Key) -> int:
    copied = 0
    while copied < key[1]:
        copy16(out, at + copied, key[0], copied)
        copied += 16
    return at + key[1]


@inline
def open_entry(out: Bytes, at: int, key: Key, body: int) -> int:
    at = write_field(out, at, FIELD_1, key[1] + field_size(body))
    return write_field(out, write_key(out, at, key), FIELD_2, body)


@inline
def write_features(
    out: Bytes, at: Array, first: int, column: Array, kind: int, sizes: Array
) -> None:
    """One feature of the rows from `first`, each at its place in `at`, which is moved on."""
    _, words, content = leaves_of(column)
    present, offsets = lists_at(column, ROWS)
    key = key_of(column)
    for place in range(len(at)):
        row = U64(first + place)
        if not present[row]:
            continue
        to, size = at[place], np.int64(sizes[row])
        wrapper = 2 if kind != BYTES and size else 0
        entry = key[1] + 4 + wrapper + size
        if entry < 128:  # then each size takes one byte, and those after the name fit one word
            store32(out, to, FIELD_1 | entry << 8)
            to = write_key(out, to + 2, key)
            tags = FIELD_2 | (wrapper + 2) << 8 | kind << 16 | wrapper << 24 | FIELD_1 << 32
            store64(out, to, tags + size * 0x010001000100)
            to += 4 + wrapper
        else:
            to = open_entry(out, to, key, field_size(list_size(kind, size)))
            to = open_feature(out, to, kind, size)
        at[place] = write_values(out, to, (kind, words, content), offsets[row], offsets[row + ONE])


@inline
def write_feature_lists(out: Bytes, at: Array, first: int, column: Array, sizes: Array) -> None:
    leaves = leaves_of(column)
    present, offsets = lists_at(column, ROWS)
    has_step, steps = lists_at(column, STEPS)
    for place in range(len(at)):
        row = U64(first + place)
        if not present[row]:
            continue
        to = open_entry(out, at[place], key_of(column), np.int64(sizes[row]))
        for step in range(U64(offsets[row]), U64(offsets[row + ONE])):
            if not has_step[step]:
                to = write_field(out, to, FIELD_1, 0)
                continue
            size = values_size(leaves, steps[step], steps[step + ONE])
            to = write_field(out, to, FIELD_1, field_size(list_size(leaves[0], size)))
            to = open_feature(out, to, leaves[0], size)
            to = write_values(out, to, leaves, steps[step], steps[step + ONE])
        at[place] = to


@inline
def measure_features(column: Array, kind: int, sizes: Array, totals: Array) -> None:
    _, words, content = leaves_of(column)
    present, offsets = lists_at(column, ROWS)
    key = key_of(column)[1]
    for row in range(len(totals)):
        if present[row]:
            size = values_size((kind, words, content), offsets[row], offsets[U64(row + 1)])
            sizes[row] = size
            if key + size < 122:
                totals[row] += key + size + (8 if kind != BYTES and size else 6)
            else:
                totals[row] += field_size(key + field_size(field_size(list_size(kind, size))))


@inline
def measure_feature_lists(column: Array, sizes: Array, totals: Array) -> None:
    leaves = leaves_of(column)
    present, offsets = lists_at(column, ROWS)
    has_step, steps = lists_at(column, STEPS)
    for row in range(len(totals)):
        if present[row]:
            size = 0
            for step in range(U64(offsets[row]), U64(offsets[row + 1])):
                values = list_size(leaves[0], values_size(leaves, steps[step], steps[step + ONE]))
                size += field_size(field_size(values) if has_step[step] else 0)
            sizes[row] = size
            totals[row] += field_size(key_of(column)[1] + field_size(size))


@kernel
def measure_records(columns: Array, sizes: Array, totals: Array, ends: Array) -> None:
    """Fill sizes[column, row] for a feature's values or steps, and `ends` for the records.

    totals[0] and totals[1] come in as zeros and gather the sizes of context and feature lists.
    """
    is_sequence_example = False
    for number in range(len(columns)):
        column = columns[number]
        # With its kind as a constant, each call compiles to a loop of its own.
        if column[IS_SEQUENCE]:
            is_sequence_example = True
            measure_feature_lists(column, sizes[number], totals[1])
        elif column[KIND] == INT64:
            measure_features(column, np.int64(INT64), sizes[number], totals[0])
        else:
            measure_features(column, column[KIND], sizes[number], totals[0])
    ends[0] = 0
    for row in range(len(ends) - 1):
        lists = field_size(totals[1, row]) if is_sequence_example else 0
        ends[row + 1] = ends[row] + FRAME_BYTES + field_size(totals[0, row]) + lists


@inline
def frame_record(out: Bytes, start: int, stop: int) -> None:
    """uint64 length, its masked CRC-32C, the payload, and the payload's."""
    store64(out, start, stop - start - FRAME_BYTES)
    store32(out, start + 8, masked_crc(out, start, start + 8))
    store32(out, stop - 4, masked_crc(out, start + HEADER_BYTES, stop - 4))


@kernel
def write_records(
    columns: Array, sizes: Array, totals: Array, ends: Array, start: int, stop: int, out: Bytes
) -> None:
    """Write some of the rows that `measure_records` measured. Feature lists come last."""
    places = array_at(stack_kilobyte(), BLOCK_ROWS, np.int64)
    for first in range(start, stop, BLOCK_ROWS):
        at = places[: stop - first]
        for place in range(len(at)):
            payload = ends[first + place] - ends[start] + HEADER_BYTES
            at[place] = write_field(out, payload, FIELD_1, totals[0, first + place])
        for number in range(len(columns)):
            column = columns[number]
            if column[IS_SEQUENCE]:
                if number == 0 or not columns[number - 1, IS_SEQUENCE]:
                    for place in range(len(at)):
                        at[place] = write_field(out, at[place], FIELD_2, totals[1, first + place])
                write_feature_lists(out, at, first, column, sizes[number])
            elif column[KIND] == INT64:
                write_features(out, at, first, column, np.int64(INT64), sizes[number])
            elif column[KIND] == FLOAT:
                write_features(out, at, first, column, np.int64(FLOAT), sizes[number])
            else:
                write_features(out, at, first, column, np.int64(BYTES), sizes[number])
        for row in range(first, first + len(at)):
            frame_record(out, ends[row] - ends[start], ends[row + 1] - ends[start])
