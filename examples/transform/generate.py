"""Generate two days of rides. The second has a company that the first lacks."""

from pathlib import Path

import numpy as np
import pandas as pd

DATA = Path(__file__).parent / "data"
COMPANIES = ["Amber Cabs", "Blue Line", "City Ride", "Dart"]


def rides(rows: int, companies: list[str], seed: int) -> pd.DataFrame:
    chance = np.random.default_rng(seed)
    miles = chance.lognormal(1, 0.7, rows).round(1)
    by_card = chance.random(rows) < 0.6
    columns = {
        "miles": miles,
        "fare": (3 + 2.2 * miles + chance.exponential(1.5, rows)).round(2),
        "company": pd.Series(chance.choice(companies, rows)).mask(chance.random(rows) < 0.1),
        "payment": np.where(by_card, "card", "cash"),
        "route": [f"{start}-{end}" for start, end in chance.integers(1, 40, (rows, 2))],
        "tipped": (chance.random(rows) < np.where(by_card, 0.85, 0.1)).astype(int),
    }
    return pd.DataFrame(columns)


if __name__ == "__main__":
    DATA.mkdir(exist_ok=True)
    rides(1000, COMPANIES, seed=1).to_csv(DATA / "monday.csv", index=False)
    rides(300, [*COMPANIES, "Eco Taxi"], seed=2).to_csv(DATA / "tuesday.csv", index=False)
