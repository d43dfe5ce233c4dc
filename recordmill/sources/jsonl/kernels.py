"""Kernels that cut JSON Lines into tokens, and unescape strings.

A token is one value: a number keeps its text, so that nothing is rounded before its feature's
type is known. A node is a place in the objects, such as "key b of an item of key a".
pyarrow's reader would fail a whole block for one bad line.
"""

import numpy as np

from recordmill.kernels.hashing import hash_bytes
from recordmill.kernels.jit import helper, inline, kernel
from recordmill.kernels.machine import (
    VECTOR_BYTES,
    Bytes,
    between,
    byte_at,
    cell_at,
    copy16,
    copy_bytes,
    find_either,
    load64,
    matches,
    signed,
    trailing_zeros,
)
from recordmill.kernels.numbers import read_digits
from recordmill.kernels.utf8 import is_ascii, is_utf8
from recordmill.sources.text.blocks import LINE, START, STOP

Array = np.ndarray
U64 = np.uint64  # an unsigned index skips the steps that let one count from the end
# Kinds of token. Those from STRING to BOOL have text, and an empty object is a NULL.
NULL, OBJECT, ARRAY, EMPTY_ARRAY, STRING, NUMBER, BOOL = range(7)
# Columns of a token besides START and STOP. OWNER numbers its container among that node's tokens.
KIND, OWNER, NODE = 2, 3, 4
# Columns of a node besides START and STOP, which bound its key. Items of an array have ITEM there.
# FIRST is the child, and NEXT the sibling after it, that the last object had: the likely ones.
PARENT, COUNT, LAST_OWNER, ITEM_NODE, FIRST, NEXT = range(2, 8)
NODE_WIDTH = 8
ITEM = -1
# Why a line is bad, and where, stand in these rows of its table.
CAUSE, PLACE = 3, 4
SYNTAX, NOT_AN_OBJECT, REPEATED_KEY, TOO_DEEP, TRAILING_TEXT, NO_ROOM, TOO_MANY = range(1, 8)

QUOTE, BACKSLASH, COLON, COMMA, MINUS, PLUS, POINT, ZERO, SPACE = b'"\\:,-+.0 '
OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY, LETTER_E, LETTER_U = b"{}[]eu"
TRUE, FALSE, NULL_WORD, NAN, INFINITY, BYTE_ORDER_MARK = (
    np.uint64(int.from_bytes(word, "little"))
    for word in (b"true", b"false", b"null", b"NaN", b"Infinity", b"\xef\xbb\xbf")
)
UNESCAPED = np.zeros(256, np.uint8)
UNESCAPED[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')


@inline
def after_space(data: Bytes, at: int, stop: int) -> int:
    while byte_at(data, at) <= SPACE and at < stop and (data[at] == SPACE or 9 <= data[at] <= 13):
        at += 1
    return at


@inline
def has_word(data: Bytes, at: int, word: np.uint64, size: int) -> bool:
    return load64(data, at) << np.uint64(64 - 8 * size) == word << np.uint64(64 - 8 * size)


@inline
def hex_at(data: Bytes, at: int) -> int:
    """Four hexadecimal digits, or a negative number."""
    value = 0
    for place in range(at, at + 4):
        digit, letter = data[place] - ZERO, (data[place] | 32) - 97
        value = 16 * value + (
            digit if 0 <= digit < 10 else letter + 10 if 0 <= letter < 6 else -1 << 20
        )
    return value


@inline
def closing_quote(data: Bytes, at: int, stop: int) -> int:
    """From inside a string; -1 if it is not closed or has an unknown escape."""
    while True:
        at = find_either(data, at, stop, QUOTE, BACKSLASH)
        if at < stop and byte_at(data, at) == QUOTE:
            return at
        if at + 1 >= stop:
            return -1
        if not (
            UNESCAPED[data[at + 1]] or (data[at + 1] == LETTER_U and hex_at(data, at + 2) >= 0)
        ):
            return -1
        at += 2


@inline
def short_number(data: Bytes, at: int) -> int:
    """The end of `-?digits(.digits)?` within one vector, or -1 for anything else."""
    first = at + (byte_at(data, at) == MINUS)
    others = ~between(data, first, ZERO, ZERO + 9)
    whole = size = trailing_zeros(others)
    if byte_at(data, first + whole) == POINT:
        size = trailing_zeros(others & others - 1)
    is_padded = (byte_at(data, first) == ZERO) & (whole > 1)
    is_odd = (whole == 0) | (size == whole + 1) | (size >= VECTOR_BYTES) | is_padded
    return -1 if is_odd or byte_at(data, first + size) | 32 == LETTER_E else first + size


@inline
def bare_value(data: Bytes, at: int, stop: int) -> tuple[int, int]:
    """The kind and end of a number or word, or -1 for the end. Python writes NaN and Infinity."""
    if has_word(data, at, NULL_WORD, 4):
        return NULL, at + 4
    end = short_number(data, at)
    if end >= 0 and end <= stop:
        return NUMBER, end
    first = at + (data[at] == MINUS)
    end = first + read_digits(data, first, stop)[1]
    if end == first:
        if has_word(data, at, TRUE, 4) or has_word(data, at, FALSE, 5):
            return BOOL, at + 4 + has_word(data, at, FALSE, 5)
        if has_word(data, at, NAN, 3):
            return NULL, at + 3
        return NUMBER, first + 8 if has_word(data, first, INFINITY, 8) else -1
    if data[first] == ZERO and end > first + 1:
        return NUMBER, -1
    if data[end] == POINT:
        places = read_digits(data, end + 1, stop)[1]
        if places == 0:
            return NUMBER, -1
        end += 1 + places
    if data[end] | 32 == LETTER_E:
        end += 1 + (data[end + 1] == MINUS or data[end + 1] == PLUS)
        places = read_digits(data, end, stop)[1]
        return NUMBER, end + places if places else -1
    return NUMBER, end


@inline
def has_key(data: Bytes, nodes: Array, node: int, at: int, stop: int) -> bool:
    known = signed(nodes[U64(node), START])
    if nodes[U64(node), STOP] - known != stop - at:
        return False
    while at + 8 < stop:
        if load64(data, at) != load64(data, known):
            return False
        at, known = at + 8, known + 8
    return at == stop or has_word(data, at, load64(data, known), stop - at)


@inline
def likely_key_end(data: Bytes, nodes: Array, node: int, at: int, stop: int) -> int:
    """The closing quote of the key that opens at `at`, if that is this node's, and else -1."""
    known = signed(nodes[U64(node), START]) - 1
    end = at + nodes[U64(node), STOP] - known
    if node == 0 or end >= stop:
        return -1
    difference = U64(0)
    while at + 8 <= end:
        difference |= load64(data, at) ^ load64(data, known)
        at, known = at + 8, known + 8
    difference |= (load64(data, at) ^ load64(data, known)) << U64(56 - 8 * (end - at))
    return -1 if difference else end


@inline
def new_node(nodes: Array, used: Array, parent: int, at: int, stop: int) -> int:
    """0, the root, if the table is full."""
    node = used[0]
    if node == len(nodes):
        return 0
    nodes[node, START], nodes[node, STOP], nodes[node, PARENT] = at, stop, parent
    used[0] += 1
    return node


@inline
def node_of_key(
    data: Bytes, at: int, stop: int, parent: int, nodes: Array, slots: Array, used: Array
) -> int:
    slot = np.int64(hash_bytes(data, at, stop, parent) & np.uint64(len(slots) - 1))
    while slots[slot]:
        node = slots[slot]
        if nodes[node, PARENT] == parent and has_key(data, nodes, node, at, stop):
            return node
        slot = (slot + 1) & (len(slots) - 1)
    slots[slot] = new_node(nodes, used, parent, at, stop)
    return slots[slot]


@helper
def read_object(
    data: Bytes,
    at: int,
    stop: int,
    tokens: Array,
    count: int,
    nodes: Array,
    slots: Array,
    used: Array,
    stack: Array,
) -> tuple[int, int, int]:
    """Add the tokens of one line. Return their new count, 0 or what is wrong, and where."""
    # `holder` is the token of the innermost open container, and `parent` its node.
    depth = node = owner = holder = parent = opened = 0
    in_object = True
    while True:
        if at >= stop:
            return count, SYNTAX, stop
        start, end, byte = at, at + 1, byte_at(data, at)
        if byte == QUOTE:
            kind, start = STRING, at + 1
            end = closing_quote(data, start, stop)
        elif byte | 32 == OPEN_OBJECT:
            kind = OBJECT if byte == OPEN_OBJECT else ARRAY
        else:
            kind, end = bare_value(data, at, stop)
        if end < 0:
            return count, SYNTAX, at
        if count == len(tokens):
            return count, TOO_MANY, at
        token = U64(count)
        tokens[token, START], tokens[token, STOP], tokens[token, KIND] = start, end, kind
        tokens[token, OWNER], tokens[token, NODE] = owner, node
        nodes[U64(node), COUNT] += 1
        count += 1
        at = end + (kind == STRING)
        is_first = byte | 32 == OPEN_OBJECT
        if is_first or at == stop or byte_at(data, at) != COMMA:
            at = after_space(data, at, stop)
            if is_first:
                if depth == len(stack):
                    return count, TOO_DEEP, start
                stack[depth] = count - 1
                depth += 1
            # Close what ends here, and step to the next value of what stays open.
            while True:
                holder = stack[U64(depth - 1)]
                parent, opened = signed(tokens[holder, NODE]), signed(tokens[holder, STOP])
                in_object = tokens[holder, KIND] == OBJECT
                if at == stop or byte_at(data, at) != (CLOSE_OBJECT if in_object else CLOSE_ARRAY):
                    break
                if is_first:
                    tokens[holder, KIND] = NULL if in_object else EMPTY_ARRAY
                at, depth, is_first = after_space(data, at + 1, stop), depth - 1, False
                node = parent
                if depth == 0:
                    return count, 0 if at == stop else TRAILING_TEXT, at
            if not is_first and (at == stop or byte_at(data, at) != COMMA):
                return count, SYNTAX, at
            owner = nodes[U64(parent), COUNT] - 1
        at = after_space(data, at + (not is_first), stop)
        if in_object:
            before, link = U64(node), U64(FIRST if is_first else NEXT)
            node = signed(nodes[before, link])
            end = likely_key_end(data, nodes, node, at, stop)
            if end < 0:
                end = closing_quote(data, at + 1, stop) if at < stop and data[at] == QUOTE else -1
                if end < 0:
                    return count, SYNTAX, at
                node = node_of_key(data, at + 1, end, parent, nodes, slots, used)
                nodes[before, link] = node
            if node and nodes[U64(node), LAST_OWNER] == opened:
                return count, REPEATED_KEY, at
            nodes[U64(node), LAST_OWNER] = opened
            at = after_space(data, end + 1, stop)
            if at == stop or byte_at(data, at) != COLON:
                return count, SYNTAX, at
            at = after_space(data, at + 1, stop)
        else:
            if nodes[U64(parent), ITEM_NODE] == 0:
                nodes[parent, ITEM_NODE] = new_node(nodes, used, parent, ITEM, ITEM)
            node = signed(nodes[U64(parent), ITEM_NODE])
        if node == 0:
            return count, NO_ROOM, at


@kernel
def split_values(
    data: Bytes,
    size: int,
    newline: int,
    tokens: Array,
    nodes: Array,
    slots: Array,
    used: Array,
    stack: Array,
    good: Array,
    bad: Array,
) -> tuple[int, int, int, int, int]:
    """Read as many lines as `tokens` has room for. Return the numbers of tokens (-1 if `nodes` is
    too small), of good, bad and blank lines, and of bytes.

    `nodes` and `slots` start as zeros, and `used[0]`, the number of nodes, as 1.
    """
    at = line = count = goods = bads = blanks = 0
    while at < size:
        stop = end = find_either(data, at, size, newline, newline)
        # Files joined with `cat` keep their byte order marks.
        start = after_space(data, at + 3 * has_word(data, at, BYTE_ORDER_MARK, 3), stop)
        while end > start and after_space(data, end - 1, end) == end:
            end -= 1
        added, cause, place = count, NOT_AN_OBJECT, start
        if start < end and data[start] == OPEN_OBJECT:
            added, cause, place = read_object(
                data, start, end, tokens, np.int64(count), nodes, slots, used, stack
            )
        if start >= end:
            blanks += 1
        elif cause == NO_ROOM:
            return -1, 0, 0, 0, 0
        elif cause:
            for token in range(count, added):
                nodes[tokens[token, NODE], COUNT] -= 1
            if cause == TOO_MANY:
                break
            bad[START, bads], bad[STOP, bads], bad[LINE, bads] = start, end, line
            bad[CAUSE, bads], bad[PLACE, bads] = cause, place - start
            bads += 1
        else:
            good[START, goods], good[STOP, goods], good[LINE, goods] = start, end, line
            count, goods = added, goods + 1
        at, line = stop + 1, line + 1
    return count, goods, bads, blanks, min(at, size)


@inline
def write_utf8(text: Bytes, size: int, code: int) -> int:
    following = 0 if code < 0x80 else 1 if code < 0x800 else 2 if code < 0x10000 else 3
    text[size] = code >> 6 * following | (0xFF80 >> following & 0xFF if following else 0)
    for place in range(1, following + 1):
        text[size + place] = 0x80 | code >> 6 * (following - place) & 0x3F
    return size + 1 + following


@kernel
def unescape(
    data: Bytes, starts: Array, stops: Array, text: Bytes, offsets: Array, is_valid: Array
) -> None:
    """Copy checked tokens end to end into `text`, which has padding, and say which are UTF-8."""
    offsets[0] = size = 0
    for row in range(len(starts)):
        at, stop = cell_at(data, starts, stops, row)
        odd = between(data, at, 128, 255) | matches(data, at, BACKSLASH) | 1 << VECTOR_BYTES
        if stop - at <= trailing_zeros(odd):  # short and plain, so it is copied with what follows
            copy16(text, size, data, at)
            copy16(text, size + 16, data, at + 16)
            offsets[row + 1] = size = size + stop - at
            is_valid[row] = True
            continue
        while True:
            escape = find_either(data, at, stop, BACKSLASH, BACKSLASH)
            size = copy_bytes(text, size, data, at, escape)
            if escape == stop:
                break
            code, at = np.int64(UNESCAPED[data[escape + 1]]), escape + 2
            if data[escape + 1] == LETTER_U:
                code, at = hex_at(data, at), at + 4
                is_pair = code >> 10 == 0x36 and data[at] == BACKSLASH and data[at + 1] == LETTER_U
                if is_pair and hex_at(data, at + 2) >> 10 == 0x37:
                    code = 0x10000 + ((code & 0x3FF) << 10 | hex_at(data, at + 2) & 0x3FF)
                    at += 6
            size = write_utf8(text, size, code)
        offsets[row + 1] = size
        is_valid[row] = is_ascii(text, offsets[row], size) or is_utf8(text, offsets[row], size)
