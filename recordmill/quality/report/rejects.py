"""Rejects grouped by their cause."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from recordmill.core.ledger import Reject

MOST_READ = 100_000
MOST_CAUSES, MOST_SAMPLES, MOST_CHARACTERS = 50, 3, 300
# A quoted value, or a number that is not part of a word such as int64; then a list of those.
VALUE = r'"(?:[^"\\]|\\.)*"|(?<![\w-])-?\d(?:[\d,.]*\d)?(?:e[-+]?\d+)?'
PARTICULARS = re.compile(rf"(?:{VALUE})(?:, (?:{VALUE}|\.\.\.))*")


@dataclass
class Cause:
    field_name: str | None
    reason: str
    count: int = 0
    samples: list[Reject] = field(default_factory=list)


def causes_of(lines: Iterable[bytes]) -> list[Cause]:
    """The most frequent causes among the first lines of a rejects file."""
    causes: dict[tuple[str | None, str], Cause] = {}
    for line in islice(lines, MOST_READ):
        reject = Reject(*map(json.loads(line).get, Reject._fields))
        key = reject.field, PARTICULARS.sub("…", reject.reason)
        cause = causes.setdefault(key, Cause(reject.field, reject.reason))
        cause.count += 1
        if cause.reason != reject.reason:
            cause.reason = key[1]
        if len(cause.samples) < MOST_SAMPLES:
            raw = reject.raw[:MOST_CHARACTERS] + "…" * (len(reject.raw) > MOST_CHARACTERS)
            cause.samples.append(reject._replace(raw=raw))
    return sorted(causes.values(), key=lambda cause: -cause.count)[:MOST_CAUSES]
