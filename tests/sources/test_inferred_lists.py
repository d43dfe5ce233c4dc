"""A spec that is inferred from nested rows accepts those rows."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.oracle import manifest_of, records_of, shard_bytes
from tests.reading import read_all

CHAT = [
    {"messages": [{"role": "user", "content": "hi"}, {"role": "bot", "content": None, "n": 4}]},
    {"messages": None, "id": 2},
]


def save(rows, kind, write):
    if kind == "jsonl":
        return write("".join(json.dumps(row) + "\n" for row in rows), "a.jsonl")
    pq.write_table(pa.Table.from_struct_array(pa.array(rows)), path := write("", "a.parquet"))
    return path


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_gaps_are_filled_so_that_lists_stay_aligned(kind, write, convert):
    folder = convert(save(CHAT, kind, write))
    assert records_of(folder) == [
        {
            "messages/role": [b"user", b"bot"],
            "messages/content": [b"hi", b""],
            "messages/n": [0, 4],
        },
        {"id": [2]},
    ]
    content, number = sorted(manifest_of(folder)["warnings"])
    assert 'filled with ""' in content and "filled with 0" in number
    assert shard_bytes(convert(spec=folder / "spec.yaml")) == shard_bytes(folder)
    own = {"n": {"type": "int64", "column": "messages/n", "repeated": True, "fill": -1}}
    found = read_all(save(CHAT, kind, write), features=own)
    assert (found.column("n"), [each.line for each in found.rejects]) == ([[-1, 4]], [2])


def random_value(chance, shape):
    if chance.random() < 0.15:
        return None
    if isinstance(shape, dict):
        return {k: random_value(chance, each) for k, each in shape.items() if chance.random() < 0.9}
    if isinstance(shape, list):
        return [random_value(chance, shape[0]) for _ in range(chance.randrange(4))]
    return chance.choice(shape)


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
@pytest.mark.parametrize("seed", range(12))
def test_any_nesting(seed, kind, write):
    chance = random.Random(seed)
    leaves = [(1, -7, 2**40), (0.5, 3), ("a", "", "NA"), (True, False)]
    leaves += [(1, 2, "NA"), (1, "x", True)] * (kind == "jsonl")
    a, b, c, d, e, f = chance.choices(leaves, k=6)
    shape = {"one": a, "list": [b], "items": [{"x": c, "y": {"z": d}, "deep": [e]}], "grid": [[f]]}
    rows = [{"id": n} | (random_value(chance, shape) or {}) for n in range(chance.choice([3, 40]))]
    found = read_all(save(rows, kind, write), unit_bytes=chance.choice([200, None]))
    assert found.rejects == [] and found.column("id") == list(range(len(rows)))
    for row, read in zip(rows, found.rows, strict=True):
        for name in ("items/x", "items/y/z", "items/deep"):
            assert read.get(name) is None or len(read[name]) == len(row["items"])
