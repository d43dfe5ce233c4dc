"""The kernel for rows of the form `label[:weight] [qid:N] index:value ... [# comment]`."""

import numpy as np

from recordmill.kernels.jit import inline, kernel
from recordmill.kernels.machine import Bytes, byte_at, find_either, load32
from recordmill.kernels.numbers import (
    NO_MARK,
    OK,
    parse_for,
    parse_int,
    quick_float,
    quick_int,
    word_of,
)

Array = np.ndarray
COLON, HASH, POINT, SPACE = b":#. "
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
) -> tuple[int, int, int]:
    """Fill `rows`, and the pairs unless `ids` is empty. Count rows, blank and comment lines."""
    start = line = count = pairs = blanks = comments = offsets[0] = 0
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
            while len(ids):
                at = skip_spaces(data, end, content_end)
                if at == content_end:
                    break
                index, value, end, is_pair = read_pair(data, at, content_end, values)
                if not is_pair:
                    rows[BAD, count], rows[BAD_STOP, count] = at, end
                    break
                ids[np.uint64(pairs)], values[np.uint64(pairs)] = index, value
                pairs += 1
            count += 1
            offsets[count] = pairs
        start, line = line_end + 1, line + 1
    return count, blanks, comments


@kernel
def find_colons(data: Bytes, starts: Array, stops: Array, colons: Array) -> None:
    """The place of the first colon in each cell, or else its end."""
    for row in range(len(colons)):
        colons[row] = find_either(data, np.int64(starts[row]), np.int64(stops[row]), COLON, COLON)
