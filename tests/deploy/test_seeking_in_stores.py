"""Readers that seek in an object store, and that are forked."""

import shutil
import subprocess
import sys

import pytest

import recordmill
from recordmill import DataError
from recordmill.dataset import index, stamps
from recordmill.storage import object_stores
from tests.dataset.by_hand import add_partition
from tests.oracle import shard_bytes
from tests.tf_records import converted, example

FORK = """
import os, signal, sys
import recordmill
from recordmill.storage import object_stores

source = recordmill.load(sys.argv[1]).records()
source[0]
parents = object_stores.store_of(sys.argv[1])
object_stores.CONNECTING.acquire()  # as another thread might have at that moment
if not os.fork():
    signal.alarm(30)
    print(source[5]["id"], object_stores.store_of(sys.argv[1]) is parents, flush=True)
    os._exit(0)
object_stores.CONNECTING.release()
os.wait()
print(source[6]["id"], object_stores.store_of(sys.argv[1]) is parents)
"""


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    def write(first):
        payloads = [example({"id": [first + n], "pad": [bytes(2000)]}) for n in range(1000)]
        return converted(tmp_path_factory.mktemp("large"), payloads, num_shards=1)

    return write(1000), write(5000)


@pytest.fixture
def publish(bucket, key, versions, monkeypatch, tmp_path):
    monkeypatch.setattr(stamps, "NOTES", tmp_path / "notes")

    def put(number):
        bucket.put_folder(versions[number].path, key)
        with open(f"{versions[number].path}/manifest.json", "rb") as manifest:
            bucket.put(f"{key}/manifest.json", manifest.read())
        return recordmill.load(f"{bucket.url}/{key}")

    return put


def test_little_is_downloaded_and_no_other_version(bucket, key, publish, versions, monkeypatch):
    dataset, fetched = publish(0), []
    store = object_stores.store_of(dataset.path)
    download = store.download
    monkeypatch.setattr(store, "download", lambda *a: fetched.append(a[2] - a[1]) or download(*a))
    monkeypatch.setattr(index, "BLOCK_BYTES", 100_000)
    source, batches = dataset.records(), dataset.batches(batch_size=10, rank=1, world_size=2)
    assert [each["id"] for each in source.__getitems__([900, 3])] == [1900, 1003]
    assert next(batches)["id"][0] == 1500 and sum(fetched) < 200_000
    ((name, content),) = shard_bytes(versions[1].path).items()
    bucket.put(f"{key}/{name}", content)
    with pytest.raises(DataError, match="it has the crc32c"):
        source[4]
    with pytest.raises(DataError, match="it has the crc32c"):
        for batch in batches:
            assert batch["id"].max() < 2000


def test_a_partition_that_is_removed_disturbs_no_reader_of_others(
    use_bucket, key, versions, tmp_path
):
    bucket, folder = use_bucket("s3"), shutil.copytree(versions[0].path, tmp_path / "copy")
    before = (folder / "manifest.json").read_bytes()
    add_partition(folder, versions[1].path, "1", "2")
    bucket.put_folder(folder, key)
    dataset = recordmill.load(f"{bucket.url}/{key}")
    bucket.put(f"{key}/manifest.json", before)
    assert len(next(dataset.batches(batch_size=2000, rank=0, world_size=2))["id"]) == 1000


def test_a_forked_process_makes_its_own_client(use_bucket, key, versions):
    bucket = use_bucket("s3")
    bucket.put_folder(versions[0].path, key)
    command = [sys.executable, "-c", FORK, f"{bucket.url}/{key}"]
    assert subprocess.check_output(command, text=True) == "1005 False\n1006 True\n"
