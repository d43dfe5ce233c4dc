"""TFRecord files of Examples or SequenceExamples as input, plain or compressed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa

from recordmill.core.batch import (
    SPLIT_KEY,
    Batch,
    Origin,
    Passage,
    empty_batch,
    join_batches,
    without_faults,
)
from recordmill.core.ledger import Ledger
from recordmill.core.source import Profiled, Resolved, Scanned, Span, Unit
from recordmill.records.decode import Examples, parse
from recordmill.records.frames import BLOCK_BYTES, compression_in, read_records
from recordmill.records.header import may_hold_records
from recordmill.schemas.errors import DataError, UsageError
from recordmill.schemas.manifest import LABELS, VOCABULARY
from recordmill.sources.tfrecord import datasets, spans
from recordmill.sources.tfrecord.declared import FeatureReader
from recordmill.sources.tfrecord.inference import Profile, infer_features, names_to_keep, profile_of
from recordmill.storage.compression import decompressed
from recordmill.storage.listing import InputFile, Listing, list_files
from recordmill.storage.names import link_target

SAMPLED_FILES = 3


class TfRecordSource(Scanned, Profiled):
    """A span counts bytes of the file, and its `detail` is the number of records before it."""

    def is_wanted(self, path: str) -> bool:
        return may_hold_records(path)

    def list_inputs(self, output: str | None = None) -> Listing:
        """A dataset's folder stands for the shards in its manifest, each under its own split."""
        paths: dict[str, list[str]] = {}
        for split, patterns in self.reading.options.paths.items():
            for pattern in patterns:
                folder = pattern.rstrip("/")
                if not (manifest := datasets.manifest_in(self.storage, folder)):
                    paths.setdefault(split, []).append(pattern)
                    continue
                if folder == output:
                    raise UsageError(f"{folder} is both input and output. Write to a new folder.")
                for shard in datasets.shards_of(self.storage, folder, manifest, split):
                    paths.setdefault(shard.split, []).append(shard.path)
        return list_files(self.storage, paths, output, self.is_wanted, link_target)

    def only_dataset(self) -> str | None:
        folders = [
            path.rstrip("/") for paths in self.reading.options.paths.values() for path in paths
        ]
        is_dataset = len(folders) == 1 and datasets.manifest_in(self.storage, folders[0])
        return folders[0] if is_dataset else None

    def resolve(self, files: Sequence[InputFile]) -> Resolved:
        for name, feature in self.reading.declared.items():
            is_stored_list = (feature.repeated or feature.sequence) and not (
                feature.separator or feature.columns or feature.tokenize
            )
            if is_stored_list and (feature.missing or feature.format):
                raise UsageError(
                    f"feature {name}: in records, missing and format apply to a single value. "
                    "Leave them out for a list."
                )
        is_for_steps = self.reading.for_steps.keys() - {SPLIT_KEY}
        if self.reading.declared or is_for_steps or not (folder := self.only_dataset()):
            return Resolved(self.reading)
        features = datasets.features_of(self.storage, folder)
        wanted = names_to_keep(features, self.reading.exclude)
        kept = {name: feature for name, feature in features.items() if name in wanted}
        return Resolved(self.reading.with_declared(kept))

    def column_names(self, files: Sequence[InputFile]) -> list[str]:
        """A rare feature may be left out: only a dataset's schema names them all."""
        if folder := self.only_dataset():
            return list(datasets.features_of(self.storage, folder))
        names = set()
        for file in files[:SAMPLED_FILES]:
            for examples, _ in islice(self.examples_in(Span(file, 0, file.size)), 1):
                names |= {key.name for key in examples.ranges}
        return sorted(names)

    def assets(self, files: Sequence[InputFile]) -> dict[str, bytes]:
        """A dataset's words and class names go on with its ids."""
        if not (folder := self.only_dataset()):
            return {}
        paths = {name: f"{folder}/{name}" for name in (LABELS, VOCABULARY)}
        return {
            name: self.storage.read(path) for name, path in paths.items() if self.storage.info(path)
        }

    def scan(self, span: Span) -> spans.Walk | None:
        return spans.walk(self.storage, span)

    def align(self, scanned: Sequence[tuple[Span, spans.Walk | None]]) -> Iterable[Span]:
        return spans.align(self.storage, scanned)

    def examples_in(self, span: Span, columns: int = 0) -> Iterator[tuple[Examples, int]]:
        """Runs of records, each with the bytes of the file that were read for it."""
        path, block_bytes = span.file.path, min(self.unit_bytes, BLOCK_BYTES)
        if span.start == span.stop:
            return
        with self.storage.open(path) as file:
            compression = compression_in(file) if span.is_whole else None
            file.seek(at := span.start)
            with decompressed(file, compression, path) as stream:
                stop = None if span.is_whole else span.stop
                blocks = read_records(stream, path, block_bytes, span.detail or 0, span.start, stop)
                for examples in parse(blocks, columns):
                    before, at = at, file.tell()
                    yield examples, at - before

    def read(self, unit: Unit) -> Iterator[Batch]:
        # Records are decoded in blocks that fit the cache, and written in larger pieces.
        held: list[Batch] = []
        size = 0
        for batch, weight in (each for span in unit.spans for each in self.read_span(span)):
            if size >= self.unit_bytes:
                yield join_batches(held)
                held, size = [], 0
            held.append(batch)
            size += weight
        yield join_batches(held)

    def read_span(self, span: Span) -> Iterator[tuple[Batch, int]]:
        """At least one batch, each with the memory that it takes."""
        features = self.reading.features
        is_empty = True
        for examples, used in self.examples_in(span, len(features)):
            records, is_empty = examples.records, False
            columns, faults = FeatureReader(examples, features, self.reading.options).read()
            numbers = records.before + 1 + np.arange(len(records))
            origin = Origin.of(Passage(records.path, numbers, records.payloads))
            rows = pa.RecordBatch.from_pydict(columns)
            batch = Batch(rows, origin, Ledger(rows_read=len(records), bytes_read=used))
            raw_bytes = int(records.payloads.stops[-1] - records.payloads.starts[0])
            yield without_faults(batch, faults), max(raw_bytes, rows.nbytes // 4)
        if is_empty:
            skipped = Counter({"empty_files": 1} if span.is_whole else {})
            yield empty_batch(self.reading.features, Ledger(skipped=skipped)), 0

    def profile(self, unit: Unit) -> Profile:
        runs = (examples for span in unit.spans for examples, _ in self.examples_in(span))
        return sum(map(profile_of, runs), Profile())

    def infer(self, profile: Profile) -> Resolved:
        if not profile.features:
            held = "records with no features" if profile.records else "no records"
            raise DataError(f"the input holds {held}. Check the paths.")
        features, warnings = infer_features(profile, self.reading.exclude)
        return Resolved(self.reading.with_declared(features), warnings=warnings)
