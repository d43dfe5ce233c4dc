"""Data that a program has handed over, as a source. Each split's spool is one input."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import accumulate

from recordmill.core.columns import column_index
from recordmill.core.source import Resolved, Span
from recordmill.schemas.errors import UsageError
from recordmill.schemas.formats import MEMORY
from recordmill.sources.memory.chunk import Chunk
from recordmill.sources.memory.spool import SPOOLS, Spool
from recordmill.sources.tables.file import Stretch
from recordmill.sources.tables.reader import no_such_column
from recordmill.sources.tables.source import TableSource
from recordmill.storage.listing import InputFile, Listing
from recordmill.storage.protocol import FileInfo
from recordmill.storage.with_archives import Files


class Spools(Files):
    def __init__(self, spools: dict[str, Spool]) -> None:
        self.spools = spools

    def info(self, path: str) -> FileInfo:
        return FileInfo(path, sum(self.spools[path].sizes), 0.0)


class MemorySource(TableSource):
    """A span is one chunk, whose number is the place in its `Stretch`."""

    def __post_init__(self) -> None:
        """The options of a spec's own files say nothing of this data, and are let be."""
        self.spools = SPOOLS.get({})
        if not self.spools:
            raise UsageError(f"{MEMORY} stood for a program's data, which is gone. Give it again.")
        self.storage = Spools(self.spools)

    def list_inputs(self, output: str | None = None) -> Listing:
        paths = self.reading.options.paths.items()
        files = [InputFile(*Spools(self.spools).info(own), split) for split, [own] in paths]
        warnings = {text: None for spool in self.spools.values() for text in spool.warnings}
        return Listing(files, warnings=[*warnings])

    def open(self, span: Span) -> AbstractContextManager[Chunk]:
        return nullcontext(self.spools[span.file.path].chunk(span.detail.places.start))

    def tables(self, files: Sequence[InputFile]) -> list[Span]:
        spans = []
        for file in files:
            spool = self.spools[file.path]
            starts, before = ([*accumulate(own, initial=0)] for own in (spool.sizes, spool.rows))
            spans += [
                Span(file, starts[n], starts[n + 1], Stretch(range(n, n + 1), before[n], rows))
                for n, rows in enumerate(spool.rows)
            ]
        return spans

    def plan(self, files: Sequence[InputFile]) -> Iterable[tuple[Span, ...]]:
        """Chunks that differ in their columns may be small, and then share a unit."""
        run: list[Span] = []
        for span in self.tables(files):
            if run and (span.file != run[0].file or span.stop - run[0].start > self.unit_bytes):
                yield tuple(run)
                run = []
            run.append(span)
        yield tuple(run)

    def most_rows(self, files: Sequence[InputFile]) -> int:
        return sum(sum(self.spools[file.path].rows) for file in files)

    def column_names(self, files: Sequence[InputFile]) -> list[str]:
        names = (name for file in files for name in self.spools[file.path].names)
        return [*{self.excluded_as(name) or name: None for name in names}]

    def resolve(self, files: Sequence[InputFile]) -> Resolved:
        """A column that no row of a split has is a slip in the spec, and no fault of the rows."""
        for spool in (self.spools[file.path] for file in files):
            names = [*spool.names]
            for name, feature in self.reading.features.items():
                for column in () if feature.may_be_absent else feature.input_columns(name):
                    if column_index(names, column) is None:
                        raise no_such_column(spool.title, column, names)
        return super().resolve(files)
