import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import recordmill
from tests.conftest import ROOT
from tests.frameworks.conftest import COUNT

pytestmark = pytest.mark.external


def test_a_shuffled_epoch_gives_what_another_reader_finds(dataset):
    import grain
    from tfrecord.reader import tfrecord_loader

    def plain(record):
        return record["id"].item(), record["name"], record["tags"].tolist()

    expected = [plain(each) for path in dataset.files() for each in tfrecord_loader(path, None)]
    shuffled = grain.MapDataset.source(dataset.records()).shuffle(seed=1)
    found = list(map(plain, shuffled.to_iter_dataset(grain.ReadOptions(num_threads=8))))
    assert found != sorted(found) == expected and len(found) == COUNT


@pytest.mark.parametrize("workers", [0, 2])
def test_a_loader_resumes_from_its_checkpoint(dataset, workers):
    import grain
    from absl import flags

    flags.FLAGS.mark_as_parsed()  # Grain's workers read its flags

    def batches():
        source = recordmill.load(dataset.path).records(features=["id"])
        sampler = grain.samplers.IndexSampler(len(source), shuffle=True, num_epochs=1, seed=1)
        options = {"operations": [grain.transforms.Batch(64)], "worker_count": workers}
        return iter(grain.DataLoader(data_source=source, sampler=sampler, **options))

    first, second = batches(), batches()
    ids = [n for _ in range(3) for n in next(first)["id"]]
    second.set_state(first.get_state())
    assert sorted(ids + [n for batch in second for n in batch["id"]]) == list(range(COUNT))


def test_the_code_in_the_docs_runs(tmp_path):
    """The blocks marked `py` are those that the other test of the docs cannot run."""
    page = (ROOT / "docs/reading.md").read_text()
    setup, loading = (
        re.findall(rf"```{kind}\n(.*?)```", page, re.S)[0] for kind in ("sh", "python")
    )
    recipes = re.findall(r"```py\n(.*?)```", page, re.S)
    assert len(recipes) == 2
    shutil.copytree(ROOT / "examples/records", tmp_path / "examples/records")
    program, *words = setup.split()
    subprocess.run([Path(sys.executable).with_name(program), *words], cwd=tmp_path, check=True)
    subprocess.run([sys.executable, "-c", loading + "".join(recipes)], cwd=tmp_path, check=True)
