"""The functions of `keras.ops` that models use between their layers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import graph as nn
from .._error import Error
from ..graph import Variable
from ._converter import Handler


def _binary(function: Callable[[Any, Any], Variable]) -> Handler:
    def apply(operation: Any, x1: Any, x2: Any) -> Variable:
        if function is nn.divide:
            x1, x2 = (x.astype("float32") if isinstance(x, Variable) else x for x in (x1, x2))
        return function(x1, x2)

    return apply


def _unary(function: Callable[[Variable], Variable]) -> Handler:
    return lambda operation, x: function(x)


def _reduction(function: Callable[..., Variable]) -> Handler:
    def reduce(operation: Any, x: Variable) -> Variable:
        if getattr(operation, "initial", None) is not None:
            raise Error("the argument 'initial' is not supported")
        return function(x, operation.axis, operation.keepdims)

    return reduce


def _expand_dims(operation: Any, x: Variable) -> Variable:
    if not isinstance(operation.axis, int):
        raise Error("several new axes at once are not supported")
    return x[(slice(None),) * (operation.axis % (x.ndim + 1)) + (None,)]


_HANDLERS: dict[str, Handler] = {
    "Absolute": _unary(abs),
    "Add": _binary(nn.add),
    "Cast": lambda operation, x: x.astype(operation.dtype),
    "Concatenate": lambda operation, xs: nn.concat(xs, operation.axis),
    "Divide": _binary(nn.divide),
    "Equal": _binary(nn.equal),
    "Exp": _unary(nn.exp),
    "ExpandDims": _expand_dims,
    "GetItem": lambda operation, x, key: x[key],
    "Greater": _binary(nn.greater),
    "Less": _binary(nn.less),
    "Log": _unary(nn.log),
    "LogicalAnd": _binary(nn.logical_and),
    "LogicalOr": _binary(nn.logical_or),
    "Matmul": _binary(nn.matmul),
    "Max": _reduction(nn.max),
    "Maximum": _binary(nn.maximum),
    "Mean": _reduction(nn.mean),
    "Min": _reduction(nn.min),
    "Minimum": _binary(nn.minimum),
    "Multiply": _binary(nn.multiply),
    "Negative": _unary(Variable.__neg__),
    "NotEqual": _binary(nn.not_equal),
    "Power": _binary(nn.power),
    "Relu": _unary(nn.relu),
    "Reshape": lambda operation, x: x.reshape(operation.newshape),
    "Sigmoid": _unary(nn.sigmoid),
    "Softmax": lambda operation, x: nn.softmax(x, operation.axis),
    "Sqrt": _unary(nn.sqrt),
    "Square": _unary(lambda x: x * x),
    "Subtract": _binary(nn.subtract),
    "Sum": _reduction(nn.sum),
    "Tanh": _unary(nn.tanh),
    "Transpose": lambda operation, x: x.transpose(operation.axes or range(x.ndim)[::-1]),
    "TrueDivide": _binary(nn.divide),
}

#: Some share their class's name with a layer.
HANDLERS = {f"ops.{name}": handler for name, handler in _HANDLERS.items()}
