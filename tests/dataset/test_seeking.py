"""Readers that go straight to their records, and still keep to one version."""

import os
import pickle
import shutil
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import recordmill
from recordmill import DataError, UsageError
from recordmill.dataset import index, shards, stamps, version
from recordmill.dataset.shares import batch_count, count_of, portion_of, share_of
from recordmill.records.frames import read_records
from tests.dataset.by_hand import add_partition, replace_manifest, rows_of
from tests.oracle import manifest_of
from tests.tf_records import COUNT, converted, example, numbers_in, write_records

ROWS, MEGABYTE = 3000, 1 << 20
RELEASED_ORDER = [25, 22, 18, 23, 20, 30, 28, 31, 17, 16, 19, 21, 32, 24, 27, 26, 29]
SEEKERS = {
    "records": lambda d: d.records()[2900]["id"],
    "rank": lambda d: next(d.batches(rank=29, world_size=30))["id"][0],
    "start": lambda d: next(d.batches(batch_size=100, start=29))["id"][0],
}


@pytest.fixture(autouse=True)
def own_notes(monkeypatch, tmp_path):
    monkeypatch.setattr(stamps, "NOTES", tmp_path / "notes")


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """Two of one 6 MB shard, whose records stand in the same places."""

    def write(first):
        payloads = [example({"id": [first + n], "pad": [bytes(2000)]}) for n in range(ROWS)]
        return converted(tmp_path_factory.mktemp("large"), payloads, num_shards=1)

    return write(1000), write(5000)


@pytest.fixture
def folder(versions, tmp_path):
    """A copy whose manifest came last, as that of a conversion does."""
    folder = Path(shutil.copytree(versions[0].path, tmp_path / "copy"))
    replace_manifest(folder, manifest_of(folder))
    time.sleep(0.02)  # the clock of files moves in steps
    return folder


def bytes_read_by(seeker, path):
    before = psutil.Process().io_counters().read_chars
    assert SEEKERS[seeker](recordmill.load(path)) == 3900
    return psutil.Process().io_counters().read_chars - before


@pytest.mark.skipif(not psutil.LINUX, reason="counts the bytes read")
@pytest.mark.parametrize("seeker", SEEKERS)
def test_only_a_shard_that_was_touched_is_read_through_and_only_once(seeker, versions, folder):
    bytes_read_by(seeker, folder)  # loads the code
    assert bytes_read_by(seeker, versions[0].path) < MEGABYTE / 2
    os.utime(recordmill.load(folder).files()[0], (0, 0))
    assert bytes_read_by(seeker, folder) > 5 * MEGABYTE
    assert bytes_read_by(seeker, folder) < MEGABYTE / 2


@pytest.mark.parametrize("seeker", SEEKERS)
@pytest.mark.parametrize("has_read", [False, True])
def test_a_shard_from_another_version(seeker, has_read, versions, folder):
    dataset = recordmill.load(folder)
    assert not has_read or SEEKERS[seeker](dataset) == 3900
    shutil.copy2(versions[1].files()[0], dataset.files()[0])
    with pytest.raises(DataError, match="is damaged: it has the crc32c"):
        SEEKERS[seeker](dataset)
    shutil.copytree(versions[1].path, folder, dirs_exist_ok=True)
    replace_manifest(folder, manifest_of(folder))
    with pytest.raises(DataError, match="was overwritten"):
        SEEKERS[seeker](dataset)
    assert SEEKERS[seeker](recordmill.load(folder)) == 7900


def test_a_whole_shard_is_read_once_and_held_to_its_checksum(versions, folder):
    if psutil.LINUX:
        recordmill.load(folder).to_arrow()  # loads the code
        before = psutil.Process().io_counters().read_chars
        recordmill.load(versions[1].path).to_arrow()
        assert psutil.Process().io_counters().read_chars - before < 7 * MEGABYTE
    shutil.copy(versions[1].files()[0], recordmill.load(folder).files()[0])
    replace_manifest(folder, manifest_of(folder))
    with pytest.raises(DataError, match="it has the crc32c"):
        recordmill.load(folder).to_arrow()


def test_a_manifest_that_is_copied_over_an_older_version(versions, folder, monkeypatch):
    monkeypatch.setattr(version, "PUBLISHING_SECONDS", 0.01)
    shutil.copy2(f"{versions[1].path}/manifest.json", folder)
    with pytest.raises(DataError, match="it has the crc32c"):
        recordmill.load(folder).records()[0]


@pytest.mark.parametrize("seeker", SEEKERS)
def test_each_record_is_held_to_its_checksum(seeker, versions, folder):
    (path,) = map(Path, recordmill.load(folder).files())
    content = bytearray(path.read_bytes())
    content[len(content) // ROWS * 2900 + 100] ^= 1
    path.write_bytes(content)
    replace_manifest(folder, manifest_of(folder))  # as if the device had done it
    with pytest.raises(DataError, match="record 2901, .* does not match its checksum"):
        SEEKERS[seeker](recordmill.load(folder))


def test_blocks_are_cut_as_they_are_without_seeking(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "BLOCK_BYTES", 100)
    sizes = np.random.default_rng(0).choice([0, 3, 20, 84, 90, 150, 400], 2000)
    with open(write_records(tmp_path / "shard", map(bytes, sizes.tolist())), "rb") as file:
        blocks = [(each.before, each.before + len(each)) for each in read_records(file, "", 100)]
    assert list(index.Index(np.cumsum([0, *(sizes + 16)])).blocks(0, len(sizes))) == blocks


def test_a_seed_gives_the_order_that_it_gave_in_the_first_release(table):
    batches = table.batches("train", 8, shuffle=True, seed=1, rank=1, world_size=3)
    assert numbers_in(batches) == RELEASED_ORDER


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("drop_remainder", [False, True])
def test_start_gives_the_rest_of_the_epoch(table, shuffle, drop_remainder, monkeypatch):
    monkeypatch.setattr(shards.shuffled, "__defaults__", (500, 0))  # several windows

    def epoch(**options):
        options |= {"shuffle": shuffle, "seed": 3, "drop_remainder": drop_remainder}
        batches = table.batches("train", 8, features=["id", "tags"], **options)
        return [{name: rows_of(each) for name, each in batch.items()} for batch in batches]

    for share, most in [
        ({}, 7),
        ({"rank": 0, "world_size": 3}, 3),
        ({"rank": 1, "world_size": 2}, 4),
    ]:
        whole = epoch(**share)
        for start in range(most + 1):
            assert epoch(start=start, **share) == whole[start:]
        with pytest.raises(UsageError, match=f"an epoch ends at batch {most}"):
            epoch(start=most + 1, **share)


def test_start_needs_the_seed(table):
    with pytest.raises(UsageError, match="Pass seed="):
        table.batches(shuffle=True, start=1)


def test_every_rank_has_as_many_batches_however_many_workers_it_has(table):
    runs = table._runs("train")
    for size, ranks, workers in product([2, 3, 5, 8, 16, 99], [1, 2, 3, 7, 24], [1, 2, 5]):
        count = batch_count(COUNT, size, ranks, False)
        for share in (share_of(runs, rank, ranks) for rank in range(ranks)):
            parts = [portion_of(share, size, count, n, workers) for n in range(workers)]
            assert sum(part.batches + part.halves_last for part in parts) == count
            assert sum(count_of(part.runs) for part in parts) == count_of(share)
            assert all(part.batches == -(-count_of(part.runs) // size) for part in parts)


def test_without_pytorch_the_error_says_how_to_get_it(table, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(UsageError, match=r"pip install '.\[torch\]'"):
        table.to_torch()


def test_a_reader_is_not_disturbed_by_other_partitions(convert, write):
    spec = {"features": {"id": {"type": "int64", "required": False}}}
    options = {"num_shards": 3, "statistics": False}
    folder = convert(write("id,x\n" + "".join(f"{n},a\n" for n in range(9))), spec, **options)
    later = convert(write("id,x\n9,a\n,a\n1,a\n", "later.csv"), spec, **options)
    dataset = recordmill.load(folder)
    pickled, running = pickle.dumps(dataset), recordmill.load(folder).batches(batch_size=1)
    next(running)
    add_partition(folder, later, "1", "2")
    for name in ("schema.pbtxt", "spec.yaml"):
        (folder / name).write_text("# rewritten\n" + (later / name).read_text())
    assert [int(batch["id"][0]) for batch in running] == [*range(1, 9)]
    for each in (dataset, pickle.loads(pickled)):
        assert next(each.batches(start=1, batch_size=4))["id"].tolist() == [4, 5, 6, 7]
        assert next(iter(each.to_tensorflow()))["id"].shape == [9]
        assert each.records()[8] == {"id": 8}
        assert each.prepare(pd.DataFrame({"id": [3]}))["id"].tolist() == [3]
    os.remove(dataset.files()[0])
    assert dataset.records()[8] == {"id": 8}
    with pytest.raises(DataError, match="00000-of-00003.tfrecord is missing"):
        dataset.records()[0]
