"""The steps that `infer` suggests: they change nothing as comments, and work when followed."""

import re
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

import recordmill
from tests.commands import command
from tests.oracle import columns_of

ROWS = 200
RANDOM = np.random.default_rng(0)
WORDS = np.array(["the", "Quick", "brown", "fox", "jumps", "over", "a", "dog"])
# By the step that each should get.
COLUMNS = {
    "drop": ["same"] * ROWS,
    "vocabulary": [f"c{n % 3}" for n in range(ROWS)],
    "scale": RANDOM.normal(500, 20, ROWS),
    "derive": np.exp(RANDOM.normal(2, 3, ROWS)),
    "tokenize": [" ".join(RANDOM.choice(WORDS, 9)) for _ in range(ROWS)],
}
AWKWARD = ["a\nb: c", "x # y", "q\"'", "*", "[a], {b}", "\u2028\x85\r", "null", "- é/..", "<<"]


def printed_for(columns, tmp_path, *options):
    pq.write_table(pa.table(columns), tmp_path / "data.parquet")
    return command("infer", tmp_path / "data.parquet", *options).out


def followed(printed):
    return re.sub(r"(?m)^# ", "", printed)


def steps_by_feature(printed):
    spec, found = yaml.safe_load(followed(printed)), {}
    for step, options in (pair for each in spec.get("steps", ()) for pair in each.items()):
        for name in options if step in ("drop", "derive") else options["features"]:
            found.setdefault(name, step)
    tokenized = (each for each in spec["features"].values() if "tokenize" in each)
    return found | {each["column"]: "tokenize" for each in tokenized}


def test_the_advice_works_whatever_the_columns_are_called(tmp_path, write, convert):
    steps = {f"{name}{n}": step for n, step in enumerate(COLUMNS) for name in AWKWARD}
    steps |= dict(zip(AWKWARD, [*COLUMNS] * 2, strict=False))
    columns = {name: COLUMNS[step] for name, step in steps.items()}
    printed = printed_for(columns, tmp_path)
    assert steps_by_feature(printed) == steps
    as_printed = recordmill.infer(spec=write(printed, "printed.yaml"))
    assert as_printed == recordmill.infer(tmp_path / "data.parquet")

    written = columns_of(convert(spec=write(followed(printed), "followed.yaml")))
    for name, step in steps.items():
        if step == "drop":
            assert name not in written
        elif step == "vocabulary":
            assert {ids[0] for ids in written[name]} == {2, 3, 4}
        elif step == "tokenize":
            assert {len(ids) for ids in written[f"{name}_tokens"]} == {9}
        else:
            raw = np.log1p(COLUMNS[step]) if step == "derive" else COLUMNS[step]
            expected = (raw - raw.mean()) / raw.std()
            assert np.ravel(written[name]) == pytest.approx(expected, abs=1e-5)


def test_labels_times_and_whatever_is_unclear_are_left_alone(tmp_path, write):
    columns = {
        "label": COLUMNS["vocabulary"],
        "target_price": COLUMNS["derive"],
        "weight": COLUMNS["scale"],
        "species": COLUMNS["vocabulary"],
        "row": np.arange(ROWS),
        "uuid": [f"u{n}" for n in range(ROWS)],
        "day": [f"2026-01-{n % 9 + 1:02}" for n in range(ROWS)],
        "seen": 1_700_000_000 + 1000 * np.arange(ROWS),
        "grade": np.arange(ROWS) % 6 * 10,
        "share": RANDOM.random(ROWS),
        "flag": ["yes", None] * (ROWS // 2),
        "blob": [b"\xff%d" % (n % 3) for n in range(ROWS)],
        "Twin": COLUMNS["vocabulary"],
        "twin": COLUMNS["vocabulary"],
        "shop_id": np.arange(ROWS) % 40,
    }
    spec = write("{splits: {train: 0.5, test: 0.5}, stratify: species}", "spec.yaml")
    printed = printed_for(columns, tmp_path, "--spec", spec)
    assert steps_by_feature(printed) == {"flag": "vocabulary", "shop_id": "vocabulary"}
    for keys in ("steps: [{drop: row}]", "folds: 2"):
        assert "#" not in printed_for(columns, tmp_path, "--spec", write(keys, "spec.yaml"))


def test_many_ids_are_hashed_and_a_sample_shows_no_column_to_be_constant(write, convert):
    rows = [f"{n // 30_000},u{n % 12_000}\n" for n in range(40_000)]
    paths = [write("batch,user\n" + "".join(rows[n : n + 30_000]), f"{n}.csv") for n in (0, 30_000)]
    with patch("recordmill.pipelines.suggested_steps.SAMPLE_ROWS", 25_000):
        printed = command("infer", *paths).out
    assert "the first 25,000 rows" in printed
    assert steps_by_feature(printed) == {"user": "hash"}
    dataset = recordmill.load(convert(spec=write(followed(printed), "spec.yaml")))
    assert dataset.cardinalities == {"user": 10**6}


def test_whole_numbers_may_be_codes_although_they_are_saved_as_floats(tmp_path):
    columns = {"district": [None, *np.arange(1.0, ROWS) % 50], "price": COLUMNS["scale"]}
    printed = printed_for(columns, tmp_path)
    assert "{features: [district]}  # if they are amounts; codes take" in printed
    assert "{features: [price]}\n" in printed


def test_a_spec_with_a_limit_gets_advice_on_those_rows_and_no_drop(write):
    rows = "".join(f"{n if n < 30 else n + 0.5},{'ab'[n >= 30]},c{n % 3}\n" for n in range(100))
    spec = write("source: {limit: 30}", "spec.yaml")
    printed = command("infer", write(f"n,late,city\n{rows}"), "--spec", spec).out
    assert "n: {type: int64}" in printed and "the first 30 rows" in printed
    assert steps_by_feature(printed) == {"city": "vocabulary"}


@pytest.mark.external
@pytest.mark.parametrize("name", ["taxi", "avazu_sample", "penguins_raw"])
def test_the_advice_on_public_files_converts(name, shared_data, write, convert):
    printed = command("infer", shared_data / f"csv/{name}.csv").out
    assert {"vocabulary", "scale"} <= {*steps_by_feature(printed).values()}
    assert "click" not in steps_by_feature(printed)
    assert recordmill.load(convert(spec=write(followed(printed), "spec.yaml"))).cardinalities
