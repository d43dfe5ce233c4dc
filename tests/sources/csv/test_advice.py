"""Each error's advice is followed, with options taken from its own words, and gives the rows."""

import bz2
import gzip
import io
import lzma
import re
import shlex
import zipfile
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill
from recordmill import RecordmillError
from tests.commands import command
from tests.reading import read_all
from tests.sources.images.pictures import write as write_images

CLEAN, ROWS = "a,b\n1,x\n2,y\n", [[1, "x"], [2, "y"]]
WIDE = "windows: {layout: wide, history: 1}\n"
LINES = "--names text --no-quoting --delimiter tab"


class Case(NamedTuple):
    """`advice` is in the error. It is added to the command, unless `mended` is the new file."""

    content: str | bytes
    advice: str
    rows: list | None = None  # None for each line as one text
    name: str = "data.csv"
    flags: str = ""
    spec: str = ""
    mended: str | bytes | None = None


def parquet():
    pq.write_table(pa.table({"a": [1, 2], "b": ["x", "y"]}), buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), CLEAN)  # undated, as its bytes name the test
    return buffer.getvalue()


SPARK = 'a,b\n1,"say \\"hi\\", ok"\n2,"\\"x\\", y"\n'
SENTENCES = 'the cat sat on the mat\n"Well," he said, and left\nrain fell all day\n'
SPARSE = [[1, [3, 7], [0.5, 1]], [0, [4], [2]]]
OPTIONS = [
    Case("Wow\nI would not watch it again.\nThe acting was good.\n", LINES, name="a.txt"),
    Case("Hello, my friend is here.\nWell, it was a nice day.\n", LINES, name="a.txt"),
    Case(SPARK, "--escape backslash", [[1, 'say "hi", ok'], [2, '"x", y']]),
    Case(SPARK[4:], "--escape backslash", [[1, 'say "hi", ok'], [2, '"x", y']]),
    Case('a,b\n1,"x\\",y"\n2,"z\\",y"\n', "--escape backslash", [[1, 'x",y'], [2, 'z",y']]),
    Case('a,"b \\"c\\""\n1,x\n2,y\n', "--escape backslash", ROWS),
    Case("a\tb\n1\tx\\\tz\n2\ty\n", "--escape backslash --no-quoting", [[1, "x\tz"], [2, "y"]]),
    Case('a,b\n1,"x\n2,y\n', "--no-quoting", [[1, '"x'], [2, "y"]]),
    Case("a,b\n1,x\\,z\n2,y\n", "--no-quoting", [[1, "x,z"], [2, "y"]], flags="--escape backslash"),
    Case(
        "a,b\n1,x\\,z\n2,y\\,z\n", "--no-quoting", [[1, "x,z"], [2, "y,z"]], flags="--escape '\\'"
    ),
    Case("a,b\nx\\\nz,1\ny,2\n", "--no-quoting", [["x\nz", 1], ["y", 2]], flags="--escape '\\'"),
    Case('a,"b\n1,x\n2,5"\n3,y\n', "--no-quoting", [[1, "x"], [2, '5"'], [3, "y"]]),
    Case("cat,pet\ndog,pet\n", "--header", [["dog", "pet"]]),
    Case("cat,pet\ndog,pet\n", "--no-header", [["cat", "pet"], ["dog", "pet"]]),
    Case("Pets\nname,kind\nRex,dog\n", "--skip-lines 1", [["Rex", "dog"]]),
    Case("x\ty\nr\t5\t7\ns\t3\t1\n", "--skip-lines 1 --no-header", [["r", 5, 7], ["s", 3, 1]]),
    Case("Our pets,\nname,kind\nRex,dog\n", "--skip-lines 1", [["Rex", "dog"]]),
    Case("pet name,\nRex,dog\n", "--skip-lines 0", [["Rex", "dog"]]),
    Case("unit price\n1,5\n2,25\n", "--skip-lines 1", [[1, 5], [2, 25]]),
    Case("unit price\n1,5\n2,25\n", '--delimiter ";"', [[1.5], [2.25]]),
    Case("full name\nDoe, Jo; Jr\nRoe, Al\n", "--delimiter tab", [["Doe, Jo; Jr"], ["Roe, Al"]]),
    Case("a^b\n1^x\n2^y\n", '--delimiter "^"', ROWS),
    Case("a b\n1 x\n2 y\n", '--delimiter " "', ROWS),
    Case("a^b\n1^x,z\n2^y\n", '--header --delimiter ";"', [["1^x,z"], ["2^y"]]),
    Case('"a,b"\n"1,x"\n"2,y"\n', '--delimiter ","', [["1,x"], ["2,y"]]),
    Case("a::b\nu::x\nv::y\n", '--delimiter "::"', [["u", "x"], ["v", "y"]]),
    Case("fe80::1\nfe80::2\n", '--no-header --delimiter ";"'),
    Case("7::x|u\n9::y|v\n", '--delimiter "::"', [[7, "x|u"], [9, "y|v"]]),
    Case(
        "7::x|u\n9::y|v\n", '--delimiter "|"', [["7::x", "u"], ["9::y", "v"]], flags="--no-header"
    ),
    Case(CLEAN, "--header", ROWS, flags="--names n,t"),
    Case(CLEAN, "--no-header", [["a", "b"], ["1", "x"], ["2", "y"]], flags="--names n,t"),
    Case("a,b\n,kg\n1,x\n2,y\n", "--header", ROWS, flags="--names n,t --skip-after-header 1"),
    Case('a,b\n,"k\ng"\n1,x\n2,y\n', "--skip-after-header 2", ROWS, flags="--skip-after-header 1"),
    Case("a,b\n1,x\n2,y\n", "--format csv", [[1, "x"]], "data.jsonl", "--skip-footer 1"),
    Case(SENTENCES, LINES, name="a.txt"),
    Case(SENTENCES, LINES),
    Case("Well, the cat sat on the old mat\nYes, a dog barked twice at it\n", LINES, name="a.txt"),
    Case("It rained all day\nWell, it did\nYes, it did\nOh, so it did\n", LINES, name="a.txt"),
    Case("the cat sat\na dog barked\nrain fell hard\n", LINES, name="a.txt"),
    Case(
        "we won 3 games\nthey won 2 games\nnobody won 5 games\n",
        '--no-header --delimiter ";"',
        name="a.txt",
    ),
    Case("Yes.\nthe cat sat down\na dog barked\n", LINES, name="a.txt"),
    Case(
        "Pets,,\nname,age,kg\nRex,3,9\nTom,5,4\n",
        "--header",
        [["Rex", 3, 9], ["Tom", 5, 4]],
        flags="--names x,y,z",
    ),
    Case("apple\npear\nplum\n", LINES, name="words.txt"),
    Case("猫が座った。\n犬が吠えた。\n", LINES, name="a.txt"),
    Case("fruit\npear\nplum\n", "--header", [["pear"], ["plum"]], "words.txt"),
    Case("1 3:0.5 7:1\n0 4:2\n", "--format libsvm", SPARSE),
    Case("1,2 3:0.5\n0 4:2\n", "--format libsvm", [[[1, 2], [3], [0.5]], [[0], [4], [2]]]),
    Case("cat 3:0.5 7:1\ndog 4:2\n", LINES, name="a.txt"),
    Case(parquet(), "--format parquet", ROWS),
    Case("a,b\n1,Привет\n".encode("cp1251"), "--encoding", [[1, "Привет"]]),
    Case("a,1,2\nb,5,3\n", "--no-header", [["a", [1, 2]], ["b", [5, 3]]], spec=WIDE),
    Case("a,1,2\nb,5,3\n", "--header", [["b", [5, 3]]], spec=WIDE),
    Case(
        "Our roads\nyear,1,2\nb1,5,3\n",
        "--skip-lines 1",
        [["b1", [5, 3]]],
        spec=WIDE,
        flags="--header",
    ),
]
EDITS = [
    Case(
        'a,b\n1,"x"z"\n2,y\n',
        'write each quote inside it as ""',
        [[1, 'x"z'], [2, "y"]],
        mended='a,b\n1,"x""z"\n2,y\n',
    ),
    Case(
        "a,b\n1,x,z\n2,y\n",
        "Put quotes around",
        [[1, "x,z"], [2, "y"]],
        mended='a,b\n1,"x,z"\n2,y\n',
    ),
    Case(
        "a,b\n1,x,z\n2,y\n",
        "Put the escape character before",
        [[1, "x,z"], [2, "y"]],
        flags="--no-quoting --escape backslash",
        mended="a,b\n1,x\\,z\n2,y\n",
    ),
    Case('a,b\n1,"x\n2,y",z\n3,u\n4,v\n', "check that its quotes are closed", ROWS, mended=CLEAN),
    Case(
        "b\n1,x\n2,y\n",
        "add the missing name",
        ROWS,
        flags="--delimiter , --skip-lines 0",
        mended=CLEAN,
    ),
    Case("a,b\r1,x\r\n2,y\r\n", "Save it with one", ROWS, mended=CLEAN.replace("\n", "\r\n")),
    Case(
        zipped("xl/workbook.xml"), "Save its sheet as CSV", ROWS, mended=CLEAN.encode("utf-8-sig")
    ),
    Case(zipped("data.csv"), "Unpack it", ROWS, mended=CLEAN),
    Case(b"%PDF-1.7\n", "Export its table as CSV", ROWS, mended=CLEAN),
    Case(b"SQLite format 3\0", "Export its table as CSV", ROWS, mended=CLEAN),
    Case("<!DOCTYPE html>\n<p>Sign in</p>\n", "Download the data itself", ROWS, mended=CLEAN),
    Case("version https://git-lfs.example/v1\nsize 12\n", "git lfs pull", ROWS, mended=CLEAN),
    Case(
        bz2.compress(lzma.compress(CLEAN.encode())),
        "Unpack it once",
        ROWS,
        mended=lzma.compress(CLEAN.encode()),
    ),
    Case(
        gzip.compress(gzip.compress(CLEAN.encode(), mtime=0), mtime=0),
        "Unpack it once",
        ROWS,
        mended=gzip.compress(CLEAN.encode()),
    ),
]
NEARLY_LIBSVM = {
    "cat 3:0.5 7:1\ndog 4:2\n": ('label "cat" on line 1 is not a number', "1 3:0.5 7:1\n0 4:2\n"),
    "1 age:0.5 n:1\n0 n:2\n": ('"age:0.5" on line 1 is not index:value', "1 3:0.5 7:1\n0 4:2\n"),
    "1 3=0.5 7=1\n0 4=2\n": ('"3=0.5" on line 1 is not index:value', "1 3:0.5 7:1\n0 4:2\n"),
    "1 3:0.5, 7:1\n0 4:2, 5:1\n": ("with spaces between them", "1 3:0.5 7:1\n0 4:2\n"),
    "y x\n1 3:0.5 7:1\n0 4:2\n": ("Put a # before that line", "#y x\n1 3:0.5 7:1\n0 4:2\n"),
}


def plain(value):
    return value.decode() if isinstance(value, bytes) else value


@pytest.fixture
def run(write):
    """The rows that a command line reads, if it finds every one of them valid."""

    def rows_read(path, flags="", spec=""):
        arguments = [path, *shlex.split(flags), *["--spec", write(spec, "in.yaml")] * bool(spec)]
        result = read_all(None, write(command("infer", *arguments).out, "out.yaml"))
        if result.rejects:
            raise recordmill.DataError(str(result.rejects[0]))
        return [list(map(plain, row.values())) for row in result.rows]

    return rows_read


def advising(words):
    return pytest.raises(RecordmillError, match=re.escape(words) + r"(?![\w-])")


@pytest.mark.parametrize("case", OPTIONS + EDITS, ids=lambda case: f"{case[0][:14]!r} {case[1]}")
def test_an_option_or_an_edit_of_the_file(case, write, run):
    path = write(case.content, case.name)
    with advising(case.advice):
        run(path, case.flags, case.spec)
    advice = {"--encoding": "--encoding cp1251"}.get(case.advice, case.advice)
    if case.mended:
        path, advice = write(case.mended, case.name), ""
    expected = case.rows or [[line] for line in case.content.splitlines()]
    assert run(path, f"{case.flags} {advice}", case.spec) == expected


@pytest.mark.parametrize("text", NEARLY_LIBSVM)
def test_nearly_libsvm(text, write, run):
    fault, mended = NEARLY_LIBSVM[text]
    with pytest.raises(RecordmillError, match=f"looks like LibSVM, but .*{re.escape(fault)}"):
        run(write(text, "train.txt"))
    assert run(write(mended, "train.txt"), "--format libsvm") == SPARSE


def test_libsvm_without_labels_under_a_tables_name(write, run):
    with pytest.raises(RecordmillError, match=r"looks like LibSVM, but .*put a label before it"):
        run(write("3:0.5 7:1\n4:2 5:1\n", "train.csv"))
    assert run(write("1 3:0.5 7:1\n0 4:2\n", "train.csv"), "--format libsvm") == SPARSE


@pytest.mark.parametrize(
    ("content", "flags", "advice", "better"),
    [
        (
            CLEAN[4:],
            "--names a,b,c",
            'has 2 cells with "," as the delimiter, and --names gives 3 names',
            "--names a,b",
        ),
        (CLEAN[4:], "--names a", "Name every column", "--names a,b"),
        ("1=x\n2=y\n", "--names a,b", "set --delimiter", "--names a,b --delimiter ="),
        ("a~~b\n1~~x\n2~~y\n", "--delimiter ::", "the very characters", "--delimiter ~~"),
        ("a b\n1  x\n2 y\n", r"--delimiter '\s+'", '" " for runs of spaces', "--delimiter ' '"),
        (CLEAN, "--escape '\"'", "Leave escape out", ""),
        (
            "-,-\n1,x\n2,y\n",
            "--no-header --skip-after-header 1",
            "--skip-lines",
            "--no-header --skip-lines 1",
        ),
        (CLEAN, "--encoding utf-32", "--encoding", "--encoding utf-8"),
        (CLEAN, "--encoding ansi", "try cp1252", "--encoding cp1252"),
        (CLEAN.encode("utf-32-le"), "", "--encoding", "--encoding utf-32-le"),
    ],
)
def test_another_option_in_place_of_one(content, flags, advice, better, write, run):
    with advising(advice):
        run(write(content), flags)
    assert run(write(content), better) == ROWS


def test_quotes_need_quoting(write, run):
    with advising("and leave out --no-quoting"):
        run(write("a,b\n1,x,z\n2,y\n"), "--no-quoting")
    assert run(write('a,b\n1,"x,z"\n2,y\n')) == [[1, "x,z"], [2, "y"]]


def test_sentences_under_a_header(write, run):
    path = write(SENTENCES, "a.txt")
    with advising("add --header"):
        run(path)
    assert run(path, f"{LINES} --header") == [[line] for line in SENTENCES.splitlines()[1:]]


SERIES = [["r", [5, 3]]]
COLUMN = "features: {a: {type: int64}, %s: {type: bytes%s}}"


@pytest.mark.parametrize(
    ("content", "spec", "advice", "better", "rows"),
    [
        (CLEAN, COLUMN % ("bb", ""), 'Did you mean "b"', COLUMN % ("b", ""), ROWS),
        (
            CLEAN,
            COLUMN % ("c", ""),
            "declare required: false",
            COLUMN % ("c", ", required: false"),
            [[1, None], [2, None]],
        ),
        (
            CLEAN[4:],
            COLUMN % ("b", ""),
            "--names",
            COLUMN % ("b", "") + "\nsource: {names: [a, b]}",
            ROWS,
        ),
        (
            "a\x01b\n1\x01x\n2\x01y\n",
            "",
            r'source: {delimiter: "\x01"}',
            r'source: {delimiter: "\x01"}',
            ROWS,
        ),
        (
            "r" + ",5,3" * 5001,
            "source: {header: false}",
            "a spec that has windows",
            WIDE + "source: {header: false}",
            [["r", [5, 3] * 5001]],
        ),
        (
            "id,t,u\nr,5,-,3\n",
            WIDE,
            "list it in source.missing",
            WIDE + "source: {missing: ['-']}",
            [["r", [5, None, 3]]],
        ),
        (
            "id,k,t\nr,x,5,3\n",
            WIDE + "exclude: [k]",
            "windows.skip_columns",
            WIDE.replace("}", ", skip_columns: 1}"),
            SERIES,
        ),
        (
            ",id,t\n0,r,5,3\n",
            WIDE,
            "windows.skip_columns to 1",
            WIDE.replace("}", ", skip_columns: 1}"),
            [["0", [5, 3]]],
        ),
        (
            "r,5,3\n",
            WIDE + "source: {names: [id, a, b]}",
            "--no-header",
            WIDE + "source: {header: false}",
            SERIES,
        ),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_change_to_the_spec(content, spec, advice, better, rows, write, run):
    with advising(advice):
        run(write(content), spec=spec)
    assert run(write(content), spec=better) == rows


def test_long_windows_read_other_formats(write):
    path = write("".join(f'{{"s": "r", "t": {n}, "v": {n}}}\n' for n in range(3)), "data.jsonl")
    windows = {"layout": "wide", "history": 2, "horizon": 1}
    with advising("use layout: long"):
        read_all(path, {"windows": windows})
    windows |= {"layout": "long", "series": "s", "time": "t", "step": 1, "values": ["v"]}
    assert read_all(path, {"windows": windows}).column("points") == [0, 1, 2]


def test_one_format_of_two(write, run, tmp_path):
    paths = [write(CLEAN, "in/a.csv"), write('{"a": 3}\n', "in/b.jsonl")]
    with advising("--format"):
        run(tmp_path / "in")
    assert run(tmp_path / "in", "--format csv") == ROWS
    with advising("Name files of one kind"):
        read_all(paths)
    assert run(paths[0]) == ROWS


def test_an_image_with_the_wrong_ending(tmp_path):
    write_images(tmp_path, {"cat/a.jpg": None})
    path = (tmp_path / "cat/a.jpg").rename(tmp_path / "cat/a.csv")
    with advising("Give it an image's ending, and use --format images"):
        read_all(path)
    result = read_all(path.rename(path.with_suffix(".jpg")), format="images")
    assert result.column("image/filename") == [b"a.jpg"]


def test_a_column_of_a_table_of_labels(tmp_path):
    write_images(tmp_path, {"a.jpg": None, "labels.csv": "path,kind,n\na.jpg,7,1\n"})
    images = {"labels": str(tmp_path / "labels.csv")}
    with advising('Did you mean "kind"'):
        read_all(tmp_path, {"images": images | {"label_column": "kinds"}})
    result = read_all(tmp_path, {"images": images | {"label_column": "kind"}})
    assert result.column("image/class/label") == [7]


@pytest.mark.parametrize(
    ("text", "spec", "quoted"),
    [
        ('cat;"pet"\ndog;pet\n', "", r'"cat;\"pet\"" could be'),
        ("cat\tpet\ndog\tpet\n", "", r'"cat\tpet" could be'),
        ("Our pets;\nname;kind\nRex;dog\n", "", '"Our pets;" could be'),
        ("a; 1; 2\nb; 5; 3\n", WIDE, '"a; 1; 2" could be'),
    ],
)
def test_an_error_quotes_the_line_as_it_stands(text, spec, quoted, write, run):
    with advising(quoted):
        run(write(text), spec=spec)


def test_a_row_beyond_the_limit(write, run):
    rows = ["x" * (13 << 20)] * 5
    with advising("Check that the file has line breaks"):
        run(write("a\n" + " ".join(rows)), "--header")
    assert run(write("a\n" + "\n".join(rows)), "--header") == [[row] for row in rows]
