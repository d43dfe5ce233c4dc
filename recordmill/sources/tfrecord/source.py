"""TFRecord files of Examples or SequenceExamples as input, plain or compressed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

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
from recordmill.core.source import (
    Profiled,
    ReadInTurns,
    Resolved,
    Scanned,
    Span,
    Unit,
    count_absent,
    sum_of_files,
)
from recordmill.core.weights import refuse_long_rows
from recordmill.records.decode import Examples, parse
from recordmill.records.frames import BLOCK_BYTES, compression_in, read_records, records_in
from recordmill.records.header import may_hold_records
from recordmill.schemas.errors import DataError, UsageError
from recordmill.sources.tfrecord import datasets, spans
from recordmill.sources.tfrecord.carried import files_to_carry
from recordmill.sources.tfrecord.declared import FeatureReader
from recordmill.sources.tfrecord.inference import Profile, infer_features, names_to_keep, profile_of
from recordmill.storage.compression import decompressed
from recordmill.storage.listing import (
    InputFile,
    Listing,
    expand,
    globbed_datasets,
    is_glob_match,
    list_files,
)
from recordmill.storage.names import link_target

SAMPLED_FILES = 3


class TfRecordSource(Scanned, Profiled, ReadInTurns):
    """A span counts bytes of the file, and its `detail` is the number of records before it."""

    def is_wanted(self, path: str) -> bool:
        return may_hold_records(path)

    def list_inputs(self, output: str | None = None) -> Listing:
        """A dataset's folder stands for the shards in its manifest, each under its own split."""
        paths: dict[str, list[str]] = {}
        passed_over = Listing()
        for split, patterns in self.reading.options.paths.items():
            for pattern in chain(*(self.spelled_out(p, output, passed_over) for p in patterns)):
                folder = pattern.rstrip("/")
                if not (manifest := datasets.manifest_in(self.storage, folder)):
                    paths.setdefault(split, []).append(pattern)
                    continue
                if folder == output:
                    raise UsageError(f"{folder} is both input and output. Write to a new folder.")
                if manifest.partial:
                    passed_over.warnings.append(f"the input {manifest.partial.describe(folder)}")
                for shard in datasets.shards_of(self.storage, folder, manifest, split):
                    paths.setdefault(shard.split, []).append(shard.path)
        listing = list_files(self.storage, paths, output, self.is_wanted, link_target)
        listing.skipped += passed_over.skipped
        listing.warnings += passed_over.warnings
        listing.warnings += files_to_carry(self.storage, listing.files, self.reading).warnings
        return listing

    def spelled_out(self, pattern: str, output: str | None, passed_over: Listing) -> list[str]:
        """The folders that a glob of datasets matches. Any other path stays as it is."""
        if not set(pattern) & set("*?[") or self.storage.info(pattern):
            return [pattern]
        root, found = expand(self.storage, pattern, output)
        folders = globbed_datasets(pattern, root, found, self.is_wanted)
        # An earlier output of this job may lie among its inputs.
        for folder in datasets.made_from_others(self.storage, folders):
            folders.remove(folder)
            inside = sum(info.path.startswith(f"{folder}/") for info in found)
            passed_over.skipped["other_files"] += inside
            passed_over.warnings.append(
                f"{folder} is passed over, since it was made from datasets that {pattern} also "
                "matches. To read it all the same, name it."
            )
        return folders or [pattern]

    def only_dataset(self, files: Sequence[InputFile]) -> str | None:
        patterns = [path for paths in self.reading.options.paths.values() for path in paths]
        if len(patterns) > 1:
            return None
        folders, loose = datasets.origins(self.storage, files)
        is_only = len(folders) == 1 and not loose and is_glob_match(folders[0], patterns[0])
        return folders[0] if is_only else None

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
        is_for_steps = any(not name.startswith(SPLIT_KEY) for name in self.reading.for_steps)
        if self.reading.declared or is_for_steps or not (folder := self.only_dataset(files)):
            return Resolved(self.reading)
        features = datasets.features_of(self.storage, folder)
        wanted = names_to_keep(features, self.reading.exclude)
        kept = {name: feature for name, feature in features.items() if name in wanted}
        return Resolved(self.reading.with_declared(kept))

    def column_names(self, files: Sequence[InputFile]) -> list[str]:
        """A rare feature may be left out: only a dataset's schema names them all."""
        if folder := self.only_dataset(files):
            return list(datasets.features_of(self.storage, folder))
        names = set()
        for file in files[:SAMPLED_FILES]:
            for examples, _ in islice(self.examples_in(Span(file, 0, file.size)), 1):
                names |= {key.name for key in examples.ranges}
        return sorted(names)

    def assets(self, files: Sequence[InputFile]) -> dict[str, bytes]:
        paths = files_to_carry(self.storage, files, self.reading).paths
        return {name: self.storage.read(path) for name, path in paths.items()}

    def most_rows(self, files: Sequence[InputFile]) -> int:
        blocks = (records_in(self.storage, file.path) for file in files if file.size)
        return sum(map(len, chain.from_iterable(blocks)))

    def expected_rows(self, own: Sequence[Span]) -> int | None:
        def rows_up_to(span: Span) -> int | None:
            walk = spans.walk(self.storage, span)
            return walk and walk.records + (span.detail or 0)

        return sum_of_files(self, rows_up_to, own)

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
                for examples in parse(spans.records_before(blocks, span.end_line), columns):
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
            refuse_long_rows(columns.values(), records.path, numbers)
            origin = Origin.of(Passage(records.path, numbers, records.payloads))
            rows = pa.RecordBatch.from_pydict(columns)
            absent = count_absent(features, {key.name for key in examples.ranges}, len(records))
            ledger = Ledger(rows_read=len(records), bytes_read=used, absent=absent)
            batch = Batch(rows, origin, ledger)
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
