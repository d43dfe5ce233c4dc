import random
from decimal import Decimal

import numpy as np
import pyarrow as pa

from recordmill.core.cells import Cells
from recordmill.sources.csv.profile import count_cells
from recordmill.sources.inference.cell_kinds import Kind


def test_the_kinds_of_plain_numbers_are_those_that_decimal_gives():
    rng = random.Random(0)
    for _ in range(2000):
        whole = rng.choice([0, 2**24, 2**24 + 1, rng.randrange(10 ** rng.randint(1, 18))])
        places = "0" * rng.randint(0, 20) + rng.choice(["", "5"])
        text = rng.choice(["", "-"]) + str(whole) + rng.choice(["", f".{places}"])
        is_whole = Decimal(text) == int(Decimal(text))
        kind = Kind.INT if "." not in text else Kind.WHOLE if is_whole else Kind.DECIMAL
        cells = Cells.of(pa.array([text]))
        found = count_cells([cells], (-1, ord("."), -1))[0]
        expected = [kind, Kind.BIG] if is_whole and whole > 2**24 else [kind]
        assert np.flatnonzero(found).tolist() == expected, text
