"""Keras's weights and activations, on graph variables."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import keras
from numpy.typing import NDArray

from .. import graph as nn
from .._error import Error


def weight(variable: Any) -> NDArray[Any]:
    """A Keras variable or tensor as an array."""
    array: NDArray[Any] = keras.ops.convert_to_numpy(variable)
    return array


def _hard_sigmoid(x: nn.Variable) -> nn.Variable:
    return nn.hard_sigmoid(x, 1 / 6, 0.5)


_ACTIVATIONS: dict[str, Callable[[nn.Variable], nn.Variable]] = {
    "elu": nn.elu,
    "exponential": nn.exp,
    "gelu": nn.gelu,
    "hard_sigmoid": _hard_sigmoid,
    "hard_silu": lambda x: x * _hard_sigmoid(x),
    "hard_tanh": lambda x: nn.minimum(nn.maximum(x, -1), 1),
    "leaky_relu": lambda x: nn.leaky_relu(x, 0.2),
    "linear": lambda x: x,
    "log_sigmoid": lambda x: -nn.softplus(-x),
    "log_softmax": lambda x: nn.log_softmax(x, -1),
    "mish": lambda x: x * nn.tanh(nn.softplus(x)),
    "relu": nn.relu,
    "relu6": lambda x: nn.clipped_relu(x, 6),
    "selu": lambda x: nn.elu(x, 1.6732632423543772) * 1.0507009873554805,
    "sigmoid": nn.sigmoid,
    "silu": lambda x: x * nn.sigmoid(x),
    "softmax": lambda x: nn.softmax(x, -1),
    "softplus": nn.softplus,
    "softsign": nn.softsign,
    "tanh": nn.tanh,
}


def activation_name(function: Any) -> str:
    """A user's function may have the name of one of Keras's, so this compares identities."""
    if function is None:
        return "linear"
    for name in _ACTIVATIONS:
        if function is getattr(keras.activations, name, None):
            return name
    raise Error(f"the activation '{getattr(function, '__name__', function)}' is not supported")


def activate(function: Any, x: nn.Variable) -> nn.Variable:
    return _ACTIVATIONS[activation_name(function)](x)


def finish(layer: Any, y: nn.Variable, axis: int = -1) -> nn.Variable:
    """Applies a layer's bias and activation."""
    if layer.use_bias:
        y = nn.axiswise_bias(y, weight(layer.bias), axis)
    return activate(layer.activation, y)
