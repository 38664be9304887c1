"""Extents that are known only at run time."""

from __future__ import annotations

import operator
from enum import IntEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._graph import Graph


class _Operator(IntEnum):
    """NNExtentOperator of the C API."""

    ADD = 0
    SUBTRACT = 1
    MULTIPLY = 2
    DIVIDE = 3
    MINIMUM = 4
    MAXIMUM = 5


class Extent:
    """What `Variable.extent` gives for a dynamic axis. It computes like an int."""

    def __init__(self, graph: Graph, value: int) -> None:
        self.graph = graph
        self._value = value

    def _combine(self, kind: _Operator, lhs: int | Extent, rhs: int | Extent) -> Extent:
        graph, builder = self.graph, self.graph._builder
        a, b = (
            graph._handle(n) if isinstance(n, Extent) else builder.add_number(operator.index(n))
            for n in (lhs, rhs)
        )
        return Extent(graph, graph._call(builder.combine_extents, int(kind), a, b))

    def __add__(self, other: int | Extent) -> Extent:
        return self._combine(_Operator.ADD, self, other)

    def __sub__(self, other: int | Extent) -> Extent:
        return self._combine(_Operator.SUBTRACT, self, other)

    def __rsub__(self, other: int) -> Extent:
        return self._combine(_Operator.SUBTRACT, other, self)

    def __mul__(self, other: int | Extent) -> Extent:
        return self._combine(_Operator.MULTIPLY, self, other)

    def __floordiv__(self, other: int | Extent) -> Extent:
        return self._combine(_Operator.DIVIDE, self, other)

    def __rfloordiv__(self, other: int) -> Extent:
        return self._combine(_Operator.DIVIDE, other, self)

    def __neg__(self) -> Extent:
        return 0 - self

    __radd__ = __add__
    __rmul__ = __mul__

    def at_most(self, bound: int | Extent) -> Extent:
        return self._combine(_Operator.MINIMUM, self, bound)

    def at_least(self, bound: int | Extent) -> Extent:
        return self._combine(_Operator.MAXIMUM, self, bound)

    def __bool__(self) -> bool:
        raise TypeError("a dynamic extent has no value until the model runs")
