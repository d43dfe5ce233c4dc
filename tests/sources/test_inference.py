import csv
import io
import random
from collections import Counter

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
        (["0", "0.25", "-0.5", "0e0", "0.50"], "float", 0.5),
        (["001.1", "01.1", "001.10"], "bytes", b"001.10"),
        ([*COUNT, "0.5", "-00.5"], "bytes", b"-00.5"),
        (["1,5", "01,5"], "bytes", b"01,5"),
        (["[1, 2]", "[007, 8]"], "bytes", b"[007, 8]"),
        (["[1]", f"[{2**64}]"], "bytes", b"[18446744073709551616]"),
        (["1,881", "1,204,500"], "int64", 1204500),
        (["101,202,303", "500,000"], "int64", 500000),
        (["1.881", "1.204.500"], "int64", 1204500),
        (["192.168.100.200", "10.100.200.123"], "bytes", b"10.100.200.123"),
        (["1,2", "1,2,3"], "bytes", b"1,2,3"),
        (["12", "-1\xa0204\xa0500"], "int64", -1204500),
        (["12", "101\u202f202\u202f303"], "int64", 101202303),
        (["12", "1\u202f234.5"], "float", 1234.5),
        (["12", "1\xa0234,125"], "float", 1234.125),
        (["12\xa034"], "bytes", "12\xa034".encode()),
        (["[3 0 7]", "[]", "[ 1 -2]"], "int64", [1, -2]),
        (["[3, 0]", "[1.  2.5]"], "float", [1, 2.5]),
        (["[[1 2]\n [3 4]]"], "bytes", b"[[1 2]\n [3 4]]"),
        (["[1,]"], "bytes", b"[1,]"),
        (["[...]"], "bytes", b"[...]"),
        (["0.5", "1e39"], "bytes", b"1e39"),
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
    result = column([*COUNT[:98], "oops", "again", "99"])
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


def test_three_digits_either_side_of_a_decimal_comma(column):
    assert column(["101,125", "1,5"], ";").column("x") == [101.125, 1.5]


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


@pytest.mark.parametrize("cell", ["$12.50", "12,50 €", "7%", "1 234,5", "1'234.5"])
def test_numbers_as_a_spreadsheet_shows_them_stay_text_with_a_warning(cell, column):
    result = column([cell] * 3)
    assert result.column("x") == [cell.encode()] * 3 and "To get numbers" in result.warnings[0]
    assert column(["12 Main St", "$ale"]).warnings == []


def test_a_thousands_mark_in_one_column_does_not_settle_another(write):
    path = write('price,ids\n"1,234.5","101,202,303"\n2,"404,505"\n')
    with pytest.raises(DataError, match='line 2, column ids: "101,202,303" can be read in more'):
        read_all(path)
    told = read_all(path, thousands=",")
    assert told.column("ids") == [101202303, 404505]
    assert [each.split(":")[0] for each in told.warnings] == ["ids"]


def test_columns_that_each_show_their_groups_need_no_option(write):
    result = read_all(write('a,b,tags\n"1,204,500","1,881","1,2,3"\n7,"250,000","101,202"\n'))
    assert result.rows == [
        {"a": 1204500, "b": 1881, "tags": b"1,2,3"},
        {"a": 7, "b": 250000, "tags": b"101,202"},
    ]


def test_one_short_id_among_many_does_not_make_lists_numbers(column):
    with pytest.raises(DataError, match="more than one way"):
        column(["101,202,303"] * 80 + ["7,202,303"])


def test_addresses_and_lists_do_not_change_the_marks_of_other_columns(write):
    assert read_all(write("ip,x\n192.168.100.200,1.125\n")).rows == [
        {"ip": b"192.168.100.200", "x": 1.125}
    ]
    assert read_all(write("ids;x\n101,202,303;1,5\n")).rows == [{"ids": b"101,202,303", "x": 1.5}]


@pytest.mark.parametrize("unit_bytes", [None, 40])
def test_rows_of_units_and_totals_are_named(unit_bytes, write):
    rows = "".join(f"{n},{n}.5,town\n" for n in range(20))
    path = write(f"id,mass,place\n,kg,\n{rows}Total,200,\n")
    units, totals = read_all(path, unit_bytes=unit_bytes).warnings
    assert units.startswith(f'{path}, line 2: the numbers in "mass" are written as bytes')
    assert totals.startswith(f'{path}, line 23: the numbers in "id" are written as bytes')
    assert "--skip-after-header 1" in units and "--skip-footer 1" in totals


def test_a_row_of_totals_is_named_though_it_changes_no_type(write):
    rows = "".join(f"town {n},{n}\n" for n in range(20))
    [warning] = read_all(write(f"place,n\n{rows}Total,190\n")).warnings
    assert 'line 22: the last row ("Total,190")' in warning and "--skip-footer 1" in warning


def test_a_word_in_the_middle_is_not_blamed_on_the_last_row(column):
    [warning] = column([*COUNT[:9], "oops", *COUNT[:9], "again"]).warnings
    assert "--skip" not in warning and '2 cells like "oops"' in warning


def test_skipping_is_not_advised_where_it_would_take_good_rows_from_another_file(write, tmp_path):
    write("id,n\n1,2\n3,4\n", "in/a.csv")
    write("id,n\n5,6\n7,8\nTotal,14\n", "in/b.csv")
    [warning] = read_all(tmp_path / "in").warnings
    assert "b.csv, line 4" in warning and "remove it from this file" in warning


CELLS = [
    ["0", "-7", "+3", " 12 ", "16777217", str(2**63 - 1), str(-(2**63))],
    ["3.0", "5.", "1e3", "1E18", "1234567890.0", "-0.0"],
    ["0.5", ".5", "1e-50", "1e19", "inf", "-Infinity", "-nan"],
    ["1e39", "-1e400", "9" * 40, str(2**63)],
    ["007", "001.10", "-01", "00"],
    ["", " ", "NA", "null", "?", "-999"],
    ["[]", "[1, 2]", "[3 0 7]", "[ 1\n  2]", "[ ]", " [4] "],
    ["[1. 2.5]", "[nan inf]", "[1.e+05 2.e-03]", "[+1]", "[0.5, 1]"],
    ["[1,]", "[,]", "[1e39]", "[1 2, 3]", "[01]", f"[{2**63}]", "[NA]", "[", "['a']"],
    ["1,234.5", "1,204,500", "12,000", "1,000e3", "99,999,999,999,999,999,999"],
    ["1.234,5", "1.204.500", "2,5"],
    ["1\xa0234", "1\u202f234.5", "1\xa0234,5"],
    ["word", 'say "hi"', "é", "12e45678", "2024-01-31", "-", "1 2"],
]


def random_column(rng, rows):
    usual = [cell for kind in rng.sample(CELLS, rng.choice([1, 1, 2, 2, 3])) for cell in kind]
    usual = rng.sample(usual, rng.randint(1, min(len(usual), 4)))
    cells = rng.choices(usual, k=rows)
    for _ in range(rng.choice([0, 0, 1, 2, 3])):
        cells[rng.randrange(rows)] = rng.choice(rng.choice(CELLS))
    return cells


@pytest.mark.parametrize("seed", range(24))
def test_an_inferred_spec_accepts_all_but_one_in_a_hundred_of_a_columns_cells(seed, write):
    rng, text = random.Random(seed), io.StringIO()
    rows, delimiter = rng.choice([3, 20, 150]), rng.choice(",;")
    columns = {"n": range(rows)} | {f"c{n}": random_column(rng, rows) for n in range(16)}
    csv.writer(text, delimiter=delimiter).writerows([columns, *zip(*columns.values(), strict=True)])
    path = write(text.getvalue())
    options = {"header": True, "delimiter": delimiter, "missing": rng.choice([[], ["-999"]])}
    options |= rng.choice([{}, {}, {"thousands": ","}, {"decimal": ","}, {"thousands": " "}])
    asked_about = []
    while True:
        try:
            result = read_all(path, exclude=asked_about, **options)
            break
        except DataError as error:
            asked_about.append(str(error).split(", column ")[1].split(":")[0])
    rejected = Counter(reject.field for reject in result.rejects)
    assert max(rejected.values(), default=0) <= rows // 100, result.rejects[:3]
    assert len(result.rows) + len(result.rejects) == rows and len(asked_about) < 12
