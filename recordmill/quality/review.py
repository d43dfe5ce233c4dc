"""What a job learns from its statistics, just before it publishes."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from recordmill.quality.baseline import hold_statistics
from recordmill.quality.expectations import Expectations
from recordmill.quality.statistics.findings import Finding, findings
from recordmill.quality.statistics.proto import statistics_proto
from recordmill.quality.statistics.summary import Summary, fold
from recordmill.schemas.manifest import (
    REJECTS,
    REPORT,
    STATISTICS,
    VOCABULARY,
    Manifest,
    all_rejected,
)
from recordmill.storage import files

# The report is imported where it is made: `validate` has no use for it.
if TYPE_CHECKING:
    from recordmill.quality.report.page import Page

SAMPLE_RECORDS = 6


class Review(NamedTuple):
    warnings: list[str]
    files: dict[str, bytes]


def review(
    expected: Expectations,
    manifest: Manifest,
    partials: Iterable[tuple[str, bytes]],
    folder: str | None,
    *,
    name: str,
) -> Review:
    """Fold the statistics of the batches, check them, and make statistics.pb and report.html.

    `folder` holds the shards, or is None if no files are wanted. The report calls it `name`.
    Raises a DataError if the input stands too far from `expected.baseline`.
    """
    summary = fold(manifest.splits, partials)
    statistics = statistics_proto(summary)
    found = list(findings(expected, summary, statistics, manifest.warnings))
    comparison = hold_statistics(expected, manifest, statistics) if expected.baseline else None
    found += comparison.findings if comparison else []
    warnings = [finding.text for finding in found]
    if folder is None:
        return Review(warnings, {})
    page = page_of(expected, manifest, summary, found, folder, name)
    page.comparison = comparison
    return Review(warnings, {STATISTICS: statistics.SerializeToString(), REPORT: page.render()})


def page_of(
    expected: Expectations,
    manifest: Manifest,
    summary: Summary,
    found: Sequence[Finding],
    folder: str,
    name: str,
) -> "Page":
    from recordmill.quality.report.page import Page, shown_features
    from recordmill.quality.report.rejects import causes_of
    from recordmill.quality.report.snippets import dataset_code
    from recordmill.records.preview import first_records

    given = {finding.text for finding in found}
    notices = [Finding((), text) for text in manifest.warnings if text not in given]
    each = max(SAMPLE_RECORDS // len(manifest.splits), 1)
    shown = set(shown_features(summary, found))
    records = {
        split: first_records(files.Files(), f"{folder}/{shard.path}", each, shown)
        for split, entry in list(manifest.splits.items())[:SAMPLE_RECORDS]
        for shard in [shard for shard in entry.shards if shard.records][:1]
    }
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
    if all_rejected(manifest) and files.info(f"{folder}/{REJECTS}"):
        with files.open_file(f"{folder}/{REJECTS}") as lines:
            page.causes = causes_of(lines)
    return page
