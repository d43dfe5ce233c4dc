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

from recordmill.kernels.crc import masked_crc, masked_crcs
from recordmill.kernels.jit import helper, inline, kernel
from recordmill.kernels.machine import (
    Bytes,
    array_at,
    copy16,
    copy_bytes,
    prefetch,
    prefetch_items,
    signed,
    stack_kilobyte,
    store32,
    store64,
)
from recordmill.kernels.varints import (
    field_size,
    varint_size,
    write_eight_varints,
    write_field,
    write_varint,
)

Array = np.ndarray
Leaves = tuple[int, int, Array, Bytes]
U64 = np.uint64
ONE = U64(1)
FIELD_1, FIELD_2 = 0x0A, 0x12
BYTES, FLOAT, INT64 = 0x0A, 0x12, 0x1A  # the tags of Feature's three kinds
VARINTS = -1  # as a width: integers that are encoded already
ABSENT = -1  # as the size of a feature's values
HEADER_BYTES, FRAME_BYTES = 12, 16
KEY_PADDING = OVERRUN_BYTES = 16
SHORT_KEY, SHORT_ENTRY = 48, 122  # with fewer bytes of key and values, an entry is under 128
BLOCK_ROWS = 64  # rows written a column at a time, few enough to stay in the processor's cache
VARINTS_A_BLOCK = 248  # whose ends fit in a kilobyte
COLUMNS_AHEAD = 8  # long records are written few at a time, so each column misses the cache
# A column's row in the table. Each array takes two places: its address and its length.
KIND, WIDTH, IS_SEQUENCE = range(3)
KEY, ROWS, STEPS, WORDS, CONTENT, TABLE_WIDTH = 3, 5, 11, 15, 17, 19


@inline
def key_of(column: Array) -> tuple[Bytes, int]:
    """`0A size name` with KEY_PADDING spare bytes, and its size without them."""
    return array_at(column[KEY], column[KEY + 1], np.uint8), column[KEY + 1] - KEY_PADDING


@inline
def rows_of(column: Array) -> tuple[Bytes, Array, Array]:
    """Which rows are present, and where each starts and stops among the values or the steps."""
    present = array_at(column[ROWS], column[ROWS + 1], np.uint8)
    starts = array_at(column[ROWS + 2], column[ROWS + 3], np.int64)
    return present, starts, array_at(column[ROWS + 4], column[ROWS + 5], np.int64)


@inline
def steps_of(column: Array) -> tuple[Bytes, Array]:
    """Which steps are present, and their offsets."""
    present = array_at(column[STEPS], column[STEPS + 1], np.uint8)
    return present, array_at(column[STEPS + 2], column[STEPS + 3], np.int64)


@inline
def leaves_of(column: Array) -> Leaves:
    """The kind, the width, the words and the content.

    Numbers of one width are in the content as they are written. For byte strings and VARINTS, the
    words are offsets into the content. Other integers are the words.
    """
    words = array_at(column[WORDS], column[WORDS + 1], np.int64)
    content = array_at(column[CONTENT], column[CONTENT + 1], np.uint8)
    return column[KIND], column[WIDTH], words, content


@inline
def values_size(leaves: Leaves, start: int, stop: int) -> int:
    kind, width, words, _ = leaves
    size = 0
    if width > 0:
        size = width * (stop - start)
    elif width == VARINTS:
        size = words[stop] - words[start]
    elif kind == INT64:
        for index in range(U64(start), U64(stop)):
            size += varint_size(words[index])
    else:
        for index in range(U64(start), U64(stop)):
            size += field_size(words[index + ONE] - words[index])
    return size


@kernel
def write_varints(numbers: Array, offsets: Array, ends: Array, out: Bytes) -> None:
    """Write the numbers that `offsets` cover, and in `ends` where each offset now is."""
    places = array_at(stack_kilobyte(), VARINTS_A_BLOCK + 1, np.int32)
    row = done = places[0] = 0
    for start in range(offsets[0], offsets[-1] + 1, VARINTS_A_BLOCK):
        block, own = numbers[start : min(start + VARINTS_A_BLOCK, offsets[-1])], out[done:]
        for first in range(0, len(block), 8):
            prefetch(block, first + VARINTS_A_BLOCK)
            at = signed(places[U64(first)])
            if first + 8 > len(block) or not write_eight_varints(own, at, block, first, places[1:]):
                for index in range(first, min(first + 8, len(block))):
                    places[U64(index + 1)] = at = write_varint(own, at, block[U64(index)])
        while row < len(offsets) and offsets[U64(row)] < start + VARINTS_A_BLOCK:
            ends[U64(row)] = done + places[U64(offsets[U64(row)] - start)]
            row += 1
        done += places[len(block)]


@inline
def list_size(kind: int, values: int) -> int:
    return values if kind == BYTES or values == 0 else field_size(values)


@inline
def open_feature(out: Bytes, at: int, kind: int, size: int) -> int:
    """What stands before `size` bytes of values."""
    at = write_field(out, at, kind, list_size(kind, size))
    return write_field(out, at, FIELD_1, size) if kind != BYTES and size else at


@inline
def write_content(out: Bytes, at: int, content: Bytes, start: int, stop: int) -> int:
    if stop - start > 16 or start + 16 > len(content):
        return copy_bytes(out, at, content, start, stop)
    copy16(out, at, content, start)
    return at + stop - start


@inline
def write_values(out: Bytes, at: int, leaves: Leaves, start: int, stop: int) -> int:
    kind, width, words, content = leaves
    if width > 0:
        at = write_content(out, at, content, width * start, width * stop)
    elif width == VARINTS:
        at = write_content(out, at, content, words[start], words[stop])
    elif kind == INT64:
        for index in range(U64(start), U64(stop)):
            at = write_varint(out, at, words[index])
    else:
        for index in range(U64(start), U64(stop)):
            at = write_field(out, at, FIELD_1, words[index + ONE] - words[index])
            at = write_content(out, at, content, words[index], words[index + ONE])
    return at


@helper
def open_entry(out: Bytes, at: int, key: Bytes, body: int) -> int:
    at = write_field(out, at, FIELD_1, len(key) + field_size(body))
    return write_field(out, copy_bytes(out, at, key, 0, len(key)), FIELD_2, body)


@inline
def open_short_entry(out: Bytes, at: int, key: Bytes, length: int, kind: int, size: int) -> int:
    """All that stands before the values, when each size takes a byte. `key` is padded."""
    wrapper = 0 if kind == BYTES else 2
    store32(out, at, FIELD_1 | (length + 4 + wrapper + size) << 8)
    copy16(out, at + 2, key, 0)
    if length > 16:
        copy16(out, at + 18, key, 16)
        if length > 32:
            copy16(out, at + 34, key, 32)
    tags = FIELD_2 | (wrapper + 2) << 8 | kind << 16 | wrapper << 24 | FIELD_1 << 32
    store64(out, at + 2 + length, tags + size * 0x010001000100)
    return at + length + 6 + wrapper


@inline
def open_features(out: Bytes, at: Array, column: Array, sizes: Array) -> None:
    """All that stands before one feature's values, at each row's place in `at`, which moves on."""
    kind, (key, length) = column[KIND], key_of(column)
    short = SHORT_ENTRY - length if length <= SHORT_KEY else 0
    for place in range(len(at)):
        size = signed(sizes[place])
        if 0 < size < short:
            at[place] = open_short_entry(out, at[place], key, length, kind, size)
        elif size != ABSENT:
            to = open_entry(out, at[place], key[:length], field_size(list_size(kind, size)))
            at[place] = open_feature(out, to, kind, size)


@inline
def write_features(out: Bytes, at: Array, first: int, column: Array, sizes: Array) -> None:
    """One feature of the rows from `first`. Short loops keep all they need in registers."""
    _, width, _, content = leaves = leaves_of(column)
    _, starts, stops = rows_of(column)
    sizes, starts, stops = sizes[first:], starts[first:], stops[first:]
    open_features(out, at, column, sizes)
    if width > 0:
        for place in range(len(at)):
            if sizes[place] > 0:
                start = width * starts[place]
                at[place] = write_content(out, at[place], content, start, start + sizes[place])
        return
    for place in range(len(at)):
        if sizes[place] > 0:
            at[place] = write_values(out, at[place], leaves, starts[place], stops[place])


@inline
def write_feature_lists(out: Bytes, at: Array, first: int, column: Array, sizes: Array) -> None:
    leaves = leaves_of(column)
    present, starts, stops = rows_of(column)
    has_step, steps = steps_of(column)
    key, length = key_of(column)
    for place in range(len(at)):
        row = U64(first + place)
        if not present[row]:
            continue
        to = open_entry(out, at[place], key[:length], np.int64(sizes[row]))
        for step in range(U64(starts[row]), U64(stops[row])):
            if not has_step[step]:
                to = write_field(out, to, FIELD_1, 0)
                continue
            size = values_size(leaves, steps[step], steps[step + ONE])
            to = write_field(out, to, FIELD_1, field_size(list_size(leaves[0], size)))
            to = open_feature(out, to, leaves[0], size)
            to = write_values(out, to, leaves, steps[step], steps[step + ONE])
        at[place] = to


@inline
def measure_features(column: Array, leaves: Leaves, sizes: Array, totals: Array) -> None:
    kind = leaves[0]
    present, starts, stops = rows_of(column)
    key = key_of(column)[1]
    for row in range(len(totals)):
        sizes[row] = ABSENT
        if present[row]:
            size = values_size(leaves, starts[row], stops[row])
            sizes[row] = size
            if key + size < SHORT_ENTRY:
                totals[row] += key + size + (8 if kind != BYTES and size else 6)
            else:
                totals[row] += field_size(key + field_size(field_size(list_size(kind, size))))


@inline
def measure_feature_lists(column: Array, sizes: Array, totals: Array) -> None:
    leaves = leaves_of(column)
    present, starts, stops = rows_of(column)
    has_step, steps = steps_of(column)
    for row in range(len(totals)):
        if present[row]:
            size = 0
            for step in range(U64(starts[row]), U64(stops[row])):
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
        if column[IS_SEQUENCE]:
            is_sequence_example = True
            measure_feature_lists(column, sizes[number], totals[1])
            continue
        kind, width, words, content = leaves = leaves_of(column)
        if width:
            measure_features(column, leaves, sizes[number], totals[0])
        else:  # a loop of its own, as in `write_records`
            leaves = kind, np.int64(0), words, content
            measure_features(column, leaves, sizes[number], totals[0])
    ends[0] = 0
    for row in range(len(ends) - 1):
        lists = field_size(totals[1, row]) if is_sequence_example else 0
        ends[row + 1] = ends[row] + FRAME_BYTES + field_size(totals[0, row]) + lists


@inline
def payload_of(ends: Array, row: int, origin: int) -> tuple[int, int]:
    return ends[U64(row)] - origin + HEADER_BYTES, ends[U64(row + 1)] - origin - 4


@inline
def frame_records(out: Bytes, ends: Array, first: int, last: int, origin: int) -> None:
    """uint64 length, its masked CRC-32C, the payload, and the payload's."""
    for row in range(first, last):
        start, stop = payload_of(ends, row, origin)
        store64(out, start - HEADER_BYTES, stop - start)
        store32(out, start - 4, masked_crc(out, start - HEADER_BYTES, start - 4))
    for row in range(first, last, 3):
        one = payload_of(ends, row, origin)
        two = payload_of(ends, min(row + 1, last - 1), origin)
        three = payload_of(ends, min(row + 2, last - 1), origin)
        crcs = masked_crcs(out, one, two, three)
        store32(out, one[1], crcs[0])
        store32(out, two[1], crcs[1])
        store32(out, three[1], crcs[2])


@inline
def prefetch_rows(column: Array, sizes: Array, first: int, last: int) -> None:
    """Start to load what `write_features` will need for some rows."""
    _, starts, stops = rows_of(column)
    _, width, words, content = leaves_of(column)
    prefetch_items(sizes, first, last)
    prefetch_items(starts, last, last + BLOCK_ROWS)
    if width > 0:
        prefetch_items(content, width * starts[first], width * stops[last - 1])
    else:
        prefetch_items(words, starts[first], stops[last - 1])


@inline
def prefetch_column(column: Array, sizes: Array, row: int) -> None:
    """Start to load a row's size, and its value if the column holds single floats."""
    prefetch(key_of(column)[0], 0)
    prefetch(array_at(sizes.ctypes.data, 0, np.uint8), 4 * row)
    prefetch(leaves_of(column)[3], max(column[WIDTH], 0) * row)


@kernel
def write_records(
    columns: Array, sizes: Array, totals: Array, ends: Array, start: int, stop: int, out: Bytes
) -> None:
    """Write some of the rows that `measure_records` measured. Feature lists come last."""
    places = array_at(stack_kilobyte(), BLOCK_ROWS, np.int64)
    for first in range(start, stop, BLOCK_ROWS):
        at = places[: stop - first]
        # While a column is written, its next rows and a share of their records are fetched.
        last, later = first + len(at), min(first + 2 * BLOCK_ROWS, stop)
        share = (ends[later] - ends[last]) // len(columns)
        for place in range(len(at)):
            payload = ends[first + place] - ends[start] + HEADER_BYTES
            at[place] = write_field(out, payload, FIELD_1, totals[0, first + place])
        for number in range(len(columns)):
            column, ahead = columns[number], min(number + COLUMNS_AHEAD, len(columns) - 1)
            prefetch_column(columns[ahead], sizes[ahead], first + len(at) - 1)
            if column[IS_SEQUENCE]:
                if number == 0 or not columns[number - 1, IS_SEQUENCE]:
                    for place in range(len(at)):
                        at[place] = write_field(out, at[place], FIELD_2, totals[1, first + place])
                write_feature_lists(out, at, first, column, sizes[number])
                continue
            if last < later:
                prefetch_rows(column, sizes[number], last, later)
                fresh = ends[last] - ends[start] + number * share
                prefetch_items(out, fresh, fresh + share)
            write_features(out, at, first, column, sizes[number])
        frame_records(out, ends, first, last, ends[start])
