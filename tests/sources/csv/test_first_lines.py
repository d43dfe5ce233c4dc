"""What stands at the top of a file: titles, comments, a header or values."""

import pytest

from recordmill import DataError
from tests.reading import read_all

TABLE = "id,price\n7,1.5\n8,2.5\n9,3.5\n"
SPEC = {"features": {"id": {"type": "int64"}, "price": {"type": "float"}}}


@pytest.mark.parametrize(
    "text",
    [
        "Prices,\n" + TABLE,
        "Price\n" + TABLE,
        "2024\n" + TABLE,
        "# a note\n" * 30 + TABLE,
        "Report,2024\n\n" + TABLE.replace("\n", ",x\n"),
        ",Prices,\n,,\n" + TABLE.replace("\n", ",x\n"),
        "Shop,Oslo,,\nDay,Monday,,\n" + TABLE.replace("\n", ",x,y\n"),
        "Sales by id, price\n" + TABLE.replace("\n", ",x\n"),
        '"Prices of May,\nin euros"\n\n' + TABLE.replace("\n", ",x\n"),
    ],
    ids=lambda text: text[:12],
)
@pytest.mark.parametrize("spec", [None, SPEC], ids=["inferred", "declared"])
def test_titles_are_passed_over(text, spec, write):
    result = read_all(write(text), spec)
    assert (result.column("id"), result.column("price")) == ([7, 8, 9], [1.5, 2.5, 3.5])
    assert not result.rejects


@pytest.mark.parametrize("header", [None, True])
def test_a_title_set_off_from_a_table_of_words(header, write):
    result = read_all(write("Our pets,\n,\nname,kind\nRex,dog\n"), header=header)
    assert result.rows == [{"name": b"Rex", "kind": b"dog"}]


@pytest.mark.parametrize("form", ["2024-01-0{}", "2024-01-01T0{}:00Z", "{}.5%", '"[{}, 2]"'])
def test_a_first_row_with_the_pattern_of_the_others_is_no_header(form, write):
    text = "".join(f"{form.format(n)},{word}\n" for n, word in enumerate(["x", "y", "z"], 1))
    assert read_all(write(text)).column("column_2") == [b"x", b"y", b"z"]


@pytest.mark.parametrize(
    ("text", "asked", "options", "first"),
    [
        ("unit price\n1,5\n2,25\n", '--delimiter ";"', {"delimiter": ";"}, [1.5]),
        ("unit price\n1,5\n2,25\n", "--skip-lines 1 ", {"skip_lines": 1}, [1, 5]),
        ("price\n1,5\n2,25\n", '--delimiter ";"', {"delimiter": ";"}, [1.5]),
        ("full name\nDoe, Jo\nRoe, Al\n", '--delimiter ";"', {"delimiter": ";"}, [b"Doe, Jo"]),
        ("Our pets,\nname,kind\nRex,dog\n", "--skip-lines 1 ", {"skip_lines": 1}, [b"Rex", b"dog"]),
        ("Pets\nname,kind\nRex,dog\n", "--skip-lines 1\\.", {"skip_lines": 1}, [b"Rex", b"dog"]),
        ("a1.wav,no\na2.wav,yes\n", "--no-header", {"header": False}, [b"a1.wav", b"no"]),
        ("a@x.test,A\nb@y.test,B\n", "--no-header", {"header": False}, [b"a@x.test", b"A"]),
        ('id,"t\n1,a\n2,5"\n3,b\n', "line 3.*--no-quoting", {"quoting": False}, [1, b"a"]),
        ('"Of May\nid,t\n1,5"\n2,b\n3,c\n', "--no-quoting", {"quoting": False}, [1, b'5"']),
        ('"n,t"\n"1,x"\n"2,y"\n', "in quotes as a whole", {"delimiter": ","}, [b"1,x"]),
        ("a\x01b\n1\x012\n3\x014\n", r"delimiter: ..x01", {"delimiter": "\x01"}, [1, 2]),
        ("a^b\n1^2\n3^4\n", r'--delimiter "\^"', {"delimiter": "^"}, [1, 2]),
    ],
    ids=lambda value: repr(value)[:16],
)
def test_a_doubt_is_settled_by_the_option_that_it_names(text, asked, options, first, write):
    with pytest.raises(DataError, match=asked):
        read_all(write(text))
    assert list(read_all(write(text), **options).rows[0].values()) == first


@pytest.mark.parametrize("header", ['id,"unit\nprice"', '"the\nid","unit\nprice"', '"a\nb\nc",d'])
def test_a_header_may_be_wrapped(header, write):
    assert list(read_all(write(TABLE.replace("id,price", header))).rows[0].values()) == [7, 1.5]


def test_mixed_line_ends_never_leave_a_line_feed_in_a_cell(write):
    with pytest.raises(DataError, match="some lines end in CR and some in CRLF"):
        read_all(write("a,b\rq,x\r\nr,y\r\n"))
    assert read_all(write('a,b\r1,"x\r\ny"\r2,z\r\n')).column("b") == [b"x\r\ny", b"z"]


@pytest.mark.parametrize("cell", ["\N{MINUS SIGN}1.5", "12\N{NO-BREAK SPACE}"])
def test_numbers_copied_from_a_page_stay_text_with_a_warning(cell, write):
    [warning] = read_all(write(f"n,x\n1,{cell}\n2,{cell}\n")).warnings
    assert warning.startswith("x: written as bytes")


def test_the_titles_of_some_files_cost_no_other_its_first_row(write, tmp_path):
    for number in range(5):
        write("# a note\n" * (number != 3) + f"{number + 5},2\n9,3\n", f"in/{number}.csv")
    assert read_all(tmp_path / "in").column("column_2") == [2, 3] * 5


@pytest.mark.parametrize("name", ["data.csv", "data.txt"])
@pytest.mark.parametrize(
    "text",
    [
        "review\nthe cat sat on the mat\na dog barked twice\n",
        "Number of cars sold\n15\n7\n",
        "Date of the visit\n2024-01-01 12:30\n2024-01-02 09:15\n",
        "slot\nMon 12:30\nTue 09:15\n",
        "file\na1.wav\na2.wav\n",
        "first name, last name, home town\nAl Bo, Doe, New York\nJo, van Roe, Old Oslo\n",
        "id,features\n1,3:0.5 7:1\n2,4:2 5:1\n",
        "y\tfeatures\n1\t3:0.5 7:1\n2\t4:2 5:1\n",
        "what was said,who said it\nthe cat sat down,Al\na dog barked twice,Jo\n",
    ],
    ids=lambda text: text[:12],
)
def test_a_table_is_not_taken_for_lines_of_text_or_libsvm(text, name, write):
    assert read_all(write(text, name)).lines == [2, 3]


@pytest.mark.parametrize(
    "text",
    [
        "fruit\npear\nplum\n",
        "Name of the film\nThe Big Sleep\nOut of Africa\n",
        "What did you like most?\nthe cat on the mat\nall of it really\n",
        "features\n3:0.5 7:1\n4:2 5:1\n",
    ],
    ids=lambda text: text[:12],
)
def test_one_column_of_a_file_named_csv_has_a_header(text, write):
    header, *values = text.splitlines()
    assert read_all(write(text)).column(header) == [value.encode() for value in values]
