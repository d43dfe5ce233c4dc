"""Joining objects inside a store: Cloud Storage composes them, and S3 copies them as parts."""

import posixpath
import uuid
from collections.abc import Iterable
from contextlib import suppress
from typing import IO, Any

from recordmill.schemas.errors import DataError
from recordmill.schemas.manifest import Checksum
from recordmill.storage import object_stores
from recordmill.storage.clients import blob_checksum, bucket_and_key
from recordmill.storage.files import PARTIAL
from recordmill.storage.object_stores import read_range, requests_for, store_of
from recordmill.storage.protocol import FileInfo

MOST_COMPOSED = 32
# On S3 only the last part may be smaller, and a range is copied only from an object above 5 MiB.
SMALLEST_PART, LARGEST_PART = (5 << 20) + 1, 4 << 30


class Composing:
    """Only whole objects can be composed, so other bytes become objects for a moment."""

    smallest = 1

    def __init__(self, store: Any, path: str) -> None:
        self.store, self.path = store, path
        self.sources: list[str] = []
        self.temporary: list[str] = []

    def new_path(self) -> str:
        self.temporary.append(f"{posixpath.dirname(self.path)}/.{uuid.uuid4().hex}{PARTIAL}")
        return self.temporary[-1]

    def upload(self, file: IO[bytes], size: int) -> None:
        self.store.upload(path := self.new_path(), file, size)
        self.sources.append(path)

    def copy(self, source: str, start: int, stop: int) -> None:
        self.sources.append(source)

    def compose(self, path: str, sources: list[str]) -> Any:
        target = self.store.blob(path)
        target.content_type = "application/octet-stream"
        target.compose([*map(self.store.blob, sources)], retry=self.store.retry)
        return target

    def finish(self) -> Checksum | None:
        while len(self.sources) > MOST_COMPOSED:
            self.compose(path := self.new_path(), self.sources[:MOST_COMPOSED])
            self.sources[:MOST_COMPOSED] = [path]
        return blob_checksum(self.compose(self.path, self.sources))

    def close(self) -> None:
        object_stores.delete(self.temporary)


class Multipart:
    smallest = SMALLEST_PART

    def __init__(self, store: Any, path: str) -> None:
        self.client, self.place = store.client, place_of(path)
        self.tags: list[str] = []
        self.copies: list[dict[str, Any]] = []  # made side by side at the end

    def next_part(self) -> dict[str, Any]:
        if "UploadId" not in self.place:
            self.place["UploadId"] = self.client.create_multipart_upload(**self.place)["UploadId"]
        return self.place | {"PartNumber": len(self.tags) + 1}

    def upload(self, file: IO[bytes], size: int) -> None:
        self.tags.append(self.client.upload_part(**self.next_part(), Body=file)["ETag"])

    def copy(self, source: str, start: int, stop: int) -> None:
        count = -(-(stop - start) // LARGEST_PART)
        for number in range(count):
            first, end = (start + (stop - start) * n // count for n in (number, number + 1))
            run = {"CopySource": place_of(source), "CopySourceRange": f"bytes={first}-{end - 1}"}
            self.copies.append(self.next_part() | run)
            self.tags.append("")

    def copy_now(self, part: dict[str, Any]) -> None:
        answer = self.client.upload_part_copy(**part)
        self.tags[part["PartNumber"] - 1] = answer["CopyPartResult"]["ETag"]

    def finish(self) -> Checksum | None:
        object_stores.in_parallel(self.copy_now, self.copies)
        parts = [{"PartNumber": n, "ETag": tag} for n, tag in enumerate(self.tags, 1)]
        self.client.complete_multipart_upload(**self.place, MultipartUpload={"Parts": parts})
        del self.place["UploadId"]
        return None

    def close(self) -> None:
        if "UploadId" in self.place:
            self.client.abort_multipart_upload(**self.place)


def place_of(path: str) -> dict[str, Any]:
    return dict(zip(("Bucket", "Key"), bucket_and_key(path), strict=True))


def join(path: str, parts: Iterable[memoryview | FileInfo]) -> Checksum | None:
    """Write buffers and whole objects as one. Returns its checksum, if the store gives it."""
    joint = (Composing if path.startswith("gs://") else Multipart)(store_of(path), path)
    try:
        with object_stores.new_spool() as held:
            if not add_parts(joint, path, parts, held):
                object_stores.upload(path, held)
                return None
            send(joint, path, held)
        with requests_for(path, "write"):
            return joint.finish()
    finally:
        with suppress(DataError), requests_for(path, "delete"):
            joint.close()


def add_parts(
    joint: Composing | Multipart, path: str, parts: Iterable[memoryview | FileInfo], held: IO[bytes]
) -> bool:
    """Whether any has gone to the store. The last bytes are left in `held`."""
    has_begun = False
    for part in parts:
        if not isinstance(part, FileInfo):
            held.write(part)
            continue
        # Bytes that are too few for a part are made up from the start of the next object.
        lack = max(joint.smallest - held.tell(), 0) if held.tell() else 0
        is_copied = part.size - lack >= joint.smallest and held.tell() <= LARGEST_PART
        if start := lack if is_copied else part.size:
            held.write(read_range(part.path, 0, start))
        if is_copied:
            send(joint, path, held)
            with requests_for(path, "write"):
                joint.copy(part.path, start, part.size)
            has_begun = True
    return has_begun


def send(joint: Composing | Multipart, path: str, held: IO[bytes]) -> None:
    if size := held.tell():
        held.seek(0)
        with requests_for(path, "write"):
            joint.upload(held, size)
        held.seek(0)
        held.truncate()
