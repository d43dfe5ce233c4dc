"""One reader's pass over a dataset: `python -m benchmarks.readers READER SMALL LARGE`.

It reads SMALL first, which loads its code and gives a digest of every value, and then LARGE on the
clock. Each has a process of its own, since `tfrecord` cannot be imported beside TensorFlow.
"""

import hashlib
import json
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import recordmill
from recordmill.schemas.layout import Layout, layouts_of

BATCH_SIZE = 256
Batches = Iterator[dict[str, Any]]


def layouts_in(folder: str) -> list[Layout]:
    return layouts_of(recordmill.load(folder).schema)


def batches(folder: str) -> Batches:
    return recordmill.load(folder).batches("train", BATCH_SIZE)


def shuffled_batches(folder: str) -> Batches:
    return recordmill.load(folder).batches("train", BATCH_SIZE, shuffle=True, seed=0)


def to_tensorflow(folder: str) -> Batches:
    return iter(recordmill.load(folder).to_tensorflow("train", BATCH_SIZE))


def records(folder: str) -> Batches:
    """One at a time, in random order."""
    source = recordmill.load(folder).records("train")
    return map(source.__getitem__, np.random.default_rng(0).permutation(len(source)).tolist())


def records_by_batch(folder: str) -> Batches:
    """In random order, as a DataLoader asks for them."""
    source = recordmill.load(folder).records("train")
    order = np.random.default_rng(0).permutation(len(source)).tolist()
    for at in range(0, len(order), BATCH_SIZE):
        yield from source.__getitems__(order[at : at + BATCH_SIZE])


def tf_data(folder: str) -> Batches:
    """As TensorFlow's performance guide has it: batch first, parse in parallel, and prefetch."""
    import tensorflow as tf

    dataset = recordmill.load(folder)
    spec = dataset.feature_spec()
    payloads = tf.data.TFRecordDataset(dataset.files("train"), buffer_size=1 << 20)
    parsed = payloads.batch(BATCH_SIZE).map(
        lambda batch: tf.io.parse_example(batch, spec), tf.data.AUTOTUNE
    )
    return iter(parsed.prefetch(tf.data.AUTOTUNE))


def tfrecord(folder: str) -> Batches:
    """One at a time, in order. It checks no checksum, and makes no batches."""
    from tfrecord.reader import tfrecord_loader

    for path in recordmill.load(folder).files("train"):
        yield from tfrecord_loader(path, None)


READERS: dict[str, Callable[[str], Batches]] = {
    each.__name__: each
    for each in (
        *(batches, shuffled_batches, to_tensorflow, records, records_by_batch),
        *(tf_data, tfrecord),
    )
}
BY_RECORD = {"records", "records_by_batch", "tfrecord"}


def values_in(value: Any) -> list[Any]:
    """Whatever a reader gives for a feature, as a flat list."""
    if isinstance(value, bytes):
        return [value]
    value = getattr(value, "values", value)
    return np.ravel(value.numpy() if hasattr(value, "numpy") else value).tolist()


def digest_of(items: Batches) -> str:
    """Of each feature's values, in any order."""
    found: dict[str, list[Any]] = {}
    for item in items:
        for name, value in item.items():
            found.setdefault(name, []).extend(values_in(value))
    ordered = [(name, sorted(values)) for name, values in sorted(found.items()) if values]
    return hashlib.sha256(repr(ordered).encode()).hexdigest()


def main(name: str, small: str, large: str) -> dict[str, Any]:
    read = READERS[name]
    digest = digest_of(read(small))
    dense = next(each.name for each in layouts_in(large) if each.shape is not None)
    cpu, start = time.process_time(), time.perf_counter()
    count = sum(1 if name in BY_RECORD else len(item[dense]) for item in read(large))
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    return {"seconds": seconds, "cpu_seconds": cpu, "records": count, "digest": digest}


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
