"""Reading text in blocks of whole rows, from a stream or from a scanned range."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from recordmill.core.batch import Passage
from recordmill.core.cells import PADDING, Cells
from recordmill.core.ragged import frozen, scratch
from recordmill.core.weights import even_cuts
from recordmill.schemas.errors import DataError
from recordmill.schemas.limits import MAX_ROW_BYTES
from recordmill.sources.text.masks import masked
from recordmill.sources.text.opening import row_too_long
from recordmill.sources.text.row_bounds import (
    BROKEN,
    Syntax,
    count_occurrences,
    find_rows,
    walk_rows,
)

LOOKAHEAD_BYTES = 64 << 10
NOTHING = np.empty(0, np.uint8)
# The first rows of the table in which a parser notes each input row.
START, STOP, LINE = range(3)


class Block(NamedTuple):
    """Whole rows: data[:size], followed by padding, of which the first is on line `line`."""

    data: np.ndarray
    size: int
    line: int
    line_ends: int
    footer_rows: int = 0  # its last rows that are not blank, which are to be skipped


class Crossing(NamedTuple):
    """If a range's first row starts at some position, where and how many lines on the next does."""

    exit: int
    lines: int


def table(height: int, width: int) -> np.ndarray:
    return scratch(height * width, np.int32).reshape(height, width)


def passage_of(path: str, block: Block, rows: np.ndarray) -> Passage:
    """From a table with the rows START, STOP and LINE."""
    lines = rows[LINE].astype(np.int64) + block.line
    if block.size > MAX_ROW_BYTES and (too_long := rows[STOP] - rows[START] > MAX_ROW_BYTES).any():
        raise row_too_long(path, lines[too_long.argmax()])
    return Passage(path, lines, Cells(block.data, rows[START], rows[STOP]))


def read_more(stream: Any, kept: np.ndarray, count: int) -> tuple[np.ndarray, int, bool]:
    """Return `kept` and up to `count` more bytes, padded; their size; and if the stream ended."""
    data = scratch(len(kept) + count + PADDING, np.uint8)
    data[: len(kept)] = kept
    size, goal = len(kept), len(kept) + count
    while size < goal and (arrived := stream.readinto(data.data[size:goal])):
        size += arrived
    data[size : size + PADDING] = 0
    return frozen(data[: size + PADDING]), size, size < goal


def read_range(file: BinaryIO, start: int, stop: int, line: int, syntax: Syntax) -> Block:
    file.seek(start)
    data, size, _ = read_more(file, NOTHING, stop - start)
    return Block(data, size, line, count_occurrences(data, 0, size, syntax.newline))


def stream_blocks(
    stream: Any, line: int, syntax: Syntax, block_bytes: int, path: str
) -> Iterator[Block]:
    kept, final = NOTHING, False
    while not final:
        data, size, final = read_more(stream, kept, max(block_bytes, len(kept)))
        end = size
        if not final:
            mask = masked(data, size, syntax, final)
            end = walk_rows(mask, 0, size, size, False, syntax.codes, False)
        kept = data[end:size]
        if end:
            line_ends = count_occurrences(data, 0, end, syntax.newline)
            yield Block(data, end, line, line_ends)
            line += line_ends
        if len(kept) > MAX_ROW_BYTES:
            raise row_too_long(path, line)


def count_rows(block: Block, syntax: Syntax) -> int:
    starts = scratch(block.line_ends + 1, np.int32)
    return find_rows(masked(*block[:2], syntax), block.size, syntax.codes, starts)


def divide_block(block: Block, syntax: Syntax, most_rows: int) -> Iterator[Block]:
    """Blocks of at most `most_rows` rows, each of which has the text after it as its padding."""
    bounds = [0, block.size]
    if block.line_ends >= most_rows:
        starts, mask = scratch(block.line_ends + 1, np.int32), masked(*block[:2], syntax)
        rows = find_rows(mask, block.size, syntax.codes, starts)
        bounds[1:1] = starts[even_cuts(rows, most_rows)[1:-1]].tolist()
        del starts, mask
    if len(bounds) == 2:
        yield block
        return
    line = block.line
    for start, stop in pairwise(bounds):
        line_ends = count_occurrences(block.data, start, stop, syntax.newline)
        yield Block(block.data[start : stop + PADDING], stop - start, line, line_ends)
        line += line_ends


def block_before(block: Block, line: int, newline: int) -> Block:
    """The part of a block above a line on which a row begins."""
    line_ends = np.flatnonzero(block.data[: block.size] == newline)[: line - block.line]
    size = int(line_ends[-1]) + 1 if len(line_ends) else 0
    return Block(block.data[: size + PADDING], size, block.line, len(line_ends))


def scan_range(
    file: BinaryIO, start: int, stop: int, body: int, syntax: Syntax
) -> dict[int, Crossing]:
    """Cross the range from each place where its first row can start. Rows begin at `body`.

    That is its first line, or, if that line goes on with a cell, the line after that row.
    A crossing ends early if it meets a row that is too long.
    """
    if stop <= body:
        return {}
    base = body if start <= body else start - 1
    goal = stop - base
    file.seek(base)
    data, size, final = read_more(file, NOTHING, goal + LOOKAHEAD_BYTES)
    if size < goal:
        raise DataError("a file became shorter while the job was running. Run again.")
    mask, entries = masked(data, size, syntax, final), [0]
    if start > body:
        first = walk_rows(data, 0, 1, size, final, Syntax(syntax.newline).codes, False)
        entries = [first] if first else []
        if first and syntax.quoting:
            entries.append(walk_rows(mask, first, goal, size, final, syntax.codes, True))
        elif 0 < first < size and syntax.escapes_line_ends:
            entries.append(walk_rows(mask, first, first + 1, size, final, syntax.codes, False))
    # Past `goal`, a sure start might not be the first.
    sure = sure_row_start(mask, goal - min(goal // 2, LOOKAHEAD_BYTES), size, final, syntax)
    sure = sure if sure < goal else 0
    crossings = {}
    for entry in {entry for entry in entries if 0 <= entry < goal}:
        at = max(entry, sure)
        while (at := walk_rows(mask, at, min(goal, size), size, final, syntax.codes, False)) < goal:
            if final or size - at > MAX_ROW_BYTES:
                break
            data, size, final = read_more(file, data[:size], size - at + LOOKAHEAD_BYTES)
            mask = masked(data, size, syntax, final)
        lines = count_occurrences(data, entry, at, syntax.newline)
        crossings[base + entry] = Crossing(base + at, lines)
    return crossings


def sure_row_start(data: np.ndarray, near: int, size: int, final: bool, syntax: Syntax) -> int:
    """The next line after `near`, if no valid row can run into it: the walk may begin there."""
    if not 0 < near < size:
        return 0
    line = walk_rows(data, near, near + 1, size, final, Syntax(syntax.newline).codes, False)
    if not near < line < size:
        return 0
    inside = syntax.quoting and walk_rows(data, line, size, size, final, syntax.codes, True)
    return line if not syntax.quoting or inside == BROKEN else 0


def fold_ranges(
    ranges: Sequence[tuple[int, dict[int, Crossing]]], body: int, line: int, path: str
) -> Iterator[tuple[int, int, int]]:
    """From each range's (stop, crossings), give the (start, stop, line) of runs of whole rows."""
    at = body
    for stop, crossings in ranges:
        if at >= stop:
            continue
        crossing = crossings.get(at, Crossing(at, 0))
        if crossing.exit < stop:
            raise row_too_long(path, line + crossing.lines)
        yield at, crossing.exit, line
        at, line = crossing.exit, line + crossing.lines
