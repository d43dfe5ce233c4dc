"""Reading a data file's query sizes and weights in step with its rows, a block at a time."""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from recordmill.core.cells import Cells, padded
from recordmill.core.ragged import number_array, numbers_of
from recordmill.kernels.numbers import NO_MARK, ROUNDED
from recordmill.schemas.errors import DataError, counted, show
from recordmill.sources.text.blocks import Block, stream_blocks
from recordmill.sources.text.opening import read_head, text_stream
from recordmill.sources.text.row_bounds import Syntax
from recordmill.sources.text.values import numbers, texts
from recordmill.storage.listing import InputFile
from recordmill.storage.protocol import Storage

BLOCK_BYTES = 1 << 20
MAX_QUERY_SIZE = 1 << 32


class Mark(NamedTuple):
    """A place in the text of a side file, with the values before it and the rows they cover."""

    offset: int = 0
    line: int = 1
    values: int = 0
    rows: int = 0


class Stretch(NamedTuple):
    """The values of a side file from one mark to the next."""

    start: Mark
    stop: Mark
    cells: Cells
    parsed: np.ndarray


@dataclass(frozen=True)
class SideFiles:
    """The side files of one data file. Several of one kind must agree."""

    sizes: Sequence[InputFile] = ()
    weights: Sequence[InputFile] = ()
    first_query: int = 0


@dataclass(frozen=True)
class SideIndex:
    """The marks of a data file's side files. The last of each is its end."""

    sizes: Sequence[Mark]
    weights: Sequence[Mark]
    weighs_queries: bool

    def from_row(self, row: int) -> "SideIndex":
        """Only the marks at which reading for `row` begins, and the ends."""
        sizes = mark_and_end(self.sizes, row)
        weights = mark_and_end(self.weights, sizes[0].values if self.weighs_queries else row)
        return SideIndex(sizes, weights, self.weighs_queries)

    def covers(self, rows: int) -> bool:
        ends = [*self.sizes[-1:], *([] if self.weighs_queries else self.weights[-1:])]
        return all(rows <= end.rows for end in ends)


def mark_and_end(marks: Sequence[Mark], row: int) -> list[Mark]:
    after = bisect_right(marks, row, key=lambda mark: mark.rows)
    return [*marks[after - 1 : after], *marks[-1:]]


@dataclass
class SideReader:
    files: SideFiles
    storage: Storage
    encoding: str | None
    block_bytes: int

    def index(self) -> SideIndex:
        sizes, weights = self.marks(self.files.sizes, True), self.marks(self.files.weights, False)
        if not (sizes and weights) or weights[-1].values == sizes[-1].rows:
            return SideIndex(sizes, weights, weighs_queries=False)
        # For ranking, XGBoost takes one weight for each query.
        return SideIndex(sizes, weights, weighs_queries=weights[-1].values == sizes[-1].values)

    def marks(self, files: Sequence[InputFile], are_sizes: bool) -> list[Mark]:
        marks, digests = [], set()
        for file in reversed(files):
            marks, digest = [Mark()], hashlib.sha256()
            for stretch in self.stretches(file, Mark(), are_sizes):
                marks.append(stretch.stop)
                digest.update(stretch.parsed.tobytes())
            digests.add(digest.digest())
        if len(digests) > 1:
            paths = " and ".join(file.path for file in files)
            raise DataError(f"{paths} belong to the same rows, and differ. Keep only one.")
        return marks

    def check_length(self, index: SideIndex, path: str, rows: int) -> None:
        fix = "Blank lines and comments are not rows. Write the side file again, or leave it out."
        if index.sizes and index.sizes[-1].rows != rows:
            raise DataError(
                f"{self.files.sizes[0].path}: the query sizes add up to {index.sizes[-1].rows:,}, "
                f"and {path} has {counted(rows, 'row')}. {fix}"
            )
        if index.weights and not index.weighs_queries and index.weights[-1].values != rows:
            raise DataError(
                f"{self.files.weights[0].path} has {counted(index.weights[-1].values, 'weight')}, "
                f"and {path} has {counted(rows, 'row')}. {fix}"
            )

    def stretches(self, file: InputFile, at: Mark, are_sizes: bool) -> Iterator[Stretch]:
        with self.storage.open(file.path) as opened:
            head = read_head(opened, file.path, self.encoding)
            size = min(self.block_bytes, BLOCK_BYTES)
            with text_stream(opened, head) as stream:
                if head.is_seekable:
                    stream.seek(head.mark_bytes + at.offset)
                else:
                    for skipped in range(0, at.offset, BLOCK_BYTES):
                        stream.read(min(BLOCK_BYTES, at.offset - skipped))
                syntax = Syntax(head.newline[0])
                for block in stream_blocks(stream, at.line, syntax, size, file.path):
                    cells = words_in(block)
                    parsed = parse_words(cells, are_sizes, file.path, block, syntax)
                    stop = Mark(
                        at.offset + block.size,
                        block.line + block.line_ends,
                        at.values + len(cells),
                        at.rows + (int(parsed.sum()) if are_sizes else len(cells)),
                    )
                    yield Stretch(at, stop, cells, parsed)
                    at = stop

    def check_unchanged(self) -> None:
        for file in [*self.files.sizes, *self.files.weights]:
            if self.storage.info(file.path) != file[:3]:
                raise DataError(
                    f"{file.path} changed while the job was running. Nothing was written. "
                    "Run again once the input is complete."
                )


def words_in(block: Block) -> Cells:
    """XGBoost takes any white space between values, and NumPy writes its header as a comment."""
    data = padded(re.sub(rb"#[^\r\n]*", b"", block.data[: block.size].tobytes()))
    edges = np.flatnonzero(np.diff(data > ord(" "), prepend=False)).astype(np.int32)
    return Cells(data, edges[::2].copy(), edges[1::2].copy())


def parse_words(
    cells: Cells, are_sizes: bool, path: str, block: Block, syntax: Syntax
) -> np.ndarray:
    array, statuses, _ = numbers(cells, not are_sizes, (NO_MARK, ord("."), NO_MARK))
    parsed, is_bad = numbers_of(array), statuses > ROUNDED
    if are_sizes:
        is_bad |= (parsed < 0) | (parsed > MAX_QUERY_SIZE)
    if is_bad.any():
        first = int(is_bad.argmax())
        line = block.line + np.count_nonzero(cells.data[: cells.starts[first]] == syntax.newline)
        kind = "a count of rows" if are_sizes else "a weight"
        raise DataError(
            f"{path}, line {line}: {show(cells.text(first))} is not {kind}. "
            "Write one number a line, with no header."
        )
    return parsed


class Cursor:
    """Goes forward through a side file, for positions that never go back."""

    def __init__(self, stretches: Iterator[Stretch]) -> None:
        self.stretches = stretches
        self.current: Stretch | None = None

    def locate(self, positions: np.ndarray) -> Iterator[tuple[Stretch, np.ndarray]]:
        """Each stretch that covers some of the positions, with those counted from its start."""
        while len(positions):
            while self.current is None or self.current.stop.rows <= positions[0]:
                self.current = next(self.stretches)
            count = positions.searchsorted(self.current.stop.rows)
            yield self.current, positions[:count] - self.current.start.rows
            positions = positions[count:]


class SideColumns:
    """The `qid` and `weight` of a run of rows, as text, which any declared type is read from."""

    def __init__(self, reader: SideReader, index: SideIndex) -> None:
        files = reader.files
        self.first_query, self.weighs_queries = files.first_query, index.weighs_queries
        self.sizes = self.weights = None
        if files.sizes:
            self.sizes = Cursor(reader.stretches(files.sizes[0], index.sizes[0], True))
        if files.weights:
            self.weights = Cursor(reader.stretches(files.weights[0], index.weights[0], False))

    def cells(self, rows: np.ndarray) -> dict[str, Cells]:
        cells = {}
        if self.sizes and len(rows):
            queries = np.concatenate(
                [
                    stretch.start.values + np.cumsum(stretch.parsed).searchsorted(own, "right")
                    for stretch, own in self.sizes.locate(rows)
                ]
            )
            ids = number_array(queries + self.first_query)
            cells["qid"] = Cells.of(ids.cast(pa.large_string()))
            rows = queries if self.weighs_queries else rows
        if self.weights and len(rows):
            found = [texts(each.cells.take(own)).array for each, own in self.weights.locate(rows)]
            cells["weight"] = Cells.of(pa.concat_arrays(found))
        return cells
