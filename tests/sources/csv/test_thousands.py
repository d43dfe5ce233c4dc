"""Between semicolons, a point that could mark thousands is not read as a decimal in silence."""

import pytest

from tests.oracle import manifest_of, singles_of

TOWNS = "town;people;area\nA;100.071;405\nB;512;NA\nC;1.000;\n"


@pytest.fixture
def read(write, convert):
    def people_and_warnings(text, **options):
        folder = convert(write(text), **options)
        return singles_of(folder, "people"), manifest_of(folder)["warnings"]

    return people_and_warnings


def test_the_warning_names_the_options_that_settle_it(read):
    people, [warning] = read(TOWNS)
    assert people == pytest.approx([100.071, 512, 1])
    assert 'In "people", the point of a cell like "100.071"' in warning
    assert '--decimal "," --thousands "."' in warning and '--decimal "."' in warning
    assert read(TOWNS, decimal=",", thousands=".") == ([100_071, 512, 1000], [])
    assert read(TOWNS, decimal=".") == (people, [])


@pytest.mark.parametrize(
    ("text", "first"),
    [
        (TOWNS.replace(";", ","), 100.071),
        (TOWNS.replace("405", "40.5"), 100.071),
        (TOWNS.replace("512", "0.512"), 100.071),
        (TOWNS.replace("512", "5120"), 100.071),
        (TOWNS + "D;5;5\n" * 300 + "E;1.100.071;7\n", 100_071),
    ],
    ids=["commas", "another column", "a zero", "no mark", "a late million"],
)
def test_no_warning_where_the_file_shows_which_it_is(text, first, read):
    people, warnings = read(text)
    assert (people[0], warnings) == (pytest.approx(first), [])
