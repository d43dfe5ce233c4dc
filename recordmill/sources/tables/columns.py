"""Arrow columns as flat columns: a struct's fields become `a/b`, and lists stay around them."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from recordmill.core.cells import Cells
from recordmill.core.columns import depth_of, is_list
from recordmill.core.ragged import list_array, number_array, offsets_in, presence
from recordmill.core.tensors import even_offsets
from recordmill.schemas.errors import DataError
from recordmill.schemas.feature import TICKS_A_SECOND
from recordmill.sources.conform import (
    EXACT_IN_FLOAT32,
    as_text,
    is_moment,
    is_whole,
    numbers_in,
)
from recordmill.sources.inference.census import Sort

U64 = np.uint64
# Most columns have one of these types, and need not be asked about all the others.
ORDINARY = {pa.type_for_alias(name).id for name in ("int32", "int64", "float", "double", "string")}


def flattened(name: str, column: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    """A map is a list of structs with the fields `key` and `value`."""
    kind = column.type
    if kind.id in ORDINARY:
        yield name, column
    elif isinstance(kind, pa.FixedShapeTensorType) and kind.permutation:
        yield from flattened(name, in_logical_order(name, column))
    elif isinstance(kind, pa.BaseExtensionType):
        yield from flattened(name, column.storage)
    elif pa.types.is_dictionary(kind):
        yield from flattened(name, column.dictionary_decode())
    elif pa.types.is_run_end_encoded(kind):
        import pyarrow.compute as pc

        yield from flattened(name, pc.run_end_decode(column))
    elif pa.types.is_union(kind):
        yield from flattened(name, as_members(column))
    elif pa.types.is_struct(kind):
        for field, values in zip(kind, column.flatten(), strict=True):
            yield from flattened(f"{name}/{field.name}", values)
    elif pa.types.is_map(kind):
        pair = pa.struct([kind.key_field.with_name("key"), kind.item_field.with_name("value")])
        yield from flattened(name, column.view(pa.list_(pair)))
    elif is_list(kind) or pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind):
        offsets = offsets_of_lists(column)
        for path, values in flattened(name, column.flatten()):
            yield path, list_array(values, offsets, presence(column))
    elif pa.types.is_null(kind) or "view" in str(kind):
        yield name, column.cast(pa.large_binary())
    else:
        yield name, column.cast(pa.float32()) if kind == pa.float16() else column


def in_logical_order(name: str, tensors: pa.Array) -> pa.Array:
    """A tensor's `permutation` says that its axes are stored in another order than they have."""
    kind, stored = tensors.type, tensors.storage
    if len(tensors) and np.argsort(kind.permutation).tolist() != kind.permutation:
        raise DataError(
            f"column {name}: its tensors have the permutation {kind.permutation}, which pyarrow "
            "and Arrow's specification read in different ways. Make them of a contiguous array."
        )
    size = stored.type.list_size
    order = np.arange(size).reshape(kind.shape).transpose(kind.permutation).ravel()
    values = stored.flatten()
    values = values.take((np.arange(0, len(values), size)[:, None] + order).ravel())
    return list_array(values, offsets_of_lists(stored), presence(stored))


def as_members(union: pa.Array) -> pa.Array:
    """A struct with a field for each type of a union, of which a row has one."""
    kind, count = union.type, union.offset + len(union)
    codes = np.frombuffer(union.buffers()[1] or b"", np.int8, count)[union.offset :]
    places: np.ndarray = np.arange(len(union))
    if kind.mode == "dense":
        places = np.frombuffer(union.buffers()[2] or b"", np.int32, count)[union.offset :]
    members = [
        union.field(number).take(number_array(places, codes == code))
        for number, code in enumerate(kind.type_codes)
    ]
    return pa.StructArray.from_arrays(members, [field.name for field in kind])


def offsets_of_lists(lists: pa.Array) -> np.ndarray:
    """Of any kind of list, in `lists.flatten()`."""
    if pa.types.is_fixed_size_list(lists.type):
        return even_offsets(presence(lists), lists.type.list_size)
    lengths = lists.value_lengths().fill_null(0).to_numpy()
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def flat_columns(batch: pa.RecordBatch) -> dict[str, pa.Array]:
    pairs = zip(batch.schema.names, batch.columns, strict=True)
    return dict(each for pair in pairs for each in flattened(*pair))


def innermost(column: pa.Array) -> pa.Array:
    return innermost(column.flatten()) if depth_of(column.type) else column


def sort_of(kind: pa.DataType) -> Sort | None:
    """The sort of every value of a type, unless that depends on the value."""
    if pa.types.is_floating(kind) and kind != pa.float64():
        return "decimal"
    if kind in (pa.float64(), pa.uint64()) or pa.types.is_decimal(kind):
        return None
    if is_moment(kind):
        return "timestamp" if pa.types.is_date(kind) else None
    if pa.types.is_boolean(kind):
        return "bool"
    return "int" if pa.types.is_integer(kind) or pa.types.is_temporal(kind) else "text"


def sorts_of(values: pa.Array) -> Counter[Sort]:
    """A column with no values still counts as one, so that it keeps its type."""
    kind, count = values.type, max(len(values) - values.null_count, 1)
    if sort := sort_of(kind):
        return Counter({sort: count} if sort != "text" or values.null_count < len(values) else {})
    if pa.types.is_timestamp(kind):
        fractions = numbers_in(values.view(pa.int64())) % TICKS_A_SECOND[kind.unit]
        return Counter({"timestamp": count, "subsecond": int(np.count_nonzero(fractions))})
    if pa.types.is_decimal(kind) and kind.scale > 0:
        return Counter({"decimal": count})
    if kind != pa.float64():
        try:
            values.cast(pa.int64())
        except pa.ArrowInvalid:
            return Counter({"huge": count})
        return Counter({"int": count})
    # pandas turns integers with gaps into doubles.
    numbers = numbers_in(values)
    if not (is_whole(numbers) | np.isnan(numbers)).all():
        return Counter({"decimal": count})
    big = int(np.count_nonzero(np.abs(numbers) > EXACT_IN_FLOAT32))
    return Counter({"whole": count, "big": big, "blank": int(np.isnan(numbers).sum())})


@dataclass(frozen=True)
class TypedRows:
    """Rows as a file held them. A hash does not depend on the columns' order or width."""

    columns: Mapping[str, pa.Array]
    shown: Mapping[str, pa.Array]  # the same, but for times that had wrapped round
    count: int

    @property
    def nbytes(self) -> int:
        return sum(column.get_total_buffer_size() for column in self.columns.values())

    def text(self, index: int) -> bytes:
        row = {name: plain(column.slice(index, 1))[0] for name, column in self.shown.items()}
        return json.dumps(row, ensure_ascii=False).encode()

    def hashes(self, seed: int) -> np.ndarray:
        names = Cells.of(pa.array(list(self.columns), pa.large_string())).hashes(seed)
        total = np.zeros(self.count, U64)
        for name, column in zip(names, self.columns.values(), strict=True):
            total += mixed(hashes_of(column) ^ name) * presence(column)
        return mixed(total + U64(seed))


def plain(column: pa.Array) -> list:
    """Values that JSON can show."""
    if depth_of(column.type):
        return [plain(each.values) if each.is_valid else None for each in column]
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column.to_pylist()
    texts = as_text(column).to_pylist()
    return [None if text is None else text.decode("utf-8", "backslashreplace") for text in texts]


def hashes_of(column: pa.Array) -> np.ndarray:
    """Splits are made from these, so their values must never change."""
    if depth_of(column.type):
        offsets, items = offsets_in(column), column.flatten()
        places = np.arange(len(items)) - np.repeat(offsets[:-1], np.diff(offsets))
        each = mixed(hashes_of(items) * presence(items) + mixed(places.astype(U64)))
        return np.diff(np.concatenate([np.zeros(1, U64), np.cumsum(each)])[offsets])
    if pa.types.is_integer(column.type):
        return numbers_in(column).astype(U64)
    if pa.types.is_floating(column.type):
        return numbers_in(column).astype(np.float64).view(U64)
    return Cells.of(as_text(column)).hashes(0)


def mixed(words: np.ndarray) -> np.ndarray:
    """The SplitMix64 finalizer, for whole arrays."""
    words = words + U64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        words ^= words >> U64(shift)
        words *= U64(factor)
    return words
