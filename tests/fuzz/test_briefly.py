import pytest

from tests.fuzz.targets import TARGETS, check


@pytest.mark.parametrize("name", TARGETS)
def test_a_short_seeded_run(name, tmp_path):
    parsed = [check(name, seed, tmp_path) for seed in range(200)]
    assert 20 < sum(parsed) < 200, "both refusals and rows must be reached"
