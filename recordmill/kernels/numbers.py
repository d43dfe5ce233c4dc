"""Decimal text to int64, float32 and float64, exactly.

`quick_int` and `quick_float` read the common spellings a word at a time. When one does not end
where the token does, the caller gives the token to `parse_int` or `parse_float`, which read any.
"""

from typing import Any

import numpy as np

from recordmill.kernels.deferred import Deferred, types
from recordmill.kernels.jit import helper, inline
from recordmill.kernels.machine import (
    Bytes,
    array_at,
    byte_at,
    find_either,
    load64,
    signed,
    stack_kilobyte,
    trailing_zeros,
)

# What became of a cell. ROUNDED is a whole number that float32 changed.
OK, ROUNDED, MISSING, INVALID, FRACTION, TOO_LARGE, NOT_UTF8 = range(7)
NO_MARK = -1

U64 = np.uint64
ZERO, MINUS, PLUS, SPACE, TAB, LF, CR, LETTER_E = b"0-+ \t\n\re"
INT64_MAX = U64(2**63 - 1)
POWERS = np.array([10**n for n in range(20)], U64)
EXACT_POWERS = np.array([float(10**n) for n in range(23)])
# More significant digits than this cannot change a double, if the rest is known to be non-zero.
DECIDING_DIGITS = 800

strtod: Any = Deferred(
    lambda: types.ExternalFunction("strtod", types.float64(types.intp, types.intp))
)


def word_of(text: bytes) -> int:
    return int.from_bytes(text, "little")


NAN, INF, INFINITY = (word_of(text) for text in (b"nan", b"inf", b"infinity"))
MISSING_WORDS = tuple(map(word_of, (b"na", b"n/a", b"nan", b"null", b"none", b"?", b"#n/a")))


@inline
def is_blank(byte: int) -> bool:
    return byte == SPACE or byte == TAB


@inline
def trimmed(data: Bytes, at: int, stop: int) -> tuple[int, int]:
    while at < stop and is_blank(data[at]):
        at += 1
    while at < stop and is_blank(data[stop - 1]):
        stop -= 1
    return at, stop


@inline
def is_white(byte: int) -> bool:
    """A blank or a line end, as NumPy pads and wraps an array with."""
    return is_blank(byte) or byte == LF or byte == CR


@inline
def stripped(data: Bytes, at: int, stop: int) -> tuple[int, int]:
    """As `trimmed`, and without line ends."""
    while at < stop and is_white(data[at]):
        at += 1
    while at < stop and is_white(data[stop - 1]):
        stop -= 1
    return at, stop


@inline
def item_at(data: Bytes, at: int, stop: int, separator: int) -> tuple[int, int, int]:
    """A list item's bounds without padding, and where the next begins: past `stop` if none does.

    A space for separator stands for any white space. A run of that, or of tabs, counts as one.
    """
    end = at if separator == SPACE else find_either(data, at, stop, separator, separator)
    while end < stop and separator == SPACE and not is_white(data[end]):
        end += 1
    after = stripped(data, end, stop)[0] if is_blank(separator) and end < stop else end + 1
    at, end = stripped(data, at, end)
    return at, end, after


@inline
def lowered_word(data: Bytes, at: int, stop: int) -> int:
    """Up to eight bytes in lower case as one integer, or 0 if there are more."""
    word = 0
    for index in range(stop - at if stop - at <= 8 else 0):
        byte = signed(data[at + index])
        word |= (byte + 32 if 65 <= byte <= 90 else byte if byte else 1) << (8 * index)
    return word


@inline
def is_missing_word(data: Bytes, at: int, stop: int) -> bool:
    if stop - at > 4:
        return False
    word = lowered_word(data, at, stop)
    found = at == stop
    for each in MISSING_WORDS:
        found |= word == each
    return found


@inline
def value_of_digits(word: np.uint64) -> np.uint64:
    """The number that eight digits of a byte each stand for, the first in the lowest byte."""
    word = ((word * U64(2561)) >> U64(8)) & U64(0x00FF00FF00FF00FF)
    word = ((word * U64(6553601)) >> U64(16)) & U64(0x0000FFFF0000FFFF)
    return (word * U64(42949672960001)) >> U64(32)


@inline
def eight_digits(data: Bytes, at: int, stop: int) -> tuple[np.uint64, int]:
    """The value and count of the digits among the next eight bytes."""
    word = load64(data, at) ^ U64(0x3030303030303030)
    others = ((word + U64(0x7676767676767676)) | word) & U64(0x8080808080808080)
    count = min(trailing_zeros(others) >> 3, stop - at)
    # Two shifts, because one of 64 bits is undefined.
    half = U64(32 - 4 * count)
    return value_of_digits(word << half << half), count


@inline
def read_digits(data: Bytes, at: int, stop: int) -> tuple[np.uint64, int]:
    """The value and count of a run of digits. Past 19 digits, the value is meaningless."""
    value, total = eight_digits(data, at, stop)
    count = total
    while count == 8:
        more, count = eight_digits(data, at + total, stop)
        value = value * POWERS[U64(count)] + more
        total += count
    return value, total


@inline
def quick_int(data: Bytes, at: int, stop: int) -> tuple[int, int]:
    """Read `-?digits` from `at`. Return the value and where it ends, or -1 for the end."""
    # Here the end does not wait for the value, so the next number can be started on at once.
    value, count = eight_digits(data, at, stop)
    if 0 < count < 8:
        return signed(value), at + count
    negative = byte_at(data, at) == MINUS and at < stop
    value, count = read_digits(data, at + negative, stop)
    if count == 0 or count > 19 or value > INT64_MAX:
        return 0, -1
    return -signed(value) if negative else signed(value), at + negative + count


@inline
def quick_float(data: Bytes, at: int, stop: int, point: int) -> tuple[float, int]:
    """Read `-?digits(.digits)?` of at most 15 digits, which one division rounds correctly."""
    value, count = eight_digits(data, at, stop)
    sign = 1.0
    if not 0 < count < 8:
        if byte_at(data, at) == MINUS and at < stop:
            sign, at = -1.0, at + 1
        value, count = read_digits(data, at, stop)
        if not 0 < count <= 15:
            return 0.0, -1
    at += count
    if at == stop or byte_at(data, at) != point:
        return sign * signed(value), at
    fraction, places = read_digits(data, at + 1, stop)
    if count + places > 15:
        return 0.0, -1
    value = value * POWERS[U64(places)] + fraction
    return sign * signed(value) / EXACT_POWERS[U64(places)], at + 1 + places


@inline
def no_break_space_size(data: Bytes, at: int, stop: int) -> int:
    """The bytes that U+00A0 or U+202F takes at `at`, or 0 if neither is there."""
    if data[at] == 0xC2:
        return 2 if at + 1 < stop and data[at + 1] == 0xA0 else 0
    is_narrow = data[at] == 0xE2 and at + 2 < stop and data[at + 1] == 0x80 and data[at + 2] == 0xAF
    return 3 if is_narrow else 0


@helper
def scan_decimal(
    data: Bytes, at: int, stop: int, point: int, group: int
) -> tuple[bool, np.uint64, int, bool]:
    """Read an unsigned decimal as (valid, its first 19 digits, their power of ten, any more).

    Either `group` or no-break spaces may stand between groups of three digits, but not both.
    """
    digits, exponent, more = U64(0), 0, False
    seen, run, grouped, spaced, in_fraction = 0, 0, False, False, False
    start = at
    while at < stop:
        byte = data[at]
        if ZERO <= byte <= ZERO + 9:
            if digits < POWERS[18]:
                digits = digits * U64(10) + U64(byte - ZERO)
                exponent -= in_fraction
            else:
                more |= byte != ZERO
                exponent += not in_fraction
            seen += 1
            run += not in_fraction
        elif byte == point and not in_fraction:
            in_fraction = True
        elif not in_fraction and (byte == group or no_break_space_size(data, at, stop)):
            fits = run == 3 and spaced == (byte != group) if grouped else 1 <= run <= 3
            if not fits or data[start] == ZERO:
                return False, digits, 0, False
            run, grouped, spaced = 0, True, byte != group
            at += max(no_break_space_size(data, at, stop) - 1, 0)
        else:
            break
        at += 1
    valid = seen > 0 and (run == 3 or not grouped)
    if at < stop and data[at] | 32 == LETTER_E:
        at += 1
        sign = -1 if at < stop and data[at] == MINUS else 1
        at += at < stop and (data[at] == MINUS or data[at] == PLUS)
        valid &= at < stop
        power = 0
        while at < stop and ZERO <= data[at] <= ZERO + 9:
            power = min(power * 10 + data[at] - ZERO, 10**10)
            at += 1
        exponent += sign * power
    return valid and at == stop, digits, exponent, more


@inline
def after_sign(data: Bytes, at: int, stop: int) -> tuple[int, bool]:
    has_sign = at < stop and (data[at] == MINUS or data[at] == PLUS)
    return at + has_sign, has_sign and data[at] == MINUS


@helper
def parse_int(data: Bytes, at: int, stop: int, point: int, group: int) -> tuple[int, int]:
    """Read a whole number in any decimal spelling, such as `+3.0`. Return (value, status)."""
    at, negative = after_sign(data, at, stop)
    valid, digits, exponent, more = scan_decimal(data, at, stop, point, group)
    if not valid:
        return 0, INVALID
    if digits == 0:
        return 0, OK
    limit = INT64_MAX + U64(negative)
    if exponent > 0:
        if exponent > 18 or digits > limit // POWERS[exponent]:
            return 0, TOO_LARGE
        digits *= POWERS[exponent]
    elif more or exponent < -18 or digits % POWERS[-exponent] != 0:
        return 0, FRACTION
    else:
        digits //= POWERS[-exponent]
    if digits > limit:
        return 0, TOO_LARGE
    return -signed(digits) if negative else signed(digits), OK


@inline
def nearest_double(data: Bytes, at: int, stop: int, exponent: int) -> float:
    """Ask the C library, for a number whose first 19 digits have the power of ten `exponent`.

    It is given digits and an exponent only, so that the locale does not matter.
    """
    pointer = stack_kilobyte()
    text = array_at(pointer, 1024, np.uint8)
    size = 0
    while at < stop and data[at] | 32 != LETTER_E:
        if ZERO < data[at] <= ZERO + 9 or (data[at] == ZERO and 0 < size < DECIDING_DIGITS):
            text[min(size, DECIDING_DIGITS)] = data[at]
            size = min(size, DECIDING_DIGITS) + 1
        at += 1
    exponent -= max(size - 19, 0)
    text[size] = LETTER_E
    text[size + 1] = MINUS if exponent < 0 else PLUS
    for place in range(4):
        text[size + 5 - place] = ZERO + abs(exponent) // signed(POWERS[place]) % 10
    text[size + 6] = 0
    return strtod(pointer, 0)


@helper
def parse_float(data: Bytes, at: int, stop: int, point: int, group: int) -> tuple[float, int]:
    """Read a decimal as a double that rounds to the same float32 as Python's `float` does."""
    at, negative = after_sign(data, at, stop)
    valid, digits, exponent, _ = scan_decimal(data, at, stop, point, group)
    if not valid:
        word = lowered_word(data, at, stop)
        if word == INF or word == INFINITY:
            return -np.inf if negative else np.inf, OK
        return np.nan, OK if word == NAN else INVALID
    if digits == 0 or exponent < -100:
        return -0.0 if negative else 0.0, OK
    if exponent > 40:
        return 0.0, TOO_LARGE
    number, rest = np.float64(digits), abs(exponent)
    while rest:
        step = min(rest, 22)
        number = number * EXACT_POWERS[step] if exponent > 0 else number / EXACT_POWERS[step]
        rest -= step
    # The estimate is a few units in the last place off, which matters only next to a tie.
    if np.float32(number * (1 - 2e-15)) != np.float32(number * (1 + 2e-15)):
        number = nearest_double(data, at, stop, exponent)
    if np.isinf(np.float32(number)):
        return 0.0, TOO_LARGE
    return -number if negative else number, OK


@helper
def parse_double(data: Bytes, at: int, stop: int, point: int, group: int) -> tuple[float, int]:
    """Read a decimal as Python's `float` does."""
    start, negative = after_sign(data, at, stop)
    valid, digits, exponent, _ = scan_decimal(data, start, stop, point, group)
    if not valid or digits == 0 or abs(exponent) > 400:
        return parse_float(data, at, stop, point, group)
    if digits < U64(2**53) and abs(exponent) <= 22:
        power = EXACT_POWERS[abs(exponent)]
        number = np.float64(digits) * power if exponent > 0 else np.float64(digits) / power
    else:
        number = nearest_double(data, start, stop, exponent)
    return (0.0, TOO_LARGE) if np.isinf(number) else (-number if negative else number, OK)


@inline
def parse_for(
    floats: np.ndarray, data: Bytes, at: int, stop: int, point: int, group: int
) -> tuple[float, int]:
    """Read a decimal that is to be stored in `floats`, which are float32 or float64."""
    if floats.itemsize == 8:
        return parse_double(data, at, stop, point, group)
    return parse_float(data, at, stop, point, group)
