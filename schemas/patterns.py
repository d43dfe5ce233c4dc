"""Names in which `*` stands for any text."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from recordmill.schemas.errors import UsageError, first_few, show


@lru_cache(maxsize=1024)
def as_regex(pattern: str) -> re.Pattern[str]:
    first, *middle, last = map(re.escape, pattern.split("*"))
    # Atomic groups never backtrack, so many stars cost no more than few.
    return re.compile(first + "".join(f"(?>.*?{part})" for part in middle) + f".*{last}", re.DOTALL)


def fits(name: str, pattern: str) -> bool:
    return name == pattern or ("*" in pattern and bool(as_regex(pattern).fullmatch(name)))


def fits_any(name: str, patterns: Iterable[str]) -> bool:
    return any(fits(name, pattern) for pattern in patterns)


def expand(patterns: Iterable[str], known: Collection[str], place: str) -> list[str]:
    """Each name once. A pattern gives its matches in the order of `known`, unless it is a name.

    A name without `*` is kept whether it is known or not.
    """
    names = []
    for pattern in patterns:
        if "*" not in pattern or pattern in known:
            names.append(pattern)
        elif found := [name for name in known if fits(name, pattern)]:
            names += found
        else:
            others = f" The names are {first_few(list(known), 12)}." * bool(known)
            raise UsageError(
                f"{place}: the pattern {show(pattern)} matches nothing.{others} Check its spelling "
                "and letter case."
            )
    return list(dict.fromkeys(names))
