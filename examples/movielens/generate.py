"""Generate tables shaped like MovieLens's, in which ratings depend on the user and the movie."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

DATA = Path(__file__).parent / "data"
GENRES = ["Action", "Children's", "Comedy", "Drama", "Film-Noir", "Horror", "Romance", "Sci-Fi"]
AGES = [1, 18, 25, 35, 45, 50, 56]
YEAR_2000 = 946_684_800


def write_table(path: Path, *columns: Iterable[object]) -> None:
    rows = zip(*columns, strict=True)
    path.write_text("".join("::".join(map(str, row)) + "\n" for row in rows))


def write(folder: Path, users: int, movies: int, ratings: int) -> None:
    chance = np.random.default_rng(0)
    write_table(
        folder / "users.dat",
        range(1, users + 1),
        chance.choice(["F", "M"], users),
        chance.choice(AGES, users),
        chance.integers(21, size=users),
        [f"{code:05}" for code in chance.integers(100_000, size=users)],
    )
    years = chance.integers(1930, 2001, movies)
    write_table(
        folder / "movies.dat",
        range(1, movies + 1),
        [f"Film {number}, Part: Two ({year})" for number, year in enumerate(years, 1)],
        ["|".join(chance.choice(GENRES, chance.integers(1, 4), replace=False)) for _ in years],
    )
    user, movie = np.divmod(np.sort(chance.choice(users * movies, ratings, replace=False)), movies)
    taste = chance.normal(size=users)[user] + chance.normal(size=movies)[movie]
    stars = np.clip(np.round(3.5 + taste + chance.normal(0, 0.5, ratings)), 1, 5).astype(int)
    times = YEAR_2000 + chance.integers(10**8, size=ratings)
    write_table(folder / "ratings.dat", user + 1, movie + 1, stars, times)


if __name__ == "__main__":
    DATA.mkdir(exist_ok=True)
    write(DATA, users=60, movies=80, ratings=2000)
