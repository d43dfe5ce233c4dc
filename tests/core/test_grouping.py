import numpy as np
import pyarrow as pa
import pytest

from recordmill.core.grouping import sortable, stable_order


@pytest.mark.parametrize("seed", range(20))
def test_the_order_is_that_of_lexsort(seed):
    chance = np.random.default_rng(seed)
    size = chance.choice([1, 2, 64, 65, 1000])
    floats = [-np.inf, -2.5, -1e-300, -0.0, 0.0, 1e-300, 1.0, 2.5, np.inf]
    choices = [chance.integers(-(2**bits), 2**bits - 1, 5) for bits in (0, 1, 20, 53, 54, 62, 63)]
    keys = [chance.choice([*choices, floats][at], size) for at in chance.integers(8, size=4)]
    found = stable_order([sortable(pa.array(key)) for key in keys])
    assert found.tolist() == np.lexsort(keys[::-1]).tolist()
