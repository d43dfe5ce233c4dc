"""Folders of images as a source. An image is one input row."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from os import cpu_count
from typing import NamedTuple

from recordmill.core.batch import Batch, with_counts, without_faults
from recordmill.core.checks import find_faults
from recordmill.core.ledger import Ledger
from recordmill.core.source import MAX_FILES_A_UNIT, Resolved, Source, Span, Unit
from recordmill.records.oversize import without_oversize
from recordmill.schemas.errors import UsageError, counted
from recordmill.schemas.images import Images
from recordmill.schemas.manifest import LABELS
from recordmill.sources.annotations.words import is_companion, may_be_annotated, may_have_neighbours
from recordmill.sources.images.catalog import (
    Catalog,
    Entry,
    catalog_of,
    is_list,
    listed_folder,
    placed_images,
    separated,
    spelling,
)
from recordmill.sources.images.checks import SIGNATURE_BYTES, kind_of
from recordmill.sources.images.features import OWN_COLUMNS, column_names, complete, has_class_names
from recordmill.sources.images.folders import is_split_like
from recordmill.sources.images.labels import IMAGE_ENDINGS, LIST_ENDING, image_options, table_paths
from recordmill.sources.images.rows import as_utf8, drop_cause, read_images
from recordmill.storage.listing import InputFile, Listing, list_files
from recordmill.storage.names import as_bytes

TRIAL_IMAGES = 32


class Detail(NamedTuple):
    entry: Entry
    skipped: Counter[str] | None = None  # the label files' counts, which one span carries


class ImageSource(Source):
    plans_from_all = True

    @property
    def options(self) -> Images:
        return image_options(self.reading)

    @property
    def reads_csv(self) -> bool:
        annotations = self.options.annotations
        return bool(self.options.labels or (annotations and annotations.format in (None, "csv")))

    @property
    def valid_count(self) -> int | None:
        return self.reading.own["valid_count"]

    def is_wanted(self, path: str) -> bool:
        """By its ending, or by its first bytes if its name has none."""
        if path.lower().endswith(IMAGE_ENDINGS) or path in table_paths(self.options):
            return True
        if is_list(path):
            return not self.options.labels
        if re.search(r"\.[a-zA-Z]\w{0,6}$", path):
            return False
        with self.storage.open(path) as file:
            return kind_of(file.read(SIGNATURE_BYTES)) is not None

    def may_be_wanted(self, path: str) -> bool:
        return is_companion(path) or self.is_wanted(path)

    def is_shared(self, path: str) -> bool:
        if path in table_paths(self.options) or is_list(path):
            return True
        if not is_companion(path) or self.options.layout == "samples":
            return False
        from recordmill.sources.annotations.recognition import speaks_of_many

        return speaks_of_many(path, self.storage)

    def list_inputs(self, output: str | None = None) -> Listing:
        paths = self.reading.options.paths
        listing = list_files(self.storage, paths, output, self.may_be_wanted)
        # A shell expands `photos/*` to whatever lies there.
        named = {path for some in paths.values() for path in some}
        found = [f for f in listing.files if f.path not in named or self.may_be_wanted(f.path)]
        images, lists = separated(found, self.reading)
        images = [file for file in images if not is_companion(file.path)]
        if not images:
            list_files(self.storage, paths, output, self.is_wanted)  # which may say what is there
            raise UsageError(
                f"there are no images in {min(named)}. Name the folder that holds them, and a "
                "CSV of labels under images.labels in a spec."
            )
        lists = [] if self.options.labels else self.lists_for(images, lists)
        if may_be_annotated(found, self.options) or (not lists and may_have_neighbours(named)):
            from recordmill.sources.annotations.listing import annotated_listing

            others = [f for f in found if is_companion(f.path) and not is_list(f.path)]
            kept, warnings = annotated_listing(
                [*images, *others], lists, self.reading, self.storage, output
            )
        else:
            placed = placed_images([*images, *lists], self.reading)[1]
            kept, warnings = [*(image.file for image in placed), *lists], []
        unused = {file.path for file in listing.files} - {file.path for file in kept}
        skipped = listing.skipped + Counter(other_files=len(unused))
        return Listing(kept, skipped, [*listing.warnings, *warnings])

    def catalog(self, files: Sequence[InputFile]) -> Catalog:
        if not may_be_annotated(files, self.options):
            return catalog_of(files, self.reading, self.storage)
        from recordmill.sources.annotations.assembly import annotated_catalog

        return annotated_catalog(files, self.reading, self.storage)

    def lists_for(self, images: Sequence[InputFile], found: Sequence[InputFile]) -> list[InputFile]:
        """The lists that speak of a folder of these images, even from outside the input."""
        parents = {file.path.rpartition("/")[0]: file.split for file in images}
        above = {spelling(p[: cut.start()]) for p in parents for cut in re.finditer("/|$", p)}
        lists = {
            file.path: file
            for file in found
            if listed_folder(file) in above or is_split_like(listed_folder(file))
        }
        named = {p.rstrip("/"): s for s, some in self.reading.options.paths.items() for p in some}
        outside = {folder: split for folder, split in named.items() if spelling(folder) in above}
        for folder, split in (outside | (parents if len(parents) == 1 else {})).items():
            if beside := self.storage.info(folder + LIST_ENDING):
                lists.setdefault(beside.path, InputFile(*beside, split))
        return sorted(lists.values())

    def column_names(self, files: Sequence[InputFile]) -> list[str]:
        """Patterns ask file by file, and the columns of an image depend on the other files."""
        return self.all_column_names if len(files) == 1 else self.columns_given(files)

    @cached_property
    def all_column_names(self) -> list[str]:
        return self.columns_given(self.list_inputs().files)

    def columns_given(self, files: Sequence[InputFile]) -> list[str]:
        if not may_be_annotated(files, self.options):
            return OWN_COLUMNS
        return column_names(self.reading, self.catalog(files))

    def resolve(self, files: Sequence[InputFile]) -> Resolved:
        catalog = self.catalog(files)
        splits = Counter(entry.file.split for entry in catalog.entries if is_written(entry))
        if (count := self.valid_count) and splits["valid"]:
            raise UsageError("the input has a valid split already. Leave out --valid-count.")
        if count and count >= splits["train"]:
            raise UsageError(
                f"--valid-count is {count:,}, and train has {counted(splits['train'], 'image')}. "
                "Leave some to train on."
            )
        return complete(self.reading, catalog)

    def plan(self, files: Sequence[InputFile]) -> Iterable[tuple[Span, ...]]:
        catalog = self.catalog(files)
        by_split: dict[str, list[Entry]] = defaultdict(list)
        for entry in sorted(self.numbered(catalog), key=self.rank):
            by_split[entry.file.split].append(entry)
        if self.valid_count:
            end = self.end_of_valid(by_split["train"], self.valid_count)
            by_split["valid"], by_split["train"] = by_split["train"][:end], by_split["train"][end:]
        skipped: Counter[str] | None = catalog.skipped
        for split, entries in sorted(by_split.items()):
            for run in self.runs(entries):
                spans = []
                for entry in run:
                    file = entry.file._replace(split=split)
                    spans.append(Span(file, 0, file.size, Detail(entry, skipped)))
                    skipped = None
                yield tuple(spans)

    def most_rows(self, files: Sequence[InputFile]) -> int:
        return len(self.catalog(files).entries)

    def expected_rows(self, spans: Sequence[Span]) -> int:
        return len(spans)

    def numbered(self, catalog: Catalog) -> list[Entry]:
        if not has_class_names(self.reading, catalog):
            return catalog.entries
        ids = {name: number for number, name in enumerate(catalog.classes())}
        return [entry._replace(class_id=ids.get(entry.label)) for entry in catalog.entries]

    def rank(self, entry: Entry) -> tuple[bool, bytes, str, int]:
        """Rows that lead to no image come first, so that they stop a job at its start."""
        key = b"%d:%s" % (self.reading.seed, as_bytes(entry.name))
        digest = hashlib.sha256(key).digest() if entry.has_image else b""
        return bool(drop_cause(entry)), digest, entry.file.path, entry.line

    def runs(self, entries: Sequence[Entry]) -> Iterator[Sequence[Entry]]:
        # Re-encoding can turn a small file into a large one.
        side = self.options.reencode.side if self.options.reencode else 0
        first = size = 0
        for index, entry in enumerate(entries):
            weight = max(entry.file.size, side * side) if is_written(entry) else 0
            weight += entry.annotated.weight if entry.annotated else 0
            if index > first and (
                size + weight > self.unit_bytes or index - first == MAX_FILES_A_UNIT
            ):
                yield entries[first:index]
                first, size = index, 0
            size += weight
        if entries:
            yield entries[first:]

    def end_of_valid(self, entries: Sequence[Entry], count: int) -> int:
        """How many entries give `count` records. If rejects are tolerated, only a trial shows."""
        if not self.reading.tolerates_rejects:
            return count
        end = 0
        with ThreadPoolExecutor(self.reading.workers or cpu_count()) as pool:
            while count and end < len(entries):
                tried = entries[end : end + count]
                parts = (tried[at : at + TRIAL_IMAGES] for at in range(0, len(tried), TRIAL_IMAGES))
                end, count = end + len(tried), count - sum(pool.map(self.count_records, parts))
        return end

    def count_records(self, entries: Sequence[Entry]) -> int:
        batch = read_images(entries, self.reading, self.storage)
        features = self.reading.features.items()
        faults = [f for name, each in features for f in find_faults(name, batch.rows[name], each)]
        return len(without_oversize(without_faults(batch, faults)))

    def read(self, unit: Unit) -> Iterator[Batch]:
        batch = read_images([span.detail.entry for span in unit.spans], self.reading, self.storage)
        skipped = next(filter(None, (span.detail.skipped for span in unit.spans)), Counter[str]())
        yield with_counts(batch, Ledger(skipped=+skipped))

    def assets(self, files: Sequence[InputFile]) -> dict[str, bytes]:
        catalog = self.catalog(files)
        if catalog.options:
            from recordmill.sources.annotations.memory import forget

            forget()  # the job is at its end
        if not has_class_names(self.reading, catalog):
            return catalog.assets
        names = as_utf8("".join(f"{name}\n" for name in catalog.classes()))
        return {LABELS: names, **catalog.assets}


def is_written(entry: Entry) -> bool:
    """As far as can be told without reading it."""
    return entry.has_image and not drop_cause(entry)
