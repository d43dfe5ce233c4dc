"""Folders of images as a source. An image is one input row."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from typing import NamedTuple

from recordmill.core.batch import Batch, with_counts, without_faults
from recordmill.core.checks import find_faults
from recordmill.core.ledger import Ledger
from recordmill.core.source import MAX_FILES_A_UNIT, Resolved, Source, Span, Unit
from recordmill.records.oversize import without_oversize
from recordmill.schemas.errors import UsageError, counted
from recordmill.schemas.manifest import LABELS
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
from recordmill.sources.images.features import column_names, complete, has_class_names
from recordmill.sources.images.folders import is_split_like
from recordmill.sources.images.labels import IMAGE_ENDINGS, LIST_ENDING, LabelTable, image_options
from recordmill.sources.images.rows import as_bytes, as_utf8, read_images
from recordmill.storage.listing import InputFile, Listing, list_files

TRIAL_IMAGES = 32


class Detail(NamedTuple):
    entry: Entry
    skipped: Counter[str] | None = None  # the label files' counts, which one span carries


class ImageSource(Source):
    plans_from_all = True

    @property
    def table_path(self) -> str | None:
        return image_options(self.reading).labels

    @property
    def reads_csv(self) -> bool:
        return bool(self.table_path)

    @property
    def valid_count(self) -> int | None:
        return self.reading.own["valid_count"]

    def is_wanted(self, path: str) -> bool:
        """By its ending, or by its first bytes if its name has none."""
        if path.lower().endswith(IMAGE_ENDINGS) or path == self.table_path:
            return True
        if is_list(path):
            return not self.table_path
        if re.search(r"\.[a-zA-Z]\w{0,6}$", path):
            return False
        with self.storage.open(path) as file:
            return kind_of(file.read(SIGNATURE_BYTES)) is not None

    def is_shared(self, path: str) -> bool:
        return path == self.table_path or is_list(path)

    def list_inputs(self, output: str | None = None) -> Listing:
        paths = self.reading.options.paths
        listing = list_files(self.storage, paths, output, self.is_wanted)
        images, lists = separated(listing.files, self.reading)
        # A shell expands `photos/*` to whatever lies there.
        named = {path for some in paths.values() for path in some}
        images = [file for file in images if file.path not in named or self.is_wanted(file.path)]
        if not images:
            raise UsageError(
                f"there are no images in {min(named)}. Name the folder that holds them, and a "
                "CSV of labels under images.labels in a spec."
            )
        label_files = [self.table_file()] if self.table_path else self.lists_for(images, lists)
        _, placed = placed_images([*images, *label_files], self.reading)
        kept = [*(image.file for image in placed), *label_files]
        unused = {file.path for file in listing.files} - {file.path for file in kept}
        return Listing(kept, listing.skipped + Counter(other_files=len(unused)), listing.warnings)

    def table_file(self) -> InputFile:
        if found := self.storage.info(str(self.table_path)):
            return InputFile(*found, next(iter(self.reading.options.paths)))
        raise UsageError(
            f"{self.table_path}: no such file (images.labels). "
            "A path in a spec is relative to the spec."
        )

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
        if not self.table_path:
            return column_names(None)
        return column_names(LabelTable(self.table_file(), self.reading, self.storage))

    def resolve(self, files: Sequence[InputFile]) -> Resolved:
        catalog = catalog_of(files, self.reading, self.storage)
        splits = Counter(entry.file.split for entry in catalog.entries if not entry.line)
        if (count := self.valid_count) and splits["valid"]:
            raise UsageError("the input has a valid split already. Leave out --valid-count.")
        if count and count >= splits["train"]:
            raise UsageError(
                f"--valid-count is {count:,}, and train has {counted(splits['train'], 'image')}. "
                "Leave some to train on."
            )
        return complete(self.reading, catalog)

    def plan(self, files: Sequence[InputFile]) -> Iterable[tuple[Span, ...]]:
        catalog = catalog_of(files, self.reading, self.storage)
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
        return len(catalog_of(files, self.reading, self.storage).entries)

    def numbered(self, catalog: Catalog) -> list[Entry]:
        if not has_class_names(self.reading, catalog):
            return catalog.entries
        ids = {name: number for number, name in enumerate(catalog.classes())}
        return [entry._replace(class_id=ids.get(entry.label)) for entry in catalog.entries]

    def rank(self, entry: Entry) -> tuple[bytes, str, int]:
        """Rows that lead to no image come first, so that they stop a job at its start."""
        key = b"%d:%s" % (self.reading.seed, as_bytes(entry.name))
        digest = b"" if entry.line else hashlib.sha256(key).digest()
        return digest, entry.file.path, entry.line

    def runs(self, entries: Sequence[Entry]) -> Iterator[Sequence[Entry]]:
        # Re-encoding can turn a small file into a large one.
        target = image_options(self.reading).reencode
        side = (target.height or target.width or 0) if target else 0
        first = size = 0
        for index, entry in enumerate(entries):
            weight = 0 if entry.line else max(entry.file.size, side * side)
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
        yield with_counts(batch, Ledger(skipped=+(unit.spans[0].detail.skipped or Counter())))

    def assets(self, files: Sequence[InputFile]) -> dict[str, bytes]:
        catalog = catalog_of(files, self.reading, self.storage)
        if not has_class_names(self.reading, catalog):
            return {}
        return {LABELS: as_utf8("".join(f"{name}\n" for name in catalog.classes()))}
