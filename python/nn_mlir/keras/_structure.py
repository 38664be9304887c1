"""Matches, orders and names the inputs and outputs of a model."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

import keras

from .._error import Error
from ..graph import Variable
from ._masks import get_mask, set_mask

_AUTOMATIC_NAME = re.compile(r"(keras_tensor|input_layer)(_\d+)?")


def _pair(declared: Any, given: Any) -> Iterator[tuple[int, Any]]:
    """Pairs dicts by key, and the rest by position."""
    if isinstance(declared, Mapping) and isinstance(given, Mapping):
        parts = [(item, given[key]) for key, item in declared.items()]
    elif isinstance(declared, list | tuple) and isinstance(given, list | tuple):
        parts = list(zip(declared, given, strict=False)) if len(declared) == len(given) else []
    else:
        parts = []
    for part in parts:
        yield from _pair(*part)
    if not parts:
        yield from zip(
            map(id, keras.tree.flatten(declared)), keras.tree.flatten(given), strict=True
        )


def _conform(x: Variable | None, declared: Any) -> Variable | None:
    """A model converts an input's type, and adds or drops a last axis of extent 1."""
    if x is None:
        return None
    x, rank = x.astype(declared.dtype), len(declared.shape)
    if x.ndim == rank:
        return x
    if abs(x.ndim - rank) > 1:
        raise Error(f"its input '{declared.name}' has {rank} axes, but is given {x}")
    return set_mask(x[..., None] if x.ndim < rank else x.reshape(x.extents[:-1]), get_mask(x))


def match_inputs(model: Any, given: Any) -> list[Variable | None]:
    """What a functional model is called with, in the order of `model.inputs`."""
    declared = model._inputs_struct
    if isinstance(given, Mapping) and not isinstance(declared, Mapping):
        declared = {tensor.name: tensor for tensor in model.inputs}
    values = dict(_pair(declared, given))
    return [_conform(values[id(tensor)], tensor) for tensor in model.inputs]


def _keys(structure: Any) -> list[str] | None:
    """The keys of a dict of tensors, in the order in which Keras flattens it."""
    if not isinstance(structure, Mapping) or any(map(keras.tree.is_nested, structure.values())):
        return None
    keys = structure.copy()  # type: ignore[attr-defined]
    keys.update({key: str(key) for key in structure})
    return list(keras.tree.flatten(keys))


def input_names(model: Any) -> list[str]:
    """A dict's keys name the inputs, unless its tensors were given other names."""
    names = [tensor.name for tensor in model.inputs]
    keys = _keys(model._inputs_struct)
    if keys and all(name in keys or _AUTOMATIC_NAME.fullmatch(name) for name in names):
        return keys
    return names


def output_names(model: Any) -> list[str]:
    """A dict's keys, or the names of the last layers, numbered where they repeat."""
    names = _keys(model._outputs_struct) or [y._keras_history.operation.name for y in model.outputs]
    unique: list[str] = []
    for index, name in enumerate(names):
        if names.count(name) > 1:
            while name in names or name in unique:
                name = f"{name}_{index}"
        unique.append(name)
    return unique
