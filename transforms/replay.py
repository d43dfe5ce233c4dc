"""Batches that come from a user's own pipeline, kept so that they can be read more than once."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam

from recordmill.core.batch import Batch
from recordmill.core.saved import load_batch, save_batch
from recordmill.transforms.plumbing import Spread, flat_map, flat_map_batches


@dataclass
class SaveBatches(beam.PTransform):
    """Write each batch to `folder`. What it gives is small enough for a runner to hold."""

    folder: str

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        return batches | "Save" >> flat_map(save, self.folder, output=tuple[int, Any])


def save(batch: Batch, folder: str) -> Iterator[tuple[int, str]]:
    # Not by position alone, or one of two batches that claim it would pass unseen.
    save_batch(batch, path := f"{folder}/{batch.position.name}-{uuid.uuid4().hex}")
    yield batch.position.unit, path


class LoadBatches(beam.PTransform):
    def expand(self, saved: beam.PCollection) -> beam.PCollection:
        return saved | Spread() | "Load" >> flat_map_batches(load)


def load(path: str) -> Iterator[Batch]:
    yield load_batch(path)
