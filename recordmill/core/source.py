"""What a format must provide. Everything after `Source.read` is shared."""

import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

from recordmill.core.batch import Batch
from recordmill.core.passing import widened
from recordmill.schemas.errors import DataError, UsageError
from recordmill.schemas.feature import Features
from recordmill.schemas.formats import FORMATS
from recordmill.schemas.source_options import CSV_KEYS, SourceOptions
from recordmill.storage.listing import InputFile, Listing, list_files
from recordmill.storage.names import COMPRESSED_ENDINGS, is_foreign, link_target
from recordmill.storage.protocol import Storage
from recordmill.storage.with_archives import is_near, is_packed

UNIT_BYTES = 16 << 20
MAX_FILES_A_UNIT = 1000


class Span(NamedTuple):
    """A file, or a part of one. What `start` and `stop` count is the source's own affair."""

    file: InputFile
    start: int
    stop: int
    detail: Any = None
    end_line: int = 0  # with `source.limit`, the line or row at which reading ends, from 1

    @property
    def is_whole(self) -> bool:
        return self.start == 0 and self.stop == self.file.size


class Unit(NamedTuple):
    """The work that one worker does at a time. Its spans are of one split."""

    number: int
    spans: tuple[Span, ...]
    next_number: int = 0  # 0 after the last unit
    members: Any = None  # where its files lie in archives

    @property
    def split(self) -> str:
        return self.spans[0].file.split


@dataclass(frozen=True)
class Reading:
    """What a job asks of its source. A source sees nothing else of the spec."""

    options: SourceOptions
    declared: Features = field(default_factory=dict)  # the spec's own, which a source may fill in
    for_steps: Features = field(default_factory=dict)  # read beside those, or in their place
    exclude: Sequence[str] = ()
    own: Mapping[str, Any] = field(default_factory=dict)  # the values of the format's `own_keys`
    seed: int = 0
    workers: int | None = None
    tolerates_rejects: bool = False
    keeps_files_apart: bool = False  # no batch may hold rows of two files
    hashes_rows: bool = False  # so a row's origin must hold all its columns, read or not
    is_wide: bool = False  # floats are read as float64

    @cached_property
    def features(self) -> Features:
        """The columns of every batch."""
        wide = {n: widened(each) for n, each in self.declared.items() if self.is_wide or each.dtype}
        return {**self.declared, **wide, **self.for_steps}

    def with_options(self, **options: Any) -> "Reading":
        return replace(self, options=self.options.model_copy(update=options))

    def with_declared(self, features: Features) -> "Reading":
        return replace(self, declared=features)


class Resolved(NamedTuple):
    """A reading with more filled in, and sentences that tell the user what was found."""

    reading: Reading
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()  # these are also kept in the manifest


@dataclass
class Source(ABC):
    """Reads one format. Only `read` must be written, and only `plan` and `read` run on workers."""

    reading: Reading
    storage: Storage
    unit_bytes: int = UNIT_BYTES
    # Whether what a file's rows hold depends on the other files, even if those are not read.
    plans_from_all: ClassVar[bool] = False

    def __post_init__(self) -> None:
        options = self.reading.options
        if (key := next((k for k in CSV_KEYS if getattr(options, k)), None)) and not self.reads_csv:
            raise UsageError(
                f"--{key.replace('_', '-')} (source.{key}) applies to CSV, and this input is "
                f"read as {options.format}. Leave it out, or if this is CSV, use --format csv."
            )

    @property
    def reads_csv(self) -> bool:
        return False

    def list_inputs(self, output: str | None = None) -> Listing:
        """Every file whose change must make the dataset out of date."""
        paths = self.reading.options.paths
        return list_files(self.storage, paths, output, self.is_wanted, link_target)

    def is_wanted(self, path: str) -> bool:
        """In a folder or glob, a file whose ending belongs to another format is passed over."""
        return not is_foreign(path, FORMATS[str(self.reading.options.format)].endings)

    def is_shared(self, path: str) -> bool:
        """Whether an input speaks of many others, as a table of labels does."""
        return False

    def resolve(self, files: Sequence[InputFile]) -> Resolved:
        """Fill in what the listing and the start of a few files show, such as the features."""
        return Resolved(self.reading)

    def column_names(self, files: Sequence[InputFile]) -> list[str]:
        """The columns at the start of a few files, used or not, if the format names them there."""
        return []

    def assets(self, files: Sequence[InputFile]) -> dict[str, bytes]:
        """Files that belong in the dataset beside the shards, by name."""
        return {}

    def plan(self, files: Sequence[InputFile]) -> Iterable[tuple[Span, ...]]:
        """The spans of each unit, in output order, whatever the number of workers."""
        return gather_small_files(self, (Span(file, 0, file.size) for file in files))

    def lazy_parts(self, whole: Span) -> Iterable[Span]:
        """A whole file in parts, if reading it as one span would first look through all of it."""
        return [whole]

    def most_rows(self, files: Sequence[InputFile]) -> int | None:
        """No fewer than the rows that reading gives, bad ones included, if that is quick to say."""
        return None

    def expected_rows(self, spans: Sequence[Span]) -> int | None:
        """A quick guess at the rows of a split's spans. If it holds, records are written once."""
        return None

    @abstractmethod
    def read(self, unit: Unit) -> Iterator[Batch]:
        """Batches of about `unit_bytes` with the columns of `reading.features`, in order.

        A value that cannot have its column's type makes its row a reject. Whether it is
        required, in range and so on is checked later. The caller sets split and position.
        """


class Scanned(Source):
    """A source that cuts large files into byte ranges, and scans those for where rows begin."""

    def is_cut(self, file: InputFile) -> bool:
        if file.size <= self.unit_bytes or file.path.lower().endswith(COMPRESSED_ENDINGS):
            return False
        return not is_packed(self.storage, file.path)

    def plan(self, files: Sequence[InputFile]) -> Iterable[tuple[Span, ...]]:
        def ranges(file: InputFile) -> Iterator[Span]:
            count = -(-file.size // self.unit_bytes) if self.is_cut(file) else 1
            for index in range(count):
                yield Span(file, file.size * index // count, file.size * (index + 1) // count)

        return gather_small_files(self, (span for file in files for span in ranges(file)))

    @abstractmethod
    def scan(self, span: Span) -> Any:
        """Look quickly at a span that is not a whole file."""

    @abstractmethod
    def align(self, scanned: Sequence[tuple[Span, Any]]) -> Iterable[Span]:
        """From the scans of one file, in order, make spans of whole rows."""


Portion = Callable[[], Iterator[Batch]]


class Streamed(Source):
    """A source that can part reading a file from parsing it, so that threads share the parsing."""

    def is_stream(self, unit: Unit) -> bool:
        """Whether a unit is one file that may hold many portions, because it could not be cut."""
        file, _, _, detail, *_ = span = unit.spans[0]
        is_one_file = len(unit.spans) == 1 and span.is_whole and detail is None
        is_long = file.size > self.unit_bytes or file.path.lower().endswith(COMPRESSED_ENDINGS)
        return is_one_file and is_long and not unit.members

    @abstractmethod
    def portions(self, unit: Unit) -> Iterator[Portion]:
        """At least one, in order. Each gives at least one batch, when any thread calls it."""

    def read(self, unit: Unit) -> Iterator[Batch]:
        for portion in self.portions(unit):
            yield from portion()


class ReadInTurns(Streamed):
    """Threads take turns to `read` a batch, and share the work that follows, which is the most."""

    @abstractmethod
    def read(self, unit: Unit) -> Iterator[Batch]: ...

    def portions(self, unit: Unit) -> Iterator[Portion]:
        return (partial(iter, [batch]) for batch in self.read(unit))


class Profiled(Source):
    """A source whose features can be inferred by reading all of its input."""

    @abstractmethod
    def profile(self, unit: Unit) -> Any:
        """What a unit shows of the columns' types. Profiles add up with `+`, in any order."""

    @abstractmethod
    def infer(self, profile: Any) -> Resolved:
        """The features, from the sum of all profiles, or else options to profile again with."""

    def listed_features(self, files: Sequence[InputFile]) -> Features:
        """Those that the files' paths give, where no column of the same name is inferred."""
        return {}

    def doubts(self, files: Sequence[InputFile], inferred: Features) -> Sequence[str]:
        """Warnings about the inferred features that the files' first rows give."""
        return ()


class Guessable(Profiled):
    """A source that can be converted on the types of a sample, and profiled in the same pass."""

    @abstractmethod
    def profile_sample(self, files: Sequence[InputFile]) -> Any:
        """Quickly, on the launcher."""

    @abstractmethod
    def profiling(self, reading: Reading, tell: Callable[[Any], None]) -> Source:
        """A source for `reading` that tells of a part's profile before it gives the part's rows.

        Those profiles add up to exactly what this source's do, or else it raises `NoGuess`.
        """


class NoGuess(DataError):
    """Ends a job that has guessed its types, which then starts again with a pass of inference."""


def needs_scan(source: Source, files: Sequence[InputFile]) -> bool:
    is_read_whole = not source.reading.options.limit
    return is_read_whole and isinstance(source, Scanned) and any(map(source.is_cut, files))


def gather_small_files(source: Source, spans: Iterable[Span]) -> Iterator[tuple[Span, ...]]:
    """Put runs of small whole files together, and leave every other span alone."""
    run: list[Span] = []
    size = 0
    for span in spans:
        if run and (
            source.reading.keeps_files_apart
            or not (span.is_whole and run[-1].is_whole)
            or span.file.split != run[-1].file.split
            or size + span.file.size > source.unit_bytes
            or len(run) == MAX_FILES_A_UNIT
        ):
            yield tuple(run)
            run, size = [], 0
        run.append(span)
        size += span.file.size
    if run:
        yield tuple(run)


def sum_of_files(
    source: Source, count: Callable[[Span], int | None], spans: Sequence[Span]
) -> int | None:
    """Of what `count` reads in the last span of each file, unless one is slow or hard to count."""
    last, total = {span.file: span for span in spans if span.start < span.stop}, 0
    for file, span in last.items():
        if span.stop - span.start > 2 * source.unit_bytes or not is_near(source.storage, file.path):
            return None
    with ThreadPoolExecutor(source.reading.workers or os.cpu_count()) as pool:
        for rows in pool.map(count, last.values()):
            if rows is None:
                pool.shutdown(cancel_futures=True)
                return None
            total += rows
    return total


def count_absent(features: Features, found: Collection[str], rows: int) -> Counter[str]:
    """For a ledger: the columns that these rows lack, where that is no error."""
    columns = (
        c for name, each in features.items() if each.may_be_absent for c in each.input_columns(name)
    )
    return Counter({column: rows for column in columns if column not in found})
