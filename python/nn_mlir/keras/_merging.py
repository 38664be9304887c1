"""Layers that merge several inputs, and their masks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from .. import graph as nn
from .._error import Error
from ..graph import Variable
from ._converter import Handler, get_mask, set_mask

_Combine = Callable[[Variable, Variable], Variable]


def _merged_mask(inputs: Sequence[Variable]) -> Variable | None:
    masks = [mask for x in inputs if (mask := get_mask(x)) is not None]
    return reduce(nn.logical_or, masks) if len(masks) == len(inputs) else None


def _same_rank(inputs: Sequence[Variable]) -> list[Variable]:
    """Keras adds the missing axes after the batch."""
    rank = max(x.ndim for x in inputs)
    return [x if x.ndim == rank else x[(slice(None), *[None] * (rank - x.ndim))] for x in inputs]


def _plain(combine: _Combine, average: bool = False) -> Handler:
    def merge(layer: Any, inputs: Sequence[Variable]) -> Variable:
        y = reduce(combine, _same_rank(inputs))
        return set_mask(y / len(inputs) if average else y, _merged_mask(inputs))

    return merge


def _multiply(layer: Any, inputs: Sequence[Variable]) -> Variable:
    """A masked element counts as 1, and the product of none is 0."""
    factors = [
        x if (mask := get_mask(x)) is None else nn.select(mask[..., None], x, 1)
        for x in _same_rank(inputs)
    ]
    y, mask = reduce(nn.multiply, factors), _merged_mask(inputs)
    return set_mask(y if mask is None else nn.select(mask[..., None], y, 0), mask)


def _extreme(combine: _Combine) -> Handler:
    """A masked element gives way to the other."""

    def merge_two(a: Variable, b: Variable) -> Variable:
        x = b if (mask := get_mask(b)) is None else nn.select(mask[..., None], b, a)
        y = a if (mask := get_mask(a)) is None else nn.select(mask[..., None], a, x)
        return set_mask(combine(y, x), _merged_mask([a, b]))

    return lambda layer, inputs: reduce(merge_two, _same_rank(inputs))


def _concatenate(layer: Any, inputs: Sequence[Variable]) -> Variable:
    y = nn.concat(inputs, layer.axis)
    masks, axis = [get_mask(x) for x in inputs], y.position(layer.axis)
    if all(mask is None for mask in masks):
        return set_mask(y, None)
    true = y.graph.constant(True)
    full = [
        nn.broadcast(true, x.extents[:-1]) if mask is None else mask
        for x, mask in zip(inputs, masks, strict=True)
    ]
    return set_mask(y, reduce(nn.logical_or, full) if axis == y.ndim - 1 else nn.concat(full, axis))


def _dot(layer: Any, inputs: Sequence[Variable]) -> Variable:
    axes = [layer.axes] * 2 if isinstance(layer.axes, int) else layer.axes
    matrices, free = [], []
    for x, axis in zip(inputs, axes, strict=True):
        if x.ndim > 3:
            raise Error("inputs of more than three axes are not supported")
        if layer.normalize:
            x = x / nn.maximum(nn.sqrt(nn.sum(x * x, axis, keep_dims=True)), 1e-7)
        rows = x[:, None] if x.ndim == 2 else x.transpose([0, 2, 1]) if x.position(axis) == 1 else x
        matrices.append(rows)
        free += [rows.extent(1)] * (x.ndim == 3)
    y = matrices[0] @ matrices[1].transpose([0, 2, 1])
    return set_mask(y.reshape([y.extent(0), *(free or [1])]), None)


HANDLERS: dict[str, Handler] = {
    "Add": _plain(nn.add),
    "Average": _plain(nn.add, average=True),
    "Concatenate": _concatenate,
    "Dot": _dot,
    "Maximum": _extreme(nn.maximum),
    "Minimum": _extreme(nn.minimum),
    "Multiply": _multiply,
    "Subtract": _plain(nn.subtract),
}
