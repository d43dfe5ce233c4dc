"""A block of JSON Lines as a tree of nodes, each with its tokens from every line."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from recordmill.core.batch import Origin, Passage
from recordmill.core.cells import Cells
from recordmill.core.ledger import Ledger, Reject
from recordmill.core.weights import too_many_values
from recordmill.kernels.jit import kernel
from recordmill.schemas.errors import show
from recordmill.schemas.limits import MAX_COLUMNS, MAX_JSON_DEPTH, MAX_JSON_VALUES
from recordmill.sources.jsonl import kernels
from recordmill.sources.jsonl.kernels import (
    CAUSE,
    COUNT,
    ITEM,
    ITEM_NODE,
    KIND,
    NODE,
    NODE_WIDTH,
    NULL,
    OWNER,
    PARENT,
    PLACE,
)
from recordmill.sources.text.blocks import START, STOP, Block, passage_of, table
from recordmill.sources.text.row_bounds import Syntax, walk_rows

ROOT = 0
FIRST_NODE_ROOM = 1 << 10
# A value takes about 80 bytes on its way into a column.
MOST_TOKENS = 4 << 20


class Tokens(NamedTuple):
    """The values at one node, in order. `owners` index the tokens of the node above."""

    starts: np.ndarray
    stops: np.ndarray
    kinds: np.ndarray
    owners: np.ndarray


@dataclass
class Tree:
    """The lines of `block`: `passage` has the sound ones, and `causes` explains the rest."""

    block: Block
    nodes: np.ndarray
    ordered: np.ndarray
    ends: np.ndarray
    kinds: np.ndarray
    passage: Passage
    broken: Passage
    causes: np.ndarray
    blanks: int
    # What `rows_of` gave for an object's node, remembered for its many fields.
    known_rows: dict[int, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.passage.lines)

    @property
    def data(self) -> np.ndarray:
        return self.block.data

    def lines(self, start: int, stop: int) -> tuple[Origin, Ledger]:
        """These sound lines, and the account of them and of the broken ones up to the next."""
        file, lines, raw = self.passage
        assert isinstance(raw, Cells)
        first = int(self.broken.lines.searchsorted(lines[start])) if start else 0
        last = len(self.broken.lines)
        last = int(self.broken.lines.searchsorted(lines[stop])) if stop < len(self) else last
        ledger = Ledger(
            rows_read=stop - start + last - first,
            rejects=tuple(self.rejects(first, last)),
            skipped=Counter(blank_lines=0 if start else self.blanks),
        )
        cells = Cells(raw.data, raw.starts[start:stop], raw.stops[start:stop])
        return Origin.of(Passage(file, lines[start:stop], cells)), ledger

    def rejects(self, first: int, last: int) -> Iterator[Reject]:
        """Of these among the broken lines."""
        text, causes = self.broken.raw.text, self.causes
        return Origin.of(self.broken).rejects(
            (row, None, explain(text(row), causes[CAUSE, row], causes[PLACE, row]))
            for row in range(first, last)
        )

    def rows_of(self, node: int) -> np.ndarray:
        """The line of each token of a node that is in no list."""
        if node == ROOT:
            return np.arange(len(self))
        parent = int(self.nodes[node, PARENT])
        if parent not in self.known_rows:
            self.known_rows[parent] = self.rows_of(parent)
        return self.known_rows[parent][self.tokens(node).owners]

    def tokens(self, node: int) -> Tokens:
        return Tokens(*self.ordered[:, self.ends[node] - self.nodes[node, COUNT] : self.ends[node]])

    def has(self, node: int, *kinds: int) -> bool:
        """Whether a token of the node is of one of these kinds."""
        return bool(int(self.kinds[node]) & sum(1 << kind for kind in kinds))

    def items(self, node: int) -> int | None:
        """The node of the items of this node's arrays."""
        return int(self.nodes[node, ITEM_NODE]) or None

    @cached_property
    def fields(self) -> dict[int, dict[str, list[int]]]:
        """The nodes under each key of a node's objects: several, if it is escaped in two ways."""
        found: dict[int, dict[str, list[int]]] = defaultdict(dict)
        for node, row in enumerate(self.nodes.tolist()):
            if node != ROOT and row[START] != ITEM and row[COUNT]:
                key = key_of(self.data[row[START] : row[STOP]].tobytes())
                found[row[PARENT]].setdefault(key, []).append(node)
        return found


def key_of(written: bytes) -> str:
    key = written.decode("utf-8", "replace")
    if "\\" not in key:
        return key
    return json.loads(f'"{key}"', strict=False).encode("utf-8", "backslashreplace").decode()


@kernel
def sort_by_node(
    tokens: np.ndarray, cursors: np.ndarray, ordered: np.ndarray, kinds: np.ndarray
) -> None:
    """Write each token to the column of `ordered` at its node's cursor. A null loses its text.

    Each node gets a bit in `kinds` for each kind of token that it has.
    """
    for token in range(len(tokens)):
        node, kind = np.uint64(tokens[token, NODE]), tokens[token, KIND]
        at, start = np.uint64(cursors[node]), tokens[token, START]
        ordered[START, at], ordered[KIND, at] = start, kind
        ordered[STOP, at] = start + (tokens[token, STOP] - start) * (kind != NULL)
        ordered[OWNER, at] = tokens[token, OWNER]
        cursors[node] += 1
        kinds[node] |= 1 << kind


def read_trees(path: str, newline: int, block: Block) -> Iterator[Tree]:
    """One tree, or several if the block is dense with values."""
    while True:
        tree = read_tree(path, newline, block, MOST_TOKENS)
        if block.size and not tree.block.size:
            end = walk_rows(block.data, 0, 1, block.size, True, Syntax(newline).codes, False)
            line = block._replace(size=end, line_ends=1)
            # The lists themselves are tokens too.
            tree = read_tree(path, newline, line, MAX_JSON_VALUES + MAX_COLUMNS)
            if not tree.block.size:
                raise too_many_values(f"{path}, line {block.line}", MAX_JSON_VALUES)
        yield tree
        size, lines = tree.block.size, tree.block.line_ends
        if size == block.size:
            return
        rest = block.data[size:], block.size - size
        block = Block(*rest, block.line + lines, block.line_ends - lines)


def read_tree(path: str, newline: int, block: Block, most_tokens: int) -> Tree:
    """Of the first lines, as many as hold `most_tokens` values."""
    lines = block.line_ends + 1
    # A value and its comma take two bytes or more, and a broken line may open many arrays.
    tokens = table(min(block.size // 2 + MAX_JSON_DEPTH + 2, most_tokens), 5)
    good, bad, stack = table(3, lines), table(5, lines), np.empty(MAX_JSON_DEPTH, np.int64)
    room, count = FIRST_NODE_ROOM, -1
    while count < 0:
        nodes, slots = np.zeros((room, NODE_WIDTH), np.int32), np.zeros(4 * room, np.int32)
        used = np.ones(1, np.int64)
        count, goods, bads, blanks, size = kernels.split_values(
            block.data, block.size, newline, tokens, nodes, slots, used, stack, good, bad
        )
        room *= 16
    nodes = nodes[: used[0]]
    cursors, ordered = np.cumsum(nodes[:, COUNT]) - nodes[:, COUNT], table(4, count)
    kinds = np.zeros(len(nodes), np.int64)
    sort_by_node(tokens[:count], cursors, ordered, kinds)
    sound, broken = passage_of(path, block, good[:, :goods]), passage_of(path, block, bad[:, :bads])
    if size < block.size:
        block = block._replace(size=size, line_ends=goods + bads + blanks)
    return Tree(block, nodes, ordered, cursors, kinds, sound, broken, bad[:, :bads], blanks)


def explain(line: bytes, cause: int, place: int) -> str:
    rest = show(line[place:], 30)
    if cause == kernels.NOT_AN_OBJECT:
        return f"{rest} is not a JSON object. Each line should be one, in braces."
    if cause == kernels.TOO_DEEP:
        return f"the object is nested deeper than the limit of {MAX_JSON_DEPTH} levels."
    if cause == kernels.TRAILING_TEXT:
        return f"{rest} follows the object. Write one object a line, with nothing after it."
    if cause == kernels.REPEATED_KEY:
        key, _ = json.JSONDecoder(strict=False).raw_decode(line[place:].decode("utf-8", "replace"))
        return f"the key {show(key)} occurs twice in one object. Remove one of its values."
    if place >= len(line):
        return "the line ends before its object does. Write each object on one line."
    return f"the line is not valid JSON from byte {place + 1}: {rest}."
