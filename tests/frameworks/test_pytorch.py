import json
import os
import pickle
import subprocess
import sys
from itertools import product
from pathlib import Path

import pytest

import recordmill
from recordmill import UsageError
from tests.frameworks.conftest import COUNT, row

pytestmark = [pytest.mark.external, pytest.mark.filterwarnings("ignore:This DataLoader will")]
ALL = list(range(COUNT))


def loader_of(source, batch_size=None, **options):
    from torch.utils.data import DataLoader

    return DataLoader(source, batch_size, **options)


def ids_in(batches):
    return [batch["id"].tolist() for batch in batches]


def test_batches_are_tensors_of_what_was_converted(dataset):
    import torch

    found = []
    for batch in loader_of(dataset.to_torch("train", 64), num_workers=2):
        assert batch["id"].dtype == batch["tags"].values.dtype == torch.int64
        tags = batch["tags"].values.split(batch["tags"].offsets.diff().tolist())
        found += zip(batch["id"].tolist(), (t.tolist() for t in tags), batch["name"], strict=True)
    assert sorted(found) == [(n, row(n)["tags"], row(n)["name"].encode()) for n in ALL]


@pytest.mark.parametrize("drop_remainder", [False, True])
@pytest.mark.parametrize("workers", [0, 3])
def test_ranks_have_equally_many_batches(dataset, workers, drop_remainder):
    for size, world_size in product([50, 167, 2000], [2, 3]):
        options = {"shuffle": size != 167, "drop_remainder": drop_remainder, "features": ["id"]}
        sources = [
            dataset.to_torch("train", size, rank=rank, world_size=world_size, **options)
            for rank in range(world_size)
        ]
        ranks = [ids_in(loader_of(source, num_workers=workers)) for source in sources]
        assert {*map(len, ranks)} == {*map(len, sources)} == {len(ranks[0])}
        batches = sum(ranks, [])
        ids = sum(batches, [])
        assert all(size >= len(each) >= (size if drop_remainder else 1) for each in batches)
        assert len(set(ids)) == len(ids) > COUNT - (size * world_size if drop_remainder else 1)


@pytest.mark.parametrize(
    "options",
    [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}],
    ids=["no workers", "workers", "persistent workers"],
)
def test_epochs_differ_and_a_seed_repeats_them(dataset, options):
    source = dataset.to_torch("train", 100, features=["id"], shuffle=True, seed=1)
    copy = loader_of(pickle.loads(pickle.dumps(source)), **options)
    loader = loader_of(source, **options)
    first, second = ids_in(loader), ids_in(loader)
    assert first != second and sorted(sum(first, [])) == sorted(sum(second, [])) == ALL
    assert [ids_in(copy), ids_in(copy)] == [first, second]
    source.set_epoch(1)
    assert ids_in(loader) == second


def test_several_datasets_of_which_one_is_compressed(dataset, tmp_path):
    packed = recordmill.convert(dataset.path, tmp_path / "gz", compression="gzip", statistics=False)
    source = recordmill.load([dataset.path, packed.path]).to_torch(shuffle=True)
    assert sorted(sum(ids_in(loader_of(source, num_workers=3)), [])) == sorted(ALL * 2)


def test_what_cannot_be_divided_is_refused(dataset, monkeypatch):
    with pytest.raises(UsageError, match="leave out 1 record with drop_remainder=True"):
        dataset.to_torch("train", 1, rank=0, world_size=2)
    assert len(dataset.to_torch("train", 1, rank=1, world_size=2, drop_remainder=True)) == 500
    with pytest.raises(UsageError, match="both rank and world_size"):
        dataset.to_torch(rank=1)
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(UsageError, match="each rank would read every record"):
        iter(dataset.to_torch())


def test_two_ranks_train_together(dataset, tmp_path):
    script = Path(__file__).with_name("training.py")
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    ranks = [
        subprocess.Popen(
            [sys.executable, script, dataset.path, tmp_path, str(rank), method], env=environment
        )
        for rank, method in enumerate(["fork", "spawn"])
    ]
    try:
        assert [each.wait(150) for each in ranks] == [0, 0]
    finally:
        for each in ranks:
            each.kill()
    one, two = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2))
    assert one[0] != one[1] and two[0] != two[1]
    for ours, theirs in zip(one, two, strict=True):
        assert len(ours) == len(theirs) == 11 and sorted(sum(ours + theirs, [])) == ALL


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_records_are_a_map_style_dataset(dataset, start_method):
    source = dataset.records(features=["id", "name"])
    assert source[0]["id"] == 0  # before the fork
    options = {"num_workers": 2, "multiprocessing_context": start_method}
    batches = list(loader_of(source, 64, shuffle=True, **options))
    ids = sum(ids_in(batches), [])
    assert ids != sorted(ids) == ALL
    assert [name for batch in batches for name in batch["name"]] == [b"n%d" % n for n in ids]


def test_batches_in_an_iterable_dataset_of_ones_own(dataset):
    from torch.utils.data import IterableDataset, get_worker_info

    class Own(IterableDataset):
        def __iter__(self):
            info = get_worker_info()
            return dataset.batches("train", 64, rank=info.id, world_size=info.num_workers)

    assert sorted(sum(ids_in(loader_of(Own(), num_workers=2)), [])) == ALL
