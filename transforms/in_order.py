"""Telling each batch where it begins among all, without one worker seeing a note of each."""

import pickle
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import apache_beam as beam

from recordmill.storage import files
from recordmill.transforms.plumbing import Spread, flat_map
from recordmill.transforms.sink.scale import Scale

Numbered = tuple[int, Any]


class Planner(Protocol):
    """A leaf is a run of notes in input order. The result must not depend on where leaves end."""

    def ordered(self, notes: Iterable[Any]) -> list[Any]:
        """In input order, and each once."""

    def summarise(self, leaf: Sequence[Any]) -> Any: ...

    def plan(self, summaries: Sequence[Any]) -> Iterable[Any]:
        """What each leaf is to be told."""

    def apply(self, leaf: Sequence[Any], told: Any) -> Iterable[Any]: ...


@dataclass
class PlanInOrder(beam.PTransform):
    """From (0, note) pairs to what the planner makes of them. A small job is a single leaf."""

    planner: Planner
    scale: Scale
    folder: str
    output: Any

    def expand(self, notes: beam.PCollection) -> beam.PCollection:
        planner, output = self.planner, self.output
        if not self.scale.levels:
            return notes | beam.GroupByKey() | "Plan" >> flat_map(plan_all, planner, output=output)
        return (
            notes
            | "Key" >> flat_map(key_by_leaf, self.scale, output=Numbered)
            | "ByLeaf" >> beam.GroupByKey()
            | "Summarise" >> flat_map(save_leaf, planner, self.folder, output=Numbered)
            | "AllLeaves" >> beam.GroupByKey()
            | "Plan" >> flat_map(plan_leaves, planner, output=Numbered)
            | Spread()
            | "Apply" >> flat_map(apply_to_leaf, planner, output=output)
        )


def plan_all(notes: Numbered, planner: Planner) -> Iterable[Any]:
    leaf = planner.ordered(notes[1])
    [told] = planner.plan([planner.summarise(leaf)])
    return planner.apply(leaf, told)


def key_by_leaf(pair: Numbered, scale: Scale) -> Iterator[Numbered]:
    yield scale.leaf_of(pair[1].position), pair[1]


def save_leaf(notes: Numbered, planner: Planner, folder: str) -> Iterator[Numbered]:
    leaf, path = planner.ordered(notes[1]), f"{folder}/leaf-{uuid.uuid4().hex}"
    files.write(path, pickle.dumps(leaf))
    yield 0, (notes[0], (path, planner.summarise(leaf)))


def plan_leaves(saved: Numbered, planner: Planner) -> Iterator[Numbered]:
    paths, summaries = zip(*(each for _, each in sorted(dict(saved[1]).items())), strict=True)
    return enumerate(zip(paths, planner.plan(summaries), strict=True))


def apply_to_leaf(planned: tuple[str, Any], planner: Planner) -> Iterable[Any]:
    return planner.apply(pickle.loads(files.read_replaceable(planned[0])), planned[1])
