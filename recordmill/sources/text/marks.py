"""The decimal and thousands marks by which some cells would be numbers, as advice."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from recordmill.schemas.source_options import SourceOptions

NO_BREAK_SPACE = rb"\xc2\xa0|\xe2\x80\xaf"
# Each is a thousands mark and a decimal mark.
PAIRS = [(",", "."), (".", ","), *((each, point) for each in (" ", "'", "") for point in ".,")]


class Marks(NamedTuple):
    thousands: str
    decimal: str

    @property
    def flags(self) -> str:
        flags = [f'--thousands "{self.thousands}"'] if self.thousands else []
        is_implied = self.decimal == "." or self.thousands == "."
        return " ".join(flags if is_implied and flags else [*flags, f'--decimal "{self.decimal}"'])

    def __str__(self) -> str:
        if self.thousands:
            return f'{self.flags} if "{self.thousands}" groups digits'
        return f'{self.flags} if "{self.decimal}" is the decimal mark'


@cache
def number_pattern(marks: Marks) -> re.Pattern[bytes]:
    groups = [NO_BREAK_SPACE, *filter(None, [re.escape(marks.thousands.encode())])]
    wholes = b"|".join(rb"[1-9]\d{0,2}((%b)\d{3})+" % group for group in groups)
    point = re.escape(marks.decimal.encode())
    return re.compile(rb"\s*[-+]?(\d+|%b)(%b\d*)?([eE][-+]?\d+)?\s*" % (wholes, point))


def readings_of(texts: Sequence[bytes], options: SourceOptions) -> list[Marks]:
    """The marks that make numbers of all `texts`, and do not go against those in force."""
    return [
        marks
        for marks in map(Marks._make, PAIRS)
        if options.thousands in (None, marks.thousands)
        and options.decimal in (None, marks.decimal)
        and any(marks.thousands.encode() in text for text in texts)
        and (marks.decimal == "." or marks.thousands == "." or b"," in b"".join(texts))
        and all(map(number_pattern(marks).fullmatch, texts))
    ]
