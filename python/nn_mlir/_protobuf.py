"""The fields of a protobuf message, for the few that are read without the `onnx` package."""

from collections.abc import Iterator
from typing import Any

_VARINT, _SIZED, _GROUP, _GROUP_END = 0, 2, 3, 4
_FIXED_BYTES = {1: 8, 5: 4, _GROUP: 0, _GROUP_END: 0}


def _read_varint(data: memoryview) -> tuple[int, memoryview]:
    value = 0
    for position, byte in enumerate(data[:10]):
        value |= (byte & 0x7F) << 7 * position
        if byte < 0x80:
            return value, data[position + 1 :]
    raise ValueError("a number does not end")


def _find(message: bytes | memoryview, number: int, wanted_kind: int) -> Iterator[Any]:
    """As in protobuf, a field of another kind than its number calls for is an unknown one."""
    data, open_groups = memoryview(message), 0
    while data:
        tag, data = _read_varint(data)
        kind = tag % 8
        if kind in _FIXED_BYTES:
            size = _FIXED_BYTES[kind]
        elif kind in (_VARINT, _SIZED):
            size, data = _read_varint(data)
        else:
            raise ValueError(f"field {tag // 8} is of no known kind")
        value: int | memoryview = size
        if kind != _VARINT:
            if size > len(data):
                raise ValueError(f"field {tag // 8} is cut short")
            value, data = data[:size], data[size:]
        open_groups += (kind == _GROUP) - (kind == _GROUP_END)
        if tag == 8 * number + wanted_kind and not open_groups:
            yield value


def find_bytes(message: bytes | memoryview, number: int) -> Iterator[memoryview]:
    """Each string or message that has this field number."""
    return _find(message, number, _SIZED)


def find_integers(message: bytes | memoryview, number: int) -> Iterator[int]:
    """The same for int64."""
    return ((value + 2**63) % 2**64 - 2**63 for value in _find(message, number, _VARINT))
