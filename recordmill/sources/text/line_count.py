"""The lines of a text file, which are no fewer than its rows."""

from collections.abc import Callable
from typing import BinaryIO

from recordmill.sources.text.blocks import NOTHING, read_more
from recordmill.sources.text.opening import Head, text_stream
from recordmill.sources.text.row_bounds import count_occurrences
from recordmill.storage.protocol import Storage

BLOCK_BYTES = 1 << 20


def count_lines(storage: Storage, path: str, read_head: Callable[[BinaryIO, str], Head]) -> int:
    lines, is_open, is_final = 0, False, False
    with storage.open(path) as file, text_stream(file, head := read_head(file, path)) as stream:
        while not is_final:
            data, size, is_final = read_more(stream, NOTHING, BLOCK_BYTES)
            lines += count_occurrences(data, 0, size, head.newline[0])
            is_open = data[size - 1] != head.newline[0] if size else is_open
    return lines + int(is_open)
