"""What a job learns from its statistics, just before it publishes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from recordmill.quality.baseline import hold_statistics
from recordmill.quality.expectations import Expectations
from recordmill.quality.statistics.findings import Finding, findings
from recordmill.quality.statistics.proto import statistics_proto
from recordmill.quality.statistics.summary import Summary
from recordmill.schemas.manifest import (
    REJECTS,
    REPORT,
    STATISTICS,
    VOCABULARY,
    Manifest,
    all_rejected,
    reject_paths,
)
from recordmill.storage import files
from recordmill.storage.with_archives import Files

# The report is imported where it is made: `validate` has no use for it.
if TYPE_CHECKING:
    from recordmill.quality.report.page import Page

SAMPLE_RECORDS = 6
Samples = dict[str, list[dict[str, list]]]  # a few records of each split


class Review(NamedTuple):
    warnings: list[str]
    files: dict[str, bytes]


def review(
    expected: Expectations,
    manifest: Manifest,
    summary: Summary,
    folder: str | None,
    *,
    name: str,
    is_partition: bool = False,
) -> Review:
    """Check the statistics, and make statistics.pb and report.html.

    `folder` holds the shards, or is None if no files are wanted. The report calls it `name`.
    A partition has no report, but the files from which the whole dataset's is made.
    Raises a DataError if the input stands too far from `expected.baseline`.
    """
    statistics = statistics_proto(summary)
    found = list(findings(expected, summary, statistics, manifest.warnings))
    comparison = hold_statistics(expected, manifest, statistics) if expected.baseline else None
    found += comparison.findings if comparison else []
    warnings = [finding.text for finding in found]
    if folder is None:
        return Review(warnings, {})
    if is_partition:
        from recordmill.quality.partitions import partition_files

        records = sample_records(manifest, summary, found, folder)
        return Review(warnings, partition_files(statistics, summary, records))
    page = page_of(expected, manifest, summary, found, folder, name)
    page.comparison = comparison
    return Review(warnings, {STATISTICS: statistics.SerializeToString(), REPORT: page.render()})


def sample_records(
    manifest: Manifest, summary: Summary, found: Sequence[Finding], folder: str
) -> Samples:
    from recordmill.quality.report.page import shown_features
    from recordmill.records.preview import first_records

    each = max(SAMPLE_RECORDS // len(manifest.splits), 1)
    shown = set(shown_features(summary, found))
    return {
        split: first_records(Files(), f"{folder}/{shard.path}", each, shown)
        for split, entry in list(manifest.splits.items())[:SAMPLE_RECORDS]
        for shard in [shard for shard in entry.shards if shard.records][:1]
    }


def page_of(
    expected: Expectations,
    manifest: Manifest,
    summary: Summary,
    found: Sequence[Finding],
    folder: str,
    name: str,
    records: Samples | None = None,
) -> "Page":
    """Unless `records` are given, the samples are read from the shards."""
    from recordmill.quality.report.page import Page
    from recordmill.quality.report.rejects import causes_of
    from recordmill.quality.report.snippets import dataset_code

    given = {finding.text for finding in found}
    notices = [Finding((), text) for text in manifest.warnings if text not in given]
    records = sample_records(manifest, summary, found, folder) if records is None else records
    page = Page(name, manifest, summary, [*notices, *found], dataset_code(name, summary), records)
    # Records that were tokenized by an earlier job bring their vocabulary along.
    tokenized = [
        name
        for name, feature in expected.features.items()
        if feature.tokenize or (name == "token_id" and feature.type == "int64")
    ]
    if tokenized and files.info(f"{folder}/{VOCABULARY}"):
        words = files.read(f"{folder}/{VOCABULARY}").decode("utf-8", "replace").split("\n")
        page.words = dict.fromkeys(tokenized, words)
    options = {name: each.tokenize for name, each in expected.features.items() if each.tokenize}
    if subwords := [name for name, own in options.items() if own.tokenizer]:
        from recordmill.quality.report.subwords import subwords_in

        page.words = {**page.words, **dict.fromkeys(subwords, subwords_in(folder))}
    if all_rejected(manifest):
        page.causes = causes_of(lines_in(folder, reject_paths(manifest)[::-1] or [REJECTS]))
    return page


def lines_in(folder: str, paths: Sequence[str]) -> Iterator[bytes]:
    for path in paths:
        with suppress(FileNotFoundError), files.open_file(f"{folder}/{path}") as lines:
            yield from lines
