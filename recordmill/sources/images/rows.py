"""From the catalog's entries to a batch: each image read, checked and given its features."""

import struct
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import google_crc32c
import numpy as np

from recordmill.core.batch import Batch, Origin, Passage
from recordmill.core.cells import Cells, padded
from recordmill.core.columns import column_index
from recordmill.core.ledger import Fault, Ledger, Reject
from recordmill.core.ragged import texts_array
from recordmill.core.source import Reading
from recordmill.schemas.feature import Feature
from recordmill.schemas.image_keys import ENCODED, SOURCE_ID
from recordmill.schemas.images import Images
from recordmill.schemas.limits import MAX_RECORD_BYTES
from recordmill.sources.images.catalog import Entry
from recordmill.sources.images.labels import CLASS_TEXT, LABEL, image_options
from recordmill.sources.images.picture import BadAnnotation, BadImage, Picture
from recordmill.sources.images.reencode import reframed_picture
from recordmill.sources.text.features import Parsed, batch_of, parse_feature
from recordmill.storage.names import as_bytes
from recordmill.storage.protocol import Storage

FILENAME = "image/filename"
FILE_FEATURES = {
    ENCODED: Feature(type="bytes"),
    "image/format": Feature(type="bytes"),
    "image/height": Feature(type="int64"),
    "image/width": Feature(type="int64"),
    "image/channels": Feature(type="int64"),
    FILENAME: Feature(type="bytes"),
}
NO_LABEL = (
    "the image has no label: no class folder holds it, and no label file gives it one. Give it "
    "one, remove it, or declare {name}: {{type: {type}, required: false{column}}}."
)
ROTATED = (
    "an EXIF rotation, which TensorFlow does not apply, is in {count} of the images, so a model "
    "sees them turned or mirrored. To apply it, put images: {reencode: {format: jpeg}} in a spec."
)
FOUR_AXES = (
    "GIF or WebP is the format of {count} of the images, and tf.io.decode_image gives those a "
    "fourth axis unless it is called with expand_animations=False."
)


class RawImage(NamedTuple):
    """A file as an input row. Its hash is of its content, so a new name keeps its split."""

    shown: bytes
    digest: bytes

    def text(self, index: int) -> bytes:
        return self.shown

    def hashes(self, seed: int) -> np.ndarray:
        bounds = np.array([[0], [len(self.digest)]], np.int32)
        return Cells(padded(self.digest), bounds[0], bounds[1]).hashes(seed)


class Loaded(NamedTuple):
    entry: Entry
    picture: Picture
    digest: bytes
    values: Mapping[str, Any] = {}  # of its annotations, by column
    counts: Mapping[str, int] = {}  # of what was passed over in those, and of things to warn of


def read_images(entries: Sequence[Entry], reading: Reading, storage: Storage) -> Batch:
    options = image_options(reading)
    loaded, rejects, dropped = [], [], Counter[str]()
    for entry in entries:
        if cause := drop_cause(entry):
            dropped[cause] += 1
            continue
        try:
            loaded.append(load(entry, options, reading.options.encoding, storage))
        except BadImage as bad:
            rejects.append(reject_of(entry, bad))
    ledger = Ledger(
        rows_read=len(entries),
        bytes_read=sum(entry.file.size for entry in entries if entry.has_image),
        rejects=tuple(rejects),
        dropped=dropped,
        notices=picture_notices([each.picture for each in loaded]),
    )
    parsed: dict[str, Parsed] = {}
    if any(entry.annotated for entry in entries):
        from recordmill.sources.annotations.columns import annotated_columns

        loaded, parsed, own = annotated_columns(loaded, reading)
        ledger += own
    whole_file = np.zeros(1, np.int64)
    passages = [
        Passage(entry.file.path, whole_file, RawImage(entry.raw or as_bytes(entry.name), digest))
        for entry, _, digest, _, _ in loaded
    ]
    parsed = {
        name: parsed.get(name) or feature_of(name, feature, loaded, reading)
        for name, feature in reading.features.items()
    }
    return batch_of(parsed, Origin.of(*passages), ledger)


def picture_notices(pictures: Sequence[Picture]) -> Counter[str]:
    rotated = sum(each.is_rotated for each in pictures)
    four_axes = sum(each.format in ("gif", "webp") for each in pictures)
    return +Counter({ROTATED: rotated, FOUR_AXES: four_axes})


def drop_cause(entry: Entry) -> str | None:
    return entry.annotated and entry.annotated.left_out


def reject_of(entry: Entry, bad: BadImage, column: str | None = None) -> Reject:
    path, line = (bad.path, bad.line) if isinstance(bad, BadAnnotation) else (None, entry.line)
    raw = (entry.raw or as_bytes(entry.name)).decode("utf-8", "backslashreplace")
    return Reject(path or entry.file.path, line or None, column, str(bad), raw)


def load(entry: Entry, options: Images, encoding: str | None, storage: Storage) -> Loaded:
    if entry.problem:
        raise BadImage(entry.problem)
    if entry.file.size > MAX_RECORD_BYTES:
        limit = f"{MAX_RECORD_BYTES >> 20} MiB"
        raise BadImage(f"the file is larger than the limit of {limit}. Shrink or remove it.")
    content = storage.read(entry.file.path)
    digest = struct.pack("<II", google_crc32c.value(content), len(content))
    picture, reframing = reframed_picture(content, options)
    if not entry.annotated:
        return Loaded(entry, picture, digest)
    from recordmill.sources.annotations.values import ImageValues

    own = ImageValues(entry, picture, reframing, options, encoding, storage)
    return Loaded(entry, picture, digest, own.read(), own.counts)


def feature_of(name: str, feature: Feature, loaded: Sequence[Loaded], reading: Reading) -> Parsed:
    """All but the image itself is read from text, so that every key of a feature works on it."""
    columns = feature.input_columns(name)
    if columns == [ENCODED]:
        return Parsed(texts_array([each.picture.content for each in loaded]))
    texts = [text for column in columns for text in texts_of(column, loaded)]
    cells = Cells.of(texts_array(texts))
    rows = np.arange(len(texts)).reshape(len(columns), len(loaded))
    parsed = parse_feature(name, feature, [cells.take(some) for some in rows], reading.options)
    if columns == [LABEL] and not feature.may_be_absent:
        unlabelled = np.flatnonzero([not text for text in texts])
        column = f", column: {LABEL}" * (name != LABEL)
        reason = NO_LABEL.format(name=name, type=feature.type, column=column)
        parsed = parsed._replace(faults=[Fault(unlabelled, None, lambda _: reason), *parsed.faults])
    return parsed


def texts_of(column: str, loaded: Sequence[Loaded]) -> list[bytes]:
    entries = [each.entry for each in loaded]
    if column == FILENAME:
        return [as_utf8(entry.name) for entry in entries]
    if column == SOURCE_ID and any(each.values for each in loaded):
        return [each.values[SOURCE_ID] for each in loaded]
    if column == CLASS_TEXT:
        return [as_utf8(entry.label) for entry in entries]
    if column == LABEL:
        return [as_bytes(e.label) if e.class_id is None else b"%d" % e.class_id for e in entries]
    if column in FILE_FEATURES:
        return [str(getattr(each.picture, column.split("/")[1])).encode() for each in loaded]
    names = next((list(entry.cells) for entry in entries if entry.cells), [])
    index = column_index(names, column)
    return [b"" if index is None else entry.cells.get(names[index], b"") for entry in entries]


def as_utf8(name: str) -> bytes:
    return as_bytes(name).decode("utf-8", "backslashreplace").encode()
