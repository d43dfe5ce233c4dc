"""A converted dataset, and the ways to read it."""

import os
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from recordmill.core.arguments import need_names, need_path, need_whole
from recordmill.schemas.errors import DataError, UsageError, show, suggest
from recordmill.schemas.manifest import (
    MANIFEST,
    SCHEMA,
    STAGING,
    VOCABULARY,
    Manifest,
    Split,
    is_own_work,
)
from recordmill.schemas.patterns import expand
from recordmill.storage import files
from recordmill.storage.checksums import check_meanings, manifest_in, read_listed

# Readers are imported by the methods that use them: `convert` returns a Dataset, and must not wait.
if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    import tensorflow as tf
    from tensorflow_metadata.proto.v0 import schema_pb2

    from recordmill.dataset.lm_batches import LmBatch
    from recordmill.dataset.numpy_batches import Arrays
    from recordmill.dataset.serving import Preparer
    from recordmill.dataset.shards import Run
    from recordmill.schemas.layout import Layout

Splits = str | Sequence[str]


def load(
    path: str | os.PathLike[str], *, first: str | None = None, last: str | None = None
) -> "Dataset":
    """Open the dataset in a folder, which may be local, `gs://` or `s3://`.

    `first` and `last` choose its partitions by name, and are both inclusive.
    """
    folder = files.absolute(need_path("path", path))
    check_meanings(folder, manifest := need_manifest(folder))
    if first is not None or last is not None:
        from recordmill.schemas.partitions import between

        manifest = between(folder, manifest, *(e if e is None else str(e) for e in (first, last)))
    return Dataset(folder, manifest)


def need_manifest(folder: str) -> Manifest:
    if manifest := manifest_in(folder):
        return manifest
    if any(map(is_own_work, files.sizes_below(f"{folder}/{STAGING}"))):
        raise DataError(
            f"{folder} has no {MANIFEST}: its conversion is still running, or was stopped. "
            "Wait for it, or run it again."
        )
    raise DataError(
        f"{folder} is not a dataset: it has no {MANIFEST}. Name the --output folder of "
        "`recordmill convert`, which also makes datasets of other TFRecord files."
    )


class Dataset:
    """The records in a folder that recordmill wrote. Get one from `load` or `convert`.

    It holds no open file, and can be pickled for worker processes. Wherever a method takes
    `features`, it reads only the features named. Wherever it takes `split`, a list of splits
    reads them as one, in that order.
    """

    def __init__(self, path: str, manifest: Manifest) -> None:
        self.path = path
        self.manifest = manifest

    def __repr__(self) -> str:
        counts = ", ".join(f"{split}: {self.count(split):,}" for split in self.splits)
        return f"<Dataset {self.path} ({counts})>"

    def __reduce__(self) -> tuple[type, tuple[str, Manifest]]:
        return Dataset, (self.path, self.manifest)

    @property
    def splits(self) -> list[str]:
        return list(self.manifest.splits)

    @property
    def partitions(self) -> list[str]:
        """The names of those that were loaded, in order. A dataset in one piece has none."""
        return [each.name for each in self.manifest.partitions]

    @cached_property
    def schema(self) -> "schema_pb2.Schema":
        """The TensorFlow Metadata schema of the records."""
        from recordmill.schemas.layout import parse_schema

        return parse_schema(read_listed(self.path, self.manifest, SCHEMA), f"{self.path}/{SCHEMA}")

    @cached_property
    def cardinalities(self) -> dict[str, int]:
        """The number of ids of each feature from `vocabulary` or `hash`, to size embeddings."""
        from recordmill.schemas.layout import count_ids

        return count_ids(self.schema)

    def prepare(self, rows: "pd.DataFrame | pa.Table") -> "pd.DataFrame | pa.Table":
        """What the records would hold for raw rows: a DataFrame or an Arrow table, as was given.

        The dataset's steps are applied with what they learned. No row is left out, and one that
        would be a reject raises DataError. A column that no step needs, such as the label, may be
        absent. A `python` step runs the dataset's copy of its function.
        """
        import pyarrow as pa

        table = self._preparer.prepare(self._preparer.as_table(rows))
        if isinstance(rows, pa.Table | pa.RecordBatch):
            return table
        return as_frame(table).set_axis(rows.index)

    @cached_property
    def _preparer(self) -> "Preparer":
        from recordmill.dataset.serving import Preparer

        return Preparer(self.path, self.manifest)

    def count(self, split: Splits = "train") -> int:
        """The number of records, from the manifest."""
        return self._split(split).records

    def files(self, split: Splits = "train") -> list[str]:
        """The paths of a split's shards, in order."""
        return [f"{self.path}/{shard.path}" for shard in self._split(split).shards]

    def feature_spec(self) -> Any:
        """The `features` of `tf.io.parse_example`.

        For SequenceExamples, the context and sequence features of `tf.io.parse_sequence_example`.
        """
        from recordmill.dataset.tf_data import feature_spec

        context, lists = (feature_spec(self._layouts(), sequence) for sequence in (False, True))
        return context if self.manifest.record_type == "example" else (context, lists)

    def to_tensorflow(
        self,
        split: Splits = "train",
        batch_size: int = 32,
        *,
        features: Sequence[str] | None = None,
        label: str | Sequence[str] | None = None,
        shuffle: bool = False,
        seed: int | None = None,
        shuffle_buffer: int = 10_000,
        drop_remainder: bool = False,
        decode_images: bool = False,
        image_size: tuple[int, int] | None = None,
        image_channels: int = 3,
    ) -> "tf.data.Dataset":
        """Batches as {name: tensor}, or with `label` as (features, label), ready for `model.fit`.

        A feature with a shape is dense, and any other ragged. Several labels come as a dict.
        `shuffle` mixes anew in each epoch. `decode_images` or `image_size` replaces
        `image/encoded` by `image`, as uint8; images of different sizes need `image_size`.
        """
        from recordmill.dataset.tf_data import ENCODED, Parser, batches_of, payloads_of

        need_positive(batch_size=batch_size, shuffle_buffer=shuffle_buffer)
        if image_channels not in (1, 3):
            raise UsageError(f"image_channels is {image_channels!r}, and must be 1 or 3.")
        if seed is not None:
            need_whole("seed", seed, least=None)
        labels = need_names("label", label or ())
        has_images = decode_images or image_size is not None
        parser = Parser(
            self._layouts(features, also=labels + [ENCODED] * has_images),
            has_sequences=self.manifest.record_type == "sequence_example",
            label=label if isinstance(label, str) else labels,
            images=(need_size(image_size), image_channels) if has_images else None,
        )
        is_gzip = self.manifest.compression == "gzip"
        size = sum(shard.bytes for shard in self._split(split).shards)
        payloads = payloads_of(self._runs(split), size, is_gzip, shuffle, seed)
        payloads = payloads.shuffle(shuffle_buffer, seed) if shuffle else payloads
        return batches_of(payloads, parser, batch_size, drop_remainder)

    def to_arrow(
        self, split: Splits = "train", *, features: Sequence[str] | None = None
    ) -> "pa.Table":
        """A whole split in memory. A missing value is null."""
        import pyarrow as pa

        return pa.Table.from_batches(self._read(self._runs(split), self._layouts(features)))

    def to_pandas(
        self, split: Splits = "train", *, features: Sequence[str] | None = None
    ) -> "pd.DataFrame":
        """A whole split in memory. Integers with gaps are `Int64`, and so stay exact."""
        return as_frame(self.to_arrow(split, features=features))

    def batches(
        self,
        split: Splits = "train",
        batch_size: int = 32,
        *,
        features: Sequence[str] | None = None,
        shuffle: bool = False,
        seed: int | None = None,
        drop_remainder: bool = False,
        rank: int = 0,
        world_size: int = 1,
    ) -> "Iterator[Arrays]":
        """Stream {name: NumPy array}. A feature with no shape is a pair: `values` and `offsets`.

        `world_size` callers, each with its own `rank` from 0, get every record once between them,
        in shares that differ by one record at most. `shuffle` mixes a share's shards, and its
        records within 64 MB; pass another `seed`, or none, in each epoch.
        """
        import numpy as np

        from recordmill.dataset.numpy_batches import numpy_batches
        from recordmill.dataset.shards import share_of, shuffled

        need_positive(batch_size=batch_size, world_size=world_size)
        if rank not in range(world_size):
            raise UsageError(f"rank is {rank!r}, and must be from 0 to {world_size - 1}.")
        runs, layouts = share_of(self._runs(split), int(rank), world_size), self._layouts(features)
        if shuffle:
            random = np.random.default_rng(
                None if seed is None else [need_whole("seed", seed, 0), int(rank)]
            )
            runs = [runs[number] for number in random.permutation(len(runs))]
            rows = shuffled(self._read(runs, layouts), random)
        else:
            rows = self._read(runs, layouts)
        return numpy_batches(rows, layouts, batch_size, drop_remainder)

    def lm_batches(
        self,
        split: Splits = "train",
        *,
        batch_size: int,
        steps: int,
        prefix_label: bool = False,
        eos: int | None = None,
        drop_remainder: bool = False,
        tokens: str | None = None,
        label: str = "class",
    ) -> "Iterator[LmBatch]":
        """Stream (x, y, w) for a language model, each [batch, steps], one record a row.

        x is the record's tokens, cut off or padded with `eos`; y is x moved on by one; w is 1 for
        a token and 0 for padding. `eos` is by default the id of `<eos>` in vocab.txt. With
        `prefix_label`, a sequence starts with the token `eos + 1 + label`. `tokens` names the
        feature, if that is neither `token_id` nor the only list of int64.
        """
        from recordmill.dataset.lm_batches import choose_eos, lm_batches, token_feature

        need_positive(steps=steps)
        eos = eos if eos is None else need_whole("eos", eos, least=None)
        tokens = token_feature(self._layouts(), tokens)
        has_words = VOCABULARY in self.manifest.files
        vocabulary = read_listed(self.path, self.manifest, VOCABULARY) if has_words else None
        eos = choose_eos(vocabulary, eos, prefix_label)
        if prefix_label and self._layouts([label])[0].type != "int64":
            raise UsageError(f"prefix_label needs an int64 class, which {show(label)} is not.")
        features = [tokens, label] if prefix_label else [tokens]
        batches = self.batches(split, batch_size, features=features, drop_remainder=drop_remainder)
        return lm_batches(batches, tokens, label if prefix_label else None, steps, eos)

    def _split(self, split: Splits) -> Split:
        is_several = isinstance(split, list | tuple)
        names = list(dict.fromkeys(map(str, split))) if is_several else [split]
        for name in names or [split]:
            if name not in self.splits:
                raise UsageError(
                    f"{self.path} has no split {show(str(name))}. It has: {', '.join(self.splits)}."
                )
        own = [self.manifest.splits[str(name)] for name in names]
        shards = [shard for each in own for shard in each.shards]
        return Split(records=sum(each.records for each in own), shards=shards)

    def _runs(self, split: Splits) -> "list[Run]":
        from recordmill.dataset.shards import Run
        from recordmill.dataset.version import Version

        version = Version(self.path, self.manifest)
        return [Run(version, shard, 0, shard.records) for shard in self._split(split).shards]

    def _read(self, runs: "list[Run]", layouts: "list[Layout]") -> "Iterator[pa.RecordBatch]":
        from recordmill.dataset.shards import read_batches

        is_checked = SCHEMA in self.manifest.checksums or self.manifest.partitions
        return read_batches(
            runs, layouts, None if is_checked else {e.name for e in self._layouts()}
        )

    def _layouts(
        self, features: Sequence[str] | None = None, also: Sequence[str] = ()
    ) -> "list[Layout]":
        from recordmill.schemas.layout import layouts_of

        known = {layout.name: layout for layout in layouts_of(self.schema)}
        asked = known if features is None else need_names("features", features)
        names = dict.fromkeys([*expand(asked, known, "features"), *also])
        if not names:
            raise UsageError("features is empty. Name at least one, or leave it out to read all.")
        for name in names:
            if name not in known:
                hint = suggest(name, known) or f" It has: {', '.join(known):.500}."
                raise UsageError(f"{self.path} has no feature {show(name)}.{hint}")
        return [known[name] for name in names]


def as_frame(table: "pa.Table") -> "pd.DataFrame":
    import pandas as pd
    import pyarrow as pa

    def series(column: pa.ChunkedArray) -> pd.Series:
        has_gaps = column.type == pa.int64() and column.null_count
        return column.to_pandas(
            types_mapper={pa.int64(): pd.Int64Dtype()}.get if has_gaps else None,
            integer_object_nulls=True,
        )

    return pd.DataFrame({name: series(table[name]) for name in table.column_names})


def need_positive(**counts: int) -> None:
    for name, count in counts.items():
        need_whole(name, count)


def need_size(size: Any) -> tuple[int, int] | None:
    if size is None:
        return None
    if not isinstance(size, Collection) or len(size) != 2:
        raise UsageError(f"image_size is {size!r:.60}. Give (height, width), such as (224, 224).")
    height, width = (need_whole("each side of image_size", side) for side in size)
    return height, width
