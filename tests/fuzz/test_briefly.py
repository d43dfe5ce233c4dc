import pytest

from tests.fuzz.targets import TARGETS, check

# Each of these takes some 30 milliseconds a file.
SLOW = {"dataset", "detection", "expressions", "libsvm-side-files", "parquet", "partitions", "text"}


@pytest.mark.parametrize("name", TARGETS)
def test_a_short_seeded_run(name, tmp_path):
    count = 40 if name in SLOW else 200
    parsed = [check(name, seed, tmp_path) for seed in range(count)]
    assert count // 10 < sum(parsed) < count, "both refusals and rows must be reached"


@pytest.mark.parametrize("seed", [10229, 11077])
def test_half_a_surrogate_pair_in_a_manifest_is_refused(seed, tmp_path):
    assert not check("dataset", seed, tmp_path)
    assert "ud800" in (tmp_path / "input/manifest.json").read_text()
