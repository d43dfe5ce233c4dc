"""Finding the last rows of a file, which may lie in several blocks."""

from collections import deque
from collections.abc import Iterable, Iterator

from recordmill.sources.csv.layout import CsvLayout
from recordmill.sources.csv.rows import count_rows
from recordmill.sources.text.blocks import Block

Part = tuple[CsvLayout, Block, int]


def with_footer_marked(parts: Iterable[Part], footer_rows: int) -> Iterator[Part]:
    """Hold each block back until enough rows have followed it, or the file has ended."""
    held: deque[tuple[Part, int]] = deque()
    rows = 0
    for part in parts:
        held.append((part, count_rows(part[0], part[1])))
        rows += held[-1][1]
        while rows - held[0][1] >= footer_rows:
            rows -= held[0][1]
            yield held.popleft()[0]
    for (layout, block, used), own in held:
        rows -= own
        yield layout, block._replace(footer_rows=min(own, footer_rows - rows)), used
