"""Prints the JSON Schema of a spec, for editors."""

import json
from typing import Any

from recordmill.schemas.spec import Spec


def json_schema() -> str:
    schema = with_single_values(Spec.model_json_schema())
    return json.dumps(
        {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema, indent=1
    )


def with_single_values(node: Any) -> Any:
    """A spec is read as text, so where text is expected YAML's numbers and booleans will do."""
    if isinstance(node, list):
        return [with_single_values(each) for each in node]
    if not isinstance(node, dict):
        return node
    node = {key: with_single_values(value) for key, value in node.items() if key != "title"}
    if node.get("type") == "string" and not node.keys() & {"enum", "const", "pattern"}:
        node["type"] = ["string", "number", "boolean"]
    return node


if __name__ == "__main__":
    print(json_schema())
