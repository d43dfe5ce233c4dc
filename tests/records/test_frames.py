import gzip
import io
import random
import struct

import google_crc32c
import pytest

from recordmill import DataError
from recordmill.core.source import Span
from recordmill.records.frames import read_records, records_in
from recordmill.records.header import is_tfrecord
from recordmill.schemas.limits import MAX_RECORD_BYTES
from recordmill.sources.tfrecord.spans import align, walk
from recordmill.storage.listing import InputFile
from recordmill.storage.with_archives import Files
from tests.tf_records import write_records

PAYLOADS = [random.Random(size).randbytes(size) for size in (5, 0, 300, 1, 8, 70, 0)]


def texts(blocks):
    return [block.payloads.text(row) for block in blocks for row in range(len(block))]


def offsets(payloads):
    return [sum(len(each) + 16 for each in payloads[:count]) for count in range(len(payloads) + 1)]


@pytest.fixture
def content(tmp_path):
    write_records(tmp_path / "sound", PAYLOADS)
    return (tmp_path / "sound").read_bytes()


@pytest.mark.parametrize("compression", ["", "GZIP"])
@pytest.mark.parametrize("block_bytes", [1, 7, 16, 21, 100, 1 << 20])
def test_any_block_size_gives_the_payloads_and_their_places(tmp_path, compression, block_bytes):
    path = write_records(tmp_path / "no ending", PAYLOADS, compression)
    blocks = list(records_in(Files(), path, block_bytes))
    assert texts(blocks) == PAYLOADS
    places = [
        (each.before + row, each.offset_of(row)) for each in blocks for row in range(len(each))
    ]
    assert places == list(enumerate(offsets(PAYLOADS)[:-1]))


def test_a_plain_file_that_begins_like_gzip_is_read_as_plain(tmp_path):
    payload = bytes(0x088B1F)
    path = write_records(tmp_path / "plain", [payload])
    assert (tmp_path / "plain").read_bytes().startswith(b"\x1f\x8b\x08")
    assert texts(records_in(Files(), path)) == [payload]


def test_every_flipped_byte_is_named_by_its_record(content):
    starts = offsets(PAYLOADS)
    for at in range(len(content)):
        damaged = bytearray(content)
        damaged[at] ^= 1 << at % 8
        start = max(start for start in starts if start <= at)
        with pytest.raises(DataError, match=rf"^name, .*offset {start}:"):
            list(read_records(io.BytesIO(damaged), "name", 64))


def test_every_cut_inside_a_record_is_noticed(content):
    starts = offsets(PAYLOADS)
    for size in range(len(content)):
        blocks = read_records(io.BytesIO(content[:size]), "name", 64)
        if size in starts:
            assert texts(blocks) == PAYLOADS[: starts.index(size)]
        else:
            with pytest.raises(DataError, match="ends inside" if size >= 12 else "first bytes"):
                list(blocks)


def test_a_cut_gzip_file_is_an_error(tmp_path, content):
    (tmp_path / "cut").write_bytes(gzip.compress(content)[:-4])
    with pytest.raises(DataError, match="gzip data is cut short"):
        list(records_in(Files(), str(tmp_path / "cut")))


@pytest.mark.parametrize("length", [MAX_RECORD_BYTES + 1, 2**63, 2**64 - 1])
def test_a_huge_length_is_refused_before_anything_is_allocated(length):
    crc = google_crc32c.value(struct.pack("<Q", length))
    header = struct.pack("<QI", length, ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)
    with pytest.raises(DataError, match="longer than the limit of 256 MiB"):
        list(read_records(io.BytesIO(header), "name"))


def test_is_tfrecord(content):
    assert is_tfrecord(content)
    assert not any(map(is_tfrecord, [b"", content[:11], bytes(99), b"a,b,c\n1,2,3\n4,5,6\n"]))


@pytest.mark.parametrize("step", [1, 5, 16, 37, 200, 900])
def test_spans_are_cut_at_true_boundaries_though_payloads_hold_frames(tmp_path, content, step):
    payloads = [content, b"x", content[:-3], content * 2, b""]
    path = write_records(tmp_path / "nested", payloads)
    starts = offsets(payloads)
    file = InputFile(path, starts[-1], 0, "train")
    cuts = [Span(file, at, min(at + step, file.size)) for at in range(0, file.size, step)]
    spans = align(Files(), [(span, walk(Files(), span)) for span in cuts])
    for cut, span in zip(cuts, spans, strict=True):
        first, last = (sum(start < edge for start in starts) for edge in (cut.start, cut.stop))
        assert (span.start, span.stop, span.detail) == (starts[first], starts[last], first)
