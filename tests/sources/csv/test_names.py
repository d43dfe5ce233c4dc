"""Columns that `names` names."""

import pytest
import yaml

from recordmill import DataError, UsageError
from tests.commands import command
from tests.reading import read_all


def test_ranges_name_the_columns_of_a_click_log(write):
    rows = [[n % 2, *([""] * n + [7] * (13 - n)), *[f"68fd1e6{n}z"] * 26] for n in (3, 0, 1)]
    path = write("".join("\t".join(map(str, row)) + "\n" for row in rows), "train.txt")
    spec = yaml.safe_load(r'source: {delimiter: "\t", names: [label, "I{1..13}", "C{1..26}"]}')
    result = read_all(path, spec, unit_bytes=100)
    names = ["label", *(f"I{n}" for n in range(1, 14)), *(f"C{n}" for n in range(1, 27))]
    assert list(result.types) == names
    assert (result.column("I2"), result.lines) == ([None, 7, 7], [1, 2, 3])


def test_the_printed_spec_keeps_the_ranges_and_reads_the_same(write):
    path = write("5,1,2,3,4\n")
    printed = command("infer", path, "--names", "y, x{09..10}_{2..1}").out
    assert yaml.safe_load(printed)["source"]["names"] == ["y", "x{09..10}_{2..1}"]
    rows = read_all(None, write(printed, "spec.yaml")).rows
    assert rows == [{"y": 5, "x09_2": 1, "x09_1": 2, "x10_2": 3, "x10_1": 4}]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("cat,pet\nwolf,wild\n", [b"cat", b"pet"]),
        ("0,1\n5,7\n", [0, 1]),
        ("Two pets here\n\n1,2\n3,4\n", [1, 2]),
        ("1,2,,\n3,4,,\n", [1, 2]),
        ("x,NA\ny,4\n", [b"x", None]),
        ("a,1\na,2\n", [b"a", 1]),
    ],
)
def test_names_mean_that_the_first_row_is_values(text, first, write):
    assert list(read_all(write(text), names="a,b").rows[0].values()) == first


@pytest.mark.parametrize("header", ["x,y\n", "y\n", "A title here\nx,y\n", "0,1\n"])
def test_with_a_header_they_replace_its_names(header, write):
    result = read_all(write(header + "r1,5\nr2,6\n"), names=["a", "b"], header=True)
    assert result.rows == [{"a": b"r1", "b": 5}, {"a": b"r2", "b": 6}]


@pytest.mark.parametrize(
    "text", ["x,y\n1,2\n", "A,B\ncat,pet\n", "day,city\n2024-01-01,Oslo\n", "a,2020\nPeru,5\n"]
)
def test_a_plain_header_never_becomes_a_row_in_whichever_file(text, write, tmp_path):
    for number in range(6):
        write(text if number == 4 else "7,8\n", f"in/{number}.csv")
    with pytest.raises(DataError, match="4.csv, line 1: .* looks like a header"):
        read_all(tmp_path / "in", names="a,b")


def test_an_odd_first_row_is_a_reject_and_settles_nothing(write):
    result = read_all(write("1\n2,3\n4,5\n"), names="a,b")
    assert (result.column("a"), [reject.line for reject in result.rejects]) == ([2, 4], [1])


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("a,,b", "blank"),
        ([], "blank"),
        ("c{1..2},c2", '"c2" names 2 columns'),
        ("c{1..999999999999}", "limit of 10,000"),
    ],
)
def test_names_that_cannot_be_meant(names, cause, write):
    with pytest.raises(UsageError, match=f"source.names: .*{cause}"):
        read_all(write("1,2,3\n"), names=names)
