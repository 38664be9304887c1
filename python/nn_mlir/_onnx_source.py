"""The front end for an `onnx.ModelProto`."""

from pathlib import Path
from typing import Any

from ._sources import Source


def to_source(model: Any, scratch: Path) -> Source:
    return Source("onnx", model.SerializeToString())
