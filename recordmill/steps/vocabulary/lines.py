"""A vocabulary's file, which has one value a line."""

import hashlib
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from recordmill.core.ragged import binary_array, bytes_of, offsets_of
from recordmill.schemas.manifest import VOCABULARIES

LF = ord("\n")
LINES_AT_ONCE = 1 << 18
LONGEST_NAME = 200
# What a path, or some file system, gives a meaning to.
UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\%:*?"<>|]|^\.')


def vocabulary_path(name: str) -> str:
    safe = UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", name).encode()
    if len(safe) > LONGEST_NAME:
        safe = safe[: LONGEST_NAME - 17] + b"-" + hashlib.sha256(safe).hexdigest()[:16].encode()
    return f"{VOCABULARIES}/{safe.decode('utf-8', 'ignore')}.txt"


def as_lines(values: pa.Array) -> Iterator[bytes]:
    data, offsets = bytes_of(values), offsets_of(values)
    for start in range(0, len(values), LINES_AT_ONCE):
        ends = offsets[start : start + LINES_AT_ONCE + 1]
        yield np.insert(data[ends[0] : ends[-1]], ends[1:] - ends[0], LF).tobytes()


def parse_lines(content: bytes) -> pa.Array:
    ends = np.flatnonzero(np.frombuffer(content, np.uint8) == LF)
    ends -= np.arange(len(ends))
    return binary_array(np.frombuffer(content.replace(b"\n", b""), np.uint8), np.append(0, ends))
