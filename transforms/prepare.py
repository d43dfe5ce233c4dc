"""What the launcher does before a graph is built: find the files, and fill in the spec."""

import os

from recordmill.formats.listing import Listing
from recordmill.formats.registry import detect_format, open_source
from recordmill.formats.source import UNIT_BYTES, Resolved, Source
from recordmill.schemas.errors import UsageError, first_few, show, suggest
from recordmill.schemas.spec import Spec, anchored, with_features, with_source
from recordmill.transforms import files


def find_inputs(
    spec: Spec, output: str | None = None, unit_bytes: int = UNIT_BYTES
) -> tuple[Source, Listing]:
    """The source for a spec, with its format set and its paths absolute, and the files."""
    if not any(spec.source.paths.values()):
        raise UsageError("no input. Name a file, folder or glob, or give source.paths in a spec.")
    spec = anchored(spec, os.getcwd())
    if spec.source.format is None:
        spec = with_source(spec, format=detect_format(spec, files.Files(), output))
    if (spec.valid_count or spec.images) and spec.source.format != "images":
        raise UsageError(
            f"valid_count and images apply to images, and this is {spec.source.format}. "
            "To hold rows out, use --splits train=0.9,valid=0.1."
        )
    source = open_source(spec, files.Files(), unit_bytes)
    return source, source.list_inputs(output)


def with_spec(source: Source, spec: Spec) -> Source:
    return open_source(spec, source.storage, source.unit_bytes)


def resolve(source: Source, listing: Listing) -> Resolved:
    """Apply the schema, what the start of the files shows, and `exclude`."""
    spec, warnings = source.spec, list[str]()
    if spec.schema_file:
        from recordmill.schemas.given_schema import with_schema

        spec, warnings = with_schema(spec, read_side_file(spec.schema_file, "schema"))
        columns = with_spec(source, spec).column_names(listing.files)
        used = {
            column for name, each in spec.features.items() for column in each.input_columns(name)
        }
        if others := [name for name in columns if name not in {*used, *spec.exclude}]:
            warnings.append(f"not in the schema, and so left out: {', '.join(others)}.")
    refuse_unknown_columns(with_spec(source, spec), listing)
    resolved = with_spec(source, without_excluded(spec)).resolve(listing.files)
    return Resolved(
        without_excluded(resolved.spec), resolved.notes, [*warnings, *resolved.warnings]
    )


def refuse_unknown_columns(source: Source, listing: Listing) -> None:
    """A slip in these names would otherwise pass unnoticed, since such a column may be absent."""
    spec = source.spec
    points = spec.windows.point_columns if spec.windows and spec.windows.layout == "long" else []
    # Elsewhere a field may be too rare for the start of a file to show, and inference checks it.
    if not (spec.exclude or points) or spec.source.format in ("tfrecord", "jsonl"):
        return
    if not (known := [*source.column_names(listing.files), *spec.features]):
        return
    folded = {name.casefold() for name in known}
    unknown = [(name, "exclude") for name in spec.exclude if name not in known]
    unknown += [(name, "windows") for name in points if name.strip().casefold() not in folded]
    for name, key in unknown:
        hint = suggest(name, known) or f" The columns are {first_few(known, 12)}."
        raise UsageError(f"{key}: there is no column {show(name)}.{hint}")


def without_excluded(spec: Spec) -> Spec:
    kept = {
        name: feature
        for name, feature in spec.features.items()
        if name not in spec.exclude and feature.column not in spec.exclude
    }
    if spec.features and not kept:
        raise UsageError("every column is excluded, so records would hold nothing.")
    return with_features(spec, kept)


def read_side_file(path: str, key: str) -> bytes:
    """A file that the spec names under `key`."""
    if files.info(path) is None:
        raise UsageError(f"{path}: no such file ({key}). A path in a spec is relative to the spec.")
    return files.read(path)


def open_complete_source(spec: Spec, output: str | None = None) -> tuple[Source, Listing]:
    """For a user's own pipeline, in which there is no inference job."""
    source, listing = find_inputs(spec, output)
    spec = resolve(source, listing).spec
    if not spec.features:
        raise UsageError("the spec declares no features. Get them from recordmill.infer(...).")
    return with_spec(source, spec), listing
