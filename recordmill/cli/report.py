"""`recordmill report`: the report of a dataset, or of TFRecord files from elsewhere."""

import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa

from recordmill.core.batch import Position
from recordmill.dataset.dataset import Dataset, open_folder, written_manifest
from recordmill.dataset.version import Version
from recordmill.pipelines.plan import expectations_of
from recordmill.quality.report.page import SIGNATURE
from recordmill.quality.report.snippets import conversion_code
from recordmill.quality.review import page_of
from recordmill.quality.statistics.findings import Finding, findings, grouped
from recordmill.quality.statistics.partial import summarize
from recordmill.quality.statistics.proto import statistics_proto
from recordmill.quality.statistics.summary import Summary, fold
from recordmill.records.decode import Examples, parse
from recordmill.records.frames import records_in
from recordmill.records.header import may_hold_records
from recordmill.schemas.errors import DataError, UsageError
from recordmill.schemas.manifest import MANIFEST, REPORT, SPEC, Manifest, Shard, Split
from recordmill.schemas.spec import Spec
from recordmill.schemas.spec_yaml import read_spec
from recordmill.storage import files
from recordmill.storage.checksums import read_listed
from recordmill.storage.listing import fixed_folder, list_files
from recordmill.storage.with_archives import Files


def write_report(path: str, output: str | None = None) -> str:
    """Write the report to `output`, and return its path.

    By default that is a dataset's own report.html if it was converted with one, and otherwise
    report.html in the working folder.
    """
    path = files.absolute(path)
    is_dataset = not files.info(path) and files.info(f"{path}/{MANIFEST}")
    dataset = open_folder(path) if is_dataset else None
    own = f"{path}/{REPORT}" if dataset and REPORT in written_manifest(dataset).files else None
    target = files.absolute(output or own or REPORT)
    target = f"{target}/{REPORT}" if os.path.isdir(target) else target
    refuse_overwriting(target, own)
    if dataset and own and files.info(own):
        content = read_listed(path, written_manifest(dataset), REPORT)
    else:
        content = dataset_report(dataset) if dataset else files_report(path)
    try:
        if target != own or not files.info(own):
            files.write(target, content)
    except OSError as error:
        raise DataError(
            f"{target} cannot be written ({error.strerror}). Name another with --output."
        ) from None
    return target


def refuse_overwriting(target: str, own: str | None) -> None:
    if not files.info(target):
        if files.is_local(target) and os.path.lexists(target):
            raise UsageError(f"{target} is not a plain file. Name another with --output.")
        return
    with files.open_file(target) as file:
        if SIGNATURE not in file.read(256):
            raise UsageError(
                f"{target} exists, and is not a report of recordmill's. "
                "Name another file with --output."
            )
    folder, name = posixpath.split(target)
    if target != own and name == REPORT and files.info(f"{folder}/{MANIFEST}"):
        raise UsageError(f"{target} belongs to a dataset. Name another file with --output.")


class Scan:
    """Statistics read from the records themselves."""

    def __init__(self, spec: Spec, paths: Mapping[str, Sequence[str]]) -> None:
        self.expected, self.seed = expectations_of(spec), spec.seed
        self.types: dict[str, str] = {}
        self.mixed: dict[str, str] = {}
        self.counts: dict[str, int] = {}
        self.has_sequences = False
        self.summary: Summary = fold(paths, self.partials(paths))

    def partials(self, paths: Mapping[str, Sequence[str]]) -> Iterator[tuple[str, bytes]]:
        for split, some in paths.items():
            for path in some:
                if not files.info(path):
                    raise DataError(f"{path} is missing. Convert the data again.")
                self.counts[path] = 0
                for examples in parse(records_in(Files(), path)):
                    position = Position(len(self.counts), (self.counts[path],))
                    self.counts[path] += len(examples)
                    yield split, summarize(self.rows_of(examples), position, self.seed)

    def rows_of(self, examples: Examples) -> pa.RecordBatch:
        """A feature of several types becomes a column for each."""
        columns = {}
        for key in examples.ranges:
            self.has_sequences |= key.sequence
            name = examples.title_of(key)
            for column in examples.columns(key):
                if (
                    column.is_typed.any()
                    and self.types.setdefault(name, column.type) != column.type
                ):
                    self.mixed[name] = f"{self.types[name]} and {column.type}"
                    columns[f"{name} ({column.type})"] = column.as_lists()
                elif column.is_typed.any() or name not in self.types:
                    columns[name] = column.as_lists()
        fields = [pa.field(name, column.type) for name, column in columns.items()]
        # By way of a struct, since records with no features still count.
        rows = pa.Array.from_buffers(
            pa.struct(fields), len(examples), [None], children=list(columns.values())
        )
        return pa.RecordBatch.from_struct_array(rows)

    def findings(self, notices: Sequence[str] = ()) -> list[Finding]:
        fix = "A parser that expects one of them will fail on the others."
        return [
            *grouped(self.mixed, "more than one type", fix),
            *findings(self.expected, self.summary, statistics_proto(self.summary), notices),
        ]


def dataset_report(dataset: Dataset) -> bytes:
    place = f"{dataset.path}/{SPEC}"
    spec = read_spec(files.read(place), place) if files.info(place) else Spec()
    scan = Scan(spec, {split: dataset.files(split) for split in dataset.splits})
    version = Version(dataset.path, written_manifest(dataset))
    for shard in written_manifest(dataset).shards:
        version.check_shard(shard)
    found = scan.findings(written_manifest(dataset).warnings)
    name = posixpath.basename(dataset.path)
    return page_of(
        scan.expected, written_manifest(dataset), scan.summary, found, dataset.path, name
    ).render()


def files_report(path: str) -> bytes:
    listing = list_files(Files(), {"records": [path]}, wanted=may_hold_records)
    scan = Scan(Spec(), {"records": [file.path for file in listing.files]})
    records = sum(scan.counts.values())
    if not records:
        raise DataError(f"{path} holds no records. Check the path.")
    folder = posixpath.dirname(path) if files.info(path) else fixed_folder(f"{path}/*")
    shards = [
        Shard(
            path=file.path.removeprefix(folder).lstrip("/"),
            records=scan.counts[file.path],
            bytes=file.size,
            crc32c="",
        )
        for file in listing.files
    ]
    manifest = Manifest(
        record_type="sequence_example" if scan.has_sequences else "example",
        compression="none",
        rows_read=records,
        rows_used=records,
        rejected=0,
        dropped={},
        skipped=listing.skipped,
        splits={"records": Split(records=records, shards=shards)},
    )
    page = page_of(
        scan.expected, manifest, scan.summary, scan.findings(), folder, posixpath.basename(path)
    )
    page.code = conversion_code(path)
    return page.render()
