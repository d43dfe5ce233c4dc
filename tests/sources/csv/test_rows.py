import csv
import gzip
import io
import json
import random

import pytest

from tests.reading import read_all

TEXT_COLUMNS = {"features": {name: {"type": "bytes", "required": False} for name in "abc"}}
DIALECT = {"delimiter": ",", "header": True, "skip_lines": 0, "skip_spaces": False}


def cells_of(result):
    return [[(cell or b"").decode() for cell in row.values()] for row in result.rows]


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.external] * (n >= 8)) for n in range(24)]
)
def test_rows_and_lines_are_those_of_the_csv_module_wherever_units_end(seed, write):
    rng = random.Random(seed)
    ending = rng.choice(["\n", "\r\n"])
    pieces = ["x", "é", ",", '"', '""', ending, " ", "1", "long text " * 5]
    rows = [
        ["".join(rng.choices(pieces, k=rng.randint(0, 4))) for _ in "ab"] + [f"r{n}"]
        for n in range(25)
    ]
    rows = [rng.sample(row, 3) for row in rows]
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, lineterminator=ending, quoting=quoting).writerows([list("abc"), *rows])
    content = text.getvalue().removesuffix(rng.choice([ending, ""]))
    reader = csv.reader(io.StringIO(content, newline=""))
    starts = [reader.line_num + 1 for _ in reader][:-1]
    mark = rng.choice(["", "\ufeff"])
    paths = [write(mark + content), write(gzip.compress(content.encode()), "named-as-plain.csv")]
    for path in paths:
        for unit_bytes in (rng.randint(3, 12), rng.randint(13, 200), 10**6):
            result = read_all(path, TEXT_COLUMNS, unit_bytes)
            assert (cells_of(result), result.lines, result.rejects) == (rows, starts, [])


def naive_rows(lines):
    """(line, cells or None): the fewest lines that the csv module takes for a row, or else one."""
    at = 0
    while at < len(lines):
        reader = csv.reader(lines[at:], strict=True)
        try:
            cells, used = next(reader), reader.line_num
        except csv.Error:
            cells, used = None, 1
        if "".join(lines[at : at + used]).strip(",\n"):
            yield at + 2, cells if cells and len(cells) == 3 else None
        at += used


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.external] * (n >= 8)) for n in range(24)]
)
def test_broken_rows_are_the_same_rejects_wherever_units_end(seed, write):
    rng = random.Random(seed)
    tokens = ["x", "y,z", ",", ",", '"', '"q"', '""', "\n", "1,2,3\n", '"m\nn",2,3\n']
    body = "".join(rng.choices(tokens, k=120))
    expected = list(naive_rows(body.splitlines(keepends=True)))
    path = write("a,b,c\n" + body)
    for unit_bytes in (rng.randint(2, 9), rng.randint(10, 60), 10**6):
        result = read_all(path, TEXT_COLUMNS, unit_bytes, **DIALECT)
        assert list(zip(result.lines, cells_of(result), strict=True)) == [
            r for r in expected if r[1]
        ]
        assert [reject.line for reject in result.rejects] == [n for n, row in expected if not row]
        assert result.ledger.rows_read == len(expected)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_quotes_and_delimiters_at_every_place_of_a_vector(ending, write):
    rng = random.Random(ending)
    shapes = ["{}", '"{}"', '"{},"', '",{}"'] * 6 + [
        '""',
        "",
        '"{}""x"',
        '{}"',
        '"{}"x',
        'x"{}"',
        "{},",
    ]
    lines = [
        ",".join(rng.choice(shapes).format("x" * rng.choice([0, 1, size])) for _ in "abc") + "\n"
        for size in range(140)
        for _ in range(25)
    ]
    lines[50:50] = ["," * 200 + "x\n"]
    expected = list(naive_rows(lines))
    result = read_all(
        write("".join(["a,b,c\n", *lines]).replace("\n", ending)), TEXT_COLUMNS, **DIALECT
    )
    rows = [[cell.replace(ending, "\n") for cell in row] for row in cells_of(result)]
    assert list(zip(result.lines, rows, strict=True)) == [row for row in expected if row[1]]
    assert [reject.line for reject in result.rejects] == [n for n, row in expected if not row]


@pytest.mark.parametrize("later", ["", '9,"quoted"\n'])
def test_an_unclosed_quote_costs_only_its_own_row(later, write):
    result = read_all(write(f'id,note\n1,ok\n2,"open\n3,fine\n4,good\n{later}'))
    assert result.column("id") == [1, 3, 4] + [9] * bool(later)
    [reject] = result.rejects
    assert (reject.line, reject.raw) == (3, '2,"open')
    assert "not closed" in reject.reason


@pytest.mark.parametrize(
    ("text", "spec"),
    [
        ('id,t\n1,"open, and more\n2,fine\n3,disk 5"\n4,ok\n', None),
        ('id,t\n1,"open\n\n2,fine\n3,disk 5"\n4,ok\n', None),
        ('id,t\n1,"open\n2\n3,fine\n4,disk 5"\n5,ok\n', None),
        ('t\n"open\nfine\ndisk 5"\nok\n', None),
        ('id,t1\n"a,1,2\nb,1,2,3\nc",1,2\n', {"windows": {"layout": "wide", "history": 1}}),
    ],
)
def test_a_quote_that_a_later_row_happens_to_close_is_noticed(text, spec, write):
    [notice] = read_all(write(text), spec).ledger.notices
    assert "line 2: a quoted cell runs over lines" in notice


def test_too_few_or_too_many_cells(write):
    result = read_all(write("a,b,c\n1,2,3\n4,5\n6,7,8,9\n1,2,3,\n7,8,9\n5,5,5\n"))
    assert result.column("a") == [1, 7, 5]
    assert [(r.line, r.reason[:39]) for r in result.rejects] == [
        (3, "the row has 2 cells, and the header has"),
        (4, "the row has 4 cells, and the header has"),
        (5, "the row has 4 cells, and the header has"),
    ]


def test_the_csv_spectrum(shared_data):
    paths = sorted((shared_data / "csv/spectrum").glob("*.csv"))
    assert len(paths) == 11
    for path in paths:
        cells = path.with_suffix(".json").read_text()
        # This copy of newlines_crlf.csv has lost its CRs, which its JSON still has.
        expected = json.loads(cells if b"\r" in path.read_bytes() else cells.replace("\\r", ""))
        spec = {"features": {name: {"type": "bytes", "default": ""} for name in expected[0]}}
        assert cells_of(read_all(path, spec)) == [list(row.values()) for row in expected], path
        inferred = read_all(path)
        assert (list(inferred.types), len(inferred.rows)) == (list(expected[0]), len(expected))
