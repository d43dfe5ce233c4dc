"""Checking a JPEG by reading every bit of it."""

import re
import struct

import simplejpeg

from recordmill.sources.images.jpeg_scan import first_tile
from recordmill.sources.images.picture import (
    BadImage,
    NeedsReencoding,
    Picture,
    check_pixels,
    damaged,
    is_rotation,
    opened,
)

# A marker with a length. Bytes before it that belong to no segment are passed over.
SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xd9-\xfe])(..)", re.DOTALL)
APP1, START_OF_SCAN = 0xE1, 0xDA
FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
DECODABLE_FRAMES = {0xC0, 0xC1, 0xC2, 0xC9, 0xCA}
LOSSLESS_FRAME = 0xC3
# What the strict decoder stops at, though cameras and editors write it and no pixel is lost.
HARMLESS = re.compile(
    r"extraneous bytes before marker 0x(?!d[0-7])|Invalid SOS parameters|unknown JFIF revision"
    r"|Could not determine subsampling"
)
SMALL_BYTES = 8 << 10  # up to here, decoding is as quick as setting out to follow the codes


def check_jpeg(content: bytes) -> Picture:
    picture = read_header(content)
    if len(content) > SMALL_BYTES and is_plainly_sound(content):
        return picture
    if complaint := complaint_about(content):
        if not HARMLESS.search(complaint):
            raise damaged("JPEG", complaint)
        check_leniently(content)
    return picture


def is_plainly_sound(content: bytes) -> bool:
    """In half the decoder's time. It still judges the headers, on the first few pixels."""
    tile = first_tile(content)
    return tile is not None and not complaint_about(tile)


def complaint_about(content: bytes) -> str | None:
    """What a strict decoder stops at, working in gray and at an eighth of the size."""
    try:
        simplejpeg.decode_jpeg(content, "GRAY", min_height=1, min_width=1, strict=True)
    except (ValueError, KeyError) as error:
        return str(error) or "the decoder gives no cause"
    return None


def read_header(content: bytes) -> Picture:
    at, frame, is_rotated = 2, None, False
    while (found := SEGMENT.search(content, at)) and (marker := found[1][0]) != START_OF_SCAN:
        start = found.end()
        at = start + max(int.from_bytes(found[2]) - 2, 0)
        if marker == APP1 and content.startswith(b"Exif\0\0", start):
            is_rotated |= is_rotation(content[start + 6 : at])
        elif marker in FRAMES and not frame and start + 6 <= len(content):
            frame = (marker, *struct.unpack_from(">BHHB", content, start))
    if not found or not frame:
        raise damaged("JPEG", "it ends before its pixels start")
    marker, bits, height, width, components = frame
    check_pixels(height, width)
    if marker == LOSSLESS_FRAME and bits == 8:
        raise NeedsReencoding("a lossless JPEG")
    if marker not in DECODABLE_FRAMES or bits != 8:
        kind = "a rare coding" if bits == 8 else f"{bits} bits a value"
        raise BadImage(f"a JPEG with {kind} cannot be read. Save it as an ordinary JPEG or PNG.")
    return Picture(content, "jpeg", height, width, 1 if components == 1 else 3, is_rotated)


def check_leniently(content: bytes) -> None:
    with opened(content, "JPEG") as image:
        image.draft(None, (1, 1))
        image.load()
    # Pillow stops at the last pixel, and TensorFlow reads on to the end of the image.
    at, content = 2, content + bytes(2)
    while found := SEGMENT.search(content, at):
        if found[1] == b"\xd9":
            return
        at = found.end() + max(int.from_bytes(found[2]) - 2, 0)
    raise damaged("JPEG", "its end marker is missing")
