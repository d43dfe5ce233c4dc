import numpy as np
import pandas as pd
import pytest

from recordmill import DataError, UsageError
from recordmill.storage import files
from tests.commands import command, verify
from tests.oracle import columns_of, rejects_of, singles_of
from tests.sizes import join_limit_of, parts_of

ROWS = "id,item\n1,10\n2,99\n3,\n4,20\n"
ITEMS = "item,price,tags\n20,2.5,a|b\n10,1.5,\n"


@pytest.mark.parametrize("ending", ["csv", "csv.gz", "jsonl", "parquet"])
def test_two_keys_agree_with_pandas(ending, prepared, tmp_path):
    chance = np.random.default_rng(0)
    # Put end to end, these keys would be mistaken for each other.
    pairs = [(shop, item) for shop in ("a", "a1", "a:1", "é") for item in (1, 11, -1, 2**62)]
    table = pd.DataFrame(pairs[:-3], columns=["shop", "item"]).assign(n=range(13), name="x")
    rows = pd.DataFrame([pairs[n] for n in chance.integers(16, size=300)], columns=["shop", "item"])
    path = tmp_path / f"table.{ending}"
    if ending == "jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        (table.to_parquet if ending == "parquet" else table.to_csv)(path, index=False)
    step = {"join": {"paths": path, "key": ["shop", "item"], "unmatched": "drop"}}
    with parts_of(500):
        folder = prepared(rows.to_csv(index=False), step, unit_bytes=1500)
    expected = rows.merge(table)
    assert singles_of(folder, "n") == expected.n.tolist()
    assert singles_of(folder, "item") == expected.item.tolist()
    assert verify(folder).dropped == {"join": 300 - len(expected)}


def test_rows_with_no_match(prepared, write):
    features = {
        "price": {"type": "float", "default": 9},
        "tags": {"type": "bytes", "separator": "|"},
    }
    join = {"paths": write(ITEMS, "items.csv"), "key": "item", "features": features}
    folder = prepared(ROWS, {"join": join}, max_rejects=2)
    assert singles_of(folder, "price") == [1.5, 2.5]
    assert [(each["line"], each["field"]) for each in rejects_of(folder)] == [
        (3, "item"),
        (4, "item"),
    ]
    assert "items.csv has no row with item = 99" in rejects_of(folder)[0]["reason"]
    folder = prepared(ROWS, {"join": join | {"unmatched": "keep"}}, {"derive": {"n": "len(tags)"}})
    assert singles_of(folder, "price") == [1.5, 9, 9, 2.5]
    assert columns_of(folder)["tags"] == [[], None, None, [b"a", b"b"]]
    assert singles_of(folder, "n") == [0, None, None, 2]


def test_the_table_s_key_has_the_type_of_the_rows_or_a_name_of_its_own(prepared, write):
    table = write("Code;x1;x2\n007;1,5;1\n7;2,5;2\n", "codes.csv")
    features = {"code": {"type": "bytes"}}
    folder = prepared(
        "code\n7\n007\n", {"join": {"paths": table, "key": "code"}}, features=features
    )
    assert singles_of(folder, "x1") == [2.5, 1.5]
    only_key = {"paths": table, "key": "k", "features": {"k": {"type": "bytes", "column": "code"}}}
    assert list(columns_of(prepared("k\n007\n", {"join": only_key}))) == ["k", "x1", "x2"]
    own = {"k": {"type": "bytes", "column": "Code"}, "x*": {"type": "float"}}
    step = {"join": {"paths": table, "key": "k", "features": own}}
    assert columns_of(prepared("k\n007\n", step)) == {"k": [[b"007"]], "x1": [[1.5]], "x2": [[1.0]]}


@pytest.mark.parametrize(
    ("table", "options", "error", "cause"),
    [
        (ITEMS + "020,1,\n", {}, DataError, "line 4 has the key item = 20, and so has .*line 2"),
        (ITEMS + ",1,\n", {}, DataError, "line 4, column item: the key is missing"),
        (ITEMS + "x,1,\n", {}, DataError, 'line 4, column item: "x"'),
        ("item,id\n10,1\n", {}, UsageError, 'both the rows and the table have "id"'),
        ("iten,a\n10,1\n", {}, UsageError, 'has no column "item". Did you mean "iten"'),
        ("item,a\n", {}, DataError, "has no rows"),
        (ITEMS, {"key": "itme"}, UsageError, 'join needs the feature "itme"'),
        (ITEMS, {"features": {"item": {"type": "bytes"}}}, UsageError, "Declare both alike"),
        (ITEMS, {"paths": "/no/such.csv"}, UsageError, "no such file"),
        (ITEMS, {"delimeter": ";"}, UsageError, 'Did you mean "delimiter"'),
    ],
)
def test_a_refusal(table, options, error, cause, prepared, write):
    with pytest.raises(error, match=cause):
        prepared(ROWS, {"join": {"paths": write(table, "t.csv"), "key": "item", **options}})


def test_the_table_is_loaded_once_for_all_passes_and_threads(prepared, write, monkeypatch):
    read, paths = files.read, []
    monkeypatch.setattr(files, "read", lambda path: paths.append(path) or read(path))
    join = {"paths": write(ITEMS, "t.csv"), "key": "item"}
    steps = [{"join": join}, {"vocabulary": {"features": "item"}}, {"scale": {"features": "price"}}]
    prepared("id,item\n" + "1,10\n" * 500, *steps, unit_bytes=200, workers=2)
    assert sum(path.endswith("join-1.arrow") for path in paths) == 1


@pytest.mark.parametrize("limit", [10, 45], ids=["as files", "in memory"])
def test_a_table_past_the_limit(limit, prepared, write):
    with join_limit_of(limit), pytest.raises(UsageError, match="more than the limit"):
        prepared(ROWS, {"join": {"paths": write(ITEMS, "t.csv"), "key": "item"}})


@pytest.mark.parametrize("paths", ["items/a.csv", "items", "items/*.csv"])
def test_a_changed_table_makes_the_dataset_out_of_date(paths, write, tmp_path):
    write(ROWS), write(ITEMS, "items/a.csv")
    join = f"{{paths: '{paths}', key: item, unmatched: drop}}"
    spec = write(f"source: {{paths: data.csv}}\nsteps: [{{join: {join}}}]", "spec.yaml")
    run = ["convert", "--spec", spec, "-o", tmp_path / "out", "--overwrite"]
    assert "Wrote" in command(*run).out and "up to date" in command(*run).out
    write(ITEMS.replace("1.5", "7.5"), "items/a.csv")
    command(*run)
    assert singles_of(tmp_path / "out", "price") == [7.5, 2.5]
