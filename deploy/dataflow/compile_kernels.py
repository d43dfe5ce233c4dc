"""Fill the kernels' cache by converting generated data: `compile_kernels.py EXAMPLES`."""

import sys
import tempfile
from itertools import count
from pathlib import Path
from typing import Any

from PIL import Image

import recordmill
from recordmill.core import source

# Small enough that the examples' files are cut into ranges, as large ones are.
source.UNIT_BYTES = 50_000
WIDE, PACK = range(300), {"feature": "ids", "length": 4, "whole": True}
# What no example has: a file's name, its text, and its spec.
ODD_FILES: list[tuple[str, str, dict[str, Any]]] = [
    ("weighted.libsvm", "1:0.5 1:1\n0:2 2:1\n", {}),
    (
        "wide.csv",
        f"{','.join(f'c{n}' for n in WIDE)}\n{','.join('0.123456789' for _ in WIDE)}\n",
        {},
    ),
    ("bad.csv", "n\n1\n" + "x\n" * 300, {"features": {"n": {"type": "int64"}}, "max_rejects": 300}),
    ("ids.jsonl", '{"ids": [1, 2]}\n{"ids": [3]}\n', {"steps": [{"pack": PACK}], "shuffle": True}),
    ("escaped.csv", 'a,b\n"x\\"y",1\n', {"source": {"escape": "\\"}}),
    (
        "printed.csv",
        "words,time\n\"['a', 'b']\",1700000000.5\n",
        {
            "features": {
                "words": {"type": "bytes", "repeated": True},
                "time": {"type": "timestamp", "unit": "ms"},
            }
        },
    ),
]


def main(examples: Path, scratch: str) -> None:
    numbers = count()

    def convert(spec: Any = None, inputs: Any = None, **options: Any) -> str:
        output = f"{scratch}/{next(numbers)}"
        recordmill.convert(inputs, output, spec=spec, workers=1, **options)
        return output

    for name in ("deepfm", "faces", "records", "sensors", "tables", "traffic"):
        convert(examples / name / "spec.yaml")
    for name in ("criteo", "movielens", "next_item"):
        convert(examples / name / "spec.yaml")
    convert(examples / "deepfm" / "spec.yaml", where="label > 0")  # reads float64
    convert(inputs=f"{convert(examples / 'reviews' / 'spec.yaml')}/train")
    convert(inputs=f"{convert(examples / 'ctr' / 'spec.yaml')}/train")
    clicks, splits = examples / "ctr" / "data", {"train": 0.5, "valid": 0.5}
    convert(inputs=clicks, splits=splits, shuffle=True)
    convert(inputs=clicks, splits=splits, split_key="ucity_id")
    photo = Path(scratch, "photo.jpg")  # the examples' are small, and checked another way
    Image.effect_noise((256, 256), 64).save(photo)
    convert(inputs=photo)
    convert(inputs=examples / "tables" / "data" / "orders.json")
    for name, text, spec in ODD_FILES:
        (path := Path(scratch, name)).write_text(text)
        output = convert(spec, path)
    recordmill.load(output).records("train")[0]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]).resolve(), folder)
