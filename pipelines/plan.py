"""The spec, taken apart into what each part of a job needs."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

from recordmill.core.chain import Link, link_steps
from recordmill.core.source import Reading
from recordmill.core.step import Analyzer, Learner, Place
from recordmill.core.tokens import TokenFeatures
from recordmill.pipelines.reuse import Reuse
from recordmill.pipelines.step_order import list_steps
from recordmill.quality.expectations import Expectations
from recordmill.schemas.errors import UsageError
from recordmill.schemas.feature import Features
from recordmill.schemas.formats import (
    DEFAULT_FORMAT,
    FORMATS,
    IN_MEMORY,
    MEMORY,
    WIDE_SERIES,
    Format,
)
from recordmill.schemas.manifest import STEP_FILES, VOCABULARIES, Partial
from recordmill.schemas.section import as_list
from recordmill.schemas.spec import (
    Spec,
    all_steps,
    divided_splits,
    expected_splits,
    shares_of,
    with_source,
)
from recordmill.schemas.spec_yaml import FROM_MEMORY, HAS_LIMIT, OWN_STEPS, dump_spec
from recordmill.schemas.steps import STEPS
from recordmill.schemas.windows import OBSERVED
from recordmill.steps.listed import cuts_rows, listed_steps
from recordmill.storage.listing import Listing, fixed_folder
from recordmill.transforms.sink.options import Writing

WRITING_KEYS = [each.name for each in fields(Writing) if each.name in Spec.model_fields]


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
    partial: Partial | None = None

    @property
    def learns(self) -> bool:
        return not self.reuse and any(isinstance(link.step, Learner) for link in self.links)

    @staticmethod
    def of(spec: Spec, listing: Listing, after_own_steps: bool = False) -> "Plan":
        links, features = link_steps(list_steps(spec), place_of(spec, listing), after_own_steps)
        reuse, splits = Reuse.of(spec, links), expected_splits(spec)
        refuse_shared_files(links)
        if taken := [split for link in links for split in link.step.new_splits()]:
            splits += ["train", *taken]
        if not reuse and any(isinstance(link.step, Analyzer) for link in links):
            splits.append("train")
        sequences = frozenset(name for name, feature in features.items() if feature.sequence)
        has_one_split = len(known := known_splits(spec, listing)) == 1 and {*splits} <= {*known}
        options = {key: getattr(spec, key) for key in WRITING_KEYS}
        is_regrouped = any(link.step.makes_rows or link.step.moves_rows for link in links)
        writing = Writing(
            sequences,
            **options,
            looks_for_leaks=not has_one_split,
            may_share_values=is_regrouped,
            tokens=TokenFeatures.among(features),
            tensors={name: each for name, each in features.items() if each.is_tensor},
        )
        spec_yaml = OWN_STEPS * after_own_steps + FROM_MEMORY * is_from_memory(spec)
        partial = Partial(limit=spec.source.limit) if spec.source.limit else None
        spec_yaml += HAS_LIMIT * bool(partial) + dump_spec(without_memory(spec))
        expected = expectations_of(spec)
        if spec.steps or cuts_rows(spec):
            steps = (link.step for link in links if not (reuse and isinstance(link.step, Analyzer)))
            unlike = {name for step in steps for name in step.may_differ()}
            declared = {**features, **spec.features}
            ids, remedy = {*expected.ids, *unlike}, "end the steps with a drop"
            expected = replace(expected, features=declared, ids=ids, how_to_leave_out=remedy)
            gathered = [n for link in links if link.step.moves_rows for n in link.step.may_differ()]
            expected = replace(expected, of_other_rows=gathered)
        warnings = [
            f"{link.name} learned anew, so the baseline cannot show drift in its features. To hold "
            f"them to it, use --reuse {spec.baseline}."
            for link in links
            if spec.baseline
            and not reuse
            and link.name in STEPS
            and isinstance(link.step, Analyzer)
        ]
        if taken and spec.windows:
            warnings.append(
                "windows that overlap share their points, so train may hold targets of those that "
                "are held out. split_by with cutoffs keeps them apart."
            )
        return Plan(links, features, writing, expected, splits, spec_yaml, reuse, warnings, partial)


def known_splits(spec: Spec, listing: Listing) -> list[str]:
    """Those of the input and of dividing it, or none if only reading the input can tell."""
    images = spec.images
    if not listing.files or (images and (images.labels or images.annotations or images.masks)):
        return []
    return sorted({*(file.split for file in listing.files), *divided_splits(spec)})


def place_of(spec: Spec, listing: Listing) -> Place:
    features = reading_of(spec).features
    if not all_steps(spec):
        return Place(features)
    splits = known_splits(spec, listing)
    taken = [split for _, step in listed_steps(spec) for split in step.new_splits()]
    for name in {VOCABULARIES, STEP_FILES} & {
        split.lower() for split in [*splits, *taken, *expected_splits(spec)]
    }:
        raise UsageError(f"with steps, the folder {name} is the dataset's own. Rename that split.")
    listed, paths = {file.path for file in listing.files}, spec.source.paths.values()
    starts = [p if p in listed else fixed_folder(f"{p}/*") + "/" for some in paths for p in some]
    folder = posixpath.commonprefix(starts).rpartition("/")[0]
    return Place(
        features,
        seed=spec.seed,
        splits=splits,
        is_train_divided_away="train" not in (shares_of(spec) or ["train"]),
        input_folder=folder,
    )


def refuse_shared_files(links: Sequence[Link]) -> None:
    """Some file systems do not tell letter cases apart."""
    learners = (link.step for link in links if isinstance(link.step, Analyzer))
    paths = Counter(path.casefold() for step in learners for path in step.learned_paths())
    for path in (path for path, count in paths.items() if count > 1):
        raise UsageError(
            f"two vocabularies would be written to {path}. Name a feature, or a shared vocabulary, "
            "in one step only, and rename those that differ only in letter case."
        )


def is_from_memory(spec: Spec) -> bool:
    return any(some[0].startswith(MEMORY) for some in spec.source.paths.values() if some)


def without_memory(spec: Spec) -> Spec:
    """The paths that stand for a program's data mean nothing once its job is over."""
    return with_source(spec, paths={}) if is_from_memory(spec) else spec


def format_of(spec: Spec) -> Format:
    if is_from_memory(spec):
        return IN_MEMORY
    if spec.windows and not spec.windows.has_columns:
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
        hashes_rows=bool(shares_of(spec) and not spec.split_key and not spec.windows),
        is_wide=bool(spec.steps) or cuts_rows(spec),
    )


def with_reading(spec: Spec, reading: Reading) -> Spec:
    """The spec with what its source has filled in."""
    found = {"source": reading.options, "features": dict(reading.declared), **reading.own}
    return spec.model_copy(update=found)


def expectations_of(spec: Spec) -> Expectations:
    traits, series = format_of(spec), ["series", "offset"] * bool(spec.windows)
    keys = [spec.split_by and spec.split_by.column, *as_list(spec.split_key or [])]
    steady = [*spec.windows.static, OBSERVED] if spec.windows else []
    has_groups = bool(spec.split_key or spec.windows)
    return Expectations(
        spec.features,
        spec.exclude,
        spec.baseline,
        spec.drift,
        spec.partition,
        ids=series,
        may_be_constant=[*series, *steady, *traits.may_be_constant],
        may_be_empty=traits.may_be_empty,
        split_columns=[key for key in keys if key],
        has_groups=has_groups,
        draws_groups=has_groups and bool(shares_of(spec)),
        group_feature="series" if spec.windows else None,
        narrows_floats=traits.values == "typed",
        has_headers=traits.columns == "header",
    )
