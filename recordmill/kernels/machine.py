"""Machine operations that numba does not offer: wide loads and stores, bit counts, searches.

Each access first touches its last byte by index. That costs nothing in production, and lets
bounds checking see the access in tests.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir

from recordmill.kernels.deferred import cgutils, intrinsic, types
from recordmill.kernels.jit import inline

Bytes = np.ndarray
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]  # in a kernel, int is int64
VECTOR_BYTES = 32
LINE_BYTES, MOST_LINES = 64, 128  # of the processor's cache, and how many to ask for at once
I8, I32, I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


def address_of(context: Any, builder: Any, signature: Any, args: Any, kind: Any) -> Any:
    """A pointer of type `kind` to byte args[1] of the array args[0]."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), kind.as_pointer())


@intrinsic
def _load(typing: Any, data: Any, at: Any, like: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(like)
        return builder.load(address_of(context, builder, signature, args, kind), typ=kind, align=1)

    return like(data, types.int64, like), emit


@intrinsic
def _store(typing: Any, data: Any, at: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], address_of(context, builder, signature, args, args[2].type), align=1)

    return types.void(data, types.int64, value), emit


@intrinsic
def _copy(typing: Any, target: Any, at: Any, source: Any, start: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        origin = context.make_array(signature.args[2])(context, builder, args[2]).data
        to = address_of(context, builder, signature, args, I8)
        cgutils.raw_memcpy(builder, to, builder.gep(origin, [args[3]]), args[4], 1)

    return types.void(target, types.int64, source, types.int64, types.int64), emit


@intrinsic
def _within(typing: Any, data: Any, at: Any, low: Any, span: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, lanes = ir.VectorType(I8, VECTOR_BYTES), ir.VectorType(I32, VECTOR_BYTES)
        pointer = address_of(context, builder, signature, args, vector)

        def in_each_lane(byte: Any) -> Any:
            first = builder.insert_element(ir.Constant(vector, None), byte, I32(0))
            return builder.shuffle_vector(first, first, ir.Constant(lanes, None))

        above = builder.sub(builder.load(pointer, typ=vector, align=1), in_each_lane(args[2]))
        is_within = builder.icmp_unsigned("<=", above, in_each_lane(args[3]))
        return builder.zext(builder.bitcast(is_within, I32), I64)

    return types.int64(data, types.int64, types.uint8, types.uint8), emit


@intrinsic
def prefetch(typing: Any, data: Any, at: Any) -> Any:
    """Start to load an item's cache line. Any position is harmless."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = address_of(context, builder, signature, args, I8)
        shape = ir.FunctionType(ir.VoidType(), [pointer.type, I32, I32, I32])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [pointer, I32(0), I32(3), I32(1)])

    return types.void(data, types.int64), emit


@intrinsic
def trailing_zeros(typing: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.uint64), emit


@intrinsic
def leading_zeros(typing: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctlz(args[0], cgutils.false_bit)

    return types.int64(types.uint64), emit


@intrinsic
def _reversed_bytes(typing: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bswap(args[0])

    return types.uint64(types.uint64), emit


@intrinsic
def count_ones(typing: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.uint64), emit


@intrinsic
def array_at(typing: Any, address: Any, count: Any, dtype: Any) -> Any:
    """The array of `count` items at an address: how one kernel takes any number of columns."""
    kind = types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        size = context.get_constant(types.intp, dtype.dtype.bitwidth // 8)
        data = builder.inttoptr(args[0], array.data.type)
        context.populate_array(
            array, data=data, shape=[args[1]], strides=[size], itemsize=size, meminfo=None
        )
        return array._getvalue()  # public: numba's guide to extensions uses it

    return kind(types.int64, types.int64, dtype), emit


@intrinsic
def stack_kilobyte(typing: Any) -> Any:
    """The address of 1,024 bytes that last until the calling kernel returns."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once(builder, I8, size=1024), I64)

    return types.int64(), emit


@inline
def byte_at(data: Bytes, at: int) -> int:
    """`data[at]`, without the steps that let an index count from the end."""
    return data[np.uint64(at)]


@inline
def prefetch_items(array: np.ndarray, start: int, stop: int) -> None:
    """Start to load array[start:stop], or its first few kilobytes."""
    step = LINE_BYTES // array.itemsize
    stop = min(stop, start + MOST_LINES * step)
    while start < stop:
        prefetch(array, start)
        start += step


@inline
def cell_at(data: Bytes, starts: np.ndarray, stops: np.ndarray, row: int) -> tuple[int, int]:
    """A cell's bounds. Those of one column lie far apart, so a later one is fetched meanwhile."""
    later = np.uint64(min(row + 16, len(starts) - 1))
    prefetch(data, starts[later])
    prefetch(data, stops[later])
    return signed(starts[np.uint64(row)]), signed(stops[np.uint64(row)])


@inline
def load64(data: Bytes, at: int) -> np.uint64:
    """Eight bytes, little-endian."""
    data[at + 7]
    return _load(data, at, np.uint64(0))


@inline
def load64_big(data: Bytes, at: int) -> np.uint64:
    return _reversed_bytes(load64(data, at))


@inline
def load32(data: Bytes, at: int) -> np.uint32:
    data[at + 3]
    return _load(data, at, np.uint32(0))


@inline
def store64(data: Bytes, at: int, word: int) -> None:
    data[at + 7]
    _store(data, at, np.uint64(word))


@inline
def store32(data: Bytes, at: int, word: int) -> None:
    data[at + 3]
    _store(data, at, np.uint32(word))


@inline
def copy16(target: Bytes, at: int, source: Bytes, start: int) -> None:
    target[at + 15], source[start + 15]
    _copy(target, at, source, start, 16)


@inline
def copy_bytes(target: Bytes, at: int, source: Bytes, start: int, stop: int) -> int:
    """Copy source[start:stop] to target[at:], and return the position after it."""
    count = stop - start
    if count > 0:
        target[at + count - 1], source[stop - 1]
        _copy(target, at, source, start, count)
    return at + count


@inline
def between(data: Bytes, at: int, low: int, high: int) -> int:
    """A bit for each of the 32 bytes from `at`, set where it is from `low` to `high`."""
    data[at + VECTOR_BYTES - 1]
    return _within(data, at, np.uint8(low), np.uint8(high - low))


@inline
def matches(data: Bytes, at: int, byte: int) -> int:
    return between(data, at, byte, byte)


@inline
def find_either(data: Bytes, at: int, stop: int, one: int, other: int) -> int:
    """The first position in [at, stop) that holds either byte, or else `stop`."""
    while at < stop and at + VECTOR_BYTES <= len(data):
        found = matches(data, at, one) | matches(data, at, other)
        if found:
            return min(at + trailing_zeros(found), stop)
        at += VECTOR_BYTES
    while at < stop and data[at] != one and data[at] != other:
        at += 1
    return min(at, stop)


@inline
def count_byte(data: Bytes, at: int, stop: int, byte: int) -> int:
    count = 0
    while at + VECTOR_BYTES <= stop:
        count += count_ones(matches(data, at, byte))
        at += VECTOR_BYTES
    for rest in range(at, stop):
        count += data[rest] == byte
    return count


@inline
def total(numbers: np.ndarray) -> int:
    """A kernel that calls NumPy's `sum` imports more of numba each time that it is loaded."""
    found = 0
    for at in range(len(numbers)):
        found += signed(numbers[at])
    return found
