"""A stand-in for S3's client that keeps objects in memory, counts requests, and can be slow."""

import io
import time
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from threading import Lock
from typing import Any

PAGE = 1000
CREATED = datetime(2026, 1, 1, tzinfo=UTC)


class Absent(Exception):
    response = {"ResponseMetadata": {"HTTPStatusCode": 404}}


class Client:
    def __init__(self) -> None:
        self.objects: dict[str, bytes] = {}
        self.uploads: dict[str, dict[int, bytes]] = {}
        self.requests, self.delay, self.lock = Counter[str](), 0.0, Lock()
        self.waited = self.busy_until = 0.0  # requests that overlap count once

    def request(self, kind: str) -> None:
        with self.lock:
            self.requests[kind] += 1
            ends = time.perf_counter() + self.delay
            self.waited += min(self.delay, max(ends - self.busy_until, 0))
            self.busy_until = max(ends, self.busy_until)
        if self.delay:
            time.sleep(self.delay)

    def content(self, key: str, run: str | None = None) -> bytes:
        if (content := self.objects.get(key)) is None:
            raise Absent
        first, _, last = (run or f"0-{len(content)}").removeprefix("bytes=").partition("-")
        return content[int(first) : int(last) + 1]

    def head_object(self, Bucket: str, Key: str) -> dict[str, Any]:
        self.request("read")
        if Key not in self.objects:
            raise Absent
        return {"ContentLength": len(self.objects[Key]), "LastModified": CREATED, "ETag": "0"}

    def get_object(self, Bucket: str, Key: str, Range: str | None = None) -> dict[str, Any]:
        self.request("read")
        return {"Body": io.BytesIO(self.content(Key, Range))}

    def put_object(self, Bucket: str, Key: str, Body: bytes) -> None:
        self.request("write")
        self.objects[Key] = Body

    def upload_fileobj(self, file: Any, bucket: str, key: str) -> None:
        self.put_object(bucket, key, file.read())

    def copy(self, source: dict[str, str], bucket: str, key: str) -> None:
        self.head_object(**source)
        self.put_object(bucket, key, self.content(source["Key"]))

    def delete_objects(self, Bucket: str, Delete: dict[str, Any]) -> dict[str, Any]:
        self.request("delete")
        for each in Delete["Objects"]:
            self.objects.pop(each["Key"], None)
        return {}

    def get_paginator(self, _: str) -> "Client":
        return self

    def paginate(self, Bucket: str, Prefix: str) -> Iterator[dict[str, Any]]:
        keys = sorted(key for key in list(self.objects) if key.startswith(Prefix))
        for start in range(0, max(len(keys), 1), PAGE):
            self.request("list")
            page = ({"Key": k, "Size": len(self.objects[k])} for k in keys[start : start + PAGE])
            yield {"Contents": [each | {"LastModified": CREATED} for each in page]}

    def create_multipart_upload(self, Bucket: str, Key: str) -> dict[str, Any]:
        self.request("write")
        self.uploads[Key] = {}
        return {"UploadId": Key}

    def upload_part(self, UploadId: str, PartNumber: int, Body: Any, **_: Any) -> dict[str, Any]:
        self.request("write")
        self.uploads[UploadId][PartNumber] = Body.read()
        return {"ETag": "0"}

    def upload_part_copy(self, UploadId: str, **part: Any) -> dict[str, Any]:
        content = self.content(part["CopySource"]["Key"], part["CopySourceRange"])
        return {
            "CopyPartResult": self.upload_part(UploadId, part["PartNumber"], io.BytesIO(content))
        }

    def complete_multipart_upload(self, UploadId: str, **_: Any) -> None:
        self.request("write")
        self.objects[UploadId] = b"".join(v for _, v in sorted(self.uploads.pop(UploadId).items()))
