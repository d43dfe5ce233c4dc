"""Writes records with TensorFlow's own protos and writer, as input for recordmill's readers."""

import tensorflow as tf

import recordmill

COUNT = 50  # the rows of the `table` fixture


def feature(values):
    """None is a feature with no kind, and a type in place of the values an empty list of it."""
    made = tf.train.Feature()
    if values is not None:
        kind, values = (values, []) if isinstance(values, type) else (type(values[0]), values)
        held = {int: made.int64_list, float: made.float_list, bytes: made.bytes_list}[kind]
        held.SetInParent()
        held.value.extend(values)
    return made


def example(context, lists=None):
    features = tf.train.Features(feature={name: feature(each) for name, each in context.items()})
    if lists is None:
        return tf.train.Example(features=features).SerializeToString(deterministic=True)
    steps = {name: {"feature": map(feature, each)} for name, each in lists.items()}
    record = tf.train.SequenceExample(context=features, feature_lists={"feature_list": steps})
    return record.SerializeToString(deterministic=True)


def write_records(path, payloads, compression=""):
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for payload in payloads:
            writer.write(payload)
    return str(path)


def random_values(random, kind):
    if random.random() < 0.1:
        return None
    make = {
        int: lambda: random.choice([0, -1, 2**63 - 1, -(2**63), 1 << random.randrange(63)]),
        float: lambda: random.choice([random.uniform(-9, 9), float("inf"), 1e-45, 3.4e38]),
        bytes: lambda: random.randbytes(random.choice([0, 1, 5, 200])),
    }[kind]
    return [make() for _ in range(random.choice([0, 1, 1, 3, 40]))] or kind


def random_example(random, with_lists=True):
    """Features of every kind and length, any of which may be absent or have no kind."""
    kinds = {"i": int, "f": float, "größe": bytes}
    context = {name: random_values(random, kind) for name, kind in kinds.items()}
    lists = {
        f"{name} steps": [random_values(random, kind) for _ in range(random.randrange(4))]
        for name, kind in kinds.items()
    }
    context, lists = (
        {name: values for name, values in each.items() if random.random() < 0.8}
        for each in (context, lists)
    )
    return example(context, lists if with_lists else None)


def without_gaps(record):
    return {name: values for name, values in record.items() if values is not None}


def converted(folder, payloads, **options):
    """The Dataset made of these records, in folder/out."""
    source = write_records(folder / "in.tfrecord", payloads)
    return recordmill.convert(source, output=folder / "out", **{"statistics": False} | options)


def table_row(number):
    """A row with a feature of each layout. Every third lacks the optional ones."""
    row = {
        "id": [2**53 + number],
        "score": [number / 4],
        "name": [b"\xff%d" % number],
        "pair": [number, -number],
        "tags": [b"t%d" % tag for tag in range(number % 4)] or bytes,
    }
    return row | ({"age": [2**62 + number], "weights": [0.5] * (number % 3)} if number % 3 else {})


def expected_rows(count):
    """`table_row` as readers give it, with an empty list for what is missing."""
    rows = ({"age": [], "weights": []} | table_row(number) for number in range(count))
    return [row | {"tags": []} if row["tags"] is bytes else row for row in rows]


def numbers_in(batches):
    """The numbers that the rows in these batches were made from, by `table_row`."""
    return [int(each) - 2**53 for batch in batches for each in batch["id"]]
