"""From an expression and the types of its features to the SQL that is run."""

import hashlib
import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import duckdb

from recordmill.schemas.feature import Feature, FeatureType
from recordmill.steps.expressions import purity
from recordmill.steps.expressions.engine import ask, cause_of, cursor
from recordmill.steps.expressions.syntax import (
    Node,
    Reference,
    Refusal,
    as_sql,
    parse,
    with_references,
)

HELD_AS = {"int64": "BIGINT", "float": "DOUBLE", "bytes": "BLOB"}
SEEN_AS = {"bytes": "decode({})", "bool": "CAST({} AS BOOLEAN)"}
TIMES = {
    "s": "make_timestamp({} * 1000000)",
    "ms": "make_timestamp({} * 1000)",
    "us": "make_timestamp({})",
    "ns": "CAST(make_timestamp_ns({}) AS TIMESTAMP)",
}
WHOLE = "CAST({} AS BIGINT)"
# For each kind of result: the feature's type, and the SQL that gives its stored value.
WRITTEN_AS: dict[str, tuple[FeatureType, str]] = {
    "boolean": ("bool", WHOLE),
    "blob": ("bytes", "{}"),
    **dict.fromkeys(["varchar", "enum", "uuid"], ("bytes", "CAST({} AS VARCHAR)")),
    **dict.fromkeys(["float", "double", "decimal"], ("float", "CAST({} AS DOUBLE)")),
    **dict.fromkeys(["date", "timestamp"], ("timestamp", "CAST(floor(epoch({})) AS BIGINT)")),
}


class Kind(NamedTuple):
    """What SQL needs to know of a feature."""

    type: FeatureType
    depth: int = 0
    unit: str = "s"

    @staticmethod
    def of(feature: Feature) -> "Kind":
        depth = feature.is_list + (feature.sequence and feature.repeated)
        return Kind(feature.type, depth, feature.unit or "s")

    @property
    def held_as(self) -> str:
        return HELD_AS.get(self.type, "BIGINT") + "[]" * self.depth

    def seen(self, column: str) -> str:
        form = TIMES[self.unit] if self.type == "timestamp" else SEEN_AS.get(self.type, "{}")
        return for_each(form, column, self.depth)


class Query(NamedTuple):
    """`sql` has `mark`, a number and `_` in place of each reference."""

    sql: str
    mark: str
    result: Kind

    def on(self, columns: Sequence[str]) -> str:
        sql = self.sql
        for number, column in enumerate(columns):
            sql = sql.replace(f"{self.mark}{number}_", column)
        return sql


def for_each(form: str, value: str, depth: int) -> str:
    if not depth or form == "{}":
        return form.format(value)
    item = f"item_{depth}"
    return f"list_transform({value}, lambda {item}: {for_each(form, item, depth - 1)})"


@lru_cache(maxsize=4096)
def checked_tree(text: str) -> tuple[Node, list[Reference]]:
    """An expression's tree, and the names in it, each once."""
    purity.check_syntax(tree := parse(text))
    found: dict[Reference, Node] = {}
    with_references(tree, lambda reference: found.setdefault(reference, {}))
    return tree, list(found)


@lru_cache(maxsize=4096)
def make_query(text: str, kinds: tuple[Kind, ...]) -> Query:
    """`kinds` are those of the expression's references, in order."""
    tree, references = checked_tree(text)
    mark = f"f{hashlib.sha256(text.encode()).hexdigest()[:16]}_"  # which the text cannot hold
    marked = [(f"{mark}{number}_", kind) for number, kind in enumerate(kinds)]
    seen = {
        own: parse(kind.seen(name)) for own, (name, kind) in zip(references, marked, strict=True)
    }
    sql = as_sql(with_references(tree, seen.__getitem__))
    row = ", ".join([*(f"NULL::{kind.held_as} AS {name}" for name, kind in marked), "0"])
    try:
        result, form = written_as(cursor().sql(f"SELECT {sql} FROM (SELECT {row})").types[0])
    except duckdb.Error as error:
        cause = cause_of(error)
        for (name, _), reference in zip(marked, references, strict=True):
            cause = cause.replace(name, ".".join(reference))
        raise Refusal(f"cannot be computed: {cause}{types_of(references, kinds)}") from None
    sql = for_each(form, f"({sql})", result.depth)
    sql = f"TRY({sql})" if tree["type"] == "OPERATOR_TRY" else sql  # int64 may not hold its result
    plan = ask(
        "SELECT json_serialize_plan(?, optimize := false)", f"SELECT {sql} FROM (SELECT {row})"
    )
    purity.check_plan(json.loads(plan[0][0]))
    return Query(sql, mark, result)


def written_as(kind: Any) -> tuple[Kind, str]:
    depth, own = 0, kind
    while own.id in ("list", "array") and depth < 2:
        depth, own = depth + 1, own.children[0][1]
    name = "timestamp" if own.id.startswith("timestamp") else own.id
    if name.endswith(("int", "integer")) or "null" in name:
        return Kind("int64", depth), WHOLE
    if name not in WRITTEN_AS:
        fix = (
            "Take its seconds with epoch(...)"
            if name.startswith(("interval", "time"))
            else ("Make it a number, text, a timestamp or a list of those")
        )
        raise Refusal(f"gives {kind}, which a record cannot hold. {fix}.")
    return Kind(WRITTEN_AS[name][0], depth), WRITTEN_AS[name][1]


def types_of(references: Sequence[Reference], kinds: Sequence[Kind]) -> str:
    each = [
        f"{'.'.join(reference)} is {'a list of ' * kind.depth}{kind.type}"
        for reference, kind in zip(references, kinds, strict=True)
    ]
    return f" Here {', '.join(each[:8])}." * bool(each)
