"""Reading a small table whole, in this process, as a job would read its input."""

from collections.abc import Iterator
from functools import reduce
from operator import add

from recordmill.core.batch import Batch
from recordmill.core.checks import validate_batch
from recordmill.core.source import Profiled, Reading, Resolved, Scanned, Source, Unit
from recordmill.schemas.errors import DataError, UsageError
from recordmill.schemas.feature import Features
from recordmill.schemas.formats import FORMATS
from recordmill.schemas.source_options import SourceOptions
from recordmill.sources.detection import detect_format, imported
from recordmill.sources.table_logs import keep_live_files
from recordmill.storage.listing import list_files
from recordmill.storage.with_archives import Files


class LookupTable:
    def __init__(self, options: SourceOptions) -> None:
        self.storage, paths = Files(), options.paths
        name = options.format or detect_format(list_files(self.storage, paths).files, self.storage)
        self.format = FORMATS[name]
        if self.format.row_is_file:
            raise UsageError(f"{paths['train'][0]} holds {name}, and is not a table.")
        self.reading = Reading(options.model_copy(update={"format": name}), is_wide=True)
        listing = self.source().list_inputs()
        if self.format.in_tables:
            listing = keep_live_files(listing, paths["train"], self.storage)
        self.files, self.warnings = listing.files, list(listing.warnings)

    def source(self) -> Source:
        return imported(self.format.source)(self.reading, self.storage)

    def units(self, source: Source) -> Iterator[Unit]:
        """A file that would need a scan is read from its start."""
        plan = Source.plan if isinstance(source, Scanned) else type(source).plan
        return (Unit(n, spans) for n, spans in enumerate(plan(source, self.files)))

    def take(self, found: Resolved) -> None:
        self.reading = found.reading
        self.warnings += found.warnings

    def declare(self, features: Features) -> None:
        self.reading = self.reading.with_declared(features)
        self.take(self.source().resolve(self.files))

    def inferred_features(self) -> Features:
        self.declare({})
        while not (before := self.reading).declared:
            assert isinstance(source := self.source(), Profiled)
            self.take(source.infer(reduce(add, map(source.profile, self.units(source)))))
            if self.reading == before:
                raise DataError(f"{self.files[0].path} has no rows. Check that it is the table.")
            if self.reading.declared:
                listed = source.listed_features(self.files)
                self.reading = self.reading.with_declared({**listed, **self.reading.declared})
        return self.reading.declared

    def batches(self) -> Iterator[Batch]:
        source = self.source()
        for unit in self.units(source):
            yield from (validate_batch(each, self.reading.features) for each in source.read(unit))
