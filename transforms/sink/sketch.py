"""The sketch of a batch's records that is staged with it, for finding leaks."""

import numpy as np
import pyarrow as pa

from recordmill.quality.leaks import ENCODED_IMAGE, sketch_of
from recordmill.records.record_hashes import column_hashes, frame_hashes


class Sketcher:
    """Frames are much quicker to hash while they are in the cache. A job keeps to one way."""

    def __init__(self, rows: pa.RecordBatch, is_encoded: bool) -> None:
        # An image is the same under any name and label.
        has_image = rows.schema.get_field_index(ENCODED_IMAGE) >= 0
        self.rows = rows.select([ENCODED_IMAGE]) if has_image else rows
        self.takes_frames = is_encoded and not has_image
        self.hashes: list[np.ndarray] = []

    def see(self, data: np.ndarray, ends: np.ndarray) -> None:
        if self.takes_frames:
            self.hashes.append(frame_hashes(data, ends))

    def to_bytes(self) -> bytes:
        hashes = np.concatenate(self.hashes) if self.takes_frames else column_hashes(self.rows)
        return sketch_of(hashes).to_bytes()
