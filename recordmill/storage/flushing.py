"""Getting local files onto the device, and off it, while the job goes on."""

import errno
import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

from recordmill.storage.files import is_local

WRITE_BACK_BYTES = 8 << 20
BEHIND_BYTES = 64 << 20  # how far back pages are looked for that the device has taken by now
CLOSING = threading.Semaphore(32)  # the most discarded files that are held open
FLUSHING = threading.Lock()
# Some file systems cannot flush a folder, or a file that is only open for reading.
CANNOT_FLUSH = (errno.EINVAL, errno.EROFS, errno.ENOTSUP, errno.EBADF)


@dataclass
class WriteBack:
    """Sends a file to the device as it is written, so that the last flush waits little."""

    file: BinaryIO
    path: str
    sent: int = 0

    def keep_up(self, written: int) -> None:
        if written - self.sent >= WRITE_BACK_BYTES:
            self.send(written)

    def send(self, written: int) -> None:
        """On Linux, this advice starts on unwritten pages, without waiting, and frees the others.

        The next writes reuse those, which is much quicker than taking memory that has lain idle.
        """
        start, self.sent = max(self.sent - BEHIND_BYTES, 0), written
        if written > start and is_local(self.path) and hasattr(os, "posix_fadvise"):
            self.file.flush()
            os.posix_fadvise(self.file.fileno(), start, written - start, os.POSIX_FADV_DONTNEED)
            if FLUSHING.acquire(blocking=False):
                threading.Thread(target=self.flush_folder, daemon=True).start()

    def flush_folder(self) -> None:
        """A virtual disk may cache all pages until it is told to flush.

        This tells it so, and leaves any error in the file itself for the last flush to report.
        """
        with suppress(OSError):
            flush(os.path.dirname(self.path), [])
        FLUSHING.release()


def flush(folder: str, paths: Iterable[str]) -> None:
    """Wait until a local folder, these files in it and the folders between are on the device."""
    paths = list(paths)
    between = {path[:at] for path in paths for at, letter in enumerate(path) if letter == "/"}
    for path in [*paths, *between, ""] if is_local(folder) else ():
        with suppress(FileNotFoundError):
            descriptor = os.open(f"{folder}/{path}", os.O_RDONLY)
            try:
                os.fsync(descriptor)
            except OSError as error:
                if error.errno not in CANNOT_FLUSH:
                    raise OSError(error.errno, error.strerror, f"{folder}/{path}") from None
            finally:
                os.close(descriptor)


def discard(path: str) -> None:
    """Delete a local file, without waiting for the device to free its blocks."""

    def close(held: int) -> None:
        with suppress(OSError):
            os.close(held)
        CLOSING.release()

    with suppress(FileNotFoundError):
        held = os.open(path, os.O_RDONLY)
        try:
            os.remove(path)
        finally:
            CLOSING.acquire()
            threading.Thread(target=close, args=(held,), daemon=True).start()
