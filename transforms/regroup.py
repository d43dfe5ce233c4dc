"""Bringing the rows of each long series together, through files in the workspace.

Each batch is staged in ranges of its ids' hash. Neighbouring ranges of all batches make a group,
which is sorted in memory. The steps form one chain, since the local runner buffers a Flatten.
"""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np

from recordmill.core.batch import Batch, Origin, Position, noting
from recordmill.core.ledger import Ledger
from recordmill.core.ragged import number_array, numbers_of
from recordmill.schemas.errors import counted
from recordmill.schemas.windows import Windows
from recordmill.steps.windows import long
from recordmill.steps.windows.cut import no_windows
from recordmill.storage import files
from recordmill.transforms.plumbing import Spread, each
from recordmill.transforms.sink.stage import in_input_order
from recordmill.transforms.watch import SHOWN_REJECTS, too_many_rejects

GROUP_BYTES = 32 << 20


class Spill(NamedTuple):
    """A staged batch: hash range i is bytes ends[i] to ends[i + 1] of the file at `path`."""

    position: Position
    split: str
    path: str
    ends: np.ndarray


class Part(NamedTuple):
    """What one staged batch holds of one group."""

    position: Position
    split: str
    path: str
    start: int
    stop: int
    messages: bytes | None = None  # set when the runner itself moves the data


class Sorted(NamedTuple):
    """A group's rows, in order. It counts as a unit of its own, after those of the input."""

    path: str
    unit: int
    split: str


@dataclass
class Regroup(beam.PTransform):
    """From batches to (path, findings): a `Sorted` group, or the repeated rows of a batch."""

    windows: Windows
    max_rejects: int | str
    folder: str
    moves_data: bool
    group_bytes: int = GROUP_BYTES

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        numbered, windows = tuple[int, Any], self.windows
        return (
            batches
            | "Spill" >> each(spill, windows, self.max_rejects, self.folder, output=numbered)
            | "AllSpills" >> beam.GroupByKey()
            | "PlanGroups" >> each(plan_groups, self.group_bytes, output=numbered)
            | Spread()
            | "Cut" >> each(parts_of, self.moves_data, output=numbered)
            | "ByGroup" >> beam.GroupByKey()
            | "Sort" >> each(sort_group, windows, self.folder, output=tuple[str, Any])
            | "ByFile" >> beam.GroupByKey()
        )


def spill(
    batch: Batch, windows: Windows, budget: int | str, folder: str
) -> Iterator[tuple[int, Spill]]:
    batch = long.checked(batch, windows)
    if isinstance(budget, int) and len(rejects := in_input_order(batch)) > budget:
        count = f"{counted(len(rejects), 'bad row')} so far"
        raise too_many_rejects(list(rejects[:SHOWN_REJECTS]), count, budget)
    path, ends = f"{folder}/{batch.position.name}", [0]
    with files.create(path) as file:
        for message in long.hash_ranges_of(batch, windows):
            file.write(memoryview(message))
            ends.append(ends[-1] + len(message))
    # The raw rows wait here until it is known which of them repeat a time.
    account = replace(
        batch, rows=no_windows(windows, "").rows, origin=batch.origin.take(np.arange(0))
    )
    with files.create(f"{path}.account") as file:
        pickle.dump(account, file, protocol=5)
    yield 0, Spill(batch.position, batch.split, path, np.array(ends))


def plan_groups(spills: tuple[int, Iterable[Spill]], group_bytes: int) -> Iterator[tuple[int, Any]]:
    """Give each spill the first unit number of its split's groups, and their bounds in ranges."""
    ordered = sorted({s.position: s for s in spills[1]}.values(), key=lambda s: s.position)
    unit, plans = ordered[-1].position.unit + 1, {}
    for split in sorted({staged.split for staged in ordered}):
        before = np.zeros(long.RANGES, np.int64)
        for staged in ordered:
            before += staged.ends[:-1] if staged.split == split else 0
        bounds = [*np.unique(before // group_bytes, return_index=True)[1].tolist(), long.RANGES]
        plans[split] = (unit, bounds)
        unit += len(bounds) - 1
    return ((number, (staged, *plans[staged.split])) for number, staged in enumerate(ordered))


def parts_of(planned: tuple[Spill, int, list[int]], with_data: bool) -> Iterator[tuple[int, Part]]:
    """The parts that hold rows, and the first in any case, which stands for the batch's account."""
    (position, split, path, ends), unit, bounds = planned
    content = files.read(path) if with_data else None
    for number, (start, stop) in enumerate(pairwise(ends[bounds].tolist())):
        if stop > start or number == 0:
            messages = None if content is None else content[start:stop]
            yield unit + number, Part(position, split, path, start, stop, messages)


def messages_of(part: Part) -> bytes:
    if part.messages is not None:
        return part.messages
    with files.open_file(part.path) as file:
        file.seek(part.start)
        return file.read(part.stop - part.start)


def sort_group(
    group: tuple[int, Iterable[Part]], windows: Windows, folder: str
) -> Iterator[tuple[str, Any]]:
    unit, parts = group[0], sorted(group[1], key=lambda part: part.position)
    tables = [long.rows_in(messages_of(part), windows) for part in parts]
    firsts = np.cumsum([0, *map(len, tables)])
    rows = long.concatenated(tables, tables[0].schema)
    del tables
    order, repeats = long.series_order(rows)
    path = f"{folder}/{unit:08d}.sorted"
    with files.create(path) as file:
        file.write(memoryview(rows.take(number_array(order)).serialize()))
    yield path, Sorted(path, unit, parts[0].split)
    indices = numbers_of(rows[long.ROW])[repeats]
    for part, own in zip(parts, np.split(indices, repeats.searchsorted(firsts[1:-1])), strict=True):
        if len(own) or part.start == 0:
            yield f"{part.path}.account", own


def account_of(path: str, repeats: Iterable[np.ndarray], windows: Windows) -> Batch:
    """A staged batch with no rows left: its ledger, and a reject for each repeated time."""
    with files.open_file(path) as file:
        batch: Batch = pickle.load(file)
    origin = Origin(batch.origin.passages, np.unique(np.concatenate(list(repeats))))
    reason = "an earlier row of this series has the same time. Keep one row for each time."
    reason += "" if windows.series else " If there are several series, give windows.series."
    rejects = origin.rejects((row, windows.time, reason) for row in range(len(origin.indices)))
    return noting(batch, Ledger(rejects=tuple(rejects)))
