"""What a format must provide. Everything after `Source.read` is shared."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa

from recordmill.core.batch import Batch, Origin
from recordmill.core.columns import arrow_type
from recordmill.core.ledger import Ledger
from recordmill.schemas.spec import Spec, input_features
from recordmill.storage.listing import InputFile, Listing, list_files
from recordmill.storage.names import is_foreign, link_target
from recordmill.storage.protocol import Storage

UNIT_BYTES = 16 << 20
MAX_FILES_A_UNIT = 1000


class Span(NamedTuple):
    """A file, or a part of one. What `start` and `stop` count is the source's own affair."""

    file: InputFile
    start: int
    stop: int
    detail: Any = None

    @property
    def is_whole(self) -> bool:
        return self.start == 0 and self.stop == self.file.size


class Unit(NamedTuple):
    """The work that one worker does at a time. Its spans are of one split."""

    number: int
    spans: tuple[Span, ...]
    next_number: int = 0  # 0 after the last unit

    @property
    def split(self) -> str:
        return self.spans[0].file.split


class Resolved(NamedTuple):
    """A spec with more filled in, and sentences that tell the user what was found."""

    spec: Spec
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()  # these are also kept in the manifest


@dataclass
class Source(ABC):
    """Reads one format. `unit_bytes` is a parameter so that tests take the big path on tiny data.

    The launcher calls `list_inputs` and `resolve`; workers call the rest.
    """

    spec: Spec
    storage: Storage
    unit_bytes: int = UNIT_BYTES

    # In a folder or glob, a file whose ending belongs to another format is passed over.
    endings: ClassVar[tuple[str, ...]] = ()

    def list_inputs(self, output: str | None = None) -> Listing:
        """Every file whose change must make the dataset out of date."""
        return list_files(self.storage, self.spec.source.paths, output, self.is_wanted, link_target)

    def is_wanted(self, path: str) -> bool:
        return not is_foreign(path, self.endings)

    def resolve(self, files: Sequence[InputFile]) -> Resolved:
        """Fill in what the listing and the start of a few files show.

        If the result has no features, an inference job runs `profile` and `infer`.
        """
        return Resolved(self.spec)

    def column_names(self, files: Sequence[InputFile]) -> list[str]:
        """The columns at the start of a few files, used or not, if the format names them there."""
        return []

    def plan(self, files: Sequence[InputFile]) -> Iterable[tuple[Span, ...]]:
        """The spans of each unit, in output order, whatever the number of workers."""
        return self.gather(Span(file, 0, file.size) for file in files)

    def gather(self, spans: Iterable[Span]) -> Iterator[tuple[Span, ...]]:
        """Put runs of small whole files together, and leave every other span alone."""
        run: list[Span] = []
        size = 0
        for span in spans:
            if run and (
                self.spec.shard_by
                or not (span.is_whole and run[-1].is_whole)
                or span.file.split != run[-1].file.split
                or size + span.file.size > self.unit_bytes
                or len(run) == MAX_FILES_A_UNIT
            ):
                yield tuple(run)
                run, size = [], 0
            run.append(span)
            size += span.file.size
        if run:
            yield tuple(run)

    def needs_scan(self, files: Sequence[InputFile]) -> bool:
        """Whether spans must pass through `scan` and `settle` before they can be read."""
        return False

    def scan(self, span: Span) -> Any:
        """Look quickly at a span that is not a whole file."""
        raise NotImplementedError

    def settle(self, scanned: Sequence[tuple[Span, Any]]) -> Iterable[Span]:
        """From the scans of one file, in order, make spans that can be read alone."""
        raise NotImplementedError

    @abstractmethod
    def read(self, unit: Unit) -> Iterator[Batch]:
        """Batches of about `unit_bytes` with the columns of `input_features(spec)`, in order.

        A value that cannot have its column's type makes its row a reject. Whether it is
        required, in range and so on is checked later. The caller sets split and position.
        """

    def profile(self, unit: Unit) -> Any:
        """What a unit shows of the columns' types. `merge` must accept it in any order."""
        raise NotImplementedError

    def merge(self, one: Any, other: Any) -> Any:
        raise NotImplementedError

    def infer(self, profile: Any) -> Resolved:
        """The spec with its features, from the merged profiles of all units."""
        raise NotImplementedError

    def assets(self, files: Sequence[InputFile]) -> dict[str, bytes]:
        """Files that belong in the dataset beside the shards, by name."""
        return {}

    def empty_batch(self, ledger: Ledger) -> Batch:
        """A batch with no rows, to carry counts or rejects."""
        features = input_features(self.spec)
        columns = {name: pa.nulls(0, arrow_type(feature)) for name, feature in features.items()}
        return Batch(pa.RecordBatch.from_pydict(columns), Origin.of(), ledger)
