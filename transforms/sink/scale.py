"""How the work after staging is shared out. It changes the graph, and never a shard's bytes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from recordmill.core.batch import Position
from recordmill.storage.listing import InputFile
from recordmill.storage.names import COMPRESSED_ENDINGS
from recordmill.transforms.sink.options import DEFAULT_SHARD_BYTES, Writing

LEAF_UNITS, FAN_IN = 256, 32
LOOSE_LEAVES = 1024
# Beyond so many slices, a shuffle is cheaper in two levels, although it then moves the data twice.
MOST_SLICES = 1 << 18
RELAY_UNITS = 4
USUAL_PACKING = 5
UNKNOWN_UNITS = 200_000  # what a cluster is ready for, where the rows come from a user's transform


@dataclass(frozen=True)
class Scale:
    """Receipts are added up in a tree, whose shape follows from their positions alone.

    A leaf has `leaf_units` units, and a fork `fan_in` branches. The lowest `levels` are stages of
    the graph, and the worker that publishes does the others, so a small job needs no more stages.
    """

    levels: int = 0
    leaf_units: int = LEAF_UNITS
    fan_in: int = FAN_IN
    relay_bytes: int = 0  # of records that a shuffle's first level gathers; 0 if it has none
    most_slices: int = MOST_SLICES
    is_tiny: bool = False  # so that another stage would cost more than it saves

    @staticmethod
    def of(inputs: Sequence[InputFile], unit_bytes: int, writing: Writing) -> "Scale":
        packed = sum(file.size for file in inputs if file.path.lower().endswith(COMPRESSED_ENDINGS))
        size = sum(file.size for file in inputs) + packed * (USUAL_PACKING - 1)
        units = size // unit_bytes + (len(inputs) if writing.shard_by else 1)
        return replace(Scale.for_units(units, unit_bytes, writing), is_tiny=size < unit_bytes // 4)

    @staticmethod
    def for_units(units: int, unit_bytes: int, writing: Writing) -> "Scale":
        levels = 0
        while units > LEAF_UNITS * FAN_IN**levels:
            levels += 1
        by_size = units * unit_bytes // min(writing.shard_size or DEFAULT_SHARD_BYTES, 1 << 27)
        slices = units * max(writing.num_shards or 0, by_size)
        # Windows and histories may be a hundred times their input, in pieces and in shards.
        slices *= 100**2 if writing.may_share_values else 1
        relay_bytes = RELAY_UNITS * unit_bytes if writing.shuffle and slices > MOST_SLICES else 0
        return Scale(levels, LEAF_UNITS, FAN_IN, relay_bytes, MOST_SLICES)

    def leaf_of(self, position: Position) -> int:
        """Units that have no order are numbered at random, and would each be a leaf."""
        leaf = position.unit // self.leaf_units
        return leaf % LOOSE_LEAVES if position.is_loose else leaf
