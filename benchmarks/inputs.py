"""The benchmarks' inputs: folders of one file a core, generated once for each size."""

import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Input:
    """`write(path, rows, seed)` makes one file. The input is those files, `copies` times over."""

    name: str
    about: str
    rows: int
    write: Callable[[Path, int, int], None]
    ending: str
    copies: int = 1
    is_fixed: bool = False  # one file of `rows` rows, whatever the scale
    files: int = CORES
    least_scale: float = 0  # of a warm-up, which must leave no split empty
    rows_from: "Input | None" = None  # another input, whose rows these are in another form

    def shape(self, scale: float) -> tuple[int, int]:
        """How many files are generated, and the rows in each."""
        if self.is_fixed:
            return 1, self.rows
        return self.files, max(1, int(self.rows * scale / self.files))

    def folder(self, home: Path, scale: float) -> Path:
        files, rows = self.shape(scale)
        folder = home / f"{self.name}-{self.copies}x{files}x{rows}"
        if folder.exists():
            return folder
        print(f"generating {folder}", file=sys.stderr)
        home.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="unfinished-", dir=home) as own:
            unfinished = Path(own, folder.name)
            unfinished.mkdir()
            for number in range(files):
                path = unfinished / f"part{number}{self.ending}"
                self.write(path, rows, number)
                for copy in range(1, self.copies):
                    path.with_stem(f"{path.stem}-{copy}").hardlink_to(path)
            if not folder.exists():  # Another process may have made the same input meanwhile.
                unfinished.rename(folder)
        return folder


def read_through(folder: Path) -> int:
    """Bring a folder into the page cache, and give its size."""
    size, buffer = 0, bytearray(1 << 20)
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb", buffering=0) as file:
            while count := file.readinto(buffer):
                size += count
    return size
