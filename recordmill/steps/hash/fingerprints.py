"""The 64-bit fingerprint of FarmHash, which TensorFlow's buckets are defined by.

The libraries that offer it take one text a call, and so would need a Python loop over the rows.
"""

import numpy as np

from recordmill.kernels.jit import helper, inline, kernel
from recordmill.kernels.machine import Bytes, load32, load64

U64 = np.uint64
Pair = tuple[U64, U64]
K0, K1, K2 = U64(0xC3A5C85C97CB3127), U64(0xB492B66FBE98F273), U64(0x9AE16A3B2F90404F)
BLOCK = 64


@inline
def rotated(word: U64, bits: int) -> U64:
    return (word >> U64(bits)) | (word << U64(64 - bits))


@inline
def folded(word: U64) -> U64:
    return word ^ (word >> U64(47))


@inline
def blend(one: U64, other: U64, factor: U64) -> U64:
    return folded((other ^ folded((one ^ other) * factor)) * factor) * factor


@inline
def of_up_to_16(data: Bytes, at: int, size: int, factor: U64) -> U64:
    if size >= 8:
        first, last = load64(data, at) + K2, load64(data, at + size - 8)
        return blend(
            rotated(last, 37) * factor + first, (rotated(first, 25) + last) * factor, factor
        )
    if size >= 4:
        start = U64(size) + (U64(load32(data, at)) << U64(3))
        return blend(start, U64(load32(data, at + size - 4)), factor)
    if size == 0:
        return K2
    front = U64(data[at]) + (U64(data[at + size // 2]) << U64(8))
    back = U64(size) + (U64(data[at + size - 1]) << U64(2))
    return folded((front * K2) ^ (back * K0)) * K2


@inline
def of_up_to_64(data: Bytes, at: int, size: int, factor: U64) -> U64:
    stop = at + size
    first, second = load64(data, at) * (K1 if size <= 32 else K2), load64(data, at + 8)
    last = load64(data, stop - 8) * factor
    outer = rotated(first + second, 43) + rotated(last, 30) + load64(data, stop - 16) * K2
    ends = blend(outer, first + rotated(second + K2, 18) + last, factor)
    if size <= 32:
        return ends
    third, fourth = load64(data, at + 16) * factor, load64(data, at + 24)
    early, late = (
        (outer + load64(data, stop - 32)) * factor,
        (ends + load64(data, stop - 24)) * factor,
    )
    inner = rotated(third + fourth, 43) + rotated(early, 30) + late
    return blend(inner, third + rotated(fourth + first, 18) + early, factor)


@inline
def stir_32(data: Bytes, at: int, one: U64, other: U64) -> Pair:
    start, last = one + load64(data, at), load64(data, at + 24)
    total = start + load64(data, at + 8) + load64(data, at + 16)
    return total + last, rotated(other + start + last, 21) + rotated(total, 44) + start


@helper
def of_blocks(data: Bytes, at: int, size: int) -> U64:
    """The last block ends with the text, and so may overlap the one before it."""
    y = U64(81) * K1 + U64(113)
    x, z = U64(81) * K2 + load64(data, at), folded(y * K2 + U64(113)) * K2
    v0 = v1 = w0 = w1 = U64(0)
    factor, weight, blocks = K1, U64(1), (size - 1) // BLOCK
    for number in range(blocks + 1):
        block = at + min(number * BLOCK, size - BLOCK)
        if number == blocks:
            factor, weight = K1 + ((z & U64(255)) << U64(1)), U64(9)
            w0 += U64((size - 1) % BLOCK)
            v0 += w0
            w0 += v0
        x = (rotated(x + y + v0 + load64(data, block + 8), 37) * factor) ^ (w1 * weight)
        y = rotated(y + v1 + load64(data, block + 48), 42) * factor
        y += v0 * weight + load64(data, block + 40)
        z = rotated(z + w0, 33) * factor
        v0, v1 = stir_32(data, block, v1 * factor, x + w0)
        w0, w1 = stir_32(data, block + 32, z + w1, y + load64(data, block + 16))
        x, z = z, x
    return blend(blend(v0, w0, factor) + folded(y) * K0 + z, blend(v1, w1, factor) + x, factor)


@kernel
def fill_buckets(data: Bytes, offsets: np.ndarray, buckets: int, ids: np.ndarray) -> None:
    for row in range(len(ids)):
        at, size = offsets[row], offsets[row + 1] - offsets[row]
        factor = K2 + U64(2 * size)
        if size <= 16:
            fingerprint = of_up_to_16(data, at, size, factor)
        elif size <= BLOCK:
            fingerprint = of_up_to_64(data, at, size, factor)
        else:
            fingerprint = of_blocks(data, at, size)
        ids[row] = fingerprint % U64(buckets)
