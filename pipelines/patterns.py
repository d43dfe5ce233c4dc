"""Matching the patterns under `features` and `exclude` to the columns of the input."""

from collections.abc import Collection

from recordmill.schemas.patterns import expand
from recordmill.schemas.spec import Spec
from recordmill.sources.column_patterns import expand_features, is_pattern, without_patterns


def patterns_in(spec: Spec) -> set[str]:
    """Some may turn out to be the names of real columns."""
    packed = (column for each in spec.features.values() for column in each.columns or ())
    declaring = {name for name, each in spec.features.items() if is_pattern(name, each)}
    named = [
        *packed,
        *(name for name in spec.exclude if name in declaring or name not in spec.features),
    ]
    return declaring | {name for name in named if "*" in name}


def with_names_alone(spec: Spec) -> Spec:
    """The spec without its patterns, for looking at the input."""
    exclude = [name for name in spec.exclude if "*" not in name]
    return spec.model_copy(update={"features": without_patterns(spec.features), "exclude": exclude})


def with_patterns_expanded(spec: Spec, columns: Collection[str]) -> Spec:
    features = expand_features(spec.features, dict.fromkeys(columns), "features")
    exclude = expand(spec.exclude, dict.fromkeys([*columns, *features]), "exclude")
    return spec.model_copy(update={"features": features, "exclude": exclude})
