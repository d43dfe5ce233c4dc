"""The table of steps. A new step is a module in `steps/` and a line here."""

import pkgutil
from functools import cache
from typing import Annotated, Any

from pydantic import BeforeValidator, GetJsonSchemaHandler, SerializeAsAny, TypeAdapter

from recordmill.schemas.errors import show, suggest
from recordmill.schemas.section import Section

# By name only, below `recordmill.steps`, so that a job imports no step that it does not use.
STEPS = {
    "filter": "filter:Filter",
    "derive": "derive:Derive",
    "drop": "drop:Drop",
    "sample": "sample:Sample",
    "join": "join.step:Join",
    "vocabulary": "vocabulary.step:Vocabulary",
    "hash": "hash.step:Hash",
    "scale": "scale:Scale",
    "dense": "dense:Dense",
    "group": "group:Group",
    "history": "history:History",
    "hold_out": "hold_out:HoldOut",
    "dedupe": "dedupe:Dedupe",
    "pack": "pack.step:Pack",
    "python": "python:Python",
}


@cache
def item_type(name: str) -> TypeAdapter[Any]:
    step = pkgutil.resolve_name(f"recordmill.steps.{STEPS[name]}")
    step.model_rebuild()  # or pydantic 2.10 and 2.11 cannot dump the steps that this validates
    return TypeAdapter(dict[str, step])  # type: ignore[valid-type]


def parse_step(item: Any) -> Any:
    known = f" The steps are: {', '.join(STEPS)}."
    item = {item: None} if item == "dedupe" else item  # the one step that needs no options
    if not isinstance(item, dict) or not item:
        raise ValueError(f"write a step as its name, a colon and its options.{known}")
    first, *others = item
    if others:
        raise ValueError(
            f"{show(str(first))} and {show(str(others[0]))} stand in one item. Start each step "
            "with a dash, and indent its options below its name."
        )
    if first not in STEPS:
        raise ValueError(f"unknown step {show(str(first))}.{suggest(str(first), STEPS) or known}")
    return item_type(first).validate_python({first: {}} if item == {"dedupe": None} else item)


class AnyStep:
    """Describes every step in the spec's JSON Schema, which alone has to import them all."""

    def __get_pydantic_json_schema__(self, _: Any, describe: GetJsonSchemaHandler) -> Any:
        options = {
            name: describe(item_type(name).core_schema)["additionalProperties"] for name in STEPS
        }
        one_key = {"minProperties": 1, "maxProperties": 1, "additionalProperties": False}
        return {"type": "object", "properties": options, **one_key}


# One step under its name.
NamedStep = Annotated[dict[str, SerializeAsAny[Section]], BeforeValidator(parse_step), AnyStep()]
