"""Object stores behave as a local folder does. The emulators' own state is the oracle."""

import gzip
import random
import sys

import pytest
from apache_beam.options.pipeline_options import PipelineOptions

from recordmill import DataError, UsageError
from recordmill.storage import files, object_stores
from tests.deploy.emulators import PAGE


@pytest.mark.parametrize("name", ["plain", "a b+c%20[1]*?é.gz"])
@pytest.mark.parametrize("content", [b"", b"a\r\nb\n\r\x00\xff\r\n"])
def test_bytes_and_names_are_kept_as_they_are(bucket, key, name, content):
    path = f"{bucket.url}/{key}/{name}"
    files.write(path, content)
    assert bucket.below(key) == {name: content}
    assert files.read(path) == content
    assert files.walk(f"{bucket.url}/{key}") == [files.info(path)]


def test_a_file_of_several_upload_parts(bucket, key):
    content = random.Random(1).randbytes(1 << 20) * 34
    files.write(f"{bucket.url}/{key}/large", content)
    files.move([(f"{bucket.url}/{key}/large", f"{bucket.url}/{key}/moved")])
    assert bucket.below(key) == {"moved": content}
    files.delete_folder(f"{bucket.url}/{key}")


def test_seeks_and_reads_match_a_local_file(bucket, key, tmp_path):
    chance = random.Random(2)
    content = chance.randbytes(400_000)
    bucket.put(f"{key}/file", content)
    (tmp_path / "file").write_bytes(content)
    with (
        files.open_file(f"{bucket.url}/{key}/file") as ours,
        open(tmp_path / "file", "rb") as local,
    ):
        for _ in range(40):
            place = chance.choice([(chance.randrange(410_000), 0), (-9, 2), (0, 1), (3, 1)])
            assert ours.seek(*place) == local.seek(*place)
            size = chance.choice([0, 10, 9000, 150_000])
            assert ours.read(size) == local.read(size)
            first, second = bytearray(size), bytearray(size)
            assert (ours.readinto(first), first) == (local.readinto(second), second)
        assert ours.read() == local.read()


def test_a_peek_fetches_little_and_a_stream_makes_few_requests(bucket, key, monkeypatch):
    content = random.Random(3).randbytes(4 << 20)
    bucket.put(f"{key}/file", gzip.compress(content, 0))
    path, fetched = f"{bucket.url}/{key}/file", []
    store = object_stores.store_of(path)
    download = store.download
    monkeypatch.setattr(store, "download", lambda *a: fetched.append(a[2] - a[1]) or download(*a))
    with files.open_file(path) as file:
        file.read(10)
        assert fetched == [64 << 10]
        file.seek(0)
        assert gzip.GzipFile(fileobj=file).read() == content
    assert len(fetched) < 10


def test_a_failed_write_leaves_no_object_and_spares_the_old_one(bucket, key):
    bucket.put(f"{key}/old", b"old")
    for name in ("old", "new"):
        with pytest.raises(KeyError), files.create(f"{bucket.url}/{key}/{name}") as file:
            file.write(b"half")
            raise KeyError
    assert bucket.below(key) == {"old": b"old"}


def test_a_listing_of_several_pages(bucket, key):
    names = [f"{number:04}" for number in range(PAGE + 5)]
    for name in names:
        bucket.put(f"{key}/{name}", b"x")
    bucket.put(f"{key}-sibling", b"x")
    folder = f"{bucket.url}/{key}"
    assert [file.path for file in files.walk(folder)] == [f"{folder}/{name}" for name in names]
    files.delete_folder(folder)
    assert [name for name in bucket.contents() if name.startswith(key)] == [f"{key}-sibling"]


def test_globs_match_what_they_match_locally(bucket, key, tmp_path):
    names = [
        "a.csv",
        "b.txt",
        ".c.csv",
        "d/e.csv",
        "d/f/g.csv",
        "d/.h/i.csv",
        "h[1]/j.csv",
        "h1/k.csv",
    ]
    for name in names:
        files.write(f"{tmp_path}/{name}", b"x")
        bucket.put(f"{key}/{name}", b"x")
    patterns = ["*.csv", "*", "**", "**/*.csv", "d/**", "*/*.csv", "?.*", "[!a]*", "d*", ".*"]
    for pattern in [*patterns, "h[1]/*.csv", "h[0-9]/*", "d/*/g.csv", "none/*", "a.csv/*"]:
        expected = [
            file.path.split(f"{tmp_path}/")[1] for file in files.glob(f"{tmp_path}/{pattern}")
        ]
        found = files.glob(f"{bucket.url}/{key}/{pattern}")
        assert [file.path.split(f"{key}/")[1] for file in found] == expected, pattern


def test_folder_markers_are_not_files(use_bucket, key):
    bucket = use_bucket("s3")
    bucket.put(f"{key}/day/", b"")
    assert files.walk(f"{bucket.url}/{key}") == []
    assert files.info(f"{bucket.url}/{key}/day/") is None


def test_move_and_delete_pass_over_what_is_gone_and_take_names_literally(bucket, key):
    for name in ("a[1]", "a1", "done"):
        bucket.put(f"{key}/{name}", name.encode())
    folder = f"{bucket.url}/{key}"
    files.move([(f"{folder}/gone", f"{folder}/done"), (f"{folder}/a[1]", f"{folder}/b*")])
    assert bucket.below(key) == {"a1": b"a1", "b*": b"a[1]", "done": b"done"}
    files.delete([f"{folder}/gone", f"{folder}/*", f"{folder}/b*"])
    assert bucket.below(key) == {"a1": b"a1", "done": b"done"}


def test_what_is_missing(bucket, key):
    path = f"{bucket.url}/{key}/none"
    assert (files.info(path), files.info(bucket.url), files.walk(path)) == (None, None, [])
    with pytest.raises(FileNotFoundError, match=path):
        files.open_file(path)
    with pytest.raises(DataError, match="bucket-2/a: there is no bucket bucket-2"):
        files.write(f"{bucket.url}-2/a", b"x")
    with pytest.raises(DataError, match="no bucket bucket-2"):
        files.walk(f"{bucket.url}-2/a")


def test_beam_options_give_the_endpoint_and_credentials(use_bucket, emulator, key):
    bucket = emulator("s3")
    endpoint = f"--s3_endpoint_url={bucket.environment['AWS_ENDPOINT_URL']}"
    object_stores.configure(PipelineOptions([endpoint]))
    with pytest.raises(DataError, match="access was denied.*AWS_ACCESS_KEY_ID"):
        files.write(f"{bucket.url}/{key}/a", b"x")
    keys = ["--s3_access_key_id=a", "--s3_secret_access_key=b"]
    object_stores.configure(PipelineOptions([endpoint, *keys]))
    files.write(f"{bucket.url}/{key}/a", b"x")
    assert bucket.below(key) == {"a": b"x"}


def test_a_missing_extra_gives_the_install_command(bucket, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    monkeypatch.setitem(sys.modules, "google.cloud.storage", None)
    with pytest.raises(UsageError, match=r"pip install '\.\[(gcp|aws)\]'"):
        files.info(f"{bucket.url}/a")


@pytest.mark.parametrize("path", ["ftp://host/a.csv", "gs:///a.csv", "s3://"])
def test_other_schemes_are_refused(path):
    with pytest.raises(UsageError, match="Give a local path, gs://"):
        files.info(path)
