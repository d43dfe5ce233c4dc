"""Refusing an expression whose value could depend on anything but its own row."""

from functools import cache
from typing import NamedTuple

from recordmill.steps.expressions.engine import ask
from recordmill.steps.expressions.syntax import Node, Refusal, names_in, nodes_in, parse_select

OTHER_ROWS = "whose value depends on other rows. An expression sees one row at a time."
NOT_REPEATABLE = (
    "whose value depends on the clock, on chance or on the machine, so another run would give "
    "other records. Write a fixed value, or for chance use the step sample."
)
ZONE = (
    "depends on the machine's time zone. Name the zone, as in "
    "(t AT TIME ZONE 'UTC') AT TIME ZONE 'Europe/Paris'. To make a timestamp of seconds, write "
    "make_timestamp(seconds * 1000000)."
)
REFUSED_CLASSES = {
    "WINDOW": f"has a window, {OTHER_ROWS}",
    "SUBQUERY": f"has a subquery, {OTHER_ROWS}",
    "STAR": "has * or COLUMNS. Name each feature, or put a pattern in derive's key.",
    "PARAMETER": "has a parameter. Write its value.",
    "POSITIONAL_REFERENCE": "names a column by its place. Write its name.",
}
# Functions that are written with no brackets, and so are parsed as names.
CLOCK_WORDS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
# What makes a moment, and what takes one, in the same way in every zone.
MAKERS = {"to_timestamp", "strptime", "try_strptime", "timezone", "greatest", "least"}
TAKERS = {"timezone", "greatest", "least", "epoch", "epoch_ms", "epoch_us", "epoch_ns"}


class Functions(NamedTuple):
    across_rows: set[str]
    unrepeatable: set[str]
    macros: dict[str, list[str]]


@cache
def functions() -> Functions:
    # `hour` is not called consistent for a moment with a zone; `now` never is.
    rows = ask(
        "SELECT lower(function_name), bool_or(function_type IN ('aggregate', 'window')), "
        "bool_or(stability = 'VOLATILE') OR bool_and(stability = 'CONSISTENT_WITHIN_QUERY'), "
        "list(macro_definition) FILTER (function_type = 'macro') FROM duckdb_functions() GROUP BY 1"
    )
    return Functions(
        {name for name, is_across, _, _ in rows if is_across} | {"unnest", "unlist"},
        {name for name, _, is_unrepeatable, _ in rows if is_unrepeatable},
        {name: definitions for name, _, _, definitions in rows if definitions},
    )


def check_syntax(tree: Node) -> None:
    for node in nodes_in(tree):
        if cause := REFUSED_CLASSES.get(node.get("class", "")):
            raise Refusal(cause)
        if node.get("class") == "FUNCTION" and (cause := fault_of_call(node)):
            raise Refusal(f"calls {node['function_name']}, {cause}")


def fault_of_call(call: Node) -> str | None:
    name = call["function_name"].lower()
    if name == "age" and len(call["arguments"]) == 1:
        return NOT_REPEATABLE
    return fault_of_function(name)


@cache
def fault_of_function(name: str) -> str | None:
    if name in functions().across_rows:
        return OTHER_ROWS
    if name in functions().unrepeatable:
        return NOT_REPEATABLE
    for tree in map(parse_select, functions().macros.get(name, ())):
        if names_in(tree) & CLOCK_WORDS:
            return NOT_REPEATABLE
        for node in nodes_in(tree):
            if node.get("type") == "BASE_TABLE" or node.get("type") == "TABLE_FUNCTION":
                return OTHER_ROWS
            is_call = node.get("class") == "FUNCTION" and node["function_name"] != name
            if is_call and (cause := fault_of_call(node)):
                return cause
    return None


def check_plan(plan: Node) -> None:
    """With its types known, and its macros and casts spelt out."""
    for node in nodes_in(plan):
        if node.get("expression_class") == "BOUND_CONSTANT":
            if has_zone(node["value"]["type"]) and not node["value"].get("is_null"):
                raise Refusal(ZONE)
        elif node.get("expression_class") == "BOUND_FUNCTION":
            name, given = node["qname"]["path"][-1], node["children"]
            takes = any(has_zone(each.get("return_type") or {}) for each in given)
            if node["type"].startswith("COMPARE"):
                continue
            if (takes and name not in TAKERS) or (
                has_zone(node["return_type"]) and name not in MAKERS
            ):
                raise Refusal(ZONE)
            if name == "timezone" and takes and len(given) == 1:
                raise Refusal(ZONE)


def has_zone(kind: Node) -> bool:
    return any("TIME ZONE" in str(node.get("id")) for node in nodes_in(kind))
