"""Generate rows shaped like Criteo's, in which clicks depend on I1, C6 and C9."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

DATA = Path(__file__).parent / "data"
CHUNK_ROWS = 100_000
# How many values each category has, from a handful to ten million.
SIZES = [
    *(1500, 600, 10**7, 2 * 10**6, 300, 24, 12_000, 600, 3, 90_000, 5000, 8 * 10**6, 3000),
    *(27, 15_000, 5 * 10**6, 10, 5000, 2000, 4, 7 * 10**6, 18, 15, 300_000, 100, 150_000),
]
HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)


def as_hashes(ranks: np.ndarray, salt: int) -> pa.Array:
    """Eight hex digits, which differ wherever the ranks do."""
    words = ((ranks + salt * 10**8) * 2_654_435_761) % 2**32
    digits = HEX_DIGITS[words[:, None] >> np.arange(28, -1, -4) & 15]
    return pa.array(digits.view("S8").ravel()).cast(pa.string())


def impressions(rows: int, chance: np.random.Generator) -> list[pa.Array]:
    def with_gaps(cells: pa.Array, share: float) -> pa.Array:
        return pc.if_else(chance.random(rows) < share, "", cells)

    counts = [chance.lognormal(n % 5 + 1, 1.2, rows).astype(np.int64) for n in range(13)]
    counts[1] -= 3 * (chance.random(rows) < 0.2)
    # The chance of a value falls as one over its rank.
    ranks = [((size + 1) ** chance.random(rows)).astype(np.int64) for size in SIZES]
    score = np.log1p(counts[0]) + 3 * (ranks[8] == 1) - 3 * (ranks[5] % 2) - 1.6
    clicked = chance.logistic(size=rows) < score
    return [
        pa.array(clicked.astype(np.int8)).cast(pa.string()),
        *(with_gaps(pa.array(own).cast(pa.string()), n % 4 / 10) for n, own in enumerate(counts)),
        *(
            with_gaps(as_hashes(own, n), 0.3 * (n % 5 == 3 and n != 8))
            for n, own in enumerate(ranks)
        ),
    ]


def write(path: Path, rows: int, seed: int) -> None:
    chance = np.random.default_rng(seed)
    with path.open("wb") as file:
        for start in range(0, rows, CHUNK_ROWS):
            cells = impressions(min(CHUNK_ROWS, rows - start), chance)
            lines = pc.binary_join_element_wise(*cells, "\t")
            text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
            file.writelines([text[0].as_buffer(), b"\n"])


if __name__ == "__main__":
    DATA.mkdir(exist_ok=True)
    for day in (0, 1):
        write(DATA / f"day_{day}.tsv", rows=600, seed=day)
