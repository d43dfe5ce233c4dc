"""Generate shopping sessions as SequenceExamples, written by TensorFlow as another job would."""

import gzip
import random
from pathlib import Path

import tensorflow as tf

DATA = Path(__file__).parent / "data"


def session(chance: random.Random) -> bytes:
    record = tf.train.SequenceExample()
    context, lists = record.context.feature, record.feature_lists.feature_list
    items = [chance.randrange(1, 500) for _ in range(chance.randint(1, 6))]
    context["user"].int64_list.value.append(chance.randrange(60))
    context["device"].bytes_list.value.append(chance.choice([b"phone", b"tablet", b"desktop"]))
    context["bought"].int64_list.value.append(int(chance.random() < len(items) / 8))
    if chance.random() < 0.3:
        context["discount"].float_list.value.append(chance.choice([0.05, 0.1, 0.25]))
    for item in items:
        lists["item"].feature.add().int64_list.value.append(item)
        lists["seconds"].feature.add().float_list.value.append(chance.randrange(5, 900) / 10)
    return record.SerializeToString(deterministic=True)


def main() -> None:
    DATA.mkdir(exist_ok=True)
    chance = random.Random(1)
    for day in ("monday", "tuesday"):
        with tf.io.TFRecordWriter(str(DATA / f"{day}.tfrecord")) as writer:
            for _ in range(150):
                writer.write(session(chance))
    plain = DATA / "tuesday.tfrecord"
    plain.with_suffix(".tfrecord.gz").write_bytes(gzip.compress(plain.read_bytes(), mtime=0))
    plain.unlink()


if __name__ == "__main__":
    main()
