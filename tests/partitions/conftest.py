import numpy as np
import pandas as pd
import pytest

from tests.deploy.conftest import bucket, emulator, key, no_real_accounts, use_bucket  # noqa: F401

FEATURES = {
    "n": {"type": "int64"},
    "city": {"type": "bytes"},
    "price": {"type": "float", "required": False},
    "tags": {"type": "int64", "separator": "|"},
}
SPEC = {"features": FEATURES, "splits": {"train": 0.7, "valid": 0.3}}


def day_table(day, rows=60):
    """Day 1 has no gaps, and lists of one length."""
    chance = np.random.default_rng(day)
    return pd.DataFrame(
        {
            "n": 1000 * day + np.arange(rows),
            "city": chance.choice(["Oslo", "Köln", f"town {day}"], rows),
            "price": pd.Series(chance.integers(-9, 99, rows) / 4).mask(
                chance.random(rows) < (day > 1) / 5
            ),
            "tags": ["|".join("7" * size) for size in chance.integers(1, day + 1, rows)],
        }
    )


@pytest.fixture
def day(write):
    return lambda number, rows=60: write(
        day_table(number, rows).to_csv(index=False), f"in/{number}.csv"
    )


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
