"""Recognizing a TFRecord file, without loading any kernel."""

import google_crc32c

from recordmill.schemas.formats import FORMATS
from recordmill.storage.names import ending_of, is_foreign

HEADER, TRAILER = 12, 4  # the bytes of a frame before and after its payload
# Label names and indexes, which TensorFlow Datasets and DALI keep beside shards.
SIDE_FILES = (".txt", ".index", ".tfindex")


def may_hold_records(path: str) -> bool:
    return not is_foreign(path, FORMATS["tfrecord"].endings) and ending_of(path) not in SIDE_FILES


def is_tfrecord(start: bytes) -> bool:
    """Whether these bytes begin with a length and its masked checksum."""
    crc = google_crc32c.value(start[:8])
    masked = ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
    return start[8:HEADER] == masked.to_bytes(4, "little")
