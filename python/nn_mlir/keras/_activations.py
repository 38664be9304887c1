"""Activations: a layer's `activation`, the layers, and the functions of `keras.ops`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras

from .. import graph as nn
from .._error import Error
from ..graph import Variable
from ._converter import Handler
from ._types import as_signed, canonical, is_float, promote, to_float, where
from ._weights import weight

#: What Keras's softmax gives a masked score.
_MASKED_SCORE = -1e9


def softmax(x: Variable, axis: int | Sequence[int] | None = -1, log: bool = False) -> Variable:
    """Over several axes together, if `axis` is a list. None is every axis."""
    positions = x.positions(range(x.ndim) if axis is None else axis)
    if len(positions) == 1:
        return (nn.log_softmax if log else nn.softmax)(x, positions[0])
    shifted = x - nn.max(x, positions, keep_dims=True)
    total = nn.sum(nn.exp(shifted), positions, keep_dims=True)
    return shifted - nn.log(total) if log else nn.exp(shifted) / total


def masked_softmax(x: Variable, mask: Variable | None, axes: int | Sequence[int] = -1) -> Variable:
    """A masked element gives 0, even where all are masked."""
    if mask is None:
        return softmax(x, axes)
    return nn.select(mask, softmax(nn.select(mask, x, _MASKED_SCORE), axes), 0)


def _hard_sigmoid(x: Variable) -> Variable:
    return nn.hard_sigmoid(x, 1 / 6, 0.5)


def _clamp(x: Variable, low: int, high: int) -> Variable:
    return nn.minimum(nn.maximum(x, low), high)


def _celu(x: Variable, alpha: float = 1) -> Variable:
    return nn.select(x > 0, x, (nn.exp(x / alpha) - 1) * alpha)


def _hard_shrink(x: Variable, threshold: float = 0.5) -> Variable:
    return nn.select(abs(x) <= threshold, 0, x)


def _soft_shrink(x: Variable, threshold: float = 0.5) -> Variable:
    return nn.sign(x) * nn.relu(abs(x) - threshold)


def _leaky_relu(x: Variable, negative_slope: float = 0.2) -> Variable:
    return nn.leaky_relu(x, negative_slope)


def _squareplus(x: Variable, b: float = 4) -> Variable:
    return (x + nn.sqrt(x * x + b)) / 2


def _glu(x: Variable, axis: int = -1) -> Variable:
    values, gates = nn.split(x, 2, axis)
    return values * nn.sigmoid(gates)


#: These give integers for integers.
_OF_ANY_TYPE: dict[str, Callable[..., Variable]] = {
    "hard_tanh": lambda x: as_signed(lambda v: _clamp(v, -1, 1), x),
    "linear": lambda x: x,
    "relu": lambda x: as_signed(nn.relu, x),
    "relu6": lambda x: nn.clipped_relu(x, 6) if is_float(x) else _clamp(x, 0, 6),
}
#: Their keywords are named as the attributes of the functions of `keras.ops`.
_OF_FLOATS: dict[str, Callable[..., Variable]] = {
    "celu": _celu,
    "elu": nn.elu,
    "exponential": nn.exp,
    "gelu": nn.gelu,
    "glu": _glu,
    "hard_shrink": _hard_shrink,
    "hard_sigmoid": _hard_sigmoid,
    "hard_silu": lambda x: x * _hard_sigmoid(x),
    "leaky_relu": _leaky_relu,
    "log_sigmoid": lambda x: -nn.softplus(-x),
    "log_softmax": partial(softmax, log=True),
    "mish": lambda x: x * nn.tanh(nn.softplus(x)),
    "selu": lambda x: nn.elu(x, 1.6732632423543772) * 1.0507009873554805,
    "sigmoid": nn.sigmoid,
    "silu": lambda x: x * nn.sigmoid(x),
    "soft_shrink": _soft_shrink,
    "softmax": softmax,
    "softplus": nn.softplus,
    "softsign": nn.softsign,
    "squareplus": _squareplus,
    "tanh": nn.tanh,
    "tanh_shrink": lambda x: x - nn.tanh(x),
}


def activation_name(function: Any) -> str:
    """A user's function may have the name of one of Keras's, so this compares identities."""
    if function is None:
        return "linear"
    for name in _OF_ANY_TYPE | _OF_FLOATS:
        if function is getattr(keras.activations, name, None):
            return name
    raise Error(f"the activation '{getattr(function, '__name__', function)}' is not supported")


def _apply(name: str, x: Variable, **options: Any) -> Variable:
    if name in _OF_FLOATS:
        return _OF_FLOATS[name](to_float(x), **options)
    if name == "linear":
        return x
    return _OF_ANY_TYPE[name](canonical(x).reinterpret(x.order))


def activate(function: Any, x: Variable) -> Variable:
    return _apply(activation_name(function), x)


def finish(layer: Any, y: Variable, axis: int = -1) -> Variable:
    """Applies a layer's bias and activation."""
    if layer.use_bias:
        y = nn.axiswise_bias(y, weight(layer.bias), axis)
    return activate(layer.activation, y)


def _relu(layer: Any, x: Variable) -> Variable:
    threshold, slope, cap = layer.threshold, layer.negative_slope, layer.max_value
    x = canonical(x)
    if threshold == 0 and slope == 0 and cap is None:
        return _apply("relu", x)
    if not is_float(x):
        if threshold or slope or cap != int(cap):
            raise Error(f"of {x}, only a whole max_value is supported; cast it to a float first")
        return as_signed(lambda v: nn.minimum(*promote(nn.relu(v), int(cap))), x)
    if threshold == 0 and slope == 0:
        return nn.clipped_relu(x, cap) if cap else x * 0
    y = nn.threshold_relu(x, threshold)
    y = y if cap is None else nn.minimum(nn.relu(y), cap)
    return y - slope * nn.relu(threshold - x) if slope else y


def _prelu(layer: Any, x: Variable) -> Variable:
    if x.is_unsigned:
        raise Error(f"Keras's result for the unsigned {x} wraps around; cast it to a float first")
    x = x.astype("float32")
    return where(x < 0, x * weight(layer.alpha), x)


def _softmax_layer(layer: Any, x: Variable, mask: Variable | None = None) -> Variable:
    if mask is not None and mask.dtype != "bool":
        mask = to_float(mask) > 0.5
    return masked_softmax(to_float(x), mask, layer.axis)


def _operation(name: str) -> Handler:
    def apply(operation: Any, x: Variable) -> Variable:
        names = ("alpha", "approximate", "axis", "b", "negative_slope", "threshold")
        options = {n: getattr(operation, n) for n in names if hasattr(operation, n)}
        return _apply(name, x, **options)

    return apply


HANDLERS: dict[str, Handler] = {
    **{
        f"ops.{name.title().replace('_', '')}": _operation(name)
        for name in _OF_ANY_TYPE | _OF_FLOATS
        if name not in ("exponential", "linear")
    },
    "Activation": lambda layer, x: activate(layer.activation, x),
    "ELU": lambda layer, x: _apply("elu", x, alpha=layer.alpha),
    "LeakyReLU": lambda layer, x: _apply("leaky_relu", x, negative_slope=layer.negative_slope),
    "PReLU": _prelu,
    "ReLU": _relu,
    "Softmax": _softmax_layer,
    "ops.ReLU": _relu,
}
