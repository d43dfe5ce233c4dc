"""Whether TensorFlow will decode a file, and to what size, found without TensorFlow."""

import re
import struct

from recordmill.schemas.errors import show
from recordmill.sources.images.jpeg import check_jpeg
from recordmill.sources.images.picture import (
    ORIENTATION_TAG,
    BadImage,
    NeedsReencoding,
    Picture,
    check_pixels,
    damaged,
    opened,
)
from recordmill.sources.images.png import check_png

SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "WebP": rb"RIFF....WEBP",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb"....ftypavi[fs]",
    "JPEG2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "Netpbm": rb"P[1-6]\s+[#\d]",
    "HEIC": rb"....ftyp(?:hei[cx]|m[is]f1)",
    "JXL": rb"\xff\x0a|\0\0\0\x0cJXL ",
}
SIGNATURE = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), start) for name, start in SIGNATURES.items()),
    re.DOTALL,
)
SIGNATURE_BYTES = 32
WEBP_ANIMATION = 0x02
UNREADABLE = ("HEIC", "JXL")


def kind_of(content: bytes) -> str | None:
    found = SIGNATURE.match(content)
    return found.lastgroup if found else None


def check_image(content: bytes) -> Picture:
    kind = kind_of(content)
    if not content:
        raise BadImage("the file is empty. Copy it again, or remove it.")
    if kind is None:
        raise BadImage(f"the file is not an image: it starts with {show(content, 40)}. Remove it.")
    if kind in UNREADABLE:
        raise BadImage(f"{kind} images cannot be read. Save it as JPEG or PNG.")
    if kind not in CHECKS:
        raise NeedsReencoding(kind)
    return CHECKS[kind](content)


def check_bmp(content: bytes) -> Picture:
    """TensorFlow takes any BMP for plain rows of bytes, whatever its palette or compression."""
    with opened(content, "BMP") as image:
        start, header, width, _, _, bits, packing = struct.unpack_from("<IIiiHHI", content, 10)
        is_gray = bits == 8 and image.mode == "L"
        if header < 40 or packing not in ((0, 3) if bits == 32 else (0,)):
            raise NeedsReencoding("a compressed or OS/2 BMP")
        if not (is_gray or bits in (24, 32)):
            raise NeedsReencoding("the colors of a BMP with a palette or 16 bits")
        spare = len(content) - start - image.height * ((width * bits + 31) // 32 * 4)
        if spare < 0 or start < 14 + header:
            raise damaged("BMP", "it has too few pixels")
        if spare:
            raise NeedsReencoding("a BMP that goes on after its pixels")
        return Picture(content, "bmp", image.height, image.width, bits // 8)


def check_gif(content: bytes) -> Picture:
    with opened(content, "GIF") as image:
        size = image.size
        if image.tile[0][1] != (0, 0, *size) or struct.unpack_from("<HH", content, 6) != size:
            raise NeedsReencoding("a GIF whose first frame does not fill it")
        check_pixels(image.height * image.n_frames, image.width)
        for frame in range(image.n_frames):
            image.seek(frame)
            image.load()
        if image.size != size or not has_sound_blocks(content):
            raise damaged("GIF", "its blocks do not add up")
        return Picture(content, "gif", image.height, image.width, 3)


def has_sound_blocks(gif: bytes) -> bool:
    """Pillow passes over bytes that it does not know, and TensorFlow's giflib stops at them."""

    def after_colors(at: int, flags: int) -> int:
        return at + (6 << (flags & 7) if flags & 0x80 else 0)

    try:
        at = after_colors(13, gif[10])
        while gif[at] != ord(";"):
            if gif[at] == ord("!"):
                at += 2
            elif gif[at] == ord(",") and (gif[10] | gif[at + 9]) & 0x80:
                at = after_colors(at + 10, gif[at + 9]) + 1
                if not 2 <= gif[at - 1] <= 8:  # the bits of the shortest code
                    return False
            else:
                return False
            while gif[at]:
                at += gif[at] + 1
            at += 1
    except IndexError:
        return False
    return True


def check_webp(content: bytes) -> Picture:
    with opened(content, "WebP") as image:
        # TensorFlow 2.21 can crash on one.
        if image.n_frames > 1 or (content[12:16] == b"VP8X" and content[20] & WEBP_ANIMATION):
            raise NeedsReencoding("an animated WebP safely")
        image.load()
        is_rotated = image.getexif().get(ORIENTATION_TAG) in range(2, 9)
        return Picture(content, "webp", image.height, image.width, len(image.mode), is_rotated)


CHECKS = {
    "JPEG": check_jpeg,
    "PNG": check_png,
    "GIF": check_gif,
    "BMP": check_bmp,
    "WebP": check_webp,
}
