"""Ranges of one buffer: the cells of a column, or the raw rows of a batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from recordmill.core.ragged import bytes_of, frozen, offsets_of, presence, scratch
from recordmill.kernels.hashing import hash_ranges

# Kernels read whole words, so text buffers have this many spare bytes after their content.
PADDING = 64
STACKED_CELLS = 1 << 16


@dataclass(frozen=True)
class Cells:
    """Cell i is data[starts[i]:stops[i]]. `data` is read-only, and ends in PADDING spare bytes.

    With `quoted`, a cell that follows a double quote writes each quote inside it as two.
    """

    data: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    quoted: bool = False

    @staticmethod
    def of(texts: pa.Array) -> "Cells":
        """The cells of a string or binary array. A null is an empty cell."""
        texts = texts if texts.type == pa.large_binary() else texts.cast(pa.large_binary())
        # Arrow's `fill_null` imports pandas, and a null seldom has any bytes.
        if texts.null_count and np.diff(offsets_of(texts))[~presence(texts)].any():
            texts = texts.fill_null(b"")
        offsets = offsets_of(texts)
        content = bytes_of(texts)[offsets[0] : offsets[-1]]
        bounds = (offsets - offsets[0]).astype(np.int32 if len(content) < 2**31 else np.int64)
        return Cells(padded(content), bounds[:-1], bounds[1:])

    def __len__(self) -> int:
        return len(self.starts)

    def text(self, index: int) -> bytes:
        start = self.starts[index]
        content = self.data[start : self.stops[index]].tobytes()
        is_quoted = self.quoted and start > 0 and self.data[start - 1] == ord('"')
        return content.replace(b'""', b'"') if is_quoted else content

    def take(self, indices: np.ndarray) -> "Cells":
        return Cells(self.data, self.starts[indices], self.stops[indices], self.quoted)

    def hashes(self, seed: int) -> np.ndarray:
        hashes = np.empty(len(self), np.uint64)
        hash_ranges(self.data, self.starts, self.stops, seed, hashes)
        return hashes


def stacks(columns: Sequence[Cells]) -> Iterator[tuple[slice, Cells]]:
    """Runs of columns of one length and buffer, end to end, so that a kernel takes many at once."""
    step = max(STACKED_CELLS // max(len(columns[0]), 1), 1) if columns else 1
    for start in range(0, len(columns), step):
        first, *others = some = columns[run := slice(start, start + step)]
        if others:
            starts = np.concatenate([cells.starts for cells in some])
            stops = np.concatenate([cells.stops for cells in some])
            first = Cells(first.data, starts, stops, first.quoted)
        yield run, first


def padded(content: bytes | np.ndarray) -> np.ndarray:
    data = scratch(len(content) + PADDING, np.uint8)
    data[: len(content)] = np.frombuffer(content, np.uint8)
    data[len(content) :] = 0
    return frozen(data)
