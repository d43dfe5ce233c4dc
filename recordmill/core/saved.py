"""Batches in files of the workspace, and rows that point back into them."""

import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from recordmill.core.batch import Origin, Passage
from recordmill.core.ledger import Reject
from recordmill.storage import files

ROW_BITS = 32


def save_batch(batch: Any, path: str) -> None:
    """A `Batch`, `Groups` or passages."""
    with files.create(path) as file:
        pickle.dump(batch, file, protocol=5)


def load_batch(path: str) -> Any:
    with files.open_file(path) as file:
        return pickle.load(file)


class SavedPassages(Sequence[Passage]):
    """Passages in a file of their own, which is read when they are needed and never copied."""

    def __init__(self, path: str) -> None:
        self.path = path

    @cached_property
    def held(self) -> Sequence[Passage]:
        return load_batch(self.path)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return SavedPassages, (self.path,)

    def __len__(self) -> int:
        return len(self.held)

    def __getitem__(self, index: Any) -> Any:
        return self.held[index]


@dataclass(frozen=True)
class SavedOrigin(Origin):
    """Rows of saved batches, whose raw text is loaded only if one of them is rejected.

    An index holds the number of a batch's path and, in its low ROW_BITS, that of the row.
    """

    paths: Sequence[str] = ()
    places: np.ndarray | None = None  # numbers that rise with the input order, if they were kept

    def take(self, rows: np.ndarray) -> "SavedOrigin":
        places = None if self.places is None else self.places[rows]
        return replace(self, indices=self.indices[rows], places=places)

    def rejects(self, reasons: Iterable[tuple[int, str | None, str]]) -> Iterator[Reject]:
        for path, own in self.by_path(reasons).items():
            yield from load_batch(path).origin.rejects(own)

    def by_path(self, reasons: Iterable[tuple[int, str | None, str]]) -> dict[str, list[Any]]:
        """Each (row, field, reason) under its batch's path, with the row's number in that batch."""
        found = defaultdict(list)
        for row, field, reason in reasons:
            number, own_row = divmod(int(self.indices[row]), 1 << ROW_BITS)
            found[self.paths[number]].append((own_row, field, reason))
        return found
