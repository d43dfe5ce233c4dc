"""Documents of tokens, end to end, and the files in which they wait to be packed."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np

from recordmill.core.ragged import scratch
from recordmill.core.saved import ROW_BITS
from recordmill.schemas.errors import DataError
from recordmill.steps.runs import offsets_for, place_runs
from recordmill.storage import files

ITEM_TYPES = (np.uint16, np.int32, np.int64)


@dataclass(frozen=True)
class Documents:
    """Document i is columns[k][offsets[i]:offsets[i + 1]], where column 0 holds the tokens.

    `rows` are the indices of a `SavedOrigin` with these `paths`.
    """

    columns: Sequence[np.ndarray]
    offsets: np.ndarray
    rows: np.ndarray
    paths: Sequence[str]

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def run(self, first: int, last: int) -> "Documents":
        offsets = self.offsets[first : last + 1]
        columns = [each[offsets[0] : offsets[-1]] for each in self.columns]
        return Documents(columns, offsets - offsets[0], self.rows[first:last], self.paths)

    def take(self, order: np.ndarray) -> "Documents":
        offsets = offsets_for(sizes := self.lengths[order])
        columns = [scratch(offsets[-1], each.dtype) for each in self.columns]
        for own, taken in zip(self.columns, columns, strict=True):
            place_runs(own, self.offsets[order], sizes, offsets[:-1], taken)
        return replace(self, columns=columns, offsets=offsets, rows=self.rows[order])

    def save(self, path: str) -> None:
        """A line of JSON, then the offsets, the rows and each column."""
        columns = self.columns
        header = [len(self), int(self.offsets[-1]), [each.dtype.str for each in columns]]
        with files.create(path) as file:
            file.write(json.dumps([*header, list(self.paths)]).encode() + b"\n")
            for array in (self.offsets, self.rows, *columns):
                file.write(np.ascontiguousarray(array).view(np.uint8).data)


def narrowed(values: np.ndarray) -> np.ndarray:
    """In as few bytes as fit."""
    low, high = values.min(initial=0), values.max(initial=0)
    fitting = (
        kind for kind in ITEM_TYPES if np.iinfo(kind).min <= low <= high <= np.iinfo(kind).max
    )
    out = scratch(len(values), next(fitting))
    out[:] = values
    return out


def joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    kind = np.result_type(*{each.dtype for each in arrays})
    return np.concatenate(arrays, out=scratch(sum(map(len, arrays)), kind))


def join_documents(parts: Sequence[Documents]) -> Documents:
    numbers: dict[str, int] = {}
    rows = []
    for part in parts:
        own = np.array([numbers.setdefault(path, len(numbers)) for path in part.paths], np.int64)
        rows.append(own[part.rows >> ROW_BITS] << ROW_BITS | part.rows & (2**ROW_BITS - 1))
    columns = [joined(some) for some in zip(*(e.columns for e in parts), strict=True)]
    lengths = np.concatenate([each.lengths for each in parts])
    return Documents(columns, offsets_for(lengths), np.concatenate(rows), list(numbers))


class SavedDocuments:
    """A file that `Documents.save` wrote, of which only the wanted part is read."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        self.file, self.path = file, path
        self.count, self.tokens, self.kinds, self.paths = json.loads(header := file.readline())
        self.start = len(header)

    def array(self, at: int, kind: str, start: int, stop: int) -> np.ndarray:
        size = np.dtype(kind).itemsize
        self.file.seek(self.start + at + start * size)
        if len(content := self.file.read((stop - start) * size)) != (stop - start) * size:
            raise DataError(f"{self.path} was cut short while the job was running. Run again.")
        return np.frombuffer(content, kind)

    def offsets(self, first: int = 0, last: int | None = None) -> np.ndarray:
        return self.array(0, "<i8", first, (self.count if last is None else last) + 1)

    def read(self, first: int, offsets: np.ndarray) -> Documents:
        """The documents from `first` that lie between these offsets, which may cut both ends."""
        rows = self.array(8 * (self.count + 1), "<i8", first, first + len(offsets) - 1)
        at, columns = 8 * (2 * self.count + 1), []
        for kind in self.kinds:
            columns.append(self.array(at, kind, int(offsets[0]), int(offsets[-1])))
            at += self.tokens * np.dtype(kind).itemsize
        return Documents(columns, offsets - offsets[0], rows, self.paths)


def read_numbered(path: str, first: int, last: int) -> Documents:
    with files.open_file(path) as file:
        saved = SavedDocuments(file, path)
        return saved.read(first, saved.offsets(first, last))


def read_stretch(path: str, start: int, stop: int, whole: bool) -> tuple[Documents, bool]:
    """The tokens from `start` to `stop`, or with `whole` the documents that begin among them.

    Also whether the first document has begun earlier.
    """
    with files.open_file(path) as file:
        saved = SavedDocuments(file, path)
        offsets = saved.offsets()
        first, last = offsets.searchsorted([start, stop]).tolist()
        if whole:
            return saved.read(first, offsets[first : last + 1]), False
        first -= (has_begun := bool(offsets[first] > start))
        return saved.read(first, offsets[first : last + 1].clip(start, stop)), has_begun
