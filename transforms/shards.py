"""Writing one shard, and its index, from slices of pieces."""

import json
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np

from recordmill.formats.ragged import scratch
from recordmill.formats.tfrecord.arrange import index_lines, random_order, taken
from recordmill.formats.tfrecord.encode import Records
from recordmill.schemas.manifest import Shard, index_path
from recordmill.schemas.spec import Spec
from recordmill.transforms import files
from recordmill.transforms.layout import Slice
from recordmill.transforms.pieces import CHUNK_BYTES, crc_of, write_checksummed
from recordmill.transforms.stage import seed_for
from recordmill.transforms.watch import Watch
from recordmill.transforms.workspace import Workspace

GZIP_LEVEL = 4


def write_shard(
    path: str, slices: Iterable[Slice], spec: Spec, workspace: Workspace, watch: Watch
) -> Shard:
    target, note = f"{workspace.dataset}/{path}", workspace.path(f"shards/{path}.json")
    index_target = f"{workspace.dataset}/{index_path(path)}"
    is_gzip = spec.compression == "gzip"
    if kept := already_written(note, target, None if is_gzip else index_target):
        return kept
    count = 0

    def chunks(index: Any) -> Iterator[Any]:
        nonlocal count
        offset = 0
        for data, ends in shuffled(path, slices, spec.seed) if spec.shuffle else in_order(slices):
            watch.advance(0)
            if index:
                index.write(index_lines(ends, offset).data)
            count, offset = count + len(ends) - 1, offset + len(data)
            yield gzip_member(data) if is_gzip else data

    with nullcontext() if is_gzip else files.create(index_target) as index:
        size, crc = write_checksummed(target, chunks(index))
    shard = Shard(path=path, records=count, bytes=size, crc32c=f"{crc:08x}")
    if files.is_local(note):
        files.write(note, json.dumps(shard.model_dump()).encode())
    return shard


def already_written(note: str, target: str, index: str | None) -> Shard | None:
    """The shard, if a run that was killed had finished it."""
    if not files.is_local(note) or not files.info(note) or (index and not files.info(index)):
        return None
    try:
        shard = Shard.model_validate_json(files.read(note))
    except ValueError:
        return None
    return shard if crc_of(target) == int(shard.crc32c, 16) else None


def gzip_member(data: np.ndarray) -> bytes:
    import deflate

    return bytes(deflate.gzip_compress(data, GZIP_LEVEL))


def runs_of(ends: np.ndarray) -> Iterator[tuple[int, int]]:
    """Cut records into runs of about CHUNK_BYTES, which stay in the cache while they are copied."""
    marks = ends.searchsorted(np.arange(ends[0], ends[-1], CHUNK_BYTES)).tolist()
    bounds = sorted({*marks, len(ends) - 1})
    return zip(bounds, bounds[1:], strict=False)


def in_order(slices: Iterable[Slice]) -> Iterator[Records]:
    for part in sorted(slices, key=lambda part: part.first):
        with files.open_file(part.piece.path) as file:
            ends = part.piece.read_ends(file, part.start, part.stop)
            for start, stop in runs_of(ends):
                data = scratch(ends[stop] - ends[start], np.uint8)
                part.piece.read_into(file, int(ends[start]), data)
                yield Records(data, ends[start : stop + 1])


def loaded(part: Slice) -> Slice:
    if part.records:
        return part
    with files.open_file(part.piece.path) as file:
        ends = part.piece.read_ends(file, part.start, part.stop)
        data = scratch(ends[-1] - ends[0], np.uint8)
        part.piece.read_into(file, int(ends[0]), data)
    return part._replace(records=Records(data, ends - ends[0]))


def shuffled(path: str, slices: Iterable[Slice], seed: int) -> Iterator[Records]:
    """`slices` is gone through again for each round, so that only one round is in memory."""
    for number in sorted({part.round for part in slices}):
        chosen = sorted((part for part in slices if part.round == number), key=lambda p: p.first)
        pool = pooled([part.records for part in map(loaded, chosen) if part.records])
        order = random_order(len(pool.ends) - 1, seed_for(seed, f"{path} {number}"))
        ends = np.concatenate([[0], np.cumsum(np.diff(pool.ends)[order])])
        for start, stop in runs_of(ends):
            yield taken(pool, order[start:stop])
        del pool


def pooled(parts: list[Records]) -> Records:
    """One run of records. Each part is let go of as soon as it is copied."""
    sizes = np.concatenate([[0], *(np.diff(part.ends) for part in parts)])
    pool, at = Records(scratch(sizes.sum(), np.uint8), np.cumsum(sizes)), 0
    parts.reverse()
    while parts:
        data = parts.pop().data
        pool.data[at : at + len(data)] = data
        at += len(data)
    return pool
