"""Generate search results as LibSVM rows with a qid, whose first two features decide the grade."""

from pathlib import Path

import numpy as np

DATA = Path(__file__).parent / "data"
QUERIES, FEATURES = 40, 8


def write(path: Path, seed: int) -> None:
    chance = np.random.default_rng(seed)
    with path.open("w") as file:
        for query in range(1, QUERIES + 1):
            for values in chance.random((chance.integers(3, 10), FEATURES)).round(3):
                grade = round(3 * values[0] + values[1])
                # LibSVM leaves zeros out, and here every small value counts as one.
                pairs = (f"{index}:{value}" for index, value in enumerate(values, 1) if value > 0.2)
                print(grade, f"qid:{query}", *pairs, file=file)


if __name__ == "__main__":
    DATA.mkdir(exist_ok=True)
    write(DATA / "results.libsvm", seed=1)
