"""A block of JSON Lines as a tree of nodes, each with its tokens from every line."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from recordmill.core.batch import Origin, Passage
from recordmill.core.ledger import Ledger
from recordmill.kernels.jit import kernel
from recordmill.schemas.errors import show
from recordmill.schemas.limits import MAX_JSON_DEPTH
from recordmill.sources.jsonl import kernels
from recordmill.sources.jsonl.kernels import CAUSE, COUNT, ITEM, ITEM_NODE, NODE, PARENT, PLACE
from recordmill.sources.text.blocks import START, STOP, Block, passage_of, table

ROOT = 0
FIRST_NODE_ROOM = 1 << 10


class Tokens(NamedTuple):
    """The values at one node, in order. `owners` index the tokens of the node above."""

    starts: np.ndarray
    stops: np.ndarray
    kinds: np.ndarray
    owners: np.ndarray


@dataclass
class Tree:
    data: np.ndarray
    nodes: np.ndarray
    ordered: np.ndarray
    ends: np.ndarray
    passage: Passage
    ledger: Ledger

    def __len__(self) -> int:
        return len(self.passage.lines)

    def tokens(self, node: int) -> Tokens:
        return Tokens(*self.ordered[:, self.ends[node] - self.nodes[node, COUNT] : self.ends[node]])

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
def sort_by_node(tokens: np.ndarray, cursors: np.ndarray, ordered: np.ndarray) -> None:
    """Write each token to the column of `ordered` at its node's cursor."""
    for token in range(len(tokens)):
        node = tokens[token, NODE]
        for part in range(NODE):
            ordered[part, cursors[node]] = tokens[token, part]
        cursors[node] += 1


def read_tree(path: str, newline: int, block: Block) -> Tree:
    lines = block.line_ends + 1
    # A value and its comma take two bytes or more, and a broken line may open many arrays.
    tokens = table(block.size // 2 + MAX_JSON_DEPTH + 2, 5)
    good, bad, stack = table(3, lines), table(5, lines), np.empty(MAX_JSON_DEPTH, np.int64)
    room, count = FIRST_NODE_ROOM, -1
    while count < 0:
        nodes, slots = np.zeros((room, 6), np.int32), np.zeros(4 * room, np.int32)
        used = np.ones(1, np.int64)
        count, goods, bads, blanks = kernels.split_values(
            block.data, block.size, newline, tokens, nodes, slots, used, stack, good, bad
        )
        room *= 16
    nodes = nodes[: used[0]]
    cursors, ordered = np.cumsum(nodes[:, COUNT]) - nodes[:, COUNT], table(4, count)
    sort_by_node(tokens[:count], cursors, ordered)
    broken = passage_of(path, block, bad[:, :bads])
    reasons = (
        (row, None, explain(broken.raw.text(row), bad[CAUSE, row], bad[PLACE, row]))
        for row in range(bads)
    )
    ledger = Ledger(
        rows_read=goods + bads,
        rejects=tuple(Origin.of(broken).rejects(reasons)),
        skipped=Counter(blank_lines=blanks),
    )
    return Tree(
        block.data, nodes, ordered, cursors, passage_of(path, block, good[:, :goods]), ledger
    )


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
