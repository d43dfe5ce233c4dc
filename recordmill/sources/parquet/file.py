"""One open Parquet file: its columns, and its rows in batches of bounded size."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recordmill.core import weights
from recordmill.schemas.errors import DataError, show
from recordmill.schemas.limits import MAX_ROW_VALUES
from recordmill.sources.parquet.columns import flattened
from recordmill.sources.parquet.rows import Rows, gather
from recordmill.sources.parquet.sizes import Bound, bound_of, may_grow
from recordmill.sources.partitions import input_root, parse_partitions
from recordmill.storage.protocol import Storage

READ_BUFFER_BYTES = 256 << 10
PROBE_ROWS, MAX_PROBE_BYTES = 64, 256 << 20
MAX_BATCH_ROWS = 1 << 18
# A batch that may turn out too large is put together from short reads.
FEWEST_READS, MAX_READ_ROWS = 8, 4096


@dataclass
class ParquetFile:
    path: str
    reader: Any
    open_again: Callable[..., Any]  # takes further options of pyarrow's reader

    @cached_property
    def columns(self) -> dict[str, tuple[str, pa.DataType]]:
        """Each flat column's field in the file, and its type."""
        found = [
            (name, (field.name, column.type))
            for field in self.reader.schema_arrow
            for name, column in flattened(field.name, pa.nulls(0, field.type))
        ]
        for name, count in Counter(name for name, _ in found).most_common(1):
            if count > 1:
                raise DataError(f"{self.path} has {count} columns named {show(name)}. Rename one.")
        return dict(found)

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

    def batches(
        self, groups: Sequence[int], names: Collection[str], batch_bytes: int, most_rows: int
    ) -> Iterator[Rows]:
        """Batches of equal length, or shorter ones where the rows turn out to be large."""
        groups = [group for group in groups if self.rows_in([group])]
        fields = {self.columns[name][0] for name in names}
        if not groups:
            return
        leaves = {n: field for n, (field, _) in enumerate(self.columns.values()) if field in fields}
        bound = self.bound_of(groups, leaves)
        size = min(self.usual_rows(groups, fields, batch_bytes, bound.row), most_rows)
        if bound.total <= weights.MAX_CONTENT_BYTES:
            yield from self.read(groups, names, size)
            return
        step = min(
            size // FEWEST_READS, MAX_READ_ROWS, weights.MAX_CONTENT_BYTES // (bound.row + 1)
        )
        stops = np.arange(size, self.rows_in(groups), size)
        schema = self.reader.schema_arrow
        if any(pa.types.is_dictionary(each.type) for each in schema if each.name in fields):
            # pyarrow ends a batch where a dictionary does.
            stops = np.union1d(stops, np.cumsum([self.rows_in([group]) for group in groups]))
        growing = [n for n in names if not pa.types.is_primitive(self.columns[n][1])]
        yield from gather(self.read(groups, names, max(step, 1)), stops, growing, batch_bytes)

    def bound_of(self, groups: Sequence[int], leaves: dict[int, str]) -> Bound:
        schema = self.reader.schema
        if not any(may_grow(schema.column(leaf)) for leaf in leaves):
            return Bound(0)
        reader = self.open_again(metadata=self.reader.metadata, read_dictionary=list(leaves))
        bounds = [bound_of(reader, group, leaves, schema) for group in groups]
        for group, bound in zip(groups, bounds, strict=True):
            if bound.values > MAX_ROW_VALUES:
                raise weights.too_many_values(f"{self.path}, row group {group + 1}", MAX_ROW_VALUES)
        return Bound(sum(each.total for each in bounds), max(each.row for each in bounds))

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


def flat_columns(batch: pa.RecordBatch) -> dict[str, pa.Array]:
    pairs = zip(batch.schema.names, batch.columns, strict=True)
    return dict(each for pair in pairs for each in flattened(*pair))


@contextmanager
def open_parquet(path: str, storage: Storage) -> Iterator[ParquetFile]:
    """What pyarrow raises while the file is open becomes a DataError."""
    with storage.open(path) as file:
        if file.read(4) not in (b"PAR1", b"PARE"):
            raise DataError(f"{path} is not a Parquet file. Check --format, or leave it out.")
        try:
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
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            if getattr(error, "errno", None):
                raise
            cause = show(str(error).strip(), 200)
            raise DataError(
                f"{path}: the Parquet file is cut short, damaged or encrypted ({cause}). "
                "Copy or write it again."
            ) from None


def hashed_partitions(path: str, inputs: Sequence[str]) -> dict[str, pa.Scalar]:
    """The partitions that count in a row's hash. Splits depend on these, so they never change."""
    return {
        key: pa.scalar(int(text))
        if text and re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text)
        else pa.scalar(text, pa.string())
        for key, text in parse_partitions(path[len(input_root(path, inputs)) :]).items()
    }
