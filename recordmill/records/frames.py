"""Reading the frames of a TFRecord file, with both checksums of every record checked.

A frame is the payload's length (8 bytes), the checksum of those (4), the payload, and the
checksum of the payload (4).
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from recordmill.core.cells import PADDING, Cells
from recordmill.core.ragged import frozen, scratch
from recordmill.kernels.crc import masked_crc
from recordmill.kernels.jit import kernel
from recordmill.kernels.machine import Bytes, load32, load64, signed
from recordmill.records.header import HEADER, TRAILER, is_tfrecord
from recordmill.schemas.errors import DataError
from recordmill.schemas.limits import MAX_RECORD_BYTES
from recordmill.storage.compression import compression_of, decompressed
from recordmill.storage.protocol import Storage

# Columns are decoded one after another, which is quickest while the block stays in the cache.
BLOCK_BYTES = 4 << 20

INCOMPLETE, BAD_LENGTH, TOO_LONG, BAD_PAYLOAD = range(4)
RECOPY = "Copy or write the file again."
CAUSES = {
    INCOMPLETE: f"the file ends inside this record. {RECOPY}",
    BAD_LENGTH: f"the record's length does not match its checksum. {RECOPY}",
    TOO_LONG: f"the record is longer than the limit of {MAX_RECORD_BYTES >> 20} MiB. "
    "Store large values outside the records.",
    BAD_PAYLOAD: f"the record's content does not match its checksum. {RECOPY}",
}


@dataclass(frozen=True)
class Records:
    """Consecutive payloads of one file.

    `before` records precede them, and `payloads.data` starts at byte `offset` of the file, counted
    after decompression.
    """

    path: str
    payloads: Cells
    before: int
    offset: int

    def __len__(self) -> int:
        return len(self.payloads)

    def part(self, start: int, stop: int) -> "Records":
        whole = self.payloads
        payloads = Cells(whole.data, whole.starts[start:stop], whole.stops[start:stop])
        return Records(self.path, payloads, self.before + start, self.offset)

    def offset_of(self, row: int) -> int:
        return self.offset + int(self.payloads.starts[row]) - HEADER

    def place(self, row: int) -> str:
        return place_of(self.path, self.before + row, self.offset_of(row))


def place_of(path: str, before: int, offset: int) -> str:
    return f"{path}, record {before + 1}, offset {offset}"


@kernel
def find_payloads(data: Bytes, size: int, stops: np.ndarray) -> tuple[int, int, int]:
    """Write where the payload of each sound frame in data[:size] stops.

    Returns their count, what is wrong with the frame after them, and the bytes which that needs.
    """
    count = at = 0
    while at + HEADER <= size:
        if masked_crc(data, at, at + 8) != load32(data, at + 8):
            return count, BAD_LENGTH, 0
        length = signed(load64(data, at))
        if length < 0 or length > MAX_RECORD_BYTES:
            return count, TOO_LONG, 0
        stop = at + HEADER + length
        if stop + TRAILER > size:
            return count, INCOMPLETE, HEADER + length + TRAILER
        if masked_crc(data, at + HEADER, stop) != load32(data, stop):
            return count, BAD_PAYLOAD, 0
        stops[count] = stop
        count += 1
        at = stop + TRAILER
    return count, INCOMPLETE, HEADER


def read_records(
    file: BinaryIO,
    path: str,
    block_bytes: int = BLOCK_BYTES,
    before: int = 0,
    offset: int = 0,
    stop: int | None = None,
) -> Iterator[Records]:
    """Blocks of records from a stream that stands at `offset`, up to its end or to `stop`.

    The sound records before a damaged one are yielded before the DataError is raised.
    """
    rest, needed = np.empty(0, np.uint8), 0
    while True:
        wanted = max(len(rest) + block_bytes, needed)
        room = wanted if stop is None else min(wanted, stop - offset)
        data = scratch(room + PADDING, np.uint8)
        data[: len(rest)] = rest
        size = len(rest) + fill(file, data[len(rest) : room])
        stops = scratch(size // (HEADER + TRAILER), np.int64)
        count, problem, needed = find_payloads(frozen(data), size, stops)
        edges = np.concatenate([[0], stops[:count] + TRAILER])
        if count:
            payloads = Cells(frozen(data), edges[:-1] + HEADER, edges[1:] - TRAILER)
            yield Records(path, payloads, before, offset)
        rest, before, offset = data[edges[-1] : size], before + count, offset + int(edges[-1])
        if problem != INCOMPLETE or (size < wanted and len(rest)):
            if offset == 0 and not is_tfrecord(rest[:HEADER].tobytes()):
                raise DataError(
                    f"{path}, offset 0: this is not a TFRecord file, plain or gzip, or its first "
                    "bytes are damaged. Check the path; a file written with ZLIB is not read."
                )
            raise DataError(f"{place_of(path, before, offset)}: {CAUSES[problem]}")
        if size < wanted:
            return


def fill(file: Any, target: np.ndarray) -> int:
    """Read until `target` is full or the stream ends, and return the count of bytes."""
    size = 0
    while size < len(target) and (count := file.readinto(target[size:].data)):
        size += count
    return size


def compression_in(file: BinaryIO) -> str | None:
    """How a TFRecord file is compressed. The file is left at its start."""
    start = file.read(HEADER)
    file.seek(0)
    # A plain file begins like gzip if its first record happens to have 559,903 bytes.
    return None if is_tfrecord(start) else compression_of(start)


@contextmanager
def open_frames(storage: Storage, path: str) -> Iterator[BinaryIO]:
    with storage.open(path) as file, decompressed(file, compression_in(file), path) as stream:
        yield stream


def records_in(storage: Storage, path: str, block_bytes: int = BLOCK_BYTES) -> Iterator[Records]:
    """All records of a file, plain or compressed."""
    with open_frames(storage, path) as stream:
        yield from read_records(stream, path, block_bytes)
