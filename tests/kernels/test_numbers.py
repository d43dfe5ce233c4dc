import random
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

from recordmill.core.cells import Cells
from recordmill.kernels import numbers as status
from recordmill.sources.text.values import numbers, texts

PLAIN = (status.NO_MARK, ord("."), status.NO_MARK)


def parse(cells, as_float, marks=PLAIN):
    values = numbers(Cells.of(pa.array(cells)), as_float, marks)
    return values.array.to_pylist(), values.statuses.tolist()


def random_decimal(rng):
    digits = "".join(
        rng.choices("0123456789", k=rng.choice([1, 2, 5, 7, 8, 9, 15, 16, 17, 19, 25]))
    )
    at = rng.randint(0, len(digits))
    text = digits if rng.random() < 0.3 else f"{digits[:at]}.{digits[at:]}"
    exponent = rng.choice(["", "", f"e{rng.randint(-60, 45)}", f"E+{rng.randint(0, 20):02}"])
    return rng.choice(["", "", "-", "+"]) + text + exponent


def near_ties(rng):
    """Decimals at and around the midpoint of two float32s, where rounding twice shows."""
    low = np.uint32(rng.randrange(0x7F7FFFFF)).view(np.float32)
    with localcontext(prec=1200):
        middle = (Decimal(float(low)) + Decimal(float(np.nextafter(low, np.float32(np.inf))))) / 2
        nudges = [middle.scaleb(-rng.randint(13, 18)), middle.scaleb(-900), middle / 2**53]
        return [str(middle), *(str(middle + sign * n) for n in nudges for sign in (1, -1))]


def test_floats_are_bit_for_bit_those_of_python_and_numpy():
    rng = random.Random(1)
    cells = [random_decimal(rng) for _ in range(30_000)]
    cells += [text for _ in range(1500) for text in near_ties(rng)]
    cells += ["-0", "-0.0", "1e-46", "7e-46", "3.4028235e38", "3.4028236e38", "0e999", "1e-999"]
    values, statuses = parse(cells, as_float=True)
    with np.errstate(over="ignore"):
        for text, value, outcome in zip(cells, values, statuses, strict=True):
            expected = np.float32(float(text))
            if np.isinf(expected):
                assert (value, outcome) == (None, status.TOO_LARGE), text
            else:
                assert np.float32(value).tobytes() == expected.tobytes(), text


def test_integers_are_exact_in_any_spelling():
    rng = random.Random(2)
    edges = [sign * 2**63 + step for sign in (1, -1) for step in range(-2, 3)]
    cells = [random_decimal(rng) for _ in range(20_000)]
    cells += [
        f"{n}{ending}" for n in edges for ending in ("", ".0", ".000000000000000000001", "e0")
    ]
    cells += [str(rng.randint(-(2 ** rng.randint(1, 66)), 2**64)) for _ in range(5000)]
    for text, value in zip(cells, parse(cells, as_float=False)[0], strict=True):
        exact = Fraction(Decimal(text))
        fits = exact.denominator == 1 and -(2**63) <= exact < 2**63
        assert value == (exact if fits else None), text


@pytest.mark.parametrize("as_float", [False, True])
def test_what_is_not_a_decimal_is_invalid(as_float):
    cells = [
        "0x1F",
        "1_000",
        "1e",
        "e5",
        ".",
        "-",
        "+-1",
        "1 2",
        "1.2.3",
        "１２",
        "1,5",
        "1f",
        "1\0",
    ]
    assert parse(cells, as_float) == ([None] * len(cells), [status.INVALID] * len(cells))


def test_padding_missing_words_and_infinity():
    cells = [" 1 ", "\t2", "", "  ", "NA", "N/A", "NaN", "null", "None", "?", "-inf"]
    assert parse(cells, as_float=True)[0] == [1, 2, *[None] * 8, -np.inf]
    assert parse(cells, as_float=False)[1] == [0, 0, *[status.MISSING] * 8, status.INVALID]


def test_thousands_marks_must_stand_between_groups_of_three():
    cells = ["1.234", "12.345.678,5", "1,5", "1.23", "1234.567", "0.123", ".123", "1.234."]
    marks = (status.NO_MARK, ord(","), ord("."))
    assert parse(cells, True, marks)[0] == [1234, np.float32(12345678.5), 1.5, *[None] * 5]


def test_no_break_spaces_group_digits_whatever_the_marks_but_never_beside_another_mark():
    cells = ["1_234", "12_345_678.5", "1_23", "1234_567", "0_123", "1_234,567", "1,234_567", "1_"]
    for space in "\xa0\u202f":
        for marks in (PLAIN, (*PLAIN[:2], ord(","))):
            values, _ = parse([cell.replace("_", space) for cell in cells], True, marks)
            assert values == [1234, np.float32(12345678.5), *[None] * 6]


def test_tabs_separate_numbers_whose_digits_spaces_group():
    assert parse(["1 000\t\t2"], False, (ord("\t"), ord("."), ord(" ")))[0] == [[1000, 2]]


def test_lists():
    expected = {
        "": [], "7": [7], "1,-2,3": [1, -2, 3], "[1, 2]": [1, 2], "[]": [], " 1 , +2.0 ": [1, 2],
        "NA": None, "1,,2": None, "1,": None, ",": None, "1,x": None, "[1": None, "1;2": None,
    }  # fmt: skip
    assert parse(list(expected), False, (ord(","), *PLAIN[1:]))[0] == list(expected.values())
    assert parse(["1  2 ", " 3"], True, (ord(" "), *PLAIN[1:]))[0] == [[1, 2], [3]]


def test_text_is_utf8_exactly_when_python_says_so():
    rng = random.Random(3)
    alphabet = [0x41, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC1, 0xC2, 0xE0, 0xED, 0xF0, 0xF4, 0xF5]
    cells = [
        b"x" * rng.randint(0, 9) + bytes(rng.choices(alphabet, k=rng.randint(1, 4)))
        for _ in range(20_000)
    ]
    expected = [cell if cell.decode("utf-8", "ignore").encode() == cell else None for cell in cells]
    assert texts(Cells.of(pa.array(cells))).array.to_pylist() == expected


@pytest.mark.parametrize("odd", ["1", "123456789", "-1", "2.0", " 3", "4;5", ""])
def test_lists_of_short_integers_of_any_length_around_one_that_is_not(odd):
    rng = random.Random(odd)
    rows = [
        [str(rng.randrange(10 ** rng.randint(1, 8))) for _ in range(rng.randint(1, 30))]
        for _ in range(300)
    ]
    rows[250][-1:] = ["7", odd]
    expected = [None if {"4;5", ""} & {*row} else [int(float(n)) for n in row] for row in rows]
    assert parse(list(map(",".join, rows)), False, (ord(","), *PLAIN[1:]))[0] == expected
