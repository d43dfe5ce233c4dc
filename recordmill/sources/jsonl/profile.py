"""Counting the sorts of value under each name of a tree, for inference."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from recordmill.core.cells import Cells
from recordmill.core.source import Reading
from recordmill.schemas.feature import Feature
from recordmill.schemas.limits import MAX_COLUMNS
from recordmill.schemas.source_options import SourceOptions
from recordmill.sources.csv.profile import count_kinds
from recordmill.sources.inference.cell_kinds import Kind
from recordmill.sources.inference.census import (
    NUMBERS,
    OTHERS,
    Census,
    Field,
    Sort,
    too_many_columns,
    with_parents,
)
from recordmill.sources.inference.gaps import count_gaps
from recordmill.sources.jsonl.columns import read_sparse
from recordmill.sources.jsonl.kernels import ARRAY, BOOL, EMPTY_ARRAY, NUMBER, STRING
from recordmill.sources.jsonl.tree import ROOT, Tokens, Tree
from recordmill.sources.text.values import is_listed, marks_of

# The name under which empty lists are counted: they give a value to every field below them too.
EMPTY_LISTS = "\0{}"
NUMBER_KINDS: dict[Sort, Kind] = {
    "int": Kind.INT,
    "whole": Kind.WHOLE,
    "decimal": Kind.DECIMAL,
    "huge": Kind.HUGE,
    "big": Kind.BIG,
}


class Visit(NamedTuple):
    name: str
    depth: int
    tokens: Tokens
    rows: np.ndarray  # of each token


def census_of(tree: Tree, reading: Reading, place: tuple[int, ...]) -> Census:
    met: set[str] = set()
    by_name: dict[str, list[Visit]] = {}
    for visit in visits(tree, ROOT, None, 0, np.arange(len(tree)), set(reading.exclude), met):
        by_name.setdefault(visit.name, []).append(visit)
        if len(by_name) > MAX_COLUMNS:
            raise too_many_columns(tree.passage.file, by_name)
    fields = {}
    for name, own in by_name.items():
        first = min((int(each.rows[0]), int(each.tokens.starts[0])) for each in own)
        order = (*place, int(tree.passage.lines[first[0]]), first[1])
        has_value, sorts, depth, empties = np.zeros(len(tree), bool), Counter[Sort](), 0, 0
        for _, level, tokens, rows in own:
            kinds = tokens.kinds
            is_value = (kinds >= STRING) & ~is_missing(tree, tokens, reading.options)
            has_value[rows[is_value]] = True
            sorts += sorts_of(tree, tokens, is_value)
            is_list = (kinds == ARRAY) | (kinds == EMPTY_ARRAY)
            depth = max(depth, level + int(is_list.any()))
            empties += 0 if level else int(np.count_nonzero(kinds == EMPTY_ARRAY))
        if empties:
            fields[EMPTY_LISTS.format(name)] = Field(order, empties)
        fields[name] = Field(order, int(np.count_nonzero(has_value)), depth, sorts)
    return Census(len(tree), fields, frozenset(met))


def visits(
    tree: Tree,
    node: int,
    name: str | None,
    depth: int,
    rows: np.ndarray,
    exclude: set[str],
    met: set[str],
) -> Iterator[Visit]:
    """Every node from this one down that has tokens and is not excluded."""
    tokens = tree.tokens(node)
    if name is not None and len(rows):
        yield Visit(name, depth, tokens, rows)
    if items := tree.items(node):
        below = rows[tree.tokens(items).owners]
        yield from visits(tree, items, name, depth + 1, below, exclude, met)
    for key, children in tree.fields[node].items():
        path = key if name is None else f"{name}/{key}"
        met.update(unwanted := exclude.intersection(with_parents(path)))
        for child in () if unwanted else children:
            below = rows[tree.tokens(child).owners]
            yield from visits(tree, child, path, depth, below, exclude, met)


def is_missing(tree: Tree, tokens: Tokens, options: SourceOptions) -> np.ndarray:
    if not options.missing:
        return np.zeros(len(tokens.kinds), bool)
    return is_listed(Cells(tree.data, tokens.starts, tokens.stops), options.missing)


def sorts_of(tree: Tree, tokens: Tokens, is_value: np.ndarray) -> Counter[Sort]:
    def counts_among(kind: int) -> np.ndarray:
        chosen, counts = is_value & (tokens.kinds == kind), np.zeros(len(Kind), np.int64)
        if chosen.any():
            bounds, marks = (tokens.starts[chosen], tokens.stops[chosen]), marks_of(SourceOptions())
            count_kinds(tree.data, *bounds, marks, counts, np.zeros_like(counts))
        return counts

    numbers, strings = counts_among(NUMBER), counts_among(STRING)
    sorts = Counter[Sort]({sort: int(numbers[kind]) for sort, kind in NUMBER_KINDS.items()})
    sorts["blank"] = int(strings[Kind.EMPTY] + strings[Kind.NO_VALUE])
    sorts["text"] = int(strings[Kind.INT : Kind.BIG].sum())
    sorts["bool"] = int(np.count_nonzero(is_value & (tokens.kinds == BOOL)))
    return +sorts


def columns_of(census: Census) -> Census:
    """Leave out the names that only hold other fields, and hand their lists on to those."""
    names = [name for name in census.fields if not name.startswith(EMPTY_LISTS.format(""))]
    holders = {parent for name in [*names, *census.excluded] for parent in with_parents(name)[:-1]}
    columns = {}
    for name in names:
        seen, line = census.fields[name], with_parents(name)
        if name not in holders or seen.count(*NUMBERS, *OTHERS, "blank"):
            empties = (census.fields.get(EMPTY_LISTS.format(each)) for each in line)
            columns[name] = replace(
                seen,
                rows=seen.rows + sum(each.rows for each in empties if each),
                depth=max(census.fields[each].depth for each in line if each in census.fields),
            )
    return replace(census, fields=columns)


def with_gaps(census: Census, tree: Tree, options: SourceOptions) -> Census:
    """An item that lacks a field leaves no token, so gaps show only in the lists themselves."""
    fields = dict(census.fields)
    for name, seen in columns_of(census).fields.items():
        if seen.depth in (1, 2):
            listed = Feature(type="bytes", repeated=True, sequence=seen.depth == 2)
            column = read_sparse(tree, name, listed, frozenset(), options)[1].column
            gaps = count_gaps(column, options)
            fields[name] += Field(seen.first, sorts=Counter({"gap": gaps}))
    return replace(census, fields=fields)
