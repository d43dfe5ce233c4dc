"""The account of what became of every input row."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from recordmill.schemas.errors import printable

if TYPE_CHECKING:
    from recordmill.core.cells import Cells
    from recordmill.core.reject_table import RejectTable

# From this many on, the rejects of a batch are held and written as a table.
MANY_REJECTS = 256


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


Rejects: TypeAlias = "tuple[Reject, ...] | RejectTable"


class Alike(NamedTuple):
    """Rows of one key have one reason, but for their own ASCII `values`, which stand in it `at`."""

    keys: np.ndarray
    values: "Cells | None" = None
    at: int = 0


@dataclass(frozen=True)
class Reasons:
    """A fault's `reason` that need not be asked of every row, since it knows which are alike."""

    of_row: Callable[[int], str]
    alike: Callable[[np.ndarray], Alike]

    def __call__(self, row: int) -> str:
        return self.of_row(row)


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


class Ranges(dict[str, tuple[float, float]]):
    """The lowest and the highest that was seen of each thing. Adding widens them."""

    def __add__(self, other: "Ranges") -> "Ranges":
        if not self or not other:
            return self or other
        both = Ranges(self)
        for key, (low, high) in other.items():
            lowest, highest = both.get(key, (low, high))
            both[key] = low if low < lowest else lowest, high if high > highest else highest
        return both


@dataclass(frozen=True)
class Ledger:
    """Counts that travel with a batch and add up to the manifest's.

    `notices` counts things to warn of. Each key is a sentence with `{count}` in it.
    `steps` is kept by `chain.Link`; each key is a step's number, a count's name and a reason.
    """

    rows_read: int = 0
    bytes_read: int = 0
    portions_read: int = 0  # of a stream, which end with these rows
    rejects: Rejects = ()
    dropped: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    windows: Counter[str] = field(default_factory=Counter)
    notices: Counter[str] = field(default_factory=Counter)
    absent: Counter[str] = field(default_factory=Counter)  # rows whose file lacks each column
    tallies: Counter[str] = field(default_factory=Counter)  # under keys of each step's own
    ranges: Ranges = field(default_factory=Ranges)
    rows_made: int = 0  # by a step, as windows are
    rows_merged: int = 0  # into those
    steps: Counter[tuple[int, str, str]] = field(default_factory=Counter)

    def __add__(self, other: "Ledger") -> "Ledger":
        return Ledger(**{key: value + vars(other)[key] for key, value in vars(self).items()})

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"steps": list(self.steps.items())}

    @staticmethod
    def from_json(data: dict[str, Any]) -> "Ledger":
        own: dict[str, Any] = {k: Counter(v) if isinstance(v, dict) else v for k, v in data.items()}
        own["rejects"] = tuple(Reject(*reject) for reject in data["rejects"])
        own["steps"] = Counter({tuple(key): count for key, count in data["steps"]})
        own["ranges"] = Ranges({key: tuple(pair) for key, pair in data["ranges"].items()})
        return Ledger(**own)


def sum_ledgers(ledgers: Iterable[Ledger]) -> Ledger:
    """In pairs, so that what each holds is not copied once for every later one."""
    sums = [Ledger(), *ledgers]
    while len(sums) > 1:
        sums = [sum(sums[at + 1 : at + 2], sums[at]) for at in range(0, len(sums), 2)]
    return sums[0]
