"""The fields of a protobuf message, for the few that are read without the `onnx` package."""

from collections.abc import Iterator
from typing import Any

_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def _read_varint(data: memoryview) -> tuple[int, memoryview]:
    value = 0
    for position, byte in enumerate(data[:10]):
        value |= (byte & 0x7F) << 7 * position
        if byte < 0x80:
            return value, data[position + 1 :]
    raise ValueError("a number does not end")


def fields(message: bytes | memoryview) -> Iterator[tuple[int, Any]]:
    """Each field's number, and its integer or a view of its bytes."""
    data = memoryview(message)
    while data:
        tag, data = _read_varint(data)
        number, kind = divmod(tag, 8)
        if kind in _FIXED_BYTES:
            size = _FIXED_BYTES[kind]
        elif kind in (_VARINT, _SIZED):
            size, data = _read_varint(data)
        else:
            raise ValueError(f"field {number} is of no known kind")
        if kind == _VARINT:
            yield number, size
        elif size > len(data):
            raise ValueError(f"field {number} is cut short")
        else:
            yield number, data[:size]
            data = data[size:]
