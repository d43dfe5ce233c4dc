"""Which of the input's columns a spec reads, leaves out, or names by mistake."""

from collections.abc import Sequence

from recordmill.core.columns import column_index
from recordmill.pipelines.plan import format_of, reading_of
from recordmill.pipelines.step_order import list_steps
from recordmill.schemas.errors import UsageError, first_few, show, suggest
from recordmill.schemas.spec import Spec, shares_of, with_features


def named_columns(spec: Spec) -> dict[str, str]:
    """Columns that may be absent from a file, each with the key that names it."""
    named = dict.fromkeys(spec.exclude, "exclude")
    for key, step in list_steps(spec):
        for name, feature in step.reads().items():
            if feature.may_be_absent and name not in spec.features:
                named |= dict.fromkeys(feature.input_columns(name), key)
    return named


def refuse_unknown_columns(spec: Spec, columns: Sequence[str]) -> None:
    """A slip in one of `named_columns` would otherwise pass unnoticed."""
    # Elsewhere a field may be too rare for the start of a file to show, and inference checks it.
    if not columns or format_of(spec).columns == "sampled":
        return
    for name, key in named_columns(spec).items():
        is_feature = key == "exclude" and name in spec.features
        if column_index(columns, name) is None and not is_feature:
            hint = suggest(name, columns) or f" The columns are {first_few(columns, 12)}."
            raise UsageError(f"{key}: there is no column {show(name)}.{hint}")


def with_key_columns(spec: Spec, columns: Sequence[str]) -> Spec:
    """`--split-key a,b` names two columns, unless there is one of that name."""
    if not isinstance(key := spec.split_key, str) or column_index(columns, key) is not None:
        return spec
    parts = [part.strip() for part in key.split(",")]
    are_columns = all(column_index(columns, part) is not None for part in parts)
    return spec.model_copy(update={"split_key": parts}) if are_columns else spec


def divided_queries(spec: Spec, columns: Sequence[str]) -> list[str]:
    """A warning, if shares are drawn row by row from ranking data."""
    if not shares_of(spec) or spec.split_key:
        return []
    read = [c for name, each in spec.features.items() for c in each.input_columns(name)]
    named = [each.input_columns(n)[0] for n, each in spec.features.items() if n.lower() == "qid"]
    known = [*read, *spec.exclude, *(columns if format_of(spec).columns == "header" else ())]
    fix = "In place of stratify, use" if spec.stratify else "Use"
    return [
        "the rows of one qid are divided among the splits, so a model is scored on queries that it "
        f"was trained on. {fix} split_key: {column}, or --split-key {column}."
        for column in [*named, *(each for each in known if each.lower() == "qid")][:1]
    ]


def spelled(name: str, columns: Sequence[str]) -> str:
    index = column_index(columns, name)
    return name if index is None else columns[index]


def unread_columns(spec: Spec, columns: Sequence[str]) -> list[str]:
    """Those that no feature reads and that are not excluded."""
    read = [c for name, each in reading_of(spec).features.items() for c in each.input_columns(name)]
    known = {spelled(name, columns) for name in [*read, *spec.exclude]}
    return [column for column in columns if column not in known]


def without_excluded(spec: Spec, columns: Sequence[str] = ()) -> Spec:
    excluded = {spelled(name, columns) for name in spec.exclude}
    kept = {}
    for name, feature in spec.features.items() if excluded else ():
        is_excluded = [spelled(c, columns) in excluded for c in feature.input_columns(name)]
        if name in spec.exclude or all(is_excluded):
            continue
        if any(is_excluded):
            column = feature.input_columns(name)[is_excluded.index(True)]
            raise UsageError(f"{show(column)} is packed in {name}. Take it out of those columns.")
        kept[name] = feature
    if excluded and spec.features and not kept:
        raise UsageError("every column is excluded, so records would hold nothing.")
    return with_features(spec, kept) if excluded else spec
