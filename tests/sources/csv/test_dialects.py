"""An ordinary file gives the records of its clean twin. An ambiguous one names its option."""

import bz2
import gzip
import io
import tarfile
import zipfile

import pytest
import zstandard

from recordmill import DataError
from tests.reading import read_all

CLEAN = "id,city,price\n1,Köln,1.5\n2,São Paulo,20.25\n3,Oslo,-3.0\n"
ROWS = [
    {"id": 1, "city": "Köln".encode(), "price": 1.5},
    {"id": 2, "city": "São Paulo".encode(), "price": 20.25},
    {"id": 3, "city": b"Oslo", "price": -3.0},
]
SPEC = {
    "features": {"id": {"type": "int64"}, "city": {"type": "bytes"}, "price": {"type": "float"}}
}
HEADER, *LINES = CLEAN.splitlines(keepends=True)
BODY = "".join(LINES)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
TWINS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "double colons": CLEAN.replace(",", "::"),
    "double colons and decimal commas": GERMAN.replace(";", "::"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "space after the delimiter": CLEAN.replace(",", ", "),
    "space before quotes": CLEAN.replace(",", ", ").replace("Oslo", '"Oslo"'),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 big-endian without a mark": CLEAN.encode("utf-16-be"),
    "UTF-16 from Excel": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "lone CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "blank rows": "\n \n" + CLEAN.replace("\n", "\n\n"),
    "rows of delimiters": ",,\n" + CLEAN + ",,\n,\n",
    "title": "Sales by city\n\n" + CLEAN,
    "one-word title": "Sales\n" + CLEAN,
    "title with a comma": "Sales by city, 2024\nIn euros\n" + GERMAN,
    "padded title": "Sales by city,,\n,,\n" + CLEAN,
    "comments above": "# made by, and for, a tool, daily\n" + CLEAN,
    "sep line": "sep=;\r\n" + CLEAN.replace(",", ";"),
    "empty trailing columns": CLEAN.replace("\n", ",,\n"),
    "trailing delimiter in rows": HEADER + BODY.replace("\n", ",\n"),
    "trailing delimiter in the header": HEADER.replace("\n", ",\n") + BODY,
    "padded numbers": HEADER + "  1,Köln,1.5 \n2 ,São Paulo,\t20.25\n3,Oslo, -3.0\n",
    "padded header": " id , city,price \n" + BODY,
    "all quoted": "".join('"' + line[:-1].replace(",", '","') + '"\n' for line in [HEADER, *LINES]),
    "repeated header": HEADER + LINES[0] + HEADER + LINES[1] + "\ufeff" + HEADER + LINES[2],
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip in members": gzip.compress(HEADER.encode()) + gzip.compress(BODY.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "zstd": zstandard.compress(HEADER.encode()) + zstandard.compress(BODY.encode()),
    "gzip of UTF-16": gzip.compress(CLEAN.encode("utf-16")),
}


@pytest.mark.parametrize("form", TWINS)
def test_a_twin_gives_the_same_rows(form, write):
    path = write(TWINS[form])
    inferred = read_all(path)
    for result in (inferred, read_all(path, SPEC), read_all(path, inferred.spec, unit_bytes=11)):
        assert (result.rows, result.rejects) == (ROWS, [])


def test_what_was_detected_is_in_the_spec(write):
    source = read_all(write(("Title here\n" + GERMAN).encode("cp1252"))).spec.source
    found = (source.delimiter, source.decimal, source.encoding, source.skip_lines, source.header)
    assert found == (";", ",", "cp1252", 1, True)


def test_lines_above_the_table_are_counted_once(write):
    assert read_all(write(TWINS["title"]), unit_bytes=9).ledger.skipped == {"lines_above_table": 2}


def test_files_of_one_input_may_differ(write, tmp_path):
    forms = ["UTF-16", "semicolons", "title", "lone CR", "gzip", "Windows-1252", "CRLF"]
    for number, form in enumerate(forms):
        write(TWINS[form], f"in/{number}.csv")
    assert read_all(tmp_path / "in").rows == ROWS * len(forms)


def test_no_header(write):
    result = read_all(write(BODY))
    assert list(result.types) == ["column_1", "column_2", "column_3"]
    assert (result.column("column_1"), result.lines) == ([1, 2, 3], [1, 2, 3])


@pytest.mark.parametrize(
    "text", ["land,2019,2020\nPeru,5,7\nChad,1,2\n", "cat,pet\ndog,pet\n", "0,1,2\n.5,.1,.2\n"]
)
def test_a_doubtful_header_is_asked_about(text, write):
    with pytest.raises(DataError, match="line 1: .* --header or --no-header"):
        read_all(write(text))
    lines = text.count("\n")
    assert [len(read_all(write(text), header=h).rows) for h in (True, False)] == [lines - 1, lines]


def test_blank_and_repeated_names(write):
    result = read_all(write(",a,a,a_2, ,b\n0,1,2,3,4,5\n"))
    assert result.rows == [{"column_1": 0, "a": 1, "a_3": 2, "a_2": 3, "column_5": 4, "b": 5}]


def test_a_stray_quote_in_an_unquoted_cell_is_text(write):
    result = read_all(write('item,n\n5" disk,1\nsay "hi",2\nlast,3\n'))
    assert result.column("item") == [b'5" disk', b'say "hi"', b"last"]


def test_one_column_whose_values_hold_marks(write):
    result = read_all(write("genres\nDrama|Crime\nComedy|Crime\nDrama|War\n"))
    assert result.column("genres") == [b"Drama|Crime", b"Comedy|Crime", b"Drama|War"]


def test_a_specs_column_matches_despite_case_and_padding(write):
    assert read_all(write(" ID,CITY , Price\n" + BODY), SPEC).rows == ROWS


def test_a_missing_column_is_named_with_the_nearest(write):
    with pytest.raises(DataError, match='no column "price". Did you mean "prices"'):
        read_all(write(CLEAN.replace("price", "prices")), SPEC)


def zipped(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, CLEAN)
    return buffer.getvalue()


def tarred():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("data.csv"))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (zipped("xl/workbook.xml"), "an Excel workbook"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", r"an Excel workbook \(.xls\)"),
        (zipped("data.csv"), "a zip archive"),
        (tarred(), "a tar archive"),
        (b"<!DOCTYPE html><title>Sign in</title>", "an HTML or XML page"),
        (bytes(range(256)), "binary data"),
        ("名前,都市\n山田太郎,東京都\n".encode("shift_jis"), "--encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_kind_of_file_is_named(content, named, write):
    with pytest.raises(DataError, match=named):
        read_all(write(content))


def test_a_named_encoding(write):
    path = write("名前,n\n山田太郎,1\n".encode("shift_jis"))
    assert read_all(path, encoding="shift_jis").rows == [{"名前": "山田太郎".encode(), "n": 1}]


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, zstandard.compress])
@pytest.mark.parametrize("rows", [3, 300_000])
def test_a_truncated_stream_is_an_error(compress, rows, write):
    content = compress((HEADER + LINES[0] * rows).encode())
    with pytest.raises(DataError, match="data.csv: the .* data is cut short"):
        read_all(write(content[:-5]), SPEC)


def test_a_damaged_later_stream_of_bzip2_is_an_error(write):
    first, second = bz2.compress((HEADER + LINES[0]).encode()), bz2.compress(LINES[0].encode())
    assert len(read_all(write(first + second), SPEC).rows) == 2
    with pytest.raises(DataError, match="bzip2 data is cut short or damaged"):
        read_all(write(first + second[:5] + b"?" + second[6:]), SPEC)


def test_a_line_end_of_the_other_kind_is_part_of_its_cell(write):
    assert read_all(write("n,text\r1,a\nb\r")).column("text") == [b"a\nb"]
    assert read_all(write("n,text\n1,a\rb\n")).column("text") == [b"a\rb"]


def rows(template, count=12):
    return "".join(template.format(n=n + 3, f=n + 0.5) + "\n" for n in range(count))


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        (",0\n" + rows("{n},{f}"), "--header or --no-header"),
        ("0,1\n" + rows("{n},{f}"), "--header or --no-header"),
        ("country,2020\n" + rows("c{n},{n}"), "--header or --no-header"),
        ("sample,400,410\n" + rows("s{n},{f},{f}"), "--header or --no-header"),
        ("7,oops,1.5\n" + rows("{n},{n},{f}"), "--header or --no-header"),
        ("2020-01-01 00:00,,\n" * 2 + rows("2020-01-02 00:00,{f},{f}"), "--header or --no-header"),
        ("Pets,,\nname,kind,home\n" + rows("a{n},b{n},c{n}"), "--skip-lines 1 or --skip-lines 0"),
        (rows(" {f}  18.00 {n}"), '--delimiter " "'),
        ("count\n" + rows("gene{n}\t{n}"), "--delimiter tab"),
        ("x\ty\n" + rows("r{n}\t{n}\t{f}"), "row names.*--skip-lines 1 --no-header"),
        ("version https://git-lfs.example/spec/v1\nsize 5\n", "Git LFS pointer"),
        ("n,t\n1,テスト\n".encode("shift_jis"), "--encoding"),
        ("n,t\n1,男\n".encode("gbk"), "--encoding"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_doubt_names_what_settles_it(text, asked, write):
    with pytest.raises(DataError, match=asked):
        read_all(write(text))


@pytest.mark.parametrize(
    ("text", "options", "width"),
    [
        (
            "536365,85123A,HEART,6\n" + rows("5363{n},7105{n},LANTERN,6") + "9,84406B,HANGER,8\n",
            {},
            4,
        ),
        ("inf,7\n#N/A,8\n" + rows("{f},{n}"), {}, 2),
        ("-,7\n" + rows("{f},{n}"), {"missing": "-"}, 2),
        ("2007,Adelie\n" + rows("2008,b{n}"), {}, 2),
        (rows("{n},Toy {n},Action|Comedy"), {}, 3),
        ("a b,,\n" * 2 + rows("c d,{f},{f}"), {"header": False}, 3),
        (rows(' {f}  "a b"   {n} \r'), {"delimiter": " "}, 3),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_no_row_of_a_file_without_a_header_is_lost(text, options, width, write):
    for unit_bytes in (17, 10**6):
        result = read_all(write(text), unit_bytes=unit_bytes, **options)
        assert (len(result.rows), len(result.types)) == (text.count("\n"), width)


def test_the_index_of_pandas_has_no_name(write):
    assert list(read_all(write(",name\n" + rows("{n},a{n}"))).types) == ["column_1", "name"]


def test_rows_that_a_stray_quote_joins_are_noticed_and_can_be_read_apart(write):
    path = write('id\ttext\ty\n1\t"Hello\t0\n2\tfoo\t1\n3\tbar 5"\t1\n4\t""x\t0\n')
    [notice] = read_all(path).ledger.notices
    assert "line 2" in notice and "--no-quoting" in notice
    for unit_bytes in (7, 10**6):
        result = read_all(path, unit_bytes=unit_bytes, quoting=False)
        assert result.column("text") == [b'"Hello', b"foo", b'bar 5"', b'""x']
    assert not read_all(write('id,text,y\n1,"two\nlines",0\n')).ledger.notices


@pytest.mark.parametrize("odd", ["5,9\n6,8\n", "x;y\n5;9\n"])
def test_a_file_with_none_of_the_columns_is_refused(odd, write, tmp_path):
    for number in range(5):
        write(odd if number == 3 else "x,y\n1,2\n", f"in/{number}.csv")
    optional = {"features": {name: {"type": "int64", "required": False} for name in "xy"}}
    for spec in (None, optional):
        with pytest.raises(DataError, match="3.csv.* no column"):
            read_all(tmp_path / "in", spec)


def test_another_script_after_the_start_is_not_taken_for_windows_1252(write):
    result = read_all(write(b"n,t\n" + b"1,ok\n" * 20_000 + "2,Привет\n".encode("cp1251")))
    assert "--encoding" in result.rejects[0].reason
    with pytest.raises(DataError, match="is not utf-32"):
        read_all(write(CLEAN), encoding="utf-32")
