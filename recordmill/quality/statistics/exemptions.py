"""Which features are ids or times, whose values are expected to differ from day to day."""

import re

from recordmill.quality.expectations import Expectations
from recordmill.quality.statistics.profiles import Profile
from recordmill.schemas.patterns import fits_any

ID_WORDS = {"id", "ids", "uid", "uuid", "guid", "qid", "key", "hash", "filename"}
MOMENT_WORDS = {"timestamp", "datetime", "date", "ts", "dt"}
CALENDAR_WORDS = {"day", "weekday", "dayofweek", "dow", "week", "month", "quarter", "year"}
YEAR_2000, YEAR_2100 = 946_684_800, 4_102_444_800
# Dates written 20240131, 2024013123 and 20240131235959, then seconds to nanoseconds since 1970.
MOMENT_RANGES = [(1990_00_00 * scale, 2100_00_00 * scale) for scale in (1, 100, 10**6)]
MOMENT_RANGES += [(YEAR_2000 * 1000**power, YEAR_2100 * 1000**power) for power in range(4)]
DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?(?!\d)|\d\d?[-/.]\d\d?[-/.]\d{4}(?!\d)")


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+", name)] or [""]


def is_time(name: str, profile: Profile, expected: Expectations) -> bool:
    words = words_of(name)
    if name in expected.features and expected.features[name].type == "timestamp":
        return True
    if words[-1] in MOMENT_WORDS or words[0] == "date" or words == ["time"]:
        return True
    if words[-1] in CALENDAR_WORDS and "per" not in words and profile.type != "float":
        return True
    if not profile.count:
        return False
    if profile.type == "bytes":
        return bool(profile.categories) and all(map(DATE.match, profile.categories))
    return any(start <= profile.low and profile.high < stop for start, stop in MOMENT_RANGES)


def is_id(name: str, profile: Profile, expected: Expectations) -> bool:
    feature = expected.features.get(name)
    if feature and feature.tokenize:
        return True  # a built vocabulary numbers the words anew each day
    if words_of(name)[-1] in ID_WORDS or name in expected.ids:
        return True
    if profile.type == "float" or profile.count < 20 or profile.distinct < 0.95 * profile.count:
        return False
    # Distinct whole numbers may be amounts, unless they are close to consecutive, or huge.
    is_serial = profile.high - profile.low < 10 * profile.count
    return profile.type == "bytes" or is_serial or profile.total / profile.count > 1e9


def may_drift(name: str, profile: Profile, expected: Expectations) -> bool:
    if fits_any(name, expected.drift.watch):
        return False
    return (
        fits_any(name, expected.drift.exempt)
        or is_time(name, profile, expected)
        or is_id(name, profile, expected)
    )
