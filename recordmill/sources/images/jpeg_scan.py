"""Following the Huffman codes of a plain baseline JPEG to its end, without making pixels.

This can only vouch for a file. Whatever is unusual or wrong is left to the decoder to judge.
"""

import struct

import numpy as np

from recordmill.core.ragged import scratch
from recordmill.kernels.jit import helper, inline, kernel
from recordmill.kernels.machine import (
    Bytes,
    byte_at,
    copy_bytes,
    find_either,
    load64_big,
    signed,
    total,
)

Array = np.ndarray
U64 = np.uint64
BASELINE, HUFFMAN, RESTART, END, SCAN, INTERVAL = 0xC0, 0xC4, 0xD0, 0xD9, 0xDA, 0xDD
QUANTIZERS, COMMENT = 0xDB, 0xFE
TABLES, AC = 8, 4  # four for a block's first coefficient, and then four for its other 63
PEEK_BITS = 11
PEEKS = 1 << PEEK_BITS
# A step is `bits | covered << 8`: the bits of a code and its value, and the coefficients that it
# covers. A leap is the sum of the steps whose codes lie within one peek.
END_OF_BLOCK, BAD_STEP = 1024 << 8, 64 << 8
# A table's lookup has the step for each peek, the length of its code, and then the leaps.
LENGTHS, LEAPS, LOOKUP_BYTES = PEEKS, 2 * PEEKS, TABLES * 4 * PEEKS * 4
SPARE_BYTES = 256  # a block can run this far past the end before that is seen


def first_tile(content: bytes) -> bytes | None:
    """If every code is sound, the file cut down to its first few pixels, with its own headers."""
    room = scratch(LOOKUP_BYTES + len(content) + SPARE_BYTES, np.uint8)
    lookups, codes = room[:LOOKUP_BYTES].view(np.uint32).reshape(TABLES, -1), room[LOOKUP_BYTES:]
    places = np.zeros(TABLES, np.int64)
    frame, start, size = walk_file(np.frombuffer(content, np.uint8), places, lookups, codes)
    if not size:
        return None
    sampling = content[frame + 7] if content[frame + 5] > 1 else 0x11
    sides = struct.pack(">HH", 8 * (sampling & 15), 8 * (sampling >> 4))
    tile = codes[:size].tobytes().replace(b"\xff", b"\xff\0")
    return b"".join([content[: frame + 1], sides, content[frame + 5 : start], tile, b"\xff\xd9"])


@inline
def number_at(data: Bytes, at: int) -> int:
    return signed(data[at]) << 8 | signed(data[at + 1])


@helper
def place_tables(data: Bytes, at: int, stop: int, places: Array) -> bool:
    """Each table is its class and number, 16 counts of codes by length, and their symbols."""
    while at + 17 <= stop and not data[at] & 0xEC:
        places[AC * (data[at] >> 4) + (data[at] & 3)] = at + 1
        at += 17 + total(data[at + 1 : at + 17])
    return at == stop


@helper
def walk_headers(data: Bytes, places: Array) -> tuple[int, int, int]:
    """Where the frame's and the scan's headers are, or 0, and the tiles between restarts."""
    at, frame, interval = 2, 0, 0
    while at + 4 <= len(data) and data[at] == 0xFF:
        marker, start, at = data[at + 1], at + 4, at + 2 + number_at(data, at + 2)
        if not start <= at <= len(data):
            break
        if marker == BASELINE and not frame and at - start in (9, 15):
            frame = start
            if at - start != 6 + 3 * data[frame + 5]:
                break
        elif marker == SCAN and frame and at - start == 4 + 2 * data[frame + 5]:
            return frame, start, interval
        elif marker == INTERVAL and at - start == 2:
            interval = number_at(data, start)
        elif marker == HUFFMAN:
            if not place_tables(data, start, at, places):
                break
        elif marker >> 4 != 0xE and marker != QUANTIZERS and marker != COMMENT:
            break
    return 0, 0, 0


@inline
def step_of(symbol: int, length: int, is_ac: bool) -> int:
    run, size = symbol >> 4, symbol & 15
    if not is_ac:
        return (length + size) | 1 << 8 if symbol <= 11 else BAD_STEP
    if symbol == 0:
        return length | END_OF_BLOCK
    return (length + size) | (run + 1) << 8 if 0 < size <= 10 or symbol == 0xF0 else BAD_STEP


@helper
def fill_steps(data: Bytes, place: int, is_ac: bool, lookup: Array) -> bool:
    """A peek whose code is longer than it gets the step 0."""
    symbol, filled = place + 16, 0
    for length in range(1, PEEK_BITS + 1):
        peeks = PEEKS >> length
        for _ in range(data[place + length - 1]):
            if filled + peeks > PEEKS:
                return False
            lookup[filled : filled + peeks] = step_of(signed(data[symbol]), length, is_ac)
            lookup[LENGTHS + filled : LENGTHS + filled + peeks] = length
            symbol, filled = symbol + 1, filled + peeks
    lookup[filled:PEEKS] = 0
    return True


@helper
def fill_leaps(lookup: Array) -> None:
    """leaps[1 << width | peek] for peeks of each width, since a leap ends in a narrower one."""
    leaps = lookup[LEAPS:]
    for width in range(1, PEEK_BITS + 1):
        for peek in range(1 << width):
            widened = peek << (PEEK_BITS - width)
            leap = signed(lookup[U64(widened)])
            rest = width - (leap & 63)
            if leap == 0 or leap == BAD_STEP or lookup[U64(LENGTHS + widened)] > width:
                leap = BAD_STEP if width == PEEK_BITS else 0
            elif rest > 0 and leap < END_OF_BLOCK:
                leap += leaps[U64(1 << rest | peek & ((1 << rest) - 1))]
            leaps[U64(1 << width | peek)] = leap


@helper
def long_step(data: Bytes, place: int, is_ac: bool, word: np.uint64) -> int:
    first, symbol = 0, place + 16
    for length in range(1, 17):
        count, code = signed(data[place + length - 1]), signed(word >> U64(64 - length))
        if code < first + count:
            return step_of(signed(data[symbol + code - first]), length, is_ac)
        first, symbol = (first + count) << 1, symbol + count
    return BAD_STEP


@inline
def bits_at(codes: Bytes, bit: int) -> np.uint64:
    """At least 57 bits, the first of them highest."""
    return load64_big(codes, bit >> 3) << U64(bit & 7)


@inline
def walk_block(
    data: Bytes, places: Array, lookups: Array, dc: int, ac: int, codes: Bytes, bit: int
) -> int:
    """The bit after the 64 coefficients that start at `bit`, or -1."""
    word, unseen = bits_at(codes, bit), U64(64 - PEEK_BITS)
    step = signed(lookups[dc, word >> unseen]) or long_step(data, places[dc], False, word)
    if step == BAD_STEP:
        return -1
    word, bit, covered = word << U64(step & 63), bit + (step & 63), 1
    steps, leaps = lookups[ac], lookups[ac][LEAPS + PEEKS :]
    while covered < 64:
        step = signed(leaps[word >> unseen])
        if covered + (step >> 8 & 1023) > 63:  # it may reach into the next block
            step = signed(steps[word >> unseen]) or long_step(data, places[ac], True, word)
        # Loading from the old place lets the load overlap the lookup.
        word = bits_at(codes, bit) << U64(step & 63)
        bit, covered = bit + (step & 63), covered + (step >> 8)
    return bit if covered == 64 or step >= END_OF_BLOCK else -1


@helper
def unstuff(data: Bytes, at: int, codes: Bytes, size: int) -> tuple[int, int]:
    """Append codes up to the next marker, less the 00 after each FF. Returns both new places."""
    while True:
        stop = find_either(data, at, len(data), 0xFF, 0xFF)
        if stop + 1 >= len(data) or byte_at(data, stop + 1):
            return stop, copy_bytes(codes, size, data, at, stop)
        at, size = stop + 2, copy_bytes(codes, size, data, at, stop + 1)


@helper
def is_plain_scan(data: Bytes, frame: int, scan: int, places: Array, lookups: Array) -> bool:
    """Whether one scan holds all the components, with the usual sampling. Fills `lookups`."""
    components, filled = signed(data[frame + 5]), 0
    height, width = number_at(data, frame + 1), number_at(data, frame + 3)
    if data[scan] != components or not (0 < height <= 65500 and 0 < width <= 65500):
        return False
    for number in range(components):
        name, sampling = data[frame + 6 + 3 * number], data[frame + 7 + 3 * number]
        is_usual = sampling == 0x11 or (number == 0 and sampling in (0x12, 0x21, 0x22))
        tables = signed(data[scan + 2 + 2 * number])
        is_in_turn = name == data[scan + 1 + 2 * number] == data[frame + 6] + number
        if not is_usual or not is_in_turn or tables & 0xCC:
            return False
        for table in (tables >> 4, AC + (tables & 3)):
            if filled >> table & 1:
                continue
            filled |= 1 << table
            place, lookup = places[table], lookups[table]
            if not place or not fill_steps(data, place, table >= AC, lookup):
                return False
            if table >= AC:
                fill_leaps(lookup)
    return True


@kernel
def walk_file(data: Bytes, places: Array, lookups: Array, codes: Bytes) -> tuple[int, int, int]:
    """The places of the frame's header and of the codes, and the first tile's bytes in `codes`.

    A tile is the blocks of all components for one patch of pixels. All are 0 if in any doubt.
    """
    frame, scan, interval = walk_headers(data, places)
    if not frame or not is_plain_scan(data, frame, scan, places, lookups):
        return 0, 0, 0
    components = signed(data[frame + 5])
    sampling = signed(data[frame + 7]) if components > 1 else 0x11
    across, down = sampling >> 4, sampling & 15
    left = -(-number_at(data, frame + 1) // (8 * down))
    left *= -(-number_at(data, frame + 3) // (8 * across))
    at = start = scan + 4 + 2 * components
    size = first_size = restarts = 0
    while left:
        bit, tiles = 8 * size, min(left, interval or left)
        at, size = unstuff(data, at, codes, size)
        for _ in range(tiles):
            for block in range(1 - across * down, components):
                tables = signed(byte_at(data, scan + 2 + 2 * max(block, 0)))
                bit = walk_block(data, places, lookups, tables >> 4, AC + (tables & 3), codes, bit)
                if not 0 <= bit <= 8 * size:
                    return 0, 0, 0
            first_size = first_size or (bit + 7) >> 3
        left -= tiles
        marker = RESTART + restarts % 8 if left else END
        if (bit + 7) >> 3 != size or at + 1 >= len(data) or data[at + 1] != marker:
            return 0, 0, 0
        at, restarts = at + 2, restarts + 1
    return frame, start, first_size
