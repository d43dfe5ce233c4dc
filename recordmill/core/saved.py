"""Batches in files of the workspace, and rows that point back into them."""

import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from recordmill.core.batch import Batch, Origin
from recordmill.core.ledger import Reject
from recordmill.storage import files

ROW_BITS = 32


def save_batch(batch: Batch, path: str) -> None:
    with files.create(path) as file:
        pickle.dump(batch, file, protocol=5)


def load_batch(path: str) -> Batch:
    with files.open_file(path) as file:
        return pickle.load(file)


@dataclass(frozen=True)
class SavedOrigin(Origin):
    """Rows of saved batches, whose raw text is loaded only if one of them is rejected.

    An index holds the number of a batch's path and, in its low ROW_BITS, that of the row.
    """

    paths: Sequence[str] = ()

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
