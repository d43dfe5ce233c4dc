import random
from pathlib import Path

import numpy as np
import pytest

import recordmill
from tests.tf_records import converted, example

EOS = 9
SEEDED = random.Random(4)
SEQUENCES = [[SEEDED.randrange(EOS) for _ in range(length % 9)] for length in range(23)]


def naive(sequence, steps):
    if len(sequence) > steps:
        return sequence[:steps], sequence[1 : steps + 1], [1] * steps
    padding = steps - len(sequence)
    x = sequence + [EOS] * padding
    return x, [*x[1:], EOS], [1] * len(sequence) + [0] * padding


def rows_of(batches):
    return [
        row for batch in batches for row in zip(*(each.tolist() for each in batch), strict=True)
    ]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    payloads = [
        example({"class": [n % 2]}, {"token_id": [[each] for each in tokens], "other": [[1]]})
        for n, tokens in enumerate(SEQUENCES)
    ]
    return converted(tmp_path_factory.mktemp("lm"), payloads, num_shards=2)


def with_vocabulary(dataset, content):
    (Path(dataset.path) / "vocab.txt").write_bytes(content)
    manifest = dataset.manifest.model_copy(update={"files": ["vocab.txt"]})
    return recordmill.Dataset(dataset.path, manifest)


@pytest.mark.parametrize("prefix_label", [False, True])
@pytest.mark.parametrize("steps", [1, 4, 12])
def test_batches_are_those_of_a_naive_loop(dataset, steps, prefix_label):
    options = {"batch_size": 5, "steps": steps, "prefix_label": prefix_label, "eos": EOS}
    batches = list(dataset.lm_batches("train", **options))
    assert rows_of(batches) == [
        naive([EOS + 1 + n % 2] * prefix_label + tokens, steps)
        for n, tokens in enumerate(SEQUENCES)
    ]
    assert [x.shape for x, _, _ in batches] == [(5, steps)] * 4 + [(3, steps)]
    assert [each.dtype for each in batches[0]] == [np.int64, np.int64, np.float32]
    assert len(list(dataset.lm_batches("train", **options, drop_remainder=True))) == 4


def test_eos_comes_from_the_vocabulary(dataset):
    words = "".join(f"w\x0b{n}\r\n" for n in range(EOS)) + "<eos>\r\n"
    batches = with_vocabulary(dataset, words.encode()).lm_batches(batch_size=1, steps=2)
    assert next(batches)[0].tolist() == [[EOS, EOS]]


def test_what_would_give_wrong_tokens_is_refused(dataset):
    options = {"batch_size": 30, "steps": 2}
    with pytest.raises(recordmill.UsageError, match="Pass the id as eos="):
        dataset.lm_batches(**options)
    with pytest.raises(recordmill.UsageError, match="has ids up to 2"):
        with_vocabulary(dataset, b"a\n<eos>\nb\n").lm_batches(**options, prefix_label=True)
    with pytest.raises(recordmill.DataError, match="has the token 8"):
        list(dataset.lm_batches(**options, prefix_label=True, eos=3))
    with pytest.raises(recordmill.UsageError, match="one of: other, token_id"):
        dataset.lm_batches(**options, eos=EOS, tokens="class")


@pytest.mark.parametrize(
    "record",
    [
        lambda tokens: example({}, {"ids": [[n] for n in tokens], "weight": [[1.0, 2.0]]}),
        lambda tokens: example({"ids": tokens or int}),
    ],
    ids=["no context", "a plain list"],
)
def test_records_from_elsewhere(tmp_path, record):
    dataset = converted(tmp_path, [*map(record, SEQUENCES), b""])
    batches = dataset.lm_batches("train", batch_size=4, steps=5, eos=EOS)
    assert rows_of(batches) == [naive(tokens, 5) for tokens in [*SEQUENCES, []]]
    with pytest.raises(recordmill.UsageError, match='no feature "class"'):
        dataset.lm_batches("train", batch_size=4, steps=5, eos=EOS, prefix_label=True)


def test_a_record_without_a_class_has_no_prefix(tmp_path):
    payloads = [example(context, {"token_id": [[1]]}) for context in ({"class": [0]}, {})]
    batches = converted(tmp_path, payloads).lm_batches(
        batch_size=2, steps=2, eos=EOS, prefix_label=True
    )
    with pytest.raises(recordmill.DataError, match="one class"):
        list(batches)
