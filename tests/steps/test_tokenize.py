import csv
import random
from collections import Counter

import pytest

import recordmill
from recordmill import UsageError
from tests.oracle import manifest_of, records_of, rejects_of, shard_bytes


def tokens(column="text", **options):
    return {"type": "int64", "column": column, "tokenize": options}


def words_in(folder):
    return (folder / "vocab.txt").read_bytes().decode().split("\n")[:-1]


def naive_vocabulary(texts, min_count=1):
    counts = Counter(word for text in texts for word in text.split())
    kept = [word for word in counts if counts[word] >= min_count and word not in ("<unk>", "<eos>")]
    return sorted(kept, key=lambda word: (-counts[word], word.encode()))


def test_the_reviews_example_feeds_a_language_model(convert, examples):
    with open(examples / "reviews/data/reviews.csv") as file:
        rows = list(csv.DictReader(file))
    folder = convert(spec=examples / "reviews/spec.yaml")
    words = words_in(folder)
    assert words == [*naive_vocabulary(row["text"] for row in rows), "<unk>", "<eos>"]
    ids = [[words.index(word) for word in row["text"].split()] for row in rows]
    assert manifest_of(folder)["record_type"] == "sequence_example"
    assert records_of(folder) == [
        {"class": [int(row["label"])], "token_id": [[each] for each in own]}
        for row, own in zip(rows, ids, strict=True)
    ]
    eos = len(words) - 1
    batches = recordmill.load(folder).lm_batches("train", batch_size=7, steps=9, prefix_label=True)
    assert [x for batch in batches for x in batch[0].tolist()] == [
        [eos + 1 + int(row["label"]), *own, *[eos] * 9][:9]
        for row, own in zip(rows, ids, strict=True)
    ]


def test_a_built_vocabulary_counts_training_rows_only_for_any_workers(convert, write):
    chance = random.Random(1)
    pool = [*(f"{letter}{n}" for letter in "aBé" for n in range(150)), "<unk>", "<eos>"]
    texts = [" ".join(chance.choices(pool, k=chance.randint(1, 8))) for _ in range(400)]
    path = write("n,text\n" + "".join(f"{n},{text}\n" for n, text in enumerate(texts)))
    features = {"n": {"type": "int64"}, "ids": tokens(min_count=2, max_size=60) | {"max_length": 7}}
    spec = {"features": features, "splits": {"train": 0.6, "test": 0.4}, "max_rejects": 400}
    folder = convert([path], spec, workers=1)
    trained = [texts[record["n"][0]] for record in records_of(folder)]
    words = [*naive_vocabulary(trained, 2)[:58], "<unk>", "<eos>"]
    assert words_in(folder) == words
    assert len(rejects_of(folder)) == sum(len(text.split()) > 7 for text in texts)
    for record in records_of(folder, "test"):
        own = texts[record["n"][0]].split()
        assert record["ids"] == [words.index(word) if word in words[:58] else 58 for word in own]
    again = convert([path], spec, workers=3, unit_bytes=700)
    assert (words_in(again), shard_bytes(again)) == (words, shard_bytes(folder))


def test_a_given_vocabulary_is_published_and_other_words_are_rejects(convert, write):
    vocabulary = write(b"\xef\xbb\xbfgood\r\nfilm\r\n", "words.txt")
    path = write("text,n\nfilm  good,1\nGood film,2\n,3\n  ,4\n")
    spec = {"features": {"ids": tokens(vocabulary=str(vocabulary))}, "max_rejects": 3}
    folder = convert([path], spec)
    assert records_of(folder) == [{"ids": [1, 0]}]
    assert words_in(folder) == ["good", "film"] and "vocab.txt" in manifest_of(folder)["files"]
    assert [(r["line"], r["field"], r["reason"][:20]) for r in rejects_of(folder)] == [
        (3, "text", '"Good" is not in the'),
        (4, "text", "the value is missing"),
        (5, "text", "the value is missing"),
    ]


def test_features_share_a_vocabulary_beside_ready_ids(convert, write):
    path = write("title,body,ready\nB a,b c c,7 8\n,c,9\n")
    features = {
        "title": tokens("title", lowercase=True) | {"required": False},
        "body": tokens("body") | {"sequence": True},
        "ready": {"type": "int64", "separator": " ", "sequence": True},
    }
    folder = convert([path], {"features": features})
    assert words_in(folder) == ["c", "b", "a", "<unk>", "<eos>"]
    assert records_of(folder) == [
        {"title": [1, 2], "body": [[1], [0], [0]], "ready": [[7], [8]]},
        {"body": [[0]], "ready": [[9]]},
    ]
    with pytest.raises(UsageError, match="share one vocabulary, and differ in tokenize.min_count"):
        convert([path], {"features": features | {"title": tokens("title", min_count=2)}})
    with pytest.raises(UsageError, match="built from the split train, and there is none"):
        convert({"test": path}, {"features": features})
