"""Generate LibSVM rows of 13 numeric and 26 categorical fields, of which four decide the label."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

DATA = Path(__file__).parent / "data"
CHUNK_ROWS = 50_000
NUMERIC_FIELDS = 13
# How many ids each categorical field has. Each field's ids start where the last one's end.
FIELD_SIZES = [4, 6, 1000, *[4000] * 23]


def pairs(ids: np.ndarray, values: np.ndarray) -> pa.Array:
    texts = (pa.array(numbers).cast(pa.string()) for numbers in (ids, values))
    return pc.binary_join_element_wise(*texts, ":")


def lines(rows: int, chance: np.random.Generator) -> pa.Array:
    numbers = chance.random((NUMERIC_FIELDS, rows)).round(6)
    fields = [pairs(np.full(rows, index), values) for index, values in enumerate(numbers, 1)]
    score, first = 5 * (numbers[0] - numbers[1]) - 0.5, NUMERIC_FIELDS + 1
    for field, size in enumerate(FIELD_SIZES):
        ids = chance.integers(size, size=rows)
        if field < 2:
            score += np.linspace(-2.5, 2.5, size)[ids]
        fields.append(pairs(first + ids, np.ones(rows, np.int8)))
        first += size
    labels = pc.if_else(chance.logistic(size=rows) < score, "1", "0")
    return pc.binary_join_element_wise(labels, *fields, " ")


def write(path: Path, rows: int, seed: int) -> None:
    chance = np.random.default_rng(seed)
    with path.open("wb") as file:
        for start in range(0, rows, CHUNK_ROWS):
            chunk = lines(min(CHUNK_ROWS, rows - start), chance)
            text = pc.binary_join(pa.ListArray.from_arrays([0, len(chunk)], chunk), "\n")
            file.writelines([text[0].as_buffer(), b"\n"])


if __name__ == "__main__":
    DATA.mkdir(exist_ok=True)
    write(DATA / "clicks.libsvm", rows=1100, seed=1)
