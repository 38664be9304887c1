"""Layers that merge several inputs, and their masks."""

from __future__ import annotations

import string
from collections.abc import Sequence
from functools import reduce
from typing import Any

from .. import graph as nn
from ..graph import Variable
from ._converter import Handler
from ._elementwise import Binary, add, divide, maximum, minimum, multiply, subtract
from ._masks import get_mask, set_mask
from ._products import einsum
from ._reductions import normalize
from ._types import promote, where


def _merged_mask(inputs: Sequence[Variable]) -> Variable | None:
    masks = [mask for x in inputs if (mask := get_mask(x)) is not None]
    return reduce(nn.logical_or, masks) if len(masks) == len(inputs) else None


def _same_rank(inputs: Sequence[Variable]) -> list[Variable]:
    """Keras adds the missing axes after the batch."""
    rank = max(x.ndim for x in inputs)
    return [x if x.ndim == rank else x[(slice(None), *[None] * (rank - x.ndim))] for x in inputs]


def _plain(combine: Binary, average: bool = False) -> Handler:
    def merge(layer: Any, inputs: Sequence[Variable]) -> Variable:
        y = reduce(combine, _same_rank(inputs))
        return set_mask(divide(y, len(inputs)) if average else y, _merged_mask(inputs))

    return merge


def _multiply(layer: Any, inputs: Sequence[Variable]) -> Variable:
    """A masked element counts as 1, and the product of none is 0."""
    operands = _same_rank(inputs)
    factors = [
        x if (mask := get_mask(x)) is None else nn.select(mask[..., None], x, 1) for x in operands
    ]
    y = reduce(multiply, factors)
    if (mask := _merged_mask(operands)) is None:
        return set_mask(y, _merged_mask(inputs))
    return set_mask(nn.select(mask[..., None], y, 0), mask)


def _extreme(combine: Binary) -> Handler:
    """A masked element gives way to the other."""

    def merge_two(a: Variable, b: Variable) -> Variable:
        x = b if (mask := get_mask(b)) is None else where(mask[..., None], b, a)
        y = a if (mask := get_mask(a)) is None else where(mask[..., None], a, x)
        return set_mask(combine(y, x), _merged_mask([a, b]))

    return lambda layer, inputs: set_mask(
        reduce(merge_two, _same_rank(inputs)), _merged_mask(inputs)
    )


def _row_mask(x: Variable) -> Variable:
    """A mask for all axes of `x` but the last, whatever shape its own has."""
    mask = get_mask(x)
    if mask is not None and mask.ndim == x.ndim:
        return nn.max(mask, -1)
    return nn.broadcast(x.graph.constant(True) if mask is None else mask, x.extents[:-1])


def _concatenate(layer: Any, inputs: Sequence[Variable]) -> Variable:
    y = nn.concat(promote(*inputs), layer.axis)
    if all(get_mask(x) is None for x in inputs):
        return set_mask(y, None)
    masks, axis = [_row_mask(x) for x in inputs], y.position(layer.axis)
    is_last = axis == y.ndim - 1
    return set_mask(y, reduce(nn.logical_or, masks) if is_last else nn.concat(masks, axis))


def _dot(layer: Any, inputs: Sequence[Variable]) -> Variable:
    axes = [layer.axes] * 2 if isinstance(layer.axes, int) else layer.axes
    labels, terms, operands = iter(string.ascii_lowercase), [], []
    for x, axis in zip(inputs, axes, strict=True):
        own = ("K" if a == x.position(axis) else next(labels) for a in range(1, x.ndim))
        terms.append("N" + "".join(own))
        operands.append(normalize(x, axis) if layer.normalize else x)
    free = "".join(filter(str.islower, "".join(terms)))
    y = einsum(f"{','.join(terms)}->N{free}", *operands)
    return set_mask(y if free else y[:, None], None)


HANDLERS: dict[str, Handler] = {
    "Add": _plain(add),
    "Average": _plain(add, average=True),
    "Concatenate": _concatenate,
    "Dot": _dot,
    "Maximum": _extreme(maximum),
    "Minimum": _extreme(minimum),
    "Multiply": _multiply,
    "Subtract": _plain(subtract),
}
