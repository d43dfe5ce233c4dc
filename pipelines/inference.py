"""Completing a spec: by what the files show, by a baseline, or by a job that reads everything."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from recordmill.core.chain import rehearse
from recordmill.core.columns import column_index
from recordmill.core.source import Profiled, Resolved
from recordmill.pipelines.column_choice import without_excluded
from recordmill.pipelines.commit.fingerprint import digest
from recordmill.pipelines.patterns import with_names_alone, with_patterns_expanded
from recordmill.pipelines.plan import format_of
from recordmill.pipelines.sources import (
    Completed,
    lacks_types,
    needs_every_name,
    open_source,
    resolve,
)
from recordmill.schemas.errors import DataError, UsageError, show
from recordmill.schemas.feature import Feature, Features
from recordmill.schemas.spec import Spec, parse_spec, spec_data, with_features
from recordmill.sources.column_patterns import columns_of_all
from recordmill.steps.listed import cuts_rows, listed_steps
from recordmill.storage import files
from recordmill.storage.listing import Listing
from recordmill.transforms.workspace import Workspace

RESULT = "inferred.json"
PANDAS_INDEX = re.compile(r"__index_level_\d+__")
UNNAMED_FIRST = ("column_1", "Unnamed: 0")


def complete_spec(spec: Spec, listing: Listing, infer: Callable[[Profiled], Resolved]) -> Completed:
    """`infer` reads all the input of a source, and is called only if nothing else gives types."""
    found = Completed(spec)
    if spec.windows and spec.windows.has_columns and (spec.steps or cuts_rows(spec)):
        from recordmill.pipelines.series_columns import with_series_columns

        found = with_series_columns(spec, listing, lambda own: complete_spec(own, listing, infer))
        spec = found.spec
    if needs_every_name(spec, listing):
        own = complete_spec(Spec(source=spec.source), listing, infer).spec.features
        spec = with_patterns_expanded(spec, [each.input_columns(n)[0] for n, each in own.items()])
    found = found.followed_by(*resolve(with_image_columns(spec, listing), listing))
    if spec.baseline:
        from recordmill.pipelines.baseline_types import hold_to_baseline

        columns = open_source(found.spec).column_names(listing.files)
        found = found.followed_by(*hold_to_baseline(found.spec, columns))
    if spec.steps and lacks_types(found.spec) and format_of(spec).columns != "sampled":
        refuse_unknown_features(found.spec, listing)
    # An inference may only correct an option, such as the decimal mark, and be run again.
    while lacks_types(before := found.spec):
        if not isinstance(source := open_source(before), Profiled):
            raise UsageError(f"{before.source.format} needs declared features. Give a --spec.")
        found = found.with_findings(infer(source))
        if found.spec == before:
            raise DataError(
                f"{listing.files[0].path}: there are no rows, or no columns, to convert. "
                "Check that this is the right file, and --format."
            )
        if features := found.spec.features:
            found = found.followed_by(found.spec, [], source.doubts(listing.files, features))
            found = with_listed_features(found, source.listed_features(listing.files))
            found = without_pandas_index(found)
    return found._replace(spec=without_excluded(found.spec))


def with_image_columns(spec: Spec, listing: Listing) -> Spec:
    """Hugging Face stores an image as a struct of `bytes` and `path`."""
    images = {name: each for name, each in spec.features.items() if each.type == "image"}
    columns = open_source(with_names_alone(spec)).column_names(listing.files) if images else []
    for name, feature in images.items():
        if (inner := f"{feature.input_columns(name)[0]}/bytes") in columns:
            own = feature.model_copy(update={"column": inner})
            spec = with_features(spec, {**spec.features, name: own})
    return spec


def refuse_unknown_features(spec: Spec, listing: Listing) -> None:
    """Hold the steps to the columns' names, before all the input is read for their types."""
    source, steps = open_source(spec), listed_steps(spec)
    try:
        rehearse(steps, source.column_names(listing.files))
    except UsageError:
        if columns := columns_of_all(source, listing.files):
            rehearse(steps, columns)


def with_listed_features(found: Completed, listed: Features) -> Completed:
    features = dict(found.spec.features)
    new = {name: each for name, each in listed.items() if column_index([*features], name) is None}
    return found._replace(spec=with_features(found.spec, features | new))


def without_pandas_index(found: Completed) -> Completed:
    """Row numbers give the label away if the frame was ever sorted by it."""
    features = found.spec.features
    kept = {name: each for name, each in features.items() if not PANDAS_INDEX.fullmatch(name)}
    warnings = [
        f"{name} is the index of a pandas DataFrame, and was left out. To keep it, declare it in "
        "a spec's features."
        for name in features
        if name not in kept
    ]
    # In CSV the index has no name, and neither have row names that were meant to be kept.
    for name, feature in islice(kept.items(), int(bool(found.spec.source.header))):
        if name in UNNAMED_FIRST and feature.type == "int64":
            warnings.append(
                f"{name} has no name in the header, as the index of a pandas DataFrame has none. "
                f"Row numbers can give a label away: to leave it out, use --exclude {show(name)}."
            )
    return found.followed_by(with_features(found.spec, kept), [], warnings) if kept else found


def result_path(source: Profiled, workspace: Workspace) -> str:
    options = source.reading.options.model_dump_json()
    return workspace.path(f"inferred-{digest(options.encode())}/{RESULT}")


def result_of(found: Resolved) -> bytes:
    content = spec_data(Spec(source=found.reading.options, features=dict(found.reading.declared)))
    return json.dumps([content, list(found.notes), list(found.warnings)]).encode()


def saved_result(source: Profiled, path: str) -> Resolved | None:
    with suppress(FileNotFoundError, ValueError, TypeError, UsageError):
        return parse_result(source, files.read(path))
    return None


def parse_result(source: Profiled, saved: bytes) -> Resolved:
    content, notes, warnings = json.loads(saved)
    found = parse_spec(content | {"features": shared_features(dict(content).get("features", {}))})
    reading = replace(source.reading, options=found.source, declared=found.features)
    return Resolved(reading, notes, warnings)


def shared_features(settings: Mapping[str, Any]) -> Features:
    """Equal features become one object, which is checked once, and pickled once by each stage."""
    keys = {name: json.dumps(each) for name, each in dict(settings).items()}
    distinct = {key: Feature.model_validate(json.loads(key)) for key in set(keys.values())}
    return {name: distinct[key] for name, key in keys.items()}
