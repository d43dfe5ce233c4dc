"""Generated click tables."""

import numpy as np
import pyarrow as pa
import pyarrow.csv

SPEC = "features:\n  id: {type: int64}\n  price: {type: float}\n  channel: {type: bytes}\n"
BAD_ROW = b'7,cheap,"app"\n'


def table(rows, first_id=0, price=10.0, padding=0):
    chance = np.random.default_rng(first_id)
    columns = {
        "id": np.arange(first_id, first_id + rows),
        "price": chance.normal(price, 1, rows).round(2) + 0.001,
        "channel": pa.array(["app", "web"]).take(chance.integers(2, size=rows)),
    }
    if padding:
        columns["note"] = pa.repeat("x" * padding, rows)
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table(columns), sink)
    return sink.getvalue().to_pybytes()


def write_tables(folder, files, rows, bad_rows=0, padding=0):
    """Files whose ids count up from 0, each ending in `bad_rows` rows to reject."""
    folder.mkdir(parents=True)
    for number in range(files):
        content = table(rows, number * rows, padding=padding)
        content += (BAD_ROW.replace(b"\n", b",\n") if padding else BAD_ROW) * bad_rows
        (folder / f"part-{number:02}.csv").write_bytes(content)
    return folder
