import gzip
import random
from collections import Counter

import pytest

from recordmill import DataError, UsageError
from recordmill.core.batch import is_whole
from recordmill.core.ledger import sum_ledgers
from recordmill.pipelines.plan import Plan
from recordmill.records.encode import encode
from recordmill.storage.listing import Listing
from tests.reading import read_all
from tests.sizes import window_batches_of
from tests.windowing import naive_windows, random_options

WIDE = {"layout": "wide", "history": 2, "horizon": 1}
STATES = WIDE | {"missing": 0, "target": {"type": "int64", "shift": -1, "min": 0, "max": 3}}


def series_in(path, windows=WIDE, **options):
    result = read_all([path], {"windows": windows}, **options)
    assert not result.rejects
    return {row["series"].decode(): row["points"] for row in result.rows}


def batches_of(path, spec, unit_bytes=None, batch_bytes=16 << 20):
    found = read_all(path, spec, unit_bytes, header=True)
    [link] = Plan.of(found.spec, Listing()).links
    with window_batches_of(batch_bytes):
        return [list(link.apply(link.step, batch)) for batch in found.batches]


@pytest.mark.parametrize(
    "text",
    [
        "id,t1,t2,t3,t4\na,1,2.5,,4\nb,5,6\n",
        "id\na,1,2.5,,4\nb,5,6\n",
        "id,t1\na,1,2.5,NA,4,,\nb,5,6,,,,",
        "\ufeffid,t1,t2\r\na,1,2.5,,4\r\n\r\n,,,\r\nb,5,6\r\n",
        '"V1","V2","V3"\n"a","1","2.5","","4"\n"b","5","6",,\n',
        "id;t1;t2\na;1,0;2,50;;4,0\nb;5,0;6,0\n",
        "id\tt1\tt2\na\t1\t2.5\t\t4\nb\t5\t6\n",
        "id, t1, t2\na, 1, 2.5, , 4\nb, 5, 6, \n",
        "Roads of 2024\n\nid,t1,t2\na,1,2.5,,4\nb,5,6\n",
        "# roads, hourly\nid,t1,t2\na,1,2.5,,4\nid,t1,t2\nb,5,6\n",
        "sep=;\nid;t1;t2\na;1;2.5;;4\nb;5;6\n",
        "id,2024-01-01,2024-01-02\na,1,2.5,,4\nb,5,6\n",
        ",0,1,2,3\na,1,2.5,,4\nb,5,6\n",
        "Roads\nid,1,2,1,2\na,1,2.5,,4\nb,5,6\n",
        "a,1,2.5,,4\nb,5,6\n",
    ],
)
def test_ways_of_writing_the_same_series(write, text):
    header = False if text.startswith("a,") else None
    assert series_in(write(text), header=header) == {"a": [1, 2.5, None, 4], "b": [5, 6]}


def test_a_header_of_numbers_is_known_by_its_id_or_asked_about(write):
    assert series_in(write("road,0800,0805\n17,2,1\n18,1,1\n")) == {"17": [2, 1], "18": [1, 1]}
    assert series_in(write("a,2,1\nb,1,2\n")) == {"a": [2, 1], "b": [1, 2]}
    with pytest.raises(DataError, match="line 1: .* could be a header or the first series"):
        series_in(write("road,2001,2002\na,2,1\n"))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_rows_of_tens_of_thousands_of_points_across_units(write, pack):
    chance = random.Random(1)
    series = {f"r{n}": chance.choices(range(100), k=40_000 - 9_000 * n) for n in range(5)}
    rows = [["id", *(f"t{n}" for n in range(30_000))], *([k, *v] for k, v in series.items())]
    text = "".join(",".join(map(str, row)) + "\n" for row in rows)
    assert series_in(write(pack(text.encode())), unit_bytes=50_000) == series


def test_skipped_columns_words_for_gaps_and_exact_integers(write):
    path = write('id,shop,d1,d2\na,"x,y",9007199254740993,-,3.0\n')
    windows = WIDE | {"skip_columns": 1, "history_type": "int64"}
    assert series_in(path, windows, missing=["-"]) == {"a": [2**53 + 1, None, 3]}


def test_a_bad_point_rejects_its_row_and_names_its_column(write):
    rows = ["id,t1,t2", "a,1,x,y", "b,1,2,3,5", "c,2.5", ",1,2", 'd,"1,2', "e,-1", "f,0,4,1"]
    result = read_all([write("\n".join(rows))], {"windows": STATES})
    assert result.column("series") == [b"f"]
    assert [(r.line, r.field, r.raw) for r in result.rejects] == list(
        zip(range(2, 8), ["t2", "column_5", "t1", "id", None, "t1"], rows[1:], strict=False)
    )
    assert result.rejects[0].reason.startswith('"x" is not a number')
    assert result.rejects[1].reason == "5, which is 4 once shifted, is above target.max 3."
    assert result.rejects[5].reason == "-1, which is -2 once shifted, is below target.min 0."


def test_a_shift_never_wraps_round(write):
    windows = WIDE | {"target": {"type": "int64", "shift": 1}}
    result = read_all([write(f"id,t1\na,1,1,{2**63 - 1}\n")], {"windows": windows})
    assert "too large for int64" in result.rejects[0].reason


def test_only_csv_is_wide(write):
    with pytest.raises(UsageError, match="layout: long"):
        series_in(write("1 1:2\n"), format="libsvm")


@pytest.mark.parametrize("seed", range(60))
def test_windows_equal_those_of_a_naive_loop(write, seed):
    chance = random.Random(seed)
    options = random_options(chance, "wide")
    cutoffs = chance.choice([(), [("valid", 8), ("test", 10)]])
    series = {
        f"s{n}": chance.choices([None, *range(12)], k=size) + [1] * bool(size)
        for n, size in enumerate(chance.choices(range(20), k=12))
    }
    rows = (",".join([k, *("" if v is None else str(v) for v in vs)]) for k, vs in series.items())
    spec = {"windows": options} | ({"split_by": {"cutoffs": dict(cutoffs)}} if cutoffs else {})
    units = batches_of(write("id\n" + "\n".join(rows)), spec, 100, chance.choice([1, 999, 10**6]))
    assert all(is_whole(batch.position for batch in unit) for unit in units)

    expected, counts, dropped = {}, Counter(), Counter()
    for name, values in series.items():
        records, own, used = naive_windows(name, list(enumerate(values)), options, cutoffs)
        counts += own
        is_short = len(values) < options["history"] + options["horizon"]
        dropped["too_short" if is_short else "in_no_window"] += not used
        for split, some in records.items():
            expected.setdefault(split, []).extend(some)
    batches, found = [batch for unit in units for batch in unit], {}
    for batch in batches:
        for row in batch.rows.to_pylist():
            record = row | {"series": [row["series"]], "offset": [row["offset"]]}
            found.setdefault(batch.split, []).append(record)
    ledger = sum_ledgers(batch.ledger for batch in batches)
    assert found == expected
    assert (ledger.rows_read, ledger.windows, ledger.dropped) == (12, counts, +dropped)


def test_one_long_row_gives_many_bounded_batches(write):
    spec = {"windows": WIDE | {"history": 200}}
    [batches] = batches_of(write("id\na" + ",1" * 5000), spec, batch_bytes=100_000)
    assert sum(map(len, batches)) == 4800
    assert 80_000 < max(len(encode(batch.rows).data) for batch in batches) <= 100_000


def test_gaps_with_no_marker_stay_as_nan_and_rounding_is_noticed(write):
    windows = WIDE | {"drop_missing": "target", "target": {"type": "int64"}}
    [[batch]] = batches_of(write("id\na,16777217,,16777216\n"), {"windows": windows})
    assert str(batch.rows["history"].to_pylist()) == "[[16777216.0, nan]]"
    [(notice, count)] = batch.ledger.notices.items()
    assert notice.startswith("history: float32 changed") and count == 1


def test_a_run_of_spaces_is_one_delimiter_and_no_gap(write):
    path = write('id     t1   t2\n  a     1  2.5   4 \n"b c"  15    6\n')
    assert series_in(path, delimiter=" ") == {"a": [1, 2.5, 4], "b c": [15, 6]}


@pytest.mark.parametrize(
    ("top", "asked"),
    [
        ("country,2020,2019,2018\n", "--header or --no-header"),
        ("road,0,0.5,1,1.5\n", "--header or --no-header"),
        ("road,-2,-1,0\n", "--header or --no-header"),
        ("road,20,21,22,23,0,1,2\n", "--header or --no-header"),
        ("road,2355,0000,0005\n" + "r-1,2,1\n" * 50, "--header or --no-header"),
        ("Traffic in May\nroad,1,2,3\n", "--skip-lines 1 or --skip-lines 0"),
        (",id,t1,t2\n0,17,1,2\n", "skip_columns"),
        ('id,"t1,t2\nb,1,2\nc,1,2,3\nd",1\n', "closed only on line 4"),
    ],
    ids=lambda value: value[:20],
)
def test_labels_are_never_taken_for_points_unasked(write, top, asked):
    with pytest.raises(DataError, match=asked):
        series_in(write(top + "a,2,1\n"))


@pytest.mark.parametrize("header", ["road_id;5;5", "road;31.01.2024;01.02.2024"])
def test_headers_known_by_their_id_or_dates(write, header):
    assert series_in(write(f"{header}\na;2;1\n")) == {"a": [2, 1]}


def test_a_first_series_is_not_taken_for_a_header(write):
    assert series_in(write("a,-,-,-,3,1\n"), missing=["-"]) == {"a": [None, None, None, 3, 1]}
    assert series_in(write("X1,3,1,2\n17,1\n")) == {"X1": [3, 1, 2], "17": [1]}


def test_quotes_can_be_plain_text(write):
    path = write('id,"t1,t2\n"a,1,2\nb",3,4\n""c,5,6\n')
    assert series_in(path, quoting=False) == {'"a': [1, 2], 'b"': [3, 4], '""c': [5, 6]}
    [reject] = read_all(write('id,"t1,t2\na,1,"2"\n'), {"windows": WIDE}, quoting=False).rejects
    assert reject.field == "t2" and "is not a number" in reject.reason
