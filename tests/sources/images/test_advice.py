"""Each error's advice is followed, and gives the right records."""

import io
import os
import re

import pytest
import yaml
from PIL import Image

from recordmill import UsageError
from tests.oracle import records_of
from tests.reading import read_all
from tests.sources.images.pictures import animation, picture, rotated, write

LABEL = "image/class/label"
# Four by two gray pixels, each of which is the one bit that says "as predicted".
LOSSLESS_JPEG = bytes.fromhex(
    f"ffd8 ffc3000b080002000401011100 ffc4001400 01{'00' * 16} ffda0008010100010000 00 ffd9"
)


def refusal(*arguments, **options):
    with pytest.raises(UsageError) as raised:
        read_all(*arguments, **options)
    return str(raised.value)


def spelled_in(message, key):
    """The part of a spec that a message spells out under `key`."""
    return yaml.safe_load(re.search(rf"{key}: \{{.*\}}", message)[0])


def shapes(result):
    import tensorflow as tf

    return [tuple(tf.io.decode_image(each).shape) for each in result.column("image/encoded")]


def labels(result):
    return {row["image/filename"].decode(): row.get(LABEL) for row in result.rows}


def blank(mode, size, format):
    Image.new(mode, size).save(content := io.BytesIO(), format)
    return content.getvalue()


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: picture(format="TIFF"), (16, 24, 3)),
        (lambda: picture(format="PPM"), (16, 24, 3)),
        (lambda: picture(format="BMP", mode="P"), (16, 24, 3)),
        (lambda: picture(format="BMP") + b"more", (16, 24, 3)),
        (lambda: LOSSLESS_JPEG, (2, 4, 3)),
        (lambda: animation("WEBP"), (16, 24, 3)),
        (lambda: blank("L", (1_000_001, 1), "PNG"), (224, 224, 3)),
    ],
)
def test_what_tensorflow_cannot_decode(make, shape, tmp_path):
    (reject,) = read_all(write(tmp_path, {"a.png": make()})).rejects
    assert shapes(read_all(tmp_path, spelled_in(reject.reason, "images"))) == [shape]


@pytest.mark.parametrize(("format", "side"), [("png", 1_000_001), ("jpeg", 70_000)])
def test_a_side_too_long_for_the_new_format(format, side, tmp_path):
    write(tmp_path, {"a.png": blank("L", (side, 1), "PNG")})
    (reject,) = read_all(tmp_path, {"images": {"reencode": {"format": format}}}).rejects
    assert "a height and a width" in reject.reason
    target = {"format": format, "height": 2, "width": 8}
    assert shapes(read_all(tmp_path, {"images": {"reencode": target}})) == [(2, 8, 3)]


@pytest.mark.parametrize(
    ("key", "wanted", "shape"),
    [("channels", 1, (16, 24, 1)), ("height", 8, (8, 12, 3)), ("width", 6, (4, 6, 3))],
)
def test_an_image_of_another_shape(key, wanted, shape, tmp_path):
    (reject,) = read_all(write(tmp_path, ["a.jpg"]), {"images": {key: wanted}}).rejects
    assert f"replace images.{key} with" in reject.reason
    assert shapes(read_all(tmp_path, {"images": spelled_in(reject.reason, "reencode")})) == [shape]


def test_a_rotation(tmp_path):
    (warning,) = read_all(write(tmp_path, {"a.jpg": picture(exif=rotated(6))})).warnings
    assert shapes(read_all(tmp_path, spelled_in(warning, "images"))) == [(24, 16, 3)]


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"", "Copy it again"),
        (picture()[:-40], "Copy it again"),
        (b"<html>", "Remove it"),
        (b"\0\0\0\x18ftypheic", "Save it as JPEG or PNG"),
        (picture().replace(b"\xff\xc0\0\x11\x08", b"\xff\xc1\0\x11\x0c"), "an ordinary JPEG"),
        (picture().replace(b"\x08\0\x10\0\x18", b"\x08\xf0\0\xf0\0"), "Shrink or remove it"),
        (blank("F", (2, 2), "TIFF"), "Scale them to 8 or 16 bits"),
    ],
    ids=range(7),
)
def test_a_file_that_no_option_mends(content, advice, tmp_path):
    spec = {"images": {"reencode": {"format": "png"}}}
    (reject,) = read_all(write(tmp_path, {"a.jpg": content}), spec).rejects
    assert advice in reject.reason
    assert shapes(read_all(write(tmp_path, ["a.jpg"]), spec)) == [(16, 24, 3)]


@pytest.mark.parametrize(("label", "expected"), [("3", 3), ("0.5", 0.5), ("cat", 0)])
def test_an_image_with_no_label(label, expected, tmp_path):
    write(
        tmp_path, {"train/a.jpg": None, "train/b.jpg": None, "train_labels.txt": f"a.jpg {label}"}
    )
    (reject,) = read_all(tmp_path).rejects
    result = read_all(tmp_path, {"features": spelled_in(reject.reason, LABEL)})
    assert labels(result) == {"a.jpg": expected, "b.jpg": None}


def test_several_numbers_an_image(tmp_path):
    write(tmp_path, {"train/a.jpg": None, "train_labels.txt": "a.jpg 1 2"})
    (warning,) = read_all(tmp_path).warnings
    assert labels(read_all(tmp_path, {"features": spelled_in(warning, LABEL)})) == {"a.jpg": [1, 2]}


def test_one_folder_that_is_no_class(tmp_path):
    assert "name it as the input" in read_all(write(tmp_path, ["all/a.jpg"])).warnings[0]
    assert labels(read_all(tmp_path / "all")) == {"a.jpg": None}


@pytest.mark.parametrize(
    ("table", "advice", "mended"),
    [
        ("path,label\nx/a.jpg,1\ny/a.jpg,2\nb.jpg,3", "remove the line", None),
        ("path,label\nx/a.jpg,1\ny/a.jpg,2\ny/a.jpg,3", "Remove one", None),
        (
            "path,label,split\nx/a.jpg,1,train\ny/a.jpg,2,",
            "Fill it in",
            "path,label,split\nx/a.jpg,1,train\ny/a.jpg,2,test",
        ),
        ("path,age,size\nx/a.jpg,1,1", "Add one", None),
        ("path,label\na.jpg,1\ny/a.jpg,2", "Write its whole path", None),
    ],
)
def test_wrong_rows_in_a_table_of_labels(table, advice, mended, tmp_path):
    write(tmp_path, {"x/a.jpg": None, "y/a.jpg": None, "t.csv": table})
    inputs = {"train": tmp_path / "x", "test": tmp_path / "y"}
    spec = {"images": {"labels": str(tmp_path / "t.csv")}}
    assert any(advice in reject.reason for reject in read_all(inputs, spec).rejects)
    write(tmp_path, {"t.csv": mended or "path,label\nx/a.jpg,1\ny/a.jpg,2"})
    result = read_all(inputs, spec)
    assert (sorted(result.column(LABEL)), result.rejects) == ([1, 2], [])


def test_a_table_that_is_absent_empty_or_named_as_the_input(tmp_path):
    write(tmp_path, ["in/a.jpg"])
    table = tmp_path / "t.csv"
    spec = {"images": {"labels": str(table)}}
    assert "no such file (images.labels)" in refusal(tmp_path / "in", spec)
    table.write_text("")
    assert "a row for each image" in refusal(tmp_path / "in", spec)
    table.write_text("path,grade\na.jpg,4\n")
    assert "Name the folder that holds them" in refusal(table, format="images")
    misspelt = {"images": spec["images"] | {"label_column": "grad"}}
    assert 'Did you mean "grade"' in refusal(tmp_path / "in", misspelt)
    assert labels(read_all(tmp_path / "in", spec)) == {"a.jpg": 4}


def test_wrong_features(tmp_path):
    write(tmp_path, {"a.jpg": None, "t.csv": "path,label,age\na.jpg,1,30\n"})
    spec = {"features": {"age": {"type": "int64"}}, "source": {"format": "images"}}
    assert "images.labels can name a CSV" in refusal(tmp_path, spec)
    spec["images"] = {"labels": str(tmp_path / "t.csv")}
    assert read_all(tmp_path, spec).column("age") == [30]
    spec["features"] = {"image/encoded": {"type": "float"}}
    assert "Declare {type: bytes}" in refusal(tmp_path, spec)
    spec["features"] = {"image/encoded": {"type": "bytes"}}
    assert shapes(read_all(tmp_path, spec)) == [(16, 24, 3)]


def test_images_that_lie_too_deep(tmp_path):
    message = refusal(write(tmp_path, ["x/cat/a.jpg", "x/dog/b.jpg", "y/fox/c.jpg"]))
    folder = re.search(r"train=(\S+),", message)[1]
    assert labels(read_all({"train": folder})) == {"cat/a.jpg": 0, "dog/b.jpg": 1}
    by_top = read_all(tmp_path, spelled_in(message, "images"))
    assert labels(by_top) == {"x/cat/a.jpg": 0, "x/dog/b.jpg": 0, "y/fox/c.jpg": 1}


def test_a_valid_count_that_cannot_be_met(convert, tmp_path):
    root = write(tmp_path / "in", ["train/a.jpg", "train/b.jpg", "valid/c.jpg"])
    assert "Leave out --valid-count" in refusal(root, valid_count=1)
    assert len(records_of(convert(root), "valid")) == 1
    assert "Leave some to train on" in refusal(root / "train", valid_count=2)
    assert len(records_of(convert(root / "train", valid_count=1), "valid")) == 1


def test_a_file_beyond_the_limit(tmp_path):
    write(tmp_path, {"a.png": picture(format="PNG"), "b.png": picture(format="PNG")})
    os.truncate(tmp_path / "b.png", 257 << 20)
    (reject,) = read_all(tmp_path).rejects
    assert "Shrink or remove it" in reject.reason
    (tmp_path / "b.png").unlink()
    assert (read_all(tmp_path).rejects, shapes(read_all(tmp_path))) == ([], [(16, 24, 3)])
