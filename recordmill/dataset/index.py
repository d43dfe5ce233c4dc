"""Where each record of a shard stands, from its index file."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from recordmill.kernels.jit import kernel
from recordmill.kernels.machine import Bytes
from recordmill.records.frames import BLOCK_BYTES
from recordmill.records.header import HEADER, TRAILER
from recordmill.schemas.manifest import Shard

SPACE, NEWLINE, ZERO = b" \n0"


class Index:
    """Record i's frame is the bytes from offsets[i] to offsets[i + 1]."""

    def __init__(self, offsets: np.ndarray) -> None:
        self.offsets = offsets

    @cached_property
    def block_edges(self) -> np.ndarray:
        """The records at which `read_records` starts each block, from the start of the shard."""
        offsets, edges, position = self.offsets, [0], 0
        while edges[-1] < len(offsets) - 1:
            start, stop = offsets[edges[-1] : edges[-1] + 2].tolist()
            position = max(position + BLOCK_BYTES, stop if position - start >= HEADER else 0)
            if position >= stop:
                edges.append(int(offsets.searchsorted(position, "right")) - 1)
        return np.array(edges)

    def blocks(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """These records, cut as they are without seeking: a seed's order depends on the cuts."""
        edges = self.block_edges
        inner = edges[edges.searchsorted(start, "right") : edges.searchsorted(stop)]
        return pairwise([start, *inner.tolist(), stop])


@kernel
def read_offsets(text: Bytes, offsets: np.ndarray) -> int:
    """Read lines `<offset> <length>` of frames that follow each other. Returns the count, or -1."""
    count = number = offsets[0] = 0
    for byte in text:
        if ZERO <= byte <= ZERO + 9:
            number = number * 10 + (byte - ZERO)
        elif byte == SPACE and number == offsets[count]:
            number = 0
        elif byte == NEWLINE and number >= HEADER + TRAILER and count + 1 < len(offsets):
            offsets[count + 1] = offsets[count] + number
            count, number = count + 1, 0
        else:
            return -1
    return count


def parse_index(content: bytes, shard: Shard) -> Index | None:
    """None unless it covers the shard's bytes with its number of records."""
    offsets = np.empty(min(shard.records, len(content)) + 1, np.int64)
    count = read_offsets(np.frombuffer(content, np.uint8), offsets)
    return Index(offsets) if count == shard.records and offsets[-1] == shard.bytes else None
