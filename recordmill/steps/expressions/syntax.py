"""An expression as the tree that DuckDB's parser makes of it."""

import json
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from recordmill.steps.expressions.engine import ask

Node = dict[str, Any]
Reference = tuple[str, ...]  # a name, in the parts between its dots


class Refusal(Exception):
    """What is wrong with an expression, as the end of a sentence about it."""


def parse_select(items: str) -> Node:
    return json.loads(ask("SELECT json_serialize_sql(?)", f"SELECT {items}\n")[0][0])


def parse(text: str) -> Node:
    tree, plain = parse_select(text), parse_select("1")["statements"][0]["node"]
    if tree["error"]:
        raise Refusal(
            f"is not valid SQL ({tree['error_message']}). Put text in 'single quotes', and a name "
            'that is more than letters, digits and _ in "double quotes".'
        )
    first, *others = (statement["node"] for statement in tree["statements"])
    items = first.get("select_list", [])
    has_clauses = any(first.get(key) != plain[key] for key in plain.keys() - {"select_list"})
    if others or has_clauses or len(items) != 1 or items[0]["alias"]:
        raise Refusal("is more than one expression. Check for a missing operator or bracket.")
    return rewritten(items[0], with_receiver_first)


def as_sql(node: Node) -> str:
    tree = parse_select("1")
    tree["statements"][0]["node"]["select_list"] = [node]
    return ask("SELECT json_deserialize_sql(?)", json.dumps(tree))[0][0].removeprefix("SELECT ")


def nodes_in(tree: Any) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree:
        if isinstance(child, dict | list):
            yield from nodes_in(child)


def rewritten(tree: Any, change: Callable[[Node], Node]) -> Any:
    if isinstance(tree, dict):
        return change({key: rewritten(child, change) for key, child in tree.items()})
    return [rewritten(child, change) for child in tree] if isinstance(tree, list) else tree


def with_receiver_first(node: Node) -> Node:
    """`name.lower()` is parsed as a function of the schema `name`, and means `lower(name)`."""
    if node.get("class") != "FUNCTION":
        return node
    *receiver, function = node["qualified_name"]["path"]
    if receiver in ([], ["main"], ["system", "main"]):
        return node
    argument = call_with_one_argument()["arguments"][0]
    first = argument | {"expression": argument["expression"] | {"column_names": receiver}}
    plain = {"schema": "", "catalog": "", "qualified_name": {"path": [function]}}
    return node | plain | {"arguments": [first, *node["arguments"]]}


@cache
def call_with_one_argument() -> Node:
    return parse_select("f(x)")["statements"][0]["node"]["select_list"][0]


def with_references(
    tree: Any, replace: Callable[[Reference], Node], bound: frozenset[str] = frozenset()
) -> Any:
    """Replace each name that is not a lambda's own parameter."""
    if isinstance(tree, list):
        return [with_references(child, replace, bound) for child in tree]
    if not isinstance(tree, dict):
        return tree
    if tree.get("class") == "COLUMN_REF":
        if tree["column_names"][0].casefold() in bound:
            return tree
        return replace(tuple(tree["column_names"])) | {"alias": tree["alias"]}
    if tree.get("class") == "LAMBDA":
        own = names_in(tree["lhs"])
        # An arrow also picks a field of JSON, as in `body -> 'id'`.
        if tree.get("syntax_type") != "SINGLE_ARROW" or own & names_in(tree["expr"]):
            bound |= own
    return {key: with_references(child, replace, bound) for key, child in tree.items()}


def names_in(tree: Node) -> set[str]:
    named = (node for node in nodes_in(tree) if node.get("class") == "COLUMN_REF")
    return {node["column_names"][0].casefold() for node in named}
