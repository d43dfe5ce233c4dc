import itertools
import struct

import numpy as np
import pytest

from recordmill.sources.images import jpeg, jpeg_scan
from recordmill.sources.images.jpeg import SMALL_BYTES, complaint_about, is_plainly_sound
from recordmill.sources.images.jpeg_scan import first_tile
from tests.sources.images.pictures import photo


@pytest.mark.parametrize("quality", [1, 75, 100])
@pytest.mark.parametrize("size", [(1, 1), (16, 16), (17, 9), (150, 33)])
def test_every_usual_kind_of_baseline_file_is_followed_to_its_end(size, quality):
    kinds = itertools.product(["RGB", "L"], [0, 1, 2], [False, True], [0, 1, 7])
    for mode, subsampling, optimize, restart in kinds:
        options = {"subsampling": subsampling, "optimize": optimize, "quality": quality}
        content = photo(0, mode, size, restart_marker_blocks=restart, **options)
        assert is_plainly_sound(content) and is_plainly_sound(content + b"a trailer")


def test_real_photos_are_followed_to_their_end(shared_data):
    paths = [path for path in shared_data.glob("images/**/*.jpg") if "awkward" not in path.parts]
    assert paths and all(is_plainly_sound(path.read_bytes()) for path in paths)


@pytest.mark.parametrize("options", [{"progressive": True}, {"mode": "CMYK"}])
def test_other_kinds_are_left_to_the_decoder(options):
    content = photo(**options)
    assert not is_plainly_sound(content) and jpeg.check_jpeg(content).width == 150


def test_a_large_plain_file_is_not_decoded(monkeypatch):
    decoded, content = [], photo()
    monkeypatch.setattr(jpeg, "complaint_about", lambda each: decoded.append(len(each)))
    jpeg.check_jpeg(content)
    assert len(content) > SMALL_BYTES > sum(decoded) > 0


@pytest.mark.parametrize("options", [{}, {"optimize": True, "restart_marker_blocks": 1}])
def test_no_flipped_bit_and_no_cut_passes_that_the_decoder_refuses(options):
    content = photo(size=(40, 20), **options)
    flipped = [
        content[:at] + bytes([content[at] ^ 1 << bit]) + content[at + 1 :]
        for at in range(len(content))
        for bit in range(8)
    ]
    cut = [content[:at] + end for at in range(len(content) - 2) for end in (b"", b"\xff\xd9")]
    passed = list(filter(is_plainly_sound, flipped))
    assert 0 < len(passed) < len(flipped) and not any(map(complaint_about, passed))
    assert not any(map(is_plainly_sound, cut))


def gray_jpeg(height, width, ac_table, codes):
    """Each block starts with the bit 0. `ac_table` is 16 counts of codes, and their symbols."""
    segments = {
        0xDB: bytes([0, *[1] * 64]),
        0xC0: struct.pack(">BHH4B", 8, height, width, 1, 1, 0x11, 0),
        0xC4: bytes([0, 1, *[0] * 15, 0, 0x10, *ac_table]),
        0xDA: bytes([1, 1, 0, 0, 63, 0]),
    }
    headers = (struct.pack(">BBH", 0xFF, n, len(body) + 2) + body for n, body in segments.items())
    return b"".join([b"\xff\xd8", *headers, codes, b"\xff\xd9"])


@pytest.mark.parametrize("side", [65_500, 65_501])
def test_a_side_is_held_to_the_decoders_limit(side):
    only_end_of_block, codes = [1, *[0] * 15, 0], bytes(2047)
    for content in (gray_jpeg(*size, only_end_of_block, codes) for size in [(8, side), (side, 8)]):
        assert is_plainly_sound(content) == (complaint_about(content) is None) == (side == 65_500)


def test_the_longest_block_stays_in_bounds_when_it_is_cut_off(monkeypatch):
    monkeypatch.setattr(jpeg_scan, "scratch", np.zeros)  # so that what lies past the end is codes
    sixteen_bits_and_ten = [*[0] * 15, 1, 10]
    assert not is_plainly_sound(gray_jpeg(8, 8, sixteen_bits_and_ten, b""))


def test_more_codes_than_their_length_allows_are_not_laid_out():
    assert first_tile(gray_jpeg(8, 8, [200, *[0] * 15, *[0] * 200], b"\x3f")) is None
