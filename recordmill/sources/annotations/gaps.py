"""Images that nothing annotates: background, left out, or rejected."""

from collections.abc import Iterable

from recordmill.schemas import image_keys as keys
from recordmill.sources.annotations.draft import Draft
from recordmill.sources.annotations.model import Problem
from recordmill.sources.annotations.words import folder_of

NOT_ANNOTATED = "not annotated"
KEEP_OBJECTS = f"{keys.OBJECT_LABEL}: {{type: int64, repeated: true, required: false}}"
KEEP_MASKS = f"{keys.MASK}: {{type: bytes, required: false}}"
KEEP_CAPTIONS = f"{keys.CAPTION}: {{type: bytes, repeated: true, required: false}}"


def mind_gaps(draft: Draft) -> None:
    """An image is background if its neighbours have annotations, or COCO lists it."""
    found, format = draft.found, draft.roles.format
    column = keys.OBJECT_LABEL if found.has_boxes else keys.CAPTION
    if format and column not in draft.optional:
        speaks = (lambda c: c.objects) if found.has_boxes else (lambda c: c.captions is not None)
        spoken_of = (path for path, own in draft.claims.items() if any(map(speaks, own)))
        near, far = images_without(draft, spoken_of)
        near, far = ([], sorted(near + far)) if format == "coco" else (near, far)
        fix = KEEP_OBJECTS if found.has_boxes else KEEP_CAPTIONS
        scope = "them" if format == "coco" else "any image of their folder"
        cause = f"no annotation speaks of {scope}. To keep them, declare {fix}."
        draft.leave_out(far, NOT_ANNOTATED, cause)
        lacking = "objects, as background" if found.has_boxes else "captions"
        draft.warn_of(near, f"have no annotation, and are written without {lacking}.")
    if draft.masks and keys.MASK not in draft.optional:
        near, far = images_without(draft, draft.masks)
        cause = f"no image of their folder has a mask. To keep them, declare {KEEP_MASKS}."
        draft.leave_out(far, NOT_ANNOTATED, cause)
        cause = f"the image has no mask. Give it one, remove it, or declare {KEEP_MASKS}."
        draft.problems |= {path: Problem(path, 0, cause) for path in near}


def images_without(draft: Draft, having: Iterable[str]) -> tuple[list[str], list[str]]:
    """The other images: those in a folder with some of `having`, and those in any other."""
    known = {*having, *draft.problems}
    homes, paths = set(map(folder_of, known)), (e.file.path for e in draft.roles.placed)
    rest = [path for path in paths if path not in known and path not in draft.left_out]
    near = [path for path in rest if folder_of(path) in homes]
    return near, [path for path in rest if folder_of(path) not in homes]
