"""The lines of a tree as batches of the spec's features."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from recordmill.core.batch import Batch
from recordmill.core.ragged import presence
from recordmill.core.source import Reading, count_absent
from recordmill.core.weights import even_cuts, most_rows, most_rows_of_cells
from recordmill.schemas.feature import Feature
from recordmill.sources.conform import joined_parts, list_levels, single_of, typed, wrapped
from recordmill.sources.inference.census import with_parents
from recordmill.sources.jsonl.columns import (
    POINT,
    count_list_cells,
    number_cells,
    read_column,
    read_sparse,
)
from recordmill.sources.jsonl.sparse import Lanes, Run, SparseColumn
from recordmill.sources.jsonl.tree import ROOT, Tree, read_trees
from recordmill.sources.partitions import find_partitions, partition_column
from recordmill.sources.text.blocks import Block, divide_block
from recordmill.sources.text.features import Parsed, batch_of, parse_feature
from recordmill.sources.text.row_bounds import Syntax
from recordmill.sources.text.values import marks_of


def read_batches(
    path: str, syntax: Syntax, block: Block, reading: Reading
) -> Iterator[tuple[Batch, int]]:
    """Each with its share of the block's bytes. Lines whose lists are too heavy are read again."""
    for tree in read_trees(path, syntax.newline, block):
        reader = TreeReader(tree, reading)
        rows = most_rows_of_cells(len(tree), reader.list_cells)
        if rows >= len(tree):
            yield from reader.batches()
            continue
        for part in divide_block(tree.block, syntax, rows):
            yield from read_batches(path, syntax, part, reading)


class TreeReader:
    def __init__(self, tree: Tree, reading: Reading) -> None:
        self.tree, self.features, self.options = tree, reading.features, reading.options
        names = [c for name, each in self.features.items() for c in each.input_columns(name)]
        self.list_cells = sum(count_list_cells(tree, ROOT, name) for name in names)
        self.parents = frozenset(
            parent for name in [*names, *reading.exclude] for parent in with_parents(name)[:-1]
        )
        self.partitions = find_partitions(tree.passage.file, self.options)
        self.found: set[str] = set()
        self.lanes = Lanes(len(tree))

    def batches(self) -> Iterator[tuple[Batch, int]]:
        """Each with its share of the tree's bytes."""
        tree, cuts = self.tree, even_cuts(len(self.tree), most_rows(self.features))
        if len(cuts) == 2:
            parsed = {
                name: joined_parts(name, f, [self.read_typed(c, f) for c in f.input_columns(name)])
                for name, f in self.features.items()
            }
            yield self.batch(parsed, 0, len(tree)), tree.block.size
            return
        columns = {
            name: [
                self.read_sparse(source, feature, cuts) for source in feature.input_columns(name)
            ]
            for name, feature in self.features.items()
        }
        for number, (start, stop) in enumerate(pairwise(cuts)):
            run = Run(number, start, stop)
            parsed = {
                name: joined_parts(name, feature, [each.part(run) for each in columns[name]])
                for name, feature in self.features.items()
            }
            size = tree.block.size * stop // len(tree) - tree.block.size * start // len(tree)
            yield self.batch(parsed, start, stop), size

    def batch(self, parsed: dict[str, Parsed], start: int, stop: int) -> Batch:
        origin, ledger = self.tree.lines(start, stop)
        rows = len(self.tree) + len(self.tree.broken.lines)
        absent = Counter[str]() if start else count_absent(self.features, self.found, rows)
        return batch_of(parsed, origin, replace(ledger, absent=absent))

    def read_typed(self, name: str, feature: Feature) -> Parsed:
        """Numbers are parsed where they stand, and all else from a copy of its text."""
        is_plain = self.reads_numbers_plainly(feature) and name not in self.partitions
        if is_plain and (cells := number_cells(self.tree, name)) is not None:
            self.found.add(name)
            return parse_feature(name, single_of(feature), [cells], self.options)
        return typed(name, self.read_whole(name, feature), feature, self.options)

    def reads_numbers_plainly(self, feature: Feature) -> bool:
        is_single = not (feature.separator or list_levels(feature)) and feature.type != "bytes"
        has_words = feature.missing or self.options.missing
        return is_single and not has_words and marks_of(self.options)[1] == POINT

    def read_whole(self, name: str, feature: Feature) -> Parsed:
        own = read_column(self.tree, name, feature, self.parents, self.options)
        if name in self.partitions:
            rows = len(self.tree)
            folder = wrapped(partition_column(self.partitions[name], rows), list_levels(feature))
            choices = np.arange(rows) + rows * presence(own.column)
            own = own._replace(column=pa.concat_arrays([folder, own.column]).take(choices))
        self.note(name, own)
        return own

    def read_sparse(self, name: str, feature: Feature, cuts: list[int]) -> SparseColumn:
        if name in self.partitions:
            rows, own = np.arange(len(self.tree)), self.read_whole(name, feature)
        else:
            rows, own = read_sparse(self.tree, name, feature, self.parents, self.options)
            self.note(name, own)
        return SparseColumn(rows, typed(name, own, feature, self.options), cuts, self.lanes)

    def note(self, name: str, own: Parsed) -> None:
        if own.faults or own.column.null_count < len(own.column):
            self.found.add(name)
