"""What the checks on statistics are told of the spec."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from recordmill.schemas.drift import Drift
from recordmill.schemas.feature import Features


@dataclass(frozen=True)
class Expectations:
    features: Features = field(default_factory=dict)  # as declared
    exclude: Sequence[str] = ()
    baseline: str | None = None
    drift: Drift = field(default_factory=Drift)
    partition: str | None = None  # which is held to the baseline's earlier ones
    ids: Collection[str] = ()  # features whose values only name things, and so may drift
    of_other_rows: Collection[str] = ()  # as histories are, which are longer in a later split
    may_be_constant: Collection[str] = ()
    may_be_empty: Collection[str] = ()
    split_columns: Collection[str] = ()  # the input columns that decide a row's split
    # Whether records come in groups, and whether it is those that chance sends to a split.
    has_groups: bool = False
    draws_groups: bool = False
    group_feature: str | None = None  # names a record's group, unless a split column does
    narrows_floats: bool = False  # the input has wider ones, and its reader gives no warning
    how_to_leave_out: str = "use --exclude"
    has_headers: bool = False  # so the manifest's `input_columns` are complete
