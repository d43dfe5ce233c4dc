"""Draw the example's faces: python examples/faces/generate.py [FOLDER] [TRAIN] [TEST].

The label is the expression: 0 frowning, 1 neutral, 2 smiling.
"""

import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw

SIDE, ZOOM = 32, 4


def draw_face(label: int, chance: random.Random) -> Image.Image:
    def color(low: int, high: int) -> tuple[int, ...]:
        return tuple(chance.randint(low, high) for _ in range(3))

    image = Image.new("RGB", (SIDE * ZOOM, SIDE * ZOOM), color(40, 130))
    pen, ink = ImageDraw.Draw(image), color(0, 50)
    x, y = (SIDE * ZOOM // 2 + chance.randint(-5, 5) for _ in range(2))
    pen.circle((x, y), chance.randint(52, 60), color(180, 255))
    for side in (-1, 1):
        pen.circle((x + side * 20, y - 18), chance.randint(6, 8), ink)
    bend, width = (label - 1) * chance.randint(18, 24), chance.randint(26, 32)
    mouth = [(x + width * n / 8, y + 22 + bend * (0.5 - (n / 8) ** 2)) for n in range(-8, 9)]
    pen.line(mouth, ink, width=9, joint="curve")
    return image.reduce(ZOOM)


def generate(folder: Path, train: int = 330, test: int = 60) -> None:
    chance = random.Random(0)
    for split, count in {"train": train, "test": test}.items():
        (folder / split).mkdir(parents=True, exist_ok=True)
        lines = []
        for number in range(count):
            name, label = f"{split}_{number:04d}.jpg", number % 3
            draw_face(label, chance).save(folder / split / name, quality=80, optimize=True)
            lines.append(f"{name} {label}\n")
        (folder / f"{split}_labels.txt").write_text("".join(lines))


if __name__ == "__main__":
    target = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "data"
    generate(target, *map(int, sys.argv[2:]))
