"""CRC-32C, by the processor's own instruction where it has one."""

from typing import Any

import numpy as np
from llvmlite import ir

from recordmill.kernels.deferred import Deferred, cgutils, intrinsic, types
from recordmill.kernels.jit import inline
from recordmill.kernels.machine import I32, I64, Bytes, load64

POLYNOMIAL = 0x82F63B78
U64, INITIAL = np.uint64, np.uint32(0xFFFFFFFF)
Bounds = tuple[int, int]


def has_feature(name: str) -> bool:
    import llvmlite.binding
    import numba

    chosen = numba.config.CPU_FEATURES
    if chosen is None:
        try:
            chosen = llvmlite.binding.get_host_cpu_features().flatten()
        except RuntimeError:
            chosen = ""
    return name in chosen.split(",")


def byte_table() -> np.ndarray:
    table = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        table = (table >> 1) ^ ((table & 1) * np.uint32(POLYNOMIAL))
    return table


HAS_INSTRUCTION = Deferred(lambda: has_feature("+sse4.2") or has_feature("+crc"))
TABLE = byte_table()


@intrinsic
def _instruction(typing: Any, crc: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not HAS_INSTRUCTION:
            return args[0]  # never reached: `finished_crc` takes the table
        if has_feature("+sse4.2"):
            name, state = "llvm.x86.sse42.crc32.64.64", I64
        else:
            name, state = "llvm.aarch64.crc32cx", I32
        shape = ir.FunctionType(state, [state, I64])
        function = cgutils.get_or_insert_function(builder.module, shape, name)
        result = builder.call(function, [builder.zext(args[0], state), args[1]])
        return builder.trunc(result, I32)

    return types.uint32(types.uint32, types.uint64), emit


@inline
def finished_crc(crc: np.uint32, data: Bytes, at: int, stop: int) -> np.uint32:
    """Take data[at:stop] into a checksum that is under way, and mask it."""
    if HAS_INSTRUCTION:
        while at + 8 <= stop:
            crc = _instruction(crc, load64(data, at))
            at += 8
        if at + 8 <= len(data):
            # The rest as one word, since zeros in front leave a checksum of zero as it is.
            bits = U64(8 * (stop - at))
            word = (load64(data, at) ^ U64(crc)) << (U64(63) - bits) << U64(1)
            crc, at = np.uint32(_instruction(np.uint32(0), word) ^ U64(crc) >> bits), stop
    while at < stop:
        crc, at = np.uint32(TABLE[(crc ^ data[at]) & 0xFF] ^ (crc >> 8)), at + 1
    final = np.int64(crc) ^ 0xFFFFFFFF
    return np.uint32((((final >> 15) | (final << 17)) + 0xA282EAD8) & 0xFFFFFFFF)


@inline
def masked_crc(data: Bytes, at: int, stop: int) -> np.uint32:
    """The checksum of data[at:stop] as TFRecord files store it: rotated, plus a constant."""
    return finished_crc(INITIAL, data, at, stop)


@inline
def masked_crcs(data: Bytes, one: Bounds, two: Bounds, three: Bounds) -> tuple[np.uint32, ...]:
    """Three take as long as one, since each instruction waits for the one before it."""
    first = second = third = INITIAL
    done, common = 0, min(one[1] - one[0], two[1] - two[0], three[1] - three[0])
    while HAS_INSTRUCTION and done + 8 <= common:
        first = _instruction(first, load64(data, one[0] + done))
        second = _instruction(second, load64(data, two[0] + done))
        third = _instruction(third, load64(data, three[0] + done))
        done += 8
    return (
        finished_crc(first, data, one[0] + done, one[1]),
        finished_crc(second, data, two[0] + done, two[1]),
        finished_crc(third, data, three[0] + done, three[1]),
    )
