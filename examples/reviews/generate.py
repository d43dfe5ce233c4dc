"""Generate short film reviews, whose adjectives mostly agree with the label: 0 bad, 1 good."""

import csv
import random
from pathlib import Path

DATA = Path(__file__).parent / "data"
REVIEWS = 1200
PARTS = "acting plot music ending script camera dialogue cast pace villain opening humour"
ADJECTIVES = [
    "dull clumsy tired flat noisy hollow confusing cheap slow forgettable",
    "superb warm clever moving fresh gripping graceful funny sharp memorable",
]
PHRASES = [
    "the {part} is {adjective}",
    "I found the {part} rather {adjective}",
    "such {adjective} {part}",
    "the {part} felt {adjective} from start to finish",
]


def review(chance: random.Random, label: int) -> str:
    phrases = []
    for _ in range(chance.randint(1, 4)):
        mood = label if chance.random() < 0.9 else 1 - label
        part, adjective = chance.choice(PARTS.split()), chance.choice(ADJECTIVES[mood].split())
        phrases.append(chance.choice(PHRASES).format(part=part, adjective=adjective))
    return chance.choice([" , ", " and "]).join(phrases) + " ."


def main() -> None:
    chance = random.Random(1)
    labels = [chance.randrange(2) for _ in range(REVIEWS)]
    DATA.mkdir(exist_ok=True)
    with open(DATA / "reviews.csv", "w", newline="") as file:
        rows = [("text", "label"), *((review(chance, label), label) for label in labels)]
        csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    main()
