"""Checking a PNG without making its pixels: every chunk's checksum, and the data inflated.

Pillow passes files that TensorFlow's libpng refuses, since it skips most checksums.
"""

import struct
import zlib
from collections.abc import Iterator
from itertools import pairwise

import deflate

from recordmill.sources.images.picture import (
    NeedsReencoding,
    Picture,
    check_pixels,
    damaged,
    is_rotation,
)

PALETTE = 3
# For each color type, the samples in a pixel and the bits that a sample may have.
COLOR_TYPES = {
    0: (1, (1, 2, 4, 8, 16)),
    2: (3, (8, 16)),
    PALETTE: (1, (1, 2, 4, 8)),
    4: (2, (8, 16)),
    6: (4, (8, 16)),
}
# The first column and row of each pass over the image, and the steps across and down.
ONE_PASS = [(0, 0, 1, 1)]
ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2)]
ADAM7 += [(0, 1, 1, 2)]
LAST_FILTER = 4
LIBPNG_MAX_SIDE = 1_000_000


def check_png(content: bytes) -> Picture:
    chunks = list(chunks_of(content))
    first = dict(reversed(chunks))
    if chunks[0][0] != b"IHDR" or len(chunks[0][1]) != 13:
        raise damaged("PNG", "it has no header")
    width, height, bits, color, methods, interlace = struct.unpack(">IIBBHB", first[b"IHDR"])
    check_pixels(height, width)
    samples, depths = COLOR_TYPES.get(color, (0, ()))
    if not (width and height) or bits not in depths or methods or interlace > 1:
        raise damaged("PNG", "its header is not valid")
    if max(height, width) > LIBPNG_MAX_SIDE:
        raise NeedsReencoding(
            f"a PNG with a side above {LIBPNG_MAX_SIDE:,} pixels",
            "format: png, height: 224, width: 224",
        )
    names = [name for name, _ in chunks]
    names = [b for a, b in pairwise([b"", *names]) if not a == b == b"IDAT"]
    critical = b" ".join(name for name in names if name[:1].isupper())
    has_palette = 0 < len(first.get(b"PLTE", b"")) <= 768 and len(first[b"PLTE"]) % 3 == 0
    if critical != (b"IHDR PLTE IDAT IEND" if has_palette else b"IHDR IDAT IEND") or (
        color == PALETTE and not has_palette
    ):
        raise damaged("PNG", "a chunk is missing, unknown or out of place")
    data = b"".join(body for name, body in chunks if name == b"IDAT")
    check_rows(data, height, width, samples * bits, ADAM7 if interlace else ONE_PASS)
    channels = samples
    if color == PALETTE:
        has_alpha = b"tRNS" in names[names.index(b"PLTE") : names.index(b"IDAT")]
        channels = 4 if has_alpha and 0 < 3 * len(first[b"tRNS"]) <= len(first[b"PLTE"]) else 3
    is_rotated = b"eXIf" in first and is_rotation(bytes(first[b"eXIf"]))
    return Picture(content, "png", height, width, channels, is_rotated)


def chunks_of(content: bytes) -> Iterator[tuple[bytes, memoryview]]:
    at, name, view = 8, b"", memoryview(content)
    while name != b"IEND":
        end = at + 8 + int.from_bytes(view[at : at + 4])
        if end + 4 > len(content):
            raise damaged("PNG", "it ends before its last chunk")
        name = content[at + 4 : at + 8]
        if not name.isalpha() or deflate.crc32(view[at + 4 : end]) != int.from_bytes(
            view[end : end + 4]
        ):
            raise damaged("PNG", f"the chunk at byte {at} has a wrong checksum")
        yield name, view[at + 8 : end]
        at = end + 4


def check_rows(
    data: bytes, height: int, width: int, pixel_bits: int, passes: list[tuple[int, int, int, int]]
) -> None:
    """The data must inflate to the image's rows, each led by the number of a filter."""
    shapes = [
        (len(range(top, height, down)), 1 + (columns * pixel_bits + 7) // 8)
        for left, top, across, down in passes
        if (columns := len(range(left, width, across)))
    ]
    size = sum(count * length for count, length in shapes)
    try:
        rows = inflated(data, size)
    except (deflate.DeflateError, zlib.error, ValueError):
        rows = b""
    if len(rows) != size:
        raise damaged("PNG", "its pixels cannot be unpacked")
    at = 0
    for count, length in shapes:
        if max(rows[at : at + count * length : length], default=0) > LAST_FILTER:
            raise damaged("PNG", "a row has an unknown filter")
        at += count * length


def inflated(data: bytes, size: int) -> bytes | bytearray:
    """libdeflate is the faster, but only zlib holds a stream to a small declared window."""
    if data.startswith(b"\x78"):
        return deflate.zlib_decompress(data, size)
    stream = zlib.decompressobj(wbits=0)
    rows = stream.decompress(data, size + 1)
    return rows if stream.eof else b""
