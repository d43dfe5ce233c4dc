"""Generate hourly readings of a few rooms, out of order, with lost rows and empty cells."""

import math
import random
from datetime import datetime, timedelta
from pathlib import Path

DATA = Path(__file__).parent / "data"
START, HOURS = datetime(2024, 3, 1), 6 * 24


def main() -> None:
    chance = random.Random(1)
    rows = []
    for room, usual in {"cellar": 12, "kitchen": 21, "office": 20, "attic": 17}.items():
        for hour in range(HOURS):
            warmth = 3 * math.sin((hour - 9) * math.pi / 12) + chance.gauss(0, 0.2)
            humidity = "" if chance.random() < 0.01 else f"{50 - 2 * warmth:.0f}"
            time = START + timedelta(hours=hour)
            if chance.random() > 0.02:
                rows.append(f"{room},{time:%Y-%m-%d %H:%M},{usual + warmth:.1f},{humidity}\n")
    chance.shuffle(rows)
    DATA.mkdir(exist_ok=True)
    (DATA / "readings.csv").write_text("room,time,temperature,humidity\n" + "".join(rows))


if __name__ == "__main__":
    main()
