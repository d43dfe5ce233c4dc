"""Plain numbers, `-?digits(.digits)?`, read from four cells at once.

Each cell is loaded as the one, two or three words that end where it does, so nothing branches on
its length. What is read equals what `numbers.py` gives, which must read the cells that are left.
"""

from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from llvmlite import ir

from recordmill.kernels.deferred import intrinsic, types
from recordmill.kernels.jit import helper
from recordmill.kernels.lanes import Lanes, operands
from recordmill.kernels.machine import I8, I32, I64, Bytes, prefetch, store32
from recordmill.kernels.numbers import MINUS, MISSING, ZERO

Array = np.ndarray
Reading = tuple[Lanes, Lanes]  # four numbers, and flags of which any means that they are wrong
CELLS, MOST_WORDS = 4, 3
FLOAT, DOUBLE = ir.FloatType(), ir.DoubleType()
TWO_TO_52 = 0x4330000000000000  # as a double, whose lowest bits then count in ones
BITS_TO_BYTES = 0x204081  # a factor that moves each of four bits to the bottom of a byte


def byte_mask(flags: Lanes) -> Lanes:
    """A flag for each byte, as words in which those bytes have all bits set."""
    return flags.cast("sext", I8).regrouped(64)


def value_of_word(digits: Lanes) -> Lanes:
    """The number that eight digits of a byte each stand for, the first in the lowest byte."""
    twos = (digits.regrouped(16) * (10 << 8 | 1)) >> 8
    fours = ((twos.regrouped(32) * (100 << 16 | 1)) >> 16).regrouped(64)
    return (fours & 0xFFFFFFFF) * 10_000 + (fours >> 32)


def as_double(words: list[Lanes]) -> Lanes:
    """The number that words of digits stand for, the last word first."""
    values = [(value_of_word(word) | TWO_TO_52).cast("bitcast", DOUBLE) - 2.0**52 for word in words]
    return reduce(lambda high, low: high * 1e8 + low, reversed(values))


def digits_of(words: list[Lanes], sizes: Lanes, may_have_sign: bool) -> tuple[list[Lanes], Lanes]:
    """Each cell's bytes less "0", with zeros before them and for a minus; and which had a minus."""
    stride = sizes.value.type.element.width // 8
    size = sizes.regrouped(8).picked(byte // 8 * stride for byte in range(8 * CELLS))
    digits, signs = [], words[0].filled(0)
    for number, word in enumerate(words):
        from_end, text = [8 * number + 8 - byte for byte in range(8)] * CELLS, word.regrouped(8)
        dropped = byte_mask(size < from_end)
        if may_have_sign:
            sign = byte_mask(size.equals(from_end) & text.equals(MINUS))
            dropped, signs = dropped | sign, signs | sign
        digits.append((text ^ ZERO).regrouped(64) & ~dropped)
    return digits, ~signs.equals(0)


def without_point(digits: list[Lanes], point: Any) -> tuple[list[Lanes], list[Lanes], Lanes]:
    """Move the digits before the point up to cover it.

    Also gives the digits of the power of ten to divide by, a 1 where the point was, and which cells
    had one. A second point stays among the digits.
    """
    moved, ones, seen = [], [], digits[0].filled(0)
    for word, earlier in zip(digits, [*digits[1:], seen], strict=True):
        one = byte_mask((word.regrouped(8) ^ ZERO).equals(point)) & 0x0101010101010101
        before = (((one << 8) - 1).where(one.equals(0), 0)).where(~seen.equals(0), -1)
        moved.append(word & ~before | (word << 8 | earlier >> 56) & before)
        ones.append(one)
        seen |= one
    return moved, ones, ~seen.equals(0)


def are_not_digits(words: list[Lanes]) -> Lanes:
    """A flag for each byte of a word."""
    return reduce(or_, (word.regrouped(8).above(9) for word in words))


def for_each_byte(flags: Lanes) -> Lanes:
    """From a flag for each cell."""
    return flags.cast("sext", I64).regrouped(8) < 0


def read_wholes(words: list[Lanes], sizes: Lanes) -> Reading:
    """As int64. One word is read without a sign, which most ids and counts lack."""
    digits, negative = digits_of(words, sizes, may_have_sign=len(words) > 1)
    values = list(map(value_of_word, digits))
    failed = negative & sizes.equals(1)
    if len(words) == MOST_WORDS:
        failed |= values[-1] > 2**63 // 10**16 - 1
    value = reduce(lambda high, low: high * 10**8 + low, reversed(values))
    return value.where(negative, value.filled(0) - value), are_not_digits(digits) | for_each_byte(
        failed
    )


def read_counts(words: list[Lanes], sizes: Lanes, kind: Any) -> Reading:
    """As floats of `kind`, for up to seven digits and nothing else."""
    digits, _ = digits_of(words, sizes, may_have_sign=False)
    numbers = value_of_word(digits[0]).cast("trunc", I32).cast("sitofp", kind)
    return numbers, are_not_digits(digits) | for_each_byte(sizes > 7)


def read_decimals(words: list[Lanes], sizes: Lanes, point: Any, kind: Any) -> Reading:
    """As floats of `kind`."""
    digits, negative = digits_of(words, sizes, may_have_sign=True)
    digits, ones, has_point = without_point(digits, point)
    marks = negative.cast("zext", I64) + has_point.cast("zext", I64)
    whole, power = as_double(digits), as_double(ones).where(~has_point, 1.0)
    number = whole / power  # of two exact doubles, this is rounded correctly
    # Above 2^24, the caller must see whether float32 changes a whole number.
    failed = (marks.equals(sizes.cast("zext", I64)) & (marks > 0)) | (number > 2.0**24)
    if len(words) == MOST_WORDS:
        # Inexact ones leave it a few units in the last place off, which matters next to a tie.
        low, high = ((number * (1 + by)).cast("fptrunc", FLOAT) for by in (-2e-15, 2e-15))
        failed |= (whole > 2.0**53 - 1) | (power > 1e22) if kind == DOUBLE else low < high
    number = number.where(negative, number * -1.0).cast("fptrunc", kind)
    return number, are_not_digits(digits) | for_each_byte(failed)


def readings(words: list[Lanes], sizes: Lanes, point: Any, kind: Any) -> Iterator[Reading]:
    """The ways to try, the quickest first."""
    if kind == I64:
        yield read_wholes(words, sizes)
        return
    if len(words) == 1:
        yield read_counts(words, sizes, kind)
    yield read_decimals(words, sizes, point, kind)


def last_words(builder: Any, text: Any, ends: list[Any], count: int) -> list[Lanes]:
    """The `count` words before each of `ends`, the last word first."""
    starts = (builder.gep(builder.gep(text, [end]), [I64(-8 * count)]) for end in ends)
    cells = [Lanes.load(builder, start, I64, count) for start in starts]
    return [Lanes.of(builder, [cell[word] for cell in cells]) for word in reversed(range(count))]


@intrinsic
def _read_four(
    typing: Any, data: Any, starts: Any, stops: Any, gap: Any, point: Any, out: Any, first: Any
) -> Any:
    """Gives a bit for each cell that is empty, or -1 if any other is not plain."""
    dtypes = stops.dtype, out.dtype

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        text, starts, stops, gap, point, out, first = operands(context, builder, signature, args)
        bound, kind = map(context.get_value_type, dtypes)
        starts, stops, out = (builder.gep(array, [first]) for array in (starts, stops, out))
        ends = [builder.load(builder.gep(stops, [I64(cell)]), typ=bound) for cell in range(CELLS)]
        last = Lanes.load(builder, stops, bound, CELLS)
        sizes = last - Lanes.load(builder, starts, bound, CELLS) - builder.trunc(gap, bound)
        empty = builder.zext(sizes.equals(0).bits(), I64)
        done, results = builder.append_basic_block(), []
        for count in range(1, MOST_WORDS + 1):
            with builder.if_then((sizes.above(8 * count) | (last < 8 * count)).none(), likely=True):
                words = last_words(builder, text, ends, count)
                for numbers, failed in readings(words, sizes, point, kind):
                    with builder.if_then(failed.none()):
                        numbers.store(out)
                        results.append((empty, builder.block))
                        builder.branch(done)
        results.append((I64(-1), builder.block))
        builder.branch(done)
        builder.position_at_end(done)
        result = builder.phi(I64)
        for value, block in results:
            result.add_incoming(value, block)
        return result

    return types.int64(data, starts, stops, types.int64, types.uint8, out, types.int64), emit


@helper
def read_plain(
    data: Bytes,
    cells: tuple[Array, Array, int],
    point: int,
    out: tuple[Array, Array, Bytes],
    first: int,
    last: int,
    ahead: int,
) -> int:
    """Read the cells from `first` to `last` while they are plain. Return the first that is left.

    With `cells` as (starts, stops, gap), cell i is data[starts[i] + gap : stops[i]]. `out` has ints
    and floats, of which one is empty, and statuses. A cell's is OK, or MISSING if it is empty; with
    no statuses, an empty cell is left. The text of the cells `ahead` is fetched meanwhile.
    """
    (starts, stops, gap), (ints, floats, statuses) = cells, out
    mark = np.uint8(point)
    while first < last and last >= CELLS:
        at = min(first, last - CELLS)
        starts[at + 3], data[stops[at + 3] - 1]  # for bounds checking, as in `machine.py`
        if ahead:
            later = min(at + ahead, len(stops) - CELLS)
            for cell in range(CELLS):
                prefetch(data, stops[np.uint64(later + cell)] - 4)
        if len(ints):
            ints[at + 3]
            empty = _read_four(data, starts, stops, gap, mark, ints, at)
        else:
            floats[at + 3]
            empty = _read_four(data, starts, stops, gap, mark, floats, at)
        if empty < 0 or (empty and not len(statuses)):
            break
        if len(statuses):
            store32(statuses, at, (empty * BITS_TO_BYTES & 0x01010101) * MISSING)
        first = at + CELLS
    return first
