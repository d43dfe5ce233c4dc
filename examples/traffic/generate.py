"""Generate hourly road states. Each road has its own rush hours, which come back every day."""

import math
import random
from pathlib import Path

DATA = Path(__file__).parent / "data"
ROADS, HOURS = 80, 10 * 24


def states(chance: random.Random) -> list[int]:
    rush, load = chance.randrange(12), chance.uniform(2.0, 3.0)
    road = []
    for hour in range(HOURS - chance.choice([0, 0, 0, 24, 50])):
        level = load + 1.4 * math.cos((hour - rush) * math.pi / 6) + chance.gauss(0, 0.25)
        road.append(0 if chance.random() < 0.004 else min(max(round(level), 1), 4))
    return road


def main() -> None:
    chance = random.Random(1)
    rows = [["road", *(f"hour_{hour}" for hour in range(HOURS))]]
    rows += [[f"road-{number:03d}", *map(str, states(chance))] for number in range(ROADS)]
    DATA.mkdir(exist_ok=True)
    (DATA / "roads.csv").write_text("".join(",".join(row) + "\n" for row in rows))


if __name__ == "__main__":
    main()
