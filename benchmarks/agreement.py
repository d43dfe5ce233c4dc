"""A digest of every record in a folder, to show that two programs wrote the same Examples.

Writers order records, and the features inside a record, as they please. So each feature's bytes
are hashed, and the hashes are summed: first within a record, then over all records. With
`skips_empty`, a feature that has no values counts as absent.
"""

import gzip
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numba import njit

from benchmarks.inputs import CORES

HEADER, TRAILER = 12, 4
BLOCK_BYTES = 16 << 20
SHARDS = "*.tfrecord*", "data_tfrecord-*", "*.tar"  # TFX and Ray give them the last two names
PRIME = np.uint64(0x9E3779B97F4A7C15)


class Written(NamedTuple):
    records: int
    digest: str
    bytes: int


@njit(nogil=True, boundscheck=True)
def field_bounds(data: np.ndarray, at: int) -> tuple[int, int]:
    """Where the content lies of the field at `at`: a one-byte tag, a varint length, the content."""
    length, shift, more = 0, 0, True
    while more:
        at += 1
        length += (data[at] & 0x7F) * 2**shift
        shift, more = shift + 7, data[at] >= 0x80
    return at + 1, at + 1 + length


@njit(nogil=True)
def mixed(value: np.uint64) -> np.uint64:
    value = (value ^ (value >> np.uint64(32))) * PRIME
    return value ^ (value >> np.uint64(29))


@njit(nogil=True, boundscheck=True)
def is_empty(entry: np.ndarray) -> bool:
    """After the name comes a Feature, which is at most a list's tag and a length of zero."""
    start, end = field_bounds(entry, field_bounds(entry, 0)[1])
    return end - start <= 2


@njit(nogil=True, boundscheck=True)
def record_hash(payload: np.ndarray, skips_empty: bool) -> np.uint64:
    """An Example holds one map, a SequenceExample two. Each entry is a name and its values."""
    total, at = np.uint64(0), 0
    while at < len(payload):
        tag = payload[at]
        at, map_end = field_bounds(payload, at)
        while at < map_end:
            start, at = field_bounds(payload, at)
            if skips_empty and is_empty(payload[start:at]):
                continue
            entry = np.uint64(tag)
            for byte in payload[start:at]:
                entry = (entry + np.uint64(byte) + np.uint64(1)) * PRIME
                entry ^= entry >> np.uint64(32)
            total += mixed(entry)
    return mixed(total)


@njit(nogil=True, boundscheck=True)
def block_hash(data: np.ndarray, skips_empty: bool) -> tuple[int, np.uint64, int]:
    """The count and the summed hashes of the whole frames in `data`, and where they end."""
    count, total, at = 0, np.uint64(0), 0
    while at + HEADER <= len(data):
        length = 0
        for place in range(8):
            length += data[at + place] * 256**place
        if at + HEADER + length + TRAILER > len(data):
            break
        total += record_hash(data[at + HEADER : at + HEADER + length], skips_empty)
        count, at = count + 1, at + HEADER + length + TRAILER
    return count, total, at


def shard_hash(path: Path, skips_empty: bool) -> tuple[int, int]:
    records, digest, rest = 0, 0, b""
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            block = rest + block
            count, total, end = block_hash(np.frombuffer(block, np.uint8), skips_empty)
            records, digest, rest = records + count, digest + int(total), block[end:]
    if rest:
        raise ValueError(f"{path} ends inside a record")
    return records, digest


def written_in(folder: Path, skips_empty: bool = False) -> Written:
    shards = [path for name in SHARDS for path in folder.rglob(name) if path.suffix != ".idx"]
    with ThreadPoolExecutor(CORES) as pool:
        hashes = list(pool.map(lambda path: shard_hash(path, skips_empty), shards))
    return Written(
        records=sum(records for records, _ in hashes),
        digest=f"{sum(digest for _, digest in hashes) % 2**64:016x}",
        bytes=sum(path.stat().st_size for path in shards),
    )
