"""Escape characters and delimiters of several characters, which change where rows and cells end."""

import csv
import gzip
import io
import random
import re

import pandas as pd
import pytest

from recordmill import UsageError
from tests.reading import read_all
from tests.sources.csv.test_rows import DIALECT, TEXT_COLUMNS, cells_of

PIECES = ["x", "é", ",", '"', "\\", "\\", "\n", " ", "N", "0", ":", "|", "\t", "long text " * 5]


def by_csv_module(**dialect):
    def written(row):
        csv.writer(text := io.StringIO(), lineterminator="\n", **dialect).writerow(row)
        return text.getvalue()

    return written


def by_spark(row, delimiter=","):
    """Quotes only where they are needed, and escapes only inside them."""

    def written(cell):
        needs_quotes = set(cell) & {'"', "\n", *delimiter}
        return '"' + re.sub(r'["\\]', r"\\\g<0>", cell) + '"' if needs_quotes else cell

    return delimiter.join(map(written, row)) + "\n"


def by_mysql(row, delimiter="\t", quote=""):
    special = "[" + re.escape(f"\\\n{quote or delimiter[0]}") + "]"
    cells = (quote + re.sub(special, r"\\\g<0>", cell) + quote if cell else "\\N" for cell in row)
    return delimiter.join(cells) + "\n"


def with_doubled_quotes(delimiter):
    def written(cell):
        needs_quotes = set(cell) & {'"', "\n", *delimiter.strip()}
        return '"' + cell.replace('"', '""') + '"' if needs_quotes else cell

    return lambda row: delimiter.join(map(written, row)) + "\r\n"


ESCAPED, UNQUOTED = {"escape": "\\"}, {"escape": "\\", "quoting": False}
BACKSLASH = {"escapechar": "\\", "doublequote": False}
WRITERS = {
    "all quoted": (by_csv_module(quoting=csv.QUOTE_ALL, **BACKSLASH), ESCAPED),
    "least quoted": (by_csv_module(**BACKSLASH), ESCAPED),
    "quotes doubled": (by_csv_module(quoting=csv.QUOTE_ALL, escapechar="\\"), ESCAPED),
    "none quoted": (by_csv_module(quoting=csv.QUOTE_NONE, **BACKSLASH), UNQUOTED),
    "spark": (by_spark, ESCAPED),
    "spark, ::": (lambda row: by_spark(row, "::"), ESCAPED | {"delimiter": "::"}),
    "mysql": (by_mysql, UNQUOTED | {"delimiter": "tab"}),
    "mysql, enclosed": (lambda row: by_mysql(row, ",", '"'), ESCAPED),
    "mysql, ::": (lambda row: by_mysql(row, "::"), UNQUOTED | {"delimiter": "::"}),
    **{mark: (with_doubled_quotes(mark), {"delimiter": mark}) for mark in ("::", "|:|", "é")},
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("writer", WRITERS)
def test_what_was_written_is_read_wherever_units_end(writer, seed, write):
    rng, (written, options) = random.Random(f"{writer} {seed}"), WRITERS[writer]

    def cell():
        text = "".join(rng.choices(PIECES, k=rng.randint(0, 5)))
        # Outside quotes, these two mean something else to MySQL than to Spark.
        return "y" if "spark" in writer and (text == "\\N" or "\\\\" in text) else text

    rows = [rng.sample([cell(), cell(), f"r{n}"], 3) for n in range(20)]
    texts = [written(row) for row in [list("abc"), *rows]]
    lines = [1 + "".join(texts[:n]).count("\n") for n in range(1, len(texts))]
    content = "".join(texts)
    for path in (write(content), write(gzip.compress(content.encode()), "data.csv.gz")):
        for unit_bytes in (rng.randint(9, 25), rng.randint(26, 300)):
            result = read_all(path, TEXT_COLUMNS, unit_bytes, **DIALECT | options)
            assert (cells_of(result), result.lines, result.rejects) == (rows, lines, [])


def test_types_and_names_are_found_in_a_file_with_escapes(write):
    text = 'id,"size \\"x\\"",n\n1,"a \\"b\\", c",\\N\n2,\\N,5\n3,"\\\\N",6\n'
    assert read_all(write(text), escape="backslash").rows == [
        {"id": 1, 'size "x"': b'a "b", c', "n": None},
        {"id": 2, 'size "x"': None, "n": 5},
        {"id": 3, 'size "x"': b"\\N", "n": 6},
    ]


def test_a_null_in_the_first_row_of_a_dump_does_not_make_it_a_header(write):
    result = read_all(write("1\t\\N\ta\\nb\\0\n5\t7\tc\\\nd\n9\t8\te\n"), **UNQUOTED)
    assert result.column("column_2") == [None, 7, 8]
    assert result.column("column_3") == [b"a\nb\0", b"c\nd", b"e"]


def test_backslashes_outside_quotes_are_kept_unless_all_are_doubled(write):
    result = read_all(write("id,t\n1,C:\\new\\\n2,\\\\host\\share\n"), **ESCAPED)
    assert (result.column("t"), result.warnings) == ([b"C:\\new\\", b"\\\\host\\share"], [])
    result = read_all(write("id,t\n1,C:\\\\new\n"), **ESCAPED)
    [warning] = result.warnings
    assert result.column("t") == [b"C:\\new"] and "quoteAll" in warning


def test_a_packed_feature_may_lack_its_first_column(write):
    spec = {"features": {"p": {"type": "bytes", "columns": ["x", "t"], "default": "-"}}}
    assert read_all(write('t,n\n"a\\"b",1\n'), spec, **ESCAPED).column("p") == [[b"-", b'a"b']]


def test_a_reject_is_the_row_as_it_stands(write):
    text = 'id::t\n1::"a\\"b"\n2::"c\\"::d"::e\n3::f\n4::g\n5::h\n'
    [reject] = read_all(write(text), **ESCAPED).rejects
    assert (reject.line, reject.raw) == (3, '2::"c\\"::d"::e')


@pytest.mark.parametrize(
    "text",
    [
        "1::1193::5::978300760\n1::661::3::978302109\n2::914::3::978301968\n",
        "7::Toy Story (1995)::Animation|Comedy\n8::Heat (1995)::Action\n"
        "11::President, The (1995)::Comedy|Drama\n12::Dracula: Dead (1995)::Comedy|Horror\n",
        "1::F::1::10::K8067\n2::M::56::16::K0072\n",
        "15::4973::excellent!::1215184630\n",
    ],
    ids=["ratings", "movies", "users", "one row"],
)
def test_the_files_of_movielens_need_no_option(text, write):
    expected = pd.read_csv(io.StringIO(text), sep="::", header=None, engine="python")
    result = read_all(write(text, "data.dat"))
    rows = [[v.decode() if isinstance(v, bytes) else v for v in r.values()] for r in result.rows]
    assert (rows, result.spec.source.delimiter) == (expected.values.tolist(), "::")


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("symbol\nstd::map\nstd::set\n", [b"std::set"]),
        ("address\nfe80::1\nfe80::2\n", [b"fe80::2"]),
        ("7,std::map,3\n9,std::set,4\n", [9, b"std::set", 4]),
        ("fe80::1,80\nfe80::2,443\n", [b"fe80::2", 443]),
        ("a::id,b::id\n1,2\n3,4\n", [3, 4]),
    ],
)
def test_colons_inside_values_delimit_nothing(text, last, write):
    assert list(read_all(write(text)).rows[-1].values()) == last


@pytest.mark.parametrize(
    "options",
    [
        *({"delimiter": mark} for mark in ("comma", r"\s+", r"\x01", '","', "")),
        *({"escape": mark} for mark in ("n", "slash", '"', ",", "")),
        {"delimiter": "~|~", "escape": "~"},
    ],
    ids=str,
)
def test_a_mark_that_cannot_be_meant_is_refused(options, write):
    with pytest.raises(UsageError, match="delimiter|escape"):
        read_all(write("a,b\n1,2\n"), **options)
