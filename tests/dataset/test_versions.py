"""Every reader gives the version that was loaded, or fails."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf

import recordmill
from recordmill import DataError
from tests.commands import command, verify
from tests.oracle import manifest_of

ROWS = 3000
FAILURES = (DataError, tf.errors.InvalidArgumentError)
READERS = {
    "to_arrow": lambda d: iter(d.to_arrow()["id"].to_pylist()),
    "to_pandas": lambda d: iter(d.to_pandas()["id"]),
    "batches": lambda d: (n for batch in d.batches() for n in batch["id"]),
    "a rank": lambda d: (n for batch in d.batches(rank=0, world_size=2) for n in batch["id"]),
    "lm_batches": lambda d: (x[0, 0] for x, _, _ in d.lm_batches(batch_size=99, steps=2)),
    "to_tensorflow": lambda d: (n for b in d.to_tensorflow().as_numpy_iterator() for n in b["id"]),
}
TEXT = {"features": {"id": {"type": "int64"}, "text": {"type": "int64", "tokenize": {}}}}


def write_ids(folder, output, changed=(), shards=3, **options):
    """Each id takes two bytes, so the shards of any two versions are of one size."""
    ids = [1000 + n + 5000 * (n in changed) for n in range(ROWS)]
    (folder / "ids.csv").write_text("id,text\n" + "".join(f"{n},a b\n" for n in ids))
    return recordmill.convert(
        folder / "ids.csv", output, spec=TEXT, num_shards=shards, overwrite=True, **options
    )


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    return [
        write_ids(folder, folder / name, changed) for name, changed in [("a", ()), ("b", [1200])]
    ]


@pytest.fixture
def folder(versions, tmp_path):
    return Path(shutil.copytree(versions[0].path, tmp_path / "copy"))


def as_first_release(folder):
    manifest = manifest_of(folder)
    del manifest["checksums"]
    (folder / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("reader", READERS)
def test_a_shard_of_the_same_size_from_another_dataset(reader, versions, folder):
    as_first_release(folder)
    dataset, seen = recordmill.load(folder), []
    assert list(READERS[reader](dataset))
    assert dataset.manifest.shards[1].bytes == versions[1].manifest.shards[1].bytes
    shutil.copy(versions[1].files()[1], dataset.files()[1])
    with pytest.raises(FAILURES, match="00001-of-00003.tfrecord is damaged: it has the crc32c"):
        seen += READERS[reader](dataset)
    assert 6000 + 1200 not in seen


@pytest.mark.parametrize("arguments", [["head", "-n", "2000"], ["report"]])
def test_the_commands_refuse_such_a_shard(arguments, versions, folder):
    shutil.copy(versions[1].files()[1], recordmill.load(folder).files()[1])
    (folder / "report.html").unlink()
    with pytest.raises(DataError, match="it has the crc32c"):
        command(*arguments, folder)


@pytest.mark.parametrize("compression", ["none", "gzip"])
@pytest.mark.parametrize("reader", ["batches", "to_tensorflow"])
def test_a_reader_under_which_the_dataset_is_overwritten(reader, compression, tmp_path):
    options = {"shards": 60, "compression": compression, "statistics": False}
    ids = READERS[reader](write_ids(tmp_path, tmp_path / "out", **options))
    seen = [next(ids)]
    write_ids(tmp_path, tmp_path / "out", range(ROWS), **options)
    try:
        for each in ids:
            seen.append(each)
    except FAILURES as error:
        assert "was overwritten or removed after it was loaded" in str(error)
    else:
        assert reader == "to_tensorflow" and len(seen) == ROWS  # it had read ahead to the end
    assert seen == list(range(1000, 1000 + len(seen)))


@pytest.mark.parametrize("reader", READERS)
def test_a_dataset_that_was_loaded_before_it_was_overwritten(reader, versions, folder):
    dataset = recordmill.load(folder)
    shutil.copytree(versions[1].path, folder, dirs_exist_ok=True)
    with pytest.raises(FAILURES, match="overwritten .* Load it again"):
        list(READERS[reader](dataset))
    assert list(READERS[reader](recordmill.load(folder)))


def test_a_worker_in_another_process_still_reads(versions):
    service = tf.data.experimental.service
    dispatcher = service.DispatchServer()
    code = (
        "import sys, tensorflow as tf; service = tf.data.experimental.service;"
        "service.WorkerServer(service.WorkerConfig(sys.argv[1])).join()"
    )
    worker = subprocess.Popen([sys.executable, "-c", code, dispatcher.target.split("://")[1]])
    try:
        batches = versions[0].to_tensorflow(features=["id"])
        batches = batches.apply(service.distribute("parallel_epochs", dispatcher.target))
        assert sorted(n for b in batches for n in b["id"].numpy()) == [*range(1000, 1000 + ROWS)]
    finally:
        worker.kill()
        worker.wait()


def flip(content):
    return content.replace(b"a", b"c", 1) if b"a" in content else content.replace(b"0", b"1", 1)


@pytest.mark.parametrize("damage", [lambda _: b"", flip], ids=["emptied", "changed"])
def test_each_damaged_file_is_found_and_mended(damage, tmp_path):
    dataset = write_ids(tmp_path, folder := tmp_path / "out", shards=1)
    assert {"vocab.txt", "statistics.pb", "spec.yaml"} < set(dataset.manifest.checksums)
    written = {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}
    assert set(map(str, written)) == {*dataset.manifest.own_paths, "manifest.json"}
    for name in dataset.manifest.files:
        (folder / name).write_bytes(damage(content := (folder / name).read_bytes()))
        with pytest.raises(DataError, match=f"(?s)1 problem.*{re.escape(name)}"):
            verify(folder)
        if name in ("vocab.txt", "schema.pbtxt"):
            with pytest.raises(DataError, match=f"{name} is damaged.* conversion again"):
                recordmill.load(folder)
        else:
            assert recordmill.load(folder).to_arrow().num_rows == ROWS
        recordmill.convert(tmp_path / "ids.csv", folder, spec=TEXT, num_shards=1)
        assert (folder / name).read_bytes() == content


def test_a_dataset_of_the_first_release_has_no_empty_file_and_no_short_schema(folder):
    as_first_release(folder)
    schema = (folder / "schema.pbtxt").read_text()
    (folder / "schema.pbtxt").write_text(schema[: schema.rindex("feature {")])
    with pytest.raises(DataError, match='"text", which is not in schema.pbtxt'):
        recordmill.load(folder).to_arrow()
    for name in ("vocab.txt", "schema.pbtxt", "statistics.pb"):
        (folder / name).write_text("")
    with pytest.raises(DataError, match="has 3 problems"):
        verify(folder)


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("vocab.txt", "inputs"),
        ("schema.pbtxt", "inputs"),
        ("spec.yaml", "baseline"),
        ("statistics.pb", "baseline"),
    ],
)
def test_a_job_does_not_build_on_a_damaged_file_of_another_dataset(name, role, folder, tmp_path):
    (folder / name).write_bytes((folder / name).read_bytes()[:-1])
    (tmp_path / "new.csv").write_text("id,text\n1,a\n")
    options = {"inputs": tmp_path / "new.csv", role: folder}
    with pytest.raises(DataError, match=f"{name} is damaged"):
        recordmill.convert(output=tmp_path / "out", **options)
