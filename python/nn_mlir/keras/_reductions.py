"""The functions of `keras.ops` that reduce, search or sort along axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import keras

from .. import graph as nn
from .._error import Error
from ..graph import Variable
from ._converter import Handler
from ._elementwise import maximum, minimum
from ._types import canonical, promote, to_float

_Reduce = Callable[[Variable, Any, bool], Variable]


def _declared_type(operation: Any, x: Variable) -> str:
    """Asks Keras, since what a sum of small integers gives depends on the backend."""
    return str(operation.compute_output_spec(keras.KerasTensor(x.shape, x.dtype)).dtype)


def _accumulation(function: _Reduce) -> Handler:
    def reduce(operation: Any, x: Variable) -> Variable:
        x = x.astype(_declared_type(operation, x))
        return function(x, operation.axis, operation.keepdims)

    return reduce


def _widened(function: _Reduce, x: Variable, axes: Any, keep_dims: bool) -> Variable:
    """Computes in at least 32 bits."""
    wide = x if x.dtype == "float64" else x.astype("float32")
    return function(wide, axes, keep_dims).astype(x.dtype)


def _statistic(function: _Reduce) -> Handler:
    return lambda operation, x: _widened(function, to_float(x), operation.axis, operation.keepdims)


def _variance(x: Variable, axes: Any, keep_dims: bool) -> Variable:
    deviation = x - nn.mean(x, axes, keep_dims=True)
    return nn.mean(deviation * deviation, axes, keep_dims)


def _moments(operation: Any, x: Variable) -> list[Variable]:
    x = to_float(x)
    return [_widened(f, x, operation.axes, operation.keepdims) for f in (nn.mean, _variance)]


def _average(operation: Any, x: Any, weights: Any = None) -> Variable:
    if weights is None:
        return _widened(nn.mean, to_float(x), operation.axis, False)
    values, shares = promote(x, weights, floating=True)
    if shares.ndim < values.ndim:
        along_axis = values.position(operation.axis)
        shares = shares[(..., *[None] * (values.ndim - 1 - along_axis))]
    shares = nn.broadcast(shares, values.extents)
    return nn.sum(values * shares, operation.axis) / nn.sum(shares, operation.axis)


def _log_sum_exp(x: Variable, axes: Any, keep_dims: bool) -> Variable:
    largest = nn.max(x, axes, keep_dims=True)
    shift = nn.select(abs(largest) < math.inf, largest, 0)
    # The sum over a kept axis only drops it.
    return nn.sum(nn.log(nn.sum(nn.exp(x - shift), axes, True)) + shift, axes, keep_dims)


def _extreme(function: _Reduce, combine: Callable[[Any, Any], Variable]) -> Handler:
    def reduce(operation: Any, x: Variable) -> Variable:
        y = function(canonical(x), operation.axis, operation.keepdims)
        initial = getattr(operation, "initial", None)
        return y if initial is None else combine(y, y.graph.constant(initial, dtype=y.dtype))

    return reduce


def _truth(function: _Reduce) -> Handler:
    return lambda operation, x: function(x.astype("bool"), operation.axis, operation.keepdims)


def _ordered(x: Variable) -> Variable:
    return x.astype("int32") if x.dtype == "bool" else canonical(x)


def along(operation: Any, x: Variable) -> tuple[Variable, int]:
    """Without an axis, a function works on the flattened tensor."""
    return (x.reshape([-1]), 0) if operation.axis is None else (x, x.position(operation.axis))


def _locate(function: _Reduce) -> Handler:
    def locate(operation: Any, x: Variable) -> Variable:
        y = function(*along(operation, _ordered(x)), operation.keepdims).astype("int32")
        return y.reshape([1] * x.ndim) if operation.axis is None and operation.keepdims else y

    return locate


def _cumsum(operation: Any, x: Variable) -> Variable:
    return nn.cumsum(*along(operation, x.astype(_declared_type(operation, x))))


def _top_k(operation: Any, x: Variable) -> tuple[Variable, Variable]:
    values, indices = nn.top_k(_ordered(x), operation.k, -1)
    return values.astype(canonical(x).dtype), indices.astype(_index_type())


def _index_type() -> str:
    """That of `top_k`, which depends on the backend."""
    indices = keras.ops.top_k(keras.ops.zeros([1]), 1)[1]
    return str(keras.backend.standardize_dtype(indices.dtype))


def _sort(operation: Any, x: Variable) -> tuple[Variable, Variable]:
    flat, axis = along(operation, _ordered(x))
    if (count := flat.shape[axis]) is None:
        raise Error("sorting needs a static extent")
    values, indices = nn.top_k(flat, count, axis, smallest=True)
    return values.astype(canonical(x).dtype), indices.astype("int32")


def _vector_norm(order: Any, x: Variable, axes: Any, keep_dims: bool) -> Variable:
    if order == math.inf:
        return nn.max(abs(x), axes, keep_dims)
    if order == 2:
        return nn.sqrt(nn.sum(x * x, axes, keep_dims))
    if isinstance(order, str) or order <= 0:
        raise Error(f"ord={order!r} is not supported")
    return nn.power(nn.sum(abs(x) ** order, axes, keep_dims), 1 / order)


def _norm(operation: Any, x: Variable) -> Variable:
    axes, order = x.positions(range(x.ndim) if operation.axis is None else operation.axis), 2
    if operation.ord not in (None, "fro"):
        if len(axes) != 1:
            raise Error(f"the matrix norm ord={operation.ord!r} is not supported")
        order = operation.ord
    return _widened(partial(_vector_norm, order), to_float(x), axes, operation.keepdims)


def normalize(x: Variable, axes: Any, epsilon: float | None = None, order: int = 2) -> Variable:
    x, least = to_float(x), keras.config.epsilon() if epsilon is None else epsilon
    return x / nn.maximum(_vector_norm(order, x, axes, True), least)


_HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(["Amax", "Max"], _extreme(nn.max, maximum)),
    **dict.fromkeys(["Amin", "Min"], _extreme(nn.min, minimum)),
    "All": _truth(nn.min),
    "Any": _truth(nn.max),
    "Argmax": _locate(nn.argmax),
    "Argmin": _locate(nn.argmin),
    "Argsort": lambda operation, x: _sort(operation, x)[1],
    "Average": _average,
    "CountNonzero": lambda operation, x: nn.sum(x.astype("bool").astype("int32"), operation.axis),
    "Cumsum": _cumsum,
    "Logsumexp": _statistic(_log_sum_exp),
    "Mean": _statistic(nn.mean),
    "Moments": _moments,
    "Norm": _norm,
    "Normalize": lambda op, x: normalize(x, op.axis, op.epsilon, op.order),
    "Prod": _accumulation(nn.prod),
    "Sort": lambda operation, x: _sort(operation, x)[0],
    "Std": _statistic(lambda *arguments: nn.sqrt(_variance(*arguments))),
    "Sum": _accumulation(nn.sum),
    "TopK": _top_k,
    "Var": _statistic(_variance),
}
HANDLERS = {f"ops.{name}": handler for name, handler in _HANDLERS.items()}
