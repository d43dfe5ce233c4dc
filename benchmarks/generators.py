"""Each function writes one input file of `rows` rows from a seed, as the examples' own do."""

import tempfile
from pathlib import Path

import deflate
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import simplejpeg
from pyarrow import csv

from benchmarks.inputs import CORES
from benchmarks.peers import loop
from benchmarks.peers.files import write_records
from benchmarks.peers.layouts import HISTORY, HORIZON
from examples.criteo.generate import as_hashes
from examples.ctr.generate import write as write_clicks

ROAD_WINDOWS = 2000
PHOTO_HEIGHT, PHOTO_WIDTH = 375, 500


def write_flawed_clicks(path: Path, rows: int, seed: int) -> None:
    """The click log, with a word for the last id of one row in a thousand."""
    write_clicks(path, rows, seed)
    lines = path.read_bytes().splitlines(keepends=True)
    column = lines[0].split(b",").index(b"recover_time")
    for number in range(1, len(lines), 1000):
        cells = lines[number].split(b",")
        lines[number] = b",".join([*cells[:column], b"broken", *cells[column + 1 :]])
    path.write_bytes(b"".join(lines))


def write_gzip_clicks(path: Path, rows: int, seed: int) -> None:
    """One member at level 6, as the gzip command writes."""
    write_clicks(path, rows, seed)
    path.write_bytes(deflate.gzip_compress(path.read_bytes(), 6))


def write_click_records(path: Path, rows: int, seed: int) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        write_clicks(Path(folder, "clicks.csv"), rows, seed)
        write_records(path, loop.clicks(Path(folder, "clicks.csv")))


def write_roads(path: Path, rows: int, seed: int) -> None:
    """Series that give `rows` windows, and the few more that a missing point makes them drop."""
    chance = np.random.default_rng(seed)
    points = min(rows, ROAD_WINDOWS) + HISTORY + 2 * HORIZON - 1
    states = chance.integers(1, 5, (max(1, rows // ROAD_WINDOWS), points))
    states[:, points - HORIZON] = 0
    frame = pd.DataFrame(states, [f"road-{seed}-{number}" for number in range(len(states))])
    frame.add_prefix("t").to_csv(path, index_label="road")


def write_texts(path: Path, rows: int, seed: int) -> None:
    """Texts of 60 words on average, out of 30,000 that are as unequally common as real ones."""
    letters = np.random.default_rng(0).integers(ord("a"), ord("z") + 1, (30_000, 9), np.uint8)
    words = pa.array([bytes(word[: 3 + rank % 7]).decode() for rank, word in enumerate(letters)])
    chance = np.random.default_rng(seed)
    offsets = np.concatenate([[0], chance.integers(10, 111, rows).cumsum()])
    ranks = (len(words) ** chance.random(offsets[-1])).astype(np.int32) - 1
    texts = pc.binary_join(pa.LargeListArray.from_arrays(offsets, words.take(ranks)), " ")
    csv.write_csv(pa.table({"text": texts, "label": chance.integers(2, size=rows)}), path)


def write_photos(path: Path, rows: int, seed: int) -> None:
    """A class's folder of JPEGs, cut from a scene whose detail falls off as a photo's does."""
    chance, size = np.random.default_rng(seed), 2048
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size)) + 1 / size
    noise = np.fft.rfft2(chance.normal(size=(4, size, size)))
    light = np.fft.irfft2(noise[0] / frequency**1.2)
    colors = np.moveaxis(np.fft.irfft2(noise[1:] / frequency**1.6), 0, 2)
    scene = 128 + 45 * light[..., None] / light.std() + 20 * colors / colors.std()
    scene = scene.clip(0, 255).astype(np.uint8)
    path.mkdir()
    for number, (top, left) in enumerate(chance.integers(size - PHOTO_WIDTH, size=(rows, 2))):
        photo = scene[top : top + PHOTO_HEIGHT, left : left + PHOTO_WIDTH].copy()
        encoded = simplejpeg.encode_jpeg(photo, quality=90, colorsubsampling="420")
        (path / f"{number:06d}.jpg").write_bytes(encoded)


def write_distinct(path: Path, rows: int, seed: int) -> None:
    """Eight hex digits a line, no two alike in any file."""
    with path.open("wb") as file:
        for start in range(0, rows, 1_000_000):
            texts = as_hashes(np.arange(start, min(start + 1_000_000, rows)), salt=seed)
            cells = np.frombuffer(texts.buffers()[2], np.uint8).reshape(-1, 8)
            file.write(np.insert(cells, 8, ord("\n"), axis=1).data)


def write_ratings(path: Path, rows: int, seed: int, heaviest: float = 0) -> None:
    """In no order, and a hundred a user over all files. One more user has the share `heaviest`."""
    chance = np.random.default_rng(seed)
    users = 1 + chance.integers(max(rows * CORES // 100, 1), size=rows)
    columns = {
        "user": users * (chance.random(rows) >= heaviest),
        "movie": (30_000 ** chance.random(rows)).astype(np.int64),
        "rating": chance.integers(1, 6, rows),
        "time": chance.integers(10**9, 10**9 + 10**8, rows),
    }
    csv.write_csv(pa.table(columns), path)
