"""The steps of a job in their order, and the orders that cannot work.

Each step's module is imported only by the jobs that use it.
"""

import posixpath
from contextlib import suppress
from typing import Any

from recordmill.core.columns import column_index
from recordmill.core.step import Analyzer
from recordmill.schemas.errors import DataError, UsageError
from recordmill.schemas.section import as_list
from recordmill.schemas.spec import Spec, shares_of
from recordmill.steps.listed import Named, cuts_rows, row_steps, steps_before_cut
from recordmill.storage.checksums import manifest_in


def list_steps(spec: Spec) -> Named:
    steps = window_steps(spec) if spec.windows else split_steps(spec)
    steps += row_steps(spec)
    if spec.transform:
        from recordmill.transforms.tft.step import AnalyzedTransform, ReusedTransform

        kind = AnalyzedTransform if spec.transform.file else ReusedTransform
        steps.append(("transform", kind(options=spec.transform)))
    return steps


def split_steps(spec: Spec) -> Named:
    steps: Named = []
    shares = shares_of(spec)
    if spec.split_by or (shares and not spec.stratify):
        from recordmill.steps.split import Split

        by_hash, key = None if spec.stratify else shares, as_list(spec.split_key or [])
        name = "split_key" if key and not spec.split_by else "splits" if by_hash else "split_by"
        steps.append((name, Split(shares=by_hash, key=key, rule=spec.split_by, seed=spec.seed)))
    if shares and (column := spec.stratify):
        from recordmill.steps.stratify import Stratify

        own = Stratify(shares=shares, column=column, feature=class_feature(spec), seed=spec.seed)
        steps.append(("stratify", own))
    return steps


def class_feature(spec: Spec) -> str | None:
    """The feature that is the class. Its values may be spelled in several ways, as 1 and +1."""
    singles = {n: each.input_columns(n)[0] for n, each in spec.features.items() if not each.is_list}
    index = column_index([*singles.values(), *singles], str(spec.stratify))
    return None if index is None else [*singles, *singles][index]


def window_steps(spec: Spec) -> Named:
    assert spec.windows
    cutoffs = spec.split_by.starts if spec.split_by else None
    options: Any = {
        "windows": spec.windows,
        "shares": shares_of(spec),
        "cutoffs": cutoffs,
        "seed": spec.seed,
    }
    if cuts_rows(spec):
        from recordmill.steps.windows.order import around_row_steps

        return around_row_steps(steps_before_cut(spec), spec.features, options)
    if spec.windows.layout == "wide":
        from recordmill.steps.windows.step import WideWindows

        return [("windows", WideWindows(**options))]
    from recordmill.steps.windows.long import CheckPoints, LongWindows

    return [("points", CheckPoints(windows=spec.windows)), ("windows", LongWindows(**options))]


def check_steps(spec: Spec) -> None:
    """Before any input is read: refuse what no input could make work."""
    refuse_partial_models(spec)
    counts_on_train = None
    for name, step in list_steps(spec):
        step.check()
        if counts_on_train and step.new_splits():
            given = "Name a vocabulary for it, as in tokenize: {vocabulary: words.txt}."
            raise UsageError(
                f"{counts_on_train} would take for train the rows that {name} moves out of it. "
                + (given if counts_on_train == "tokenize" else f"Put {name} before it.")
            )
        if isinstance(step, Analyzer) and step.learns and not spec.reuse:
            if any("train" not in some for some in (spec.source.paths, shares_of(spec)) if some):
                raise UsageError(f"{name}: {step.without_train}")
            counts_on_train = counts_on_train or name
        elif step.singles_out_train:
            counts_on_train = counts_on_train or name


def refuse_partial_models(spec: Spec) -> None:
    """What a few rows have shown must not decide the ids or the checks of a full dataset."""
    saved = spec.transform and spec.transform.reuse
    named = [("baseline", spec.baseline), ("reuse", spec.reuse), ("transform.reuse", saved)]
    named.append(("transform.reuse", saved and posixpath.dirname(saved)))
    for key, folder in () if spec.source.limit else named:
        with suppress(DataError, OSError):  # whoever reads that folder says what is wrong with it
            if folder and (manifest := manifest_in(folder)) and manifest.partial:
                raise UsageError(
                    f"{key}: {manifest.partial.describe(folder)} Convert that input again "
                    "without --limit, or name a full dataset."
                )
