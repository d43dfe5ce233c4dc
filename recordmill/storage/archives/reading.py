"""Reading members, so that little is decompressed twice."""

import io
import posixpath
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import dropwhile
from typing import Any, BinaryIO

from recordmill.schemas.errors import DataError
from recordmill.storage import files
from recordmill.storage.archives import zips
from recordmill.storage.archives.member_files import STEP_BYTES, Cursor, ForwardFile, Window
from recordmill.storage.archives.members import Contents, Member, Place, damaged
from recordmill.storage.compression import open_compressed
from recordmill.storage.names import ending_of
from recordmill.storage.protocol import FileInfo

SMALL_BYTES = 1 << 20  # a member up to this size is read whole when it is opened
WHOLE_BYTES = 64 << 20  # up to this size, one that is wanted whole is read in one piece
KEPT_BYTES = 128 << 20
KEPT_HEADS = 8
# Members may be read side by side, as arrays are, and each be opened again for its next rows.
RECENT_MEMBERS, RECENT_BYTES = 32, 16 << 20
MAX_PASSES = 64


def open_archive(file: FileInfo) -> Any:
    if files.is_local(file.path):
        return files.open_file(file.path)
    return files.remote().open_listed(file)


@dataclass
class Reader:
    """For members that are asked for in their order. It goes on from where the last one ended."""

    crcs: dict[str, zips.RunningCrc] = field(default_factory=dict)
    idle: dict[Cursor, Place] = field(default_factory=dict)  # with the member that it was last in
    recent: dict[str, bytes | bytearray] = field(default_factory=dict)  # what was held, by path
    lock: Any = field(default_factory=threading.RLock)

    def read(self, path: str, place: Place) -> bytes:
        member = place.member
        if member.size > WHOLE_BYTES:
            with self.open(path, place) as file:
                return file.read()
        if member.entry:
            content = zips.read_whole(path, place)
            if member.size > SMALL_BYTES:
                self.crc_of(path, place).mark_checked()
            return content
        if place.archive.compression:
            with self.lock:
                return self.read_forward(path, place) if member.size else b""
        stop = member.offset + member.size
        content = files.read_range(place.archive.file.path, member.offset, stop)
        if len(content) < member.size:
            raise damaged(path, "it ends inside this member")
        return content

    def read_forward(self, path: str, place: Place) -> bytes:
        if len(held := self.held(path, place)) == place.member.size:
            return bytes(held)
        cursor = self.borrow(path, place, place.member.offset)
        content = cursor.read_at(place.member.offset, place.member.size)
        self.give_back(path, place, cursor, content)
        return content

    def open(self, path: str, place: Place) -> BinaryIO:
        member = place.member
        if member.size <= SMALL_BYTES:
            return io.BytesIO(self.read(path, place))
        if place.stream:
            start = 0 if member.entry else member.offset
            borrow = partial(self.borrow, path, place)
            give_back = partial(self.give_back, path, place)
            span = range(start, start + member.size)
            with self.lock:
                held = self.held(path, place)
                self.recent.pop(path, None)
                self.forget_oldest(spare=0)
            return io.BufferedReader(ForwardFile(path, span, held, borrow, give_back))
        if member.entry:
            span, crc = zips.locate_data(path, place), self.crc_of(path, place)
        else:
            span, crc = range(member.offset, member.offset + member.size), None
        return io.BufferedReader(Window(path, open_archive(place.archive.file), span, crc))

    def held(self, path: str, place: Place) -> bytes | bytearray:
        return self.recent.get(path, b"")

    def nearest_cursor(self, place: Place, position: int) -> Cursor | None:
        own = (cursor for cursor, last in self.idle.items() if last.stream == place.stream)
        able = (cursor for cursor in own if cursor.can_reach(position))
        return max(able, key=lambda cursor: cursor.position, default=None)

    def borrow(self, path: str, place: Place, position: int) -> Cursor:
        with self.lock:
            if cursor := self.nearest_cursor(place, position):
                del self.idle[cursor]
        return cursor or self.start_cursor(path, place)

    def start_cursor(self, path: str, place: Place) -> Cursor:
        archive, entry = place.archive, place.member.entry
        if not entry:
            file = open_archive(archive.file)
            return Cursor(archive.file.path, file, str(archive.compression), open_compressed)
        span = zips.locate_data(path, place)
        file = io.BufferedReader(Window(path, open_archive(archive.file), span))
        return Cursor(path, file, str(entry.compression), zips.unpacked, self.crc_of(path, place))

    def give_back(
        self, path: str, place: Place, cursor: Cursor | None, held: bytes | bytearray
    ) -> None:
        with self.lock:
            if cursor:
                others = [pair for pair in self.idle.items() if pair[1].archive == place.archive]
                self.idle = dict([*others, (cursor, place)][-RECENT_MEMBERS:])
            self.recent[path] = held
            self.forget_oldest(spare=1)

    def forget_oldest(self, spare: int) -> None:
        while len(self.recent) > spare and (
            len(self.recent) > RECENT_MEMBERS or sum(map(len, self.recent.values())) > RECENT_BYTES
        ):
            del self.recent[next(iter(self.recent))]

    def crc_of(self, path: str, place: Place) -> zips.RunningCrc:
        return self.crcs.setdefault(path, zips.RunningCrc(path, place.member))

    def verify(self, path: str, place: Place) -> None:
        """Hold a zip's member to its checksum, where only parts of it have been read."""
        size = place.member.size
        if size > SMALL_BYTES and (covered := self.crc_of(path, place).covered) < size:
            with self.open(path, place) as file:
                file.seek(covered)
                while file.read(STEP_BYTES):
                    pass


@dataclass
class AnyOrderReader(Reader):
    """For all other members, such as the annotation of each image.

    Where it must go back in a compressed tar, it keeps the members that will likely come next.
    """

    listed: dict[str, Contents] = field(default_factory=dict)  # by the archives' paths
    likely: Mapping[str, Place] = field(default_factory=dict)  # to be asked for, in this order
    kept: dict[str, bytes] = field(default_factory=dict)
    passes: Counter[Any] = field(default_factory=Counter)  # by stream
    endings: set[str] = field(default_factory=set)  # of the members that it went back for

    def read_forward(self, path: str, place: Place) -> bytes:
        if path in self.kept:
            return self.kept[path]
        is_held = len(self.held(path, place)) == place.member.size
        is_behind = self.passes[place.stream] and not self.nearest_cursor(
            place, place.member.offset
        )
        if is_held or not is_behind:
            return super().read_forward(path, place)
        self.keep_likely(path, place)
        return self.kept[path]

    def held(self, path: str, place: Place) -> bytes | bytearray:
        contents = self.listed.get(place.archive.file.path)
        return super().held(path, place) or (contents.heads.get(path, b"") if contents else b"")

    def give_back(
        self, path: str, place: Place, cursor: Cursor | None, held: bytes | bytearray
    ) -> None:
        """Several parts of a job look at the start of its last file, each with its own reader."""
        super().give_back(path, place, cursor, held)
        contents = self.listed.get(place.archive.file.path)
        if contents and place.archive.compression and len(held) <= SMALL_BYTES:
            contents.heads = dict([*contents.heads.items(), (path, bytes(held))][-KEPT_HEADS:])

    def keep_likely(self, path: str, place: Place) -> None:
        chosen, room = {path: place.member}, KEPT_BYTES - place.member.size
        for other, member in self.coming_after(path, place):
            if other != path and 0 < member.size <= WHOLE_BYTES:
                if member.size > room:
                    break
                chosen[other], room = member, room - member.size
        room -= sum(map(len, self.kept.values()))
        for oldest in list(self.kept):
            room += len(self.kept.pop(oldest)) if room < 0 else 0
        cursor = self.start_cursor(path, place)
        # Links share their bytes.
        spans = sorted({(member.offset, member.size) for member in chosen.values()})
        read = {offset: cursor.read_at(offset, size) for offset, size in spans}
        self.kept |= {other: read[member.offset] for other, member in chosen.items()}

    def coming_after(self, path: str, place: Place) -> Iterator[tuple[str, Member]]:
        """With no word of what comes: those of the same kinds by name, this folder's first."""
        if path in self.likely:
            later = dropwhile(lambda pair: pair[0] != path, self.likely.items())
            return ((other, own.member) for other, own in later if own.stream == place.stream)
        contents = self.listed[place.archive.file.path]
        missed = path[len(contents.path) + 1 :]
        self.endings.add(ending_of(missed))
        alike = [name for name in contents.names if ending_of(name) in self.endings]
        folder = posixpath.dirname(missed)
        alike.sort(key=lambda name: (posixpath.dirname(name) != folder, name < missed))
        return ((f"{contents.path}/{name}", contents.members[name]) for name in alike)

    def start_cursor(self, path: str, place: Place) -> Cursor:
        self.passes[place.stream] += 1
        if self.passes[place.stream] > MAX_PASSES:
            whole = path if place.member.entry else place.archive.file.path
            raise out_of_order(whole, f"this job has begun it {MAX_PASSES} times")
        return super().start_cursor(path, place)


def out_of_order(path: str, cause: str) -> DataError:
    return DataError(
        f"{path} is compressed, so it can be read only from its start, and {cause}. "
        "Pack the files in a plain .tar, or with zip -0."
    )
