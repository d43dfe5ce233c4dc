"""Generate ratings shaped like MovieLens's, by users who mostly go on to a movie's sequel."""

from pathlib import Path

import numpy as np

DATA = Path(__file__).parent / "data"
GENRES = ["Action", "Comedy", "Drama", "Horror", "Romance"]
YEAR_2000 = 946_684_800


def write(folder: Path, users: int, movies: int) -> None:
    chance = np.random.default_rng(0)
    genres = enumerate(chance.choice(GENRES, movies), 1)
    (folder / "movies.dat").write_text("".join(f"{n}::Film, Part {n}::{g}\n" for n, g in genres))
    user = np.repeat(np.arange(users), chance.integers(2, 14, users))
    is_sequel = chance.random(len(user)) < 0.8
    movie = np.where(is_sequel, 1, chance.integers(movies, size=len(user))).cumsum() % movies
    times = YEAR_2000 + chance.integers(1, 10**5, len(user)).cumsum()
    rows = np.stack([user + 1, movie + 1, chance.integers(1, 6, len(user)), times], axis=1)
    np.savetxt(folder / "ratings.dat", chance.permutation(rows), "%d", "::")


if __name__ == "__main__":
    DATA.mkdir(exist_ok=True)
    write(DATA, users=250, movies=30)
