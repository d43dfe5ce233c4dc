"""The usual single-process loop over `class/file` folders: `tensorflow_images INPUT OUTPUT`.

It decodes each image, to learn its size and that it is sound, and writes the file's own bytes.
"""

import sys
from pathlib import Path

import tensorflow as tf

from benchmarks.peers.files import shard_for


def image_example(path: Path, label: int) -> bytes:
    encoded = path.read_bytes()
    height, width, channels = tf.io.decode_jpeg(encoded).shape
    example = tf.train.Example()
    features = example.features.feature
    numbers = {"height": height, "width": width, "channels": channels, "class/label": label}
    for name, number in numbers.items():
        features[f"image/{name}"].int64_list.value.append(number)
    texts = {"format": "jpeg", "filename": f"{path.parent.name}/{path.name}"}
    for name, text in (texts | {"class/text": path.parent.name}).items():
        features[f"image/{name}"].bytes_list.value.append(text.encode())
    features["image/encoded"].bytes_list.value.append(encoded)
    return example.SerializeToString()


def main(folder: str, output: str) -> None:
    with tf.io.TFRecordWriter(str(shard_for(Path(folder), Path(output)))) as writer:
        for label, photos in enumerate(sorted(Path(folder).iterdir())):
            for path in sorted(photos.iterdir()):
                writer.write(image_example(path, label))


if __name__ == "__main__":
    main(*sys.argv[1:])
