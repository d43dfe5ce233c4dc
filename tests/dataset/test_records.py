"""`Dataset.records`: any record by its number."""

import pickle
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import recordmill
from recordmill import DataError, UsageError
from tests.commands import command
from tests.dataset.by_hand import replace_manifest, rows_of
from tests.oracle import manifest_of, records_of
from tests.tf_records import COUNT, converted, example, random_example, table_row


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    lists = {"one": [[1], [2]], "two": [[1.0, 2.0]]}
    payloads = [example(table_row(n), lists if n % 2 else {}) for n in range(COUNT)]
    return converted(tmp_path_factory.mktemp("plain"), payloads, num_shards=3)


@pytest.fixture
def folder(plain, tmp_path):
    return Path(shutil.copytree(plain.path, tmp_path / "copy"))


def test_a_record_is_a_row_of_a_batch(plain):
    source, (batch,) = plain.records(), plain.batches(batch_size=COUNT)
    for name in batch:
        assert [rows_of(record[name]) for record in source] == rows_of(batch[name])
    record = source[np.int32(-1)]
    assert list(record) == list(batch) and len(source) == COUNT
    assert [type(record[name]) for name in ("id", "score", "name")] == [np.int64, np.float32, bytes]
    assert (record["two"].shape, source[0]["two"].shape, source[0]["age"].dtype) == (
        *((1, 2), (0, 2), np.int64),
    )
    assert record["pair"].flags.writeable
    assert list(plain.records(features=["two", "s*"])[3]) == ["two", "score"]


def test_random_records_are_what_tensorflow_reads(tmp_path, monkeypatch):
    chance = random.Random(0)
    dataset = converted(tmp_path, [random_example(chance) for _ in range(200)], num_shards=4)
    expected, source = records_of(dataset.path), pickle.loads(pickle.dumps(dataset.records()))
    order = chance.choices(range(-200, 200), k=400)
    monkeypatch.setattr("recordmill.dataset.random_access.DECODED_BYTES", 5000)
    monkeypatch.setattr(source, "_decode_slowly", None)
    with ThreadPoolExecutor(4) as pool:
        singly = list(pool.map(source.__getitem__, order))
    for found in (singly, source.__getitems__(order)):
        for number, record in zip(order, found, strict=True):
            for name, value in record.items():
                values = expected[number].get(name) or []
                assert rows_of(value) == ([s or [] for s in values] if "steps" in name else values)


def test_numbers_that_are_no_records(plain):
    source = plain.records()
    for number in (COUNT, -COUNT - 1, 2**70):
        with pytest.raises(IndexError):
            source[number]
    for wrong in (1.0, "id", slice(2)):
        with pytest.raises(UsageError, match="must be a whole number"):
            source[wrong]
    assert source.__getitems__([]) == []


def test_the_advice_for_compressed_shards_works(tmp_path):
    dataset = converted(tmp_path, [example({"a": [7]})], compression="gzip")
    with pytest.raises(UsageError, match="compressed") as refusal:
        dataset.records()
    words = str(refusal.value).partition("copy: recordmill ")[2].split()
    command(*(tmp_path / "plain" if word == "DIR" else word for word in words))
    assert recordmill.load(tmp_path / "plain").records()[0] == {"a": 7}


@pytest.mark.parametrize("has_checksums", [True, False])
@pytest.mark.parametrize("damage", [None, b"", b"0 16\n", b"\xff"], ids=str)
def test_without_a_sound_index_only_batches_read_on(folder, damage, has_checksums):
    if not has_checksums:
        replace_manifest(folder, manifest_of(folder) | {"checksums": {}})
    index = min(folder.glob("index/train/*"))
    index.unlink() if damage is None else index.write_bytes(damage)
    dataset = recordmill.load(folder)
    with pytest.raises(DataError, match=f"{index.name} is (missing|damaged)"):
        dataset.records()[0]
    assert next(dataset.batches(batch_size=1, start=3))["id"] == [2**53 + 3]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("FLOAT", "INT", 'record 2, offset .*"score" is not as schema.pbtxt says'),
        ("size: 2", "size: 3", 'record 2, offset .*"pair" is not as schema.pbtxt says'),
        ('"age"', '"old"', '"age", which is not in schema.pbtxt'),
    ],
)
def test_a_record_that_the_schema_does_not_describe(folder, old, new, message):
    replace_manifest(folder, manifest_of(folder) | {"checksums": {}})
    (folder / "schema.pbtxt").write_text((folder / "schema.pbtxt").read_text().replace(old, new))
    with pytest.raises(DataError, match=message):
        recordmill.load(folder).records(features=["score", "pair"])[1]
