"""The features that a spec declares, read from records.

int64, float and bytes must be stored as just that, so no value changes. A single bool or
timestamp, a cell with a separator and the split key are read from a value's text, as in a CSV.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from recordmill.core.batch import SPLIT_KEY
from recordmill.core.cells import Cells
from recordmill.core.columns import arrow_type, value_type
from recordmill.core.ledger import Fault
from recordmill.core.ragged import nulled, numbers_of, presence
from recordmill.core.tensors import from_raw, misfit_raw
from recordmill.records.decode import TYPES, Column, Examples, Key
from recordmill.schemas.errors import counted, show
from recordmill.schemas.feature import Feature
from recordmill.schemas.source_options import SourceOptions
from recordmill.sources.conform import as_text, is_among, lists_from, packed_columns
from recordmill.sources.text.features import Parsed, parse_feature


@dataclass
class FeatureReader:
    examples: Examples
    features: Mapping[str, Feature]
    options: SourceOptions
    faults: list[Fault] = field(default_factory=list)

    def read(self) -> tuple[dict[str, pa.Array], list[Fault]]:
        columns = {name: self.feature(name, feature) for name, feature in self.features.items()}
        # Reasons refer to this reader. A cycle would keep its records until the collector runs.
        faults, self.faults = self.faults, []
        return columns, [self.with_offset(fault) for fault in faults if len(fault.rows)]

    def with_offset(self, fault: Fault) -> Fault:
        offset_of = self.examples.records.offset_of
        return fault._replace(
            reason=lambda row: f"{fault.reason(row)} The record is at offset {offset_of(row)}."
        )

    def feature(self, name: str, feature: Feature) -> pa.Array:
        sources = feature.input_columns(name)
        if feature.columns:
            single = Feature(
                type=feature.type, format=feature.format, unit=feature.unit, missing=feature.missing
            )
            parts = [self.single(each, single) for each in sources]
            wide = [part.cast(value_type(feature)) for part in parts]
            return self.kept(packed_columns(name, feature, wide))
        if name.startswith(SPLIT_KEY) and feature.type == "bytes":
            return self.text(sources[0])
        if feature.dtype and not feature.separator:
            return self.tensors(sources[0], feature).cast(arrow_type(feature))
        if feature.is_list and not feature.separator:
            lists = self.lists(sources[0], feature)
            if not feature.unit:
                return lists
            seconds = Feature(type="timestamp", unit=feature.unit)
            return self.kept(lists_from(sources[0], lists, seconds, feature, SourceOptions()))
        return self.single(sources[0], feature)

    def tensors(self, source: str, feature: Feature) -> pa.Array:
        """From raw bytes, or else from numbers."""
        if not self.examples.column(Key(source), "bytes").is_typed.any():
            return (self.lists if feature.shape else self.single)(source, feature)
        raw = self.single(source, Feature(type="bytes"))
        dtype, axes = str(feature.dtype), feature.shape or []
        is_misfit = misfit_raw(raw, dtype, axes)

        def reason(row: int) -> str:
            size = counted(len(raw[row].as_py()), "byte")
            return f"it has {size}, which are not {dtype} of the shape {axes}."

        self.faults.append(Fault(np.flatnonzero(is_misfit), source, reason))
        return from_raw(nulled(raw, is_misfit), dtype, axes)

    def single(self, source: str, feature: Feature) -> pa.Array:
        """From a feature that holds one value."""
        if feature.separator or feature.type in ("bool", "timestamp"):
            text = self.text(source)
            parsed = self.kept(parse_feature(source, feature, [Cells.of(text)], self.options))
            return nulled(parsed, ~presence(text))
        values = self.singles(source, self.typed(Key(source), feature))
        self.refuse_feature_list(source)
        if words := [*self.options.missing, *(feature.missing or ())]:
            return nulled(values, is_among(values, words))
        return values

    def text(self, source: str) -> pa.Array:
        """The text of a single value of any type."""
        self.refuse_feature_list(source)
        text, *others = (
            as_text(self.singles(source, column)) for column in self.examples.columns(Key(source))
        )
        for other in others:
            text = text.fill_null(other)
        return text

    def lists(self, source: str, feature: Feature) -> pa.Array:
        """A list may move between the context and the feature lists, as one value a step."""
        own = self.lists_at(Key(source, feature.sequence), feature)
        elsewhere = Key(source, not feature.sequence)
        is_moved = self.is_only_at(elsewhere)
        if not is_moved.any():
            return own
        if feature.sequence and feature.repeated:
            reason = "this is not a feature list. Leave out sequence, or repeated."
            self.faults.append(Fault(np.flatnonzero(is_moved), source, lambda _: reason))
            return own
        moved = self.lists_at(elsewhere, feature, is_moved)
        return pa.concat_arrays([own, moved]).take(np.arange(len(own)) + len(own) * is_moved)

    def lists_at(self, key: Key, feature: Feature, rows: np.ndarray | None = None) -> pa.Array:
        column = self.typed(key, feature, rows)
        if key.sequence and not (feature.sequence and feature.repeated):
            return self.singles(key.name, column)
        return column.as_lists()

    def typed(self, key: Key, feature: Feature, rows: np.ndarray | None = None) -> Column:
        """The feature in the records where `rows` is true: by default, all."""
        examples = self.examples
        if rows is not None:
            examples = Examples(examples.records, {key: examples.ranges[key] * rows[:, None]})
        column = examples.column(key, feature.stored_type)

        def reason(item: int) -> str:
            found = TYPES[int(column.kinds[item])]
            return f"it is stored as {found}, not as {column.type}. To keep it, use type: {found}."

        self.note(key.name, column, column.is_mistyped, reason)
        if feature.type == "bool":
            before = np.concatenate([[0], np.cumsum(numbers_of(column.values) >> 1 != 0)])
            has_others = np.diff(before[column.offsets]) > 0
            not_bool = "a bool is stored as 0 or 1. To keep other values, declare type: int64."
            self.note(key.name, column, has_others, lambda _: not_bool)
        return column

    def singles(self, source: str, column: Column) -> pa.Array:
        lengths = column.lengths

        def reason(item: int) -> str:
            holder = "it" if column.steps is None else "a step"
            keys = "" if column.steps is None else " and sequence: true"
            fix = f"To keep it, declare repeated: true{keys}{self.list_hint(source, column)}."
            return f"{holder} holds {counted(lengths[item], 'value')}, not one. {fix}"

        # A step must have a value. A record may lack one, which `required` decides on.
        needs_one = column.is_typed if column.steps is None else True
        self.note(source, column, needs_one & (lengths != 1), reason)
        return column.as_singles()

    def refuse_feature_list(self, source: str) -> None:
        rows = np.flatnonzero(self.is_only_at(Key(source, sequence=True)))
        reason = "this is a feature list, not one value. To keep it, declare sequence: true"
        self.faults.append(Fault(rows, source, lambda _: f"{reason}{self.list_hint(source)}."))

    def list_hint(self, source: str, column: Column | None = None) -> str:
        """What else a feature that reads `source` must change, to read it as a list."""
        readers = [each for n, each in self.features.items() if source in each.input_columns(n)]
        if any(each.columns for each in readers):
            return f" in a feature of its own, and take {show(source)} out of columns"
        if column and any(each.stored_type != column.type for each in readers):
            return f", with type: {column.type} and no separator or format"
        return " and no separator" if any(each.separator for each in readers) else ""

    def is_only_at(self, key: Key) -> np.ndarray:
        """The records that have the name in this section only, unless the spec reads both."""
        twin = Key(key.name, not key.sequence)
        if key not in self.examples.ranges or {key, twin} <= self.declared:
            return np.zeros(len(self.examples), bool)
        return self.examples.has(key) & ~self.examples.has(twin)

    @cached_property
    def declared(self) -> set[Key]:
        return {
            Key(source, feature.sequence)
            for name, feature in self.features.items()
            for source in feature.input_columns(name)
            if not name.startswith(SPLIT_KEY)
        }

    def note(
        self, source: str, column: Column, is_bad: np.ndarray, reason: Callable[[int], str]
    ) -> None:
        """Record a fault in the records of these items. `reason` explains an item."""
        if is_bad.any():
            fault = Fault(np.flatnonzero(is_bad), source, reason)
            self.faults.append(fault if column.steps is None else fault.in_lists(column.steps))

    def kept(self, parsed: Parsed) -> pa.Array:
        self.faults += parsed.faults
        return parsed.column
