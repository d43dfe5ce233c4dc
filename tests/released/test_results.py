"""Today's code against what the released commit wrote. Never record `results.json` anew."""

import json
import os
from pathlib import Path

import pytest

from tests.commands import verify
from tests.conftest import ROOT
from tests.oracle import manifest_of
from tests.released import jobs

RESULTS = json.loads(Path(__file__).with_name("results.json").read_text())
# The first is never up to date, and the second names a saved graph, whose bytes vary.
NO_LASTING_FINGERPRINT = {"own_step", "reuse"}
pytestmark = pytest.mark.skipif(not os.path.isdir(jobs.HERE), reason="needs Linux's /proc")


@pytest.mark.parametrize("name", jobs.JOBS)
def test_a_job_gives_the_released_dataset_and_finds_that_up_to_date(name, tmp_path, monkeypatch):
    jobs.copy_examples(ROOT / "examples", tmp_path)
    monkeypatch.chdir(tmp_path)
    output, released = jobs.run(name), RESULTS[name]["manifest"]
    assert jobs.digests(output) == RESULTS[name]["digests"]
    counts = released.keys() - {"fingerprint", "versions", "inputs", "files"}
    assert {key: manifest_of(output)[key] for key in counts} == {
        key: released[key] for key in counts
    }
    if name not in NO_LASTING_FINGERPRINT:
        (output / "manifest.json").write_text(json.dumps(released))
        jobs.run(name)
        assert manifest_of(output) == released, "the dataset was written again"
        verify(output)
