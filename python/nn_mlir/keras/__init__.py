"""The front end for Keras 3 models and their files.

`nn_mlir.compile(model, handlers={MyLayer: handler})` teaches it a layer. A handler takes the
layer and the arguments of its `call`, with `nn_mlir.graph.Variable`s for tensors, and returns
what `call` would.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras

from .._error import Error, guarded
from .._sources import Source
from ..graph import Graph
from . import (
    _activations,
    _attention,
    _core,
    _elementwise,
    _merging,
    _movement,
    _normalization,
    _products,
    _recurrent,
    _reductions,
    _reshaping,
    _spatial,
)
from ._converter import Converter, Handler
from ._masks import get_mask, set_mask
from ._weights import weight

__all__ = ["get_mask", "set_mask", "to_graph", "weight"]

_FAMILIES = (
    _activations,
    _attention,
    _core,
    _elementwise,
    _merging,
    _movement,
    _normalization,
    _products,
    _recurrent,
    _reductions,
    _reshaping,
    _spatial,
)


def _check(handlers: Mapping[type, Handler] | None) -> Mapping[type, Handler]:
    handlers = handlers or {}
    if not isinstance(handlers, Mapping) or not all(
        isinstance(kind, type) and callable(handler) for kind, handler in handlers.items()
    ):
        raise Error("`handlers` must map classes of layers to functions")
    return handlers


@guarded
def to_graph(model: Any, handlers: Mapping[type, Handler] | None = None) -> Graph:
    """Translates a built Sequential or functional model."""
    if not isinstance(model, keras.Model):
        raise Error(f"expected a Keras model, not a {type(model).__name__}")
    table = {name: handler for family in _FAMILIES for name, handler in family.HANDLERS.items()}
    return Converter(table, _check(handlers)).convert(model)


def to_source(
    model: Any,
    scratch: Path,
    handlers: Mapping[type, Handler] | None = None,
    custom_objects: Mapping[str, Any] | None = None,
) -> Source:
    if isinstance(model, Path):
        known = {kind.__name__: kind for kind in _check(handlers)}
        try:
            known |= custom_objects or {}
            model = keras.saving.load_model(model, known, compile=False, safe_mode=True)
        except Exception as error:
            raise Error(f"Keras cannot load '{model}': {error}") from error
    return Source("mlir", to_graph(model, handlers).to_bytecode())
