"""Finds the front end for whatever `compile` is given."""

from __future__ import annotations

import importlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ._error import Error


@dataclass(frozen=True)
class Source:
    """A model in memory: a serialized ModelProto, or MLIR text or bytecode."""

    format: Literal["onnx", "mlir"]
    contents: bytes | str


# A front end is a module of this package with the function
#     to_source(model, scratch: Path, **options) -> Source | Path
# where `scratch` is a folder that lasts until the model is compiled. It is found by
# the top-level package and the name of one of the model's classes, or by a file's suffix,
# so that no framework is imported before its user imports it.
_FRONT_END_OF_CLASS = {
    ("iree", "Module"): "._mlir_source",
    ("keras", "Model"): ".keras",
    ("mlir", "Module"): "._mlir_source",
    ("nn_mlir", "Graph"): ".graph._source",
    ("onnx", "ModelProto"): "._onnx_source",
    ("torch", "ExportedProgram"): "._torch.program",
    ("torch", "Module"): "._torch.module",
    ("torch", "ONNXProgram"): "._torch.program",
    ("torch", "ScriptFunction"): "._torch.module",
    ("torch_mlir", "Module"): "._mlir_source",
}
_FRONT_END_OF_SUFFIX = {
    ".h5": ".keras",
    ".hdf5": ".keras",
    ".keras": ".keras",
    ".pt2": "._torch.program",
}


def _find_front_end(model: Any) -> str | None:
    if isinstance(model, Path):
        return _FRONT_END_OF_SUFFIX.get(model.suffix.lower())
    for base in type(model).__mro__:
        if module := _FRONT_END_OF_CLASS.get((base.__module__.partition(".")[0], base.__name__)):
            return module
    return None


def _from_bytes(contents: bytes) -> Source:
    # A ModelProto starts with the tag of its IR version, which is not text.
    if contents.startswith(b"\x08"):
        return Source("onnx", contents)
    if b"\0" not in contents and os.path.isfile(contents):
        raise Error(f"bytes are taken as the model itself; give the path {contents!r} as a str")
    return Source("mlir", contents)


def to_source(model: Any, scratch: Path, options: dict[str, Any]) -> Source | Path:
    """What the compiler should read. `options` are keywords for the front end."""
    if isinstance(model, str | os.PathLike):
        model = Path(model)
    elif isinstance(model, bytes | bytearray | memoryview):
        model = _from_bytes(bytes(model))
    if module := _find_front_end(model):
        try:
            front_end = importlib.import_module(module, __package__)
        except ImportError as error:
            raise Error(f"compiling this model needs the package '{error.name}': {error}") from None
        source: Source | Path = front_end.to_source(model, scratch, **options)
        return source
    if options:
        raise TypeError(f"compile() got an unexpected keyword argument '{next(iter(options))}'")
    if isinstance(model, Source | Path):
        return model
    raise Error(f"cannot compile a {type(model).__name__}; give a model or the path of one")
