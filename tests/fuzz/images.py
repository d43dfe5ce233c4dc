"""Any bytes give a Picture or a BadImage, and no JPEG is vouched for that the decoder refuses."""

import warnings
from functools import cache

from recordmill.schemas.images import Images
from recordmill.schemas.limits import MAX_IMAGE_PIXELS
from recordmill.sources.images.checks import check_image
from recordmill.sources.images.jpeg import complaint_about, is_plainly_sound
from recordmill.sources.images.picture import BadImage, is_rotation
from recordmill.sources.images.reencode import picture_of
from tests.fuzz.mutation import mutated
from tests.sources.images.pictures import SAMPLES, photo, picture, rotated, spoiled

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


@cache
def small_photo(seed):
    options = {"optimize": seed % 2, "subsampling": seed % 3, "restart_marker_blocks": seed % 5}
    size, quality = (1 + seed % 41, 1 + seed % 37), (20, 75, 90, 100)[seed // 30 % 4]
    return photo(seed, "L" if seed % 7 == 0 else "RGB", size, quality=quality, **options)


def check_codes(rng, folder):
    content = small_photo(rng.randrange(600))
    if rng.random() < 0.3:  # a header whose numbers are wrong, but likely
        at = content.index(b"\xff" + rng.choice([b"\xc0", b"\xc4", b"\xda"])) + rng.randrange(24)
        number = rng.choice([0, 1, 2, 3, 4, 0x10, 0x11, 0x12, 0x21, 0x22, 0x31, 63])
        content = content[:at] + bytes([number]) + content[at + 1 :]
    else:
        content = spoiled(content, rng) if rng.random() < 0.7 else mutated(rng, content)
    (folder / "input").write_bytes(content)
    is_vouched_for = is_plainly_sound(content)
    assert not is_vouched_for or complaint_about(content) is None
    return is_vouched_for
