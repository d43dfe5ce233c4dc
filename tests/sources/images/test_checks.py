import io
import os
import random
import struct

import numpy as np
import pytest
from PIL import Image

from recordmill.schemas.images import Images
from recordmill.sources.images.checks import check_image
from recordmill.sources.images.picture import BadImage
from recordmill.sources.images.png import chunks_of
from recordmill.sources.images.reencode import picture_of
from tests.sources.images.pictures import SAMPLES, animation, picture, png_of, rotated, spoiled

ROUNDS = int(os.environ.get("RECORDMILL_FUZZ_ROUNDS", 150))


def tensorflow_shape(content):
    import tensorflow as tf

    try:
        return tuple(tf.io.decode_image(content).shape[-3:])
    except tf.errors.OpError:
        return None


def checked_shape(content):
    try:
        return check_image(content)[2:5]
    except BadImage:
        return None


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("sample", SAMPLES)
def test_nothing_passes_that_tensorflow_refuses_or_sizes_otherwise(sample):
    content, chance = SAMPLES[sample](), random.Random(sample)
    assert checked_shape(content) == tensorflow_shape(content) is not None
    damaged = [spoiled(content, chance) for _ in range(ROUNDS)]
    passed = [(each, shape) for each in damaged if (shape := checked_shape(each))]
    assert len(passed) < len(damaged)
    assert [each.hex() for each, shape in passed if shape != tensorflow_shape(each)] == []


def test_real_and_awkward_files(shared_data):
    paths = (shared_data / "images" / "awkward").iterdir()
    shapes = {path.name: checked_shape(path.read_bytes()) for path in paths}
    folder = shared_data / "images" / "awkward"
    assert shapes == {name: tensorflow_shape((folder / name).read_bytes()) for name in shapes}
    refused = {name for name, shape in shapes.items() if not shape}
    assert refused == {"hopper.tif", "truncated_image.png", "truncated_jpeg.jpg"}


def claiming(format, side):
    """A tiny file whose header claims a huge size."""
    content = picture(format=format)
    if format == "JPEG":
        at = content.index(b"\xff\xc0") + 5
        return content[:at] + struct.pack(">HH", side, side) + content[at + 4 :]
    if format == "BMP":
        return content[:18] + struct.pack("<ii", side, side) + content[26:]
    (_, header), *rest = [(name, bytes(body)) for name, body in chunks_of(content)]
    return png_of([(b"IHDR", struct.pack(">II", side, side) + header[8:]), *rest])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "the file is empty"),
        (b"<html>Not found", 'not an image: it starts with "<html>Not found"'),
        (picture(format="TIFF"), "TensorFlow cannot decode TIFF.*reencode"),
        (picture(format="BMP", mode="P"), "cannot decode the colors of a BMP with a palette"),
        (animation("WEBP"), "cannot decode an animated WebP"),
        (picture(format="BMP") + bytes(2), "cannot decode a BMP that goes on after"),
        (b"\0\0\0\x18ftypheic" + bytes(20), "HEIC images cannot be read"),
        (claiming("JPEG", 10_001), "10,001 x 10,001 pixels, and the limit is 100,000,000"),
        (claiming("PNG", 2**31 - 1), "the limit is 100,000,000"),
        (claiming("BMP", 10_001), "the limit is 100,000,000"),
        (claiming("BMP", 60_000), "the limit is 100,000,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_reasons(content, reason):
    with pytest.raises(BadImage, match=reason):
        check_image(content)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_rotations_are_noticed(format):
    found = [check_image(picture(format=format, exif=rotated(n))).is_rotated for n in (1, 2, 6, 8)]
    assert found == [False, True, True, True]


def pixels_of(content, **reencode):
    import tensorflow as tf

    written = picture_of(content, Images(reencode={"format": "png"} | reencode))
    pixels = tf.io.decode_image(written.content).numpy()
    assert pixels.shape == written[2:5] and not check_image(written.content).is_rotated
    return pixels


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_reencoding_applies_the_rotation(format):
    turned = picture(format=format, exif=rotated(6))
    assert np.array_equal(pixels_of(turned), np.rot90(pixels_of(picture(format=format)), -1))
    assert pixels_of(turned, height=12).shape == (12, 8, 3)


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({"width": 12, "color": "gray"}, (8, 12, 1)),
        ({"height": 5, "width": 50, "format": "jpeg"}, (5, 50, 3)),
        ({"height": 2}, (2, 3, 3)),
    ],
)
def test_reencoded_sizes(options, shape):
    assert {pixels_of(make(), **options).shape for make in list(SAMPLES.values())[:4]} == {shape}


def test_reencoding_keeps_what_a_viewer_shows():
    whole = pixels_of(picture(format="PNG"))
    middle = pixels_of(picture(format="PNG"), height=16, width=16, crop=True)
    assert np.array_equal(middle, whole[:, 4:20])
    deep = picture(format="PNG", mode="I;16")
    assert np.array_equal(pixels_of(deep)[..., 0], np.asarray(Image.open(io.BytesIO(deep))) // 257)
    clear = io.BytesIO()
    Image.new("RGBA", (2, 2), (9, 9, 9, 0)).save(clear, "PNG")
    assert (pixels_of(clear.getvalue()) == 255).all()
    with pytest.raises(BadImage, match="cut short"):
        pixels_of(picture()[:-40])


def test_required_channels_and_size():
    assert picture_of(picture(), Images(channels=3, height=16, width=24)).content == picture()
    with pytest.raises(BadImage, match="has channels 1, and the spec requires 3"):
        picture_of(picture(mode="L"), Images(channels=3))
    with pytest.raises(BadImage, match="has width 24, and the spec requires 16"):
        picture_of(picture(), Images(width=16))
