"""Extents as values, and run-time checks on them."""

from __future__ import annotations

from .. import graph as nn
from .._error import Error
from ..graph import Variable


def extent_value(x: Variable, axis: int | str) -> Variable:
    """An int64 scalar."""
    extent = x.extent(axis)
    if isinstance(extent, int):
        return x.graph.constant(extent, dtype="int64")
    return nn.sum(nn.broadcast(x.graph.constant(1, dtype="int64"), [extent]))


def forbid_extent(x: Variable, axis: int, extent: int, message: str) -> None:
    """Refuses the model if the axis has that extent, or else each call in which it has."""
    if x.shape[axis] == extent:
        raise Error(message)
    if x.shape[axis] is None:
        x.graph.op("check", [nn.not_equal(extent_value(x, axis), extent)], [], {"message": message})
