"""`recordmill verify`: recheck every checksum and count of a dataset."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from recordmill.core.arguments import need_path
from recordmill.core.ragged import bytes_of, number_array, offsets_of, texts_array
from recordmill.dataset.dataset import need_manifest
from recordmill.dataset.member import read_claims
from recordmill.dataset.tfds import tfds_files
from recordmill.records.frames import Records, read_records
from recordmill.records.header import HEADER, TRAILER
from recordmill.schemas.accounts import broken_links
from recordmill.schemas.errors import DataError, counted, printable
from recordmill.schemas.layout import parse_schema
from recordmill.schemas.manifest import (
    MANIFEST,
    OF_THE_WHOLE,
    SCHEMA,
    Contents,
    Manifest,
    Shard,
    all_rejected,
)
from recordmill.schemas.partitions import between, with_partitions
from recordmill.storage import files
from recordmill.storage.checksums import SummedFile, file_checksum, mismatch
from recordmill.storage.compression import decompressed
from recordmill.storage.listing import is_hidden

MAX_PROBLEMS_SHOWN = 20
MAX_THREADS = 8


def verify(folder: str | os.PathLike[str], partition: str | None = None) -> Manifest:
    """The manifest of a sound dataset. For any other, a DataError that lists the problems."""
    whole = need_manifest(root := files.absolute(need_path("path", folder)))
    manifest = whole if partition is None else between(root, whole, partition, partition)
    problems = [p for part in manifest.parts for p in count_problems(part)]
    if whole.partitions and with_partitions(whole, whole.partitions).splits != whole.splits:
        problems.append(f"{MANIFEST}: its splits are not those of its partitions.")
    readable, lagging = set(), list[str]()
    for path in manifest.own_paths:
        if problem := presence_problem(root, path):
            (lagging if whole.partitions and path in OF_THE_WHOLE else problems).append(problem)
        else:
            readable.add(path)
    problems += unsettled_problems(root, whole, lagging)
    indexes = {shard.index_path for shard in manifest.shards}  # each is held to its shard
    for path in manifest.files:
        if path in readable and path not in indexes:
            problems += islice(file_problems(root, manifest, path), 1)

    def check(shard: Shard) -> list[str]:
        has_index = shard.index_path in readable
        return shard_problems(root, shard, manifest.compression == "gzip", has_index)

    shards = [shard for shard in manifest.shards if shard.path in readable]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool:
        problems += [problem for found in pool.map(check, shards) for problem in found]
    if not problems:
        return manifest
    lines = [f"  {printable(problem)}" for problem in problems[:MAX_PROBLEMS_SHOWN]]
    if len(problems) > len(lines):
        lines.append(f"  and {len(problems) - len(lines):,} more")
    advice = "Restore the dataset from a copy, or convert the data again into an empty folder."
    raise DataError("\n".join([f"{root} has {counted(len(problems), 'problem')}:", *lines, advice]))


def without_advice(error: DataError) -> str:
    """An error's last sentence is its fix, and the list of problems ends with one for all."""
    return str(error).rpartition(". ")[0] + "."


def count_problems(manifest: Contents) -> Iterator[str]:
    dropped = sum(manifest.dropped.values())
    if manifest.rows_read != manifest.rows_used + manifest.rejected + dropped:
        yield (
            f"{MANIFEST}: {manifest.rows_read:,} rows read are not {manifest.rows_used:,} used "
            f"+ {manifest.rejected:,} rejected + {dropped:,} dropped."
        )
    for name, split in manifest.splits.items():
        if (total := sum(shard.records for shard in split.shards)) != split.records:
            yield f"{MANIFEST}: {name} has {split.records:,} records, and its shards {total:,}."
    records = sum(split.records for split in manifest.splits.values())
    for problem in broken_links(manifest.steps, manifest.rows_used, records):
        yield f"{MANIFEST}: {problem}"
    if not manifest.shards:
        yield f"{MANIFEST}: it lists no shards."
    for path, count in Counter(shard.path for shard in manifest.shards).items():
        if count > 1:
            yield f"{MANIFEST}: {path} is listed {count} times."


def presence_problem(root: str, path: str) -> str | None:
    if files.is_local(root):
        target = os.path.realpath(f"{root}/{path}")
        if not target.startswith(os.path.join(os.path.realpath(root), "")):
            return f"{path}: a link leads outside the dataset's folder, to {target}."
    return None if files.info(f"{root}/{path}") else f"{path}: the file is missing."


def unsettled_problems(root: str, manifest: Manifest, missing: list[str]) -> Iterator[str]:
    """What is no fault while a change to the partitions is under way, or waits for its rerun."""
    paths = list(files.sizes_below(root))
    claims, now = read_claims(root), need_manifest(root)
    known = {*manifest.own_paths, *now.own_paths, *claims.paths}
    for path in paths:
        # Whatever a reader of a split's folder, or of `*/*.tfrecord*`, would take for a shard.
        in_split = path.partition("/")[0] in manifest.splits
        is_shard = in_split or re.fullmatch(r"([^/]+/)?[^/]+\.tfrecord(\.gz)?", path)
        if is_shard and path not in known and not is_hidden(path) and files.info(f"{root}/{path}"):
            yield f"{path}: an extra shard, which the manifest does not list."
    if manifest.partitions and not claims.claims and now == manifest:
        schema = manifest.record_schema.encode()
        expected = {SCHEMA: schema, **tfds_files(manifest, parse_schema(schema, MANIFEST))}
        stale = [p for p in expected if p in paths and files.read(f"{root}/{p}") != expected[p]]
        if need_manifest(root) == manifest:
            yield from [*missing, *(f"{path}: it does not match the manifest." for path in stale)]


def file_problems(root: str, manifest: Manifest, path: str) -> Iterator[str]:
    """The most telling comes first."""
    if path == SCHEMA:
        try:
            parse_schema(files.read(f"{root}/{SCHEMA}"), SCHEMA)
        except DataError as error:
            yield without_advice(error)
    for part in manifest.parts if path.startswith("rejects/") else ():
        yield from reject_problems(root, part, path) if path in part.files else ()
    found = file_checksum(f"{root}/{path}")
    if found and (problem := mismatch(manifest, path, found.bytes, found)):
        yield f"{path}: {problem}."


def reject_problems(root: str, manifest: Contents, path: str) -> Iterator[str]:
    with files.open_file(f"{root}/{path}") as file:
        count = sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))
    if count != (listed := all_rejected(manifest)):
        yield f"{path}: {counted(count, 'reject')}, and the manifest says {listed:,}."


def shard_problems(root: str, shard: Shard, is_gzip: bool, has_index: bool) -> list[str]:
    count, index_fits = 0, True
    try:
        with ExitStack() as stack:
            summed: Any = SummedFile(stack.enter_context(files.open_file(f"{root}/{shard.path}")))
            index_path = f"{root}/{shard.index_path}"
            index = stack.enter_context(files.open_file(index_path)) if has_index else None
            with decompressed(summed, "gzip" if is_gzip else None, shard.path) as stream:
                for records in read_records(stream, shard.path):
                    count += len(records)
                    if index and index_fits:
                        lines = index_lines(records)
                        index_fits = index.read(len(lines)) == lines
            index_fits = index_fits and not (index and index.read(1))
    except DataError as error:
        return [without_advice(error)]
    except OSError as error:
        return [f"{shard.path}: it cannot be read ({error})."]
    for found, listed in [
        (counted(count, "record"), counted(shard.records, "record")),
        (counted(summed.size, "byte"), counted(shard.bytes, "byte")),
        (f"the crc32c {summed.crc:08x}", f"the crc32c {shard.crc32c}"),
    ]:
        if found != listed:
            return [f"{shard.path}: it has {found}, and the manifest says {listed}."]
    return [] if index_fits else [f"{shard.index_path}: it does not match the shard's records."]


def index_lines(records: Records) -> bytes:
    """`<offset> <length>` of each frame, made here apart from the writer's code that it checks."""
    starts, stops = records.payloads.starts - HEADER, records.payloads.stops + TRAILER
    offsets, lengths = (
        number_array(numbers).cast(pa.large_string())
        for numbers in (starts + records.offset, stops - starts)
    )
    space, newline, nothing = texts_array([b" ", b"\n", b""]).cast(pa.large_string())
    lines = pc.binary_join_element_wise(offsets, space, lengths, newline, nothing)
    return bytes_of(lines)[: offsets_of(lines)[-1]].tobytes()
