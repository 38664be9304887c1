"""The masks that travel with variables, and Keras's rules for handing them to a layer."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import keras

from ..graph import Variable

_MASK = "_keras_mask"


def get_mask(x: Variable) -> Variable | None:
    """The boolean mask that travels with `x`, as in Keras. It lacks the last axis of `x`."""
    return getattr(x, _MASK, None)


def set_mask(x: Variable, mask: Variable | None) -> Variable:
    """Returns `x` with `mask`."""
    masked = copy.copy(x)
    replace_mask(masked, mask)
    return masked


def replace_mask(x: Variable, mask: Variable | None) -> None:
    """Changes the mask of `x` itself, for all its later users."""
    setattr(x, _MASK, None if mask is None else mask.astype("bool"))


def masks_of(value: Any) -> Any:
    return keras.tree.map_structure(get_mask, value)


def implied_masks(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The mask arguments that Keras fills in, given all arguments of `call` with its defaults.

    A call's only tensor argument gives `mask`. Of several, `value` gives `value_mask`, and so on.
    """
    tensors = {
        name: value
        for name, value in arguments.items()
        if any(isinstance(x, Variable) for x in keras.tree.flatten(value))
    }
    sources = {"mask" if len(tensors) == 1 else f"{name}_mask": x for name, x in tensors.items()}
    return {
        name: masks_of(x)
        for name, x in sources.items()
        if name in arguments and arguments[name] is None
    }


def with_result_mask(y: Variable, inherited: Variable | None, supports_masking: bool) -> Variable:
    """A layer's new result. Unless the handler set its mask, even to None, it inherits one."""
    mask = getattr(y, _MASK, inherited)
    return set_mask(y.reinterpret(None), mask if supports_masking else None)
