"""One spec from a spec file, the inputs, and the options that override them."""

import glob
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

from recordmill.schemas.errors import UsageError
from recordmill.schemas.limits import MAX_SPEC_BYTES
from recordmill.schemas.section import as_list
from recordmill.schemas.source_options import SourceOptions
from recordmill.schemas.spec import Spec, anchored, parse_spec, spec_data, stated_data
from recordmill.schemas.spec_yaml import read_spec
from recordmill.storage import files

# An option of one of these sets replaces whichever of them the spec has.
RIVALS = [
    {"num_shards", "shard_size", "shard_by"},
    {"splits", "split_by", "valid_count"},
    {"splits", "folds", "valid_count"},
]


def load_spec(path: str | os.PathLike[str]) -> Spec:
    path = files.absolute(path)
    if files.info(path) is None:
        raise UsageError(f"{path}: no such spec file. `recordmill infer INPUT` prints one to edit.")
    with files.open_file(path) as file:
        content = file.read(MAX_SPEC_BYTES + 1)
    return anchored(read_spec(content, path), posixpath.dirname(path))


def build_spec(spec: Any, inputs: Any, options: Mapping[str, Any]) -> Spec:
    """`spec` is a path, a mapping, a Spec or None. Options that are None are not given."""
    if isinstance(spec, str | os.PathLike):
        spec = load_spec(spec)
    data = stated_data(spec if isinstance(spec, Spec) else parse_spec(spec or {}, "spec"))
    given = {key: value for key, value in options.items() if value is not None}
    for rivals in RIVALS:
        if rivals & given.keys():
            data = {key: value for key, value in data.items() if key not in rivals}
    if "source" in given:
        data["source"] = spec_data(parse_spec({"source": given.pop("source")})).get("source", {})
    source = data.setdefault("source", {})
    source |= {key: given.pop(key) for key in SourceOptions.model_fields if key in given}
    if "exclude" in given:
        given["exclude"] = (
            data.get("exclude", []) + parse_spec({"exclude": given["exclude"]}).exclude
        )
    if conditions := as_list(given.pop("where", ())):
        data["steps"] = [*({"filter": each} for each in conditions), *data.get("steps", [])]
    if inputs is not None:
        source["paths"] = in_order(inputs)
    return anchored(parse_spec(data | given), os.getcwd())


def in_order(inputs: Any) -> Any:
    """A set of paths, or what `Path.glob` gives, has no order that a rerun would have too."""
    if isinstance(inputs, Mapping):
        return {split: in_order(some) for split, some in inputs.items()}
    return sorted(inputs, key=str) if isinstance(inputs, Set | Iterator) else inputs


def paths_by_split(arguments: Iterable[str]) -> dict[str, list[str]]:
    """Read `[SPLIT=]INPUT` arguments. A glob that matches, like `day=*/a.csv`, stays whole."""
    paths: dict[str, list[str]] = {}
    for argument in arguments:
        named = re.fullmatch(r"(\w[\w.-]*)=(.+)", argument, re.DOTALL)
        if named and (os.path.lexists(folder := argument.split("/")[0]) or glob.glob(folder)):
            named = None
        split, path = named.groups() if named else ("train", argument)
        paths.setdefault(split, []).append(path)
    return paths
