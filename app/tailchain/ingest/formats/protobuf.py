"""Protobuf message classes, declared with only the fields that are read."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_FIELD = descriptor_pb2.FieldDescriptorProto


def message_class(root: str, messages: dict[str, dict[str, tuple[int, str]]]) -> Any:
    """Each field has its number and its type, as in `repeated Label` or `optional double`."""
    file = descriptor_pb2.FileDescriptorProto(name="messages.proto", syntax="proto2")
    for message, fields in messages.items():
        add = file.message_type.add(name=message).field.add
        for name, (number, declared) in fields.items():
            label, kind = declared.split()
            field = add(name=name, number=number, label=getattr(_FIELD, f"LABEL_{label.upper()}"))
            if kind in messages:
                field.type_name = kind
            else:
                field.type = getattr(_FIELD, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(root))


def text(field: bytes) -> str:
    """Text is declared as bytes, since proto2 hands over a string that is not UTF-8 unchecked."""
    return field.decode(errors="replace")
