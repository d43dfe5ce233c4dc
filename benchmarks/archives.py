"""Input in archives, against the same files in a folder."""

import gzip
import tarfile
import tempfile
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.figures import Benchmark, Figure, memory, memory_ratio, slower
from benchmarks.inputs import CORES, Input
from benchmarks.runs import CLICKS, CTR, PHOTOS, ours

# The ending of each kind, and for a zip its method.
KINDS = {
    "zip": (".zip", zipfile.ZIP_DEFLATED),
    "stored-zip": (".zip", zipfile.ZIP_STORED),
    "tar": (".tar", 0),
    "tar.gz": (".tar.gz", 0),
}


def write_packed(source: Input, kind: str, path: Path, rows: int, _: int) -> None:
    """The files that `source` has for so many rows, packed as the zip and tar commands pack."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        for number in range(CORES):
            own = Path(folder, f"part{number}{source.ending}")
            source.write(own, max(rows // CORES, 1), number)
        if kind.endswith("zip"):
            with zipfile.ZipFile(path, "w", KINDS[kind][1]) as archive:
                for each in sorted(Path(folder).rglob("*")):
                    archive.write(each, each.relative_to(folder))
        else:
            with (
                gzip.open(path, "wb", 6) if kind == "tar.gz" else path.open("wb") as file,
                tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as tar,
            ):
                tar.add(folder, ".")


def packed(source: Input, kind: str, share: int = 1) -> Input:
    """With one part in `share` of the rows."""
    return replace(
        source,
        name=f"{source.name}-{kind}" + f"-1of{share}" * (share > 1),
        about=f"{source.about}, in a {kind.replace('-', ' ')}",
        rows=source.rows // share,
        write=partial(write_packed, source, kind),
        ending=KINDS[kind][0],
        files=1,
    )


def against_folder(
    source: Input, spec: str | None, kind: str, at_most: float | None
) -> list[Figure]:
    run, tenth = (ours(packed(source, kind, share), spec) for share in (1, 10))
    growth = Figure("memory against a tenth", [run, tenth], memory_ratio, at_most=1.25)
    return [slower(run, ours(source, spec), "a folder", at_most), memory(run), growth]


def archives() -> dict[str, Benchmark]:
    figures = {
        ("zip", "images in a zip"): against_folder(PHOTOS, None, "zip", 1.2),
        ("stored-zip", "images in a zip -0"): against_folder(PHOTOS, None, "stored-zip", 1.2),
        ("tar", "images in a tar"): against_folder(PHOTOS, None, "tar", 1.2),
        ("tar-gz", "images in a tar.gz"): against_folder(PHOTOS, None, "tar.gz", None),
        ("clicks", "the click log in a zip"): against_folder(CLICKS, CTR, "zip", None),
    }
    return {f"archive-{name}": Benchmark(title, some) for (name, title), some in figures.items()}
