"""Reductions and normalizations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ._variable import Axis, Variable

#: One axis, a list, a string of names, or None for all.
Axes = Axis | Sequence[Axis] | None


def _order_without(x: Variable, axes: Sequence[int], keep_dims: bool) -> str:
    return "".join(name for axis, name in enumerate(x.order) if keep_dims or axis not in axes)


def _reduce(op: str, x: Variable, axes: Axes, keep_dims: bool, **attributes: Any) -> Variable:
    positions = sorted(x.positions(range(x.ndim) if axes is None else axes))
    if not positions:
        return x
    order = _order_without(x, positions, keep_dims)
    return x._apply(op, order, axes=positions, keep_dims=bool(keep_dims), **attributes)


def sum(x: Variable, axes: Axes = None, keep_dims: bool = False) -> Variable:
    return _reduce("sum", x, axes, keep_dims)


def prod(x: Variable, axes: Axes = None, keep_dims: bool = False) -> Variable:
    return _reduce("prod", x, axes, keep_dims)


def mean(x: Variable, axes: Axes = None, keep_dims: bool = False) -> Variable:
    return _reduce("mean", x, axes, keep_dims)


def max(x: Variable, axes: Axes = None, keep_dims: bool = False) -> Variable:
    return _reduce("max", x, axes, keep_dims, is_unsigned=x.is_unsigned)


def min(x: Variable, axes: Axes = None, keep_dims: bool = False) -> Variable:
    return _reduce("min", x, axes, keep_dims, is_unsigned=x.is_unsigned)


def _locate(op: str, x: Variable, axis: Axis, keep_dims: bool) -> Variable:
    at = x.position(axis)
    attributes = {"axis": at, "keep_dims": bool(keep_dims), "is_unsigned": x.is_unsigned}
    return x.graph.op(op, [x], [_order_without(x, [at], keep_dims)], attributes, unsigned=False)[0]


def argmax(x: Variable, axis: Axis, keep_dims: bool = False) -> Variable:
    return _locate("argmax", x, axis, keep_dims)


def argmin(x: Variable, axis: Axis, keep_dims: bool = False) -> Variable:
    return _locate("argmin", x, axis, keep_dims)


def top_k(x: Variable, k: int, axis: Axis, smallest: bool = False) -> tuple[Variable, Variable]:
    """The values, sorted, and their indices."""
    attributes = {"axis": x.position(axis), "k": int(k), "smallest": bool(smallest)}
    attributes["is_unsigned"] = x.is_unsigned
    values, indices = x.graph.op("top_k", [x], [x.order] * 2, attributes)
    return values, indices.astype("int64")


def cumsum(x: Variable, axis: Axis, exclusive: bool = False, reverse: bool = False) -> Variable:
    flags = {"exclusive": bool(exclusive), "reverse": bool(reverse)}
    return x._apply("cumsum", x.order, axis=x.position(axis), **flags)


def softmax(x: Variable, axis: Axis = "C") -> Variable:
    return x._apply("softmax", x.order, axis=x.position(axis))


def log_softmax(x: Variable, axis: Axis = "C") -> Variable:
    return x._apply("log_softmax", x.order, axis=x.position(axis))


def normalize(x: Variable, axis: Axis = "C", epsilon: float = 1e-5) -> Variable:
    """x / (sqrt(sum(x^2)) + epsilon)"""
    return x._apply("normalize", x.order, axis=x.position(axis), epsilon=float(epsilon))


def layer_norm(x: Variable, axes: Axis | Sequence[Axis] = "C", epsilon: float = 1e-5) -> Variable:
    """Standardizes over `axes`, without a scale or a bias."""
    inner = sorted(x.positions(axes))
    permutation = [axis for axis in range(x.ndim) if axis not in inner] + inner
    y = x.transpose(permutation)
    y = y._apply("layer_norm", y.order, axis=x.ndim - len(inner), epsilon=float(epsilon))
    return y.transpose([permutation.index(axis) for axis in range(x.ndim)])


def local_response_normalization(
    x: Variable, n: int = 5, k: float = 2, alpha: float = 1e-4, beta: float = 0.75, axis: Axis = "C"
) -> Variable:
    """x * (k + alpha * sum(x^2))^-beta, summing over `n` neighbours."""
    numbers = {"bias": float(k), "alpha": float(alpha), "beta": float(beta)}
    return x._apply("lrn", x.order, axis=x.position(axis), size=int(n), **numbers)
