"""TensorFlow's Example protos, without the seconds that importing TensorFlow takes.

They live in a descriptor pool of their own, and run on the same protobuf library.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Field = descriptor_pb2.FieldDescriptorProto
FILE = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
SCALARS = {"bytes": Field.TYPE_BYTES, "float": Field.TYPE_FLOAT, "int64": Field.TYPE_INT64}


def describe(message: Any, repeated: bool = False, **fields: str) -> Any:
    """Number `fields` from 1. Each is given by its type's name."""
    for number, (name, kind) in enumerate(fields.items(), 1):
        field = message.field.add(name=name, number=number)
        field.label = Field.LABEL_REPEATED if repeated else Field.LABEL_OPTIONAL
        field.type = (SCALARS | {"string": Field.TYPE_STRING}).get(kind, Field.TYPE_MESSAGE)
        if field.type == Field.TYPE_MESSAGE:
            field.type_name = kind
    return message


def describe_map(name: str, field: str, value: str) -> None:
    entry = field.title().replace("_", "") + "Entry"
    message = describe(FILE.message_type.add(name=name), True, **{field: entry})
    describe(message.nested_type.add(name=entry), key="string", value=value)
    message.nested_type[0].options.map_entry = True


def build_pool() -> Any:
    add = FILE.message_type.add
    for kind in SCALARS:
        describe(add(name=f"{kind.title()}List"), repeated=True, value=kind)
    feature = add(name="Feature", oneof_decl=[{"name": "kind"}])
    describe(feature, bytes_list="BytesList", float_list="FloatList", int64_list="Int64List")
    for field in feature.field:
        field.oneof_index = 0
    describe(add(name="FeatureList"), repeated=True, feature="Feature")
    describe_map("Features", "feature", "Feature")
    describe_map("FeatureLists", "feature_list", "FeatureList")
    describe(add(name="Example"), features="Features")
    describe(add(name="SequenceExample"), context="Features", feature_lists="FeatureLists")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(FILE)
    return pool


POOL = build_pool()


def message_class(name: str) -> Any:
    return message_factory.GetMessageClass(POOL.FindMessageTypeByName(name))


Example, SequenceExample = message_class("Example"), message_class("SequenceExample")
Features, Feature = message_class("Features"), message_class("Feature")
FloatList, Int64List = message_class("FloatList"), message_class("Int64List")
