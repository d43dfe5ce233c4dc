"""`filter` and `derive`, and what expressions may do."""

import math
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill
from recordmill import DataError, UsageError
from tests.commands import command, verify
from tests.oracle import columns_of, manifest_of, rejects_of, singles_of

PEOPLE = """\
id,name,score,seen,member,tags
1,Ann,0.5,2024-02-29T23:30:00,true,a|b
2,Bo,-1.5,1969-12-31T23:59:59,false,
3,Çay,,2024-01-01T00:00:00,true,c
"""
TYPES = {
    "id": {"type": "int64"},
    "name": {"type": "bytes"},
    "score": {"type": "float", "required": False},
    "seen": {"type": "timestamp"},
    "member": {"type": "bool"},
    "tags": {"type": "bytes", "separator": "|"},
}
LEAP, NEW_YEAR = 1709249400, 1704067200
VALUES = {
    "id * 2": [[2], [4], [6]],
    "ID / 2": [[0.5], [1.0], [1.5]],
    "id + 0.5": [[1.5], [2.5], [3.5]],
    "score > 0": [[1], [0], None],
    "member AND id > 1": [[0], [0], [1]],
    "upper(name) || length(name)": [[b"ANN3"], [b"BO2"], ["ÇAY3".encode()]],
    "name.lower()": [[b"ann"], [b"bo"], ["çay".encode()]],
    "hour(seen)": [[23], [23], [0]],
    "seen + INTERVAL 500 MILLISECOND": [[LEAP], [-1], [NEW_YEAR]],
    "seen::DATE": [[LEAP - 84600], [-86400], [NEW_YEAR]],
    "to_timestamp(id)": [[1], [2], [3]],
    "hour((seen AT TIME ZONE 'UTC') AT TIME ZONE 'Asia/Tokyo')": [[8], [8], [9]],
    "[upper(t) FOR t IN tags IF t != 'b']": [[b"A"], [], [b"C"]],
    "list_transform(tags, lambda name: length(name) + id)": [[2, 2], [], [4]],
    "array_to_string(tags, '?')": [[b"a?b"], [b""], [b"c"]],
    "list_sum([id, id])": [[2], [4], [6]],
    "('{\"n\": ' || id || '}') ->> 'n'": [[b"1"], [b"2"], [b"3"]],
    "TRY(6 // (id - 2))": [[-6], None, [6]],
    "CASE WHEN id = 1 THEN 'x''); DROP' END -- a comment": [[b"x'); DROP"], None, None],
    "TRY(id::HUGEINT << 62)": [[2**62], None, None],
    "7": [[7], [7], [7]],
}


def test_each_type_on_its_way_in_and_out(prepared):
    derive = {f"v{number}": text for number, text in enumerate(VALUES)}
    columns = columns_of(prepared(PEOPLE, {"derive": derive}, features=TYPES))
    assert {text: columns[name] for name, text in derive.items()} == VALUES
    assert type(columns["v0"][0][0]) is int and type(columns["v2"][0][0]) is float


def test_filter_and_derive_agree_with_pandas(prepared):
    chance = np.random.default_rng(0)
    frame = pd.DataFrame({f"I{n}": chance.integers(-5, 50, 500) for n in (1, 2, 3)})
    frame["x"] = np.where(chance.random(500) < 0.2, np.nan, chance.normal(size=500))
    steps = [
        {"filter": "x > -1"},
        {"derive": {"sum": "I1 + I2", "I*": "ln(1 + greatest(_, 0)) - I1", "last": "sum + I3"}},
        {"drop": ["x"]},
    ]
    folder = prepared(frame.to_csv(index=False), *steps, unit_bytes=2000)
    kept = frame[frame.x > -1]
    logs = np.log1p(kept[["I1", "I2", "I3"]].clip(lower=0)).sub(kept.I1, axis=0)
    expected = logs.assign(last=kept.I1 + kept.I2 + logs.I3, sum=kept.I1 + kept.I2)
    found = pd.DataFrame({name: singles_of(folder, name) for name in columns_of(folder)})
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)
    manifest = verify(folder)
    assert manifest.dropped == {"filter": 500 - len(kept)}
    assert [(s.name, s.rows_in, s.rows_out) for s in manifest.steps] == [
        ("filter", 500, len(kept)),
        *((name, len(kept), len(kept)) for name in ("derive", "drop")),
    ]


def test_the_summary_and_the_report_show_each_step(write, tmp_path):
    flags = ["--where", "id > 1", "--where", "member::BOOL", "-o", tmp_path / "out"]
    said = command("convert", write(PEOPLE), *flags).out
    page = (tmp_path / "out/report.html").read_text()
    for counts in ("3 in, 2 out, 1 dropped (filter)", "2 in, 1 out, 1 dropped (filter)"):
        assert f"filter: {counts}" in said and counts in page
    assert singles_of(tmp_path / "out", "id") == [3]
    assert "- filter: id > 1\n- filter: member" in (tmp_path / "out/spec.yaml").read_text()


def hard_doubles():
    chance = random.Random(0)
    near = [1.7e9 + chance.random() for _ in range(200)]
    return [repr(n) for n in near] + [f"{n:.30f}" for n in near] + ["1.7000000005e9"]


@pytest.mark.parametrize("kind", ["csv", "jsonl", "libsvm", "parquet", "list", "packed"])
def test_floats_reach_a_step_as_float64(kind, prepared, write, tmp_path):
    texts, seen, features = hard_doubles(), "t", None
    path = write("t\n" + "\n".join(texts))
    if kind == "jsonl":
        path = write("".join(f'{{"t": {text}}}\n' for text in texts), "a.jsonl")
    elif kind == "libsvm":
        path, seen = write("".join(f"1 1:{text}\n" for text in texts), "a.libsvm"), '"values"[1]'
    elif kind == "parquet":
        pq.write_table(pa.table({"t": list(map(float, texts))}), path := tmp_path / "a.parquet")
    elif kind != "csv":
        shape = {"separator": "|"} if kind == "list" else {"columns": ["t"]}
        features, seen = {"t": {"type": "float", **shape}}, "t[1]"
    derive = {"derive": {"ticks": f"(({seen} - 1.7e9) * 2 ** 22)::BIGINT"}}
    gone = {"drop": "values" if kind == "libsvm" else "t"}
    folder = prepared(path, derive, gone, features=features)
    assert singles_of(folder, "ticks") == [(float(text) - 1.7e9) * 2**22 for text in texts]
    warned = [each.split(":")[0] for each in manifest_of(folder)["warnings"] if "float32" in each]
    assert warned == ["values at index 1"] * (kind == "libsvm")


def test_what_float32_loses_is_judged_after_the_steps(prepared):
    rows = "t,big\n" + "".join(f"{1.7e9 + n / 8},1e{300 if n else 2}\n" for n in range(50))
    features = dict.fromkeys(["t", "big"], {"type": "float"})
    folder = prepared(rows, {"derive": {"big": "log10(big)"}}, features=features)
    assert singles_of(folder, "big")[:2] == [2, 300]
    assert manifest_of(folder)["warnings"][0].startswith("t: float32 moves its values")
    folder = prepared(rows, {"filter": "true"}, features=features, max_rejects=49)
    assert manifest_of(folder)["steps"][0]["rejected"] == 49
    assert rejects_of(folder)[0]["reason"].startswith("1e+300 is too large for float32")


@pytest.mark.parametrize(
    ("text", "bad", "cause"),
    [
        ("100 // n", [0], "Division by zero"),
        ("n * 4611686018427387904", [2, 3], "Overflow"),
        ("word::INTEGER", [0, 2], "Could not convert"),
        ("ln(n)", [-1, 0], "NaN or infinity"),
        ("[1 / n]", [0], "NaN or infinity"),
        ("[nullif(n, 3)]", [3], "a null in it"),
        ("timezone(if(n = 2, 'Mars', 'UTC'), TIMESTAMP '2020-01-01')", [2], "Unknown TimeZone"),
    ],
)
def test_a_row_on_which_it_fails_is_a_reject_and_its_neighbours_pass(text, bad, cause, prepared):
    rows = "n,word\n-1,5\n0,x\n1,6\n2,y\n3,7\n"
    folder = prepared(rows, {"derive": {"a": "n", "out": text}}, max_rejects=2)
    assert singles_of(folder, "a") == [n for n in range(-1, 4) if n not in bad]
    assert [(r["line"] - 3, r["field"]) for r in rejects_of(folder)] == [(n, "out") for n in bad]
    assert all(r["reason"].startswith("derive out: ") for r in rejects_of(folder))
    assert cause in rejects_of(folder)[0]["reason"]


def test_a_failing_condition_rejects_and_infinity_from_infinity_passes(prepared):
    steps = [{"filter": "6 // n > 0"}, {"derive": {"x": "x * 2"}}]
    rows, features = "n,x\n0,1\n-1,1\n2,inf\n", {"n": {"type": "int64"}, "x": {"type": "float"}}
    with pytest.raises(DataError, match='line 2: filter: "6 // n > 0" fails for n = 0: Division'):
        prepared(rows, *steps, features=features)
    folder = prepared(rows, *steps, features=features, max_rejects=1)
    assert singles_of(folder, "x") == [math.inf]
    assert (verify(folder).rejected, verify(folder).dropped) == (1, {"filter": 1})


def test_bytes_that_are_no_text_are_a_reject(prepared, tmp_path):
    pq.write_table(pa.table({"b": [b"ok", b"\xff"]}), tmp_path / "a.parquet")
    folder = prepared(tmp_path / "a.parquet", {"derive": {"n": "length(b)"}}, max_rejects=1)
    assert singles_of(folder, "n") == [2] and rejects_of(folder)[0]["line"] == 2


def test_nested_names_units_and_names_that_differ_in_case(prepared):
    rows = [{"user": {"age": 3}, "a": 1, "A": 2, "at": "2024-01-01T00:00:01.500", "two words": 5}]
    features = dict.fromkeys(["user/age", "a", "A", "two words"], {"type": "int64"})
    features["at"] = {"type": "timestamp", "unit": "ms"}
    text = '[user.age, "user/age", a, A, "two words", millisecond("at")]'
    folder = prepared(rows, {"derive": {"all": text}}, features=features)
    assert columns_of(folder)["all"] == [[3, 3, 1, 2, 5, 1500]]


OTHER_ROWS, CLOCK, ZONE = "other rows", "the clock", "time zone"
REFUSED = {
    "id +": "not valid SQL",
    "": "not valid SQL",
    "id; SELECT 1": "more than one expression",
    "id, id": "more than one expression",
    "id name": "more than one expression",
    "id FROM 'data.csv'": "more than one expression",
    "id UNION SELECT 2": "more than one expression",
    "scor + 1": 'needs the feature "scor", which is not there. Did you mean "score"',
    "lenn(name)": "lenn does not exist",
    "name + 1": "cannot be computed.* Here name is bytes",
    "seen - seen": "gives INTERVAL.*epoch",
    "{'a': id}": "which a record cannot hold",
    "ln(_)": '"out" is new',
    "*": r"has \*",
    "?": "parameter",
    "sum(id)": OTHER_ROWS,
    "geomean(id)": OTHER_ROWS,
    "unnest(tags)": OTHER_ROWS,
    "lag(id) OVER ()": OTHER_ROWS,
    "id IN (SELECT 1)": OTHER_ROWS,
    "(SELECT content FROM read_text('data.csv'))": OTHER_ROWS,
    "random()": CLOCK,
    "[uuid() FOR t IN tags]": CLOCK,
    "now()": CLOCK,
    "seen < current_date": CLOCK,
    "today()": CLOCK,
    "ago(INTERVAL 1 DAY)": CLOCK,
    "epoch(age(seen))": CLOCK,
    "epoch(seen.age())": CLOCK,
    "current_setting('TimeZone')": CLOCK,
    "hour(to_timestamp(id))": ZONE,
    "seen::TIMESTAMPTZ": ZONE,
    "to_timestamp(id)::VARCHAR": ZONE,
    "to_timestamp(id) > seen": ZONE,
    "to_timestamp(id) > '2020-01-01'": ZONE,
    "[hour(to_timestamp(n)) FOR n IN [id]]": ZONE,
}


@pytest.mark.parametrize("text", REFUSED)
def test_a_refused_expression(text, prepared):
    with pytest.raises(UsageError, match=f"^derive.*{REFUSED[text]}"):
        prepared(PEOPLE, {"derive": {"out": text}}, features=TYPES)


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ({"filter": "id >"}, "not valid SQL"),
        ({"filter": "nam = 'a'"}, 'Did you mean "name"'),
        ({"drop": "x*"}, 'the pattern "x\\*" matches nothing'),
        ({"vocabulary": {"features": "nope"}}, 'needs the feature "nope"'),
    ],
)
def test_a_slip_is_found_before_the_types_are_inferred(step, cause, write, tmp_path):
    # Reading this input fails, since its last quote is never closed.
    path = write("id,name\n" + "1,a\n" * 50_000 + '2,"b')
    with pytest.raises(DataError):
        recordmill.convert(path, tmp_path / "out", steps=[{"filter": "id > 0"}])
    with pytest.raises(UsageError, match=cause):
        recordmill.convert(path, tmp_path / "out", steps=[step])


def test_no_entry_of_derive_is_passed_over(write, convert):
    spec = write("steps:\n- derive:\n    a: id\n    b:\n", "spec.yaml")
    with pytest.raises(UsageError, match='derive b: "" is not valid SQL'):
        convert(write(PEOPLE), spec)


def test_a_condition_must_be_true_or_false(prepared):
    with pytest.raises(UsageError, match="is not true or false"):
        prepared(PEOPLE, {"filter": "id"})


def test_another_order_of_derive_is_another_job(prepared, tmp_path):
    one, other = {"id": "id + 1", "next": "id"}, {"next": "id", "id": "id + 1"}
    for derive, expected in [(one, [2, 3, 4]), (other, [1, 2, 3])]:
        prepared(PEOPLE if derive is one else tmp_path / "data.csv", {"derive": derive},
                 output=tmp_path / "out", overwrite=True)  # fmt: skip
        assert singles_of(tmp_path / "out", "next") == expected


def test_steps_after_a_function_take_what_it_added_by_name(prepared, write):
    code = "def f(b):\n    return b.with_column('w1', ['x', 'y', 'x']).with_column('w2', [1.5] * 3)"
    own = {"python": f"{write(code, 'own.py')}:f"}
    later = [{"derive": {"n": "w2 * id"}}, {"vocabulary": {"features": "w1"}}]
    folder = prepared(PEOPLE, own, *later, {"scale": {"features": "n", "method": "minmax"}})
    assert (singles_of(folder, "w1"), singles_of(folder, "n")) == ([2, 3, 2], [0, 0.5, 1])
    assert recordmill.load(folder).cardinalities == {"w1": 4}
    with pytest.raises(UsageError, match='matches "w1", which your own code added'):
        prepared(
            PEOPLE,
            own,
            {"drop": "*1*"},
            features={"id": TYPES["id"], "id1": {"type": "int64", "column": "id"}},
        )
