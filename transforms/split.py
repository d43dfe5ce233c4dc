"""Dividing `train` into splits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import apache_beam as beam
import numpy as np
import pyarrow as pa

from recordmill.core.batch import SPLIT_KEY, Batch, divided, select
from recordmill.core.cells import Cells
from recordmill.core.ledger import Ledger
from recordmill.schemas.spec import Spec
from recordmill.transforms.plumbing import each_batch


@dataclass
class Split(beam.PTransform):
    """Divide the rows of `train` as the spec says, and leave other splits alone."""

    spec: Spec

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        return batches | "Assign" >> each_batch(split_batch, self.spec)


def split_batch(batch: Batch, spec: Spec) -> Iterator[Batch]:
    keys = None
    if SPLIT_KEY in batch.rows.schema.names:
        if batch.split == "train" and batch.rows[SPLIT_KEY].null_count:
            column = spec.split_by.column if spec.split_by else spec.split_key
            reason = "the value is missing, and the row's split depends on it."
            batch = batch.reject(batch.rows[SPLIT_KEY].is_null(), str(column), reason)
        keys = batch.rows[SPLIT_KEY]
        batch = replace(batch, rows=batch.rows.drop_columns([SPLIT_KEY]))
    if batch.split != "train":
        yield batch
    elif spec.splits:
        hashes = (batch.origin if keys is None else Cells.of(plain_keys(keys))).hashes(spec.seed)
        yield from assigned(batch, *by_shares(hashes, spec.splits))
    elif spec.split_by and spec.split_by.values:
        yield from assigned(batch, *by_value(keys, spec.split_by.values))
    elif spec.split_by:
        yield from assigned(batch, *by_time(np.asarray(keys), spec.split_by.starts))


def plain_keys(keys: pa.Array) -> pa.Array:
    """`7.0` as `7`: pandas writes whole numbers so in any file in which the column has a gap."""
    import pyarrow.compute as pc

    if not pc.any(pc.match_substring(keys, ".0")).as_py():
        return keys
    return pc.replace_substring_regex(keys, r"^(-?[0-9]+)\.0+$", r"\1")


def by_shares(hashes: np.ndarray, shares: Mapping[str, float]) -> tuple[list[str], np.ndarray]:
    """The splits' names, and for each hash the index of its split.

    Splits take their ranges of the hash in order of name, so their order in a spec is free.
    """
    names = sorted(shares)
    bounds = np.cumsum([shares[name] for name in names[:-1]])
    return names, bounds.searchsorted((hashes >> np.uint64(11)) / 2.0**53, "right")


def by_value(keys: pa.Array, values: Mapping[str, list[str]]) -> tuple[list[str], np.ndarray]:
    import pyarrow.compute as pc

    names = list(dict.fromkeys(["train", *values]))
    choices = np.zeros(len(keys), np.int64)
    for name, listed in values.items():
        choices[np.asarray(pc.is_in(keys, pa.array(listed, keys.type)))] = names.index(name)
    return names, choices


def by_time(times: np.ndarray, starts: Mapping[str, int]) -> tuple[list[str], np.ndarray]:
    return ["train", *starts], np.array(list(starts.values())).searchsorted(times, "right")


def assigned(batch: Batch, names: Sequence[str], choices: np.ndarray) -> Iterator[Batch]:
    """A batch for each split that gets rows: row i goes to names[choices[i]]."""
    bare = replace(batch, ledger=Ledger())
    used = np.flatnonzero(np.bincount(choices, minlength=1)).tolist() or [0]
    return divided(batch, (replace(select(bare, choices == n), split=names[n]) for n in used))
