"""An object in a store as a file that can be read at any place."""

import errno
import io
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from recordmill.storage.protocol import FileInfo

FIRST_READ = 64 << 10
LARGEST_READ_AHEAD = 16 << 20
Download = Callable[[str, int, int], bytes]


class RangeReader(io.RawIOBase):
    """Fetches little after a seek, and more each time that reading goes straight on.

    The `wanted` bytes are asked for at once, while the caller reads others, such as a header.
    """

    def __init__(self, file: FileInfo, download: Download, wanted: range) -> None:
        self.file, self.download = file, download
        self.wanted = range(max(wanted.start, 0), min(wanted.stop, file.size))
        if self.wanted:
            pool = ThreadPoolExecutor(1)
            self.coming = pool.submit(download, file.path, self.wanted.start, self.wanted.stop)
            pool.shutdown(wait=False)
        self.position = self.held_start = 0
        self.held = memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self.position, self.file.size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL), self.file.path)
        self.position = position
        return position

    def readall(self) -> bytes:
        return self.read(max(self.file.size - self.position, 0)) or b""

    def readinto(self, target: Any) -> int:
        target = memoryview(target).cast("B")
        wanted, filled = min(len(target), self.file.size - self.position), 0
        while filled < wanted:
            if not 0 <= self.position - self.held_start < len(self.held):
                self.fetch(wanted - filled)
            part = self.held[self.position - self.held_start :][: wanted - filled]
            target[filled : filled + len(part)] = part
            filled += len(part)
            self.position += len(part)
        return filled

    def fetch(self, needed: int) -> None:
        if self.position in self.wanted:
            self.held_start, self.held = self.wanted.start, memoryview(self.coming.result())
            return
        # A large read says for itself how much it wants, and its end is often the caller's end.
        goes_on = self.position == self.held_start + len(self.held) and needed <= FIRST_READ * 16
        ahead = min(2 * len(self.held), LARGEST_READ_AHEAD) if goes_on else 0
        stop = min(self.position + max(needed, ahead, FIRST_READ), self.file.size)
        content = self.download(self.file.path, self.position, stop)
        self.held_start, self.held = self.position, memoryview(content)
