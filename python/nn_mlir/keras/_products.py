"""The products of `keras.ops`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from .. import graph as nn
from .._error import Error
from ..graph import Variable
from ._converter import Handler
from ._types import is_float, promote

#: Labels for the axes that an ellipsis stands for.
_HIDDEN = "0123456789"


def _product(function: Callable[..., Variable], *values: Any, widen: bool = True) -> Variable:
    """Promotes the operands. With `widen`, int8 gives int32."""
    operands = promote(*values)
    dtype = operands[0].dtype
    if is_float(operands[0]):
        return function(*operands)
    y = function(*(x.astype("int64" if dtype.endswith("64") else "int32") for x in operands))
    is_int8 = all(getattr(x, "dtype", None) == "int8" for x in values)
    return y if widen and is_int8 else y.astype(dtype)


def _matmul(a: Variable, b: Variable) -> Variable:
    y = (a[None] if a.ndim == 1 else a) @ (b[:, None] if b.ndim == 1 else b)
    return y[..., 0 if a.ndim == 1 else slice(None), 0 if b.ndim == 1 else slice(None)]


def matmul(a: Any, b: Any) -> Variable:
    return _product(_matmul, a, b)


def _arrange(x: Variable, labels: str, wanted: str) -> Variable:
    """Sums over the axes that are not wanted, and orders the rest."""
    x = nn.sum(x, [axis for axis, label in enumerate(labels) if label not in wanted])
    kept = [label for label in labels if label in wanted]
    return x.transpose([kept.index(label) for label in wanted])


def _contract(a: Variable, left: str, b: Variable, right: str, keep: str) -> tuple[Variable, str]:
    """The product of two labelled operands, with the labels of the result."""
    shared = [label for label in left if label in right]
    batch = "".join(label for label in shared if label in keep)
    inner = "".join(label for label in shared if label not in keep)
    rows = "".join(label for label in left if label in keep and label not in shared)
    columns = "".join(label for label in right if label in keep and label not in shared)
    if inner and not batch and len(left + right) == len(rows + columns) + 2 * len(inner):
        axes = ([term.index(label) for label in inner] for term in (left, right))
        return nn.tensordot(a, b, *axes), rows + columns

    def as_matrices(x: Variable, count: int) -> Variable:
        if x.ndim == len(batch) + 2 and count == 1:
            return x
        leading, rest = x.extents[: len(batch)], x.extents[len(batch) :]
        return x.reshape([*leading, math.prod(rest[:count]), math.prod(rest[count:])])

    a, b = _arrange(a, left, batch + rows + inner), _arrange(b, right, batch + inner + columns)
    y = as_matrices(a, len(rows)) @ as_matrices(b, len(inner))
    if len(rows) != 1 or len(columns) != 1:
        row_extents = a.extents[len(batch) : len(batch + rows)]
        y = y.reshape([*y.extents[:-2], *row_extents, *b.extents[len(batch + inner) :]])
    return y, batch + rows + columns


def _parse(equation: str, ranks: list[int]) -> tuple[list[str], str]:
    """A label for each axis of each operand, and of the result."""
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    terms, hidden = [], ""
    for term, rank in zip(inputs.split(","), ranks, strict=True):
        own = _HIDDEN[len(_HIDDEN) - (rank - len(term.replace("...", ""))) :]
        terms.append(term.replace("...", own))
        hidden = max(hidden, own, key=len)
        if len(set(terms[-1])) != rank:
            raise Error(f"the equation '{equation}' repeats a label within an operand")
    if not arrow:
        output = "..." + "".join(sorted(n for n in inputs if n.isalpha() and inputs.count(n) == 1))
    return terms, output.replace("...", hidden)


def einsum(equation: str, *values: Any) -> Variable:
    def multiply(*operands: Variable) -> Variable:
        terms, output = _parse(equation, [x.ndim for x in operands])
        y, labels = operands[0], terms[0]
        for index in range(1, len(operands)):
            needed = output + "".join(terms[index + 1 :])
            y, labels = _contract(y, labels, operands[index], terms[index], needed)
        return _arrange(y, labels, output)

    return _product(multiply, *values)


def _matrix_product(operation: Any, x1: Any, x2: Any) -> Variable:
    return matmul(x1, x2)


def _einsum(operation: Any, *operands: Any) -> Variable:
    return einsum(operation.subscripts, *operands)


def _tensordot(operation: Any, x1: Any, x2: Any) -> Variable:
    def multiply(a: Variable, b: Variable) -> Variable:
        axes = operation.axes
        if isinstance(axes, int):
            axes = range(a.ndim - axes, a.ndim), range(axes)
        return nn.tensordot(a, b, *axes)

    return _product(multiply, x1, x2, widen=False)


def _dot(operation: Any, x1: Any, x2: Any) -> Variable:
    def multiply(a: Variable, b: Variable) -> Variable:
        return a * b if 0 in (a.ndim, b.ndim) else nn.tensordot(a, b, -1, max(b.ndim - 2, 0))

    return _product(multiply, x1, x2, widen=False)


HANDLERS: dict[str, Handler] = {
    "ops.Dot": _dot,
    "ops.Einsum": _einsum,
    "ops.Matmul": _matrix_product,
    "ops.Tensordot": _tensordot,
}
