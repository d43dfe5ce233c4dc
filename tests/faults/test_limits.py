"""Past a limit there is a clear refusal, in a process whose memory and time are capped."""

import gzip
import struct
import zlib

import pytest

from recordmill.schemas import limits
from tests.faults import runs
from tests.fuzz.targets import framed


def endless(start):
    """Four gigabytes of one row, in a few megabytes."""
    return gzip.compress(start) + gzip.compress(b"7" * 2**24, 1) * 256


def huge_png():
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", header)
        + chunk(b"IDAT", zlib.compress(bytes(999)))
        + chunk(b"IEND", b"")
    )


def long_record():
    """A header, with a sound checksum, that announces a terabyte."""

    class Announced(bytes):
        def __len__(self):
            return 2**40

    return framed(b"\n\0") + framed(Announced(b"\n\0"))


WIDTH = limits.MAX_COLUMNS + 1
CASES = {
    "first row.csv.gz": (
        lambda: endless(b""),
        "line 1: the row is longer than the limit of 64 MiB",
    ),
    "later row.csv.gz": (lambda: endless(b"n\n" + b"1\n" * 50), "line 52: the row is longer"),
    "row.libsvm.gz": (lambda: endless(b"1 1:1\n" * 50 + b"1 1:"), "line 51: the row is longer"),
    "columns.csv": (lambda: b"c," * WIDTH + b"c\n" + b"1," * WIDTH + b"1\n", "the limit is 10,000"),
    "nesting.jsonl": (lambda: b'{"a":1}\n' + b'{"a":' * 10**6 + b"\n", "64"),
    "length.tfrecord": (long_record, "256 MiB"),
    "pixels/a.png": (huge_png, "100,000,000"),
}


@pytest.mark.parametrize("name", CASES)
def test_a_refusal(name, write, tmp_path):
    make, message = CASES[name]
    write(make(), f"in/{name}")
    arguments = [tmp_path / "in" / name.split("/")[0], "--output", tmp_path / "out", "--workers=1"]
    ended = runs.finish(runs.start(arguments, tmp_path / "log", runs.capped), tmp_path / "log")
    assert ended.status == 1 and "Traceback" not in ended.said, ended.said
    assert message in ended.said.replace(str(tmp_path), ""), ended.said


def test_a_spec_of_a_billion_aliases(write, tmp_path):
    levels = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(9))
    spec = write("a0: &a0 x\n" + "".join(levels), "spec.yaml")
    process = runs.start(["--spec", spec, "-o", tmp_path / "out"], tmp_path / "log", runs.capped)
    ended = runs.finish(process, tmp_path / "log")
    assert ended.status == 2 and "1,000,000 values" in ended.said
