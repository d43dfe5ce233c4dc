import math
import random
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from recordmill import UsageError
from recordmill.records.arrange import index_lines, random_order, taken
from recordmill.records.encode import Encoder, Records, encodable, encode
from tests.oracle import payloads_of

EDGES = [sign * (2**bits + step) for bits in range(63) for step in (-1, 0) for sign in (1, -1)]
KINDS = {
    "int64_list": (pa.int64(), lambda rng: rng.choice([*EDGES, 2**63 - 1, -(2**63)])),
    "float_list": (pa.float32(), lambda rng: rng.choice([math.nan, -0.0, math.inf, rng.random()])),
    "bytes_list": (pa.binary(), lambda rng: rng.randbytes(rng.choice([0, 1, 5, 127, 128, 300]))),
}
NAMES = ["a", "größe", "名前", "with space", "n" * 127, "n" * 128, "n" * 20_000, "image/encoded"]


def random_cell(rng, value, depth):
    if rng.random() < 0.2:
        return None
    if depth == 0:
        return value(rng)
    length = rng.choice([0, 1, 1, 2, 13, 32, 2000 if depth == 1 and rng.random() < 0.05 else 3])
    return [random_cell(rng, value, 1) if depth == 2 else value(rng) for _ in range(length)]


def fill(feature, kind, cell):
    getattr(feature, kind).SetInParent()
    getattr(feature, kind).value.extend(cell if isinstance(cell, list) else [cell])


@pytest.mark.parametrize("seed", range(30))
def test_records_are_those_of_tensorflows_protos(seed, tmp_path):
    import tensorflow as tf

    rng = random.Random(seed)
    count, skipped = rng.choice([1, 63, 64, 65, 130]), rng.randint(0, 9)
    names = rng.sample(NAMES, rng.randint(1, 5))
    sequences = set(rng.sample(names, rng.randint(1, len(names)))) if seed % 2 else set()
    expected = [tf.train.SequenceExample() for _ in range(count)]
    columns = {}
    for name in names:
        kind = rng.choice(list(KINDS))
        arrow, value = KINDS[kind]
        depth = rng.randint(0, 1) + (name in sequences)
        cells = [random_cell(rng, value, depth) for _ in range(skipped + count)]
        for _ in range(depth):
            arrow = pa.list_(arrow)
        columns[name] = pa.array(cells, arrow)
        for record, cell in zip(expected, cells[skipped:], strict=True):
            if cell is not None and name not in sequences:
                fill(record.context.feature[name], kind, cell)
            elif cell is not None:
                steps = record.feature_lists.feature_list[name].feature
                for step in cell:
                    steps.add() if step is None else fill(steps.add(), kind, step)
    rows = encodable(pa.RecordBatch.from_pydict(columns), sequences).slice(skipped)
    records = encode(rows, sequences)
    (tmp_path / "shard").write_bytes(records.data.tobytes())
    payloads = payloads_of(tmp_path / "shard")
    assert payloads == list(records.payloads())
    for payload, record in zip(payloads, expected, strict=True):
        record.context.SetInParent()
        if sequences:
            record.feature_lists.SetInParent()
        canonical = record.SerializeToString(deterministic=True)
        parsed = tf.train.SequenceExample.FromString(payload)
        assert parsed.SerializeToString(deterministic=True) == canonical
        assert len(payload) == len(canonical)


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (pa.array([[1, None]]), "null inside a list"),
        (pa.array([[[1]]]), "sequence: true"),
        (pa.array([{"a": 1}]), "cannot hold"),
        (pa.array([2**63], pa.uint64()), "does not fit int64"),
        (pa.array([1e39, None]), "too large for float32"),
        (pa.array([[math.inf], None, [-1e39]]), "too large for float32"),
    ],
)
def test_a_column_that_a_record_cannot_hold_is_refused(column, cause):
    with pytest.raises(UsageError, match=cause):
        encodable(pa.RecordBatch.from_pydict({"x": column}))


def test_doubles_are_narrowed_and_infinity_stays():
    rows = encodable(pa.RecordBatch.from_pydict({"x": [0.5, None, -math.inf]}))
    assert rows["x"] == pa.array([0.5, None, -math.inf], pa.float32())


def test_reordering_and_the_index():
    records = encode(encodable(pa.RecordBatch.from_pydict({"x": [b"x" * n for n in range(200)]})))
    payloads, order = list(records.payloads()), random_order(200, seed=1)
    assert sorted(order) == list(range(200)) != list(order)
    assert list(taken(records, order).payloads()) == [payloads[n] for n in order]
    lines, offset = [], 10**12 - 500
    for payload in payloads:
        lines.append(f"{offset} {len(payload) + 16}\n")
        offset += len(payload) + 16
    assert index_lines(records.ends, 10**12 - 500).tobytes().decode() == "".join(lines)


@pytest.mark.parametrize("base", [0, *(10**digits - 20 for digits in range(2, 16)), 123456789012])
def test_offsets_in_the_index_of_any_number_of_digits(base):
    ends = np.cumsum([0, 19, 1, 1, 9999, 10**8, 87654321])
    expected = "".join(f"{base + start} {stop - start}\n" for start, stop in pairwise(ends))
    assert index_lines(ends, base).tobytes().decode() == expected


@pytest.mark.parametrize("name_size", [1, 13, 14, 15, 29, 30, 31, 46, 47, 110])
def test_entries_on_both_sides_of_one_byte_sizes_written_in_runs(name_size):
    import tensorflow as tf

    sizes = range(131)
    columns = {
        "int64_list": [[127] * n for n in sizes],
        "float_list": [[0.5] * n for n in sizes],
        "bytes_list": [[b"x" * n] for n in sizes],
    }
    wider = [[127] * n + [128] for n in sizes]
    for kind, cells in [*columns.items(), ("int64_list", wider)]:
        name, expected = "n" * name_size, [tf.train.Example() for _ in cells]
        for record, cell in zip(expected, cells, strict=True):
            fill(record.features.feature[name], kind, cell)
        encoder = Encoder(encodable(pa.RecordBatch.from_pydict({name: cells})))
        data = np.concatenate([encoder.write(*run) for run in pairwise([0, 1, 130, 131])])
        payloads = Records(data, encoder.ends).payloads()
        assert list(payloads) == [record.SerializeToString() for record in expected]
