import io
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import recordmill
from tests.tf_records import COUNT, converted, example, expected_rows, numbers_in, table_row


def test_rows_come_in_order_dense_or_ragged(table):
    batches = table.to_tensorflow("train", batch_size=16)
    assert len(batches) == 4
    specs = batches.element_spec
    ragged = {name for name in specs if isinstance(specs[name], tf.RaggedTensorSpec)}
    assert (ragged, specs["pair"].shape.as_list()) == ({"tags", "age", "weights"}, [None, 2])
    batches = list(batches)
    for name in specs:
        whole = tf.concat([batch[name] for batch in batches], axis=0)
        rows = whole.to_list() if name in ragged else whole.numpy().reshape(COUNT, -1).tolist()
        assert rows == [row[name] for row in expected_rows(COUNT)]


def test_labels(table):
    features, label = next(iter(table.to_tensorflow("train", 2, features=["id"], label="score")))
    assert (list(features), label.numpy().tolist()) == (["id"], [0, 0.25])
    features, labels = table.to_tensorflow("train", label=["score", "id"]).element_spec
    assert set(labels) == {"score", "id"} == set(table_row(1)) - set(features)


def test_shuffle_is_seeded_and_differs_in_each_epoch(table):
    batches = table.to_tensorflow("train", 8, shuffle=True, seed=1)
    first, second = numbers_in(batches), numbers_in(batches)
    assert first != second
    assert sorted(first) == sorted(second) == list(range(COUNT))
    assert numbers_in(table.to_tensorflow("train", 8, shuffle=True, seed=1)) == first


def test_drop_remainder_fixes_the_batch_dimension(table):
    batches = table.to_tensorflow("train", 16, drop_remainder=True)
    assert (len(batches), batches.element_spec["pair"].shape) == (3, (16, 2))


def test_lost_records_are_an_error(tmp_path):
    dataset = converted(tmp_path, [example({"a": [1]})] * 4, num_shards=2)
    Path(dataset.files("train")[0]).write_bytes(b"")
    with pytest.raises(tf.errors.FailedPreconditionError):
        list(dataset.to_tensorflow("train"))


def pictures(folder, *looks):
    def record(mode, size, kind):
        content = io.BytesIO()
        Image.new("RGB", size, (200, 200, 200)).convert(mode).save(content, kind)
        return example({"image/encoded": [content.getvalue()], "label": [1]})

    return converted(folder, [record(*look) for look in looks])


def test_images_of_any_kind_and_size_are_resized(tmp_path):
    looks = [("RGB", "JPEG"), ("L", "JPEG"), ("CMYK", "JPEG"), ("RGBA", "PNG"), ("L", "PNG")]
    looks += [("L", "GIF"), ("RGB", "BMP"), ("L", "BMP"), ("RGB", "WEBP"), ("RGBA", "WEBP")]
    dataset = pictures(tmp_path, *((m, (8 + n, 5), k) for n, (m, k) in enumerate(looks)))
    for channels in (3, 1):
        options = {"label": "label", "image_size": (4, 6), "image_channels": channels}
        ((features, _),) = dataset.to_tensorflow("train", **options)
        assert list(features) == ["image"]
        assert (features["image"].shape, features["image"].dtype) == (
            (10, 4, 6, channels),
            tf.uint8,
        )
        assert np.abs(features["image"].numpy().astype(int) - 200).max() <= 2
    with pytest.raises(tf.errors.InvalidArgumentError, match="image_size"):
        list(dataset.to_tensorflow("train", decode_images=True))
    with pytest.raises(recordmill.UsageError, match="image_channels"):
        dataset.to_tensorflow("train", decode_images=True, image_channels=2)


def test_images_of_one_size_are_decoded_as_they_are(tmp_path):
    dataset = pictures(tmp_path, *[("RGB", (7, 5), "PNG")] * 2)
    (batch,) = dataset.to_tensorflow("train", decode_images=True)
    assert np.array_equal(batch["image"], np.full((2, 5, 7, 3), 200))
