"""Beam mechanics that several transforms need: a cheap coder for batches, and spreading work."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsSideInput

from recordmill.core.batch import Batch


class BatchCoder(beam.coders.Coder):
    """Beam sizes sample elements by encoding them, which for a batch costs as much as the job."""

    def encode(self, batch: Batch) -> bytes:
        return pickle.dumps(batch)

    def decode(self, encoded: bytes) -> Batch:
        return pickle.loads(encoded)

    def estimate_size(self, batch: Batch) -> int:
        return int(batch.rows.get_total_buffer_size())

    def to_type_hint(self) -> type:
        return Batch


beam.coders.registry.register_coder(Batch, BatchCoder)


def flat_map(function: Callable[..., Any], *args: Any, output: Any = Any) -> beam.ParDo:
    """`beam.FlatMap`, without the bytecode analysis that slows the building of a graph."""
    if any(isinstance(each, AsSideInput) for each in args):
        return beam.ParDo(CallWithSideInputs(function), *args).with_output_types(output)
    return beam.ParDo(Call(function, args)).with_output_types(output)


def flat_map_batches(function: Callable[..., Any], *args: Any) -> beam.ParDo:
    """Apply a function that yields batches."""
    return flat_map(function, *args, output=Batch)


class Call(beam.DoFn):
    """Beam holds the last element of a DoFn to which it passes arguments, so this has its own."""

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self.function, self.args = function, args

    def process(self, element: Any) -> Any:
        return self.function(element, *self.args)


class CallWithSideInputs(beam.DoFn):
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def process(self, element: Any, *args: Any) -> Any:
        return self.function(element, *args)


@dataclass
class Spread(beam.PTransform):
    """Hand out the values of (number, value) pairs among the workers.

    The local runner deals keys out in turn, so equal units give equal loads.
    """

    def expand(self, pairs: beam.PCollection) -> beam.PCollection:
        return pairs | "Group" >> beam.GroupByKey() | "Ungroup" >> flat_map(drop_key)


def drop_key(pair: tuple[Any, Any]) -> Any:
    return pair[1]
