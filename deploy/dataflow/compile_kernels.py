"""Fill numba's cache by converting the examples' generated data: `compile_kernels.py EXAMPLES`."""

import sys
import tempfile
from itertools import count
from pathlib import Path
from typing import Any

from PIL import Image

from recordmill.pipelines import jobs
from recordmill.pipelines.listener import Listener
from recordmill.pipelines.runner import Runner
from recordmill.pipelines.spec_loading import build_spec

# Small enough that the examples' files are cut into ranges, as large ones are.
UNIT_BYTES = 50_000


def main(examples: Path, scratch: str) -> None:
    numbers = count()

    def convert(spec: Path | None = None, inputs: Any = None, **options: Any) -> str:
        output = f"{scratch}/{next(numbers)}"
        runner = Runner.of([], 1, True, Listener())
        jobs.convert(build_spec(spec, inputs, options), output, runner, UNIT_BYTES)
        return output

    for name in ("deepfm", "faces", "records", "sensors", "tables", "traffic"):
        convert(examples / name / "spec.yaml")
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
