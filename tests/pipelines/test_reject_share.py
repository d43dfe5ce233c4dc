"""A share of rejects stops a job once it cannot be met, and never one that would pass."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recordmill import DataError
from tests.oracle import manifest_of
from tests.sources.images import pictures

FILES, ROWS = 6, 10
SPEC = {"features": {"n": {"type": "int64", "min": 0}}}
NOTE = """
def change(batch):
    with open({!r}, "a") as file:
        file.write("." * len(batch))
    return batch
"""


def csv_of(numbers):
    return "n\n" + "\n".join(map(str, numbers))


def write_tfrecord(path, numbers):
    import tensorflow as tf

    with tf.io.TFRecordWriter(str(path)) as writer:
        for number in numbers:
            example = tf.train.Example()
            example.features.feature["n"].int64_list.value.append(number)
            writer.write(example.SerializeToString())


WRITERS = {
    "csv": lambda path, ns: path.write_text(csv_of(ns)),
    "csv.gz": lambda path, ns: path.write_bytes(
        gzip.compress(csv_of(ns).replace("\n", "\r").encode("utf-16"))
    ),
    "jsonl": lambda path, ns: path.write_text("\n".join(json.dumps({"n": n}) for n in ns)),
    "parquet": lambda path, ns: pq.write_table(pa.table({"n": ns}), path),
    "tfrecord": write_tfrecord,
}


@pytest.mark.parametrize("ending", WRITERS)
def test_bad_rows_at_the_start(ending, write, convert, tmp_path):
    (folder := tmp_path / "in").mkdir()
    for file in range(FILES):
        numbers = [-1 if file == 0 and row else row for row in range(ROWS)]
        WRITERS[ending](folder / f"{file}.{ending}", numbers)
    seen = write("", "seen")
    steps = [{"python": f"{write(NOTE.format(str(seen)), 'own.py')}:change"}]
    options = {"steps": steps, "workers": 1, "shard_by": "file", "statistics": False}
    rows = FILES * (ROWS + ending.startswith("csv"))
    with pytest.raises(DataError, match=f"more than 6 of at most {rows} rows bad, and --max-rej"):
        convert(folder, SPEC, max_rejects="10%", **options)
    assert len(seen.read_text()) < 3 * ROWS
    assert manifest_of(convert(folder, SPEC, max_rejects="15%", **options))["rejected"] == 9


def test_long_bad_rows_before_short_good_ones_pass(write, convert):
    path = write("n\n" + f"{'x' * 99}\n" * 10 + "1\n" * 90)
    assert manifest_of(convert(path, SPEC, max_rejects="10%", unit_bytes=200))["rejected"] == 10
    with pytest.raises(DataError, match="more than 5 of at most 101 rows bad"):
        convert(path, SPEC, max_rejects="5%", unit_bytes=200)


def test_images(convert, tmp_path):
    files = {f"{n}.jpg": pictures.picture(n)[: 200 if n % 2 else None] for n in range(10)}
    root = pictures.write(tmp_path / "in", files)
    with pytest.raises(DataError, match="more than 1 of at most 10 rows bad"):
        convert(root, max_rejects="10%", unit_bytes=1)
    assert manifest_of(convert(root, max_rejects="50%", unit_bytes=1))["rejected"] == 5


def test_rejected_windows_are_not_held_against_the_input_rows(write, convert):
    source = "change = lambda b: b.reject(b.rows['offset'].to_numpy() < 5, 'offset', 'is early.')"
    steps = [{"python": f"{write(source, 'own.py')}:change"}]
    path = write("".join(f"s{n}{',1' * 51}\n" for n in range(8)))
    options = {"windows": {"layout": "wide", "history": 2}, "steps": steps, "header": False}
    folder = convert(path, max_rejects="10%", unit_bytes=200, **options)
    assert manifest_of(folder)["steps"][-1]["rejected"] == 40
