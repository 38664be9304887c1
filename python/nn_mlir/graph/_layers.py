"""Products, convolutions and pooling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ._arguments import split_mixed
from ._errors import error
from ._extent import Extent
from ._movement import join_orders, pad
from ._variable import Axis, Variable, as_variable

#: One number for all spatial axes, or one for each, in the alphabet's order (D, H, W).
PerAxis = int | Sequence[int]
#: The same, where an entry may be a (before, after) pair; or "same".
Padding = int | str | Sequence[int | Sequence[int]]


def _check_signed(*operands: Variable) -> None:
    if any(x.dtype == "uint8" for x in operands):
        raise error("of the products, only matmul takes uint8")


def matmul(a: Any, b: Any) -> Variable:
    """The product over the last two axes, by position. 8-bit integers give int32."""
    lhs = a if isinstance(a, Variable) else as_variable(a, b)
    rhs = as_variable(b, lhs)
    batch = lhs if lhs.ndim >= rhs.ndim else rhs
    order = join_orders(batch.order[:-2], lhs.order[-2:-1], rhs.order[-1:])
    signs = {"lhs_unsigned": lhs.dtype == "uint8", "rhs_unsigned": rhs.dtype == "uint8"}
    return lhs._apply("matmul", order, rhs, **signs)


def tensordot(
    a: Variable, b: Any, axes_a: Axis | Sequence[Axis], axes_b: Axis | Sequence[Axis]
) -> Variable:
    """The result has the remaining axes of `a`, then those of `b`."""
    rhs = as_variable(b, a)
    _check_signed(a, rhs)
    left, right = a.positions(axes_a), rhs.positions(axes_b)
    free = [
        "".join(name for axis, name in enumerate(x.order) if axis not in used)
        for x, used in ((a, left), (rhs, right))
    ]
    return a._apply("tensordot", join_orders(*free), rhs, lhs_axes=left, rhs_axes=right)


def linear(x: Variable, weights: Variable) -> Variable:
    """Contracts every axis but N, by name. On weights, N is the output features. Gives NC."""
    _check_signed(x, weights)
    return x._apply("linear", "NC", weights, order=x.order, weight_order=weights.order)


def _spatial_axes(x: Variable) -> list[str]:
    if "_" in x.order or not {"N", "C"} < set(x.order):
        raise error(f"{x} needs named axes: N, C and at least one more")
    return sorted(set(x.order) - {"N", "C"})


def _spread(x: Variable, value: Any, name: str) -> list[Any]:
    count = len(_spatial_axes(x))
    values = list(value) if isinstance(value, Sequence) else [value] * count
    if len(values) != count:
        raise error(f"{name} has {len(values)} entries, but {x} has {count} spatial axes")
    return values


def _window(x: Variable, stride: PerAxis, padding: Padding, dilation: PerAxis) -> dict[str, Any]:
    if isinstance(padding, str):
        raise error(f"this op does not take the padding '{padding}'")
    pairs = [p if isinstance(p, Sequence) else (p, p) for p in _spread(x, padding, "padding")]
    return {
        "order": x.order,
        "strides": _spread(x, stride, "stride"),
        "dilations": _spread(x, dilation, "dilation"),
        "pads_begin": [before for before, _ in pairs],
        "pads_end": [after for _, after in pairs],
    }


def _resolve_same(
    x: Variable, kernel: PerAxis, stride: PerAxis, dilation: PerAxis, fill: float | None
) -> tuple[Variable, Padding]:
    """Padding that gives ceil(extent / stride) outputs. What is dynamic is added to `x`."""
    padding = []
    lists = (_spread(x, value, "a window") for value in (kernel, stride, dilation))
    for axis, k, s, d in zip(_spatial_axes(x), *lists, strict=True):
        n = 1 if s <= 1 else x.extent(axis)
        total = (n - 1) // max(s, 1) * s + (k - 1) * d + 1 - n
        if isinstance(total, Extent):
            if fill is None:
                raise error("an average with 'same' padding and a stride needs static extents")
            total = total.at_least(0)
            x, total = pad(x, {axis: (total // 2, total - total // 2)}, value=fill or None), 0
        padding.append((max(total, 0) // 2, (max(total, 0) + 1) // 2))
    return x, padding


def convolution(
    x: Variable,
    weights: Variable,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Variable:
    """The weights' N is all output features, and their C the inputs of one group."""
    _check_signed(x, weights)
    if padding == "same":
        kernel = [weights.shape[weights.position(axis)] or 1 for axis in _spatial_axes(x)]
        x, padding = _resolve_same(x, kernel, stride, dilation, fill=0)
    window = _window(x, stride, padding, dilation)
    return x._apply(
        "conv", x.order, weights, weight_order=weights.order, groups=int(groups), **window
    )


def deconvolution(
    x: Variable,
    weights: Variable,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    output_padding: PerAxis = 0,
) -> Variable:
    """The weights' C is all input features, and their N the outputs of one group."""
    _check_signed(x, weights)
    window = _window(x, stride, padding, dilation)
    window["output_padding"] = _spread(x, output_padding, "output_padding")
    return x._apply(
        "deconv", x.order, weights, weight_order=weights.order, groups=int(groups), **window
    )


def _pool(
    op: str,
    x: Variable,
    kernel: PerAxis,
    stride: PerAxis | None,
    padding: Padding,
    dilation: PerAxis,
    **attributes: Any,
) -> Variable:
    stride = kernel if stride is None else stride
    if padding == "same" and op != "unpool":
        fill = -math.inf if op == "max_pool" else None
        x, padding = _resolve_same(x, kernel, stride, dilation, fill)
    window = _window(x, stride, padding, dilation)
    return x._apply(op, x.order, kernel=_spread(x, kernel, "kernel"), **window, **attributes)


def max_pool(
    x: Variable,
    kernel: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    rounding: str = "floor",
) -> Variable:
    """`stride` defaults to `kernel`. `rounding` may also be "ceil" or "cover_all"."""
    extra = {"rounding": rounding, "is_unsigned": x.is_unsigned}
    return _pool("max_pool", x, kernel, stride, padding, dilation, **extra)


def average_pool(
    x: Variable,
    kernel: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    rounding: str = "floor",
    divisor: str = "real",
) -> Variable:
    """Divides by a window's "real" cells, its "padded" ones, or the whole "window"."""
    extra = {"rounding": rounding, "divisor": divisor}
    return _pool("average_pool", x, kernel, stride, padding, dilation, **extra)


def unpool(
    x: Variable,
    kernel: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
) -> Variable:
    """Copies each value over its window, and sums overlaps."""
    return _pool("unpool", x, kernel, stride, padding, dilation)


def im2col(
    x: Variable,
    kernel: PerAxis,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    order: str | None = None,
) -> Variable:
    """Gathers each window along C. `order` is the result's."""
    order = order or x.order
    window = _window(x, stride, padding, dilation)
    return x._apply(
        "im2col", order, kernel=_spread(x, kernel, "kernel"), result_order=order, **window
    )


def col2im(
    x: Variable,
    kernel: PerAxis,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    size: Sequence[int | Extent] | None = None,
    order: str | None = None,
) -> Variable:
    """The adjoint of `im2col`. `size` and `order` are the result's spatial extents and order."""
    order = order or x.order
    extents, numbers = split_mixed(size or [])
    window = _window(x, stride, padding, dilation) | {"kernel": _spread(x, kernel, "kernel")}
    return x._apply(
        "col2im", order, extents, result_order=order, static_size=numbers or None, **window
    )
