"""A tensor whose axes have names."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ._arguments import check_order, dtype_name, split_mixed
from ._errors import error
from ._extent import Extent

if TYPE_CHECKING:
    from ._graph import Graph

#: An axis, by name or by position.
Axis = str | int


def _operator(name: str, reflected: bool = False) -> Callable[[Variable, Any], Variable]:
    def apply(self: Variable, other: Any) -> Variable:
        # The functions import this module.
        from .. import graph

        result: Variable = getattr(graph, name)(*((other, self) if reflected else (self, other)))
        return result

    return apply


class Variable:
    """A value in a `Graph`. It never changes: every method returns a new one."""

    # Makes `array + variable` call our operator, and not NumPy's.
    __array_ufunc__ = None

    def __init__(self, graph: Graph, value: int, order: str, is_unsigned: bool) -> None:
        self.graph = graph
        #: A letter for each axis, outermost first. An axis without a name is "_".
        self.order = order
        self.is_unsigned = is_unsigned
        self._value = value
        dtype, shape = graph._builder.get_type(value)
        #: NumPy's name for the element type.
        self.dtype = f"u{dtype}" if is_unsigned else dtype
        #: None for a dynamic extent.
        self.shape = tuple(None if n < 0 else n for n in shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        extents = ("?" if n is None else n for n in self.shape)
        axes = (f"{a}={n}".removeprefix("_=") for a, n in zip(self.order, extents, strict=True))
        return f"{self.dtype}[{', '.join(axes)}]"

    def position(self, axis: Axis) -> int:
        """The position of an axis, from 0."""
        if isinstance(axis, str):
            if len(axis) == 1 and axis != "_" and axis in self.order:
                return self.order.index(axis)
        elif -self.ndim <= axis < self.ndim:
            return operator.index(axis) % self.ndim
        raise error(f"{self} has no axis {axis!r}")

    def positions(self, axes: Axis | Sequence[Axis]) -> list[int]:
        """Takes one axis, a list, or a string of names."""
        return [self.position(a) for a in (axes if isinstance(axes, Sequence) else [axes])]

    def extent(self, axis: Axis) -> int | Extent:
        position = self.position(axis)
        if (size := self.shape[position]) is not None:
            return size
        return Extent(
            self.graph, self.graph._call(self.graph._builder.add_extent, self._value, position)
        )

    @property
    def extents(self) -> list[int | Extent]:
        return [self.extent(axis) for axis in range(self.ndim)]

    def _apply(self, op: str, order: str | None, /, *operands: Any, **attributes: Any) -> Variable:
        """Adds an op of one result, with this as its first operand."""
        return self.graph.op(op, [self, *operands], [order], attributes)[0]

    def transpose(self, order: Sequence[Axis]) -> Variable:
        """Stores the same tensor with its axes in `order`: a string of names, or positions."""
        permutation = self.positions(order)
        if permutation == list(range(self.ndim)):
            return self
        names = "".join(self.order[axis] for axis in permutation)
        return self._apply("transpose", names, permutation=permutation)

    def change_order(self, order: str) -> Variable:
        """Like `transpose`, but also adds and drops axes of extent 1."""
        dropped = [a for a, name in enumerate(self.order) if name == "_" or name not in order]
        if any(self.shape[axis] != 1 for axis in dropped):
            raise error(f"the order '{order}' drops an axis of {self} whose extent is not 1")
        kept = [name for name in order if name != "_" and name in self.order]
        moved = self.transpose([*dropped, *kept])
        if moved.order == order:
            return moved
        return moved.reshape([moved.extent(name) if name in kept else 1 for name in order], order)

    def reinterpret(self, order: str | None) -> Variable:
        """Renames the axes, and moves nothing. None makes them all anonymous."""
        return Variable(self.graph, self._value, check_order(order, self.ndim), self.is_unsigned)

    def reshape(self, shape: Sequence[int | Extent], order: str | None = None) -> Variable:
        """Keeps the elements' order in storage. One extent may be -1."""
        extents, numbers = split_mixed(shape)
        return self._apply("reshape", order, extents, static_shape=numbers)

    def astype(self, dtype: Any) -> Variable:
        name = dtype_name(dtype)
        if name == self.dtype:
            return self
        unsigned = name.startswith("u")
        signs = {"from_unsigned": self.is_unsigned, "to_unsigned": unsigned}
        attributes = {"element_type": name, **signs}
        return self.graph.op("cast", [self], [self.order], attributes, unsigned=unsigned)[0]

    def __getitem__(self, index: Any) -> Variable:
        """NumPy's basic indexing, or a dict from axes to integers and slices."""
        from ._movement import get_item

        return get_item(self, index)

    def __neg__(self) -> Variable:
        return self._apply("neg", self.order)

    def __abs__(self) -> Variable:
        return self if self.is_unsigned else self._apply("abs", self.order)

    def __invert__(self) -> Variable:
        return self._apply("not", self.order)

    def __bool__(self) -> bool:
        raise TypeError("a Variable has no value until the model runs; use select()")

    __iter__ = None
    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __mod__, __rmod__ = _operator("mod"), _operator("mod", True)
    __pow__, __rpow__ = _operator("power"), _operator("power", True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", True)
    __and__, __rand__ = _operator("logical_and"), _operator("logical_and", True)
    __or__, __ror__ = _operator("logical_or"), _operator("logical_or", True)
    __xor__, __rxor__ = _operator("logical_xor"), _operator("logical_xor", True)
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __lt__, __le__ = _operator("less"), _operator("less_equal")


def as_variable(value: Any, like: Variable, order: str | None = None) -> Variable:
    """Makes a number or an array a constant of `like`'s graph and element type."""
    if isinstance(value, Variable):
        return value
    if isinstance(value, Extent):
        raise error("an extent cannot be an operand of an op on tensors")
    if "float" not in like.dtype:
        with np.errstate(invalid="ignore"):
            if not np.array_equal(np.asarray(value).astype(like.dtype), value):
                raise error(f"{value!r} does not fit in {like.dtype}; convert the variable first")
    return like.graph.constant(value, order, like.dtype)
