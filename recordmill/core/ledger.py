"""The account of what became of every input row."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from recordmill.schemas.errors import printable


class Reject(NamedTuple):
    file: str
    line: int | None  # or the number of a row or record, from 1; None for a whole file
    field: str | None
    reason: str
    raw: str

    def __str__(self) -> str:
        place = [self.file]
        place += [f"line {self.line}"] if self.line else []
        place += [f"column {self.field}"] if self.field else []
        return printable(f"{', '.join(place)}: {self.reason}".replace("\n", "\\n"))


class Fault(NamedTuple):
    """Rows of a batch that are bad in one way. `reason` explains one of them, by its index."""

    rows: np.ndarray
    field: str | None
    reason: Callable[[int], str]

    def in_lists(self, offsets: np.ndarray) -> "Fault":
        """A fault of items as one of the lists that hold them, each explained by its first."""
        rows, firsts = np.unique(offsets.searchsorted(self.rows, "right") - 1, return_index=True)
        items = self.rows[firsts]
        return Fault(rows, self.field, lambda row: self.reason(items[rows.searchsorted(row)]))


@dataclass(frozen=True)
class Ledger:
    """Counts that travel with a batch and add up to the manifest's.

    `notices` counts things to warn of. Each key is a sentence with `{count}` in it.
    """

    rows_read: int = 0
    bytes_read: int = 0
    rejects: tuple[Reject, ...] = ()
    dropped: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    windows: Counter[str] = field(default_factory=Counter)
    notices: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "Ledger") -> "Ledger":
        return Ledger(**{key: value + vars(other)[key] for key, value in vars(self).items()})


def total(ledgers: Iterable[Ledger]) -> Ledger:
    return sum(ledgers, Ledger())
