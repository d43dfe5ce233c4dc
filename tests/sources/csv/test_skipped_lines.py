"""Lines under the header and rows at the end, which are skipped and counted."""

import gzip
import io
import random

import pandas as pd
import pytest

from recordmill import UsageError
from tests.reading import read_all
from tests.sources.images.pictures import write as write_images

FOOTERS = ["Total,99,9.5", "(20 rows)", '"Source:\nthe survey",,', '"unclosed', "id,n,x", "a;b;c;d"]


@pytest.mark.parametrize("seed", range(12))
def test_the_table_between_them_is_read_wherever_units_end(seed, write):
    rng = random.Random(seed)
    ending, count = rng.choice(["\n", "\r\n"]), rng.choice([2, 20, 230])
    body = "".join(f'"r\n{n}",{n},{n}.5{ending}' for n in range(count))
    units, footer = [",pcs,kg", "---"][: rng.randint(0, 2)], rng.sample(FOOTERS, rng.randint(1, 4))
    footer.sort(key=lambda row: row == '"unclosed')
    blanks = [rng.choice(["", ending, f",,{ending}"]) for _ in footer]
    content = "".join(line + ending for line in ["id,n,x", *units]) + body
    content += "".join(row + ending + blank for row, blank in zip(footer, blanks, strict=True))
    expected = pd.read_csv(io.StringIO(body), names=["id", "n", "x"])
    skipped = {"lines_below_header": len(units), "footer_rows": len(footer)}
    skipped["blank_lines"] = sum(map(bool, blanks))
    options = {"skip_after_header": len(units), "skip_footer": len(footer)}
    for path in (write(content), write(gzip.compress(content.encode()), "data.csv.gz")):
        for unit_bytes in (rng.randint(5, 20) + count, 10**6):
            result = read_all(path, unit_bytes=unit_bytes, **options)
            assert (result.column("x"), result.rejects) == (expected["x"].tolist(), [])
            assert result.lines[0] == 2 + len(units)
            assert +result.ledger.skipped == {key: n for key, n in skipped.items() if n}


def test_each_file_has_its_own_and_the_manifest_counts_them(write, tmp_path):
    write("Sales by day\nday,n\n,pcs\nMo,1\nTu,2\nAll,3\n", "in/a.csv")
    write("day,n\n,pcs\nAll,0\n", "in/b.csv")
    write("day,n\n,pcs\nWe,4\nAll,4", "in/c.csv")
    result = read_all(tmp_path / "in", skip_after_header=1, skip_footer=1)
    manifest = result.converted[0]
    assert result.column("n") == [1, 2, 4]
    assert manifest.skipped == {"footer_rows": 3, "lines_above_table": 1, "lines_below_header": 3}


def test_a_footer_longer_than_its_file_takes_only_that_files_rows(write, tmp_path):
    write("n\n1\n2\n3\n4\n", "in/a.csv")
    write("n\n5\n6\n", "in/b.csv")
    result = read_all(tmp_path / "in", unit_bytes=3, skip_footer=3)
    assert (result.column("n"), result.ledger.skipped["footer_rows"]) == ([1], 5)


def test_more_lines_under_the_header_than_are_sampled(write):
    text = "n\n" + "a note of some length on the column\n" * 40_000 + "1\n2\n"
    assert read_all(write(text), skip_after_header=40_000).column("n") == [1, 2]


EVERY_OPTION = {"delimiter": "::", "escape": "\\", "skip_after_header": 1, "skip_footer": 1}


@pytest.mark.parametrize("unit_bytes", [9, None])
def test_wide_series_take_these_options(unit_bytes, write):
    path = write('id::t1::t2\n::kg::kg\n"a\\"::b"::1::\\N::"3"\nc::4::5::\nAll::5::5\n')
    spec = {"windows": {"layout": "wide", "history": 1}}
    result = read_all(path, spec, unit_bytes, **EVERY_OPTION)
    assert result.rows == [
        {"series": b'a"::b', "points": [1, None, 3]},
        {"series": b"c", "points": [4, 5]},
    ]
    assert result.ledger.skipped == {"lines_below_header": 1, "footer_rows": 1}


@pytest.mark.parametrize(
    ("top", "options"),
    [
        ("note::label::path\n-::class::file\n", {}),
        ("x::y::z\n-::class::file\n", {"names": "note,label,path", "header": True}),
        ("", {"names": "note,label,path", "skip_after_header": 0}),
    ],
)
def test_a_table_of_labels_takes_these_options(top, options, tmp_path):
    table = top + '"a \\"b\\""::7::a.jpg\nc::3::b.jpg\n2 images\n'
    write_images(tmp_path, {"a.jpg": None, "b.jpg": None, "labels.csv": table})
    spec = {"images": {"labels": str(tmp_path / "labels.csv")}}
    result = read_all(tmp_path, spec, **EVERY_OPTION | options)
    found = {row["image/class/label"]: row["note"] for row in result.rows}
    assert (found, result.rejects) == ({7: b'a "b"', 3: b"c"}, [])
    assert result.ledger.skipped["footer_rows"] == 1


@pytest.mark.parametrize(
    "option", [{"escape": "\\"}, {"names": "a"}, {"skip_footer": 1}, {"skip_after_header": 1}]
)
@pytest.mark.parametrize(
    "data",
    ["deepfm/data", "faces/data", "records/data", "tables/data/*.jsonl", "tables/*/*.parquet"],
)
def test_other_formats_refuse_them(data, option, examples):
    with pytest.raises(UsageError, match=f"source.{min(option)}. applies to CSV"):
        read_all(examples / data, **option)
