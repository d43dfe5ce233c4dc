"""Fill numba's cache by converting the examples' generated data: `compile_kernels.py EXAMPLES`."""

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


def main(examples: Path, scratch: str) -> None:
    numbers = count()

    def convert(spec: Path | None = None, inputs: Any = None, **options: Any) -> str:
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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]).resolve(), folder)
