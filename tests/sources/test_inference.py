import pytest

from recordmill import DataError
from tests.reading import read_all

COUNT = [str(n) for n in range(1, 200)]


@pytest.fixture
def column(write):
    def infer(cells, delimiter=",", **options):
        lines = [f'{n}{delimiter}"{cell}"\n' for n, cell in enumerate(cells)]
        return read_all(write(f"n{delimiter}x\n" + "".join(lines)), unit_bytes=500, **options)

    return infer


@pytest.mark.parametrize(
    ("cells", "kind", "last"),
    [
        (["1", "", "NA", "-3"], "int64", -3),
        (["1", "9223372036854775807"], "int64", 2**63 - 1),
        (["+1", " 2 "], "int64", 2),
        ([*COUNT, "0.5"], "float", 0.5),
        (["1.0", "2.0"], "float", 2.0),
        (["1.0", "1234567890.0"], "int64", 1234567890),
        (["1", "1.7031081801E10"], "int64", 17031081801),
        (["0.5", "1e3"], "float", 1000.0),
        (["0", "0.25", "00.5"], "float", 0.5),
        ([*COUNT, "007"], "bytes", b"007"),
        ([*COUNT, "9223372036854775808"], "bytes", b"9223372036854775808"),
        (["2024-01-31"], "bytes", b"2024-01-31"),
        (["true", "false"], "bytes", b"false"),
        (["US", "NA"], "bytes", b"NA"),
        (["NA", "NA"], "bytes", b"NA"),
        (["", ""], "bytes", None),
        (["12345678"] * 200 + ["12e45678"], "bytes", b"12e45678"),
        (["12345678"] * 200 + ["12345e01"], "bytes", b"12345e01"),
        (["deadbeef", "12e45678", "00001234"], "bytes", b"00001234"),
        (["[1, 2]", "[]", "[3]"], "int64", [3]),
        (["[1, 2]", "[0.5]"], "float", [0.5]),
        (["1,234.5", "2", "3,000"], "float", 3000.0),
        (["1.234,5", "2,5"], "float", 2.5),
    ],
)
def test_the_type_holds_for_the_whole_column(cells, kind, last, column):
    result = column(cells)
    assert (result.types["x"], result.column("x")[-1], result.rejects) == (kind, last, [])


def test_required_only_if_no_row_lacks_it(column):
    required = [
        column(c).spec.features["x"].required for c in (["1"], ["1", "?"], ["a", ""], ["a", "?"])
    ]
    assert required == [True, False, False, True]


def test_one_word_in_a_hundred_is_a_reject_that_shows_the_way_out(column):
    result = column([*COUNT[:99], "oops"])
    [reject] = result.rejects
    assert (result.types["x"], reject.line, reject.field) == ("int64", 101, "x")
    assert "x: {type: bytes}" in reject.reason


def test_more_words_make_it_bytes_with_a_warning(column):
    result = column([*COUNT[:98], "oops", "again"])
    assert (result.types["x"], result.rejects) == ("bytes", [])
    assert '2 cells like "oops"' in result.warnings[0] and "line 100" in result.warnings[0]
    assert column([*COUNT[:9], "-"], missing=["-"]).column("x")[-2:] == [9, None]


@pytest.mark.parametrize("delimiter", [",", ";"])
def test_a_comma_that_may_group_or_divide_is_asked_about(delimiter, column):
    cells = ["12", "1,234", "999"]
    with pytest.raises(DataError, match='line 3, column x: "1,234".*--thousands.*--decimal'):
        column(cells, delimiter)
    assert column(cells, delimiter, thousands=",").column("x") == [12, 1234, 999]
    assert column(cells, delimiter, decimal=",").column("x") == pytest.approx([12, 1.234, 999])


def test_a_decimal_comma_that_first_appears_late(column):
    assert column(COUNT * 2 + ["0,5"], ";").column("x")[-1] == 0.5


def test_a_byte_that_is_not_utf8_and_first_appears_late(write):
    path = write(b"n,city\n" + b"1,Oslo\n" * 20_000 + b"2,K\xf6ln\n")
    result = read_all(path, unit_bytes=30_000)
    assert (result.spec.source.encoding, result.rows[-1]["city"]) == ("cp1252", "Köln".encode())
    [reject] = read_all(path, {"features": {"city": {"type": "bytes"}}}).rejects
    assert (reject.line, reject.raw) == (20_002, "2,K\\xf6ln")
    assert "--encoding cp1252" in reject.reason


def test_one_bad_byte_does_not_turn_utf8_into_another_encoding(write):
    result = read_all(write("n,city\n1,Köln\n2,Århus\n".encode() + b"3,K\xf6ln\n"))
    assert (result.column("city")[0], len(result.rejects)) == ("Köln".encode(), 1)


def test_columns_are_matched_by_name_in_each_file(write, tmp_path):
    write("a,b,c\n1,2,x\n", "in/1.csv")
    write("a,b,c\n", "in/2.csv")
    write("", "in/3.csv")
    write("d,B,a\n7,0.5,3\n", "in/4.csv")
    result = read_all(tmp_path / "in")
    assert result.rows == [
        {"a": 1, "b": 2, "c": b"x", "d": None},
        {"a": 3, "b": 0.5, "c": None, "d": 7},
    ]
    assert [each.required for each in result.spec.features.values()] == [True, True, False, False]
    assert result.ledger.skipped == {"empty_files": 2}
    assert 'differ in the columns "c", "d"' in result.warnings[0]


def test_names_that_differ_only_in_case_within_a_file_stay_apart(write):
    assert read_all(write("x,X\n1,2\n")).rows == [{"x": 1, "X": 2}]


@pytest.mark.parametrize("cell", ["$12.50", "12,50 €", "7%", "1\xa0234,5", "1'234.5"])
def test_numbers_as_a_spreadsheet_shows_them_stay_text_with_a_warning(cell, column):
    result = column([cell] * 3)
    assert result.column("x") == [cell.encode()] * 3 and "To get numbers" in result.warnings[0]
    assert column(["12 Main St", "$ale"]).warnings == []
