"""The features of a spec, from what records hold."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from recordmill.records.decode import KINDS, Examples, Key, too_many_features
from recordmill.schemas.errors import DataError, UsageError, show, suggest
from recordmill.schemas.feature import Feature, StoredType
from recordmill.schemas.limits import MAX_COLUMNS


@dataclass(frozen=True)
class Seen:
    """What some records show of one feature. The counters count records, or steps, by type."""

    records: int = 0
    items: int = 0
    typed: Counter[StoredType] = field(default_factory=Counter)
    singles: Counter[StoredType] = field(default_factory=Counter)

    def __add__(self, other: "Seen") -> "Seen":
        return Seen(
            self.records + other.records,
            self.items + other.items,
            self.typed + other.typed,
            self.singles + other.singles,
        )


@dataclass(frozen=True)
class Profile:
    records: int = 0
    features: Mapping[Key, Seen] = field(default_factory=dict)

    def __add__(self, other: "Profile") -> "Profile":
        features = dict(self.features)
        for key, seen in other.features.items():
            features[key] = features[key] + seen if key in features else seen
        if len(features) > MAX_COLUMNS:
            raise too_many_features("the input")
        return Profile(self.records + other.records, features)


def profile_of(examples: Examples) -> Profile:
    features = {}
    for key in examples.ranges:
        columns = examples.columns(key)
        features[key] = Seen(
            records=int(columns[0].present.sum()),
            items=len(columns[0].kinds),
            typed=+Counter({each.type: int(each.is_typed.sum()) for each in columns}),
            singles=Counter({each.type: int((each.lengths == 1).sum()) for each in columns}),
        )
    return Profile(len(examples), features)


def names_to_keep(names: Collection[str], excluded: Collection[str]) -> set[str]:
    for name in excluded:
        if name not in names:
            raise UsageError(f"no record has {show(name)} to exclude.{suggest(name, names)}")
    return set(names) - set(excluded)


def infer_features(
    profile: Profile, excluded: Collection[str]
) -> tuple[dict[str, Feature], list[str]]:
    """The features, each of its most common type, and warnings."""
    features: dict[str, Feature] = {}
    warnings = []
    wanted = names_to_keep([key.name for key in profile.features], excluded)
    for key, seen in sorted(profile.features.items(), key=lambda item: item[0].order):
        if key.name not in wanted:
            continue
        if not key.name or key.name in features:
            cause = "names both a feature and a feature list" if key.name else "is not a name"
            raise DataError(
                f"in these records, {show(key.name)} {cause}. Write a spec that gives each "
                f"feature a name of its own, with `column: {show(key.name)}`, or --exclude it."
            )
        stored = max(KINDS, key=seen.typed.__getitem__)
        # A step with no kind keeps its place only among steps that are lists.
        lists = seen.items if key.sequence else seen.typed[stored]
        features[key.name] = Feature(
            type=stored,
            repeated=seen.singles[stored] < lists,
            sequence=key.sequence,
            required=seen.records == profile.records,
        )
        if len(seen.typed) > 1:
            counts = ", ".join(f"{count:,} {kind}" for kind, count in sorted(seen.typed.items()))
            warnings.append(
                f"feature {show(key.name)} has several types ({counts}). It is read as {stored}, "
                "and a record with another type is a reject."
            )
    return features, warnings
