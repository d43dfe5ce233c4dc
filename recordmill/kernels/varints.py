"""Writing protobuf's varints and field headers, as whole words that may run past their end."""

from typing import Any

import numpy as np

from recordmill.kernels.deferred import intrinsic, types
from recordmill.kernels.jit import inline
from recordmill.kernels.lanes import Lanes, operands
from recordmill.kernels.machine import I32, I64, Bytes, leading_zeros, store32, store64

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


def short_varints(numbers: Lanes) -> tuple[Lanes, Lanes]:
    """For numbers below 2^28 in lanes of 32 bits: their varints, and the sizes of those."""
    varints, sizes = numbers, numbers.filled(1)
    for byte in range(3):
        top_bit = 128 << 8 * byte
        goes_on = (numbers > 128 ** (byte + 1) - 1).cast("sext", I32)
        varints = (varints + (varints & -top_bit)) | (goes_on & top_bit)
        sizes -= goes_on
    return varints, sizes


def running_totals(totals: Lanes) -> Lanes:
    for by in (1, 2, 4):
        earlier = totals.picked(max(lane - by, 0) for lane in range(8))
        totals += earlier & [-(lane >= by) for lane in range(8)]
    return totals


@intrinsic
def _eight_varints(typing: Any, out: Any, at: Any, numbers: Any, first: Any, ends: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        out, at, numbers, first, ends = operands(context, builder, signature, args)
        wide = Lanes.load(builder, builder.gep(numbers, [first]), I64, 8)
        with builder.if_then(are_short := wide.above(2**28 - 1).none()):
            varints, sizes = short_varints(wide.cast("trunc", I32))
            pairs, first_sizes = varints.regrouped(64), sizes.regrouped(64) & 0xFFFFFFFF
            pairs = (pairs & 0xFFFFFFFF) | (pairs >> 32 << (first_sizes << 3))
            stops, start = running_totals(sizes), builder.gep(out, [at])
            (stops + builder.trunc(at, I32)).store(builder.gep(ends, [first]))
            for pair in range(4):
                offset = builder.zext(stops[2 * pair - 1], I64) if pair else I64(0)
                pairs.picked([pair]).store(builder.gep(start, [offset]))
        return are_short

    return types.boolean(out, types.int64, numbers, types.int64, ends), emit


@inline
def write_eight_varints(
    out: Bytes, at: int, numbers: np.ndarray, first: int, ends: np.ndarray
) -> bool:
    """Write the eight numbers from `first` and their int32 `ends`, if all are below 2^28."""
    out[at + 31], numbers[first + 7], ends[first + 7]
    return _eight_varints(out, at, numbers, first, ends)


@inline
def write_field(out: Bytes, at: int, tag: int, size: int) -> int:
    """`tag size`, which stands before that many bytes."""
    store32(out, at, tag | size << 8)
    while size >= 128:
        at += 1
        store32(out, at, size & 127 | 128 | size >> 7 << 8)
        size >>= 7
    return at + 2
