"""Patterns among the features of a spec, which stand for the input's columns."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

from recordmill.core.source import Source
from recordmill.schemas.feature import Feature, Features
from recordmill.schemas.patterns import expand
from recordmill.storage.listing import InputFile


def is_pattern(name: str, feature: Feature) -> bool:
    """With a column of its own, a feature may have any name."""
    return "*" in name and feature.column is None and not feature.columns


def has_patterns(features: Features) -> bool:
    return any(
        is_pattern(name, each) or "*" in "".join(each.columns or ())
        for name, each in features.items()
    )


def without_patterns(features: Features) -> Features:
    return {name: each for name, each in features.items() if not has_patterns({name: each})}


def columns_of_all(source: Source, files: Sequence[InputFile]) -> list[str]:
    """Of every file, since a pattern would pass over a column that a sample lacks."""
    with ThreadPoolExecutor(8) as pool:
        each = pool.map(lambda file: source.column_names([file]), files)
        return list(dict.fromkeys(name for names in each for name in names))


def expand_features(features: Features, columns: Collection[str], place: str) -> dict[str, Feature]:
    """What is declared by name goes before any pattern, and so does an earlier pattern."""
    named = {
        n.casefold() for n, each in features.items() if n in columns or not is_pattern(n, each)
    }
    expanded: dict[str, Feature] = {}
    for name, feature in features.items():
        if feature.columns and has_patterns({name: feature}):
            packed = [
                c for each in feature.columns for c in expand([each], columns, f"{place}.{name}")
            ]
            expanded[name] = feature.model_copy(update={"columns": packed})
        elif is_pattern(name, feature) and name not in columns:
            for column in expand([name], columns, place):
                if column.casefold() not in named:
                    expanded.setdefault(column, feature)
        else:
            expanded[name] = feature
    return expanded
