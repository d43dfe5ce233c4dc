"""One open Parquet file: its columns, and its rows in batches of bounded size."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from recordmill.schemas.errors import DataError, show
from recordmill.sources.parquet.columns import flattened
from recordmill.storage.listing import fixed_folder
from recordmill.storage.protocol import Storage

READ_BUFFER_BYTES = 256 << 10
PROBE_ROWS = 64
MAX_BATCH_ROWS = 1 << 18
PARTITION = re.compile(r"([^=/]+)=([^/]*)/")
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass
class ParquetFile:
    path: str
    reader: Any
    partitions: dict[str, pa.Scalar]

    @cached_property
    def columns(self) -> dict[str, tuple[str | None, pa.DataType]]:
        """Each flat column's field in the file, or None for a partition, and its type."""
        found = [
            (name, (field.name, column.type))
            for field in self.reader.schema_arrow
            for name, column in flattened(field.name, pa.nulls(0, field.type))
        ]
        for name, count in Counter(name for name, _ in found).most_common(1):
            if count > 1:
                raise DataError(f"{self.path} has {count} columns named {show(name)}. Rename one.")
        own = dict(found)
        return own | {k: (None, v.type) for k, v in self.partitions.items() if k not in own}

    def rows_in(self, groups: Sequence[int]) -> int:
        return sum(self.reader.metadata.row_group(group).num_rows for group in groups)

    def weight_of(self, group: int) -> int:
        """About the bytes of a row group in memory. A well-packed value still takes eight."""
        info = self.reader.metadata.row_group(group)
        return max(info.total_byte_size, 8 * info.num_rows * info.num_columns, 1)

    def batches(
        self, groups: Sequence[int], names: Collection[str], batch_bytes: int
    ) -> Iterator[tuple[int, dict[str, pa.Array]]]:
        """The number of rows, and the named columns, of each batch."""
        groups = [group for group in groups if self.rows_in([group])]
        fields = {field for name in names if (field := self.columns[name][0]) is not None}
        if not groups:
            return

        def read(rows: int) -> Iterator[pa.RecordBatch]:
            return self.reader.iter_batches(rows, groups, sorted(fields), use_threads=False)

        width = max(self.weight_of(group) / self.rows_in([group]) for group in groups)
        if self.rows_in(groups) > PROBE_ROWS and width * PROBE_ROWS < batch_bytes:
            # The footer does not tell how long a dictionary's strings or packed lists are.
            probe = next(read(PROBE_ROWS), pa.record_batch({}))
            flat = (each for pair in zip(probe.schema.names, probe.columns, strict=True)
                    for _, each in flattened(*pair))  # fmt: skip
            width = max(width, sum(column.nbytes for column in flat) / PROBE_ROWS)
        total = self.rows_in(groups)
        count = max(round(total * width / batch_bytes), -(-total // MAX_BATCH_ROWS), 1)
        for batch in read(max(-(-total // count), 1)):
            total -= len(batch)
            pairs = zip(batch.schema.names, batch.columns, strict=True)
            columns = dict(each for pair in pairs for each in flattened(*pair))
            yield (
                len(batch),
                {
                    name: columns[name] if name in columns else self.partition(name, len(batch))
                    for name in names
                },
            )
        if total:
            raise pa.ArrowInvalid("the footer counts other rows than the columns hold")

    def partition(self, name: str, rows: int) -> pa.Array:
        return pa.repeat(self.partitions[name], rows)


@contextmanager
def open_parquet(path: str, storage: Storage, inputs: Sequence[str]) -> Iterator[ParquetFile]:
    """What pyarrow raises while the file is open becomes a DataError."""
    with storage.open(path) as file:
        if file.read(4) not in (b"PAR1", b"PARE"):
            raise DataError(f"{path} is not a Parquet file. Check --format, or leave it out.")
        try:
            reader = pq.ParquetFile(
                file,
                buffer_size=READ_BUFFER_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
            )
            parquet = ParquetFile(path, reader, partitions_of(path, inputs))
            if parquet.rows_in(range(reader.num_row_groups)) != reader.metadata.num_rows:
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


def partitions_of(path: str, inputs: Sequence[str]) -> dict[str, pa.Scalar]:
    """The `key=value` folders between the named input and the file, as Spark and Hive write."""
    roots = [
        each.rstrip("/") if path.startswith(each.rstrip("/") + "/") else fixed_folder(each)
        for each in inputs
    ]
    root = min((root for root in roots if path.startswith(root + "/")), key=len, default=path)
    found = {}
    for key, written in PARTITION.findall(path[len(root) :]):
        value = None if written == NULL_PARTITION else unquote(written)
        is_integer = value and re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value)
        found[unquote(key)] = (
            pa.scalar(int(written)) if is_integer else pa.scalar(value, pa.string())
        )
    return found
