"""Reading gzip, bzip2, xz and zstd."""

import bz2
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

from zlib_ng import zlib_ng

from recordmill.schemas.errors import DataError

CHUNK_BYTES = 64 << 10


def compression_of(start: bytes) -> str | None:
    """The compression that a file's first ten bytes announce."""
    if start.startswith(b"\x1f\x8b\x08"):
        return "gzip"
    if start.startswith(b"BZh") and start[4:10] in (b"1AY&SY", b"\x17rE8P\x90"):
        return "bzip2"
    if start.startswith(b"\xfd7zXZ\0"):
        return "xz"
    return "zstd" if start.startswith(b"\x28\xb5\x2f\xfd") else None


@contextmanager
def decompressed(file: BinaryIO, compression: str | None, path: str) -> Iterator[BinaryIO]:
    """Read `file` from its current position. Damage to the compressed stream is a DataError."""
    if compression is None:
        yield file
        return
    with damage_explained(compression, path):
        yield open_compressed(file, compression)


def open_compressed(file: BinaryIO, compression: str) -> BinaryIO:
    from zlib_ng import gzip_ng  # over twice as fast as the standard library's

    openers: dict[str, Any] = {
        "gzip": gzip_ng.open,
        "bzip2": lambda file: io.BufferedReader(Streams(file, bz2.BZ2Decompressor)),
        "xz": lambda file: io.BufferedReader(XzStreams(file)),
        "zstd": lambda file: io.BufferedReader(ZstdFrames(file)),
    }
    return openers[compression](file)


@contextmanager
def damage_explained(compression: str, path: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError, zlib.error, zlib_ng.error) as error:  # type: ignore[misc]
        if getattr(error, "errno", None):
            raise
        raise DataError(
            f"{path}: the {compression} data is cut short or damaged ({error}). "
            "Copy or compress the file again."
        ) from None


class Streams(io.RawIOBase):
    """Consecutive streams. `bz2.open` and `lzma.open` stop in silence at a damaged later one."""

    def __init__(
        self, file: BinaryIO, start: Callable[[], Any], damage: type[Exception] = OSError
    ) -> None:
        self.file, self.start, self.damage = file, start, damage
        self.stream: Any = None

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        try:
            while (chunk := self.next_input()) is not None:
                if content := self.stream.decompress(chunk, len(target)):
                    target[: len(content)] = content
                    return len(content)
        except self.damage as error:
            raise OSError(str(error)) from None
        return 0

    def next_input(self) -> bytes | None:
        if self.stream and not self.stream.eof:
            if not self.stream.needs_input:
                return b""
            if chunk := self.file.read(CHUNK_BYTES):
                return chunk
            raise EOFError("it ends inside a stream")
        chunk = self.stream.unused_data if self.stream else b""
        while not (chunk := chunk.lstrip(b"\0") if self.stream else chunk):
            if not (chunk := self.file.read(CHUNK_BYTES)):
                return None
        self.stream = self.start()
        return chunk


class XzStreams(Streams):
    def __init__(self, file: BinaryIO, **format: Any) -> None:
        import lzma

        start = partial(lzma.LZMADecompressor, **format or {"format": lzma.FORMAT_XZ})
        super().__init__(file, start, lzma.LZMAError)


class ZstdFrames(io.RawIOBase):
    """Consecutive zstd frames. The library's own reader takes a cut-off file for a whole one."""

    def __init__(self, file: BinaryIO) -> None:
        import zstandard

        self.file, self.zstandard = file, zstandard
        self.frame: Any = None
        self.pending = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        while not self.pending:
            between = self.frame is None or self.frame.eof
            # Small steps, since a few bytes of zstd can stand for a great many.
            chunk = (between and self.frame and self.frame.unused_data) or self.file.read(4096)
            if not chunk and between:
                return 0
            if not chunk:
                raise EOFError("it ends inside a frame")
            if between:
                self.frame = self.zstandard.ZstdDecompressor().decompressobj()
            try:
                self.pending = memoryview(self.frame.decompress(chunk))
            except self.zstandard.ZstdError as error:
                raise OSError(str(error)) from None
        count = min(len(target), len(self.pending))
        target[:count], self.pending = self.pending[:count], self.pending[count:]
        return count
