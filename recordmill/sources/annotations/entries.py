"""Finishing the catalog: its columns, its classes, and each image's entry."""

import hashlib

from recordmill.schemas import image_keys as keys
from recordmill.schemas.errors import show
from recordmill.schemas.manifest import LABEL_MAP
from recordmill.sources.annotations import classes
from recordmill.sources.annotations.columns import OBJECT_COLUMNS, features_named
from recordmill.sources.annotations.draft import Draft
from recordmill.sources.annotations.model import Annotated, Claim, Objects, Problem
from recordmill.sources.annotations.roles import refuse_instance_masks
from recordmill.sources.annotations.words import name_of
from recordmill.sources.images.catalog import Entry
from recordmill.storage.listing import InputFile
from recordmill.storage.names import as_bytes


def finish_entries(draft: Draft) -> None:
    catalog, found = draft.catalog, draft.found
    columns = written_columns(draft)
    catalog.features = features_named(columns, draft.optional)
    catalog.skipped += found.skipped
    catalog.warnings += found.warnings
    catalog.notes += found.notes
    if not (columns or catalog.documents):
        return
    numbering = numbering_for(draft)
    catalog.entries = [
        finished_entry(draft, e, numbering) if e.has_image else e for e in catalog.entries
    ]
    if found.has_boxes:
        describe_classes(draft, numbering)


def numbering_for(draft: Draft) -> classes.Numbering:
    format, path = draft.roles.format, draft.options.classes
    if draft.has_given_objects and (format != "yolo" or classes.is_label_map(path)):
        return classes.Numbering(classes.read_given(path, draft.storage, draft.encoding), path)
    if format in ("coco", "yolo"):
        return classes.Numbering(dict(draft.found.classes))
    objects = (c.objects for own in draft.claims.values() for c in own if c.objects)
    return classes.Numbering(classes.own_classes(objects))


def written_columns(draft: Draft) -> list[str]:
    found, wanted = draft.found, draft.options.annotations
    columns = [*OBJECT_COLUMNS[: None if found.has_difficulty else -2]] * found.has_boxes
    if wanted and wanted.instance_masks:
        if not (found.has_boxes and wanted.format):
            refuse_instance_masks(wanted)
        columns.append(keys.OBJECT_MASK)
    columns += [keys.MASK, keys.MASK_FORMAT] * bool(draft.masks)
    columns += [keys.CAPTION] * found.has_captions
    return [keys.SOURCE_ID, *columns] if columns else []


def finished_entry(draft: Draft, entry: Entry, numbering: classes.Numbering) -> Entry:
    path = entry.file.path
    problem, objects, source_id, captions = draft.problems.get(path), None, "", list[str]()
    for claim in draft.claims.pop(path, ()):
        if objects and claim.objects:
            problem = problem or repeated(claim, objects.file, entry.name)
        problem, objects = problem or claim.problem, objects or claim.objects
        captions += claim.captions or ()
        source_id = source_id or claim.source_id
    numbered = numbering.numbered(objects) if objects and not problem else None
    if isinstance(numbered, Problem):
        problem, numbered = numbered, None
    rows = draft.catalog.rows.get(path) if draft.catalog.documents else None
    annotated = Annotated(
        source_id or number_for(entry.name),
        numbered,
        captions,
        draft.masks.get(path),
        row=(rows[0].file.path, rows[0].line) if rows else None,
        problem=problem,
        left_out=draft.left_out.get(path),
    )
    file, split = entry.file, draft.splits.get(path, entry.file.split)
    file = file if split == file.split else file._replace(split=split)
    return entry._replace(file=file, cells={} if rows else entry.cells, annotated=annotated)


def describe_classes(draft: Draft, numbering: classes.Numbering) -> None:
    catalog, names = draft.catalog, dict(numbering.names)
    own = (entry.annotated.objects for entry in catalog.entries if entry.annotated)
    if 0 in names and any(isinstance(each, Objects) and 0 in each.ids for each in own):
        catalog.warnings.append(
            f"the class {show(names[0])} has the id 0, which detection models take for the "
            "background. To count from 1, list the names in a file under images.classes."
        )
    elif not classes.BACKGROUND.fullmatch(names.get(0, "")):
        names.pop(0, None)  # the Object Detection API refuses any other name for it
    if draft.roles.format == "yolo" and not draft.class_file.names and not numbering.path:
        catalog.warnings.append(
            "no data.yaml, classes.txt or .names file was found, so each class is named by "
            "its number. Name such a file under images.classes in a spec."
        )
    catalog.warnings += [] if numbering.path else classes.look_alikes(names.values())
    source = f" named in {name_of(draft.class_file.path)}" * bool(draft.class_file.path)
    catalog.notes.append(f"{len(names):,} class{'es' * (len(names) != 1)} of objects{source}")
    catalog.assets[LABEL_MAP] = classes.label_map_text(names)


def repeated(claim: Claim, other: InputFile, name: str) -> Problem:
    where = "an earlier entry" if other == claim.file else other.path
    fix = "Remove one" + ", or name one under images.annotations.paths" * (other != claim.file)
    cause = f"{claim.place}: " * bool(claim.place) + f"{where} annotates {show(name)} too. {fix}."
    return Problem(claim.file.path, claim.line, cause)


def number_for(name: str) -> str:
    """Model Garden reads a source id as an integer."""
    stem = name.rpartition(".")[0]
    if stem.isascii() and stem.isdigit() and len(stem) < 19:
        return str(int(stem))
    return str(int.from_bytes(hashlib.sha256(as_bytes(name)).digest()[:6]))
