"""What the launcher does before a graph is built: find the files, and fill in the spec."""

import os
from functools import cache

from recordmill.core.source import Resolved, Source
from recordmill.pipelines.column_choice import (
    named_columns,
    refuse_unknown_columns,
    unread_columns,
    without_excluded,
)
from recordmill.schemas.errors import UsageError
from recordmill.schemas.manifest import SPEC
from recordmill.schemas.spec import Spec, anchored, with_source
from recordmill.schemas.spec_yaml import read_spec
from recordmill.sources.detection import detect_format, open_source
from recordmill.storage import files
from recordmill.storage.listing import Listing, mixed_splits
from recordmill.storage.protocol import Storage


def find_inputs(spec: Spec, output: str | None = None) -> tuple[Source, Listing]:
    """The source for a spec, with its format set and its paths absolute, and the files."""
    if not any(spec.source.paths.values()):
        raise UsageError("no input. Name a file, folder or glob, or give source.paths in a spec.")
    spec, storage = anchored(spec, os.getcwd()), listing_once()
    if spec.source.format is None:
        spec = with_source(spec, format=detect_format(spec, storage, output))
    if (spec.valid_count or spec.images) and spec.source.format != "images":
        raise UsageError(
            f"valid_count and images apply to images, and this is {spec.source.format}. "
            "To hold rows out, use --splits train=0.9,valid=0.1."
        )
    listing = open_source(spec, storage).list_inputs(output)
    return open_source(spec, files.Files()), listing


def listing_once() -> Storage:
    """Detection lists the input, and so does the source. On an object store that takes long."""
    storage = files.Files()
    for name in ("info", "walk", "glob"):
        setattr(storage, name, cache(getattr(storage, name)))
    return storage


def with_spec(source: Source, spec: Spec) -> Source:
    return open_source(spec, source.storage)


def resolve(source: Source, listing: Listing) -> Resolved:
    """Apply the schema, what the start of the files shows, and `exclude`."""
    spec, warnings = source.spec, list[str]()
    if spec.schema_file:
        from recordmill.schemas.given_schema import with_schema

        spec, warnings = with_schema(spec, files.read_named(spec.schema_file, "schema"))
    if spec.baseline and not spec.features:
        spec = with_baseline_options(spec)
    is_checked = source.spec.schema_file or named_columns(spec)
    columns = with_spec(source, spec).column_names(listing.files) if is_checked else []
    if source.spec.schema_file and (others := unread_columns(spec, columns)):
        warnings.append(f"not in the schema, and so left out: {', '.join(others)}.")
    if spec.source.format != "images":  # where train may well be a class
        warnings += mixed_splits(listing.files)
    refuse_unknown_columns(spec, columns)
    resolved = with_spec(source, without_excluded(spec, columns)).resolve(listing.files)
    return Resolved(
        without_excluded(resolved.spec, columns), resolved.notes, [*warnings, *resolved.warnings]
    )


def with_baseline_options(spec: Spec) -> Spec:
    """With a baseline's types come the options that gave its cells their meaning."""
    path = f"{spec.baseline}/{SPEC}"
    if files.info(path) is None:
        return spec
    earlier = read_spec(files.read(path), path).source
    keys = {"missing", "decimal", "thousands", "encoding", "quoting", "header"}
    given = spec.source.model_dump(exclude_defaults=True)
    if earlier.format != spec.source.format:
        return spec
    if given.keys() & {"decimal", "thousands"}:
        keys -= {"decimal", "thousands"}
    return with_source(spec, **{key: getattr(earlier, key) for key in keys - given.keys()})


def open_complete_source(spec: Spec, output: str | None = None) -> tuple[Source, Listing]:
    """For a user's own pipeline, in which there is no inference job."""
    if not isinstance(spec, Spec):
        raise UsageError(f"{spec!r:.60} is not a Spec. Get one from recordmill.infer(spec=...).")
    source, listing = find_inputs(spec, output)
    spec = resolve(source, listing).spec
    if not spec.features and not spec.windows:
        raise UsageError("the spec declares no features. Get them from recordmill.infer(...).")
    return with_spec(source, spec), listing
