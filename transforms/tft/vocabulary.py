"""The file of one of tf.Transform's vocabularies.

tf.Transform orders the entries in one step and writes them after a GroupByKey, which on a cluster
need not keep their order. Here one step does both, and gives the file that it gives locally.
"""

import hashlib
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf

from recordmill.compat.tft import maybe_add_empty_vocabulary_dummy
from recordmill.storage import files

RESERVED_COUNT = -1
Entry = tuple[Any, bytes]  # a count or another weight, and its token


def write_vocabulary(
    _: Any,
    options: Mapping[str, Any],
    scratch: str,
    counts: Iterable[Entry],
    reserved: Sequence[Iterable[bytes]] = ((),),
) -> Iterator[str]:
    """`options` are those of tf.Transform's node. Gives the path, which is new in each attempt."""
    entries = in_order(counts, list(reserved[0]), options["fingerprint_shuffle"])
    lines = (
        f"{count} ".encode() + token if options["store_frequency"] else token
        for count, token in maybe_add_empty_vocabulary_dummy(entries, options["input_dtype"])
    )
    path = f"{scratch}/{uuid.uuid4().hex}/{options['vocab_filename']}"
    if options["file_format"] == "text":
        files.write(path, b"".join(line + b"\n" for line in lines))
    else:
        files.write(path := f"{path}.tfrecord.gz", as_gzipped_records(lines))
    yield path


def in_order(counts: Iterable[Entry], reserved: list[bytes], by_hash: bool) -> list[Entry]:
    taken = set(reserved)
    entries = [(count, token) for count, token in counts if token not in taken]
    if by_hash:
        entries.sort(key=lambda entry: hashlib.sha1(entry[1]).digest())
    else:
        entries.sort(reverse=True)
    return [(RESERVED_COUNT, token) for token in reserved] + entries


def as_gzipped_records(lines: Iterable[bytes]) -> bytes:
    with tempfile.NamedTemporaryFile(prefix="recordmill-") as own:
        with tf.io.TFRecordWriter(own.name, "GZIP") as writer:
            for line in lines:
                writer.write(line)
        return files.read(own.name)
