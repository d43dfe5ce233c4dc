import json
import pickle
import textwrap

import pytest

import recordmill
from recordmill import DataError, UsageError
from tests.commands import command, status_of, verify
from tests.oracle import manifest_of, records_of, rejects_of, shard_bytes

TABLE = "n,click\n" + "".join(f"{n},{int(n % 4 == 0)}\n" for n in range(400))
WIDE = {"layout": "wide", "history": 2}


@pytest.fixture
def step(write):
    """The spec key for a function with this body. Its first line is line 4 of the file."""

    def key(body, name="own.py"):
        source = "import numpy as np\nimport pyarrow.compute as pc\ndef change(batch):\n"
        return {"python": f"{write(source + textwrap.indent(body, '    '), name)}:change"}

    return key


def test_thinning_train_leaves_the_held_out_split_alone(step, write, convert):
    thin = (
        'return batch.drop((batch.split == "train") & (np.array(batch.rows["click"]) == 0), "no")'
    )
    path, shares = write(TABLE), "train=0.5,test=0.5"
    plain, thinned = convert(path, splits=shares), convert(path, splits=shares, steps=[step(thin)])
    assert records_of(thinned, "test") == records_of(plain, "test")
    assert records_of(thinned) == [each for each in records_of(plain) if each["click"] == [1]]
    assert manifest_of(thinned)["dropped"] == {
        "no": len(records_of(plain)) - len(records_of(thinned))
    }


def test_steps_run_in_order_and_are_counted(step, write, convert):
    double = step('return batch.with_column("twice", pc.multiply(batch.rows["n"], 2))', "a.py")
    small = step(
        'return batch.drop(pc.greater(batch.rows["twice"], 2), "big").without("n", "click")'
    )
    folder = convert(write(TABLE), steps=[double, small], unit_bytes=500)
    assert records_of(folder) == [{"twice": [0]}, {"twice": [2]}]
    counts = [
        (each.name, each.rows_in, each.rows_out, each.dropped) for each in verify(folder).steps
    ]
    assert counts == [("python", 400, 400, {}), ("python", 400, 2, {"big": 398})]


def test_the_file_is_relative_to_the_spec_and_in_the_fingerprint(step, write, convert, tmp_path):
    step('return batch.without("n")', "job: 1/own.py")
    spec = write("steps:\n  - python: own.py:change\n", "job: 1/spec.yaml")
    arguments = ["convert", write(TABLE), "--spec", spec, "--output", tmp_path / "out"]
    command(*arguments)
    assert "is up to date" in command(*arguments).out
    assert shard_bytes(convert(spec=tmp_path / "out/spec.yaml")) == shard_bytes(tmp_path / "out")
    step('return batch.without("click")', "job: 1/own.py")
    with pytest.raises(UsageError, match="another spec"):
        command(*arguments)
    command(*arguments, "--overwrite")
    assert records_of(tmp_path / "out")[1] == {"n": [1]}


def test_the_function_travels_without_its_file(step, write, convert, tmp_path):
    own = step('__import__("pathlib").Path(__file__).unlink(True)\nreturn batch.without("n")')
    folder = convert(write(TABLE), steps=[own], unit_bytes=500, workers=3)
    assert len(records_of(folder)) == 400 and not (tmp_path / "own.py").exists()


def test_reading_a_spec_or_reporting_runs_no_code(write, convert, tmp_path):
    path = write("def change(batch):\n    return batch\n", "own.py")
    folder = convert(write(TABLE), steps=[{"python": f"{path}:change"}], statistics=False)
    path.write_text("raise SystemExit('ran')")
    spec = recordmill.infer(spec=folder / "spec.yaml")
    assert (
        pickle.loads(pickle.dumps(spec))
        == spec
        == recordmill.Spec(**spec.model_dump(by_alias=True))
    )
    assert status_of("report", folder, "--output", tmp_path / "page.html") == 0


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('return batch.rows["clck"]', 'own.py, line 4: KeyError: .* Did you mean "click"'),
        ('return batch.without("clck")', 'own.py, line 4: there is no feature "clck".*"click"'),
        ("x = 1\nreturn 1 / 0", "own.py, line 5: ZeroDivisionError"),
        ("return (", "own.py, line 4: SyntaxError"),
        ("import helpers_beside", "line 4: .* can import only installed packages"),
        ("raise SystemExit(0)", "own.py, line 4: SystemExit"),
        ('batch.without("n")', "change returned nothing. Return the batch"),
        ("return batch.rows", "change returned a RecordBatch"),
        ("yield batch", "change returned a generator"),
        ('return batch.with_column("x", [1])', "line 4: column x has 1 values for 400 rows"),
        ('return batch.without("n", "click")', "left every feature out"),
        ("return batch.__class__(batch.rows[1:], batch.origin, batch.ledger)", "Use Batch.drop"),
        ('return __import__("dataclasses").replace(batch, split="test")', "changed a row's split"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(body, message, step, write, convert, tmp_path):
    with pytest.raises(UsageError, match=message):
        convert(write(TABLE), output=tmp_path / "out", steps=[step(body)])
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("- python: absent.py:change", "absent.py: no such file"),
        ("- python: own.py:chang", 'has no function "chang". Did you mean "change"'),
        ("- python: own.py", r"steps\.0\.python: .* should look like file.py:function"),
        ("- python: {file: own.py}", "should look like file.py:function"),
        ("- pyhton: own.py:change", 'unknown step "pyhton". Did you mean "python"'),
        ("- python", "write a step as its name, a colon and its options"),
        ("- python:", "write a step as its name, a colon and its options"),
        ("- python: own.py:change\n  filter: x", "Start each step with a dash"),
        ("  python: own.py:change", "steps: .*list"),
    ],
)
def test_a_wrong_step_is_refused_before_the_input_is_read(steps, message, step, write, convert):
    step("return batch")
    with pytest.raises(UsageError, match=message):
        convert(write(b"\x1f\x8b\x08 damaged"), write(f"steps:\n{steps}\n", "spec.yaml"))


def test_rules_that_a_function_may_have_broken_stay_out_of_the_schema(step, write, convert):
    features = {"click": {"type": "int64", "min": 0, "max": 1}}
    flip = step('return batch.with_column("click", pc.negate(batch.rows["click"]))')
    [feature] = recordmill.load(
        convert(write(TABLE), features=features, steps=[flip])
    ).schema.feature
    assert not feature.HasField("int_domain")


def test_records_with_no_feature_list_left_are_examples(step, write, convert):
    features = {"n": {"type": "int64"}, "click": {"type": "int64", "sequence": True}}
    folder = convert(write(TABLE), features=features, steps=[step('return batch.without("click")')])
    assert manifest_of(folder)["record_type"] == "example"


def test_windows_that_a_step_leaves_out_are_not_counted_as_input_rows(step, write, tmp_path):
    body = 'first = pc.list_element(batch.rows["history"], 0)\n'
    body += 'batch = batch.drop(pc.less(first, 3), "low")\n'
    body += 'return batch.reject(pc.equal(batch.rows["offset"], 3), "offset", "is three.")'
    spec = write(json.dumps({"windows": WIDE, "steps": [step(body)]}), "spec.yaml")
    arguments = [write("id\na,1,2,3,4,5,6\nb,1\n"), "--spec", spec, "--max-rejects=1"]
    printed = command("convert", *arguments, "--output", out := tmp_path / "out").out
    assert "rows: 2 read, 1 used, 0 rejected, 1 dropped (too short)" in printed
    assert "python: 5 in, 2 out, 1 rejected, 2 dropped (low)" in printed
    assert "2 dropped (low)" in (out / "report.html").read_text()
    assert [record["history"] for record in records_of(out)] == [[3, 4], [5, 6]]
    assert [(each["line"], each["raw"]) for each in rejects_of(out)] == [(2, "a,1,2,3,4,5,6")]
    assert verify(out).rows_used == 1 and "is three." in command("validate", *arguments).err
    with pytest.raises(DataError, match="line 2, column offset: is three."):
        command("validate", *arguments[:-1])


def test_a_baseline_that_had_other_steps_is_refused(step, write, convert):
    baseline = convert(write(TABLE), steps=[step('return batch.without("n")')])
    with pytest.raises(UsageError, match="has a steps section"):
        convert(write(TABLE), baseline=baseline)


def test_a_rejected_window_names_its_first_point_and_is_a_share_of_the_windows(
    step, write, convert
):
    windows = {"layout": "long", "history": 5, "time": "t", "step": 1, "values": ["v"]}
    path = write("t,v\n" + "".join(f"{n},{n}\n" for n in reversed(range(9))))
    steps = [step('return batch.reject(pc.equal(batch.rows["offset"], 3), "offset", "is three.")')]
    [reject] = rejects_of(convert(path, windows=windows, steps=steps, max_rejects="20%"))
    assert (reject["line"], reject["raw"]) == (7, "3,3")
    with pytest.raises(DataError, match="1 of 5 rows bad"):
        convert(path, windows=windows, steps=steps, max_rejects="19%")


def test_a_file_may_define_a_dataclass(write, convert):
    source = "from __future__ import annotations\nimport dataclasses\n@dataclasses.dataclass\n"
    source += (
        "class Unwanted:\n    name: str\nchange = lambda batch: batch.without(Unwanted('n').name)"
    )
    folder = convert(write(TABLE), steps=[{"python": f"{write(source, 'own.py')}:change"}])
    assert records_of(folder)[0] == {"click": [1]}


def test_a_feature_that_is_a_list_in_one_split_only_is_written(step, write, convert):
    body = 'return batch.with_column("x", [[1, 2] if batch.split == "test" else 1] * len(batch))'
    folder = convert(write(TABLE), splits="train=0.5,test=0.5", steps=[step(body)])
    assert (records_of(folder)[0]["x"], records_of(folder, "test")[0]["x"]) == ([1], [1, 2])
