"""`vocabulary`, `hash` and `scale`."""

import random
import signal
from collections import Counter

import keras
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import recordmill
from recordmill import DataError, UsageError
from tests.commands import command, verify
from tests.faults import runs
from tests.oracle import columns_of, manifest_of, shard_bytes, singles_of

ODD = ["", " ", "a\tb", "[UNK]", "two\nlines", "cr\r", "é", "Z", "0", "\ufeffx"]


def random_rows(count, seed):
    chance = random.Random(seed)

    def word():
        return chance.choice(ODD) if chance.random() < 0.2 else f"w{int(300 ** chance.random())}"

    def row():
        number = int(40 ** chance.random()) - 12
        return {"word": word(), "words": [word() for _ in range(chance.randrange(4))], "n": number}

    return [
        {k: v for k, v in row().items() if chance.random() < 0.9} | {"id": n} for n in range(count)
    ]


def texts_in(row, name):
    value = row.get(name)
    return [
        str(each) for each in (value if isinstance(value, list) else [value]) if each is not None
    ]


def expected_lines(rows, names, min_count=1, max_size=10**9):
    counts = Counter(text for row in rows for name in names for text in texts_in(row, name))
    listed = [t for t in counts if counts[t] >= min_count and t not in ("", "[UNK]")]
    listed = [text for text in listed if "\n" not in text and "\r" not in text]
    return sorted(listed, key=lambda text: (-counts[text], text.encode()))[: max_size - 2]


@pytest.fixture
def two_splits(tmp_path):
    rows = {"train": random_rows(1500, 0), "valid": random_rows(400, 1)}
    for split, own in rows.items():
        table = pa.table(
            {name: [row.get(name) for row in own] for name in ("id", "word", "words", "n")}
        )
        pq.write_table(table, tmp_path / f"{split}.parquet", row_group_size=200)
    return rows, {split: tmp_path / f"{split}.parquet" for split in rows}


@pytest.mark.parametrize(
    "options", [{}, {"min_count": 4}, {"max_size": 3}, {"max_size": 30, "shared": "all"}], ids=str
)
def test_vocabularies_agree_with_a_loop_and_with_keras(options, two_splits, convert):
    (rows, paths), names = two_splits, ["word", "words", "n"]
    steps = [{"vocabulary": {"features": ["wor*", "n"], **options}}]
    folder = convert(paths, steps=steps, unit_bytes=4000)
    limits = {key: value for key, value in options.items() if key != "shared"}
    [step], totals = verify(folder).steps, Counter()
    for name in names:
        file = folder / f"vocabularies/{options.get('shared', name)}.txt"
        lines = expected_lines(rows["train"], names if "shared" in options else [name], **limits)
        assert file.read_bytes() == "".join(f"{line}\n" for line in lines).encode()
        assert recordmill.load(folder).cardinalities[name] == len(lines) + 2
        lookup = keras.layers.StringLookup(vocabulary=str(file), mask_token="")
        for split, own in rows.items():
            texts = [texts_in(row, name) or [""] * (name != "words") for row in own]
            ids = lookup(tf.ragged.constant(texts, tf.string)).to_list()
            assert [each or [] for each in columns_of(folder, split)[name]] == ids
            seen = Counter(min(n, 2) for some in ids for n in some)
            assert step.unknown_by_feature[name][split] == seen[1] / (seen[1] + seen[2])
            totals += {(split, "unknown"): seen[1], (split, "all"): seen[1] + seen[2]}
    assert step.unknown == {s: totals[s, "unknown"] / totals[s, "all"] for s in rows}
    assert any("line break" in warning for warning in manifest_of(folder)["warnings"])


def test_only_the_rows_that_reach_the_step_are_counted(prepared):
    rows = "n,w\n0,gone\n0,gone\n1,bad\n1,bad\n2,b\n2,a\n"
    steps = [
        {"filter": "n > 0"},
        {"derive": {"n": "1 // (n - 1)"}},
        {"vocabulary": {"features": "w"}},
    ]
    folder = prepared(rows, *steps, max_rejects=2)
    assert (folder / "vocabularies/w.txt").read_text() == "a\nb\n"
    [domain] = [
        each.int_domain for each in recordmill.load(folder).schema.feature if each.name == "w"
    ]
    assert (domain.min, domain.max, domain.is_categorical) == (0, 3, True)


def test_a_name_stays_one_file_of_the_folder(prepared):
    names = ["../up", "a/b", "a%2Fb", "é" * 300]
    folder = prepared([dict.fromkeys(names, "x")], {"vocabulary": {"features": "*"}})
    assert len(list((folder / "vocabularies").glob("*.txt"))) == 4
    assert (folder / "vocabularies/a%2Fb.txt").read_text() == "x\n"
    assert recordmill.load(folder).cardinalities == dict.fromkeys(names, 3)


def test_an_id_keeps_its_range_only_while_it_keeps_to_it(prepared, write):
    code = "def f(b):\n    return b.with_column('b', [7, 8])"
    steps = [{"vocabulary": {"features": "*"}}, {"derive": {"c": "c + 1"}}]
    own = {"python": f"{write(code, 'own.py')}:f"}
    folder = prepared("a,b,c\nx,x,x\ny,y,y\n", *steps, own, header=True)
    assert recordmill.load(folder).cardinalities == {"a": 4}


@pytest.mark.parametrize("buckets", [1000, 2**63 - 1])
def test_hash_agrees_with_tensorflow_at_every_length(buckets, prepared, tmp_path):
    chance = random.Random(0)
    texts = [chance.randbytes(size) for size in [*range(270), 1000, 4096]]
    numbers = [chance.randrange(-(2**63), 2**63) >> chance.randrange(64) for _ in texts]
    table = {"b": [*texts[:-1], None], "n": numbers, "l": [[text, b"x"] for text in texts]}
    pq.write_table(pa.table(table), tmp_path / "a.parquet")
    folder = prepared(tmp_path / "a.parquet", {"hash": {"features": "*", "buckets": buckets}})

    def ids(values):
        return tf.strings.to_hash_bucket_fast(values, buckets).numpy().tolist()

    assert singles_of(folder, "b") == [*ids(texts[:-1]), None]
    assert singles_of(folder, "n") == ids(list(map(str, numbers)))
    assert columns_of(folder)["l"] == ids(table["l"])
    assert recordmill.load(folder).cardinalities == dict.fromkeys("bnl", buckets)


@pytest.mark.parametrize("method", ["zscore", "minmax"])
def test_scales_are_learned_from_train_alone(method, convert, write):
    chance = np.random.default_rng(0)
    values = {"train": 1e9 + chance.normal(size=900), "test": 1e9 + 5 + chance.normal(size=50)}
    paths = {
        split: write(
            "x,same,gap\n" + "".join(f"{x},3,{'' if x > 1e9 else 2}\n" for x in own), f"{split}.csv"
        )
        for split, own in values.items()
    }
    steps = [{"scale": {"features": "*", "method": method}}]
    folder = convert(paths, steps=steps, unit_bytes=2000, workers=3)
    train = values["train"] - 1e9
    shift, span = (
        (train.mean(), train.std()) if method == "zscore" else (train.min(), np.ptp(train))
    )
    for split, own in values.items():
        expected = (own - 1e9 - shift) / span
        np.testing.assert_allclose(singles_of(folder, "x", split), expected, atol=2e-6)
    assert set(singles_of(folder, "same")) == {0} and set(singles_of(folder, "gap")) == {0, None}
    alone = convert(paths, steps=steps, unit_bytes=2000, workers=1)
    assert (alone / "steps/scale-1.json").read_text() == (folder / "steps/scale-1.json").read_text()


@pytest.mark.parametrize(
    ("steps", "options", "cause"),
    [
        ([{"vocabulary": {"features": "x"}}], {}, '"x" is float, and this step takes text'),
        ([{"hash": {"features": "x", "buckets": 2}}], {}, '"x" is float'),
        ([{"scale": {"features": "w"}}], {}, '"w" is bytes, and this step takes numbers'),
        ([{"vocabulary": {"features": "w"}}] * 2, {}, "two vocabularies"),
        ([{"scale": {"features": "x"}}], {"splits": "a=0.5,b=0.5"}, "learns from the split train"),
        ([{"drop": "x"}], {"splits": "train=0.5,steps=0.5"}, "Rename that split"),
        ([{"drop": "x"}], {"reuse": "."}, "is not a dataset"),
    ],
)
def test_a_refusal(steps, options, cause, prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=cause):
        prepared("x,w\n0.5,a\n1.5,b\n", *steps, **options)


def test_nothing_to_learn_from(prepared):
    features = {"x": {"type": "float", "required": False}, "w": {"type": "bytes"}}
    learners = [{"vocabulary": {"features": "w"}}, {"scale": {"features": "x"}}]
    with pytest.raises(DataError, match='"x" has no values in train'):
        prepared("x,w\n,a\n", *learners, features=features)
    with pytest.raises(DataError, match="no records to write.*filter: 1"):
        prepared("x,w\n,a\n", {"filter": "false"}, *learners, features=features)


LEARNERS = [{"vocabulary": {"features": "w"}}, {"scale": {"features": "x", "method": "minmax"}}]


def test_new_data_takes_an_earlier_dataset_s_vocabularies_and_scales(prepared, write, tmp_path):
    old = prepared("x,w\n0.0,a\n10.0,b\n5.0,b\n", *LEARNERS)
    new, out = write("x,w\n20.0,c\n5.0,a\n", "new.csv"), tmp_path / "new"
    said = command("convert", f"test={new}", "--spec", old / "spec.yaml", "--reuse", old, "-o", out)
    assert (singles_of(out, "w", "test"), singles_of(out, "x", "test")) == ([1, 3], [2, 0.5])
    assert "unknown values: 50.00% in test" in said.out
    assert recordmill.load(out).cardinalities == recordmill.load(old).cardinalities == {"w": 4}
    for steps, cause in [
        ([{"drop": "x"}], "no step of this job learns"),
        ([{"vocabulary": {"features": "w", "shared": "s"}}], "has no vocabularies/s.txt"),
        ([{"vocabulary": {"features": "w", "max_size": 3}}], "gives 4 ids"),
        ([{"scale": {"features": "x"}}], 'has no zscore scale for "x"'),
    ]:
        with pytest.raises(UsageError, match=cause):
            prepared(new, *steps, reuse=old)
    (old / "vocabularies/w.txt").write_text("a\nb\n")
    with pytest.raises(DataError, match="w.txt is damaged"):
        prepared(new, *LEARNERS, reuse=old)


def test_a_baseline_sees_drift_only_in_what_is_reused(prepared):
    old = prepared("x,w\n" + "0.0,a\n1.0,b\n" * 50, *LEARNERS)
    drifted = "x,w\n" + "50.0,A\n90.0,B\n" * 50
    warnings = manifest_of(prepared(drifted, *LEARNERS, baseline=old))["warnings"]
    assert sum(each.endswith(f"use --reuse {old}.") for each in warnings) == 2
    with pytest.raises(DataError, match="differs too much"):
        prepared(drifted, *LEARNERS, baseline=old, reuse=old)


def test_an_empty_vocabulary_is_warned_of(prepared):
    rows = "id,w\n" + "".join(f"{n},{n % 2}\n" for n in range(30))
    step = {"vocabulary": {"features": "*", "min_count": 2}}
    empty, constant = manifest_of(prepared(rows, step))["warnings"]
    assert 'an id of its own in "id".' in empty and "end the steps with a drop" in constant
    assert manifest_of(prepared(rows, {"drop": "id"}, step))["warnings"] == []


def test_datasets_with_different_vocabularies_are_not_mixed(prepared, convert):
    one, other, same = (prepared(f"x,w\n0.5,{w}\n1.5,{w}\n", *LEARNERS) for w in "aba")
    with pytest.raises(UsageError, match='vocabularies differs.*"w" would have two meanings'):
        convert([one, other])
    assert (convert([one, same]) / "vocabularies/w.txt").read_text() == "a\n"
    with pytest.raises(UsageError, match="steps differs.*two meanings"):
        convert([one, prepared("x,w\n0.5,a\n9.5,a\n", *LEARNERS)])


def test_a_bad_row_stops_a_job_before_it_has_learned(prepared, write, tmp_path):
    calls = tmp_path / "calls"
    code = f"def f(batch):\n    open({str(calls)!r}, 'a').write('.')\n    return batch"
    rows, features = (
        "x,w\nbad,a\n" + "1,b\n" * 2000,
        {"x": {"type": "float"}, "w": {"type": "bytes"}},
    )
    own = {"python": f"{write(code, 'own.py')}:f"}
    with pytest.raises(DataError, match="line 2, column x"):
        prepared(rows, own, *LEARNERS, features=features, unit_bytes=500, workers=1)
    assert len(calls.read_text()) < 17


def test_a_killed_job_does_not_learn_again(write, convert, tmp_path):
    # The function before the learners notes each batch that it is given.
    calls, log = tmp_path / "calls", tmp_path / "log"
    code = f"def f(batch):\n    open({str(calls)!r}, 'a').write('.')\n    return batch"
    steps = "".join(f"- {each}\n" for each in [{"python": "own.py:f"}, *LEARNERS])
    write(code, "own.py"), write("x,w\n0.0,a\n10.0,b\n5.0,b\n")
    spec = write(f"source: {{paths: data.csv}}\nsteps:\n{steps}", "spec.yaml")
    arguments = ["--spec", spec, "--output", tmp_path / "out"]
    killed = runs.finish(runs.start(arguments, log, runs.kill_at, 1, ".piece"), log)
    assert (killed.status, calls.read_text()) == (-signal.SIGKILL, "...")
    assert runs.finish(runs.start(arguments, log), log).status == 0
    assert calls.read_text() == "...."
    assert shard_bytes(tmp_path / "out") == shard_bytes(convert(spec=spec))
