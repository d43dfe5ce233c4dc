"""Seeded 64-bit hashes. Splits are made from them, so their values must never change."""

import numpy as np

from recordmill.kernels.jit import inline, kernel
from recordmill.kernels.machine import Bytes, load64

U64 = np.uint64
GOLDEN = U64(0x9E3779B97F4A7C15)


@inline
def mix(value: int | np.uint64) -> np.uint64:
    """The SplitMix64 finalizer."""
    word = U64(value) + GOLDEN
    word = (word ^ (word >> U64(30))) * U64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> U64(27))) * U64(0x94D049BB133111EB)
    return word ^ (word >> U64(31))


@inline
def hash_bytes(data: Bytes, at: int, stop: int, seed: int) -> np.uint64:
    state = mix(seed) ^ U64(stop - at)
    while at + 8 <= stop:
        state = mix(state ^ load64(data, at))
        at += 8
    tail = U64(0)
    for rest in range(at, stop):
        tail = (tail << U64(8)) | U64(data[rest])
    return mix(state ^ tail)


@kernel
def hash_ranges(
    data: Bytes, starts: np.ndarray, stops: np.ndarray, seed: int, hashes: np.ndarray
) -> None:
    for row in range(len(hashes)):
        hashes[row] = hash_bytes(data, starts[row], stops[row], seed)
