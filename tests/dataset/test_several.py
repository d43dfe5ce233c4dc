"""`load([a, b])`: several datasets as one."""

import json
import pickle
import shutil
from pathlib import Path

import pytest

import recordmill
from recordmill import UsageError
from tests.dataset.by_hand import add_partition, rows_of
from tests.oracle import manifest_of, records_of
from tests.tf_records import converted, example

DENSE = [
    example(
        {"id": [n], "age": [n], "pair": [n, n], "same": [0.5, 1.5], "tag": [b"a"]},
        {"steps": [[n, n]], "token_id": [[n], [1]]},
    )
    for n in range(5)
]
RAGGED = [
    example(
        {"id": [n], "pair": [n] * 3, "same": [2.5, 3.5], "tag": [b"b"] * (n % 3) or bytes}
        | ({"age": [n]} if n % 2 else {}),
        {"steps": [[n], [n]], "token_id": [[n]]},
    )
    for n in range(5, 12)
]


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    first = converted(tmp_path_factory.mktemp("a"), DENSE, num_shards=2)
    return first.path, converted(tmp_path_factory.mktemp("b"), RAGGED, compression="gzip").path


@pytest.mark.parametrize("order", [1, -1])
def test_every_reader_gives_shapes_that_fit_all(days, order):
    dataset = pickle.loads(pickle.dumps(recordmill.load(days[::order])))
    records = [record for day in days[::order] for record in records_of(day)]
    expected = {name: [r.get(name, []) for r in records] for name in records_of(days[0])[0]}
    expected["id"] = [n for (n,) in expected["id"]]
    expected["token_id"] = [[n for (n,) in steps] for steps in expected["token_id"]]
    batches, (tensors,) = list(dataset.batches(batch_size=4)), dataset.to_tensorflow()
    for name, rows in expected.items():
        assert [row for batch in batches for row in rows_of(batch[name])] == rows
        is_dense = name in ("id", "same")
        assert (tensors[name].numpy().tolist() if is_dense else tensors[name].to_list()) == rows
    table = dataset.to_arrow().to_pydict()
    assert table["age"] == [(age or [None])[0] for age in expected["age"]]
    assert dataset.to_pandas()["id"].tolist() == expected["id"]
    assert dataset.count() == len(next(dataset.lm_batches(batch_size=99, steps=2, eos=99))[0]) == 12
    shares = [dataset.batches(batch_size=9, rank=rank, world_size=5) for rank in range(5)]
    assert [n for (batch,) in shares for n in batch["id"]] == expected["id"]


def test_what_belongs_to_one_dataset_is_refused(days):
    dataset = recordmill.load(list(days))
    for ask in (lambda: dataset.path, lambda: dataset.manifest, lambda: dataset.prepare(None)):
        with pytest.raises(UsageError, match="Load one of them alone"):
            ask()
    with pytest.raises(UsageError, match=f"{days[1]} has none, as its shards are compressed"):
        dataset.records()
    assert recordmill.load([Path(days[0])]).path == days[0]


def edited(source, folder, schema=("", ""), files=None, **keys):
    """A copy as the first release wrote it, with no checksums, so that it can be edited."""
    shutil.copytree(source, folder)
    manifest = manifest_of(folder) | {"checksums": {}} | keys
    text = (folder / "schema.pbtxt").read_text()
    assert schema[0] in text
    (folder / "schema.pbtxt").write_text(text.replace(*schema))
    for name, content in (files or {}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content)
        manifest["files"].append(name)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


def with_domain(domain, name="id"):
    return {"schema": (f'name: "{name}"', f'name: "{name}" {domain}')}


def with_files(name):
    return [{"files": {name: content}} for content in "ab"]


@pytest.mark.parametrize(
    ("one", "two", "message"),
    [
        ({}, {"record_type": "example"}, "first holds SequenceExamples, and the second Examples"),
        ({}, {"schema": ('"age"', '"old"')}, 'only the first has "age"'),
        ({}, {"schema": ("FLOAT", "INT")}, '"same" is float in the first, and int64 in'),
        (*with_files("vocab.txt"), "vocabularies differ, as vocab.txt is not the same"),
        (*with_files("vocabularies/id.txt"), "vocabularies differ, as vocabularies/id.txt"),
        (*with_files("steps/scale-1.json"), "scales differ"),
        (*with_files("transform/saved_model.pb"), "transforms differ"),
        ({}, with_files("labels.txt")[0], "class ids differ, as labels.txt is only in .*two"),
        (
            *(with_domain(f"int_domain {{ max: {n} is_categorical: true }}") for n in (9, 19)),
            '"id" has 10 ids in the first, and 20 ids in the second',
        ),
    ],
)
def test_those_that_differ_are_refused(days, tmp_path, one, two, message):
    folders = [edited(days[0], tmp_path / "one", **one), edited(days[0], tmp_path / "two", **two)]
    with pytest.raises(UsageError, match=f"cannot be read as one: .*{message}"):
        recordmill.load(folders)


def test_a_vocabulary_that_is_reused_is_shared(convert, write):
    spec = {"steps": [{"vocabulary": {"features": ["city"]}}]}
    first = convert(write("city\na\na\nb\n", "1.csv"), spec, statistics=False)
    today = write("city\nb\nb\na\n", "2.csv")
    with pytest.raises(UsageError, match=f"--reuse {first}"):
        recordmill.load([first, convert(today, spec, statistics=False)])
    dataset = recordmill.load([first, convert(today, spec, reuse=first, statistics=False)])
    a, _, b, *rest = (record["city"] for record in dataset.records())
    assert rest == [b, b, a] and dataset.cardinalities == recordmill.load(first).cardinalities


def test_domains_are_widened(days, tmp_path):
    folders = [
        edited(days[0], tmp_path / str(number), **with_domain(f"int_domain {{ {ends} }}"))
        for number, ends in enumerate(["min: 0 max: 5", "min: -1"])
    ]
    (feature,) = (each for each in recordmill.load(folders).schema.feature if each.name == "id")
    assert str(feature.int_domain) == "min: -1\n"


def test_splits_and_partitions_are_those_of_all(days, tmp_path):
    folders = [shutil.copytree(days[0], tmp_path / name) for name in "ab"]
    add_partition(folders[0], days[0], "1", "2")
    add_partition(folders[1], days[0], "3", "4", split="valid")
    whole = recordmill.load(folders)
    assert (whole.partitions, whole.count(), whole.count("valid")) == (list("1234"), 15, 5)
    some = recordmill.load(folders, first="2", last="3")
    assert (some.partitions, some.splits, len(some.records())) == (["2", "3"], ["train"], 10)
    assert recordmill.load(folders, first="3").partitions == ["3", "4"]
    for paths, first in [(folders, "5"), ([folders[0], days[0]], "2")]:
        with pytest.raises(UsageError, match="has no partition"):
            recordmill.load(paths, first=first)
