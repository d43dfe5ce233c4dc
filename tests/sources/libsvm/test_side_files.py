"""LightGBM's and XGBoost's side files, and `label:weight`."""

import gzip
import random
from itertools import groupby

import apache_beam as beam
import pytest

import recordmill
from recordmill import DataError, UsageError
from tests.oracle import manifest_of, records_of, shard_bytes
from tests.reading import read_all

ROWS = "1 1:0.5\n0 2:1\n1 3:1\n"
PAIRS = {"ids": {"type": "int64"}, "values": {"type": "float"}}


def run_lengths(values):
    """The sizes of the runs of equal values, none of which may come back."""
    lengths = [len(list(run)) for _, run in groupby(values)]
    assert len(lengths) == len(set(values))
    return lengths


def write_in_some_way(write, rng, lines, name):
    text = rng.choice(["\n", "\r\n", "\r"]).join(lines) + rng.choice(["", "\n"])
    content = text.encode(rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"]))
    write(*rng.choice([(content, name)] * 2 + [(gzip.compress(content), f"{name}.gz")]))


def with_gaps(rng, lines):
    return [each for line in lines for each in [*rng.choice([[]] * 4 + [[""], ["# 1"]]), line]]


@pytest.mark.parametrize("seed", range(8))
def test_each_row_gets_its_query_and_weight_wherever_units_end(seed, write, tmp_path):
    rng, expected, number = random.Random(seed), [], 0
    for folder in ("a", "b"):
        sizes = [rng.randint(0, 6) for _ in range(12)] + [13]
        by_query, lines, weights = rng.random() < 0.3, [], []
        for query, size in enumerate(sizes):
            weights += [rng.randrange(99) / 4] * by_query
            for _ in range(size):
                weights += [rng.randrange(99) / 4] * (not by_query)
                number, is_bad = number + 1, rng.random() < 0.1
                lines.append(f"1 {number}:{'x' if is_bad else 1}")
                expected += [([number], (folder, query), weights[-1])] * (not is_bad)
        ending, form = rng.choice(["query", "group"]), rng.choice(["d", ".18e"])
        for name, own in [
            ("rank", lines),
            (f"rank.{ending}", [format(size, form) for size in sizes]),
            ("rank.weight", map(str, weights)),
        ]:
            write_in_some_way(write, rng, with_gaps(rng, own), f"{folder}/{name}")
    ids, queries, weights = map(list, zip(*expected, strict=True))
    for unit_bytes in (rng.randint(5, 60), 10**6):
        result = read_all(tmp_path, unit_bytes=unit_bytes)
        assert (result.column("ids"), result.column("weight")) == (ids, weights)
        assert run_lengths(result.column("qid")) == run_lengths(queries)
        assert len(result.rejects) == number - len(ids)


@pytest.mark.parametrize("inputs", [".", "r*", "r r.init r.query", "r.query r.query r r.init"])
def test_side_files_are_no_rows_however_matched(inputs, write, convert, tmp_path):
    write(ROWS, "in/r"), write("2\n1\n", "in/r.query"), write("0.1\n0.2\n0.3\n", "in/r.init")
    folder = convert([tmp_path / "in" / name for name in inputs.split()], statistics=False)
    records, manifest = records_of(folder), manifest_of(folder)
    assert [record["ids"] for record in records] == [[1], [2], [3]]
    assert run_lengths([record["qid"][0] for record in records]) == [2, 1]
    assert (manifest["skipped"], manifest["warnings"]) == ({"side_files": 1}, [])
    assert shard_bytes(convert(spec=folder / "spec.yaml")) == shard_bytes(folder)


def test_queries_stay_whole_and_keep_their_split_when_a_file_is_added(write, convert, tmp_path):
    def splits():
        options = {"splits": {"train": 0.5, "test": 0.5}, "split_key": "qid", "statistics": False}
        folder = convert(tmp_path / "in", unit_bytes=100, **options)
        return {r["ids"][0]: name for name in ("train", "test") for r in records_of(folder, name)}

    write("".join(f"1 {n}:1\n" for n in range(90)), "in/b"), write("3\n" * 30, "in/b.group")
    before = splits()
    assert [before[n] for n in range(90)] == [before[n - n % 3] for n in range(90)]
    write("1 100:1\n", "in/a"), write("1\n", "in/a.group")
    assert splits().items() > before.items()


def test_a_changed_side_file_makes_the_dataset_out_of_date(write, convert, tmp_path):
    write(ROWS, "in/r"), write("1\n2\n3\n", "in/r.weight")
    folder = convert(tmp_path / "in", statistics=False)
    convert(tmp_path / "in", output=folder, statistics=False)
    write("1\n2\n30\n", "in/r.weight")
    with pytest.raises(UsageError, match="made from other input"):
        convert(tmp_path / "in", output=folder, statistics=False)


@pytest.mark.parametrize("unit_bytes", [7, None])
@pytest.mark.parametrize(
    ("rows", "sides", "message"),
    [
        (ROWS, {"query": "2"}, "add up to 2, and .*r.svm has 3 rows"),
        (ROWS, {"group": "2\n2"}, "add up to 4, and .*r.svm has 3 rows"),
        (ROWS, {"query": ""}, "add up to 0"),
        ("", {"query": "1"}, "has 0 rows"),
        (ROWS, {"weight": "1\n1"}, "has 2 weights, and .*r.svm has 3 rows"),
        (ROWS, {"query": "3", "weight": "1\n1"}, "has 2 weights"),
        (ROWS, {"query": "3", "weight": "1 1 1 1"}, "has 4 weights"),
        (ROWS, {"query": "4\n\n-1"}, 'line 3: "-1" is not a count of rows'),
    ],
)
def test_a_side_file_that_does_not_fit(rows, sides, message, unit_bytes, write, convert, tmp_path):
    write(rows, "in/r.svm")
    for ending, content in sides.items():
        write(content, f"in/r.svm.{ending}")
    with pytest.raises(DataError, match=message):
        convert(
            tmp_path / "in",
            {"features": PAIRS | {"qid": {"type": "int64"}, "weight": {"type": "float"}}},
            unit_bytes=unit_bytes,
            max_rejects="100%",
        )


@pytest.mark.parametrize("name", ["t.csv", "t.train"])
def test_beside_a_table_they_are_counted_and_warned_of(name, write, convert, tmp_path):
    write("n\tm\n1\t2\n", f"in/{name}")
    for side in (f"{name}.weight", f"{name}.base_margin", f"{name}.position", "a.query"):
        write("1\n", f"in/{side}")
    folder = convert(tmp_path / "in", statistics=False)
    assert records_of(folder) == [{"n": [1], "m": [2]}]
    manifest = manifest_of(folder)
    assert (manifest["skipped"], len(manifest["warnings"])) == ({"side_files": 4}, 3)


def test_data_that_only_has_such_a_name_is_read(write):
    assert read_all(write("grams\n3100\n", "birth.weight")).rows == [{"grams": 3100}]
    assert read_all(write(ROWS, "rows.init")).column("ids") == [[1], [2], [3]]


def test_the_rows_own_queries_go_first(write, tmp_path):
    write("1 qid:7 1:1\n", "r"), write("1\n", "r.group")
    result = read_all(tmp_path)
    assert result.column("qid") == [7]
    assert "a qid of their own" in result.warnings[0]


def test_an_excluded_column_is_no_cause_for_a_warning(write, tmp_path):
    write(ROWS, "r"), write("1\n", "r.weight")
    result = read_all(tmp_path, exclude=["weight"])
    assert (list(result.types), result.warnings) == (["label", "ids", "values"], [])


@pytest.mark.parametrize(
    ("text", "labels", "weights", "ids"),
    [
        ("1:0.5 3:1\n0:2 4:1\n", [1, 0], [0.5, 2], [[3], [4]]),
        (" 1:0.5 1:1\n-1:2\n", [1, -1], [0.5, 2], [[1], []]),
        ("2.5:4 3:1\n7 4:1\n", [2.5, 7], [4, None], [[3], [4]]),
        ("2:4 qid:1 3:1\n", [2], [4], [[3]]),
        ("2:4 3:1 5:1\n4:1 2:1\n", [2, 4], [4, 1], [[3, 5], [2]]),
        ("1,2:4 3:1\n", [[1, 2]], [4], [[3]]),
    ],
)
def test_label_and_weight(text, labels, weights, ids, write):
    result = read_all(write(text, "rows.txt"), unit_bytes=8)
    assert [result.column(name) for name in ("label", "weight", "ids")] == [labels, weights, ids]


def test_an_optional_label_with_a_weight_is_not_written_into_ids(write):
    spec = {"features": {"label": {"type": "float", "required": False}} | PAIRS}
    clear = read_all(write("1:0.5 3:1\n0:2 4:1\n", "a.svm"), spec)
    assert (clear.column("label"), clear.column("ids")) == ([1, 0], [[3], [4]])


@pytest.mark.parametrize("text", ["3:1 7:1\n2:1 4:1\n", "0:1 1:1\n1:1 2:1\n", "9:1 2:1 1:1\n"])
def test_rows_with_no_labels_are_not_given_any(text, write, convert):
    with pytest.raises(DataError, match="--exclude label"):
        convert(write(text, "a.svm"))


def test_a_side_file_that_changes_during_the_job(write, tmp_path):
    paths = [write(ROWS, "r"), write("1\n2\n3\n", "r.weight")]
    spec = recordmill.infer(paths)
    with pytest.raises(Exception, match="Run again once"), beam.Pipeline("FnApiRunner") as pipeline:
        pipeline | recordmill.ReadInputs(spec)
        write("10\n20\n30\n", "r.weight")
    assert read_all(paths).column("weight") == [10, 20, 30]
