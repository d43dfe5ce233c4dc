"""A damaged compressed stream is clearly refused, or gives exactly what was compressed."""

import bz2
import gzip
import io
import lzma
from functools import cache, partial

import zstandard

from recordmill import DataError
from recordmill.storage.compression import compression_of, decompressed
from tests.fuzz.mutation import mutated

PARTS = [b"".join(b"%d,%d\n" % (part, n * n) for n in range(150)) for part in range(2)]
COMPRESS = {
    "gzip": partial(gzip.compress, mtime=0),
    "bzip2": bz2.compress,
    "xz": partial(lzma.compress, preset=0),
    "zstd": zstandard.ZstdCompressor(write_checksum=True).compress,
}


@cache
def members(kind):
    return [COMPRESS[kind](part) for part in PARTS]


def check_compression(rng, folder):
    first, second = members(kind := rng.choice(list(COMPRESS)))
    (folder / "input").write_bytes(content := mutated(rng, first + second))
    if compression_of(content[:10]) != kind:
        return False
    try:
        with decompressed(io.BytesIO(content), kind, "input") as stream:
            found = stream.read()
    except DataError:
        return False
    # Nothing can show that a file was cut between its members.
    is_cut_between = len(content.rstrip(b"\0")) < len(first) + len(second) // 2
    assert found == b"".join(PARTS) or (found == PARTS[0] and is_cut_between)
    return True
