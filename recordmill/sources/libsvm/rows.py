"""The kernel for rows of the form `label[:weight] [qid:N] index:value ... [# comment]`."""

import numpy as np

from recordmill.kernels.jit import inline, kernel
from recordmill.kernels.machine import (
    VECTOR_BYTES,
    Bytes,
    array_at,
    byte_at,
    find_either,
    load32,
    matches,
    prefetch,
    signed,
)
from recordmill.kernels.numbers import (
    NO_MARK,
    OK,
    parse_for,
    parse_int,
    quick_float,
    quick_int,
    word_of,
)
from recordmill.kernels.places import note_places
from recordmill.kernels.plain_numbers import read_plain

Array = np.ndarray
COLON, HASH, POINT, SPACE = b":#. "
STRETCH_BYTES = 1024  # of a row, whose delimiters are noted before its numbers are read
QID = word_of(b"qid:")
# The rows of the table that `split_pairs` fills. BAD is the first token that is not a pair.
START, STOP, LINE, LABEL, LABEL_STOP, QUERY, QUERY_STOP, BAD, BAD_STOP = range(9)
# Which rows that begin with `a:b` have `label:weight` there. The others have no label.
NO_ROWS, UNINDENTED_ROWS, ALL_ROWS = range(3)


@inline
def is_space(byte: int) -> bool:
    return byte == SPACE or 9 <= byte <= 13


@inline
def skip_spaces(data: Bytes, at: int, stop: int) -> int:
    while at < stop and is_space(byte_at(data, at)):
        at += 1
    return at


@inline
def token_end(data: Bytes, at: int, stop: int) -> int:
    while at < stop and not is_space(data[at]):
        at += 1
    return at


@inline
def read_pair(data: Bytes, at: int, stop: int, values: Array) -> tuple[int, float, int, bool]:
    """Read the token at `at` as (index, value, its end, whether it is a pair)."""
    index, colon = quick_int(data, at, stop)
    if 0 <= colon < stop and byte_at(data, colon) == COLON:
        value, end = quick_float(data, colon + 1, stop, POINT)
        if end == stop or (end >= 0 and is_space(byte_at(data, end))):
            return index, value, end, True
    end = token_end(data, at, stop)
    colon = find_either(data, at, end, COLON, COLON)
    point, group = np.int64(POINT), np.int64(NO_MARK)
    index, index_status = parse_int(data, at, colon, point, group)
    value, value_status = parse_for(values, data, min(colon + 1, end), end, point, group)
    return index, value, end, index_status == OK and value_status == OK


@inline
def read_plain_pairs(
    data: Bytes, at: int, stop: int, places: Array, ids: Array, values: Array
) -> tuple[int, int]:
    """Read ` index:value` again and again from `at`. Return how many, and where the last ends.

    Spaces and colons take turns for as long as plain numbers stand between them.
    """
    spaces, colons, pairs = places[0], places[1], 0
    no_statuses, point, zero, one = array_at(0, 0, np.uint8), signed(POINT), signed(0), signed(1)
    is_plain = byte_at(data, at) == SPACE
    while is_plain and at < stop:
        end, noted, count = min(at + STRETCH_BYTES, stop), 0, 0
        for base in range(at, end, VECTOR_BYTES):
            prefetch(data, base + 2 * STRETCH_BYTES)
            inside = (1 << min(end - base, VECTOR_BYTES)) - 1
            noted = note_places(spaces, noted, base, matches(data, base, SPACE) & inside)
            count = note_places(colons, count, base, matches(data, base, COLON) & inside)
        spaces[noted], count = end, min(count, noted - (end < stop))
        out = ids[pairs:], values[:0], no_statuses
        read = read_plain(data, (spaces, colons, one), point, out, zero, count, zero)
        out = ids[:0], values[pairs:], no_statuses
        read = read_plain(data, (colons, spaces[1:], one), point, out, zero, read, zero)
        at, pairs, is_plain = signed(spaces[read]), pairs + read, 0 < read == count
    return pairs, at


@kernel
def split_pairs(
    data: Bytes,
    stop: int,
    newline: int,
    weighted: int,
    rows: Array,
    offsets: Array,
    ids: Array,
    values: Array,
    places: Array,
) -> tuple[int, int, int, bool]:
    """Fill `rows`, and the pairs unless `ids` is empty. Count rows, blank and comment lines.

    Last comes whether a value that was not read as plain is 0 as a float32.
    """
    start = line = count = pairs = blanks = comments = offsets[0] = 0
    has_zeros = False
    while start < stop:
        content_end = find_either(data, start, stop, newline, HASH)
        line_end = find_either(data, content_end, stop, newline, newline)
        at = skip_spaces(data, start, content_end)
        if at == content_end:
            blanks += content_end == line_end
            comments += content_end != line_end
        else:
            end = token_end(data, at, content_end)
            if find_either(data, at, end, COLON, COLON) != end:
                has_weight = weighted == ALL_ROWS or (weighted == UNINDENTED_ROWS and at == start)
                end = end if has_weight and load32(data, at) != QID else at
            rows[START, count], rows[LINE, count] = start, line
            rows[STOP, count] = line_end - (data[line_end - 1] == 13)
            rows[LABEL, count], rows[LABEL_STOP, count] = at, end
            at = end = skip_spaces(data, end, content_end)
            if at + 4 < content_end and load32(data, at) == QID and not is_space(data[at + 4]):
                at, end = at + 4, token_end(data, at, content_end)
            rows[QUERY, count], rows[QUERY_STOP, count] = at, end
            rows[BAD, count] = rows[BAD_STOP, count] = 0
            if len(ids):
                space = max(end - (end == at), start)
                plain, after = read_plain_pairs(
                    data, space, content_end, places, ids[pairs:], values[pairs:]
                )
                pairs, end = pairs + plain, after if plain else end
            while len(ids):
                at = skip_spaces(data, end, content_end)
                if at == content_end:
                    break
                index, value, end, is_pair = read_pair(data, at, content_end, values)
                if not is_pair:
                    rows[BAD, count], rows[BAD_STOP, count] = at, end
                    break
                ids[np.uint64(pairs)], values[np.uint64(pairs)] = index, value
                pairs, has_zeros = pairs + 1, has_zeros | (np.float32(value) == 0)
            count += 1
            offsets[count] = pairs
        start, line = line_end + 1, line + 1
    return count, blanks, comments, has_zeros


@kernel
def find_colons(data: Bytes, starts: Array, stops: Array, colons: Array) -> None:
    """The place of the first colon in each cell, or else its end."""
    for row in range(len(colons)):
        colons[row] = find_either(data, np.int64(starts[row]), np.int64(stops[row]), COLON, COLON)
