"""From a bit for each byte, as `matches` gives, to a list of places, without a branch."""

from typing import Any

import numpy as np

from recordmill.kernels.deferred import intrinsic, types
from recordmill.kernels.jit import inline
from recordmill.kernels.lanes import Lanes, operands
from recordmill.kernels.machine import I8, I64, VECTOR_BYTES

BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
# For each value of a byte, the places of its set bits come first.
SET_BITS = np.argsort(1 - BITS, axis=1, kind="stable").astype(np.uint8)


@intrinsic
def _note_places(typing: Any, places: Any, count: Any, base: Any, bits: Any, table: Any) -> Any:
    kind = places.dtype

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        places, count, base, bits, table = operands(context, builder, signature, args)
        place = context.get_value_type(kind)
        bases = Lanes.of(builder, [builder.trunc(base, place)]).picked([0] * 8)
        for shift in range(0, VECTOR_BYTES, 8):
            byte = builder.and_(builder.lshr(bits, I64(shift)), I64(255))
            found = Lanes.load(builder, builder.gep(table, [builder.mul(byte, I64(8))]), I8, 8)
            (found.cast("zext", place) + (bases + shift)).store(builder.gep(places, [count]))
            count = builder.add(count, builder.ctpop(byte))
        return count

    return types.int64(places, types.int64, types.int64, types.int64, table), emit


@inline
def note_places(places: np.ndarray, count: int, base: int, bits: int) -> int:
    """Append `base` plus the place of each set bit among the low 32, and return the new count.

    All 32 of `places` from `count` may be overwritten.
    """
    places[count + VECTOR_BYTES - 1]
    return _note_places(places, count, base, bits, SET_BITS)
