"""Merging the partial results of a local analysis through files, one part at a time."""

import pickle
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam

from recordmill.core.step import Analysis
from recordmill.storage import files
from recordmill.transforms.plumbing import flat_map

MERGED_AT_ONCE = 8 << 20  # for an analysis that spills, sizes are in bytes
Numbered = tuple[int, Any]


@dataclass
class MergeThroughFiles(beam.PTransform):
    """Give the number of each part, with the path of its sum."""

    analysis: Analysis[Any]
    folder: str

    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        files.delete_folder(self.folder)  # a killed run's
        return (
            elements
            | "Spill" >> flat_map(spill, self.analysis, self.folder, output=Numbered)
            | "ByPart" >> beam.GroupByKey()
            | "Merge" >> flat_map(merge_part, self.analysis, self.folder, output=Numbered)
        )


def spill(element: Any, analysis: Analysis[Any], folder: str) -> list[Numbered]:
    """Write an element's partial results to one file, and give the place of each."""
    name, places = uuid.uuid4().hex, []
    with files.create(f"{folder}/{name}") as file:
        for part, found in analysis.observe(element):
            places.append((part, (name, file.tell())))
            pickle.dump(found, file, protocol=5)
    return places


def merge_part(
    part: tuple[int, Iterable[tuple[str, int]]], analysis: Analysis[Any], folder: str
) -> Iterator[Numbered]:
    held, size, limit = [], 0, MERGED_AT_ONCE
    for name, offset in part[1]:
        held.append(load_at(f"{folder}/{name}", offset))
        if (size := size + analysis.size(held[-1])) >= limit:
            held = [analysis.merge(held)]
            size = analysis.size(held[0])
            limit = max(2 * size, MERGED_AT_ONCE)
    with files.create(path := f"{folder}/part-{part[0]}") as file:
        pickle.dump(analysis.trim(analysis.merge(held)), file, protocol=5)
    yield part[0], path


def load_at(path: str, offset: int) -> Any:
    with files.open_file(path) as file:
        file.seek(offset)
        return pickle.load(file)


@dataclass
class SavedParts(Sequence[Any]):
    """Each is read when it is asked for."""

    paths: list[str]

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, number: Any) -> Any:
        return load_at(self.paths[number], 0)
