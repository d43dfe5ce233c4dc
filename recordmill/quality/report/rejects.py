"""Rejects grouped by their cause."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache, partial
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
    general = lru_cache(MOST_CAUSES)(partial(PARTICULARS.sub, "…"))
    for line in islice(lines, MOST_READ):
        found = json.loads(line.decode())
        column, reason = found.get("field"), found.get("reason")
        # Most reasons differ only in the cell that they begin with.
        cell = PARTICULARS.match(reason)
        is_quoted = cell and cell[0].endswith('"')
        key = column, "…" + general(reason[cell.end() :]) if cell and is_quoted else general(reason)
        if (cause := causes.get(key)) is None:
            cause = causes[key] = Cause(column, reason)
        cause.count += 1
        if cause.reason != reason:
            cause.reason = key[1]
        if len(cause.samples) < MOST_SAMPLES:
            reject = Reject(*map(found.get, Reject._fields))
            raw = reject.raw[:MOST_CHARACTERS] + "…" * (len(reject.raw) > MOST_CHARACTERS)
            cause.samples.append(reject._replace(raw=raw))
    return sorted(causes.values(), key=lambda cause: -cause.count)[:MOST_CAUSES]
