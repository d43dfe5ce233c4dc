"""How many rejects a job tolerates, and stopping it as soon as there are more."""

from collections.abc import Iterable
from itertools import islice

from recordmill.core.batch import Batch, Position
from recordmill.core.ledger import MANY_REJECTS, Reject, Rejects
from recordmill.schemas.errors import DataError, counted
from recordmill.transforms.signals import LauncherState

SHOWN_REJECTS = 5


class TooManyRejects(DataError):
    pass


class RejectBudget(LauncherState):
    """`limit` is a count, or a share such as `1%`, which must wait for the number of rows."""

    def __init__(self, limit: int | str) -> None:
        super().__init__(limit)
        self.limit, self.spent = limit, 0
        self.earliest: list[tuple[tuple[Position, int], Reject]] = []

    def allowed(self, rows_read: int) -> int:
        if isinstance(self.limit, int):
            return self.limit
        return int(float(self.limit[:-1]) * rows_read / 100 + 1e-9)

    def spend(self, position: Position, rejects: Rejects, in_bundle: int) -> None:
        """Away from the launcher a retry could count twice, so only one bundle's rejects count."""
        if rejects and isinstance(self.limit, int):
            ranked = [
                ((position, n), each) for n, each in enumerate(islice(rejects, SHOWN_REJECTS))
            ]
            with self.lock:
                self.spent = self.spent + len(rejects) if self.is_heard else in_bundle
                self.earliest = sorted(dict(self.earliest + ranked).items())[:SHOWN_REJECTS]
            if self.spent > self.limit:
                raise self.overspent()

    def check_alone(self, batch: Batch) -> None:
        """For a batch whose rejects will be counted only much later."""
        if isinstance(self.limit, int) and (count := len(batch.ledger.rejects)) > self.limit:
            raise self.refusal(in_input_order(batch), f"{counted(count, 'bad row')} so far")

    def overspent(self) -> TooManyRejects:
        first = [reject for _, reject in self.earliest]
        return self.refusal(first, f"{counted(self.spent, 'bad row')} so far")

    def refusal(self, rejects: Iterable[Reject], count: str) -> TooManyRejects:
        first = list(islice(rejects, SHOWN_REJECTS))
        allowed = f"{count}, and --max-rejects is {self.limit}. " * bool(self.limit or first[1:])
        rows = "the row" if len(first) == 1 else "the rows"
        fix = "raise --max-rejects" if self.limit else "tolerate bad rows with --max-rejects"
        lines = [*map(str, first), f"{allowed}Nothing was written. Correct {rows}, or {fix}."]
        return TooManyRejects("\n".join(lines))


def in_input_order(batch: Batch) -> Rejects:
    """Each step adds its own rejects after those of the steps before it."""
    if len(rejects := batch.ledger.rejects) < 2:
        return rejects
    order = {passage.file: number for number, passage in enumerate(batch.origin.passages)}
    if len(rejects) < MANY_REJECTS:
        return tuple(sorted(rejects, key=lambda r: (order.get(r.file, -1), r.line or 0)))
    from recordmill.core.reject_table import RejectTable

    return RejectTable.of(rejects).in_order(order)
