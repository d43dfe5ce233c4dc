"""The spec, taken apart into what each part of a job needs."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from recordmill.core.chain import Link, link_steps
from recordmill.core.source import Reading
from recordmill.core.step import Analyzer, Place, Step
from recordmill.pipelines.reuse import Reuse
from recordmill.quality.expectations import Expectations
from recordmill.schemas.errors import UsageError
from recordmill.schemas.feature import Features
from recordmill.schemas.formats import DEFAULT_FORMAT, FORMATS, WIDE_SERIES, Format
from recordmill.schemas.manifest import STEP_FILES, VOCABULARIES
from recordmill.schemas.spec import Spec, divided_splits, expected_splits
from recordmill.schemas.spec_yaml import OWN_STEPS, dump_spec
from recordmill.schemas.steps import STEPS
from recordmill.steps.listed import row_steps
from recordmill.storage.listing import Listing, fixed_folder
from recordmill.transforms.sink.options import Writing

WRITING_KEYS = [each.name for each in fields(Writing) if each.name != "sequences"]


@dataclass(frozen=True)
class Plan:
    """What follows reading and validation. It is made once, from a spec that has its types."""

    links: Sequence[Link]
    features: Features  # of the records, as far as the spec can tell
    writing: Writing
    expected: Expectations
    splits: Sequence[str]  # none of these may come out empty
    spec_yaml: str
    reuse: Reuse | None = None
    warnings: Sequence[str] = ()

    @staticmethod
    def of(spec: Spec, listing: Listing, after_own_steps: bool = False) -> "Plan":
        links, features = link_steps(list_steps(spec), place_of(spec, listing), after_own_steps)
        reuse, splits = Reuse.of(spec, links), expected_splits(spec)
        refuse_shared_files(links)
        for link in links:
            if isinstance(link.step, Analyzer) and not reuse:
                if any("train" not in some for some in (spec.source.paths, spec.splits) if some):
                    raise UsageError(f"{link.name}: {link.step.without_train}")
                splits.append("train")
        sequences = frozenset(name for name, feature in features.items() if feature.sequence)
        writing = Writing(sequences, **{key: getattr(spec, key) for key in WRITING_KEYS})
        spec_yaml = OWN_STEPS * after_own_steps + dump_spec(spec)
        expected = expectations_of(spec)
        if spec.steps:
            steps = (link.step for link in links if not (reuse and isinstance(link.step, Analyzer)))
            unlike = {name for step in steps for name in step.may_differ()}
            known = {**features, **spec.features}
            ids, remedy = {*expected.ids, *unlike}, "end the steps with a drop"
            expected = replace(expected, features=known, ids=ids, how_to_leave_out=remedy)
        warnings = [
            f"{link.name} learned anew, so the baseline cannot show drift in its features. To hold "
            f"them to it, use --reuse {spec.baseline}."
            for link in links
            if spec.baseline
            and not reuse
            and link.name in STEPS
            and isinstance(link.step, Analyzer)
        ]
        return Plan(links, features, writing, expected, splits, spec_yaml, reuse, warnings)


def place_of(spec: Spec, listing: Listing) -> Place:
    features = reading_of(spec).features
    if not spec.steps:
        return Place(features)
    splits = sorted({*(file.split for file in listing.files), *divided_splits(spec)})
    for name in {VOCABULARIES, STEP_FILES} & {split.lower() for split in splits}:
        raise UsageError(f"with steps, the folder {name} is the dataset's own. Rename that split.")
    listed, paths = {file.path for file in listing.files}, spec.source.paths.values()
    starts = [p if p in listed else fixed_folder(f"{p}/*") + "/" for some in paths for p in some]
    folder = posixpath.commonprefix(starts).rpartition("/")[0]
    return Place(features, seed=spec.seed, splits=splits * bool(listed), input_folder=folder)


def refuse_shared_files(links: Sequence[Link]) -> None:
    """Some file systems do not tell letter cases apart."""
    learners = (link.step for link in links if isinstance(link.step, Analyzer))
    paths = Counter(path.casefold() for step in learners for path in step.learned_paths())
    for path in (path for path, count in paths.items() if count > 1):
        raise UsageError(
            f"two vocabularies would be written to {path}. Name a feature, or a shared vocabulary, "
            "in one step only, and rename those that differ only in letter case."
        )


def list_steps(spec: Spec) -> list[tuple[str, Step]]:
    """Every step in order, with its name. Each module is imported only by the jobs that use it."""
    steps = window_steps(spec) if spec.windows else split_steps(spec)
    steps += row_steps(spec)
    if spec.transform:
        from recordmill.transforms.tft.step import AnalyzedTransform, ReusedTransform

        kind = AnalyzedTransform if spec.transform.file else ReusedTransform
        steps.append(("transform", kind(options=spec.transform)))
    return steps


def split_steps(spec: Spec) -> list[tuple[str, Step]]:
    if not spec.splits and not spec.split_by:
        return []
    from recordmill.steps.split import Split

    name = "split_by" if spec.split_by else "split_key" if spec.split_key else "splits"
    return [
        (name, Split(shares=spec.splits, key=spec.split_key, rule=spec.split_by, seed=spec.seed))
    ]


def window_steps(spec: Spec) -> list[tuple[str, Step]]:
    assert spec.windows
    cutoffs = spec.split_by.starts if spec.split_by else None
    options: Any = {
        "windows": spec.windows,
        "shares": spec.splits,
        "cutoffs": cutoffs,
        "seed": spec.seed,
    }
    if spec.windows.layout == "wide":
        from recordmill.steps.windows.step import WideWindows

        return [("windows", WideWindows(**options))]
    from recordmill.steps.windows.long import CheckPoints, LongWindows

    return [("points", CheckPoints(windows=spec.windows)), ("windows", LongWindows(**options))]


def format_of(spec: Spec) -> Format:
    if spec.windows and spec.windows.layout == "wide":
        return WIDE_SERIES
    return FORMATS[spec.source.format or DEFAULT_FORMAT]


def reading_of(spec: Spec) -> Reading:
    return Reading(
        options=spec.source,
        declared=spec.features,
        for_steps={
            name: each for _, step in list_steps(spec) for name, each in step.reads().items()
        },
        exclude=spec.exclude,
        own={key: getattr(spec, key) for key in format_of(spec).own_keys},
        seed=spec.seed,
        workers=spec.workers,
        tolerates_rejects=bool(spec.max_rejects),
        keeps_files_apart=bool(spec.shard_by),
        hashes_rows=bool(spec.splits and not spec.split_key and not spec.windows),
        is_wide=bool(spec.steps),
    )


def with_reading(spec: Spec, reading: Reading) -> Spec:
    """The spec with what its source has filled in."""
    found = {"source": reading.options, "features": dict(reading.declared), **reading.own}
    return spec.model_copy(update=found)


def expectations_of(spec: Spec) -> Expectations:
    traits, series = format_of(spec), ["series", "offset"] * bool(spec.windows)
    key = spec.split_by.column if spec.split_by else spec.split_key
    has_groups = bool(spec.split_key or spec.windows)
    return Expectations(
        spec.features,
        spec.exclude,
        spec.baseline,
        spec.drift,
        ids=series,
        may_be_constant=[*series, *traits.may_be_constant],
        may_be_empty=traits.may_be_empty,
        split_columns=[key] if key else [],
        has_groups=has_groups,
        draws_groups=has_groups and bool(spec.splits),
        group_feature="series" if spec.windows else None,
        narrows_floats=traits.values == "typed",
        has_headers=traits.columns == "header",
    )
