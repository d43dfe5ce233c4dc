import csv
import random
import re

import pytest

import recordmill
from recordmill import DataError, UsageError
from tests.oracle import manifest_of


def write_csv(path, columns):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def day(seed, **changes):
    r = random.Random(seed)
    columns = {
        "price": [r.randrange(100) / 2 for _ in range(400)],
        "code": [r.choice(["007", "12", "34"]) for _ in range(400)],
        "count": [r.randrange(5) for _ in range(400)],
    }
    return {name: cells for name, cells in (columns | changes).items() if cells is not None}


@pytest.fixture(scope="module")
def monday(tmp_path_factory):
    folder = tmp_path_factory.mktemp("monday")
    recordmill.convert(write_csv(folder / "in.csv", day(1)), output=folder / "out")
    return str(folder / "out")


@pytest.fixture
def convert(tmp_path, monday):
    def run(columns, **options):
        source = write_csv(tmp_path / "in.csv", columns)
        return recordmill.convert(source, output=tmp_path / "out", **{"baseline": monday} | options)

    return run


def test_types_come_from_the_baseline_and_a_few_gaps_are_no_rejects(convert):
    whole_prices = [""] * 4 + [number % 50 for number in range(396)]
    dataset = convert(day(2, price=whole_prices, code=["12", "34"] * 200), drift={"exempt": "code"})
    first = dataset.to_arrow().slice(4, 1).to_pylist()[0]
    assert (repr(first["price"]), first["code"]) == ("0.0", b"12")
    assert (dataset.count(), dataset.manifest.warnings) == (400, [])


def test_a_refusal_names_every_fault_and_publishes_nothing(convert, tmp_path):
    with pytest.raises(DataError) as refused:
        convert(day(2, count=[1, 2, 3, 4, 0, "", "", ""] * 50, code=["007", "12", "34", "x"] * 100))
    assert 'feature "count": missing in 37.5% of records against 0.0%' in str(refused.value)
    assert "above drift.max_missing_rise (0.1)" in str(refused.value)
    assert '("x") have a share of 0.25, above drift.max_unseen (0.05)' in str(refused.value)
    assert not [*(tmp_path / "out").glob("manifest.json"), *(tmp_path / "out").glob("train/*")]


def test_a_renamed_column_is_refused_with_a_hint(convert):
    with pytest.raises(DataError, match=r'(?s)1 vanished column \("price"\).*mean "prices"'):
        convert(day(2, price=None, prices=range(400)))


def test_a_vanished_column_can_be_let_go(convert):
    dataset = convert(day(2, price=None), drift={"max_vanished_columns": 1})
    assert 'columns of the baseline have vanished: "price".' in dataset.manifest.warnings


def test_an_excluded_column_is_not_held_to_the_baseline(convert):
    assert convert(day(2, price=["free"] * 400), exclude=["price"]).manifest.warnings == []


def test_a_new_column_is_a_warning_unless_limited(convert):
    with pytest.raises(DataError, match=r'1 new column \("size"\), above drift.max_new_columns'):
        convert(day(2, size=range(400)), drift={"max_new_columns": 0})
    dataset = convert(day(2, size=range(400)))
    (warning,) = dataset.manifest.warnings
    assert '"size". They were left out' in warning
    assert dataset.to_arrow().column_names == ["price", "code", "count"]


def test_splits_by_hash_are_compared_as_a_whole(convert):
    assert convert(day(2), splits="train=0.3,test=0.7").manifest.warnings == []


def test_named_splits_are_compared_one_by_one(tmp_path):
    def convert_pair(output, test, **options):
        paths = {"train": day(1), "test": test}
        paths = {name: str(write_csv(tmp_path / f"{name}.csv", paths[name])) for name in paths}
        recordmill.convert(paths, output=tmp_path / output, **options)

    convert_pair("monday", day(2))
    with pytest.raises(DataError, match='split test, feature "price": mean'):
        convert_pair("tuesday", day(3, price=range(100, 500)), baseline=str(tmp_path / "monday"))


def test_a_baseline_must_be_a_dataset_with_sound_statistics(convert, tmp_path):
    with pytest.raises(UsageError, match="is not a dataset"):
        convert(day(2), baseline=str(tmp_path / "nowhere"))
    bare = tmp_path / "bare"
    recordmill.convert(write_csv(tmp_path / "old.csv", day(1)), output=bare, statistics=False)
    with pytest.raises(UsageError, match="without --no-statistics"):
        convert(day(2), baseline=str(bare))
    (bare / "statistics.pb").write_bytes(b"\xff damaged")
    with pytest.raises(DataError, match="statistics.pb is damaged"):
        convert(day(2), baseline=str(bare))


def test_halves_of_the_taxi_file_pass_and_inflated_fares_fail(shared_data, tmp_path):
    with (shared_data / "csv" / "taxi.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    random.Random(0).shuffle(rows)

    def convert_rows(name, some, fare_factor=1, **options):
        columns = dict(zip(header, zip(*some, strict=True), strict=True))
        columns["fare"] = [float(fare) * fare_factor for fare in columns["fare"]]
        source = write_csv(tmp_path / f"{name}.csv", columns)
        recordmill.convert(source, output=tmp_path / name, **options)

    convert_rows("first", rows[::2])
    convert_rows("second", rows[1::2], baseline=str(tmp_path / "first"))
    assert manifest_of(tmp_path / "second")["rows_used"] == 7501
    with pytest.raises(DataError) as refused:
        convert_rows("inflated", rows, 100, baseline=str(tmp_path / "first"))
    assert re.findall(r'feature "(\w+)"', str(refused.value)) == ["fare"]


def test_token_ids_keep_their_meaning(tmp_path):
    features = {"words": {"type": "int64", "tokenize": {"min_count": 2}}}
    source = write_csv(tmp_path / "1.csv", {"words": ["a a b", "a b c"]})
    recordmill.convert(source, output=tmp_path / "1", features=features)
    source = write_csv(tmp_path / "2.csv", {"words": ["b b b", "a b d"]})
    dataset = recordmill.convert(source, output=tmp_path / "2", baseline=str(tmp_path / "1"))
    assert dataset.to_arrow()["words"].to_pylist() == [[1, 1, 1], [0, 1, 2]]
    assert (tmp_path / "2" / "vocab.txt").read_text() == "a\nb\n<unk>\n<eos>\n"
    assert recordmill.infer(spec=tmp_path / "2" / "spec.yaml").features["words"].tokenize
