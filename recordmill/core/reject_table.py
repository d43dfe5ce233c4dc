"""Many rejects as columns, so that Python meets each cause once and no row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from recordmill.core.batch import MAX_RAW_BYTES, Origin, RawRows
from recordmill.core.cells import Cells
from recordmill.core.ledger import Fault, Reasons, Reject
from recordmill.core.ragged import binary_array, frozen, scratch, texts_array
from recordmill.kernels.jit import kernel
from recordmill.kernels.machine import Bytes, copy_bytes

FILE, LINE, CAUSE, TEXTS = range(4)


class Cause(NamedTuple):
    """The reason of a row is `before`, the row's own value, and `after`."""

    field: str | None
    before: str
    after: str = ""


@dataclass(frozen=True, eq=False)
class RejectTable:
    """Stands in for a tuple of rejects.

    `rows` has the columns FILE, LINE, CAUSE and TEXTS. The last indexes `values` and `raws`.
    """

    files: Sequence[str]
    causes: Sequence[Cause]
    values: pa.Array
    raws: pa.Array
    rows: np.ndarray

    @staticmethod
    def of(rejects: "Sequence[Reject] | RejectTable") -> "RejectTable":
        if isinstance(rejects, RejectTable):
            return rejects
        files: dict[str, int] = {}
        causes: dict[tuple[str | None, str], int] = {}
        rows = [
            (
                files.setdefault(file, len(files)),
                line or 0,
                causes.setdefault((field, reason), len(causes)),
                number,
            )
            for number, (file, line, field, reason, _) in enumerate(rejects)
        ]
        return RejectTable(
            list(files),
            [Cause(*each) for each in causes],
            no_texts(len(rows)),
            texts_array([reject.raw.encode() for reject in rejects]),
            np.array(rows, np.int64).reshape(-1, 4),
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Reject]:
        for row in self.rows:
            file, line, cause, texts = row.tolist()
            field, before, after = self.causes[cause]
            reason = before + self.values[texts].as_py().decode() + after
            raw = self.raws[texts].as_py().decode("utf-8", "backslashreplace")
            yield Reject(self.files[file], line or None, field, reason, raw)

    def __getitem__(self, index: int) -> Reject:
        return next(iter(replace(self, rows=self.rows[[index]])))

    def __add__(self, other: "Sequence[Reject] | RejectTable") -> "RejectTable":
        return joined([self, RejectTable.of(other)]) if len(other) else self

    def __radd__(self, other: Sequence[Reject]) -> "RejectTable":
        return RejectTable.of(other) + self if other else self

    def in_order(self, file_ranks: dict[str, int]) -> "RejectTable":
        """By file and line. Files without a rank come first, and ties keep their order."""
        ranks = np.array([file_ranks.get(file, -1) for file in self.files])[self.rows[:, FILE]]
        return replace(self, rows=self.rows[np.lexsort((self.rows[:, LINE], ranks))])


def joined(tables: Sequence[RejectTable]) -> RejectTable:
    sizes = np.array([(len(each.files), 0, len(each.causes), len(each.raws)) for each in tables])
    before = sizes.cumsum(axis=0) - sizes
    return RejectTable(
        [file for each in tables for file in each.files],
        [cause for each in tables for cause in each.causes],
        pa.concat_arrays([each.values for each in tables]),
        pa.concat_arrays([each.raws for each in tables]),
        np.concatenate([each.rows + shift for each, shift in zip(tables, before, strict=True)]),
    )


def tabulate(origin: Origin, faults: Sequence[Fault]) -> RejectTable:
    """The rejects in order of their rows. No row may have two faults."""
    rows = np.concatenate([fault.rows for fault in faults])
    table = np.empty((len(rows), 4), np.int64)
    causes, values, done = list[Cause](), [], 0
    for fault in faults:
        own, choices, texts = explain(fault)
        table[done : done + len(choices), CAUSE] = choices + len(causes)
        causes, done = causes + own, done + len(choices)
        values.append(texts)
    order = np.argsort(rows, kind="stable")
    table[:, CAUSE] = table[order, CAUSE]
    table[:, FILE], table[:, LINE], raws, table[:, TEXTS] = locate(origin, rows[order])
    by_text = np.empty_like(order)
    by_text[table[:, TEXTS]] = order
    ordered = packed(Cells.of(pa.concat_arrays(values)).take(by_text))
    return RejectTable([passage.file for passage in origin.passages], causes, ordered, raws, table)


def explain(fault: Fault) -> tuple[list[Cause], np.ndarray, pa.Array]:
    """The causes among a fault's rows, and each row's cause and value."""
    rows = fault.rows
    if not isinstance(fault.reason, Reasons):
        found: dict[str, int] = {}
        numbers = [found.setdefault(text, len(found)) for text in map(fault.reason, rows.tolist())]
        return [Cause(fault.field, text) for text in found], np.array(numbers), no_texts(len(rows))
    keys, values, at = fault.reason.alike(rows)
    _, firsts, choices = np.unique(keys, return_index=True, return_inverse=True)
    sizes = (values.stops - values.starts)[firsts].tolist() if values else [0] * len(firsts)
    reasons = zip(map(fault.reason, rows[firsts].tolist()), sizes, strict=True)
    causes = [Cause(fault.field, text[:at], text[at + size :]) for text, size in reasons]
    return causes, choices, packed(values) if values else no_texts(len(rows))


def locate(origin: Origin, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, pa.Array, np.ndarray]:
    """Each row's passage and line, the raw texts, and each row's place among those."""
    starts = np.cumsum([0, *(len(passage.lines) for passage in origin.passages)])
    indices = origin.indices[rows]
    order = np.argsort(indices, kind="stable")
    bounds = indices[order].searchsorted(starts)
    passages, lines, places = np.empty((3, len(rows)), np.int64)
    places[order], raws = np.arange(len(rows)), []
    for number in np.flatnonzero(np.diff(bounds)).tolist():
        own, passage = order[bounds[number] : bounds[number + 1]], origin.passages[number]
        within = indices[own] - starts[number]
        passages[own], lines[own] = number, passage.lines[within]
        raws.append(raw_texts(passage.raw, within))
    return passages, lines, pa.concat_arrays(raws), places


def raw_texts(raw: RawRows, indices: np.ndarray) -> pa.Array:
    if isinstance(raw, Cells) and not raw.quoted:
        return packed(raw.take(indices), MAX_RAW_BYTES)
    texts = raw.texts(indices) if hasattr(raw, "texts") else map(raw.text, indices.tolist())
    return texts_array([text[:MAX_RAW_BYTES] for text in texts])


def no_texts(count: int) -> pa.Array:
    return binary_array(np.empty(0, np.uint8), np.zeros(count + 1, np.int64))


def packed(cells: Cells, most_bytes: int = MAX_RAW_BYTES) -> pa.Array:
    """The cells' starts as a binary array, which keeps no input alive."""
    offsets = np.zeros(len(cells) + 1, np.int64)
    np.cumsum(np.minimum(cells.stops - cells.starts, most_bytes), out=offsets[1:])
    content = scratch(offsets[-1], np.uint8)
    copy_cells(frozen(cells.data), cells.starts.astype(np.int64), offsets, content)
    return binary_array(content, offsets)


@kernel
def copy_cells(data: Bytes, starts: np.ndarray, offsets: np.ndarray, content: Bytes) -> None:
    for row in range(len(starts)):
        stop = starts[row] + offsets[row + 1] - offsets[row]
        copy_bytes(content, offsets[row], data, starts[row], stop)
