"""Reading the files that go with images."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from recordmill.schemas.errors import DataError
from recordmill.schemas.limits import MAX_ROW_BYTES
from recordmill.sources.annotations.model import Problem
from recordmill.sources.images.picture import BadAnnotation
from recordmill.storage.files import is_local
from recordmill.storage.listing import InputFile
from recordmill.storage.protocol import Storage

READ_AHEAD, READERS = 512, 32
TOO_LARGE = f"the file is larger than the limit of {MAX_ROW_BYTES >> 20} MiB. Shrink or remove it."


def read_listed(storage: Storage, file: InputFile) -> bytes:
    content = storage.read(file.path)
    if len(content) != file.size:
        raise DataError(
            f"{file.path} changed while the job was running. Nothing was written. "
            "Run again once the input is complete."
        )
    return content


def read_small(storage: Storage, file: InputFile) -> bytes:
    """A file that speaks of one image."""
    if file.size > MAX_ROW_BYTES:
        raise BadAnnotation(file.path, 0, TOO_LARGE)
    return read_listed(storage, file)


def read_each(
    storage: Storage, files: Sequence[InputFile]
) -> Iterator[tuple[InputFile, bytes | None]]:
    """Small files in order, with None for one past the limit. A store's latency is met at once."""

    def read(file: InputFile) -> tuple[InputFile, bytes | None]:
        return file, read_listed(storage, file) if file.size <= MAX_ROW_BYTES else None

    if not files or is_local(files[0].path):
        yield from map(read, files)
        return
    with ThreadPoolExecutor(READERS) as pool:
        for start in range(0, len(files), READ_AHEAD):
            yield from pool.map(read, files[start : start + READ_AHEAD])


def read_start(storage: Storage, path: str, size: int) -> str:
    """Enough to tell what kind of text a file is."""
    with storage.open(path) as file:
        start = file.read(size)
    return start.decode(json.detect_encoding(start), "replace")


def text_of(path: str, content: bytes | None, encoding: str | None) -> str:
    if content is None:
        raise BadAnnotation(path, 0, TOO_LARGE)
    try:
        return content.decode(encoding or json.detect_encoding(content)).removeprefix("\ufeff")
    except UnicodeError:
        cause = (
            f"the text is not {encoding or 'UTF-8'}. Name its encoding, as in --encoding cp1252."
        )
        raise BadAnnotation(path, 0, cause) from None


def whole_text(storage: Storage, path: str, encoding: str | None) -> str:
    """Of a file without which no image can be converted."""
    try:
        return text_of(path, storage.read(path), encoding)
    except BadAnnotation as bad:
        raise DataError(f"{path}: {bad}") from None


def lines_of(text: str) -> list[str]:
    """Stripped. `splitlines` would also cut at marks that no editor counts as line ends."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    stripped = (line.strip(" \t\xa0\ufeff\x1a") for line in lines)
    return ["" if line.isspace() else line for line in stripped]


def problem_of(bad: BadAnnotation) -> Problem:
    return Problem(bad.path, bad.line, str(bad))


def json_line(path: str, content: bytes | None) -> tuple[bytes, dict[str, Any]]:
    """A file of one JSON object, as a line of JSON Lines and as values."""
    text = text_of(path, content, None)
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = f"this is not JSON ({getattr(error, 'msg', 'it nests too deep')}). Correct it."
        raise BadAnnotation(path, getattr(error, "lineno", 0), cause) from None
    if not isinstance(fields, dict):
        raise BadAnnotation(path, 0, 'this is no JSON object. Name it, as in {"values": [1, 2]}.')
    return text.replace("\n", " ").replace("\r", " ").strip().encode("utf-8", "replace"), fields
