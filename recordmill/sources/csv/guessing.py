"""Profiling a sample of a table, and then all of it while it is converted."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import numpy as np

from recordmill.core.batch import Batch, with_counts
from recordmill.core.ledger import Ledger
from recordmill.core.source import NoGuess, Portion, Span, Unit
from recordmill.sources.csv.layout import CsvLayout
from recordmill.sources.csv.rows import Rows, read_rows
from recordmill.sources.csv.source import CsvSource
from recordmill.sources.inference.cell_kinds import TableProfile
from recordmill.sources.text.blocks import Block
from recordmill.sources.text.opening import Head
from recordmill.storage.listing import InputFile
from recordmill.storage.with_archives import place_in_archive

# Files are often sorted, or change over time, so a sample is taken from so many places.
PLACES = 8


def profile_sample(source: CsvSource, files: Sequence[InputFile]) -> TableProfile:
    """Of about half a unit, from places that are spread evenly from the first byte to the last."""
    ends, piece = np.cumsum([file.size for file in files]), source.unit_bytes // 2 // PLACES + 1
    places = np.linspace(0, max(ends[-1] - 1, 0), PLACES).astype(np.int64)
    owners = np.minimum(ends.searchsorted(places, "right"), len(files) - 1)
    table = TableProfile()
    for owner, count in Counter(owners.tolist()).items():
        file, small = files[owner], replace(source, unit_bytes=count * piece)
        if place_in_archive(source.storage, file.path):
            raise NoGuess("a member of an archive is slow to reach")
        starts = places[owners == owner] - (ends[owner] - file.size)
        for span in spans_at(small, file, starts.tolist(), piece):
            for layout, block, _ in islice(small.blocks(span), 1):
                rows = read_rows(file.path, layout, block, list(source.profiled_columns(layout)))
                table += source.profile_rows(rows, layout, (owner, span.start), block.line)
    return table


def spans_at(source: CsvSource, file: InputFile, starts: list[int], size: int) -> Iterator[Span]:
    """Or else the whole file. A span may begin inside a quoted cell, which only spoils a guess."""
    for start in (min(start, file.size - size) for start in starts):
        is_large = file.size > source.unit_bytes
        if not is_large or (scanned := source.scan(Span(file, start, start + size))) is None:
            yield Span(file, 0, file.size)
            return
        _, line, crossings = scanned
        for entry, crossing in sorted(crossings.items())[:1]:
            yield Span(file, entry, crossing.exit, line)


@dataclass
class ProfilingCsv(CsvSource):
    """Reads as any `CsvSource`, and gives `tell` each profile that `untyped` would make.

    A profile depends on how a file is laid out and cut into blocks. Where the features change
    either, the two cannot share their reading.
    """

    untyped: CsvSource = field(kw_only=True)
    tell: Callable[[TableProfile], None] = field(kw_only=True)

    def layout(self, head: Head) -> CsvLayout:
        if (layout := super().layout(head)) != self.untyped.layout(head):
            raise NoGuess("the names of the features settle a doubt about a file")
        return layout

    def read_blocks(self, span: Span) -> Iterator[tuple[CsvLayout, Block, int]]:
        for layout, block, used in super().read_blocks(span):
            if block.line_ends >= min(self.rows_a_block, self.untyped.rows_a_block):
                raise NoGuess("a block has too many rows for one batch")
            yield layout, block, used

    def portions(self, unit: Unit) -> Iterator[Portion]:
        if unit.members:
            raise NoGuess(
                "the members of an archive are read in other units than they are profiled"
            )
        for number, span in enumerate(unit.spans):
            is_empty = True
            for part in self.blocks(span):
                is_empty = False
                yield partial(self.profile_and_parse, (unit.number, number), span.file.path, *part)
            if is_empty:
                yield self.empty_file

    def profile_and_parse(
        self, place: tuple[int, int], path: str, layout: CsvLayout, block: Block, used: int
    ) -> Iterator[Batch]:
        def rows_with(wanted: list[int]) -> Rows:
            return rows if wanted == list(rows.columns) else read_rows(path, layout, block, wanted)

        rows = read_rows(path, layout, block, list(self.untyped.profiled_columns(layout)))
        self.tell(self.untyped.profile_rows(rows, layout, place, block.line))
        yield with_counts(self.parse_rows(path, layout, block, rows_with), Ledger(bytes_read=used))
