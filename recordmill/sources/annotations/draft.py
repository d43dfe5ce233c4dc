"""What is known of annotated images while their catalog is being made."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from recordmill.core.source import Reading
from recordmill.schemas.errors import DataError
from recordmill.sources.annotations import classes, yolo
from recordmill.sources.annotations.model import Claim, Claims, Problem
from recordmill.sources.annotations.roles import Roles, is_under
from recordmill.sources.annotations.words import name_of
from recordmill.sources.images.catalog import Catalog, orphan
from recordmill.storage.listing import InputFile
from recordmill.storage.protocol import Storage


class Draft:
    """`optional` are the columns that the spec lets an image be without."""

    def __init__(
        self, roles: Roles, reading: Reading, storage: Storage, optional: set[str]
    ) -> None:
        self.roles, self.reading, self.storage, self.optional = roles, reading, storage, optional
        self.options, self.finder = reading.own["images"], roles.lookout.finder
        self.encoding = reading.options.encoding
        self.catalog = Catalog(roles.layout, label_files=roles.label_files, options=self.options)
        self.found, self.class_file = Claims(), yolo.ClassFile()
        self.files = {file.path: file for file in roles.files}
        # Each of these is by the image's path.
        self.claims: dict[str, list[Claim]] = defaultdict(list)
        self.masks: dict[str, InputFile] = {}
        self.problems: dict[str, Problem] = {}
        self.splits: dict[str, str] = {}
        self.left_out: dict[str, str] = {}

    @property
    def has_given_objects(self) -> bool:
        """Whether `images.classes` is for the objects, and not for the images."""
        if not (path := self.options.classes) or not self.found.has_boxes:
            return False
        return classes.is_label_map(path) or not any(e.label for e in self.catalog.entries)

    def add_strays(self, strays: Iterable[Problem]) -> None:
        for path, line, reason in strays:
            self.catalog.entries.append(orphan(self.files[path], name_of(path), line, b"", reason))

    def stated_split(self, path: str) -> str | None:
        paths = self.options.annotations.paths
        by_split = paths.items() if isinstance(paths, dict) else ()
        return next((s for s, some in by_split if any(is_under(path, p) for p in some)), None)

    def leave_out(self, paths: Sequence[str], reason: str, cause: str) -> None:
        self.left_out |= dict.fromkeys(paths, reason)
        kept = {e.file.split for e in self.roles.placed if e.file.path not in self.left_out}
        named = self.reading.options.paths
        for split in (each for each in named if paths and len(named) > 1 and each not in kept):
            raise DataError(f"all images of {split} would be left out, since {cause}")
        self.warn_of(paths, f"are left out, since {cause}")

    def warn_of(self, paths: Sequence[str], text: str) -> None:
        if paths:
            self.catalog.warnings.append(
                f"{len(paths):,} of the images, such as {paths[0]}, {text}"
            )
