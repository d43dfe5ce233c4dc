"""The catalog of annotated images: each with its split, objects, captions and mask."""

from collections.abc import Sequence
from dataclasses import replace

from recordmill.core.source import Reading
from recordmill.schemas import image_keys as keys
from recordmill.schemas.errors import UsageError
from recordmill.sources.annotations.attaching import add_annotations, add_labels, add_masks
from recordmill.sources.annotations.dividing import divide
from recordmill.sources.annotations.draft import Draft
from recordmill.sources.annotations.entries import finish_entries
from recordmill.sources.annotations.gaps import mind_gaps
from recordmill.sources.annotations.memory import remembered
from recordmill.sources.annotations.model import Annotated
from recordmill.sources.annotations.roles import roles_of
from recordmill.sources.annotations.samples import add_samples
from recordmill.sources.images.catalog import Catalog, fix_classes, read_stated
from recordmill.sources.images.labels import asks_for_label, readers_of
from recordmill.storage.listing import InputFile
from recordmill.storage.protocol import Storage


def annotated_catalog(files: Sequence[InputFile], reading: Reading, storage: Storage) -> Catalog:
    roles = roles_of(files, reading, storage)
    options = roles.settled
    given = read_stated(storage, options.classes, "images.classes") if options.classes else None
    columns = (keys.OBJECT_LABEL, keys.MASK, keys.CAPTION)
    optional = {c for c in columns if any(f.may_be_absent for f in readers_of(reading, c).values())}
    wants_label = asks_for_label(reading) and bool(options.labels)
    key = tuple(files), options, reading.options, given, optional, wants_label
    own = replace(reading, own={**reading.own, "images": options})
    return remembered("catalog", key, lambda: build(Draft(roles, own, storage, optional), given))


def build(draft: Draft, given: bytes | None) -> Catalog:
    catalog, roles = draft.catalog, draft.roles
    if roles.layout == "samples":
        add_samples(catalog, roles, draft.storage, draft.encoding)
    else:
        add_labels(draft)
        add_annotations(draft)
        add_masks(draft)
        divide(draft)
        mind_gaps(draft)
        finish_entries(draft)
    if given is not None and not draft.has_given_objects:
        if catalog.features and not any(entry.label for entry in catalog.entries):
            raise UsageError(
                "images.classes numbers the classes of images or of boxes, and these images "
                "have neither. Leave it out: a mask keeps its own ids."
            )
        fix_classes(catalog, draft.options.classes, given)
    if catalog.features or catalog.documents:
        bare = Annotated()
        catalog.entries = [
            e if e.annotated else e._replace(annotated=bare) for e in catalog.entries
        ]
    catalog.rows = {}
    return catalog
