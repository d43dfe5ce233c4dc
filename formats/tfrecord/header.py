"""Recognizing a TFRecord file, without loading any kernel."""

import google_crc32c

HEADER, TRAILER = 12, 4  # the bytes of a frame before and after its payload


def is_tfrecord(start: bytes) -> bool:
    """Whether these bytes begin with a length and its masked checksum."""
    crc = google_crc32c.value(start[:8])
    masked = ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
    return start[8:HEADER] == masked.to_bytes(4, "little")
