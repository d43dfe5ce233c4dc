"""The statistics and the report of a whole dataset, from small files that each partition keeps."""

import base64
import json
import posixpath
from collections.abc import Iterator
from typing import Any

from recordmill.quality.expectations import Expectations
from recordmill.quality.report.trends import Figures, figures_of
from recordmill.quality.review import Samples, page_of
from recordmill.quality.statistics.proto import statistics_proto
from recordmill.quality.statistics.stored import dump_summary, parse_summary
from recordmill.quality.statistics.summary import Summary, add_summaries
from recordmill.schemas.feature import Features
from recordmill.schemas.manifest import REPORT, SAMPLES, STATISTICS, SUMMARY, Manifest
from recordmill.storage.checksums import read_listed

WARNED_PARTITIONS = 5  # the last, since the same warning may stand in hundreds


def partition_files(statistics: Any, summary: Summary, records: Samples) -> dict[str, bytes]:
    samples = json.dumps(records, default=lambda text: {"": base64.b64encode(text).decode()})
    return {
        STATISTICS: statistics.SerializeToString(),
        SUMMARY: dump_summary(summary),
        SAMPLES: samples.encode(),
    }


def parse_samples(content: bytes) -> Samples:
    """No feature's name is empty, so that key marks bytes."""
    return json.loads(content, object_hook=lambda o: base64.b64decode(o[""]) if "" in o else o)


def whole_files(folder: str, manifest: Manifest, features: Features) -> dict[str, bytes]:
    """`features` are those that the spec declares."""
    figures: list[Figures] = []

    def summaries() -> Iterator[Summary]:
        for partition in manifest.partitions:
            summary = parse_summary(read_listed(folder, manifest, partition.path(SUMMARY)))
            figures.append(figures_of(summary))
            yield summary

    summary = add_summaries(manifest.splits, summaries())
    records = parse_samples(read_listed(folder, manifest, manifest.partitions[-1].path(SAMPLES)))
    recent = manifest.partitions[-WARNED_PARTITIONS:]
    warnings = [f"{each.name}: {text}" for each in recent for text in each.warnings]
    shown = manifest.model_copy(update={"warnings": warnings})
    name = posixpath.basename(folder)
    page = page_of(Expectations(features), shown, summary, [], folder, name, records)
    page.partitions = figures
    return {STATISTICS: statistics_proto(summary).SerializeToString(), REPORT: page.render()}
