"""The list of `source.names`, in which `I{1..13}` stands for I1 to I13."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from recordmill.schemas.errors import show
from recordmill.schemas.limits import MAX_COLUMNS

RANGE = re.compile(r"\{(\d{1,18})\.\.(\d{1,18})\}", re.ASCII)


def expand_names(patterns: Iterable[str]) -> list[str]:
    every = (name for pattern in patterns for name in expand_ranges(pattern.strip()))
    names = list(islice(every, MAX_COLUMNS + 1))
    if len(names) > MAX_COLUMNS:
        raise ValueError(f"these are more names than the limit of {MAX_COLUMNS:,} columns")
    if "" in names or not names:
        raise ValueError("a name is blank. Name every column, and leave some out with exclude")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{show(name)} names {count} columns. Give each a name of its own")
    return names


def expand_ranges(pattern: str) -> Iterator[str]:
    """As a shell does: `{08..10}` keeps its zeros, and `{3..1}` counts down."""
    found = RANGE.search(pattern)
    if not found:
        yield pattern
        return
    first, last = map(int, found.groups())
    digits = max((len(end) for end in found.groups() if end != str(int(end))), default=0)
    step = 1 if first <= last else -1
    for number in range(first, last + step, step):
        for rest in expand_ranges(pattern[found.end() :]):
            yield pattern[: found.start()] + str(number).zfill(digits) + rest
