"""Rows of units under a header and of totals at the end, which turn numbers into text."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from recordmill.schemas.errors import first_few, show
from recordmill.sources.text.reasons import is_total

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


class OddRows(NamedTuple):
    """The rows at the ends of a file that do not belong to its table."""

    above: list[Word]
    below: list[Word]


def merge_ends(some: dict[str, Ends], others: dict[str, Ends]) -> dict[str, Ends]:
    both = some | others
    for file in some.keys() & others.keys():
        both[file] = some[file].joined(others[file])
    if len(both) > MOST_FILES:
        return {file: both[file] for file in sorted(both)[:MOST_FILES]}
    return both


def end_row_warnings(
    columns: Mapping[str, Mapping[str, Ends]], numeric: Collection[str]
) -> tuple[list[str], set[str]]:
    """Warnings, and the columns that they explain.

    `columns` are the ends of each bytes column by file. Those in `numeric` hold mostly numbers.
    """
    suspects = [name for name in numeric if has_words_only_at_ends(columns[name].values())]
    files = sorted({file for ends in columns.values() for file in ends})
    odd = {file: odd_rows(file, columns, suspects) for file in files}
    explained = [
        name
        for name in suspects
        if all(
            word.line in [each.line for each in odd[file].above + odd[file].below]
            for file, ends in columns[name].items()
            for word in ends.words
        )
    ]
    warnings = []
    for side, what, flag in [(0, "units", "--skip-after-header"), (1, "totals", "--skip-footer")]:
        having = [file for file in files if odd[file][side]]
        if not having:
            continue
        rows = odd[having[0]][side]
        lines = {word.line for word in rows}
        names = [
            name
            for name in explained
            if having[0] in columns[name]
            and any(word.line in lines for word in columns[name][having[0]].words)
        ]
        if names or any(is_total(word.text) for word in rows):
            are_alike = all(len(odd[file][side]) == len(rows) for file in files)
            fix = f"leave {'it' if len(rows) == 1 else 'them'} out with {flag} {len(rows)}"
            if not are_alike:
                fix = f"remove it from this file: {flag} would take rows from the others too"
            warnings.append(describe_rows(having[0], rows, names, what, fix))
    return warnings, set(explained)


def has_words_only_at_ends(files: Collection[Ends]) -> bool:
    is_all = all(len(ends.words) == ends.all_words for ends in files)
    return is_all and any(ends.words for ends in files)


def odd_rows(
    file: str, columns: Mapping[str, Mapping[str, Ends]], suspects: Collection[str]
) -> OddRows:
    own = {name: ends[file] for name, ends in columns.items() if file in ends}
    head, tail = next((ends.head, ends.tail) for ends in own.values())
    words = {
        word.line: word
        for name, ends in own.items()
        for word in ends.words
        if name in suspects or (is_total(word.text) and word.line == tail[-1])
    }

    def run_of(lines: Iterable[int]) -> list[Word]:
        return sorted(words[line] for line in takewhile(words.__contains__, lines))

    return OddRows(run_of(head), run_of(reversed(tail)))


def describe_rows(
    file: str, rows: Sequence[Word], names: Sequence[str], what: str, fix: str
) -> str:
    which = "first" if what == "units" else "last"
    subject = f"the {which} row" if len(rows) == 1 else f"the {which} {len(rows)} rows"
    place = f"{file}, line {rows[0].line}"
    if not names:
        return f"{place}: {subject} ({show(rows[0].row)}) may hold {what}. If so, {fix}."
    return (
        f"{place}: the numbers in {first_few(names)} are written as bytes because of {subject} "
        f"({show(rows[0].row)}). If that is {what} or a note, {fix}. If such cells mark gaps, list "
        "them in source.missing."
    )
