"""Archives that are damaged, hostile or of a kind that is not read."""

import gzip
import io
import struct
import tarfile
from unittest.mock import patch

import numpy as np
import pytest

from recordmill import DataError, RecordmillError
from tests.commands import status_of
from tests.fuzz.direct import read_directly
from tests.oracle import manifest_of
from tests.sizes import units_of
from tests.storage.packing import link, pack, packed, table

MEMBERS = {"a.csv": table(0, 20), "b.csv": table(20, 40)}
ZIP, STORED, TAR = (packed(kind, MEMBERS) for kind in ("zip", "stored.zip", "tar"))
GZIP = packed("tar.gz", MEMBERS)
FLAGS, METHOD, PACKED_SIZE, SIZE, COMMENT_SIZE, OFFSET = 8, 10, 20, 24, 32, 42


def changed(content, at, new):
    return content[:at] + new + content[at + len(new) :]


def with_entry(field, form, value, content=ZIP, find=bytes.index):
    """A zip with one field of its directory set."""
    return changed(content, find(content, b"PK\1\2") + field, struct.pack(form, value))


def header(name, size, kind=tarfile.REGTYPE):
    made = tarfile.TarInfo(name)
    made.size, made.type = size, kind
    return made.tobuf(tarfile.GNU_FORMAT)


MULTIPLYING = {f"{n}/{name}": link(f"../{n + 1}") for n in range(30) for name in "ab"}
DAMAGED = "cut short or damaged"
REFUSED = {
    "a cut zip": ("zip", ZIP[:-30], f"{DAMAGED} .it does not end with"),
    "a web page": ("zip", b"<html>Sign in</html>", "download it again"),
    "no bytes": ("tar", b"", "neither a zip nor a tar"),
    "a gzip file": ("tgz", gzip.compress(table(0, 99).encode()), "neither a zip nor a tar"),
    "an empty zip": ("zip", packed("zip", {}), "the archive is empty"),
    "an empty tar": ("tar", packed("tar", {}), "the archive is empty"),
    "a changed byte": ("zip", STORED.replace(b"17,w", b"71,w"), "a.csv: .*its checksum"),
    "a changed name": ("zip", ZIP.replace(b"a.csv", b"c.csv", 1), "header differs"),
    "a smaller size": ("zip", with_entry(SIZE, "<I", 9), f"a.csv: the archive is {DAMAGED}"),
    "a lost entry": ("zip", with_entry(COMMENT_SIZE, "<H", 51), "lists 1 of 2 members"),
    "a wiped directory": ("zip", ZIP[:-18] + bytes(18), "has content, but its directory lists no"),
    "a password": ("zip", with_entry(FLAGS, "<H", 1), "in.zip/a.csv is encrypted. Unpack"),
    "Deflate64": ("zip", with_entry(METHOD, "<H", 9), "packed with Deflate64"),
    "overlapping": ("zip", with_entry(OFFSET, "<I", 0, find=bytes.rindex), "overlaps another"),
    "a split zip": ("zip", changed(ZIP, len(ZIP) - 18, b"\1"), "a split zip. Join the parts"),
    "a zip bomb": ("zip", with_entry(SIZE, "<I", 2**32 - 2), "limit of 1,000 times its size"),
    "a tar bomb": ("tgz", gzip.compress(header("a.csv", 2**40)), "limit of 1,000 times its size"),
    "a huge name": ("tar", TAR[:1024] + header("x", 2**30, b"L") + TAR, "a header claims"),
    "cut in a member": ("tar", TAR[:1600], DAMAGED),
    "cut early": ("tar", header("a.csv", 2**40) + bytes(512), f"{DAMAGED} .a.csv is not whole"),
    "cut between members": ("tar", TAR[:1024], "lacks the mark that ends a tar"),
    "a bad header": ("tar", changed(TAR, 1030, b"?"), "no tar header at byte 1,024"),
    "a zeroed header": ("tar", changed(TAR, 1024, bytes(512)), "goes on after its end"),
    "two tars": ("tar", TAR + TAR, "several tars in a row"),
    "a cut gzip": ("tgz", GZIP[:-4], f"the gzip data is {DAMAGED}"),
    "gzip's checksum": ("tgz", changed(GZIP, len(GZIP) - 8, b"????"), "CRC check failed"),
    "sparse": ("tar", header("a.csv", 0, b"S") + bytes(1024), "a.csv is a sparse file"),
    "dots in a zip": ("zip", packed("zip", {"..\\a.csv": "x"}), "could not be unpacked inside"),
    "dots in a tar": ("tar", packed("tar", {"a/../../b": "x"}), "could not be unpacked inside"),
    "a link out": ("tar", packed("tar", {"a.csv": link("../real.csv")}), "not in the archive"),
    "links in a ring": ("tar", packed("tar", {"a": link("b"), "b": link("a")}), "not in the arc"),
    "multiplying links": ("tar", packed("tar", MULTIPLYING | {"30/a": "x"}), "links lead to more"),
    "nested": ("zip", packed("zip", {"a.tar": TAR}), "in.zip/a.tar is an archive inside"),
    "no data": ("zip", packed("zip", {"README.md": "?"}), "holds no data files"),
    "a workbook": ("xlsx", packed("zip", {"xl/workbook.xml": "?"}), "an Excel workbook"),
    "no ending": ("bin", ZIP, "give it the ending .zip"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_clear_refusal(case, write):
    ending, content, message = REFUSED[case]
    write(table(0, 1), "real.csv")
    with (
        patch("recordmill.storage.archives.members.MAX_LINKED", 1000),
        pytest.raises(RecordmillError, match=message) as refusal,
    ):
        read_directly(write(content, f"in.{ending}"), None)
    assert f"in.{ending}" in str(refusal.value)


def test_the_command_prints_one_error_and_writes_nothing(write, tmp_path, capsys):
    path = write(REFUSED["a changed byte"][1], "in.zip")
    assert status_of("convert", path, "--output", tmp_path / "out") == 1
    assert capsys.readouterr().err.startswith(f"error: {path}/a.csv: the archive is cut short")
    assert not list(tmp_path.glob("out/*"))


def test_too_many_members(tmp_path):
    with (
        patch("recordmill.storage.archives.members.MAX_MEMBERS", 1),
        pytest.raises(DataError, match="more than the limit of 1 members"),
    ):
        read_directly(pack(tmp_path / "in", "tar", MEMBERS), None)


@pytest.mark.parametrize("kind", ["stored.zip", "zip"])
def test_a_large_member_is_held_to_its_checksum_even_in_ranges(kind, write, large_members):
    content = with_entry(16, "<I", 1, packed(kind, {"a.csv": table(0, 20_000)}))
    with units_of(20_000), pytest.raises(DataError, match="does not match its checksum"):
        read_directly(write(content, "in.zip"), {"features": {"id": {"type": "int64"}}})


def test_so_is_the_second_array_of_a_table(write, large_members):
    np.save(buffer := io.BytesIO(), np.arange(20_000))
    content = packed("stored.zip", dict.fromkeys(["x.npy", "y.npy"], buffer.getvalue()))
    content = changed(content, len(content) - 9000, b"?")
    with units_of(50_000), pytest.raises(DataError, match="y.npy: .*does not match its checksum"):
        read_directly(write(content, "in.zip"), None)


def test_what_is_passed_over_inside_an_archive_is_said(convert, tmp_path):
    members = [("a.csv", table(0, 9)), ("a.csv", table(0, 2)), ("more.zip", ZIP)]
    manifest = manifest_of(convert(pack(tmp_path / "in", "tar", members), statistics=False))
    assert (manifest["rows_read"], manifest["skipped"]) == (2, {"other_files": 1})
    assert "in.tar/more.zip is an archive inside an archive" in manifest["warnings"][0]
    assert "in.tar/a.csv is in its archive more than once" in manifest["warnings"][1]
