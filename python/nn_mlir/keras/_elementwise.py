"""The elementwise functions of `keras.ops`."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from .. import graph as nn
from ..graph import Variable
from ._converter import Handler
from ._types import (
    as_signed,
    as_tensor,
    canonical,
    graph_of,
    is_float,
    is_number,
    promote,
    to_float,
    where,
)

Binary = Callable[[Any, Any], Variable]


def _arithmetic(function: Binary, of_bools: Binary | None = None) -> Binary:
    def apply(x1: Any, x2: Any) -> Variable:
        a, b = promote(x1, x2)
        if a.dtype != "bool":
            return function(a, b)
        return of_bools(a, b) if of_bools else function(a.astype("int32"), b.astype("int32"))

    return apply


add = _arithmetic(nn.add, nn.logical_or)
subtract = _arithmetic(nn.subtract, nn.logical_xor)
multiply = _arithmetic(nn.multiply, nn.logical_and)
maximum = _arithmetic(nn.maximum, nn.logical_or)
minimum = _arithmetic(nn.minimum, nn.logical_and)


def _of_floats(function: Binary) -> Binary:
    return lambda x1, x2: function(*promote(x1, x2, floating=True))


divide = _of_floats(nn.divide)


def _floor_divide(a: Variable, b: Variable) -> Variable:
    if is_float(a):
        # Rounding a / b first would make 1 // 0.1 give 10.
        return nn.select(nn.equal(b, 0), a / b, nn.round((a - a % b) / b))
    quotient = a / b
    was_rounded_up = nn.not_equal(quotient * b, a) & ((a < 0) ^ (b < 0))
    return quotient - was_rounded_up.astype(a.dtype)


def _log_add_exp(a: Variable, b: Variable) -> Variable:
    # Two equal infinities have no difference.
    return nn.maximum(a, b) + nn.softplus(-abs(nn.select(nn.equal(a, b), 0, a - b)))


def compare(function: Binary, x1: Any, x2: Any) -> Variable:
    """An integer that the other operand's type cannot hold is still compared by its value."""
    a, b = promote(x1, x2)
    if not is_float(a):
        limits = np.iinfo("uint8" if a.dtype == "bool" else a.dtype)
        if any(is_number(x) and not limits.min <= x <= limits.max for x in (x1, x2)):
            return function(*(x if is_number(x) else x.astype("int64") for x in (x1, x2)))
    return function(*(x.astype("int32") if x.dtype == "bool" else x for x in (a, b)))


def _comparison(function: Binary) -> Binary:
    return lambda x1, x2: compare(function, x1, x2)


def _logical(function: Binary) -> Binary:
    return lambda *values: function(
        *(as_tensor(graph_of(*values), x).astype("bool") for x in values)
    )


_BINARY: dict[str, Binary] = {
    "Add": add,
    "Divide": divide,
    "DivideNoNan": _of_floats(lambda a, b: nn.select(nn.equal(b, 0), 0, a / b)),
    "Equal": _comparison(nn.equal),
    "FloorDivide": _arithmetic(_floor_divide),
    "Greater": _comparison(nn.greater),
    "GreaterEqual": _comparison(nn.greater_equal),
    "Less": _comparison(nn.less),
    "LessEqual": _comparison(nn.less_equal),
    "Logaddexp": _of_floats(_log_add_exp),
    "LogicalAnd": _logical(nn.logical_and),
    "LogicalOr": _logical(nn.logical_or),
    "LogicalXor": _logical(nn.logical_xor),
    "Maximum": maximum,
    "Minimum": minimum,
    "Mod": _arithmetic(nn.mod),
    "Multiply": multiply,
    "NotEqual": _comparison(nn.not_equal),
    "Power": _arithmetic(lambda a, b: as_signed(nn.power, a, b)),
    "Subtract": subtract,
    "TrueDivide": divide,
}


def _log1p(x: Variable) -> Variable:
    """Near 0, forming 1 + x would lose the digits of x."""
    return nn.select(abs(x) < 0.5, 2 * nn.atanh(x / (x + 2)), nn.log(x + 1))


def _expm1(x: Variable) -> Variable:
    half = nn.tanh(x / 2)
    return nn.select(abs(x) < 0.5, 2 * half / (1 - half), nn.exp(x) - 1)


_OF_FLOATS: dict[str, Callable[[Variable], Variable]] = {
    **{name.title(): getattr(nn, name) for name in "ceil floor erf exp log rsqrt sqrt".split()},
    **{name.title(): getattr(nn, name) for name in "cos cosh sin sinh tan".split()},
    **{f"Arc{name}": getattr(nn, f"a{name}") for name in "cos cosh sin sinh tan tanh".split()},
    "Expm1": _expm1,
    "Isfinite": lambda x: abs(x) < math.inf,
    "Isinf": lambda x: nn.equal(abs(x), math.inf),
    "Isnan": lambda x: nn.not_equal(x, x),
    "Log10": lambda x: nn.log(x) / math.log(10),
    "Log1p": _log1p,
    "Log2": lambda x: nn.log(x) / math.log(2),
    "Reciprocal": lambda x: 1 / x,
}
_OF_ANY_TYPE: dict[str, Callable[[Variable], Variable]] = {
    **dict.fromkeys(["Abs", "Absolute"], lambda x: as_signed(abs, x)),
    "Copy": lambda x: x,
    "LogicalNot": lambda x: ~x.astype("bool"),
    "Negative": lambda x: as_signed(operator.neg, x),
    "Sign": lambda x: as_signed(nn.sign, x),
    "Square": lambda x: _arithmetic(nn.multiply)(x, x),
    "Trunc": lambda x: nn.select(x < 0, nn.ceil(x), nn.floor(x)) if is_float(x) else x,
}


def _round(operation: Any, x: Variable) -> Variable:
    x, decimals = canonical(x), int(operation.decimals)
    if decimals >= 0 and not is_float(x):
        return x
    if decimals == 0:
        return nn.round(x)
    scale = 10.0 ** abs(decimals)
    if decimals > 0:
        return nn.round(x * scale) / scale
    return (nn.round(to_float(x) / scale) * scale).astype(x.dtype)


def _clip(operation: Any, x: Variable) -> Variable:
    x = x.astype("int32") if x.dtype == "bool" else canonical(x)
    low, high = operation.x_min, operation.x_max
    if not is_float(x) and all(type(bound) is int for bound in (low, high)):
        limits = np.iinfo(x.dtype)
        low, high = (min(max(bound, limits.min), limits.max) for bound in (low, high))
    x, low, high = promote(x, low, high)
    return nn.minimum(nn.maximum(x, low), high)


def _is_close(operation: Any, x1: Any, x2: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Variable:
    a, b = promote(x1, x2, floating=True)
    distance = abs(a - b)
    close = nn.equal(a, b) | ((distance <= abs(b) * rtol + atol) & (distance < math.inf))
    return close | (nn.not_equal(a, a) & nn.not_equal(b, b)) if operation.equal_nan else close


def _bitwise(function: Binary) -> Handler:
    return lambda operation, x, y: function(*promote(x, y))


def _nan_to_num(operation: Any, x: Variable) -> Variable:
    if not is_float(x := canonical(x)):
        return x
    largest = float(np.finfo(x.dtype).max)
    high = largest if operation.posinf is None else operation.posinf
    low = -largest if operation.neginf is None else operation.neginf
    y = nn.select(nn.equal(x, math.inf), high, nn.select(nn.equal(x, -math.inf), low, x))
    return nn.select(nn.not_equal(x, x), operation.nan, y)


def cast(x: Variable, dtype: Any) -> Variable:
    """Takes any of Keras's spellings of a type."""
    return x.astype(keras.backend.standardize_dtype(dtype))


def _convert(operation: Any, x: Variable) -> Variable:
    return canonical(x) if operation.dtype is None else cast(x, operation.dtype)


def _binary(function: Binary) -> Handler:
    return lambda operation, x1, x2: function(x1, x2)


def _unary(function: Callable[[Variable], Variable], convert: Callable[..., Variable]) -> Handler:
    return lambda operation, x: function(convert(x))


_HANDLERS: dict[str, Handler] = {
    **{name: _binary(function) for name, function in _BINARY.items()},
    **{name: _unary(function, to_float) for name, function in _OF_FLOATS.items()},
    **{name: _unary(function, canonical) for name, function in _OF_ANY_TYPE.items()},
    "BitwiseAnd": _bitwise(nn.logical_and),
    "BitwiseOr": _bitwise(nn.logical_or),
    "BitwiseXor": _bitwise(nn.logical_xor),
    "Cast": lambda operation, x: cast(x, operation.dtype),
    "Clip": _clip,
    "ConvertToTensor": _convert,
    "Isclose": _is_close,
    "NanToNum": _nan_to_num,
    "Round": _round,
    "StopGradient": lambda operation, x: x,
    "Where": lambda operation, condition, x1, x2: where(condition, x1, x2),
}

#: Some share their class's name with a layer.
HANDLERS = {f"ops.{name}": handler for name, handler in _HANDLERS.items()}
