"""Small files of the typed formats, and damage to them that leaves most of a file in its place."""

import io
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.fuzz.mutation import mutated
from tests.tables import WRITERS

TABLE = pa.table({"i": range(20), "t": ["é", None] * 10, "l": [[0.5], []] * 10})


@cache
def sound(kind):
    file = io.BytesIO()
    if kind == "npy":
        np.save(file, np.arange(60).reshape(10, 2, 3).T)
    elif kind == "npz":
        np.savez(file, x_train=np.ones((9, 2), "f2"), t_train=np.array(["ab"] * 9))
    elif kind.startswith("parquet"):
        delta = {"use_dictionary": False, "column_encoding": {"t": "DELTA_BYTE_ARRAY"}}
        pq.write_table(TABLE, file, 7, compression="none", **delta if "delta" in kind else {})
    else:
        WRITERS[kind](TABLE, file)
    return file.getvalue()


def table(kind):
    def make(rng):
        data = bytearray(sound(kind))
        for _ in range(rng.choice([0, 1, 1, 2, 4])):
            data[rng.randrange(len(data))] = rng.choice([0, 1, 0x7F, 0xFF, rng.randrange(256)])
        return mutated(rng, bytes(data)) if rng.random() < 0.2 else bytes(data)

    return make
