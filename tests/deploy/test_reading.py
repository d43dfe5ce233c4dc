"""A dataset in an object store reads as it does on disk."""

import pytest

import recordmill
from tests.commands import verify
from tests.tf_records import converted, example


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    payloads = [example({"n": [number]}) for number in range(9)]
    return converted(tmp_path_factory.mktemp("local"), payloads, num_shards=2)


def test_load_and_verify(bucket, key, local):
    bucket.put_folder(local.path, key)
    dataset = recordmill.load(f"{bucket.url}/{key}/")
    assert dataset.to_arrow("train")["n"].to_pylist() == list(range(9))
    assert verify(dataset.path) == local.manifest


def test_tensorflow_is_fed_from_a_store_that_it_cannot_open(use_bucket, key, local):
    bucket = use_bucket("s3")
    bucket.put_folder(local.path, key)
    batches = recordmill.load(f"{bucket.url}/{key}").to_tensorflow("train", batch_size=5)
    assert len(batches) == 2
    assert [batch["n"].numpy().tolist() for batch in batches] == [[0, 1, 2, 3, 4], [5, 6, 7, 8]]
