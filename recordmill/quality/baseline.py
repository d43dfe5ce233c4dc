"""Holding the input to an earlier dataset: its types before the job, its statistics after."""

from dataclasses import dataclass
from typing import Any

from google.protobuf.message import DecodeError
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

from recordmill.quality.statistics.drift import Comparison, compare
from recordmill.quality.statistics.profiles import Table
from recordmill.schemas.errors import DataError, UsageError, counted, first_few, suggest
from recordmill.schemas.feature import Feature
from recordmill.schemas.manifest import (
    MANIFEST,
    SPEC,
    STATISTICS,
    VOCABULARY,
    Manifest,
    parse_manifest,
)
from recordmill.schemas.spec import Spec, input_features, with_features
from recordmill.schemas.spec_yaml import read_spec
from recordmill.storage import files

# In the other formats a field may be rare, so that the start of a file does not show it.
FORMATS_WITH_HEADERS = ("csv", "parquet")


@dataclass(frozen=True)
class Baseline:
    folder: str
    manifest: Manifest

    @staticmethod
    def at(folder: str) -> "Baseline":
        folder = files.absolute(folder)
        path = f"{folder}/{MANIFEST}"
        if not files.info(path):
            raise UsageError(
                f"baseline {folder} is not a dataset: it has no {MANIFEST}. "
                "Give the --output folder of an earlier conversion."
            )
        for name in (SPEC, STATISTICS):
            if not files.info(f"{folder}/{name}"):
                raise UsageError(
                    f"baseline {folder} has no {name}. Convert it again, without --no-statistics."
                )
        return Baseline(folder, parse_manifest(files.read(path), path))

    def spec(self) -> Spec:
        path = f"{self.folder}/{SPEC}"
        return read_spec(files.read(path), path)

    def statistics(self) -> Any:
        path = f"{self.folder}/{STATISTICS}"
        try:
            statistics = DatasetFeatureStatisticsList.FromString(files.read(path))
        except DecodeError:
            statistics = DatasetFeatureStatisticsList()
        counts = {dataset.name: dataset.num_examples for dataset in statistics.datasets}
        if counts != {name: split.records for name, split in self.manifest.splits.items()}:
            raise DataError(
                f"{path} is damaged, or belongs to another dataset. "
                "Convert the baseline again, into an empty folder."
            )
        return statistics


def hold_to_baseline(spec: Spec, columns: list[str]) -> tuple[Spec, list[str], list[str]]:
    """Give `spec` the baseline's features, unless it has its own, and compare the columns."""
    assert spec.baseline
    baseline = Baseline.at(spec.baseline)
    earlier = baseline.spec()
    for section in ("windows", "transform"):
        if bool(getattr(spec, section)) != bool(getattr(earlier, section)):
            raise UsageError(
                f"only one of this job and baseline {baseline.folder} has a {section} section, "
                "so their records cannot be compared. Give the --spec that the baseline had."
            )
    notes = []
    is_inherited = not spec.features and not spec.windows
    if is_inherited:
        features = {
            name: inherited(feature, baseline)
            for name, feature in earlier.features.items()
            if not {name, *feature.input_columns(name)} & set(spec.exclude)
        }
        spec = with_features(spec, features)
        notes.append(f"the types of {counted(len(features), 'feature')} in the baseline")
    warnings = column_changes(spec, baseline, columns, is_inherited)
    return spec, notes, warnings


def inherited(feature: Feature, baseline: Baseline) -> Feature:
    """A feature may have been complete by luck, so its gaps are left to `max_missing_rise`."""
    changes: dict[str, Any] = (
        {} if feature.columns or feature.may_be_absent else {"required": False}
    )
    if feature.tokenize and VOCABULARY in baseline.manifest.files:
        vocabulary = f"{baseline.folder}/{VOCABULARY}"
        changes["tokenize"] = feature.tokenize.model_copy(
            update={"vocabulary": vocabulary, "min_count": 1, "max_size": None}
        )
    return feature.model_copy(update=changes)


def column_changes(
    spec: Spec, baseline: Baseline, columns: list[str], is_inherited: bool
) -> list[str]:
    """Warnings of new and vanished columns, or a DataError if there are too many."""
    is_wide = spec.windows and spec.windows.layout == "wide"  # its columns are points in time
    if not columns or not baseline.manifest.input_columns or is_wide:
        return []
    before, now = by_plain_name(baseline.manifest.input_columns), by_plain_name(columns)
    excluded = by_plain_name(spec.exclude)
    read = input_features(spec).items()
    used = {plain(column) for name, each in read for column in each.input_columns(name)}
    new = [now[key] for key in now if key not in before and key not in excluded]
    gone = [before[key] for key in before if key not in now and key not in excluded]
    if spec.source.format not in FORMATS_WITH_HEADERS:
        new, gone = [column for column in new if plain(column) not in used], []
    needed = [column for column in gone if plain(column) in used]
    limits = spec.drift
    faults = [
        f"{counted(len(found), kind)} ({first_few(found, 10)}), above drift.{key} ({limit})"
        for found, kind, key, limit in [
            (needed, "vanished column", "max_vanished_columns", limits.max_vanished_columns),
            (new, "new column", "max_new_columns", limits.max_new_columns),
        ]
        if limit is not None and len(found) > limit
    ]
    if faults:
        raise refusal(baseline, faults, suggest(needed[0], new) if needed else "")
    warnings = [f"columns of the baseline have vanished: {first_few(gone, 10)}."] if gone else []
    if new:
        fate = " They were left out: declare the features in a spec to keep them." * is_inherited
        warnings.append(f"columns are new since the baseline: {first_few(new, 10)}.{fate}")
    return warnings


def hold_statistics(spec: Spec, manifest: Manifest, statistics: Any) -> Comparison:
    """Compare a job's statistics with its baseline's. Past a limit, raises a DataError."""
    assert spec.baseline
    baseline = Baseline.at(spec.baseline)
    usual, seen = (
        {dataset.name: dataset for dataset in each.datasets}
        for each in (baseline.statistics(), statistics)
    )
    pairs: dict[str | None, tuple[Table, Table]]
    is_undivided = keeps_input_splits(manifest) and keeps_input_splits(baseline.manifest)
    if is_undivided and len(usual) > 1 and seen.keys() <= usual.keys():
        pairs = {name: (Table.of([usual[name]]), Table.of([seen[name]])) for name in seen}
    else:
        pairs = {None: (Table.of(usual.values()), Table.of(seen.values()))}
    comparison = compare(spec, pairs)
    settled = vanished_features(spec, manifest, baseline)
    changes = [change for change in comparison.changes if change.feature not in settled]
    if faults := [str(change) for change in changes if change.is_past_limit]:
        raise refusal(baseline, faults)
    return comparison._replace(changes=changes)


def keeps_input_splits(manifest: Manifest) -> bool:
    return {each.split for each in manifest.inputs} == set(manifest.splits)


def vanished_features(spec: Spec, manifest: Manifest, baseline: Baseline) -> set[str]:
    """Those whose columns `max_vanished_columns` let go, and which must not count again."""
    if spec.source.format not in FORMATS_WITH_HEADERS or not manifest.input_columns:
        return set()
    gone = {*map(plain, baseline.manifest.input_columns)} - {*map(plain, manifest.input_columns)}
    return {
        name
        for name, feature in spec.features.items()
        if gone.intersection(map(plain, feature.input_columns(name)))
    }


def plain(column: str) -> str:
    """A spec's column matches a header that differs only in case or padding."""
    return column.strip().casefold()


def by_plain_name(columns: list[str]) -> dict[str, str]:
    return {plain(column): column for column in columns}


def refusal(baseline: Baseline, faults: list[str], hint: str = "", most: int = 30) -> DataError:
    lines = faults[:most] + [f"and {len(faults) - most:,} more"] * (len(faults) > most)
    return DataError(
        f"the input differs too much from the baseline {baseline.folder}:\n"
        + "".join(f"  {line}\n" for line in lines)
        + f"{hint} Nothing was written. Correct the input, or, if the change is meant, raise that "
        "limit in the spec or convert once without --baseline.".lstrip()
    )
