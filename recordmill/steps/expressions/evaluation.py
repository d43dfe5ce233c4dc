"""Running expressions on a batch, and finding the rows on which they fail."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import duckdb
import numpy as np
import pyarrow as pa

from recordmill.core.batch import Batch, without_faults
from recordmill.core.columns import canonical, depth_of
from recordmill.core.ledger import Fault
from recordmill.core.passing import UNTYPED
from recordmill.core.ragged import number_array, numbers_of, presence
from recordmill.schemas.errors import DataError, show
from recordmill.schemas.feature import Features
from recordmill.steps.expressions.engine import cause_of, select
from recordmill.steps.expressions.expression import Expression
from recordmill.steps.expressions.query import Query
from recordmill.steps.nesting import column_of, feature_in, in_rows, values_in

AT_ONCE = 64  # expressions in one query
# DuckDB says why a row fails only in a query for that row alone.
EXPLAINED_ROWS = 20
MOST_UNCAUGHT = 1000
HOW_TO_GUARD = "Guard against that with CASE, or filter such rows out first."


def evaluate(
    batch: Batch, expressions: Sequence[Expression], known: Features
) -> tuple[list[pa.Array], list[Fault]]:
    """A column for each expression, and the rows to reject, whose values there mean nothing."""
    features = {name: known.get(name, UNTYPED) for name in batch.rows.schema.names}
    calls = [Call.of(batch, each, features) for each in expressions]
    columns, faults = [], list[Fault]()
    for start in range(0, len(calls), AT_ONCE):
        some = calls[start : start + AT_ONCE]
        try:
            results = run(some, len(batch))
        except duckdb.Error:
            results = [call.run_carefully(faults) for call in some]
        for call, result in zip(some, results, strict=True):
            columns.append(column := canonical(call.expression.step, result, is_wide=True))
            faults += call.faults_in(column)
    return columns, faults


def rows_that_meet(
    batch: Batch, condition: Expression, known: Features
) -> tuple[Batch, np.ndarray]:
    """The batch without the rows on which it fails, and for which of the rest it is true."""
    [column], faults = evaluate(batch, [condition], known)
    is_met, is_sound = presence(column) & (numbers_of(column) != 0), np.ones(len(batch), bool)
    for fault in faults:
        is_sound[fault.rows] = False
    return without_faults(batch, faults), is_met[is_sound]


@dataclass
class Call:
    """An expression with the columns of one batch."""

    expression: Expression
    query: Query
    names: list[str]
    columns: list[pa.Array]
    count: int

    @staticmethod
    def of(batch: Batch, expression: Expression, features: Features) -> "Call":
        names = expression.inputs(features)
        query = expression.query([feature_in(batch, name, features) for name in names])
        return Call(expression, query, names, [column_of(batch, n) for n in names], len(batch))

    def run_rows(self, form: str, start: int, stop: int) -> pa.Array:
        columns = {f"column_{n}": each[start:stop] for n, each in enumerate(self.columns)}
        sql = form.replace("?", self.query.on(list(columns)))
        return select(sql, columns or no_columns(stop - start))[0]

    def run_carefully(self, faults: list[Fault]) -> pa.Array:
        with suppress(duckdb.Error):
            return self.run_rows("?", 0, self.count)
        parts = self.attempts(0, self.count)
        found = list(islice(parts, 4 * MOST_UNCAUGHT))
        failed = np.flatnonzero(np.concatenate([~presence(part) for part in found]))
        if next(parts, None) is not None:
            raise DataError(f"{self.failure(int(failed[0]), True)} Nothing was written.")
        explained = set(failed[:EXPLAINED_ROWS].tolist())
        target = self.expression.target
        faults.append(Fault(failed, target, lambda row: self.failure(row, row in explained)))
        return pa.concat_arrays(found).flatten()[0]

    def attempts(self, start: int, stop: int) -> Iterator[pa.Array]:
        """Each value in a struct, which is null if it fails. TRY lets some errors through."""
        try:
            yield self.run_rows("TRY({'value': ?})", start, stop)
        except duckdb.OutOfMemoryException:
            raise DataError(f"{self.expression} ran out of memory. Make it give less.") from None
        except duckdb.Error:
            if stop - start > 1:
                yield from self.attempts(start, middle := (start + stop) // 2)
                yield from self.attempts(middle, stop)
            else:
                yield pa.nulls(1, self.run_rows("TRY({'value': ?})", 0, 0).type)

    def failure(self, row: int, is_explained: bool) -> str:
        cause = "."
        try:
            if is_explained:
                self.run_rows("?", row, row + 1)
        except duckdb.Error as error:
            cause = f": {cause_of(error)}"
        fix = "To make the value missing instead, put TRY(...) around it."
        return f"{self.expression} fails{self.values_at(row)}{cause} {fix}"

    def faults_in(self, column: pa.Array) -> Iterator[Fault]:
        values, target = values_in(column), self.expression.target

        def because(cause: str, rows: np.ndarray) -> Fault:
            return Fault(
                rows, target, lambda row: cause.format(self.expression, self.values_at(row))
            )

        if len(rows := rows_not_finite(column)):
            for given in self.columns:
                rows = np.setdiff1d(rows, rows_not_finite(given))
            yield because(f"{{}} gives NaN or infinity{{}}. {HOW_TO_GUARD}", rows)
        if depth_of(column.type) and values.null_count:
            gaps = in_rows(Fault(np.flatnonzero(~presence(values)), None, str), column)
            fix = "Fill it with coalesce, or take it out with list_filter."
            yield because(f"{{}} gives a list with a null in it{{}}. {fix}", gaps.rows)

    def values_at(self, row: int) -> str:
        def shown(value: object) -> str:
            text = show(value, 40) if isinstance(value, bytes) else f"{value!s:.60}"
            return "NULL" if value is None else text

        given = dict(islice(zip(self.names, self.columns, strict=True), 5))
        each = [f"{name} = {shown(column[row].as_py())}" for name, column in given.items()]
        return f" for {', '.join(each)}" * bool(each)


def run(calls: Sequence[Call], count: int) -> list[pa.Array]:
    columns = {
        name: each for call in calls for name, each in zip(call.names, call.columns, strict=True)
    }
    plain = {name: f"column_{number}" for number, name in enumerate(columns)}
    sql = ", ".join(
        f"{call.query.on([plain[name] for name in call.names])} AS value_{number}"
        for number, call in enumerate(calls)
    )
    return select(sql, {plain[name]: each for name, each in columns.items()} or no_columns(count))


def no_columns(count: int) -> dict[str, pa.Array]:
    return {"nothing": number_array(np.zeros(count, np.int8))}


def rows_not_finite(column: pa.Array) -> np.ndarray:
    values = values_in(column)
    if values.type != pa.float64():
        return np.empty(0, np.int64)
    found = np.flatnonzero(~np.isfinite(numbers_of(values)) & presence(values))
    return in_rows(Fault(found, None, str), column).rows
