"""What `schema.pbtxt` tells a reader about each feature of a dataset."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2

from recordmill.schemas.errors import DataError
from recordmill.schemas.feature import StoredType
from recordmill.schemas.manifest import CONVERT_ANEW, SEQUENCE_GROUP

STORED_TYPES: dict[int, StoredType] = {
    schema_pb2.INT: "int64",
    schema_pb2.FLOAT: "float",
    schema_pb2.BYTES: "bytes",
}


class Layout(NamedTuple):
    """`shape` is that of the values in every record or, for a feature list, in every step."""

    name: str
    type: StoredType
    shape: tuple[int, ...] | None
    is_single: bool  # one value where there is any
    is_required: bool
    sequence: bool

    @property
    def size(self) -> int:
        return math.prod(self.shape or ())


def parse_schema(content: bytes, place: str) -> schema_pb2.Schema:
    try:
        return text_format.Parse(content, schema_pb2.Schema())
    except (UnicodeDecodeError, text_format.ParseError) as error:
        raise DataError(f"{place} is damaged ({error!s:.200}). {CONVERT_ANEW}") from None


def features_in(schema: schema_pb2.Schema) -> Iterator[tuple[schema_pb2.Feature, bool]]:
    """Each feature, and whether it is a feature list."""
    for feature in schema.feature:
        if feature.name == SEQUENCE_GROUP and feature.type == schema_pb2.STRUCT:
            yield from ((each, True) for each in feature.struct_domain.feature)
        else:
            yield feature, False


def layouts_of(schema: schema_pb2.Schema) -> list[Layout]:
    return [layout_of(feature, sequence) for feature, sequence in features_in(schema)]


def layout_of(feature: schema_pb2.Feature, sequence: bool) -> Layout:
    shape = tuple(dim.size for dim in feature.shape.dim) if feature.HasField("shape") else None
    is_single = shape == () or (feature.value_count.min, feature.value_count.max) == (1, 1)
    is_required = feature.presence.min_fraction == 1
    return Layout(feature.name, STORED_TYPES[feature.type], shape, is_single, is_required, sequence)


def count_ids(schema: schema_pb2.Schema) -> dict[str, int]:
    """How many ids each id feature has."""
    lists = [each for group in schema.feature for each in group.struct_domain.feature]
    ids = (each for each in [*schema.feature, *lists] if each.int_domain.is_categorical)
    return {each.name: each.int_domain.max + 1 for each in ids}
