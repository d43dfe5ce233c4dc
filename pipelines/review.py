"""What a job learns from its statistics, just before it publishes."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from recordmill.formats.statistics.proto import statistics_proto
from recordmill.formats.statistics.summary import fold
from recordmill.schemas.manifest import STATISTICS, Manifest
from recordmill.schemas.spec import Spec


class Review(NamedTuple):
    warnings: list[str]
    files: dict[str, bytes]


def review(
    spec: Spec,
    manifest: Manifest,
    schema: Any,
    partials: Iterable[tuple[str, bytes]],
    folder: str | None,
    *,
    name: str = "dataset",
) -> Review:
    statistics = statistics_proto(fold(manifest.splits, partials))
    return Review([], {STATISTICS: statistics.SerializeToString()} if folder else {})
