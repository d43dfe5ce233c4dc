import csv
import gzip

import google_crc32c
import numpy as np
import pytest

import recordmill
from recordmill import DataError, UsageError
from recordmill.schemas.spec_yaml import dump_spec
from tests.oracle import (
    as_dict,
    manifest_of,
    payloads_of,
    records_of,
    rejects_of,
    shard_bytes,
    shard_paths,
)
from tests.pipelines.numbered import SPEC, numbered_rows, numbers_in


def test_the_taxi_file_needs_no_spec(shared_data, convert, write):
    path = shared_data / "csv/taxi.csv"
    folder = convert(path, unit_bytes=300_000)
    spec = recordmill.infer(path)
    read = {"int64": lambda c: int(c), "float": lambda c: np.float32(float(c)), "bytes": str.encode}
    with path.open(newline="") as file:
        expected = [
            {name: [read[spec.features[name].type](cell)] for name, cell in row.items() if cell}
            for row in csv.DictReader(file)
        ]
    records = records_of(folder)
    assert len(records) == 15_002 and records == expected
    assert (
        len({tuple(r["dropoff_census_tract"]) for r in records if "dropoff_census_tract" in r})
        == 229
    )
    assert shard_bytes(convert(spec=write(dump_spec(spec), "spec.yaml"))) == shard_bytes(folder)
    assert shard_bytes(convert(spec=folder / "spec.yaml")) == shard_bytes(folder)


def test_the_taxi_schema_finds_what_breaks_it(shared_data, convert):
    path, schema = shared_data / "csv/taxi.csv", shared_data / "csv/taxi.schema.pbtxt"
    text = schema.read_text()
    with path.open(newline="") as file:
        rows = list(enumerate(csv.DictReader(file), 2))
    expected = [
        n
        for n, r in rows
        if not r["pickup_latitude"] or (r["company"] and f'"{r["company"]}"' not in text)
    ]
    assert [
        r["line"] for r in rejects_of(convert(path, schema=schema, max_rejects="5%"))
    ] == expected


def test_penguins_are_the_records_that_tfx_made(shared_data, convert):
    theirs = [
        as_dict(p)
        for n in ("train", "eval")
        for p in payloads_of(shared_data / f"tfrecord/penguins_{n}.gz")
    ]
    ours = records_of(convert(shared_data / "csv/penguins_processed.csv"))
    assert sorted(sorted(r.items()) for r in ours) == sorted(sorted(r.items()) for r in theirs)


def test_the_click_log_example(examples, convert):
    packed = "ucity_id ccity_name device_type manufacturer channel top time stat_date hospital_id "
    packed += "method min max treatment_time maintain_time recover_time"
    lists = {"app_list": "app_list", "level2_list": "clevel2_id", "level3_list": "level3_ids"}
    lists |= {f"tag{n}_list": f"tag{n}" for n in range(1, 8)}
    inputs = sorted((examples / "ctr/data").iterdir())
    expected = [
        {name: [np.float32(row[name])] for name in "yz"}
        | {"ids": [int(row[column]) for column in packed.split()]}
        | {name: [int(n) for n in row[column].split(",") if n] for name, column in lists.items()}
        for path in inputs
        for row in csv.DictReader(path.read_text().splitlines())
    ]
    folder = convert(spec=examples / "ctr/spec.yaml", shard_by="file", unit_bytes=50_000)
    assert records_of(folder) == expected
    assert [path.name for path in shard_paths(folder)] == [f"{p.name}.tfrecord" for p in inputs]


@pytest.mark.parametrize(
    "options", [{}, {"compression": "gzip"}, {"shuffle": True, "splits": "a=0.5,b=0.5"}]
)
def test_shards_are_the_same_for_any_number_of_workers(options, write, convert):
    path = write(numbered_rows(500))
    runs = [convert(path, workers=n, unit_bytes=700, num_shards=3, **options) for n in (1, 2, 5)]
    assert shard_bytes(runs[0]) == shard_bytes(runs[1]) == shard_bytes(runs[2])


@pytest.mark.parametrize(
    ("shards", "sizes"), [(1, [10]), (4, [3, 2, 3, 2]), (10, [1] * 10), (99, [1] * 10)]
)
def test_the_number_of_shards_is_exact_and_none_is_empty(shards, sizes, write, convert):
    folder = convert(write(numbered_rows(10)), SPEC, num_shards=shards, unit_bytes=30)
    assert [len(payloads_of(path)) for path in shard_paths(folder)] == sizes
    assert shard_paths(folder)[-1].name == f"part-{len(sizes) - 1:05}-of-{len(sizes):05}.tfrecord"
    assert numbers_in(folder) == list(range(10))


def test_shard_size_and_gzip(write, convert):
    path = write(numbered_rows(60_000))
    plain, packed = (convert(path, SPEC, shard_size="2MB", compression=c) for c in ("none", "gzip"))
    assert [1.5e6 < len(content) <= 2e6 for content in shard_bytes(plain).values()] == [True] * 2
    unpacked = {name[:-3]: gzip.decompress(data) for name, data in shard_bytes(packed).items()}
    assert unpacked == shard_bytes(plain)
    assert numbers_in(packed) == list(range(60_000))


def test_the_manifest_accounts_for_every_row_and_file(write, convert, tmp_path):
    path = write(numbered_rows(100, bad={0, 57}) + "\n1\n", "in/a.csv")
    write("", "in/_SUCCESS")
    folder = convert(tmp_path / "in", SPEC, max_rejects=3, unit_bytes=200, num_shards=2)
    manifest = manifest_of(folder)
    counts = [manifest[key] for key in ("format_version", "rows_read", "rows_used", "rejected")]
    assert (counts, manifest["skipped"]) == ([1, 101, 98, 3], {"blank_lines": 1, "hidden_files": 1})
    assert [(r["file"], r["line"], r["field"], r["raw"]) for r in rejects_of(folder)] == [
        (str(path), 2, "n", 'x,"line\n0"'),
        (str(path), 116, "n", 'x,"line\n57"'),
        (str(path), 203, None, "1"),
    ]
    assert numbers_in(folder) == [n for n in range(100) if n not in (0, 57)]
    for shard in manifest["splits"]["train"]["shards"]:
        content = (folder / shard["path"]).read_bytes()
        assert (shard["bytes"], shard["crc32c"]) == (
            len(content),
            f"{google_crc32c.value(content):08x}",
        )
    on_disk = {str(p.relative_to(folder)) for p in folder.rglob("*") if p.is_file()}
    assert on_disk == {"manifest.json", *manifest["files"], *shard_bytes(folder)}


def test_the_schema_has_a_shape_for_what_is_always_there_with_one_length(write, convert):
    lists = {name: {"type": "int64", "separator": " "} for name in ("pair", "some")}
    spec = {
        "features": {"n": {"type": "int64", "min": 0}, "x": {"type": "float", "required": False}}
        | lists
    }
    folder = convert(write("n,x,pair,some\n1,,1 2,\n2,0.5,3 4,5\n"), spec, unit_bytes=9)
    n, x, pair, some = recordmill.load(folder).schema.feature
    assert [each.HasField("shape") for each in (n, x, pair, some)] == [True, False, True, False]
    assert ([d.size for d in pair.shape.dim], x.value_count.max, n.int_domain.HasField("min")) == (
        [2],
        1,
        True,
    )
    assert records_of(folder)[0] == {"n": [1], "pair": [1, 2], "some": []}
    again = convert(folder.parent.parent / "data.csv", spec, schema=folder / "schema.pbtxt")
    assert shard_bytes(again) == shard_bytes(folder)


@pytest.mark.parametrize(
    ("budget", "passes"), [(1, False), (2, True), ("1.9%", False), ("2%", True)]
)
def test_the_reject_budget(budget, passes, write, convert, tmp_path):
    path, folder = write(numbered_rows(100, bad={3, 90})), tmp_path / "out"
    if passes:
        assert manifest_of(convert(path, SPEC, max_rejects=budget, unit_bytes=200))["rejected"] == 2
        return
    with pytest.raises(DataError, match=r"(?s)line 8, column n.*line 182.*Nothing was written"):
        convert(path, SPEC, folder, max_rejects=budget, unit_bytes=200)
    assert not folder.exists()


def test_a_job_over_its_budget_stops_before_the_later_input(write, convert, tmp_path):
    write(numbered_rows(9, bad={1}), "in/a.csv")
    write(b"PK\x03\x04", "in/m.csv")
    for name in "bcdz":
        write(numbered_rows(9), f"in/{name}.csv")
    with pytest.raises(DataError, match="a.csv, line 4"):
        convert(tmp_path / "in", SPEC, workers=1, shard_by="file")


@pytest.mark.parametrize("content", ["", "n,text\n", "n,text\nx,y\n"])
@pytest.mark.parametrize("spec", [SPEC, None])
def test_no_records_is_an_error(content, spec, write, convert, tmp_path):
    with pytest.raises(DataError, match="no (records|rows)"):
        convert(
            write(content.replace("x,y", "x" * (spec is not None))),
            spec,
            tmp_path / "out",
            max_rejects=9,
        )
    assert not (tmp_path / "out").exists()


def test_exclude(write, convert):
    for spec in (None, SPEC):
        assert records_of(convert(write(numbered_rows(1)), spec, exclude="text")) == [{"n": [0]}]


def test_whole_numbers_that_a_declared_float_merges_are_warned_of(write, convert):
    folder = convert(
        write("id\n17031081801\n17031081802\n5\n"), {"features": {"id": {"type": "float"}}}
    )
    assert "id: float32 changed 2 whole numbers" in manifest_of(folder)["warnings"][0]


def test_an_excluded_column_is_left_out_however_it_is_spelled(write, convert, tmp_path):
    write("n,Email,y\n1,a,0\n", "in/a.csv"), write("n,email,y\n2,b,0\n", "in/b.csv")
    assert records_of(convert(tmp_path / "in", {"exclude": "y"}, exclude="Email"))[1] == {"n": [2]}
    spec = {"features": {"n": {"type": "int64"}, "email": {"type": "bytes"}}}
    assert records_of(convert(tmp_path / "in/a.csv", spec, exclude="Email")) == [{"n": [1]}]
    with pytest.raises(UsageError, match='"y" is packed in p'):
        convert(
            tmp_path / "in",
            {"features": {"p": {"type": "int64", "columns": ["n", "y"]}}},
            exclude="y",
        )
    with pytest.raises(UsageError, match='Did you mean "label"'):
        convert(write("1 1:1\n", "a.svm"), exclude="lable")


def test_a_baseline_hands_on_the_options_that_gave_its_cells_their_meaning(write, convert):
    path = write("x\n" + '"1,234.5"\n-999\n2\n' * 20)
    first = convert(path, missing=["-999"])
    assert shard_bytes(convert(path, baseline=first)) == shard_bytes(first)
