"""A staged batch on disk: a piece, and the receipt that says what it holds.

A piece is its framed records and their n + 1 offsets as int64, or else its columns as an Arrow
stream behind its CRC-32C, which are encoded when the shard is written. Where an object store is to
join pieces into shards, the offsets are a file of their own. Where the records have gone to drafts
of shards, the piece's file has only the offsets. A receipt's file is the batch's rejects, its
statistics, its sketch for finding leaks, and a line of JSON.
"""

import base64
import json
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from recordmill.core.batch import Position
from recordmill.core.ledger import Ledger, Ranges
from recordmill.core.ragged import scratch
from recordmill.records.encode import Records
from recordmill.records.written_schema import Observed
from recordmill.schemas.errors import DataError
from recordmill.storage import files
from recordmill.storage.checksums import Summer, checksum_of
from recordmill.storage.in_place import Extent

CHUNK_BYTES = 1 << 20
PIECE, ENDS, RECEIPT, RELAY = ".piece", ".ends", ".receipt", ".relay"


def draft_name(split: str, start: int, stop: int) -> str:
    """Of a file, below the pieces' folder, that is to hold these records of the split."""
    return f"drafts/{split}/{start}-{stop}"


@dataclass(frozen=True)
class Piece:
    """As much of a receipt as it takes to find a run of records."""

    path: str
    records: int
    record_bytes: int
    holds_columns: bool
    bare_crc32c: str = ""  # if its file holds nothing but its records
    extents: Sequence[Extent] = ()  # of drafts, if its records are in those

    @staticmethod
    def from_json(fields: Sequence[Any]) -> "Piece":
        return replace(Piece(*fields), extents=tuple(Extent(*each) for each in fields[-1]))

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def path_of(self, extent: Extent) -> str:
        return f"{self.path.rpartition('/')[0]}/{extent.name}"

    @property
    def least_bytes(self) -> int:
        ends = 0 if self.bare_crc32c else 8 * (self.records + 1)
        return 8 if self.holds_columns else self.record_bytes + ends

    def read_columns(self) -> pa.RecordBatch:
        """Checked, since kernels follow offsets anywhere."""
        with files.open_file(self.path) as file:
            content = scratch(file.seek(0, os.SEEK_END), np.uint8)
        read_staged(self.path, 0, content)
        if content[:8].tobytes() != checksum_prefix([stream := content[8:]]):
            raise DataError(f"{self.path} was changed while the job was running. Run again.")
        return pa.ipc.open_stream(pa.py_buffer(stream)).read_next_batch()

    def read_ends(self, start: int, stop: int) -> np.ndarray:
        """The offsets at which records start to stop begin, and the end of the last."""
        path, at = self.path, 0 if self.extents else self.record_bytes
        path, at = (path.removesuffix(PIECE) + ENDS, 0) if self.bare_crc32c else (path, at)
        ends = np.empty(stop - start + 1, np.int64)
        read_staged(path, at + 8 * start, ends.view(np.uint8))
        return ends

    def read_records(self, ends: np.ndarray) -> Records:
        """Those between some of its offsets."""
        self.read_into(int(ends[0]), data := scratch(ends[-1] - ends[0], np.uint8))
        return Records(data, ends - ends[0])

    def read_into(self, start: int, data: np.ndarray) -> None:
        if not self.extents:
            read_staged(self.path, start, data)
        for extent in self.extents:
            if len(own := data[max(-start, 0) : max(extent.size - start, 0)]):
                read_staged(self.path_of(extent), extent.offset + max(start, 0), own)
            start -= extent.size


def read_staged(path: str, start: int, target: np.ndarray) -> None:
    if files.read_into(path, start, target) != len(target):
        raise DataError(f"{path} was cut short while the job was running. Run again.")


@dataclass(frozen=True)
class Receipt:
    position: Position
    split: str
    file: str  # of the first row
    records: int
    record_bytes: int
    crc32c: str  # of the piece
    holds_columns: bool
    reject_bytes: int
    statistics_bytes: int
    rejected: int
    ledger: Ledger  # with the first few of its rejects, and no ranges
    # A runner holds and weighs all receipts, so what they say of each column is `packed`.
    packed_columns: str
    packed_ranges: str
    sketch_bytes: int = 0
    attempt: str = ""  # ends the names of its files
    is_bare: bool = False  # whether the piece's offsets are a file of their own
    extents: Sequence[Extent] = ()

    @property
    def columns(self) -> dict[str, Observed]:
        names, choices, distinct = unpacked(self.packed_columns)
        kinds = [Observed(*each) for each in distinct]
        return dict(zip(names, map(kinds.__getitem__, choices), strict=True))

    @property
    def ranges(self) -> Ranges:
        return Ranges(unpacked(self.packed_ranges))

    def piece(self, folder: str) -> Piece:
        path, bare_crc = f"{folder}/{self.stem}{PIECE}", self.crc32c * self.is_bare
        return Piece(
            path, self.records, self.record_bytes, self.holds_columns, bare_crc, self.extents
        )

    def path(self, folder: str) -> str:
        return f"{folder}/{self.stem}{RECEIPT}"

    @property
    def stem(self) -> str:
        return f"{self.position.name}{self.attempt}"

    @property
    def file_names(self) -> list[str]:
        endings = [RECEIPT, *[PIECE] * bool(self.record_bytes), *[ENDS] * self.is_bare]
        return [self.stem + ending for ending in endings]

    def read_rejects(self, folder: str) -> Iterator[bytes]:
        """In blocks, of which the first is read at once, so that many can be read side by side."""

        def blocks() -> Iterator[bytes]:
            with files.open_file(self.path(folder)) as file:
                for start in range(0, self.reject_bytes, CHUNK_BYTES):
                    yield file.read(min(CHUNK_BYTES, self.reject_bytes - start))

        rest = blocks()
        return chain([next(rest, b"")], rest)

    def read_statistics(self, folder: str) -> bytes:
        return self.read_part(folder, self.reject_bytes, self.statistics_bytes)

    def read_sketch(self, folder: str) -> bytes:
        return self.read_part(folder, self.reject_bytes + self.statistics_bytes, self.sketch_bytes)

    def read_part(self, folder: str, start: int, size: int) -> bytes:
        return files.read_range(self.path(folder), start, start + size)

    def save(
        self, folder: str, rejects: Iterable[Any], statistics: bytes, sketch: bytes
    ) -> "Receipt":
        """`rejects` are buffers of bytes. Returns the receipt with their size."""
        summer = Summer()
        with files.create(self.path(folder)) as file:
            for part in chain(rejects, [statistics, sketch]):
                file.write(memoryview(summer.add(part)))
            saved = replace(self, reject_bytes=summer.size - len(statistics) - len(sketch))
            data = saved.to_json() | {"content_crc32c": summer.crc}
            file.write(b"\n" + json.dumps(data).encode())
        return saved

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"ledger": self.ledger.to_json()}

    @staticmethod
    def parse(saved: bytes) -> "Receipt":
        end = saved.rindex(b"\n")
        data = json.loads(saved[end:])
        if data.pop("content_crc32c") != crc_of([np.frombuffer(saved, np.uint8, end)]):
            raise ValueError("the receipt is damaged")
        return Receipt.from_json(data)

    @staticmethod
    def from_json(data: dict[str, Any]) -> "Receipt":
        unit, parts, last, next_unit = data["position"]
        data["position"] = Position(unit, tuple(parts), tuple(last), next_unit)
        data["ledger"] = Ledger.from_json(data["ledger"])
        data["extents"] = tuple(Extent(*each) for each in data["extents"])
        return Receipt(**data)


def packed(data: Any) -> str:
    return base64.b64encode(zlib.compress(json.dumps(data).encode(), 1)).decode()


def unpacked(text: str) -> Any:
    return json.loads(zlib.decompress(base64.b64decode(text)))


def pack_columns(names: list[str], columns: Iterable[Observed]) -> str:
    distinct: dict[Observed, int] = {}
    choices = [distinct.setdefault(seen, len(distinct)) for seen in columns]
    return packed([names, choices, list(distinct)])


class Parts(list[np.ndarray]):
    """A file for Arrow to write to, which keeps its buffers and copies none."""

    closed = False

    def write(self, part: Any) -> None:
        self.append(np.frombuffer(part, np.uint8))


def column_parts(rows: pa.RecordBatch) -> list[Any]:
    """The content of a piece that holds columns."""
    with pa.ipc.new_stream(parts := Parts(), rows.schema) as stream:
        stream.write_batch(rows)
    return [checksum_prefix(parts), *parts]


def checksum_prefix(parts: Iterable[np.ndarray]) -> bytes:
    """Eight bytes, so that what follows stays aligned."""
    return crc_of(parts).to_bytes(8, "little")


def crc_of(parts: Iterable[np.ndarray]) -> int:
    return int(checksum_of(parts).crc32c, 16)


def cut_into_chunks(ends: np.ndarray) -> Iterator[tuple[int, int]]:
    """Cut records into runs of about CHUNK_BYTES, which stay in the cache while they are copied."""
    marks = ends.searchsorted(np.arange(ends[0], ends[-1], CHUNK_BYTES)).tolist()
    return pairwise(sorted({*marks, len(ends) - 1}))
