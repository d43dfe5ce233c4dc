"""A converted dataset, and the ways to read it."""

import os
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from recordmill.core.arguments import need_names, need_path, need_whole
from recordmill.dataset.member import Member, members_between, open_member
from recordmill.dataset.member import need_manifest as need_manifest
from recordmill.schemas.errors import UsageError, show, suggest
from recordmill.schemas.manifest import SCHEMA, VOCABULARY, Manifest, Shard, tokenizer_among
from recordmill.schemas.patterns import expand
from recordmill.storage import files

# Readers are imported by the methods that use them: `convert` returns a Dataset, and must not wait.
if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    import tensorflow as tf
    from tensorflow_metadata.proto.v0 import schema_pb2

    from recordmill.dataset.lm_batches import LmBatch
    from recordmill.dataset.numpy_batches import Arrays
    from recordmill.dataset.random_access import RecordSource
    from recordmill.dataset.serving import Preparer
    from recordmill.dataset.shards import Run
    from recordmill.dataset.torch_data import TorchBatches
    from recordmill.dataset.version import Version
    from recordmill.schemas.layout import Layout

Splits = str | Sequence[str]


def load(
    path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    *,
    first: str | None = None,
    last: str | None = None,
) -> "Dataset":
    """Open the dataset in a folder, which may be local, `gs://` or `s3://`.

    A list of folders is read as one dataset, in that order, if their values mean the same.
    `first` and `last` choose partitions by name, and are both inclusive.
    A partial dataset, which a job with `limit` has made, gives a UserWarning.
    """
    paths = path if isinstance(path, list | tuple) and path else [path]
    folders = [files.absolute(need_path("path", each)) for each in paths]
    places = [os.path.realpath(each) if files.is_local(each) else each for each in folders]
    for place in (place for place, count in Counter(places).items() if count > 1):
        raise UsageError(f"{place} is named more than once, and its records would be repeated.")
    members = list(map(open_member, folders))
    if first is not None or last is not None:
        members = members_between(members, *(e if e is None else str(e) for e in (first, last)))
    dataset = dataset_of(members)
    if len(members) > 1:
        _ = dataset.schema  # refuses those that differ
    for folder, manifest, _held in members:
        if manifest.partial:
            warnings.warn(manifest.partial.describe(folder), stacklevel=2)
    return dataset


def open_folder(folder: str) -> "Dataset":
    """As `load`, but with no warning, for a caller that knows or says that a dataset is partial."""
    return dataset_of([open_member(files.absolute(need_path("path", folder)))])


def dataset_of(members: list[Member]) -> "Dataset":
    dataset = Dataset(members[0].folder, members[0].manifest)
    dataset._members = members
    return dataset


def written_manifest(dataset: "Dataset") -> Manifest:
    """As its file has it, without the inputs that stand apart."""
    return dataset._only_member("manifest").manifest


class Dataset:
    """The records in one or more folders that recordmill wrote. Get one from `load` or `convert`.

    It holds no open file, and can be pickled for worker processes. Wherever a method takes
    `features`, it reads only the features named. Wherever it takes `split`, a list of splits
    reads them as one, in that order.
    """

    def __init__(self, path: str, manifest: Manifest) -> None:
        self._members = [Member(path, manifest, {})]

    def __repr__(self) -> str:
        counts = ", ".join(f"{split}: {self.count(split):,}" for split in self.splits)
        partial = "partial, " * any(each.manifest.partial for each in self._members)
        return f"<Dataset {self._title} ({partial}{counts})>"

    def __reduce__(self) -> tuple[Any, tuple[list[Member]]]:
        return dataset_of, (self._members,)

    @property
    def path(self) -> str:
        return self._only_member("path").folder

    @cached_property
    def manifest(self) -> Manifest:
        """With all its `inputs`, which nothing else here needs to read."""
        from recordmill.storage.input_lists import with_all_inputs

        return with_all_inputs(self._members[0].folder, written_manifest(self))

    @property
    def splits(self) -> list[str]:
        return list(dict.fromkeys(name for each in self._members for name in each.manifest.splits))

    @property
    def partitions(self) -> list[str]:
        """The names of those that were loaded, in order. A dataset in one piece has none."""
        return [part.name for each in self._members for part in each.manifest.partitions]

    @cached_property
    def schema(self) -> "schema_pb2.Schema":
        """The TensorFlow Metadata schema of the records."""
        from recordmill.schemas.layout import parse_schema

        schemas = [parse_schema(e.read(SCHEMA), f"{e.folder}/{SCHEMA}") for e in self._members]
        if len(schemas) == 1:
            return schemas[0]
        from recordmill.dataset.joining import joined_schema

        return joined_schema(self._members, schemas)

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

        return Preparer(self._only_member("prepare"))

    def count(self, split: Splits = "train") -> int:
        """The number of records, from the manifest."""
        return sum(shard.records for _, shard in self._shards(split))

    def files(self, split: Splits = "train") -> list[str]:
        """The paths of a split's shards, in order."""
        return [f"{self._members[at].folder}/{shard.path}" for at, shard in self._shards(split)]

    def feature_spec(self) -> Any:
        """The `features` of `tf.io.parse_example`.

        For SequenceExamples, the context and sequence features of `tf.io.parse_sequence_example`.
        """
        from recordmill.dataset.tf_data import feature_spec

        context, lists = (feature_spec(self._layouts(), sequence) for sequence in (False, True))
        return (context, lists) if self._has_sequences else context

    def to_tfdv(self, split: str = "train") -> "tuple[Any, schema_pb2.Schema]":
        """The statistics of one split and the schema, for `tfdv.validate_statistics`.

        Both are TensorFlow Metadata messages. Parse records with `schema`, and not with this one.
        """
        from recordmill.dataset.tfdv import split_statistics, validation_schema

        member = self._only_member("to_tfdv")
        self._shards(str(split))  # refuses an unknown one
        return split_statistics(member, str(split), self.schema), validation_schema(self.schema)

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
        Masks are then decoded too, and resized by nearest neighbor.
        """
        from recordmill.dataset.tf_data import (
            Decoding,
            Parser,
            batches_of,
            image_features,
            payloads_of,
        )

        need_positive(batch_size=batch_size, shuffle_buffer=shuffle_buffer)
        if image_channels not in (1, 3):
            raise UsageError(f"image_channels is {image_channels!r}, and must be 1 or 3.")
        if seed is not None:
            need_whole("seed", seed, least=None)
        labels = need_names("label", label or ())
        has_images = decode_images or image_size is not None
        images = image_features([each.name for each in self._layouts()]) if has_images else []
        parser = Parser(
            self._layouts(features, also=labels + images),
            has_sequences=self._has_sequences,
            label=label if isinstance(label, str) else labels,
            images=Decoding(images, need_size(image_size), image_channels) if has_images else None,
        )
        payloads = payloads_of(self._runs(split), shuffle, seed)
        payloads = payloads.shuffle(shuffle_buffer, seed) if shuffle else payloads
        return batches_of(payloads, parser, batch_size, drop_remainder)

    def to_torch(
        self,
        split: Splits = "train",
        batch_size: int = 32,
        *,
        features: Sequence[str] | None = None,
        shuffle: bool = False,
        seed: int | None = None,
        drop_remainder: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> "TorchBatches":
        """An `IterableDataset` of {name: tensor}, for a DataLoader with `batch_size=None`.

        It divides itself among the loader's workers, and among the ranks of `torch.distributed`
        unless `rank` and `world_size` are given. Each rank has equally many batches, and each
        record is in one of them, unless `drop_remainder` keeps to full batches. `shuffle` mixes
        anew in each epoch.
        """
        need_positive(batch_size=batch_size)
        if (rank is None) != (world_size is None):
            raise UsageError("Give both rank and world_size, or neither.")
        ranks = None if world_size is None else need_rank(rank, world_size)
        seed = seed if seed is None else need_whole("seed", seed, 0)
        reading = self._runs(split), self._layouts(features), self._described
        from recordmill.dataset.torch_data import Feed, TorchBatches

        return TorchBatches(Feed(*reading, int(batch_size), shuffle, seed, drop_remainder), ranks)

    def records(
        self, split: Splits = "train", *, features: Sequence[str] | None = None
    ) -> "RecordSource":
        """The records by number, with `len` and `[i]`, each as {name: NumPy value}.

        It serves as a Grain data source and as a PyTorch map-style dataset, and can be pickled,
        forked and shared by threads. Compressed shards have no index, and are refused.
        """
        from recordmill.dataset.random_access import RecordSource

        layouts = self._layouts(features)
        return RecordSource(self._runs(split), layouts, self._known_layouts, self._described)

    def to_arrow(
        self, split: Splits = "train", *, features: Sequence[str] | None = None
    ) -> "pa.Table":
        """A whole split in memory. A missing value is null."""
        import pyarrow as pa

        from recordmill.core.tensors import with_arrow_tensors

        layouts = self._layouts(features)
        axes = {each.name: each.axes for each in layouts if each.axes}
        batches = self._read(self._runs(split), layouts)
        return pa.Table.from_batches(with_arrow_tensors(rows, axes) for rows in batches)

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
        start: int = 0,
    ) -> "Iterator[Arrays]":
        """Stream {name: NumPy array}. A feature with no shape is a pair: `values` and `offsets`.

        `world_size` callers, each with its own `rank` from 0, get every record once between them,
        in shares that differ by one record at most. `shuffle` mixes a share's shards, and its
        records within 64 MB; pass another `seed`, or none, in each epoch. `start` leaves out that
        many batches, to resume an epoch that had the same other arguments.
        """
        import numpy as np

        from recordmill.dataset.numpy_batches import numpy_batches
        from recordmill.dataset.shards import shuffled
        from recordmill.dataset.shares import between, count_of, share_of

        batch_size, start = need_whole("batch_size", batch_size), need_whole("start", start, 0)
        rank, world_size = need_rank(rank, world_size)
        runs, layouts = share_of(self._runs(split), rank, world_size), self._layouts(features)
        # The longest share counts, so that all ranks can resume where one of them has ended.
        most = -(-self.count(split) // (world_size * batch_size))
        if start > most:
            raise UsageError(f"start is {start:,}, and an epoch ends at batch {most:,}.")
        if shuffle and start and seed is None:
            raise UsageError("start needs the seed with which the epoch was shuffled. Pass seed=.")
        if shuffle:
            random = np.random.default_rng(
                None if seed is None else [need_whole("seed", seed, 0), rank]
            )
            runs = [runs[number] for number in random.permutation(len(runs))]
            rows = shuffled(self._read(runs, layouts), random, skip=start * batch_size)
        else:
            rows = self._read(between(runs, start * batch_size, count_of(runs)), layouts)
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

        w is also 0 where the target has a `loss_mask` of 0, and in a packed record where it is not
        in the same segment. With a subword tokenizer, no `eos` is added unless one is passed.
        """
        from recordmill.dataset import lm_batches as lm

        need_positive(steps=steps)
        eos = eos if eos is None else need_whole("eos", eos, least=None)
        layouts, member = self._layouts(), self._members[0]
        tokens, listed = lm.token_feature(layouts, tokens), member.manifest.files
        is_packed = lm.is_packed(layouts, member.manifest)
        if prefix_label and is_packed:
            raise UsageError("a packed record has several documents, so leave out prefix_label.")
        # Subwords, unlike words, have their number of ids in the schema.
        has_subwords = bool(tokenizer_among(listed)) and (
            VOCABULARY not in listed or tokens in self.cardinalities
        )
        predicts_eos = not is_packed and not (has_subwords and eos is None)
        if predicts_eos or prefix_label:
            has_words = VOCABULARY in listed and not has_subwords
            eos = lm.choose_eos(member.read(VOCABULARY) if has_words else None, eos, prefix_label)
        if prefix_label and self._layouts([label])[0].type != "int64":
            raise UsageError(f"prefix_label needs an int64 class, which {show(label)} is not.")
        names = tokens, label if prefix_label else None, *lm.companions(layouts, member.manifest)
        targets = lm.Targets(*names, eos or 0, predicts_eos, may_end_in_eos=has_subwords)
        features = targets.features
        batches = self.batches(split, batch_size, features=features, drop_remainder=drop_remainder)
        return lm.lm_batches(batches, targets, steps)

    @property
    def _title(self) -> str:
        return " + ".join(each.folder for each in self._members[:3]) + " + ..." * (
            len(self._members) > 3
        )

    @property
    def _has_sequences(self) -> bool:
        return self._members[0].manifest.record_type == "sequence_example"

    def _only_member(self, asked: str) -> Member:
        if len(self._members) > 1:
            raise UsageError(
                f"{self._title} are {len(self._members)} datasets, each with its own `{asked}`. "
                "Load one of them alone for that."
            )
        return self._members[0]

    def _shards(self, split: Splits) -> list[tuple[int, Shard]]:
        """Each with the number of its member."""
        is_several = isinstance(split, list | tuple)
        names = list(dict.fromkeys(map(str, split))) if is_several else [split]
        for name in names or [split]:
            if name not in self.splits:
                known = ", ".join(self.splits)
                raise UsageError(f"{self._title} has no split {show(str(name))}. It has: {known}.")
        return [
            (number, shard)
            for name in names
            for number, member in enumerate(self._members)
            if (own := member.manifest.splits.get(str(name)))
            for shard in own.shards
        ]

    @cached_property
    def _versions(self) -> "list[Version]":
        from recordmill.dataset.version import Version

        return [Version(each.folder, each.manifest) for each in self._members]

    def _runs(self, split: Splits) -> "list[Run]":
        from recordmill.dataset.shards import Run

        shards = self._shards(split)
        return [Run(self._versions[at], shard, 0, shard.records) for at, shard in shards]

    def _read(self, runs: "list[Run]", layouts: "list[Layout]") -> "Iterator[pa.RecordBatch]":
        from recordmill.dataset.shards import read_batches

        return read_batches(runs, layouts, self._described)

    @property
    def _described(self) -> set[str] | None:
        """The names in a schema that has no checksum, and so may be cut short."""
        manifests = (each.manifest for each in self._members)
        is_checked = all(SCHEMA in each.checksums or each.partitions for each in manifests)
        return None if is_checked else {each.name for each in self._known_layouts}

    @property
    def _known_layouts(self) -> "list[Layout]":
        from recordmill.schemas.layout import layouts_of

        return layouts_of(self.schema)

    def _layouts(
        self, features: Sequence[str] | None = None, also: Sequence[str] = ()
    ) -> "list[Layout]":
        known = {layout.name: layout for layout in self._known_layouts}
        asked = known if features is None else need_names("features", features)
        names = dict.fromkeys([*expand(asked, known, "features"), *also])
        if not names:
            raise UsageError("features is empty. Name at least one, or leave it out to read all.")
        for name in names:
            if name not in known:
                hint = suggest(name, known) or f" It has: {', '.join(known):.500}."
                raise UsageError(f"{self._title} has no feature {show(name)}.{hint}")
        return [known[name] for name in names]


def as_frame(table: "pa.Table") -> "pd.DataFrame":
    import pandas as pd
    import pyarrow as pa

    def series(column: pa.ChunkedArray) -> pd.Series:
        if isinstance(kind := column.type, pa.FixedShapeTensorType):
            flat = series(
                pa.chunked_array([each.storage for each in column.chunks], kind.storage_type)
            )
            return flat.map(lambda values: values.reshape(kind.shape), na_action="ignore")
        has_gaps = column.type == pa.int64() and column.null_count
        return column.to_pandas(
            types_mapper={pa.int64(): pd.Int64Dtype()}.get if has_gaps else None,
            integer_object_nulls=True,
        )

    return pd.DataFrame({name: series(table[name]) for name in table.column_names})


def need_positive(**counts: int) -> None:
    for name, count in counts.items():
        need_whole(name, count)


def need_rank(rank: Any, world_size: Any) -> tuple[int, int]:
    if rank not in range(need_whole("world_size", world_size)):
        raise UsageError(f"rank is {rank!r}, and must be from 0 to {world_size - 1}.")
    return int(rank), int(world_size)


def need_size(size: Any) -> tuple[int, int] | None:
    if size is None:
        return None
    if not isinstance(size, Collection) or len(size) != 2:
        raise UsageError(f"image_size is {size!r:.60}. Give (height, width), such as (224, 224).")
    height, width = (need_whole("each side of image_size", side) for side in size)
    return height, width
