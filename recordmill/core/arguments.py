"""Checks on what programs pass to public functions, so that a slip gets a message."""

import os
from collections.abc import Iterable
from typing import Any

from recordmill.schemas.errors import UsageError


def need_path(name: str, path: Any) -> str:
    if not isinstance(path, str | bytes | os.PathLike) or not path:
        raise UsageError(f"{name} is {path!r:.60}. Give one folder, as text or a Path.")
    return os.fsdecode(path)


def need_whole(name: str, number: Any, least: int | None = 1) -> int:
    if not hasattr(number, "__index__") or (least is not None and int(number) < least):
        bound = "" if least is None else f" of {least} or more"
        raise UsageError(f"{name} is {number!r:.60}, and must be a whole number{bound}.")
    return int(number)


def need_names(name: str, names: Any) -> list[str]:
    """One name or several, each once."""
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(each, str) for each in listed):
        raise UsageError(f"{name} is {names!r:.60}. Give a feature's name, or a list of them.")
    return list(dict.fromkeys(listed))
