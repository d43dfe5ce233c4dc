"""Compiled passes over series: the values of a column, or the lengths of its lists or texts.

Every series is first turned into int64 keys. Numbers keep their order as keys; a text's key is
its hash. Few distinct keys are counted one by one. Many are sampled, and fed to a HyperLogLog.
"""

from typing import Any

import numpy as np

from recordmill.kernels.hashing import GOLDEN, U64, mix
from recordmill.kernels.jit import helper, inline, kernel
from recordmill.kernels.machine import (
    array_at,
    leading_zeros,
    load64,
    prefetch,
    signed,
    stack_kilobyte,
    total,
)

INTEGERS, FLOATS, LENGTHS, TEXTS = range(4)
REGISTER_BITS = 12
REGISTERS = 1 << REGISTER_BITS
RUN_BITS = 16 - REGISTER_BITS  # of a mark, which is a register's number and a run of zeros
SLOT_BITS = 14
SLOTS = 1 << SLOT_BITS
# Consecutive ids get slots close together, which keeps them in the processor's cache. The long
# step after a collision keeps one run of ids from crowding another.
SLOT_FACTOR, SLOT_STEP = GOLDEN >> U64(SLOT_BITS - 1) | U64(1), U64(6257)
LANES = 256
FEW_KEYS, BLOCK_KEYS = 8, 1024
TEXT_BYTES = 128  # what is kept of a text, to show it
INFINITY_BITS = 0x7F800000

# Where a series lies in Arrow's memory. `data` holds numbers or offsets, and `text` the bytes.
# Values that rows share have `uses`: how many times each one counts.
SERIES = np.dtype(
    [(name, "<i8") for name in ("kind", "start", "length", "validity", "uses", "data")]
    + [(name, "<i8") for name in ("text", "text_size")]
)
# `low`, `high` and `anchor` are keys. `first_moment` and `second_moment` are taken about the
# anchor, which keeps the deviation of large, close values. `drawn` is the size of the sample.
FIGURES = np.dtype(
    [(name, "<i8") for name in ("count", "nans", "infinities", "zeros", "low", "high", "anchor")]
    + [(name, "<f8") for name in ("first_moment", "second_moment")]
    + [(name, "<i8") for name in ("drawn", "entries", "text_size")]
)


@inline
def float_of(key: int) -> float:
    bits = np.uint32(abs(key) | ((key >> 63) & 0x80000000))
    return np.float64(bits.view(np.float32))


@inline
def hash_text(text: np.ndarray, at: int, stop: int) -> np.int64:
    """One multiplication a word. Partitions store these keys, so their values must never change."""
    state = U64(stop - at) * GOLDEN
    while at + 8 <= stop:
        state = (state ^ load64(text, at)) * GOLDEN
        state ^= state >> U64(29)
        at += 8
    tail = U64(0)
    if at + 8 <= len(text):
        tail = load64(text, at) & ((U64(1) << U64(8 * (stop - at))) - U64(1))
    else:
        for rest in range(at, stop):
            tail |= U64(text[rest]) << U64(8 * (rest - at))
    return np.int64(mix(state ^ tail))


@kernel
def key_of_text(text: np.ndarray) -> np.int64:
    return hash_text(text, 0, len(text))


@helper
def gather_keys(series: Any, figures: Any, keys: np.ndarray, rows: np.ndarray) -> int:
    """Write the key of each present, finite value, and for texts its row. Returns how many."""
    length = series.length
    words = array_at(series.data + 8 * series.start, length + (series.kind != INTEGERS), np.int64)
    largest = 0
    if series.kind == FLOATS:
        bits = array_at(series.data + 4 * series.start, length, np.int32)
        for at in range(length):
            size = bits[at] & 0x7FFFFFFF
            keys[at], largest = -size if bits[at] < 0 else size, max(largest, size)
    elif series.kind == TEXTS:
        text = array_at(series.text, series.text_size, np.uint8)
        for at in range(length):
            keys[at], rows[at] = hash_text(text, words[at], words[at + 1]), at
    elif series.kind == LENGTHS:
        for at in range(length):
            keys[at] = words[at + 1] - words[at]
    source = words if series.kind == INTEGERS else keys
    if series.uses:
        return keep_used(series, figures, source, keys, rows)
    if series.validity:
        validity = array_at(series.validity, (series.start + length + 7) >> 3, np.uint8)
        count = U64(0)
        for at in range(length):
            keys[count], rows[count], bit = source[at], at, U64(series.start + at)
            count += U64((validity[bit >> U64(3)] >> (bit & U64(7))) & U64(1))
        length = np.int64(count)
    return drop_non_finite(keys[:length], figures) if largest >= INFINITY_BITS else length


@inline
def keep_used(
    series: Any, figures: Any, source: np.ndarray, keys: np.ndarray, rows: np.ndarray
) -> int:
    """Keep the finite keys that some row holds. Their uses are moved up with them."""
    uses, count = array_at(series.uses, series.length, np.int64), U64(0)
    for at in range(series.length):
        key, times = source[at], uses[at]
        if series.kind == FLOATS and abs(key) >= INFINITY_BITS:
            figures.infinities += times * (abs(key) == INFINITY_BITS)
            figures.nans += times * (abs(key) > INFINITY_BITS)
        elif times:
            keys[count], rows[count], uses[count] = key, at, times
            count += U64(1)
    return signed(count)


@inline
def drop_non_finite(keys: np.ndarray, figures: Any) -> int:
    count = 0
    for at in range(len(keys)):
        keys[count], size = keys[at], abs(keys[at])
        count += size < INFINITY_BITS
        figures.infinities += size == INFINITY_BITS
        figures.nans += size > INFINITY_BITS
    return count


@helper
def measure(
    keys: np.ndarray, counts: np.ndarray, is_float: bool, lanes: np.ndarray, figures: Any
) -> None:
    """The exact figures of numbers. Each key stands once, unless there are `counts`.

    The sums run in `lanes`: that compiles to vector code, yet adds in one order on any processor.
    """
    anchor = low = high = keys[0]
    zeros = 0
    for at in range(len(keys)):
        low, high = min(low, keys[at]), max(high, keys[at])
        zeros += keys[at] == 0
    figures.low, figures.high, figures.anchor, figures.zeros = low, high, anchor, zeros
    distances, first, second = lanes[0], lanes[1], lanes[2]
    for start in range(0, len(keys), LANES):
        block = keys[start : start + LANES]
        if is_float:
            for lane in range(len(block)):
                distances[lane] = float_of(block[lane]) - float_of(anchor)
        elif (U64(high) - U64(low)) >> U64(63):  # a difference would overflow
            for lane in range(len(block)):
                distances[lane] = float(block[lane]) - float(anchor)
        else:
            for lane in range(len(block)):
                distances[lane] = block[lane] - anchor
        if len(counts):
            for lane in range(len(block)):
                times = counts[start + lane]
                figures.zeros += (times - 1) * (block[lane] == 0)
                first[lane] += times * distances[lane]
                second[lane] += times * distances[lane] * distances[lane]
        else:
            for lane in range(len(block)):
                first[lane] += distances[lane]
                second[lane] += distances[lane] * distances[lane]
    for lane in range(LANES):
        figures.first_moment += first[lane]
        figures.second_moment += second[lane]
        first[lane] = second[lane] = 0


@inline
def count_known_keys(keys: np.ndarray, table: np.ndarray, slots: np.ndarray) -> bool:
    """Count the keys if these slots hold them all. A few are quickest in a vector pass each."""
    times = array_at(stack_kilobyte(), len(slots), np.int64)
    left = len(keys)
    for entry in range(len(slots)):
        key, equal = table[slots[entry], 0], 0
        for at in range(len(keys)):
            equal += keys[at] == key
        times[entry], left = equal, left - equal
    for entry in range(0 if left else len(slots)):
        table[slots[entry], 1] += times[entry]
    return left == 0


@helper
def count_keys(
    keys: np.ndarray, uses: np.ndarray, table: np.ndarray, found: np.ndarray, counts: np.ndarray
) -> int:
    """Count each key: once, unless there are `uses`. Returns how many differ, or -1 if too many.

    Writes where each first stands in `found`. `table` has a key and a count for each slot, and
    is left clear.
    """
    distinct = 0
    for start in range(0, len(keys), BLOCK_KEYS):
        block = keys[start : start + BLOCK_KEYS]
        if distinct > len(found):
            break
        are_few = distinct <= FEW_KEYS and not len(uses)
        if are_few and count_known_keys(block, table, counts[:distinct]):
            continue
        for at in range(len(block)):
            key = block[at]
            prefetch(block, at + LANES)
            slot = (U64(key) * SLOT_FACTOR) >> U64(64 - SLOT_BITS)
            while table[slot, 0] != key and table[slot, 1]:
                slot = (slot + SLOT_STEP) & U64(SLOTS - 1)
            if not table[slot, 1]:
                if distinct == len(found):
                    distinct += 1
                    break
                table[slot, 0], found[distinct], counts[distinct] = key, start + at, slot
                distinct += 1
            table[slot, 1] += uses[U64(start + at)] if len(uses) else 1
    for entry in range(min(distinct, len(found))):
        used = counts[entry]
        counts[entry], table[used, 1] = table[used, 1], 0
    return distinct if distinct <= len(found) else -1


@inline
def register_and_run(key: int) -> tuple[np.uint64, int]:
    hashed = mix(key)
    return hashed >> U64(64 - REGISTER_BITS), leading_zeros(hashed << U64(REGISTER_BITS)) + 1


@kernel
def add_to_registers(keys: np.ndarray, registers: np.ndarray) -> None:
    """Update a HyperLogLog: each register keeps the longest run of zeros among its hashes."""
    for at in range(len(keys)):
        register, run = register_and_run(keys[at])
        registers[register] = max(registers[register], run)


@inline
def add_close_keys(keys: np.ndarray, low: int, seen: np.ndarray, registers: np.ndarray) -> None:
    """Hash each key once, however often it stands. `seen` spans them all, and is left clear."""
    for at in range(len(seen)):
        seen[at] = 0
    for at in range(len(keys)):
        seen[U64(keys[at] - low)] = 1
    for at in range(len(seen)):
        register, run = register_and_run(low + at)
        registers[register], seen[at] = max(registers[register], run * seen[at]), 0


@inline
def add_changes(keys: np.ndarray, registers: np.ndarray) -> None:
    """Hash only the keys that differ from the one before, as the ones of sparse rows do not."""
    changes = array_at(stack_kilobyte(), 128, np.int64)
    for start in range(0, len(keys), len(changes)):
        block, count = keys[start : start + len(changes)], U64(0)
        before = ~block[0]
        for at in range(len(block)):
            changes[count] = key = block[at]
            count, before = count + U64(key != before), key
        add_to_registers(changes[:count], registers)


@helper
def write_sketch(keys: np.ndarray, figures: Any, table: np.ndarray, sketch: np.ndarray) -> int:
    """Write a uint16 mark for each key, or else the registers. Returns the number of bytes.

    Marks are for the short series of a wide table, where registers would outweigh the values.
    `table` is that of `count_keys`, lent as room.
    """
    if 2 * len(keys) < REGISTERS:
        marks, longest = array_at(sketch.ctypes.data, len(keys), np.uint16), 0
        for at in range(len(keys)):
            register, run = register_and_run(keys[at])
            marks[at], longest = register << U64(RUN_BITS) | U64(run), max(longest, signed(run))
        if longest < 1 << RUN_BITS:
            return 2 * len(keys)
    for register in range(REGISTERS):
        sketch[register] = 0
    span = U64(figures.high) - U64(figures.low)
    if span < U64(min(8 * table.size, len(keys) // 2)):
        seen = array_at(table.ctypes.data, signed(span) + 1, np.uint8)
        add_close_keys(keys, figures.low, seen, sketch)
    else:
        add_changes(keys, sketch)
    return REGISTERS


@kernel
def add_sketch(sketch: np.ndarray, registers: np.ndarray) -> None:
    """Update a HyperLogLog with what `write_sketch` wrote."""
    if len(sketch) == REGISTERS:
        for at in range(REGISTERS):
            registers[at] = max(registers[at], sketch[at])
        return
    for mark in array_at(sketch.ctypes.data, len(sketch) // 2, np.uint16):
        register, run = mark >> RUN_BITS, mark & ((1 << RUN_BITS) - 1)
        registers[register] = max(registers[register], run)


@helper
def draw_places(seed: int, uses: np.ndarray, count: int, places: np.ndarray) -> None:
    """Sample `count` values: one from each stretch of equal length, so that no period is hit."""
    place = passed = 0
    for draw in range(len(places)):
        within = np.int64(mix(seed + draw) >> U64(1)) % count
        at = (draw * count + within) // len(places)
        while len(uses) and passed + uses[place] <= at:
            passed, place = passed + uses[place], place + 1
        places[draw] = place if len(uses) else at


@helper
def copy_texts(series: Any, rows: np.ndarray, found: np.ndarray, texts: np.ndarray) -> int:
    """Write a byte of length for each entry, then their starts. A longer text keeps a byte more."""
    offsets = array_at(series.data + 8 * series.start, series.length + 1, np.int64)
    text = array_at(series.text, series.text_size, np.uint8)
    size = len(found)
    for entry in range(len(found)):
        row = rows[found[entry]]
        texts[entry] = min(offsets[row + 1] - offsets[row], TEXT_BYTES + 1)
        for at in range(offsets[row], offsets[row] + texts[entry]):
            texts[size] = text[at]
            size += 1
    return size


@kernel
def summarize_series(
    all_series: np.ndarray,
    seed: int,
    draws: int,
    scratch_keys: np.ndarray,
    rows: np.ndarray,
    lanes: np.ndarray,
    table: np.ndarray,
    found: np.ndarray,
    all_figures: np.ndarray,
    entry_keys: np.ndarray,
    entry_counts: np.ndarray,
    sketch_sizes: np.ndarray,
    sketches: np.ndarray,
    texts: np.ndarray,
) -> None:
    """Fill in the figures of each series, and append its entries, sketch and texts.

    A series gets at most len(found) entries, and a sketch only if those are a sample of `draws`.
    """
    entries = sketch_size = text_size = 0
    for number in range(len(all_series)):
        series, figures = all_series[number], all_figures[number]
        if not series.length:
            continue
        if series.kind == INTEGERS and not series.validity and not series.uses:
            keys = array_at(series.data + 8 * series.start, series.length, np.int64)
        else:
            keys = scratch_keys[: gather_keys(series, figures, scratch_keys, rows)]
        uses = array_at(series.uses, len(keys) if series.uses else 0, np.int64)
        figures.count = figures.drawn = total(uses) if series.uses else len(keys)
        counts = entry_counts[entries:]
        distinct = count_keys(keys, uses, table, found, counts)
        is_sampled = distinct < 0
        if is_sampled:
            measure(keys, uses, series.kind == FLOATS, lanes, figures)
            sketch_sizes[number] = write_sketch(keys, figures, table, sketches[sketch_size:])
            sketch_size += sketch_sizes[number]
            figures.drawn = draws
            draw_places(seed, uses, figures.count, found[:draws])
            for draw in range(draws):
                entry_keys[entries + draw], found[draw] = keys[found[draw]], rows[found[draw]]
            for draw in range(draws):
                rows[draw] = found[draw]
            keys = entry_keys[entries : entries + draws]
            distinct = count_keys(keys, uses[:0], table, found, counts)
        for entry in range(distinct):
            entry_keys[entries + entry] = keys[found[entry]]
        if distinct and not is_sampled:
            keys = entry_keys[entries : entries + distinct]
            measure(keys, counts[:distinct], series.kind == FLOATS, lanes, figures)
        if series.kind == TEXTS:
            figures.text_size = copy_texts(series, rows, found[:distinct], texts[text_size:])
        figures.entries = distinct
        entries += distinct
        text_size += figures.text_size
