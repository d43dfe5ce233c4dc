"""The part of a source that all formats made of text rows share."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, BinaryIO, Generic, TypeVar

from recordmill.core.batch import Batch, empty_batch, with_counts
from recordmill.core.ledger import Ledger
from recordmill.core.source import Portion, Scanned, Span, Streamed, Unit, sum_of_files
from recordmill.core.weights import most_rows
from recordmill.sources.text.blocks import (
    LOOKAHEAD_BYTES,
    Block,
    block_before,
    count_rows,
    divide_block,
    fold_ranges,
    read_range,
    scan_range,
    stream_blocks,
)
from recordmill.sources.text.line_count import count_lines
from recordmill.sources.text.opening import Head, read_head, text_stream
from recordmill.sources.text.row_bounds import Syntax
from recordmill.storage.listing import InputFile
from recordmill.storage.with_archives import open_part

SAMPLED_FILES = 4
TRAILING_LINES = 2  # blank ones, which say nothing of the rest of a file


@dataclass(frozen=True)
class Layout:
    """How one file's rows are written, and how much text stands above the first."""

    syntax: Syntax
    preamble_bytes: int = 0
    preamble_lines: int = 0


L = TypeVar("L", bound=Layout)


class TextSource(Scanned, Streamed, Generic[L]):
    """Cuts large files into ranges, and gives a subclass blocks of whole rows to `parse`."""

    last_layout: tuple[Head, L] | None = None

    @abstractmethod
    def layout(self, head: Head) -> L: ...

    def parse(self, path: str, layout: L, block: Block) -> Batch:
        """A subclass writes this, or else `batches`."""
        raise NotImplementedError

    def batches(self, path: str, layout: L, block: Block, used: int) -> Iterator[Batch]:
        """At least one batch. Between them they count `used` bytes as read."""
        yield with_counts(self.parse(path, layout, block), Ledger(bytes_read=used))

    def layout_again(self, head: Head) -> L:
        """A worker meets one file in unit after unit, so the last layout is remembered."""
        last = self.last_layout
        if last is None or last[0] != head:
            last = self.last_layout = head, self.layout(head)
        return last[1]

    def head(self, file: BinaryIO, path: str) -> Head:
        options = self.reading.options
        skipped = (options.skip_lines or 0) + options.skip_after_header
        return read_head(file, path, options.encoding, skipped)

    def sample(self, files: Sequence[InputFile]) -> list[Head]:
        """The heads of a few files that are not empty, the first and the last among them."""
        filled = [file for file in files if file.size]
        heads = []
        for file in dict.fromkeys(filled[: SAMPLED_FILES - 1] + filled[-1:]):
            with self.storage.open(file.path) as opened:
                heads.append(self.head(opened, file.path))
        return [head for head in heads if head.text.strip()]

    def most_rows(self, files: Sequence[InputFile]) -> int:
        return sum(count_lines(self.storage, file.path, self.head) for file in files if file.size)

    def expected_rows(self, spans: Sequence[Span]) -> int | None:
        return sum_of_files(self, self.rows_up_to, spans)

    def rows_up_to(self, span: Span) -> int | None:
        """Of a file, from its last span. Each line before that is taken for a row."""
        if not isinstance(span.detail, int | None):
            return None
        with self.storage.open(span.file.path) as file:
            if not self.head(file, span.file.path).is_seekable:
                return None
        rows = 0
        for layout, block, _ in self.blocks(span):
            rows += (own := count_rows(block, layout.syntax)) - block.footer_rows
            if span.detail and block.line_ends > own + TRAILING_LINES:
                return None
        return rows + span.detail - 1 - layout.preamble_lines if span.detail and rows else rows

    def scan(self, span: Span) -> Any:
        wanted = range(span.start - 1, span.stop + LOOKAHEAD_BYTES)
        with open_part(self.storage, span.file, wanted) as file:
            head = self.head(file, span.file.path)
            if not head.is_seekable:
                return None
            layout = self.layout_again(head)
            body = head.mark_bytes + layout.preamble_bytes
            crossings = scan_range(file, span.start, span.stop, body, layout.syntax)
        return body, layout.preamble_lines + 1, crossings

    def align(self, scanned: Sequence[tuple[Span, Any]]) -> Iterable[Span]:
        file, first = scanned[0][0].file, scanned[0][1]
        runs = []
        if first is not None:
            ranges = [(span.stop, scan[2]) for span, scan in scanned]
            runs = list(fold_ranges(ranges, first[0], first[1], file.path))
        return [Span(file, *run) for run in runs] or [Span(file, 0, file.size)]

    def blocks(self, span: Span) -> Iterator[tuple[L, Block, int]]:
        """Each block of a span, with the number of the file's bytes that it used up."""
        for layout, whole, used in self.read_blocks(span):
            done = 0
            for block in divide_block(whole, layout.syntax, self.rows_a_block):
                before, done = done, done + block.size
                size = max(whole.size, 1)
                if 0 < span.end_line <= block.line + block.line_ends:
                    yield layout, block_before(block, span.end_line, layout.syntax.newline), 0
                    return
                yield layout, block, used * done // size - used * before // size

    @cached_property
    def rows_a_block(self) -> int:
        return most_rows(self.reading.features)

    def read_blocks(self, span: Span) -> Iterator[tuple[L, Block, int]]:
        path, is_small = span.file.path, span.file.size <= self.unit_bytes
        wanted = range(span.start, span.stop if is_small or span.detail is not None else 0)
        with open_part(self.storage, span.file, wanted) as file:
            head = self.head(file, path)
            layout = self.layout_again(head)
            if span.detail is not None:
                block = read_range(file, span.start, span.stop, span.detail, layout.syntax)
                yield layout, block, block.size
                return
            # One byte more than a plain file has, so that its only read meets the end.
            size = min(self.unit_bytes, span.file.size) + 1 if head.is_seekable else self.unit_bytes
            size = min(size, len(head.text) + 1) if head.is_all else size
            with text_stream(file, head) as stream:
                stream.read(layout.preamble_bytes)
                used = 0
                line = layout.preamble_lines + 1
                for block in stream_blocks(stream, line, layout.syntax, size, path):
                    yield layout, block, file.tell() - used
                    used = file.tell()

    def portions(self, unit: Unit) -> Iterator[Portion]:
        for span in unit.spans:
            is_empty = True
            for layout, block, used in self.blocks(span):
                is_empty = False
                yield partial(self.batches, span.file.path, layout, block, used)
            if is_empty:
                yield self.empty_file

    def empty_file(self) -> Iterator[Batch]:
        yield empty_batch(self.reading.features, Ledger(skipped=Counter(empty_files=1)))
