"""A table of rejects as lines of JSON, byte for byte as `stage.reject_line` writes each one."""

from collections.abc import Iterable, Iterator
from json.encoder import encode_basestring

import numpy as np
import pyarrow as pa

from recordmill.core.ragged import bytes_of, frozen, offsets_of, scratch, texts_array
from recordmill.core.reject_table import CAUSE, FILE, LINE, TEXTS, RejectTable
from recordmill.kernels.jit import helper, inline, kernel
from recordmill.kernels.machine import Bytes, byte_at, copy_bytes
from recordmill.kernels.utf8 import is_utf8

Texts = tuple[Bytes, np.ndarray]
CHUNK_BYTES = 1 << 20
QUOTE, BACKSLASH, BRACE, NEWLINE, ZERO = b'"\\}\n0'
NULL = np.frombuffer(b"null", np.uint8)
# Six bytes for each byte that must be escaped, after one that gives their number. From 0x80 on,
# these are for bytes that are no part of a UTF-8 character.
ESCAPES = np.array(
    [
        [len(escape), *escape.encode().ljust(6)]
        for byte in range(256)
        for escape in [encode_basestring(bytes([byte]).decode("utf-8", "backslashreplace"))[1:-1]]
    ],
    np.uint8,
).ravel()


def reject_lines(table: RejectTable) -> Iterator[np.ndarray]:
    heads = encoded(f'{{"file": {encode_basestring(file)}, "line": ' for file in table.files)
    causes = encoded(
        half
        for field, before, after in table.causes
        for half in (
            f', "field": {"null" if field is None else encode_basestring(field)}, '
            f'"reason": {encode_basestring(before)[:-1]}',
            f'{encode_basestring(after)[1:]}, "raw": "',
        )
    )
    values, raws, rows = texts_of(table.values), texts_of(table.raws), frozen(table.rows)
    longest = [int(np.diff(offsets).max()) for _, offsets in (heads, causes, values, raws)]
    room, done = CHUNK_BYTES + 6 * sum(longest) + 32, 0
    while done < len(rows):
        out = scratch(room, np.uint8)
        done, size = write_lines(rows, done, heads, causes, values, raws, out)
        yield out[:size]


def encoded(texts: Iterable[str]) -> Texts:
    return texts_of(texts_array([text.encode("utf-8", "backslashreplace") for text in texts]))


def texts_of(array: pa.Array) -> Texts:
    return bytes_of(array), offsets_of(array)


@inline
def write_text(out: Bytes, at: int, texts: Texts, index: int) -> int:
    return copy_bytes(out, at, texts[0], texts[1][index], texts[1][index + 1])


@helper
def write_escaped(out: Bytes, at: int, texts: Texts, index: int) -> int:
    """As the inside of a JSON string."""
    data, start, stop = texts[0], texts[1][index], texts[1][index + 1]
    while start < stop:
        byte, size = byte_at(data, start), 1
        if 32 <= byte < 0x80 and byte != QUOTE and byte != BACKSLASH:
            out[np.uint64(at)] = byte
            at += 1
        else:
            end = min(start + (2 if byte < 0xE0 else 3 if byte < 0xF0 else 4), stop)
            if byte >= 0x80 and is_utf8(data, start, end):
                at, size = copy_bytes(out, at, data, start, end), end - start
            else:
                for place in range(ESCAPES[7 * byte]):
                    out[at] = ESCAPES[7 * byte + 1 + place]
                    at += 1
        start += size
    return at


@inline
def write_line_number(out: Bytes, at: int, line: int) -> int:
    if not line:
        return copy_bytes(out, at, NULL, 0, len(NULL))
    end, rest = at, line
    while rest:
        end, rest = end + 1, rest // 10
    for place in range(end - 1, at - 1, -1):
        out[place], line = ZERO + line % 10, line // 10
    return end


@kernel
def write_lines(
    rows: np.ndarray, row: int, heads: Texts, causes: Texts, values: Texts, raws: Texts, out: Bytes
) -> tuple[int, int]:
    """Write lines from `row` on, until they fill a chunk. Return the next row, and their size."""
    at = 0
    while row < len(rows) and at < CHUNK_BYTES:
        at = write_text(out, at, heads, rows[row, FILE])
        at = write_line_number(out, at, rows[row, LINE])
        at = write_text(out, at, causes, 2 * rows[row, CAUSE])
        at = write_escaped(out, at, values, rows[row, TEXTS])
        at = write_text(out, at, causes, 2 * rows[row, CAUSE] + 1)
        at = write_escaped(out, at, raws, rows[row, TEXTS])
        out[at], out[at + 1], out[at + 2] = QUOTE, BRACE, NEWLINE
        at, row = at + 3, row + 1
    return row, at
