"""The column `a/b` of a tree, as text inside as many levels of list as its feature has."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import cast

import numpy as np
import pyarrow as pa

from recordmill.core.cells import PADDING, Cells
from recordmill.core.ledger import Fault
from recordmill.core.ragged import binary_array, list_array, presence, scratch
from recordmill.schemas.feature import Feature
from recordmill.schemas.limits import MAX_AXES
from recordmill.schemas.source_options import SourceOptions
from recordmill.sources.conform import TEXT, list_levels, too_deep, wrapped
from recordmill.sources.jsonl.kernels import (
    ARRAY,
    BOOL,
    COUNT,
    EMPTY_ARRAY,
    NUMBER,
    OBJECT,
    STRING,
    unescape,
)
from recordmill.sources.jsonl.tree import ROOT, Tree
from recordmill.sources.text.features import Parsed
from recordmill.sources.text.values import marks_of

DIGITS = [b"0", b"1"]
POINT = ord(".")
NOT_TEXT = "the text is not UTF-8, or holds half of a surrogate pair. Check --encoding."
TWICE = "the line gives this column two values, under keys that flatten to one name. Rename one."


def read_column(
    tree: Tree, name: str, feature: Feature, parents: frozenset[str], options: SourceOptions
) -> Parsed:
    """`parents` are the names whose fields the spec deals with, and which may so be objects."""
    return read_below(tree, ROOT, name, name, feature, name in parents, options)


def read_sparse(
    tree: Tree, name: str, feature: Feature, parents: frozenset[str], options: SourceOptions
) -> tuple[np.ndarray, Parsed]:
    """The rows that may have a value, and the column for those alone."""
    if (found := common_way(tree, name)) is None:
        return np.arange(0), Parsed(wrapped(pa.nulls(0, TEXT), list_levels(feature)))
    node, rest = found
    return tree.rows_of(node), read_below(tree, node, rest, name, feature, name in parents, options)


def number_cells(tree: Tree, name: str) -> Cells | None:
    """A cell for each line, if the column holds numbers and else only nulls. Nothing is copied."""
    node, rest = common_way(tree, name) or (ROOT, name)
    others = OBJECT, ARRAY, EMPTY_ARRAY, STRING, BOOL
    if rest is not None or tree.has(node, *others) or not tree.has(node, NUMBER):
        return None
    starts, stops, *_ = tokens = tree.tokens(node)
    if len(starts) < len(tree):
        rows, (starts, stops) = tree.rows_of(node), np.zeros((2, len(tree)), np.int32)
        starts[rows], stops[rows] = tokens.starts, tokens.stops
    return Cells(tree.data, starts, stops)


def common_way(tree: Tree, name: str) -> tuple[int, str | None] | None:
    """Follow a name to its end, or to a list or a fork. None if no line has it."""
    node, rest = ROOT, cast(str | None, name)
    while rest is not None and not tree.has(node, ARRAY, EMPTY_ARRAY):
        ways = list(ways_down(tree, node, rest))
        if not ways:
            return None
        if len(ways) > 1:
            break
        node, rest = ways[0]
    return node, rest


def read_below(
    tree: Tree,
    node: int,
    rest: str | None,
    name: str,
    feature: Feature,
    may_be_object: bool,
    options: SourceOptions,
) -> Parsed:
    """An entry for each token of `node`."""
    point = POINT if feature.type == "bytes" else marks_of(options, feature.separator)[1]
    walk = Walk(tree, name, may_be_object, feature.type in ("int64", "float"), point)
    rows = np.arange(len(tree.tokens(node).kinds))
    levels = list_levels(feature)
    if feature.shape and levels:
        levels = min(max(deepest_list(tree, node, rest), 1), MAX_AXES)
    return Parsed(walk.column(node, rows, rows, rest, levels), walk.faults)


def deepest_list(tree: Tree, node: int, rest: str | None) -> int:
    ways = [] if rest is None else ways_down(tree, node, rest)
    below = [deepest_list(tree, *way) for way in ways]
    items = tree.items(node)
    return max([*below, 1 + deepest_list(tree, items, rest) if items else 0])


def ways_down(tree: Tree, node: int, rest: str) -> Iterator[tuple[int, str | None]]:
    """Each child whose key begins the name `rest`, and what is then left of that."""
    steps = rest.split("/")
    for count in range(1, len(steps) + 1):
        for child in tree.fields[node].get("/".join(steps[:count]), ()):
            yield child, "/".join(steps[count:]) if count < len(steps) else None


def count_list_cells(tree: Tree, node: int, rest: str | None) -> int:
    """A column below a list has a cell for every item, even one that lacks the field."""
    ways = [] if rest is None else list(ways_down(tree, node, rest))
    cells = 0
    if items := tree.items(node):
        ways.append((items, rest))
        cells = int(tree.nodes[items, COUNT])
    return cells + sum(count_list_cells(tree, *way) for way in ways)


@dataclass
class Walk:
    """Follows a name down the tree. `rest` is what is left of it, or None at its end.

    The column being made has an entry for each line, or for each item of a list. `rows` are
    the entries' lines, and `places` say which entry each token of the node belongs to.
    """

    tree: Tree
    name: str
    may_be_object: bool
    is_numeric: bool  # true and false are then 1 and 0
    point: int  # the decimal mark by which the text will be read
    levels: int = 0  # of list, above the node in hand
    faults: list[Fault] = field(default_factory=list)

    def column(
        self, node: int | None, places: np.ndarray, rows: np.ndarray, rest: str | None, depth: int
    ) -> pa.Array:
        parts = list(self.parts(node, places, rows, rest, depth)) if node is not None else []
        column = parts.pop() if parts else wrapped(pa.nulls(len(rows), TEXT), depth)
        for other in parts:
            self.note(rows[presence(column) & presence(other)], TWICE)
            choices = np.arange(len(rows)) + len(rows) * presence(other)
            column = pa.concat_arrays([column, other]).take(choices)
        return column

    def parts(
        self, node: int, places: np.ndarray, rows: np.ndarray, rest: str | None, depth: int
    ) -> Iterator[pa.Array]:
        tokens = self.tree.tokens(node)
        if self.tree.has(node, ARRAY, EMPTY_ARRAY):
            filled = places[(tokens.kinds == ARRAY) | (tokens.kinds == EMPTY_ARRAY)]
            if depth:
                yield self.lists(node, places, filled, rows, rest, depth)
            else:
                self.note(rows[filled], too_deep(self.levels))
        if rest is None:
            if not self.may_be_object and self.tree.has(node, OBJECT):
                reason = f"this is an object, not a value. Name its fields, as in {self.name}/key."
                self.note(rows[places[tokens.kinds == OBJECT]], reason)
            if self.tree.has(node, STRING, NUMBER, BOOL):
                yield wrapped(self.texts(node, places, rows), depth)
            return
        for child, below in ways_down(self.tree, node, rest):
            yield from self.parts(child, places[self.tree.tokens(child).owners], rows, below, depth)

    def lists(
        self,
        node: int,
        places: np.ndarray,
        filled: np.ndarray,
        rows: np.ndarray,
        rest: str | None,
        depth: int,
    ) -> pa.Array:
        items = self.tree.items(node)
        holders = places[self.tree.tokens(items).owners] if items else places[:0]
        self.levels += 1
        values = self.column(items, np.arange(len(holders)), rows[holders], rest, depth - 1)
        self.levels -= 1
        present = np.zeros(len(rows), bool)
        present[filled] = True
        lengths = np.bincount(holders, minlength=len(rows))
        return list_array(values, np.concatenate([[0], np.cumsum(lengths)]), present)

    def texts(self, node: int, places: np.ndarray, rows: np.ndarray) -> pa.Array:
        tokens = self.tree.tokens(node)
        starts, stops, present = tokens.starts, tokens.stops, tokens.kinds >= STRING
        if len(starts) != len(rows) or self.tree.has(node, OBJECT, ARRAY, EMPTY_ARRAY):
            has_text = present
            filled, present = places[has_text], np.zeros(len(rows), bool)
            starts, stops = np.zeros((2, len(rows)), np.int32)
            starts[filled], stops[filled] = tokens.starts[has_text], tokens.stops[has_text]
            present[filled] = True
        text = scratch(int((stops - starts).sum()) + PADDING, np.uint8)
        offsets, is_valid = scratch(len(rows) + 1, np.int64), np.empty(len(rows), bool)
        unescape(self.tree.data, starts, stops, text, offsets, is_valid)
        self.note(rows[~is_valid], NOT_TEXT)
        if self.point != POINT:  # the source's marks are those of strings, never of numbers
            is_number = np.zeros(len(rows), bool)
            is_number[places[tokens.kinds == NUMBER]] = True
            used = text[: offsets[-1]]
            used[np.repeat(is_number, np.diff(offsets)) & (used == POINT)] = self.point
        texts = binary_array(text, offsets, present)
        if not (self.is_numeric and self.tree.has(node, BOOL)):
            return texts
        is_bool = tokens.kinds == BOOL
        choices = np.arange(len(rows)) + len(DIGITS)
        choices[places[is_bool]] = self.tree.data[tokens.starts[is_bool]] == ord("t")
        return pa.concat_arrays([pa.array(DIGITS, TEXT), texts]).take(choices)

    def note(self, rows: np.ndarray, reason: str) -> None:
        if len(rows):
            self.faults.append(Fault(np.unique(rows), self.name, lambda _: reason))
