"""Specs as YAML text."""

from typing import Any

import yaml

from recordmill.schemas.errors import UsageError, show
from recordmill.schemas.limits import MAX_SPEC_BYTES, MAX_SPEC_DEPTH, MAX_SPEC_VALUES
from recordmill.schemas.spec import RUN_KEYS, Spec, parse_spec, spec_data

Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
OWN_STEPS = """\
# This spec alone does not make this dataset. It was written by WriteDataset in a Beam pipeline,
# whose own steps are not recorded here.
"""
FROM_MEMORY = """\
# This spec names no input, since a program handed the data over. To make the dataset again, give
# the same data and this spec to recordmill.convert.
"""
HAS_LIMIT = """\
# This spec makes a partial dataset. To convert all the rows, delete the line with limit.
"""
HAS_PARTITIONS = """\
# This dataset has partitions, and this spec makes only the first that was written. Later ones took
# their vocabularies and scales from that. manifest.json lists the inputs of each.
"""


class OneLine(dict[str, Any]):
    """A mapping that is written in braces."""


class SpecDumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: Any) -> bool:
        return True


SpecDumper.add_representer(
    OneLine, lambda dumper, data: dumper.represent_mapping("tag:yaml.org,2002:map", data, True)
)


def dump_spec(spec: Spec) -> str:
    data = {key: value for key, value in spec_data(spec).items() if key not in RUN_KEYS}
    if "shard_size" in data:
        data["shard_size"] = f"{data['shard_size']}B"
    if "features" in data:
        data["features"] = {name: OneLine(feature) for name, feature in data["features"].items()}
    return yaml.dump(data, Dumper=SpecDumper, sort_keys=False, allow_unicode=True, width=1000)


def read_spec(content: bytes, place: str) -> Spec:
    return parse_spec(load_yaml(content, place), place)


def load_yaml(content: bytes, place: str) -> dict[str, Any]:
    """Parse a spec, keeping every scalar as text: YAML would turn `no` and `010` into values."""
    if len(content) > MAX_SPEC_BYTES:
        raise UsageError(f"{place}: a spec may hold {MAX_SPEC_BYTES >> 20} MiB. Is this the data?")
    try:
        refuse_deep_nesting(content, place)
        root = yaml.compose(content, Loader=Loader)
    except yaml.reader.ReaderError as error:
        raise UsageError(
            f"{place}, byte {error.position}: this is not UTF-8 text. Save the spec as UTF-8."
        ) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UsageError(
            f"{place}, line {line}: not valid YAML ({error.problem}). Indent with spaces, and "
            "put single quotes around values that hold any of , : * % \\ [ {"
        ) from None
    data = {} if root is None else PlainValues(place).convert(root, depth=0)
    if not isinstance(data, dict):
        raise UsageError(f"{place}: a spec is made of keys, such as source: and features:")
    return data


def refuse_deep_nesting(content: bytes, place: str) -> None:
    """libyaml composes by recursion in C, so depth is checked on the flat event stream first."""
    depth = 0
    for event in yaml.parse(content, Loader=Loader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_SPEC_DEPTH:
            raise UsageError(f"{place}: a spec may nest {MAX_SPEC_DEPTH} levels deep.")


class PlainValues:
    """Turns YAML nodes into dicts, lists and strings, within the limits on a spec's size."""

    def __init__(self, place: str) -> None:
        self.place = place
        self.count = 0

    def convert(self, node: yaml.Node, depth: int, keeps_nulls: bool = False) -> Any:
        self.count += 1
        if self.count > MAX_SPEC_VALUES or depth > MAX_SPEC_DEPTH:
            raise UsageError(
                f"{self.place}: with its aliases expanded, a spec may hold {MAX_SPEC_VALUES:,} "
                f"values, {MAX_SPEC_DEPTH} levels deep."
            )
        if isinstance(node, yaml.SequenceNode):
            return [self.convert(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return self.mapping(node, depth, keeps_nulls)
        return node.value

    def mapping(self, node: yaml.MappingNode, depth: int, keeps_nulls: bool) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, child in node.value:
            where = f"{self.place}, line {key.start_mark.line + 1}"
            if not isinstance(key, yaml.ScalarNode):
                raise UsageError(f"{where}: a key must be plain text. Put quotes around it.")
            if key.value in own:
                raise UsageError(f"{where}: {show(key.value)} is given twice. Keep one.")
            # Under a step `derive`, the keys are the user's, and null is SQL.
            is_derive = key.value == "derive" and depth in (2, 3)  # 3 under windows
            value = self.convert(child, depth + 1, is_derive)
            if key.value == "<<" and not key.style and isinstance(value, dict):
                merged |= value
            elif keeps_nulls or not is_null(key.value, child):
                own[key.value] = value
        return merged | own


def is_null(key: str, node: yaml.Node) -> bool:
    if not isinstance(node, yaml.ScalarNode) or node.style:
        return False
    # Under these keys, the word is a column's name or a cell's text.
    return node.value == "" or (node.value in ("~", "null") and key not in ("column", "missing"))
