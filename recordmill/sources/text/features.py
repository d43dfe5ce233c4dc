"""Cells to the features of a spec, with a reason for each cell that does not fit."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from recordmill.core.batch import Batch, Origin, without_faults
from recordmill.core.cells import Cells
from recordmill.core.checks import default_scalar
from recordmill.core.ledger import Alike, Fault, Ledger, Reasons
from recordmill.core.passing import Wide
from recordmill.core.ragged import list_array, nulled
from recordmill.kernels.numbers import FRACTION, INVALID, MISSING, NOT_UTF8, ROUNDED, TOO_LARGE
from recordmill.schemas.errors import UsageError, show
from recordmill.schemas.feature import Feature, Features
from recordmill.schemas.source_options import SourceOptions
from recordmill.sources.narrowing import Losses, count_losses, holds_zeros, measure_cells
from recordmill.sources.tensors import without_inner_brackets
from recordmill.sources.text.reasons import (
    end_row_hint,
    explain_cell,
    explain_encoding,
    explain_time,
)
from recordmill.sources.text.values import (
    NumberCells,
    Values,
    interleaved,
    is_listed,
    list_values,
    marks_of,
    number_columns,
    single_values,
    texts,
)


class Parsed(NamedTuple):
    column: pa.Array
    faults: Sequence[Fault] = ()
    losses: Losses = Losses()


def parse_features(
    features: Features, columns: Mapping[str, Sequence[Cells]], options: SourceOptions
) -> dict[str, Parsed]:
    """`parse_feature` for each name of `columns`, with the numbers of one buffer read together."""
    groups: dict[tuple[int, bool], dict[str, NumberCells]] = {}
    for name, own in columns.items():
        feature = features[name]
        if feature.type in ("int64", "float") and len(feature.shape or ()) <= 1:
            marks = marks_for(feature, options)
            wanted = NumberCells(interleaved(own), feature.type == "float", marks)
            groups.setdefault((id(own[0].data), isinstance(feature, Wide)), {})[name] = wanted
    read: dict[str, tuple[Cells, Values]] = {}
    for (_, is_wide), group in groups.items():
        found = number_columns([*group.values()], is_wide)
        read |= {name: (group[name].cells, each) for name, each in zip(group, found, strict=True)}
    return {
        name: parse_feature(name, features[name], own, options, read.get(name))
        for name, own in columns.items()
    }


def marks_for(feature: Feature, options: SourceOptions) -> tuple[int, int, int]:
    in_one_cell = feature.is_list and not feature.columns
    return marks_of(options, (feature.separator or ",") if in_one_cell else None)


def parse_feature(
    name: str,
    feature: Feature,
    columns: Sequence[Cells],
    options: SourceOptions,
    read: tuple[Cells, Values] | None = None,
) -> Parsed:
    """Read a feature from the cells of `feature.input_columns(name)`, which share one buffer.

    `read` has the interleaved cells and their values, if those are known already.
    """
    if feature.sequence and feature.repeated:
        raise UsageError(f"feature {name}: a cell holds one value a step. Leave out repeated.")
    names = feature.input_columns(name)
    cells = read[0] if read else interleaved(columns)
    in_one_cell = feature.is_list and not feature.columns
    if in_one_cell and len(feature.shape or ()) > 1 and feature.type != "bytes":
        columns = [cells := without_inner_brackets(cells, texts(cells).array, feature.shape or ())]
    values_of = list_values if in_one_cell else single_values
    values = read[1] if read else values_of(cells, feature, options)
    if words := [*options.missing, *(feature.missing or ())]:
        values = without_words(values, cells, words)
    worst = values.statuses.max(initial=0)
    rounded = int(np.count_nonzero(values.statuses == ROUNDED)) if worst else 0
    losses = Losses(rounded)
    if isinstance(feature, Wide):
        losses = Losses()  # they are measured when the steps are done
    elif feature.type == "float":
        marks, has_zeros = marks_for(feature, options), values.is_odd and holds_zeros(values.array)
        measures = (
            measure_cells(*pair, marks, has_zeros) for pair in zip(names, columns, strict=True)
        )
        losses = Losses(rounded, tuple(measures))
    statuses = values.statuses.reshape(-1, len(columns))
    faults = [
        cell_fault(name, names[index], feature, columns[index], statuses[:, index], options)
        for index in (range(len(columns)) if worst > MISSING else ())
    ]
    if not feature.columns:
        return Parsed(values.array, faults, losses)
    column, gaps = packed(name, feature, values)
    return Parsed(column, [*faults, *gaps], losses)


def without_words(values: Values, cells: Cells, words: list[str]) -> Values:
    listed = is_listed(cells, words)
    statuses = np.where(listed, MISSING, values.statuses)
    return Values(nulled(values.array, listed), statuses, values.is_odd)


def packed(name: str, feature: Feature, values: Values) -> tuple[pa.Array, list[Fault]]:
    names = feature.input_columns(name)
    offsets = np.arange(0, len(values.array) + 1, len(names))
    if not values.array.null_count:
        return list_array(values.array, offsets), []
    if feature.default is not None:
        return list_array(values.array.fill_null(default_scalar(feature)), offsets), []
    gaps = values.statuses.reshape(-1, len(names)) == MISSING
    absent = np.zeros(len(gaps), bool) if feature.required else gaps.all(axis=1)
    reason = f"the value is missing, and the packed feature {name} has no default."
    faults = [
        Fault(np.flatnonzero(gaps[:, index] & ~absent), column, lambda _: reason)
        for index, column in enumerate(names)
    ]
    # Rows with gaps are absent or rejected, so what stands in the gaps is never written.
    filled = pa.Array.from_buffers(
        values.array.type, len(values.array), [None, *values.array.buffers()[1:]]
    )
    return list_array(filled, offsets, ~absent), faults


def cell_fault(
    name: str,
    column: str,
    feature: Feature,
    cells: Cells,
    statuses: np.ndarray,
    options: SourceOptions,
) -> Fault:
    def reason(row: int) -> str:
        text = cells.text(row)
        if statuses[row] == NOT_UTF8:
            return explain_encoding(text, options)
        if feature.type == "timestamp" and statuses[row] != INVALID:
            return explain_time(text, statuses[row] == TOO_LARGE, feature)
        if statuses[row] == TOO_LARGE:
            kind = "float32" if feature.type == "float" else "int64"
            return f"{show(text)} is too large for {kind}. To keep it, declare type: bytes."
        if statuses[row] == FRACTION and (feature.columns or not feature.is_list):
            return f"{show(text)} is not a whole number. To keep it, declare type: float."
        is_first, is_last = row == 0, row == len(cells) - 1
        # With good cells beside it, an odd first or last row may not belong to the table.
        is_odd = options.format == "csv" and (is_first or is_last) and statuses.min() <= ROUNDED
        hint = end_row_hint(text, is_last, options) if is_odd else ""
        return explain_cell(text, name, feature, options) + hint

    def alike(rows: np.ndarray) -> Alike:
        from recordmill.sources.text.alike_cells import alike_cells

        return alike_cells(cells, statuses, feature, rows)

    return Fault(np.flatnonzero(statuses > MISSING), column, Reasons(reason, alike))


def batch_of(
    features: Mapping[str, Parsed], origin: Origin, ledger: Ledger, row_faults: Sequence[Fault] = ()
) -> Batch:
    """A batch of the parsed features, in which the faulty rows have become rejects."""
    rows = pa.RecordBatch.from_pydict({name: each.column for name, each in features.items()})
    losses = count_losses({name: each.losses for name, each in features.items()})
    faults = [*(fault for each in features.values() for fault in each.faults), *row_faults]
    return without_faults(Batch(rows, origin, ledger + losses), faults)
