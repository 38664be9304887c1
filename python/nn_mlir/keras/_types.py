"""Keras's rules for element types."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from .. import graph as nn
from ..graph import Graph, Variable
from ._weights import weight


def is_float(x: Variable) -> bool:
    return "float" in x.dtype


def is_number(value: Any) -> bool:
    """One of Python's, which takes the type of the other operand where it can."""
    return isinstance(value, bool | int | float) and not isinstance(value, np.generic)


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | keras.Variable) or keras.ops.is_tensor(value)


def result_type(*dtypes: Any) -> str:
    """Takes names, and `int` and `float` for Python's numbers. It may narrow 64 bits to 32."""
    return str(keras.backend.result_type(*dtypes))


def as_tensor(graph: Graph, value: Any) -> Variable:
    """A variable for an array, a tensor, a list or a number."""
    if isinstance(value, Variable):
        return value
    return graph.constant(weight(keras.ops.convert_to_tensor(value)))


def graph_of(*values: Any) -> Graph:
    return next(x.graph for x in values if isinstance(x, Variable))


def promote(*values: Any, floating: bool = False, graph: Graph | None = None) -> list[Variable]:
    """Converts operands to their common type, which `floating` makes a floating-point one."""
    graph = graph or graph_of(*values)
    operands = [x if is_number(x) else as_tensor(graph, x) for x in values]
    dtype = result_type(*(type(x) if is_number(x) else x.dtype for x in operands))
    if floating and "float" not in dtype:
        dtype = "float64" if dtype.endswith("64") else keras.config.floatx()
    return [_convert(graph, x, dtype) for x in operands]


def _convert(graph: Graph, x: Any, dtype: str) -> Variable:
    if isinstance(x, Variable):
        return x.astype(dtype)
    # An integer that does not fit wraps around, as the arithmetic on it would.
    return graph.constant(x if "float" in dtype else np.array(x).astype(dtype), dtype=dtype)


def canonical(x: Variable) -> Variable:
    """`x` as every function of `keras.ops` first converts it."""
    return promote(x)[0]


def narrowing(handler: Callable[..., Any]) -> Callable[..., Any]:
    """Gives a handler its tensor in the canonical type, and without a mask."""
    return lambda layer, x, *others, **keywords: handler(
        layer, canonical(x).reinterpret(None), *others, **keywords
    )


def to_float(x: Variable) -> Variable:
    return promote(x, floating=True)[0]


def as_signed(function: Callable[..., Variable], *operands: Variable) -> Variable:
    """Applies a function of signed numbers to operands of any one type, and gives that type."""
    dtype = operands[0].dtype
    if dtype != "bool" and not dtype.startswith("u"):
        return function(*operands)
    wider = "int32" if dtype in ("bool", "uint8", "uint16") else "int64"
    return function(*(x.astype(wider) for x in operands)).astype(dtype)


def where(condition: Any, if_true: Any, if_false: Any) -> Variable:
    graph = graph_of(condition, if_true, if_false)
    choices = promote(if_true, if_false, graph=graph)
    return nn.select(as_tensor(graph, condition).astype("bool"), *choices)
