"""Writing protobuf's varints and field headers, as whole words that may run past their end."""

import numpy as np

from recordmill.kernels.jit import inline
from recordmill.kernels.machine import Bytes, leading_zeros, store32, store64

U64 = np.uint64


@inline
def varint_size(value: int) -> int:
    return (640 - 9 * leading_zeros(U64(value) | U64(1))) >> 6


@inline
def field_size(size: int) -> int:
    return 2 + size if size < 128 else 1 + varint_size(size) + size


@inline
def write_varint(out: Bytes, at: int, value: int) -> int:
    """Seven bits a byte, low first, with the top bit set on all bytes but the last."""
    word, size = U64(value), varint_size(value)
    if word < U64(1 << 28):
        spread = word + (word & ~U64(0x7F)) + U64(2) * (word & ~U64(0x3FFF))
        spread += U64(4) * (word & ~U64(0x1FFFFF))
        store32(out, at, spread | (U64(0x808080) >> U64(32 - 8 * size)))
        return at + size
    spread = (word & U64(0x0FFFFFFF)) | ((word & U64(0x00FFFFFFF0000000)) << U64(4))
    spread = (spread & U64(0x00003FFF00003FFF)) | ((spread & U64(0x0FFFC0000FFFC000)) << U64(2))
    spread = (spread & U64(0x007F007F007F007F)) | ((spread & U64(0x3F803F803F803F80)) << U64(1))
    if size <= 8:
        store64(out, at, spread | (U64(0x0080808080808080) >> U64(64 - 8 * size)))
    else:
        store64(out, at, spread | U64(0x8080808080808080))
        out[at + 8], out[at + 9] = word >> U64(56), 1
    return at + size


@inline
def write_field(out: Bytes, at: int, tag: int, size: int) -> int:
    """`tag size`, which stands before that many bytes."""
    store32(out, at, tag | size << 8)
    while size >= 128:
        at += 1
        store32(out, at, size & 127 | 128 | size >> 7 << 8)
        size >>= 7
    return at + 2
