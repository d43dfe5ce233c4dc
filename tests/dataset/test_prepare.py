"""`Dataset.prepare` gives what the records hold."""

import pickle
import shutil
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pytest
import yaml

import recordmill
from recordmill import DataError, UsageError
from tests.conftest import ROOT
from tests.oracle import records_of

CRITEO = ["label", *(f"I{n}" for n in range(1, 14)), *(f"C{n}" for n in range(1, 27))]


def as_records(table):
    def listed(row):
        return {k: v if isinstance(v, list) else [v] for k, v in row.items() if v is not None}

    return list(map(listed, table.to_pylist()))


@pytest.fixture(scope="module")
def criteo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("criteo")
    dataset = recordmill.convert(spec=ROOT / "examples/criteo/spec.yaml", output=folder / "out")
    path = ROOT / "examples/criteo/data/day_0.tsv"
    return dataset, path, pd.read_csv(path, sep="\t", names=CRITEO)


def test_it_gives_what_a_conversion_without_filter_and_sample_writes(criteo, tmp_path):
    dataset, path, frame = criteo
    spec = yaml.safe_load((ROOT / "examples/criteo/spec.yaml").read_text())
    spec = {"source": spec["source"], "features": spec["features"], "steps": spec["steps"][2:]}
    recordmill.convert(path, tmp_path, spec=spec, reuse=dataset.path)
    expected = [record | {"weight": [1.0]} for record in records_of(tmp_path)]
    assert as_records(dataset.prepare(pa.Table.from_pandas(frame))) == expected
    as_text = pd.read_csv(path, sep="\t", names=CRITEO, dtype=str, keep_default_na=False)
    prepared = dataset.prepare(as_text.set_axis(range(7, 607)).assign(other=[{1}, 2] * 300))
    assert prepared.index.tolist() == list(range(7, 607))
    assert as_records(pa.Table.from_pandas(prepared, preserve_index=False)) == expected


def test_the_label_may_be_absent_and_there_may_be_no_rows(criteo):
    dataset, _, frame = criteo
    whole = pickle.loads(pickle.dumps(dataset)).prepare(frame[:1])
    assert dataset.prepare(frame[:1].drop(columns="label")).equals(whole.drop(columns="label"))
    assert dataset.prepare(frame[:0]).dtypes.equals(whole.dtypes)


def test_a_bad_row_or_table(criteo):
    dataset, _, frame = criteo
    with pytest.raises(DataError, match=r'row 1 \(from 0\), column I1: "x"'):
        dataset.prepare(frame[:2].assign(I1=["1", "x"]))
    with pytest.raises(UsageError, match="Give a DataFrame or an Arrow table"):
        dataset.prepare([{"I1": 1}])


def test_a_moved_dataset_needs_neither_its_tables_nor_beam(tmp_path):
    example = shutil.copytree(ROOT / "examples/movielens", tmp_path / "example")
    spec = yaml.safe_load((example / "spec.yaml").read_text())
    (example / "spec.yaml").write_text(yaml.safe_dump(spec | {"splits": None}, sort_keys=False))
    recordmill.convert(spec=example / "spec.yaml", output=tmp_path / "out")
    rows = pd.read_csv(
        example / "data/ratings.dat", sep="::", names=spec["source"]["names"], engine="python"
    )
    shutil.rmtree(example)
    dataset = recordmill.load(shutil.move(tmp_path / "out", tmp_path / "moved"))
    assert as_records(dataset.prepare(pa.Table.from_pandas(rows))) == records_of(dataset.path)
    with pytest.raises(UsageError, match='derive needs the feature "rating"'):
        dataset.prepare(rows.drop(columns="rating"))
    with pytest.raises(DataError, match="has no row with movie = 0"):
        dataset.prepare(rows.assign(movie=0))
    code = (
        "import sys, recordmill, pyarrow as pa\n"
        f"rows = pa.table({rows[:1].to_dict('list')})\n"
        f"print(len(recordmill.load({dataset.path!r}).prepare(rows)), 'apache_beam' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1 False\n"


def test_no_row_is_dropped_by_a_join_or_a_function(convert, write):
    code = "def f(batch):\n    return batch.drop(batch.rows['n'].is_null(), 'gap').without('k')"
    features = {"k": {"type": "int64"}, "id": {"type": "int64"}}
    features |= {
        "text": {"type": "int64", "tokenize": {}},
        "tags": {"type": "int64", "separator": "|"},
    }
    join = {"paths": write("k,n\n1,5\n", "t.csv"), "key": "k", "unmatched": "drop"}
    steps = [{"drop": "id"}, {"join": join}, {"python": f"{write(code, 'own.py')}:f"}]
    folder = convert(write("id,k,text,tags\n0,1,b a b,1|2\n"), features=features, steps=steps)
    write("", "own.py")
    rows = {"k": [2, 1], "text": ["a", "c b"]}
    for tags in (["3|4", None], [[3, 4], []]):
        assert recordmill.load(folder).prepare(pa.table(rows | {"tags": tags})).to_pydict() == {
            "text": [[1], [2, 0]],
            "tags": [[3, 4], []],
            "n": [None, 5],
        }


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        ("True False", {}),
        ("2026-01-01T10:00:00 2026-01-02T10:00:00", {"parse_dates": ["c"]}),
        ("1.10 1.1", {}),
        ("9007199254740993 NA", {}),
        ("NA DE", {}),
    ],
)
def test_text_that_pandas_has_changed_is_refused(cells, options, convert, write):
    path = write("c,n\n" + "".join(f"{cell},1\n" for cell in cells.split()))
    steps = [{"vocabulary": {"features": "c"}}]
    dataset = recordmill.load(convert(path, features={"c": {"type": "bytes"}}, steps=steps))
    with pytest.raises(recordmill.RecordmillError, match="dtype=str, keep_default_na=False"):
        dataset.prepare(pd.read_csv(path, **options))
    as_text = pd.read_csv(path, dtype=str, keep_default_na=False)
    assert dataset.prepare(as_text).equals(dataset.to_pandas())


def test_a_column_that_a_step_uses_is_not_missed_in_silence(criteo):
    dataset, _, frame = criteo
    with pytest.warns(UserWarning, match='no column "C26", so it is missing'):
        assert dataset.prepare(frame[:1].rename(columns={"C26": "C62"}))["C26"].tolist() == [0]


def test_windows_are_refused(convert):
    dataset = recordmill.load(convert(spec=ROOT / "examples/traffic/predict.yaml"))
    with pytest.raises(UsageError, match="has windows"):
        dataset.prepare(pd.DataFrame({"a": [1]}))
