"""Running an `Analysis`: observe, merge, finish."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import apache_beam as beam

from recordmill.core.step import Analysis
from recordmill.storage import files
from recordmill.storage.checksums import write_files
from recordmill.transforms.plumbing import flat_map
from recordmill.transforms.spilling import MergeThroughFiles, SavedParts
from recordmill.transforms.workspace import Staged

Held = list[Any]


@dataclass
class Analyze(beam.PTransform):
    """Write the files that an analysis makes of all elements to `folder`, and give `Staged`.

    The local runner would hold every partial result in memory, so it is given `spill_folder`.
    """

    analysis: Analysis[Any]
    folder: str
    spill_folder: str | None = None

    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        spills = self.spill_folder if self.analysis.spills else None
        if spills:
            parts = elements | MergeThroughFiles(self.analysis, spills)
        else:
            parts = (
                elements
                | "Observe" >> flat_map(observe, self.analysis, output=tuple[int, Any])
                | "Merge" >> beam.CombinePerKey(Merge(self.analysis))
            )
        start = elements.pipeline | "Start" >> beam.Impulse()
        arguments = beam.pvalue.AsIter(parts), self.analysis, self.folder, spills
        return start | "Finish" >> flat_map(finish, *arguments)


def observe(element: Any, analysis: Analysis[Any]) -> Iterable[tuple[int, Any]]:
    return analysis.observe(element)


class Merge(beam.CombineFn):
    """Holds the sum so far, and after it the partials that have not been merged yet."""

    def __init__(self, analysis: Analysis[Any]) -> None:
        self.analysis = analysis

    def create_accumulator(self) -> Held:
        return []

    def add_input(self, held: Held, new: Any) -> Held:
        first, *later = map(self.analysis.size, held := [*held, new])
        return [self.analysis.merge(held)] if later and sum(later) >= first else held

    def merge_accumulators(self, accumulators: Iterable[Held]) -> Held:
        return reduce(self.add_input, (one for held in accumulators for one in held), [])

    def extract_output(self, held: Held) -> Any:
        return self.analysis.trim(self.analysis.merge(held))


def finish(
    _: Any,
    parts: Iterable[tuple[int, Any]],
    analysis: Analysis[Any],
    folder: str,
    spills: str | None,
) -> Iterator[Staged]:
    ordered = [part for _, part in sorted(parts, key=lambda pair: pair[0])]
    checksums = write_files(folder, analysis.finish(SavedParts(ordered) if spills else ordered))
    if spills:
        files.delete_folder(spills)
    yield Staged(folder, checksums)
