"""Telling formats by the start of a file, without loading their readers."""

import re

from recordmill.records.header import is_tfrecord

__all__ = ["is_json", "is_libsvm", "is_tfrecord"]

LIBSVM_ROW = re.compile(rb"\s*[-+\d.,eE]+(:[-+\d.eE]+)?(\s+(qid|\d+):[^\s,;#]*)+\s*(#.*)?")


def ascii_of(start: bytes) -> bytes:
    return start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").replace(b"\r", b"\n")


def is_json(start: bytes) -> bool:
    return re.match(rb"\[?\s*\{", ascii_of(start)) is not None


def is_libsvm(start: bytes) -> bool:
    first = ascii_of(start).splitlines()[:50]
    lines = [line for line in first if line.strip() and line.lstrip()[:1] != b"#"]
    starts_with_number = lines and re.match(rb"\s*[-+\d.]", lines[0])
    return bool(starts_with_number) and any(map(LIBSVM_ROW.fullmatch, lines))
