"""Reading labels, annotations and masks, and attaching each to its image."""

from collections.abc import Sequence
from itertools import groupby

from recordmill.schemas.errors import DataError, counted, show
from recordmill.sources.annotations import classes, yolo
from recordmill.sources.annotations.draft import Draft
from recordmill.sources.annotations.files import problem_of
from recordmill.sources.annotations.listing import FORMAT_NAMES
from recordmill.sources.annotations.metadata import MetadataTable
from recordmill.sources.annotations.model import Claim, Claims, Problem
from recordmill.sources.annotations.splits import unmatched
from recordmill.sources.annotations.table import captions_in, read_tables
from recordmill.sources.annotations.words import name_of, split_in_name, stem_of
from recordmill.sources.images.catalog import label_images
from recordmill.sources.images.labels import LabelTable, is_json_lines
from recordmill.sources.images.picture import BadAnnotation
from recordmill.storage.listing import InputFile


def add_labels(draft: Draft) -> None:
    catalog, found = draft.catalog, draft.found
    if is_json_lines(draft.options):
        catalog.table = table = MetadataTable(catalog.label_files, draft.reading, draft.storage)
        catalog.documents, found.has_boxes = table.documents, table.has_objects
        found.notes += table.notes
    elif draft.options.labels:
        catalog.table = LabelTable(catalog.label_files, draft.reading, draft.storage)
    label_images(catalog, draft.roles.placed, draft.reading, draft.storage)
    found.has_captions = bool(catalog.table and catalog.table.caption)
    for path, rows in catalog.rows.items() if found.has_boxes or found.has_captions else ():
        try:
            objects, captions = None, None
            if isinstance(own := catalog.table, MetadataTable):
                objects = own.objects_in(rows[0]) if own.has_objects else None
                captions = [text for row in rows for text in own.captions_in(row)]
            elif own:
                captions = captions_in(rows, str(own.caption))
            captions = captions if found.has_captions else None
            draft.claims[path].append(Claim(rows[0].file, "", rows[0].line, objects, captions))
        except BadAnnotation as bad:
            draft.problems[path] = problem_of(bad)


def read_annotations(draft: Draft) -> Claims:
    files, path = draft.roles.annotations, draft.options.classes
    if draft.roles.format == "coco":
        from recordmill.sources.annotations.coco import read_coco

        return read_coco(files, draft.storage, bool(path))
    if draft.roles.format == "voc":
        from recordmill.sources.annotations.voc import read_voc

        return read_voc(files, draft.storage, draft.encoding)
    if draft.roles.format == "csv":
        return read_tables(files, draft.reading, draft.storage)
    stated = [path] if path and not classes.is_label_map(path) else []
    paths = [*stated, *(file.path for file in draft.roles.class_files)]
    lists = [yolo.read_class_file(each, draft.storage, draft.encoding) for each in paths]
    draft.class_file = yolo.agreed_classes(lists, bool(stated))
    return yolo.read_yolo(files, draft.class_file, draft.storage, draft.encoding)


def add_annotations(draft: Draft) -> None:
    if not (format := draft.roles.format):
        return
    found, before, files = read_annotations(draft), draft.found, draft.roles.annotations
    found.has_boxes |= before.has_boxes
    found.has_captions |= before.has_captions
    if not (found.has_boxes or found.has_captions):
        raise DataError(f"{files[0].path} has neither boxes nor captions. Name another file.")
    draft.found, kinds = found, ["boxes"] * found.has_boxes + ["captions"] * found.has_captions
    names = list(dict.fromkeys(name_of(file.path) for file in files))
    where = ", ".join(names) if len(names) <= 4 and format in ("coco", "csv") else ""
    where = where or counted(len(files), "file")
    found.notes.insert(0, f"{FORMAT_NAMES[format]} {' and '.join(kinds)} in {where}")
    if format in ("voc", "yolo"):
        match_by_file_names(draft, found.claims)
    else:
        for file, claims in groupby(found.claims, lambda claim: claim.file):
            match_named(draft, file, list(claims))
    if found.claims and not any(draft.claims.values()):
        first = found.claims[0]
        raise DataError(
            f"{first.file.path} speaks of {show(first.name or stem_of(first.file.path), 200)}, "
            "and neither that nor any other annotated image is in the input. Name the folder "
            "that holds them, or ignore the annotations with images: {layout: file}."
        )
    found.claims = []
    draft.add_strays(found.strays)


def match_named(draft: Draft, file: InputFile, claims: Sequence[Claim]) -> None:
    split, strays = draft.stated_split(file.path) or split_in_name(stem_of(file.path)), []
    for claim in claims:
        found = draft.finder.named(claim.name, file.path, claim.split or split)
        if len(found) == 1:
            draft.claims[found[0]].append(claim)
            continue
        reason = f"{claim.place}: " * bool(claim.place) + unmatched(claim.name, found, "entry")
        strays.append(Problem(file.path, claim.line, reason))
        draft.problems |= dict.fromkeys(found, strays[-1])
    if len(strays) < len(claims) or len(draft.roles.annotations) == 1:
        draft.add_strays(strays)
        return
    # Often only one split of a large set has been downloaded.
    draft.catalog.skipped["annotations_of_absent_images"] += len(claims)
    draft.catalog.warnings.append(
        f"{file.path} is left unused, since none of its {counted(len(claims), 'image')}, such "
        f"as {show(claims[0].name, 200)}, is in the input."
    )


def match_by_file_names(draft: Draft, claims: Sequence[Claim]) -> None:
    """The name inside a file is often stale, so it serves only for an image that has none."""
    rest = []
    for claim in claims:
        if len(found := draft.finder.named_like(claim.file.path)) == 1:
            draft.claims[found[0]].append(claim)
        else:
            rest.append((claim, found))
    for claim, found in rest:
        path, name = claim.file.path, name_of(claim.other_name.replace("\\", "/"))
        others = draft.finder.named_like(path, name) if name else []
        if len(others) == 1 and others[0] not in draft.claims:
            draft.claims[others[0]].append(claim)
        elif claim.problem and not (found or draft.roles.lookout.has_boxes(claim.file)):
            draft.catalog.skipped["other_files"] += 1
        else:
            problem = Problem(path, 0, unmatched(stem_of(path), found, "file"))
            draft.add_strays([problem])
            draft.problems |= dict.fromkeys(found, problem)


def add_masks(draft: Draft) -> None:
    for mask in draft.roles.masks:
        if len(found := draft.finder.masked_by(mask.path)) != 1:
            draft.add_strays([Problem(mask.path, 0, unmatched(stem_of(mask.path), found, "mask"))])
        elif (other := draft.masks.setdefault(found[0], mask)) != mask:
            cause = f"{other.path} is a mask of the same image. Name one under images.masks."
            draft.problems[found[0]] = Problem(mask.path, 0, cause)
    if draft.roles.masks and not draft.masks:
        raise DataError(
            f"no mask is named like an image, as {draft.roles.masks[0].path} is not. Give each "
            "mask its image's name, or correct images.masks."
        )
    draft.found.notes += [counted(len(draft.roles.masks), "mask")] * bool(draft.masks)
