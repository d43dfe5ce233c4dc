"""TFRecord framing and the process pool, as the peers share them."""

import gzip
import multiprocessing
import struct
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TypeVar

from google_crc32c import value as crc32c

T = TypeVar("T")
HEADER, CHECKSUM = struct.Struct("<QI"), struct.Struct("<I")
BUFFER_BYTES = 1 << 20


def masked_crc(data: bytes) -> int:
    crc = crc32c(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


class Headers(dict[int, bytes]):
    """A frame's header depends on the length alone, so each is made once."""

    def __missing__(self, length: int) -> bytes:
        self[length] = HEADER.pack(length, masked_crc(length.to_bytes(8, "little")))
        return self[length]


def write_records(path: Path, payloads: Iterator[bytes], compress: bool = False) -> None:
    headers, pack = Headers(), CHECKSUM.pack
    with gzip.open(f"{path}.gz", "wb", 6) if compress else path.open("wb") as file:
        while block := list(islice(payloads, 1000)):
            frames = [headers[len(each)] + each + pack(masked_crc(each)) for each in block]
            file.write(b"".join(frames))


def read_records(path: Path) -> Iterator[bytes]:
    headers = Headers()
    with path.open("rb", BUFFER_BYTES) as file:
        while header := file.read(HEADER.size):
            length = HEADER.unpack(header)[0]
            payload, checksum = file.read(length), file.read(CHECKSUM.size)
            if header != headers[length] or checksum != CHECKSUM.pack(masked_crc(payload)):
                raise ValueError(f"{path} is damaged")
            yield payload


def in_pool(work: Callable[[Path], T], paths: Iterable[Path]) -> list[T]:
    """One process a file. The inputs have one file a core, all of one size."""
    paths = sorted(paths)
    with multiprocessing.get_context("fork").Pool(len(paths)) as pool:
        return pool.map(work, paths, chunksize=1)


def shard_for(path: Path, output: Path) -> Path:
    output.mkdir(parents=True, exist_ok=True)
    return output / f"{path.stem}.tfrecord"
