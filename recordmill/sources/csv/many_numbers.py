"""The number columns of a wide table, parsed many at a time."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from recordmill.core.cells import Cells, stacks
from recordmill.core.passing import Wide
from recordmill.core.ragged import numbers_of, validity
from recordmill.kernels.numbers import MISSING, OK
from recordmill.schemas.feature import Features
from recordmill.schemas.source_options import SourceOptions
from recordmill.sources.narrowing import Losses, measure_columns
from recordmill.sources.text.features import Parsed, without_words
from recordmill.sources.text.values import marks_of, numbers


def parse_plain_numbers(
    features: Features, cells: Mapping[str, Cells], options: SourceOptions
) -> dict[str, Parsed]:
    """What `parse_feature` gives for each single number that has no faulty or rounded cell."""
    parsed = {}
    for kind in ("int64", "float"):
        plain = {
            name: column
            for name, each in features.items()
            if each.type == kind and not (each.is_list or each.missing or isinstance(each, Wide))
            if (column := each.input_columns(name)[0]) in cells
        }
        names, columns = list(plain), list(plain.values())
        for run, stack in stacks([cells[column] for column in columns]):
            for at, own in parse_stack(columns[run], stack, kind == "float", options):
                parsed[names[run.start + at]] = own
    return parsed


def parse_stack(
    columns: Sequence[str], cells: Cells, as_float: bool, options: SourceOptions
) -> Iterator[tuple[int, Parsed]]:
    values, rows = numbers(cells, as_float, marks_of(options)), len(cells) // len(columns)
    if not rows:
        return
    flat, kind = numbers_of(values.array), values.array.type
    if options.missing:
        values = without_words(values, cells, options.missing)
    statuses = values.statuses.reshape(-1, rows)
    is_present = statuses == OK
    is_full = is_present.all(axis=1).tolist()
    has_zeros = (flat == 0).reshape(-1, rows).any(axis=1) & values.is_odd
    measures = measure_columns(columns, cells, marks_of(options), has_zeros) if as_float else []
    # A buffer of its own for each, or else pickling a column would copy the whole stack.
    content, size = pa.py_buffer(flat), rows * flat.itemsize
    for at in np.flatnonzero((is_present | (statuses == MISSING)).all(axis=1)).tolist():
        flags = None if is_full[at] else validity(is_present[at])
        buffers = [flags, content.slice(at * size, size)]
        losses = Losses(0, tuple(measures[at : at + 1]))
        yield at, Parsed(pa.Array.from_buffers(kind, rows, buffers), (), losses)
