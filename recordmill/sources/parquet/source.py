"""Parquet files as a source."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager

from recordmill.core.source import ReadInTurns, Span, Unit
from recordmill.schemas.feature import Features
from recordmill.sources.parquet.file import ParquetFile, open_parquet
from recordmill.sources.table_logs import logged_types
from recordmill.sources.tables.source import TableSource
from recordmill.storage.listing import InputFile


class ParquetSource(TableSource, ReadInTurns):
    def is_stream(self, unit: Unit) -> bool:
        """pyarrow reads a row group only from its start, and one may hold any number of rows."""
        return self.stretch_of(unit.spans[0]) is not None and not (unit.spans[1:] or unit.members)

    def open(self, span: Span) -> AbstractContextManager[ParquetFile]:
        return open_parquet(span.file.path, self.storage)

    def lazy_parts(self, whole: Span) -> Iterable[Span]:
        return self.divided(whole)

    def listed_features(self, files: Sequence[InputFile]) -> Features:
        found = super().listed_features(files)
        types = logged_types(files, self.storage) if found else {}
        return {
            name: each.model_copy(update={"type": types.get(name, each.type)})
            for name, each in found.items()
        }
