"""Sorting a bucket, and saving it as `Groups`. A judge's verdicts go back to their batches."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from recordmill.core.batch import Batch, Position, first_reasons
from recordmill.core.group_sort import Chunk, sort_in_memory, sort_through_file
from recordmill.core.grouping import PLACE, ROW, own_columns, parse_rows
from recordmill.core.groups import Grouper, Groups, Judge
from recordmill.core.ledger import Ledger
from recordmill.core.ragged import number_array, numbers_of
from recordmill.core.saved import ROW_BITS, SavedOrigin, load_batch, save_batch
from recordmill.storage import files
from recordmill.transforms.regroup.buckets import LARGE
from recordmill.transforms.regroup.spill import Excerpt, Part

READ_AHEAD_BYTES = 4 << 20
# The path of a saved batch, with what is to be known when it is loaded.
Addressed = tuple[str, Any]


class Ending(NamedTuple):
    """What is known of saved `Groups` only once all of their bucket is sorted."""

    position: Position
    after: int

    def complete(self, groups: Groups) -> Groups:
        return replace(
            groups, batch=replace(groups.batch, position=self.position), after=self.after
        )


def sort_bucket(
    bucket: tuple[int, Iterable[Part]],
    step: Grouper,
    folder: str,
    bucket_bytes: int,
    moves_data: bool,
) -> Iterator[Addressed]:
    """Give the sorted rows, or else their verdicts, and the reasons to reject some of them."""
    unit, parts = bucket[0], sorted(bucket[1], key=lambda part: part.position)
    yield from ((f"{p.content.path}.origin", []) for p in parts if p.content.start == 0)
    if not (parts := [part for part in parts if part.content.size]):
        return
    saved, heads = list[str](), []
    chunks = with_beginnings(chunks_of(parts, step, folder, bucket_bytes), parts, step)
    for number, (groups, goes_on) in enumerate(chunks):
        assert isinstance(origin := groups.batch.origin, SavedOrigin)
        if reasons := first_reasons(step.faults(groups.batch.rows)):
            yield from origin.by_path(reasons).items()
            sound = np.delete(np.arange(len(groups.batch)), [row for row, _, _ in reasons])
            batch = groups.take(sound, groups.batch.split)
            groups = replace(groups, batch=batch, numbers=groups.numbers[sound])
        path = f"{folder}/{unit:08d}-{number}.sorted"
        if isinstance(step, Judge) and not saved and not goes_on:  # so nothing is left to learn
            yield from send_verdicts(groups, step, path, moves_data)
            continue
        save_batch(groups, path)
        saved.append(path)
        first_rows = int(groups.numbers.searchsorted(1)) - groups.repeated
        heads.append((first_rows, not groups.numbers[-1], goes_on))
    del groups, origin
    for path, ending in zip(saved, endings(unit, heads), strict=True):
        if isinstance(step, Judge):
            yield from send_verdicts(ending.complete(load_batch(path)), step, path, moves_data)
        else:
            yield path, ending


def chunks_of(parts: Sequence[Part], step: Grouper, folder: str, size: int) -> Iterator[Chunk]:
    schema = pa.ipc.read_schema(pa.py_buffer(files.read(f"{folder}/schema")))
    contents = enumerate(zip(parts, read_ahead([part.content for part in parts]), strict=True))
    tables = (parse_part(part, content, number, schema) for number, (part, content) in contents)
    total = sum(part.content.size for part in parts)
    if step.comes_whole or total <= LARGE * size:
        yield sort_in_memory(tables, step)
        return
    with tempfile.TemporaryFile(dir=folder if files.is_local(folder) else None) as file:
        yield from sort_through_file(tables, step, file, total, size)


def read_ahead(excerpts: Sequence[Excerpt]) -> Iterator[bytes]:
    """A large job's are many and small, so a store is asked for several side by side."""
    count = READ_AHEAD_BYTES // max(each.size for each in excerpts) + 1
    for start in range(0, len(excerpts), count):
        some = excerpts[start : start + count]
        yield from files.for_each(some[0].path, Excerpt.read, some)


def parse_part(part: Part, content: bytes, number: int, schema: pa.Schema) -> pa.RecordBatch:
    """With ROW as an index of a `SavedOrigin`, and PLACE as one in the whole input."""
    rows = parse_rows(content, schema)
    for name, first in [(ROW, number << ROW_BITS), (PLACE, part.first_place)]:
        if (at := schema.get_field_index(name)) >= 0:
            rows = rows.set_column(at, name, number_array(numbers_of(rows[name]) + first))
    return rows


def with_beginnings(
    chunks: Iterable[Chunk], parts: Sequence[Part], step: Grouper
) -> Iterator[tuple[Groups, bool]]:
    """Each chunk with what its first group had in earlier ones, and whether its last goes on."""
    paths, splits = [f"{p.content.path}.origin" for p in parts], [part.split for part in parts]
    again, before = None, 0
    for rows, numbers, goes_on in chunks:
        if repeated := len(again or ()):
            rows = pa.concat_batches([again, rows])
            numbers = np.concatenate([np.zeros(repeated, numbers.dtype), numbers])
        places = numbers_of(rows[PLACE]) if step.spans_splits else None
        origin = SavedOrigin((), numbers_of(rows[ROW]), paths, places)
        batch = Batch(own_columns(rows), origin, Ledger(), splits[0])
        yield Groups(batch, numbers, splits, repeated, before), goes_on
        start = int(numbers.searchsorted(numbers[-1])) if goes_on else len(rows)
        seen_again = max(start, len(rows) - step.looks_back())
        again, before = rows[seen_again:], seen_again - start + before * (start == 0)


def endings(unit: int, heads: Sequence[tuple[int, bool, bool]]) -> list[Ending]:
    """From each chunk's new rows of its first group, whether it has no other, and `goes_on`."""
    found, following = [], 0
    for number, (first_rows, is_one_group, goes_on) in reversed(list(enumerate(heads))):
        position = Position(unit)
        position = position.part(number, number == len(heads) - 1) if heads[1:] else position
        found.append(Ending(position, after := following * goes_on))
        following = first_rows + after * is_one_group
    return found[::-1]


def send_verdicts(groups: Groups, step: Judge, path: str, with_data: bool) -> Iterator[Addressed]:
    """To each batch, an int64 for each verdict but 0, with the row's number in its high half."""
    origin, verdicts = groups.batch.origin, step.judge(groups)
    assert isinstance(origin, SavedOrigin)
    sent = np.flatnonzero(verdicts)
    sent = sent[np.argsort(origin.indices[sent])]
    indices, path = origin.indices[sent], f"{path}.verdicts"
    content = ((indices << ROW_BITS) | verdicts[sent]).tobytes()
    if not with_data:
        files.write(path, content)
    bounds = 8 * indices.searchsorted(np.arange(len(origin.paths) + 1) << ROW_BITS)
    for target, (start, stop) in zip(origin.paths, pairwise(bounds.tolist()), strict=True):
        if stop > start:
            yield target, Excerpt(path, start, stop, content[start:stop] if with_data else None)


def read_verdicts(excerpts: Iterable[Excerpt], rows: int) -> np.ndarray:
    verdicts = np.zeros(rows, np.int64)
    for excerpt in excerpts:
        sent = np.frombuffer(excerpt.read(), np.int64)
        verdicts[sent >> ROW_BITS] = sent & ((1 << ROW_BITS) - 1)
    return verdicts
