"""Rows of units under a header and of totals at the end, which turn numbers into text."""

from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from recordmill.schemas.errors import first_few, show
from recordmill.schemas.source_options import SourceOptions
from recordmill.sources.text.reasons import is_total, skipping_flag

END_ROWS = 3  # the most that are looked for at either end
MOST_FILES = 8  # whose ends are kept, so that a profile does not grow with the input


class Word(NamedTuple):
    """A cell of text, and the row that it stands in."""

    line: int
    text: bytes
    row: bytes


class Ends(NamedTuple):
    """The first and last rows of one column in one file, or in a part of it."""

    head: list[int]  # their lines
    tail: list[int]
    words: list[Word]  # in those rows
    all_words: int  # in any row

    @staticmethod
    def of(lines: np.ndarray, all_words: int, words: list[Word]) -> "Ends":
        return Ends(lines[:END_ROWS].tolist(), lines[-END_ROWS:].tolist(), words, all_words)

    def joined(self, other: "Ends") -> "Ends":
        head = sorted({*self.head, *other.head})[:END_ROWS]
        tail = sorted({*self.tail, *other.tail})[-END_ROWS:]
        words = sorted(word for word in self.words + other.words if word.line in head + tail)
        return Ends(head, tail, words, self.all_words + other.all_words)


def merge_ends(some: dict[str, Ends], others: dict[str, Ends]) -> dict[str, Ends]:
    both = some | others
    for file in some.keys() & others.keys():
        both[file] = some[file].joined(others[file])
    if len(both) > MOST_FILES:
        return {file: both[file] for file in sorted(both)[:MOST_FILES]}
    return both


def end_row_warnings(
    columns: Mapping[str, Mapping[str, Ends]], numeric: Collection[str], options: SourceOptions
) -> tuple[list[str], set[str]]:
    """Warnings, and the columns that they explain.

    `columns` are the ends of each bytes column by file. Those in `numeric` hold mostly numbers.
    """
    suspects = [name for name in numeric if has_words_only_at_ends(columns[name].values())]
    files = sorted({file for ends in columns.values() for file in ends})
    above, below = (
        {file: odd_rows(file, columns, suspects, is_last) for file in files}
        for is_last in (False, True)
    )
    places = {
        name: {(file, word.line) for file, ends in columns[name].items() for word in ends.words}
        for name in suspects
    }
    odd_places = places_of(above) | places_of(below)
    explained = [name for name in suspects if places[name] <= odd_places]
    warnings = []
    for is_last, odd in [(False, above), (True, below)]:
        own_places = places_of(odd)
        names = [name for name in explained if places[name] & own_places]
        if names or any(is_total(word.text) for rows in odd.values() for word in rows):
            warnings.append(describe_rows(odd, names, is_last, options))
    return warnings, set(explained)


def places_of(rows: Mapping[str, Sequence[Word]]) -> set[tuple[str, int]]:
    return {(file, word.line) for file, words in rows.items() for word in words}


def has_words_only_at_ends(files: Collection[Ends]) -> bool:
    is_all = all(len(ends.words) == ends.all_words for ends in files)
    return is_all and any(ends.words for ends in files)


def odd_rows(
    file: str, columns: Mapping[str, Mapping[str, Ends]], suspects: Collection[str], is_last: bool
) -> list[Word]:
    """The unbroken run of rows at one end of a file that do not seem to belong to its table."""
    own = {name: ends[file] for name, ends in columns.items() if file in ends}
    lines = next(ends.tail[::-1] if is_last else ends.head for ends in own.values())
    words = {
        word.line: word
        for name, ends in own.items()
        for word in ends.words
        if name in suspects or (is_last and word.line == lines[0] and is_total(word.text))
    }
    return sorted(words[line] for line in takewhile(words.__contains__, lines))


def describe_rows(
    odd: Mapping[str, Sequence[Word]], names: Sequence[str], is_last: bool, options: SourceOptions
) -> str:
    file, rows = next((file, rows) for file, rows in odd.items() if rows)
    which, what = ("last", "totals") if is_last else ("first", "units")
    subject = f"the {which} row" if len(rows) == 1 else f"the {which} {len(rows)} rows"
    subject += f" ({show(rows[0].row)})"
    flag = skipping_flag(
        len(rows) if is_last else rows[-1].line - rows[0].line + 1, is_last, options
    )
    if any(len(others) != len(rows) for others in odd.values()):
        fix = "remove it from this file, since the files do not all have such rows"
    else:
        fix = f"leave it out with {flag}" + ", which applies to every file" * (len(odd) > 1)
    place = f"{file}, line {rows[0].line}"
    if not names:
        return f"{place}: {subject} may hold {what}. If so, {fix}."
    return (
        f"{place}: the numbers in {first_few(names)} are written as bytes because of {subject}. "
        f"If that is {what} or a note, {fix}. If such cells mark gaps, list them in source.missing."
    )
