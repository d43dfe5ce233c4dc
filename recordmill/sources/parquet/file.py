"""One open Parquet file: its columns, and its rows in batches of bounded size."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recordmill.core import weights
from recordmill.core.columns import depth_of
from recordmill.schemas.limits import MAX_ROW_VALUES
from recordmill.sources.parquet.sizes import Bound, bound_of, may_grow
from recordmill.sources.tables.columns import flat_columns
from recordmill.sources.tables.file import Part, TableFile, damage_explained, need_signature
from recordmill.sources.tables.rows import Rows, gather
from recordmill.sources.tables.shapes import Shape, shapes_in
from recordmill.sources.tables.source import MAX_BATCH_ROWS
from recordmill.storage.protocol import Storage

READ_BUFFER_BYTES = 256 << 10
PROBE_ROWS, MAX_PROBE_BYTES = 64, 256 << 20
# A batch that may turn out too large is put together from short reads.
FEWEST_READS, MAX_READ_ROWS = 8, 4096


@dataclass
class ParquetFile(TableFile):
    path: str
    reader: Any
    open_again: Callable[..., Any]  # takes further options of pyarrow's reader

    @property
    def schema(self) -> pa.Schema:
        return self.reader.schema_arrow

    @cached_property
    def shapes(self) -> Mapping[str, Shape]:
        """Up to two levels of fixed-size list are lists here, as they were in the first release."""
        depths = {name: depth_of(kind) for name, (_, kind) in self.columns.items()}
        found = (each for field in self.schema for each in shapes_in(field.name, field))
        return {name: shape for name, shape in found if not len(shape) == depths[name] <= 2}

    @property
    def is_empty(self) -> bool:
        return not self.rows_in(self.groups)

    @cached_property
    def int96_fields(self) -> set[str]:
        paths = [each.path for each in self.reader.schema if each.physical_type == "INT96"]
        names = self.reader.schema_arrow.names if paths else []
        return {name for name in names if any(f"{path}.".startswith(f"{name}.") for path in paths)}

    @property
    def groups(self) -> range:
        return range(self.reader.num_row_groups)

    def rows_in(self, groups: Sequence[int]) -> int:
        return sum(self.reader.metadata.row_group(group).num_rows for group in groups)

    def weight_of(self, group: int) -> int:
        """About the bytes of a row group in memory. A well-packed value still takes eight."""
        info = self.reader.metadata.row_group(group)
        return max(info.total_byte_size, 8 * info.num_rows * info.num_columns, 1)

    def parts(self) -> list[Part]:
        return [Part(range(n, n + 1), self.rows_in([n]), self.weight_of(n)) for n in self.groups]

    def batches(
        self, places: range | None, names: Collection[str], batch_bytes: int, most_rows: int
    ) -> Iterator[Rows]:
        """Batches of equal length, or shorter ones where the rows turn out to be large."""
        groups = [group for group in places or self.groups if self.rows_in([group])]
        fields = {self.columns[name][0] for name in names}
        if not groups:
            return
        leaves = {n: field for n, (field, _) in enumerate(self.columns.values()) if field in fields}
        bounds = self.bounds_of(groups, leaves)
        row_bytes = max(each.row for each in bounds)
        size = min(self.usual_rows(groups, fields, batch_bytes, row_bytes), most_rows)
        if sum(each.of_rows(size) for each in bounds) <= weights.MAX_CONTENT_BYTES:
            yield from self.read(groups, names, size)
            return
        step = min(
            size // FEWEST_READS, MAX_READ_ROWS, weights.MAX_CONTENT_BYTES // (row_bytes + 1)
        )
        stops = np.arange(size, self.rows_in(groups), size)
        schema = self.reader.schema_arrow
        if any(pa.types.is_dictionary(each.type) for each in schema if each.name in fields):
            # pyarrow ends a batch where a dictionary does.
            stops = np.union1d(stops, np.cumsum([self.rows_in([group]) for group in groups]))
        growing = [n for n in names if not pa.types.is_primitive(self.columns[n][1])]
        yield from gather(self.read(groups, names, max(step, 1)), stops, growing, batch_bytes)

    def bounds_of(self, groups: Sequence[int], leaves: dict[int, str]) -> list[Bound]:
        schema = self.reader.schema
        if not any(may_grow(schema.column(leaf)) for leaf in leaves):
            return [Bound(0)]
        reader = self.open_again(metadata=self.reader.metadata, read_dictionary=list(leaves))
        bounds = [bound_of(reader, group, leaves, schema) for group in groups]
        for group, bound in zip(groups, bounds, strict=True):
            if bound.values > MAX_ROW_VALUES:
                raise weights.too_many_values(f"{self.path}, row group {group + 1}", MAX_ROW_VALUES)
        return bounds

    def usual_rows(
        self, groups: Sequence[int], fields: Collection[str], batch_bytes: int, row_bytes: int
    ) -> int:
        """From the footer and the first rows. The order of shuffled records depends on it."""
        total = self.rows_in(groups)
        width = max(self.weight_of(group) / self.rows_in([group]) for group in groups)
        may_probe = row_bytes * PROBE_ROWS <= MAX_PROBE_BYTES
        if total > PROBE_ROWS and width * PROBE_ROWS < batch_bytes and may_probe:
            # The footer does not tell how long a dictionary's strings or packed lists are.
            first = self.reader.iter_batches(PROBE_ROWS, groups, sorted(fields), use_threads=False)
            flat = flat_columns(next(first, pa.record_batch({}))).values()
            width = max(width, sum(column.nbytes for column in flat) / PROBE_ROWS)
        count = max(round(total * width / batch_bytes), -(-total // MAX_BATCH_ROWS), 1)
        return max(-(-total // count), 1)

    def read(self, groups: Sequence[int], names: Collection[str], size: int) -> Iterator[Rows]:
        fields = {self.columns[name][0] for name in names}
        total, again = self.rows_in(groups), None
        if old_fields := sorted(fields & self.int96_fields):
            coarse = self.open_again(coerce_int96_timestamp_unit="s")
            again = coarse.iter_batches(size, groups, old_fields, use_threads=False)
        for batch in self.reader.iter_batches(size, groups, sorted(fields), use_threads=False):
            total -= len(batch)
            columns, seconds = flat_columns(batch), flat_columns(next(again)) if again else {}
            wide = {n: c for n, c in seconds.items() if n in names and c.type != columns[n].type}
            yield Rows(len(batch), {name: columns[name] for name in names}, wide)
        if total:
            raise pa.ArrowInvalid("the footer counts other rows than the columns hold")


@contextmanager
def open_parquet(path: str, storage: Storage) -> Iterator[ParquetFile]:
    """What pyarrow raises while the file is open becomes a DataError."""
    state = "the Parquet file is cut short, damaged or encrypted"
    with storage.open(path) as file, damage_explained(path, state):
        need_signature(path, file.read(10), (b"PAR1", b"PARE"), "a Parquet")
        open_reader = partial(
            pq.ParquetFile,
            file,
            buffer_size=READ_BUFFER_BYTES,
            pre_buffer=False,
            page_checksum_verification=True,
        )
        parquet = ParquetFile(path, open_reader(), open_reader)
        # Some writers leave the file's own count at 0.
        if parquet.reader.metadata.num_rows not in (0, parquet.rows_in(parquet.groups)):
            raise pa.ArrowInvalid("its row groups do not add up to its number of rows")
        yield parquet
