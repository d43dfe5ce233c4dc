"""Which of the sources in `splits.py` decides the splits of a set."""

from collections.abc import Sequence

from recordmill.sources.annotations.draft import Draft
from recordmill.sources.annotations.splits import (
    SplitLists,
    splits_by_claims,
    splits_by_name,
    splits_by_yaml,
)
from recordmill.sources.annotations.words import folder_of, name_of, split_of_folder

IN_NO_SPLIT = "in no split"


def divide(draft: Draft) -> None:
    """The input's own splits go first, then those of annotations, folders and lists."""
    paths, roles = draft.reading.options.paths, draft.roles
    if list(paths) != ["train"]:
        return
    by_file = splits_by_name(roles.annotations) if roles.format in ("coco", "csv") else {}
    is_named = all(split_of_folder(name_of(each.rstrip("/"))) for each in paths["train"])
    if len(by_file) == len(roles.annotations) and len({*by_file.values()}) == 1:
        spanned = {image.file.split for image in roles.placed if image.file.path in draft.claims}
        # One file for the folders of several splits, or for the one that the user calls train.
        by_file = {} if is_named or len(spanned) > 1 else by_file
    if draft.options.annotations and isinstance(draft.options.annotations.paths, dict):
        by_file = {file: str(draft.stated_split(file.path)) for file in roles.annotations}
    draft.splits, problems = splits_by_claims(draft.claims, by_file)
    draft.problems = problems | draft.problems
    if draft.splits or len(roles.splits) > 1:
        return
    images = [image.file.path for image in roles.placed]
    draft.splits = splits_by_yaml(draft.class_file.folders, images)
    if roles.split_lists and not draft.splits:
        divide_by_lists(draft, images)


def divide_by_lists(draft: Draft, images: Sequence[str]) -> None:
    files = draft.roles.split_lists
    lists = SplitLists(files, draft.finder, draft.storage, draft.encoding)
    draft.splits, draft.problems = lists.splits, lists.problems | draft.problems
    draft.add_strays(lists.strays)
    draft.found.notes.append(f"splits in {', '.join(name_of(file.path) for file in files)}")
    unlisted = [path for path in images if path not in lists.splits]
    cause = f"no list in {folder_of(files[0].path)} names them. Add them to one to keep them."
    draft.leave_out(unlisted, IN_NO_SPLIT, cause)
