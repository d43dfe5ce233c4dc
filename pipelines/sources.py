"""What the launcher does before a graph is built: find the files, and fill in the spec."""

import os
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from recordmill.core import source
from recordmill.core.source import Resolved, Source
from recordmill.pipelines.archive_order import fitted_to_archives
from recordmill.pipelines.column_choice import (
    named_columns,
    refuse_unknown_columns,
    unread_columns,
    with_key_columns,
    without_excluded,
)
from recordmill.pipelines.patterns import patterns_in, with_names_alone, with_patterns_expanded
from recordmill.pipelines.plan import format_of, is_from_memory, reading_of, with_reading
from recordmill.schemas.errors import UsageError
from recordmill.schemas.formats import DEFAULT_FORMAT, FORMATS
from recordmill.schemas.manifest import SPEC
from recordmill.schemas.source_options import CSV_KEYS
from recordmill.schemas.spec import Spec, anchored, need_spec, with_source
from recordmill.schemas.spec_yaml import read_spec
from recordmill.sources.column_patterns import columns_of_all
from recordmill.sources.detection import detect_format, imported, refuse_documents
from recordmill.sources.table_logs import keep_live_files
from recordmill.steps.listed import cuts_rows
from recordmill.storage import files
from recordmill.storage.listing import Listing, NoSuchInput, list_files, mixed_splits
from recordmill.storage.protocol import Storage
from recordmill.storage.with_archives import Files, read_named

# Whoever gives one of these has a table in mind.
TABLE_KEYS = {"delimiter", "header", "quoting", "skip_lines", *CSV_KEYS}
# Each cell of such a table becomes a row, so a unit of work is less of it.
UNPIVOTED_BYTES = 2 << 20


class Completed(NamedTuple):
    """A spec with more filled in, and sentences that tell the user what was found."""

    spec: Spec
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()

    def followed_by(self, spec: Spec, notes: Sequence[str], warnings: Sequence[str]) -> "Completed":
        return Completed(spec, [*self.notes, *notes], [*self.warnings, *warnings])

    def with_findings(self, found: Resolved) -> "Completed":
        return self.followed_by(with_reading(self.spec, found.reading), found.notes, found.warnings)


def open_source(spec: Spec, storage: Storage | None = None) -> Source:
    kind = imported(format_of(spec).source)
    is_unpivoted = spec.windows and spec.windows.points
    size = min(source.UNIT_BYTES, UNPIVOTED_BYTES) if is_unpivoted else source.UNIT_BYTES
    return kind(reading_of(spec), storage or Files(), size)


def find_inputs(spec: Spec, output: str | None = None) -> tuple[Spec, Listing]:
    """The spec with its format set and its paths absolute, and the files."""
    if not any(spec.source.paths.values()):
        raise NoSuchInput("no input. Name a file, folder or glob, or give source.paths in a spec.")
    spec, storage = anchored(spec, os.getcwd()), listing_once()
    if is_from_memory(spec):
        return spec, open_source(spec).list_inputs()
    if spec.source.format is None:
        name = "images" if spec.images else "text" if spec.source.unit else None
        if name is None:
            found = list_files(storage, spec.source.paths, output).files
            name = detect_format(found, storage)
            if name == DEFAULT_FORMAT and not spec.source.model_fields_set & TABLE_KEYS:
                refuse_documents(found, storage)
        spec = with_source(spec, format=name)
    if spec.source.unit and spec.source.format != "text":
        raise UsageError(
            f"--unit (source.unit) applies to plain text, and this is {spec.source.format}. "
            "Leave it out, or use --format text."
        )
    for name, each in FORMATS.items():
        if name != spec.source.format and any(getattr(spec, key) for key in each.own_keys):
            hint = " To hold rows out, use --splits train=0.9,valid=0.1." * bool(spec.valid_count)
            keys = " and ".join(each.own_keys)
            raise UsageError(f"{keys} apply to {name}, and this is {spec.source.format}.{hint}")
    listing = open_source(spec, storage).list_inputs(output)
    if format_of(spec).in_tables:
        named = [path for some in spec.source.paths.values() for path in some]
        listing = keep_live_files(listing, named, storage)
    return fitted_to_archives(spec, listing, storage), listing


def listing_once() -> Storage:
    """Detection lists the input, and so does the source. On an object store that takes long."""
    storage = Files()
    for name in ("info", "walk", "glob"):
        setattr(storage, name, cache(getattr(storage, name)))
    return storage


def resolve(given: Spec, listing: Listing) -> Completed:
    """Apply the schema, what the start of the files shows, and `exclude`."""
    spec, warnings = with_schema_file(given)
    warnings += listing.warnings
    if patterns_in(spec) and format_of(spec).columns != "sampled":
        columns = columns_of_all(open_source(with_names_alone(spec)), listing.files)
        spec = with_patterns_expanded(spec, columns)
    if spec.baseline and not spec.features:
        spec = with_baseline_options(spec)
    is_checked = given.schema_file or named_columns(spec)
    columns = open_source(spec).column_names(listing.files) if is_checked else []
    spec = with_key_columns(spec, columns)
    if given.schema_file and (others := unread_columns(spec, columns)):
        warnings.append(f"not in the schema, and so left out: {', '.join(others)}.")
    if not format_of(spec).row_is_file:  # where train may well be a class
        warnings += mixed_splits(listing.files)
    refuse_unknown_columns(spec, columns)
    spec = without_excluded(spec, columns)
    found = Completed(spec, [], warnings).with_findings(open_source(spec).resolve(listing.files))
    return found._replace(spec=without_excluded(found.spec, columns))


def with_schema_file(spec: Spec) -> tuple[Spec, list[str]]:
    if not spec.schema_file:
        return spec, []
    from recordmill.schemas.given_schema import with_schema

    content = read_named(spec.schema_file, "schema")
    return with_schema(spec, content, is_text=format_of(spec).values == "cells")


def with_baseline_options(spec: Spec) -> Spec:
    """With a baseline's types come the options that gave its cells their meaning."""
    path = f"{spec.baseline}/{SPEC}"
    if files.info(path) is None:
        return spec
    earlier = read_spec(files.read(path), path).source
    keys = {"missing", "decimal", "thousands", "encoding", "quoting", "header", *CSV_KEYS}
    given = spec.source.model_dump(exclude_defaults=True)
    if earlier.format != spec.source.format:
        return spec
    if given.keys() & {"decimal", "thousands"}:
        keys -= {"decimal", "thousands"}
    return with_source(spec, **{key: getattr(earlier, key) for key in keys - given.keys()})


def needs_every_name(spec: Spec, listing: Listing) -> bool:
    """Whether the spec has a pattern, and the input may have columns that its start lacks."""
    if format_of(spec).columns != "sampled" or not (patterns := patterns_in(spec)):
        return False
    return not patterns <= set(open_source(with_names_alone(spec)).column_names(listing.files))


def lacks_types(spec: Spec) -> bool:
    return not spec.features and (not spec.windows or cuts_rows(spec))


def find_typed_inputs(spec: Spec, output: str | None = None) -> tuple[Spec, Listing]:
    """For a user's own pipeline, in which there is no inference job."""
    if need_spec(spec).source.limit:
        raise UsageError(
            "source.limit is for convert, since a pipeline of your own could write the rows "
            "without marking them as partial. Leave it out, and name a small input."
        )
    spec, listing = find_inputs(spec, output)
    if needs_every_name(spec, listing):
        raise UsageError(
            f"in {spec.source.format}, a pattern is matched by reading all the input. Get the spec "
            "from recordmill.infer(...)."
        )
    spec = resolve(spec, listing).spec
    if lacks_types(spec):
        raise UsageError("the spec declares no features. Get them from recordmill.infer(...).")
    return spec, listing
