"""Any bytes give a Picture or a BadImage, and an EXIF block of any bytes gives an answer."""

import warnings
from functools import cache

from recordmill.formats.images.checks import check_image
from recordmill.formats.images.picture import BadImage, is_rotation
from recordmill.formats.images.reencode import picture_of
from recordmill.schemas.images import Images
from recordmill.schemas.limits import MAX_IMAGE_PIXELS
from tests.formats.images.pictures import SAMPLES, picture, rotated, spoiled
from tests.fuzz.mutation import mutated

REENCODED = Images(reencode={"format": "png", "height": 4, "width": 6})


@cache
def originals():
    turned = [picture(format=name, exif=rotated(6)) for name in ("JPEG", "PNG", "WEBP", "TIFF")]
    return [*(make() for make in SAMPLES.values()), *turned, picture(format="BMP", mode="P")]


def check_picture(rng, folder):
    exif = mutated(rng, rotated(6).tobytes()[6:])
    assert is_rotation(exif) in (True, False)
    if rng.random() < 0.1:
        content = picture(format=rng.choice(["JPEG", "PNG", "WEBP"]), exif=b"Exif\0\0" + exif)
    else:
        content = rng.choice(originals())
        content = spoiled(content, rng) if rng.random() < 0.6 else mutated(rng, content)
    (folder / "input").write_bytes(content)
    options = REENCODED if rng.random() < 0.2 else Images()
    try:
        with warnings.catch_warnings(action="ignore"):
            found = picture_of(content, options)
    except BadImage:
        return False
    assert 0 < found.height * found.width <= MAX_IMAGE_PIXELS and 1 <= found.channels <= 4
    assert check_image(found.content) == found if options.reencode else found.content == content
    return True
