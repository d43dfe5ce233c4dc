"""CRC-32C, by the processor's own instruction where it has one."""

from typing import Any

import numpy as np
from llvmlite import ir

from recordmill.kernels.deferred import Deferred, cgutils, intrinsic, types
from recordmill.kernels.jit import inline
from recordmill.kernels.machine import I8, I32, I64, Bytes, load64

POLYNOMIAL = 0x82F63B78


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
def _instruction(typing: Any, crc: Any, chunk: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = args[1].type == I64
        if not HAS_INSTRUCTION:
            return args[0]  # never reached: `masked_crc` takes the table
        if has_feature("+sse4.2"):
            name = "llvm.x86.sse42.crc32." + ("64.64" if wide else "32.8")
            state, operand = (I64, I64) if wide else (I32, I8)
        else:
            name = "llvm.aarch64.crc32c" + ("x" if wide else "b")
            state, operand = I32, (I64 if wide else I32)
        shape = ir.FunctionType(state, [state, operand])
        function = cgutils.get_or_insert_function(builder.module, shape, name)
        result = builder.call(
            function, [builder.zext(args[0], state), builder.zext(args[1], operand)]
        )
        return builder.trunc(result, I32)

    return types.uint32(types.uint32, chunk), emit


@inline
def masked_crc(data: Bytes, at: int, stop: int) -> np.uint32:
    """The checksum of data[at:stop] as TFRecord files store it: rotated, plus a constant."""
    crc = np.uint32(0xFFFFFFFF)
    if HAS_INSTRUCTION:
        while at + 8 <= stop:
            crc = _instruction(crc, load64(data, at))
            at += 8
        for rest in range(at, stop):
            crc = _instruction(crc, data[rest])
    else:
        for rest in range(at, stop):
            crc = np.uint32(TABLE[(crc ^ data[rest]) & 0xFF] ^ (crc >> 8))
    final = np.int64(crc) ^ 0xFFFFFFFF
    return np.uint32((((final >> 15) | (final << 17)) + 0xA282EAD8) & 0xFFFFFFFF)
