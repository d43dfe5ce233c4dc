"""Today's statistics against a baseline's."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from recordmill.quality.expectations import Expectations
from recordmill.quality.statistics.exemptions import may_drift
from recordmill.quality.statistics.findings import Finding, grouped
from recordmill.quality.statistics.profiles import Profile, Table, chance_gap, widest_shift
from recordmill.schemas.errors import first_few, show, suggest
from recordmill.schemas.patterns import fits


class Change(NamedTuple):
    """A figure that the key `drift.<key>` of the spec sets a limit to."""

    feature: str | None
    key: str
    figure: float
    limit: float
    text: str
    split: str | None = None

    @property
    def is_past_limit(self) -> bool:
        return self.figure > self.limit + 1e-9

    def __str__(self) -> str:
        subject = "" if self.feature is None else f"feature {show(self.feature)}: "
        subject = subject if self.split is None else f"split {self.split}, {subject}"
        verdict = "above" if self.is_past_limit else "within"
        return f"{subject}{self.text}, {verdict} drift.{self.key} ({self.limit:g})"


class Comparison(NamedTuple):
    """`exempt` are the features whose values were not compared."""

    baseline: str
    changes: list[Change]
    exempt: list[str]
    findings: list[Finding]


def compare(expected: Expectations, pairs: Mapping[str | None, tuple[Table, Table]]) -> Comparison:
    """Compare (baseline's, today's) tables, by split or, under None, as a whole."""
    found = [
        change._replace(split=split)
        for split, (usual, seen) in pairs.items()
        for change in changes(expected, usual, seen)
    ]
    exempt = {
        name: None
        for usual, _ in pairs.values()
        for name, profile in usual.features.items()
        if may_drift(name, profile, expected)
    }
    # Every split has every feature, so one pair shows how those differ.
    notes = feature_changes(expected, *next(iter(pairs.values())))
    return Comparison(str(expected.baseline), found, list(exempt), list(notes))


def feature_changes(expected: Expectations, usual: Table, seen: Table) -> Iterator[Finding]:
    """Differences that come from the spec, or from a step, and so refuse nothing."""
    retyped = {
        name: f"{now.type}, was {before.type}"
        for name, now in seen.features.items()
        if (before := usual.features.get(name)) and before.type != now.type
    }
    fix = "Check that the readers of the dataset expect that."
    yield from grouped(retyped, "of another type than in the baseline", fix)
    accounted = {*seen.features, *expected.exclude}
    gone = [name for name in usual.features if name not in accounted]
    yield from grouped(dict.fromkeys(gone, ""), "in the baseline, but no longer written", fix)
    new = [name for name in seen.features if name not in usual.features]
    yield from grouped(dict.fromkeys(new, ""), "not in the baseline, and so not compared", fix)
    unknown = {
        name: suggest(name, seen.features).strip()
        for name in [*expected.drift.exempt, *expected.drift.watch]
        if not any(fits(each, name) for each in [*seen.features, *usual.features])
    }
    yield from grouped(unknown, "listed under drift, but not a feature", "Correct the spec.")


def row_fall(expected: Expectations, usual: int, seen: int) -> Iterator[Change]:
    if seen < usual:
        fall = 1 - seen / usual
        text = f"{seen:,} records against {usual:,}, a fall of {fall:.3g}"
        yield Change(None, "max_row_fall", fall, expected.drift.max_row_fall, text)


def changes(expected: Expectations, usual: Table, seen: Table) -> Iterator[Change]:
    """What differs from the baseline by more than chance, within its limit or not."""
    limits = expected.drift
    yield from row_fall(expected, usual.records, seen.records)
    for name, before in usual.features.items():
        if name not in seen.features or name in limits.exempt:
            continue
        now, shares = seen.features[name], [table.missing_share(name) for table in (seen, usual)]
        rise = shares[0] - shares[1]
        if rise > chance_rise(usual, seen, name):
            text = f"missing in {shares[0]:.1%} of records against {shares[1]:.1%}"
            text += f", a rise of {rise:.3g}"
            yield Change(name, "max_missing_rise", rise, limits.max_missing_rise, text)
        values_too = not may_drift(name, before, expected) and before.type == now.type
        distance, how = widest_shift(before, now, values_too)
        if distance:
            text = f"{how}, a distance of {distance:.3g}"
            yield Change(name, "max_distance", distance, limits.max_distance, text)
        if values_too and (unseen := unseen_categories(before, now)):
            yield Change(name, "max_unseen", unseen[0], limits.max_unseen, unseen[1])


def chance_rise(usual: Table, seen: Table, name: str) -> float:
    """Shares near 0 or 1 vary less than a share of one half, for which `chance_gap` allows."""
    records = usual.records + seen.records
    share = (usual.features[name].present + seen.features[name].present) / max(records, 1)
    return 1.7 * (share * (1 - share)) ** 0.5 * chance_gap(usual.records, seen.records)


def unseen_categories(usual: Profile, seen: Profile) -> tuple[float, str] | None:
    """The share of values that the baseline lacks, if its categories are all known."""
    if usual.type == "float" or not usual.is_categorical or not seen.count:
        return None
    new = [value for value, _ in seen.categories.most_common() if value not in usual.categories]
    if seen.has_every_category or (seen.type == "bytes" and len(usual.categories) <= 20):
        share = 1 - sum(map(seen.share, usual.categories))
    else:
        share = sum(map(seen.share, new))
    # Good and Turing: values that stand once foretell how many new ones another sample brings.
    once = sum(count == 1 for count in usual.categories.values())
    foretold = (once + 4 * once**0.5) / usual.count
    if share <= foretold + 4 * (foretold / seen.count) ** 0.5 + 1e-9:
        return None
    examples = f" ({first_few(new)})" if new else ""
    return share, f"categories that the baseline lacks{examples} have a share of {share:.3g}"
