"""How many rejects a job tolerates, and stopping it as soon as there are more."""

from collections.abc import Collection, Iterable
from itertools import islice
from typing import NamedTuple

from recordmill.core.batch import Batch, Position
from recordmill.core.ledger import MANY_REJECTS, Reject, Rejects
from recordmill.schemas.errors import DataError, counted
from recordmill.transforms.row_ceiling import RowCeiling
from recordmill.transforms.signals import LauncherState

SHOWN_REJECTS = 5
Ranked = list[tuple[tuple[Position, int], Reject]]


class TooManyRejects(DataError):
    pass


class Share(NamedTuple):
    """Rejects of input rows, and how much input they were found in."""

    rejected: int = 0
    rows_read: int = 0
    bytes_read: int = 0


class RejectBudget(LauncherState):
    """`limit` is a count, or a share such as `1%`.

    A share stops a job early only in the launcher's process, which knows the `ceiling`. Of the
    steps' rejects it then counts those of `input_steps`, since the others' rows were made.
    """

    def __init__(
        self, limit: int | str, ceiling: RowCeiling | None = None, input_steps: Collection[int] = ()
    ) -> None:
        super().__init__(limit)
        self.limit, self.spent = limit, 0
        self.ceiling, self.input_steps = ceiling, input_steps
        self.earliest: Ranked = []
        self.shares: dict[Position, Share] = {}
        self.total, self.verdict = Share(), ""

    @property
    def is_overspent(self) -> bool:
        return self.spent > self.limit if isinstance(self.limit, int) else bool(self.verdict)

    def allowed(self, rows_read: int) -> int:
        if isinstance(self.limit, int):
            return self.limit
        return int(float(self.limit[:-1]) * rows_read / 100 + 1e-9)

    def spend(self, batch: Batch, in_bundle: int) -> None:
        """Away from the launcher a retry could count twice, so only one bundle's rejects count."""
        if not isinstance(self.limit, int):
            self.spend_share(batch)
        elif rejects := batch.ledger.rejects:
            with self.lock:
                self.spent = self.spent + len(rejects) if self.is_heard else in_bundle
                self.earliest = earliest_of(self.earliest, batch.position, rejects)
            if self.is_overspent:
                raise self.overspent()

    def check_alone(self, batch: Batch) -> None:
        """For a batch whose rejects will be counted only much later."""
        if not isinstance(self.limit, int):
            self.spend_share(batch)
        elif (count := len(batch.ledger.rejects)) > self.limit:
            raise self.refusal(in_input_order(batch), f"{counted(count, 'bad row')} so far")

    def spend_share(self, batch: Batch) -> None:
        """A batch that comes again replaces its earlier count."""
        position, ledger = batch.position, batch.ledger
        ends_input = position.unit == position.next_unit == 0 and all(position.last[:1])
        if not self.ceiling or ends_input:  # then the audit is next, which knows the rows
            return
        of_made_rows = sum(
            count
            for (step, name, _), count in ledger.steps.items()
            if name == "rejected" and step not in self.input_steps
        )
        own = Share(len(ledger.rejects) - of_made_rows, ledger.rows_read, ledger.bytes_read)
        with self.lock:
            earlier, self.shares[position] = self.shares.get(position, Share()), own
            sums = zip(self.total, own, earlier, strict=True)
            total = self.total = Share(*(so_far + new - old for so_far, new, old in sums))
            self.earliest = earliest_of(self.earliest, position, in_input_order(batch))
        if total.rejected <= self.allowed(total.rows_read):
            return
        # The rows are counted only once the job looks lost. The estimate itself stops nothing.
        likely_rows = total.rows_read * self.ceiling.input_bytes // max(total.bytes_read, 1)
        rows = self.ceiling.rows() if total.rejected > self.allowed(likely_rows) else None
        if rows is not None and total.rejected > self.allowed(rows):
            self.verdict = f"more than {self.allowed(rows):,} of at most {rows:,} rows bad"
            raise self.overspent()

    def overspent(self) -> TooManyRejects:
        first = [reject for _, reject in self.earliest]
        return self.refusal(first, self.verdict or f"{counted(self.spent, 'bad row')} so far")

    def refusal(self, rejects: Iterable[Reject], count: str) -> TooManyRejects:
        first = list(islice(rejects, SHOWN_REJECTS))
        allowed = f"{count}, and --max-rejects is {self.limit}. " * bool(self.limit or first[1:])
        rows = "the row" if len(first) == 1 else "the rows"
        fix = "raise --max-rejects" if self.limit else "tolerate bad rows with --max-rejects"
        lines = [*map(str, first), f"{allowed}Nothing was written. Correct {rows}, or {fix}."]
        return TooManyRejects("\n".join(lines))


def earliest_of(known: Ranked, position: Position, rejects: Rejects) -> Ranked:
    own = [((position, n), each) for n, each in enumerate(islice(rejects, SHOWN_REJECTS))]
    return sorted(dict(known + own).items())[:SHOWN_REJECTS]


def in_input_order(batch: Batch) -> Rejects:
    """Each step adds its own rejects after those of the steps before it."""
    if len(rejects := batch.ledger.rejects) < 2:
        return rejects
    order = {passage.file: number for number, passage in enumerate(batch.origin.passages)}
    if len(rejects) < MANY_REJECTS:
        return tuple(sorted(rejects, key=lambda r: (order.get(r.file, -1), r.line or 0)))
    from recordmill.core.reject_table import RejectTable

    return RejectTable.of(rejects).in_order(order)
