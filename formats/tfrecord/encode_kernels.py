"""Kernels that write columns as framed Examples or SequenceExamples.

An Example is `0A size {entry...}`, and a SequenceExample adds `12 size {entry...}`, where
    entry         0A size { 0A size name  12 size { feature | step... } }
    step          0A size { feature }
    feature       kind size { values }
    values        0A size {packed numbers}, or 0A size {bytes} for each

Columns are described by a table of addresses, so that one compiled kernel serves any schema.
Writes are whole words and may run up to eight bytes past their end. What follows is always
written later: the next field, or the frame around the record.
"""

import numpy as np

from recordmill.formats.kernels.crc import masked_crc
from recordmill.formats.kernels.jit import inline, kernel
from recordmill.formats.kernels.machine import (
    Bytes,
    array_at,
    copy_bytes,
    leading_zeros,
    load32,
    load64,
    store32,
    store64,
)

Array = np.ndarray
Leaves = tuple[int, Array, Bytes]
U64 = np.uint64
ONE = U64(1)
FIELD_1, FIELD_2 = 0x0A, 0x12
BYTES, FLOAT, INT64 = 0x0A, 0x12, 0x1A  # the tags of Feature's three kinds
HEADER_BYTES, FRAME_BYTES = 12, 16
BLOCK_ROWS = 64  # rows written a column at a time, few enough to stay in the processor's cache
# A column's row in the table. Each array takes two places: its address and its length.
KIND, IS_SEQUENCE, NAME_START, NAME_STOP = range(4)
ROWS, STEPS, WORDS, CONTENT, TABLE_WIDTH = 4, 8, 12, 14, 16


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
        for index in range(start, stop):
            size += varint_size(words[U64(index)])
    elif kind == BYTES:
        for index in range(start, stop):
            size += field_size(words[index + 1] - words[index])
    else:
        size = 4 * (stop - start)
    return size


@inline
def list_size(kind: int, values: int) -> int:
    return values if kind == BYTES or values == 0 else field_size(values)


@inline
def write_feature(out: Bytes, at: int, leaves: Leaves, start: int, stop: int, size: int) -> int:
    kind, words, content = leaves
    at = write_field(out, at, kind, list_size(kind, size))
    if kind == BYTES:
        for index in range(start, stop):
            at = write_field(out, at, FIELD_1, words[index + 1] - words[index])
            at = copy_bytes(out, at, content, words[index], words[index + 1])
    elif size:
        at = write_field(out, at, FIELD_1, size)
        if kind == INT64:
            for index in range(start, stop):
                at = write_varint(out, at, words[U64(index)])
        elif size == 4:
            store32(out, at, load32(content, 4 * start))
            at += 4
        else:
            at = copy_bytes(out, at, content, 4 * start, 4 * stop)
    return at


@inline
def body_size(column: Array, measured: int) -> int:
    return measured if column[IS_SEQUENCE] else field_size(list_size(column[KIND], measured))


@kernel
def measure_records(columns: Array, sizes: Array, totals: Array, ends: Array) -> None:
    """Fill sizes[column, row] for a feature's values or steps, and `ends` for the records.

    totals[0] and totals[1] come in as zeros and gather the sizes of context and feature lists.
    """
    rows = len(ends) - 1
    is_sequence_example = False
    for number in range(len(columns)):
        column = columns[number]
        leaves, is_sequence = leaves_of(column), column[IS_SEQUENCE]
        present, offsets = lists_at(column, ROWS)
        has_step, steps = lists_at(column, STEPS)
        key = column[NAME_STOP] - column[NAME_START]
        is_sequence_example |= is_sequence != 0
        for row in range(rows):
            if not present[row]:
                continue
            size = 0
            if not is_sequence:
                size = values_size(leaves, offsets[row], offsets[row + 1])
            else:
                for step in range(offsets[row], offsets[row + 1]):
                    values = list_size(leaves[0], values_size(leaves, steps[step], steps[step + 1]))
                    size += field_size(field_size(values) if has_step[step] else 0)
            sizes[number, row] = size
            totals[is_sequence, row] += field_size(key + field_size(body_size(column, size)))
    ends[0] = 0
    for row in range(rows):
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
    columns: Array, names: Bytes, sizes: Array, totals: Array, ends: Array, at: Array, out: Bytes
) -> None:
    """Write what `measure_records` measured. Feature lists come last among the columns."""
    for first in range(0, len(at), BLOCK_ROWS):
        # Unsigned, so that indexing need not allow for counting from the end.
        block = range(U64(first), U64(min(first + BLOCK_ROWS, len(at))))
        for row in block:
            at[row] = write_field(out, ends[row] + HEADER_BYTES, FIELD_1, totals[0, row])
        for number in range(len(columns)):
            column = columns[number]
            leaves, is_sequence = leaves_of(column), column[IS_SEQUENCE]
            present, offsets = lists_at(column, ROWS)
            has_step, steps = lists_at(column, STEPS)
            name, key = column[NAME_START], column[NAME_STOP] - column[NAME_START]
            if is_sequence and (number == 0 or not columns[number - 1, IS_SEQUENCE]):
                for row in block:
                    at[row] = write_field(out, at[row], FIELD_2, totals[1, row])
            for row in block:
                if not present[row]:
                    continue
                size = np.int64(sizes[number, row])
                body = field_size(list_size(leaves[0], size)) if not is_sequence else size
                to = write_field(out, at[row], FIELD_1, key + field_size(body))
                copied = 0
                while copied < key:
                    store64(out, to + copied, load64(names, name + copied))
                    copied += 8
                to = write_field(out, to + key, FIELD_2, body)
                if not is_sequence:
                    at[row] = write_feature(out, to, leaves, offsets[row], offsets[row + ONE], size)
                    continue
                for step in range(offsets[row], offsets[row + ONE]):
                    if not has_step[step]:
                        to = write_field(out, to, FIELD_1, 0)
                        continue
                    size = values_size(leaves, steps[step], steps[step + 1])
                    to = write_field(out, to, FIELD_1, field_size(list_size(leaves[0], size)))
                    to = write_feature(out, to, leaves, steps[step], steps[step + 1], size)
                at[row] = to
        for row in block:
            frame_record(out, ends[row], ends[row + ONE])
