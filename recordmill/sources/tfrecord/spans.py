"""Cutting a plain TFRecord file at record boundaries, so that its parts are read in parallel.

Each byte range is searched for its first header and walked from there. A payload may itself hold
frames, so a walk counts only if it starts where the one before it ended.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from recordmill.core.ragged import frozen, scratch
from recordmill.core.source import Span
from recordmill.kernels.crc import masked_crc
from recordmill.kernels.jit import kernel
from recordmill.kernels.machine import Bytes, load32, load64, prefetch, signed
from recordmill.records.frames import Records, compression_in, fill
from recordmill.records.header import HEADER, TRAILER
from recordmill.schemas.limits import MAX_RECORD_BYTES
from recordmill.storage.protocol import Storage

# Each header leads to the next, so the bytes this far on are fetched meanwhile.
AHEAD = 2048


class Walk(NamedTuple):
    """`records` frames lead from the offset `start` to `stop`."""

    start: int
    stop: int
    records: int


@kernel
def walk_headers(data: Bytes) -> tuple[int, int, int]:
    """From the first header, follow the lengths for as long as they lead to whole, sound ones."""
    first = at = count = 0
    while at + HEADER <= len(data):
        length = signed(load64(data, at))
        if 0 <= length <= MAX_RECORD_BYTES and masked_crc(data, at, at + 8) == load32(data, at + 8):
            at += HEADER + length + TRAILER
            for ahead in range(at + AHEAD, at + AHEAD + min(length, AHEAD), 64):
                prefetch(data, ahead)
            count += 1
        elif count:
            break
        else:
            first = at = at + 1
    return first, at, count


def walk(storage: Storage, span: Span) -> Walk | None:
    """The frames that start in a span. None for a compressed file, which cannot be cut."""
    with storage.open(span.file.path) as file:
        if compression_in(file):
            return None
        file.seek(span.start)
        data = scratch(span.stop - span.start + HEADER - 1, np.uint8)
        start, stop, count = walk_headers(frozen(data[: fill(file, data)]))
    return Walk(span.start + start, span.start + stop, count)


def records_before(blocks: Iterable[Records], end_line: int) -> Iterator[Records]:
    """Up to a span's `end_line`, if it has one."""
    for records in blocks:
        if 0 < end_line <= records.before + len(records) + 1:
            yield records.part(0, end_line - records.before - 1)
            return
        yield records


def align(storage: Storage, walked: Sequence[tuple[Span, Walk | None]]) -> Iterator[Span]:
    """A span of whole records, perhaps none, for each. `detail` counts the records before it."""
    at = before = 0
    for span, found in walked:
        stop, count = at, 0
        if at < span.stop:
            if found and found.start != at:
                found = walk(storage, span._replace(start=at))
            if found and found.start == at and found.stop >= span.stop:
                stop, count = min(found.stop, span.file.size), found.records
            else:  # compressed, or damaged at a place that reading will name
                stop = span.file.size
        yield Span(span.file, at, stop, before)
        at, before = stop, before + count
