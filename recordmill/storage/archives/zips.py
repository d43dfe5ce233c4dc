"""A zip's directory, and the bytes of its members.

`zipfile` reads the directory. It would need that again for each member, on each worker.
"""

import calendar
import io
import stat
import struct
import zipfile
import zlib
from contextlib import suppress
from functools import lru_cache
from typing import Any, BinaryIO

import deflate

from recordmill.schemas.errors import DataError, printable
from recordmill.storage import files
from recordmill.storage.archives.members import (
    MAX_NAME_LENGTH,
    UNPACK,
    Archive,
    Contents,
    Member,
    Place,
    ZipEntry,
    damaged,
)
from recordmill.storage.compression import (
    CHUNK_BYTES,
    XzStreams,
    damage_explained,
    open_compressed,
)
from recordmill.storage.protocol import FileInfo

METHODS = {0: None, 8: "deflate", 12: "bzip2", 14: "lzma", 93: "zstd", 95: "xz"}
OTHER_METHODS = {9: "Deflate64", 98: "PPMd"}
ENCRYPTED, HAS_UTF8_NAME = 0x41, 0x800
HEADER = struct.Struct("<4s22xHH")  # a member's signature, and the lengths of its name and extras
LONGEST_HEADER = HEADER.size + 2 * 0xFFFF
END = struct.Struct("<4sH4xH10x")  # the directory's signature, last disk and count of entries


def list_zip(file: BinaryIO, archive: FileInfo) -> Contents:
    contents = Contents(Archive(archive))
    entries, directory_start = read_directory(file, contents)
    entries.sort(key=lambda each: each.header_offset)
    stops = [*(each.header_offset for each in entries[1:]), directory_start]
    for entry, stop in zip(entries, stops, strict=False):
        name, member = member_of(entry, stop, archive)
        if stat.S_ISLNK(entry.external_attr >> 16) and member.size <= MAX_NAME_LENGTH:
            target = read_whole(f"{archive.path}/{name}", Place(contents.archive, member))
            contents.add_symbolic_link(name, target.decode("utf-8", "surrogateescape"))
        elif not name.endswith("/"):
            contents.add(name, member)
        elif member.size:
            raise damaged(archive.path, f"the folder {name} has content")
    return contents.finish()


def read_directory(file: BinaryIO, contents: Contents) -> tuple[list[zipfile.ZipInfo], int]:
    path = contents.path
    file.seek(max(contents.archive.file.size - END.size - 0xFFFF, 0))
    tail = file.read()
    if (at := tail.rfind(b"PK\5\6", 0, len(tail) - END.size + 4)) < 0:
        raise damaged(path, "it does not end with a zip's directory")
    _, last_disk, count = END.unpack_from(tail, at)
    if last_disk not in (0, 0xFFFF):
        raise DataError(
            f"{path} is the last part of a split zip. Join the parts, as with "
            "zip -s 0 PART.zip --out WHOLE.zip, and name the whole."
        )
    try:
        with zipfile.ZipFile(file) as directory:
            entries, start = directory.infolist(), directory.start_dir
    except (zipfile.BadZipFile, NotImplementedError, ValueError, struct.error) as error:
        raise damaged(path, error) from None
    if count not in (len(entries) & 0xFFFF, 0xFFFF):
        raise damaged(path, f"its directory lists {len(entries):,} of {count:,} members")
    if start and not entries:
        raise damaged(path, "it has content, but its directory lists no members")
    return entries, start


def member_of(entry: zipfile.ZipInfo, stop: int, archive: FileInfo) -> tuple[str, Member]:
    name = entry.orig_filename
    raw_name = name.encode(
        "utf-8" if name.isascii() or entry.flag_bits & HAS_UTF8_NAME else "cp437"
    )
    with suppress(UnicodeDecodeError):  # many tools write UTF-8, and do not say so
        name = raw_name.decode()
    name, method = name.replace("\\", "/"), entry.compress_type
    if entry.flag_bits & ENCRYPTED:
        raise DataError(printable(f"{archive.path}/{name} is encrypted. {UNPACK}"))
    if method not in METHODS:
        kind = OTHER_METHODS.get(method, f"method {method}")
        raise DataError(
            printable(f"{archive.path}/{name} is packed with {kind}, which is not read. {UNPACK}")
        )
    start, packed, size = entry.header_offset, entry.compress_size, entry.file_size
    if start < 0 or not start + HEADER.size + packed <= stop <= archive.size:
        raise damaged(archive.path, f"{name} overlaps another member, or lies outside")
    if (not method and packed != size) or (not size and entry.CRC):
        raise damaged(archive.path, f"the size of {name} is wrong")
    stop = min(stop, start + LONGEST_HEADER + packed)
    own = ZipEntry(METHODS[method], packed, stop, entry.CRC, zlib.crc32(raw_name))
    # Many zips give all members one fixed time, so the checksum is made its fraction of a second.
    return name, Member(size, seconds_of(entry.date_time) + entry.CRC / 2**32, start, own)


@lru_cache(maxsize=256)
def seconds_of(time: tuple[int, ...]) -> int:
    return calendar.timegm((time[0], min(max(time[1], 1), 12), *time[2:]))


def data_range(path: str, member: Member, start: bytes) -> range:
    """Where a member's packed data lies, counted from its header, with which `start` begins."""
    assert (entry := member.entry)
    signature, name_size, extra_size = HEADER.unpack_from(start.ljust(HEADER.size, b"\0"))
    name, first = start[HEADER.size : HEADER.size + name_size], HEADER.size + name_size + extra_size
    is_inside = member.offset + first + entry.packed_size <= entry.stop
    if signature != b"PK\3\4" or zlib.crc32(name) != entry.name_crc or not is_inside:
        raise damaged(path, "the member's header differs from the directory")
    return range(first, first + entry.packed_size)


def locate_data(path: str, place: Place) -> range:
    """Where a member's packed data lies in the archive."""
    assert (entry := place.member.entry)
    at = place.member.offset
    header = files.read_range(place.archive.file.path, at, entry.stop - entry.packed_size)
    found = data_range(path, place.member, header)
    return range(at + found.start, at + found.stop)


def read_whole(path: str, place: Place) -> bytes:
    """With one read, or one request."""
    assert (entry := place.member.entry)
    stored = files.read_range(place.archive.file.path, place.member.offset, entry.stop)
    found, size = data_range(path, place.member, stored), place.member.size
    packed = memoryview(stored)[found.start : found.stop]
    if entry.compression == "deflate" and size:
        try:
            content = bytes(deflate.deflate_decompress(packed, size))
        except deflate.DeflateError:
            raise damaged(path, "the member cannot be inflated") from None
    elif entry.compression and size:
        with damage_explained(entry.compression, path):
            content = unpacked(io.BytesIO(packed), entry.compression).read(size)
    else:
        content = bytes(packed[:size])
    if len(content) != size or deflate.crc32(content) != entry.crc:
        raise wrong_checksum(path)
    return content


def wrong_checksum(path: str) -> DataError:
    return damaged(path, "the member does not match its checksum")


class RunningCrc:
    """Checks a large member, once its bytes have all been read in order."""

    def __init__(self, path: str, member: Member) -> None:
        self.path, self.member = path, member
        self.covered = self.crc = 0

    def mark_checked(self) -> None:
        assert self.member.entry
        self.covered, self.crc = self.member.size, self.member.entry.crc

    def add(self, position: int, content: Any) -> None:
        assert self.member.entry
        if position <= self.covered < position + len(content):
            self.crc = deflate.crc32(memoryview(content)[self.covered - position :], self.crc)
            self.covered = position + len(content)
        if self.covered == self.member.size and self.crc != self.member.entry.crc:
            raise wrong_checksum(self.path)


def unpacked(packed: BinaryIO, compression: str) -> BinaryIO:
    if compression == "deflate":
        return io.BufferedReader(Inflated(packed))
    if compression != "lzma":
        return open_compressed(packed, compression)
    import lzma

    # After a version and a length come three small numbers in one byte, and the dictionary's size.
    bits, window = struct.unpack("<4xBI", packed.read(9).ljust(9, b"\0"))
    own = {"lc": bits % 9, "lp": bits // 9 % 5, "pb": bits // 45, "dict_size": window}
    filters = [{"id": lzma.FILTER_LZMA1, **own}]
    return io.BufferedReader(XzStreams(packed, format=lzma.FORMAT_RAW, filters=filters))


class Inflated(io.RawIOBase):
    def __init__(self, packed: BinaryIO) -> None:
        self.packed, self.stream = packed, zlib.decompressobj(-zlib.MAX_WBITS)

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        while not self.stream.eof:
            chunk = self.stream.unconsumed_tail or self.packed.read(4 * CHUNK_BYTES)
            if content := self.stream.decompress(chunk, len(target)):
                target[: len(content)] = content
                return len(content)
            if not chunk:
                break
        return 0
