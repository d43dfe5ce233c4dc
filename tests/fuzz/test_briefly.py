import pytest

from tests.fuzz.targets import TARGETS, check

# Each of these takes some 30 milliseconds a file.
SLOW = {"dataset", "detection", "expressions", "libsvm-side-files", "parquet", "partitions", "text"}


@pytest.mark.parametrize("name", TARGETS)
def test_a_short_seeded_run(name, tmp_path):
    count = 40 if name in SLOW else 200
    parsed = [check(name, seed, tmp_path) for seed in range(count)]
    assert count // 10 < sum(parsed) < count, "both refusals and rows must be reached"
