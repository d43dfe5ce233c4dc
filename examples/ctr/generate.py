"""Generate a click log in which clicks depend on the device, the channel and the first tag."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

DATA = Path(__file__).parent / "data"
CHUNK_ROWS = 50_000
# How many different ids a column has. Each column's ids start where the last one's end.
ID_COLUMNS = {
    "ucity_id": 40, "ccity_name": 40, "device_type": 3, "manufacturer": 12, "channel": 6,
    "top": 10, "time": 24, "stat_date": 7, "hospital_id": 200, "method": 8, "min": 20, "max": 20,
    "treatment_time": 10, "maintain_time": 10, "recover_time": 10,
}  # fmt: skip
# How many different ids a list column has, and its longest list.
LIST_COLUMNS = {"app_list": (5000, 48), "clevel2_id": (60, 6), "level3_ids": (300, 9)}
LIST_COLUMNS |= {f"tag{number}": (8 * number, 3) for number in range(1, 8)}
FIRST_ID = 100_000


def as_text(values: np.ndarray) -> pa.Array:
    return pa.array(values).cast(pa.string())


def list_cells(ids: np.ndarray, lengths: np.ndarray) -> pa.Array:
    """Lists joined by commas, and quoted where they hold one."""
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    cells = pc.binary_join(pa.ListArray.from_arrays(offsets, as_text(ids)), ",")
    return pc.if_else(lengths > 1, pc.binary_join_element_wise('"', cells, '"', ""), cells)


def impressions(rows: int, chance: np.random.Generator) -> dict[str, pa.Array]:
    columns = {"request_id": as_text(chance.integers(10**8, 10**9, rows))}
    score, first = np.full(rows, -0.6), FIRST_ID
    for name, size in ID_COLUMNS.items():
        ids = chance.integers(size, size=rows)
        if name in ("device_type", "channel"):
            score += np.linspace(-2, 2, size)[ids]
        columns[name], first = as_text(first + ids), first + size
    for name, (size, longest) in LIST_COLUMNS.items():
        lengths = chance.integers(longest + 1, size=rows)
        ids = chance.integers(size, size=lengths.sum())
        if name == "tag1":
            owners = np.repeat(np.arange(rows), lengths)
            score += np.bincount(owners, np.linspace(-2, 2, size)[ids], rows)
        # App ids are shorter than the others.
        start = 10_000 if name == "app_list" else first
        columns[name], first = list_cells(start + ids, lengths), first + size
    clicked = chance.logistic(size=rows) < score
    bought = clicked & (chance.random(rows) < 0.3)
    page = pa.array(["home", "search", "detail"]).take(chance.integers(3, size=rows))
    labels = {"y": as_text(clicked.astype(np.int8)), "z": as_text(bought.astype(np.int8))}
    return labels | columns | {"page": page, "position": as_text(chance.integers(30, size=rows))}


def write(path: Path, rows: int, seed: int) -> None:
    chance = np.random.default_rng(seed)
    with path.open("wb") as file:
        for start in range(0, rows, CHUNK_ROWS):
            columns = impressions(min(CHUNK_ROWS, rows - start), chance)
            if start == 0:
                file.write(",".join(columns).encode() + b"\n")
            lines = pc.binary_join_element_wise(*columns.values(), ",")
            text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
            file.writelines([text[0].as_buffer(), b"\n"])


if __name__ == "__main__":
    DATA.mkdir(exist_ok=True)
    for day in (1, 2, 3):
        write(DATA / f"day{day}.csv", rows=320, seed=day)
