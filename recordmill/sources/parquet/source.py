"""Parquet files as a source."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager

from recordmill.core.source import Span
from recordmill.schemas.feature import Features
from recordmill.sources.parquet.file import ParquetFile, open_parquet
from recordmill.sources.table_logs import logged_types
from recordmill.sources.tables.source import TableSource
from recordmill.storage.listing import InputFile


class ParquetSource(TableSource):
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
