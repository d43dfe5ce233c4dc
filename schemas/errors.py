"""The errors a user can cause, and how users' values appear in their messages."""

import difflib
import errno
import json
import re
from collections.abc import Iterable, Sequence


class RecordmillError(Exception):
    """A failure whose message names the place, the cause and the fix."""

    exit_status = 1

    def __init__(self, message: str) -> None:
        # Beam raises a copy of a step's error, with the step's name added.
        self.message = re.sub(r" \[while running '.*'\]$", "", message)
        super().__init__(self.message)

    def __str__(self) -> str:
        return self.message


class DataError(RecordmillError):
    """The data was refused, or a file could not be read or written."""


class UsageError(RecordmillError):
    """An option or the spec is wrong."""

    exit_status = 2


def show(value: str | bytes, limit: int = 60) -> str:
    """Quote a user's value on one line, shortened, with control characters escaped."""
    if isinstance(value, bytes):
        value = value[: 4 * limit + 4].decode("utf-8", "replace")
    shortened = value if len(value) <= limit else value[:limit] + "..."
    return printable(json.dumps(shortened, ensure_ascii=False))


def printable(text: str) -> str:
    """Escape whatever a terminal would obey in place of showing."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def suggest(word: str, known: Iterable[str]) -> str:
    """Return ` Did you mean "x"?` for the nearest known word, or nothing."""
    nearest = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean {show(nearest[0])}?" if nearest else ""


def suggest_column(name: str, columns: Sequence[str]) -> str:
    """Columns such as I1 to I13 differ in little, so look-alike letters are tried first."""
    alike = [each for each in columns if look_of(each) == look_of(name)]
    nearest = alike or difflib.get_close_matches(name, columns, n=1, cutoff=0.5)
    return f" Did you mean {show(nearest[0])}?" if nearest else ""


def look_of(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()).translate(str.maketrans("l1o", "ii0"))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def file_error(error: OSError) -> DataError:
    fixes = {
        errno.ENOSPC: " Free some space: a job needs room for about twice its output.",
        errno.EDQUOT: " Free some space: a job needs room for about twice its output.",
        errno.EACCES: " Change its permissions, or choose another place.",
        errno.EPERM: " Change its permissions, or choose another place.",
        errno.EROFS: " Choose a place that can be written to.",
    }
    place = f"{error.filename}: " if error.filename else ""
    return DataError(f"{place}{error.strerror or error}.{fixes.get(error.errno or 0, '')}")


def first_few(names: Sequence[str], count: int = 3) -> str:
    return ", ".join(show(name, 30) for name in names[:count]) + ", ..." * (len(names) > count)


def to_install(extra: str) -> str:
    return f"In recordmill's checkout, run: pip install '.[{extra}]'"
