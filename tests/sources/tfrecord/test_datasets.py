"""Several datasets as input, and the files that go on with their records."""

import shutil

import pytest

import recordmill
from recordmill import UsageError
from tests.oracle import manifest_of, records_of, shard_bytes, shard_paths
from tests.sources.images import pictures

FUNCTION = """
import tensorflow_transform as tft

def preprocessing_fn(inputs):
    return {"n": tft.scale_to_0_1(inputs["n"]), "id": tft.compute_and_apply_vocabulary(inputs["n"])}
"""


@pytest.fixture
def join(convert):
    return lambda *arguments, **options: convert(*arguments, statistics=False, **options)


@pytest.fixture
def day(write, join, tmp_path):
    """Make a dataset of one sentence, in days/."""

    def make(name, text, **tokenize):
        features = {"text": {"type": "int64", "tokenize": tokenize}, "n": {"type": "int64"}}
        path = write(f"text,n\n{text},{name}\n", f"{name}.csv")
        return join(path, {"features": features}, tmp_path / "days" / str(name))

    return make


def sentences(folder):
    words = (folder / "vocab.txt").read_text().splitlines()
    return [" ".join(words[n] for n in record["text"]) for record in records_of(folder)]


def files_below(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize("inputs", ["1 2", "*", "?/train", "*/train/*.tfrecord"])
def test_vocabularies_that_differ_are_refused_until_shared(inputs, day, join, tmp_path):
    first, second = day(1, "apple pear"), day(2, "pear")
    paths = [tmp_path / "days" / each for each in inputs.split()]
    with pytest.raises(UsageError, match=r"1/vocab.txt differs from .*2/vocab.txt") as raised:
        join(paths, output=tmp_path / "all")
    assert not (tmp_path / "all").exists()
    assert f"tokenize: {{vocabulary: {first}/vocab.txt}}" in str(raised.value)
    shutil.rmtree(second)
    day(2, "pear", vocabulary=str(first / "vocab.txt"))
    assert sentences(join(paths)) == ["apple pear", "pear"]


def test_without_the_ids_the_vocabularies_do_not_matter(day, join):
    days = [day(1, "apple"), day(2, "pear")]
    with pytest.raises(UsageError, match=r"use --exclude text\.$"):
        join(days)
    for options in ({"exclude": ["text"]}, {"spec": {"features": {"n": {"type": "int64"}}}}):
        folder = join(days, **options)
        assert records_of(folder) == [{"n": [1]}, {"n": [2]}]
        assert not (folder / "vocab.txt").exists()


def test_a_dataset_that_lacks_the_file(day, join):
    days = [day(1, "apple"), day(2, "apple")]
    (days[0] / "vocab.txt").unlink()
    with pytest.raises(UsageError, match=f"copy vocab.txt into {days[0]}"):
        join(days)
    shutil.copy(days[1] / "vocab.txt", days[0])
    assert sentences(join(days)) == ["apple", "apple"]


def test_loose_shards_beside_a_dataset(day, join, tmp_path):
    loose = shutil.copy(shard_paths(day(2, "pear"))[0], tmp_path)
    folder = join([day(1, "apple"), loose])
    assert "vocab.txt is not carried over" in manifest_of(folder)["warnings"][0]
    assert (len(records_of(folder)), (folder / "vocab.txt").exists()) == (2, False)


def test_class_names(join, tmp_path):
    def pets(name, *files):
        return join(pictures.write(tmp_path / name, files))

    first = pets("a", "cat/1.jpg", "dog/2.jpg")
    assert (
        join([first, pets("b", "cat/3.jpg", "dog/4.jpg")]) / "labels.txt"
    ).read_text() == "cat\ndog\n"
    with pytest.raises(UsageError, match="image/class/label.* their images in one job"):
        join([first, pets("c", "dog/5.jpg", "fox/6.jpg")])
    labels = {
        r["image/filename"][0]: r["image/class/label"]
        for r in records_of(join([tmp_path / "a", tmp_path / "c"]))
    }
    assert labels == {b"cat/1.jpg": [0], b"dog/2.jpg": [1], b"dog/5.jpg": [1], b"fox/6.jpg": [2]}
    assert (join([pets("unlabelled", "7.jpg"), first]) / "labels.txt").read_text() == "cat\ndog\n"


def test_transforms(write, join):
    analyze = {"transform": {"file": str(write(FUNCTION, "fn.py"))}}
    first, other = join(write("n\n0\n4\n", "a.csv"), analyze), write("n\n2\n3\n", "b.csv")
    with pytest.raises(UsageError, match=f"transform: {{reuse: {first}/transform}}"):
        join([first, join(other, analyze)])
    both = join([first, join(other, {"transform": {"reuse": f"{first}/transform"}})])
    assert [record["n"] for record in records_of(both)] == [[0], [1], [0.5], [0.75]]
    assert files_below(both / "transform") == files_below(first / "transform")
    assert files_below(join(both) / "transform") == files_below(first / "transform")
    own = write("def preprocessing_fn(inputs):\n    return {'m': inputs['n'] * 2}\n", "own.py")
    again = join(both, {"transform": {"file": str(own)}})
    assert "vocab" in str(files_below(first / "transform").keys())
    assert "vocab" not in str(files_below(again / "transform").keys())


def test_a_glob_of_datasets_is_a_list_of_them(write, join, tmp_path):
    days = [
        join(
            {"train": write(f"n\n{n}\n", "a.csv"), "test": write(f"n\n-{n}\n", "b.csv")},
            output=tmp_path / f"days/{n}",
        )
        for n in (1, 2)
    ]
    write("notes", "days/README.md")
    folder = join(tmp_path / "days/*", output=tmp_path / "days/all")
    assert shard_bytes(folder) == shard_bytes(join(days))
    assert records_of(folder, "test") == [{"n": [-1]}, {"n": [-2]}]
    again = join(spec=folder / "spec.yaml")
    assert shard_bytes(again) == shard_bytes(folder)
    assert "days/all is passed over" in manifest_of(again)["warnings"][0]
    assert recordmill.infer(tmp_path / "days/1*").features == recordmill.infer(days[0]).features
