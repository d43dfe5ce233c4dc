"""Data in place of paths: it is spooled, and the job then reads it as it would read files."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from recordmill.core import source
from recordmill.pipelines.jobs import scratch_workspace
from recordmill.pipelines.plan import reading_of
from recordmill.pipelines.runners.runner import Runner
from recordmill.pipelines.step_order import check_steps
from recordmill.schemas.errors import DataError, UsageError
from recordmill.schemas.spec import Spec, parse_spec, spec_data, stated_defaults, with_source
from recordmill.sources.column_patterns import has_patterns
from recordmill.sources.memory.chunk import TITLE, Chunk
from recordmill.sources.memory.chunker import Chunker
from recordmill.sources.memory.given import data_by_split
from recordmill.sources.memory.spool import SPOOLS, Spool
from recordmill.steps.listed import cuts_rows

# With a limit, chunks are small, so that a slow stream is not asked for many more rows than that.
CHUNK_BYTES_A_ROW = 64


@contextmanager
def spooled(data: Any, spec: Spec, runner: Runner) -> Iterator[Spec]:
    """The spec with a path for the data of each split, which can be read until the block ends."""
    refuse_keys_of_files(spec)
    reading = reading_of(spec)
    if spec.windows and (spec.steps or cuts_rows(spec)):  # which may read any column
        reading = replace(reading, declared={}, for_steps={})
    elif has_patterns(spec.features) or spec.schema_file:
        reading = reading.with_declared({})
    by_split = data_by_split(data, reading)
    # A stream can be read only once, so a spec that cannot work is refused before that.
    check_steps(with_paths(spec, dict.fromkeys(by_split, TITLE)))
    limit = spec.source.limit
    size = min(source.UNIT_BYTES, CHUNK_BYTES_A_ROW * limit) if limit else source.UNIT_BYTES
    with ExitStack() as stack:
        scratch, spools = stack.enter_context(scratch_workspace(runner)), {}
        for split, own in by_split.items():
            title = TITLE if split == "train" else f"{TITLE} of {split}"
            spool, chunker = Spool(scratch.path(split), title), Chunker(reading, size)
            stack.callback(spool.release)
            spool.fill(first_chunks(chunker.read(own), limit), runner.is_local)
            if not spool.rows:
                raise DataError(f"the data of {split} has no rows. Give some, or leave it out.")
            spool.warnings += chunker.warnings
            spools[split] = spool
        stack.callback(SPOOLS.reset, SPOOLS.set({own.path: own for own in spools.values()}))
        yield with_paths(spec, {split: spool.path for split, spool in spools.items()})


def first_chunks(chunks: Iterator[Chunk], limit: int | None) -> Iterator[Chunk]:
    """Those that hold the first `limit` rows. The job leaves out the rest of the last one."""
    rows = 0
    for chunk in chunks:
        yield chunk
        rows += len(chunk.rows)
        if limit and rows >= limit:
            return


def with_paths(spec: Spec, paths: dict[str, str]) -> Spec:
    spec = with_source(spec, paths={split: [path] for split, path in paths.items()})
    return parse_spec(stated_defaults(spec) | spec_data(spec))


def refuse_keys_of_files(spec: Spec) -> None:
    is_wide = spec.windows and not spec.windows.has_columns
    for is_given, key, fix in [
        (spec.shard_by, "shard_by", "Use num_shards."),
        (spec.valid_count, "valid_count", "Use splits."),
        (is_wide, "layout: wide", "Give a row for each point, with layout: long."),
    ]:
        if is_given:
            raise UsageError(f"{key} applies to files, and these rows come from a program. {fix}")
