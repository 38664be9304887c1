"""Ops that rearrange or look up elements."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from typing import Any

from ._arguments import check_order, dtype_name, split_mixed
from ._errors import error
from ._extent import Extent
from ._graph import Graph
from ._variable import Axis, Variable, as_variable

_END = 2**63 - 1
Size = int | Extent


def _per_axis(x: Variable, given: Mapping[Axis, Any], default: Any) -> list[Any]:
    by_position = {x.position(axis): value for axis, value in given.items()}
    return [by_position.get(axis, default) for axis in range(x.ndim)]


def _expand_index(x: Variable, index: Any) -> list[Any]:
    """An entry for each axis of `x`, and a None for each new one."""
    if isinstance(index, Mapping):
        return _per_axis(x, index, slice(None))
    entries = list(index) if isinstance(index, tuple) else [index]
    dots = [i for i, entry in enumerate(entries) if entry is Ellipsis]
    missing = x.ndim - len([e for e in entries if e is not None and e is not Ellipsis])
    if missing < 0 or len(dots) > 1:
        raise error(f"the index has too many entries for {x}")
    at = dots[0] if dots else len(entries)
    return entries[:at] + [slice(None)] * missing + entries[at + 1 :]


def get_item(x: Variable, index: Any) -> Variable:
    entries = _expand_index(x, index)
    for axis, entry in enumerate(e for e in entries if e is not None):
        if not isinstance(entry, slice):
            if not hasattr(entry, "__index__") or getattr(entry, "shape", None):
                raise error("an index must be an integer or a slice; use gather() for arrays")
            entry, size = operator.index(entry), x.shape[axis]
            if size is not None and not -size <= entry < size:
                raise error(f"index {entry} is out of range for axis {axis} of {x}")
            entry = slice(entry, entry + 1 or None)
        if entry == slice(None):
            continue
        step = 1 if entry.step is None else operator.index(entry.step)
        first, last = (0, _END) if step > 0 else (-1, -_END)
        starts, static_starts = split_mixed([first if entry.start is None else entry.start])
        ends, static_ends = split_mixed([last if entry.stop is None else entry.stop])
        bounds = {"static_starts": static_starts, "static_ends": static_ends}
        x = x._apply("slice", x.order, starts, ends, axes=[axis], steps=[step], **bounds)
    if all(isinstance(entry, slice) for entry in entries):
        return x

    axes, shape, order = iter(range(x.ndim)), list[Size](), ""
    for entry in entries:
        source = None if entry is None else next(axes)
        if entry is None or isinstance(entry, slice):
            shape.append(1 if source is None else x.extent(source))
            order += "_" if source is None else x.order[source]
    return x.reshape(shape, order)


def broadcast(x: Variable, shape: Sequence[Size], order: str | None = None) -> Variable:
    """Repeats `x` to `shape`: by name if both have names, otherwise by position."""
    if order is not None and "_" not in order + x.order:
        x = x.change_order(order)
    extents, numbers = split_mixed(shape)
    return x._apply(
        "broadcast", order or x.order.rjust(len(shape), "_"), extents, static_shape=numbers
    )


def tile(x: Variable, repeats: Mapping[Axis, Size]) -> Variable:
    extents, numbers = split_mixed(_per_axis(x, repeats, 1))
    return x._apply("tile", x.order, extents, static_repeats=numbers)


def pad(
    x: Variable,
    amounts: Mapping[Axis, tuple[Size, Size]],
    mode: str = "constant",
    value: Any = None,
) -> Variable:
    """Adds (before, after) elements to axes. `mode` may also be edge, reflect or wrap."""
    pairs = _per_axis(x, amounts, (0, 0))
    (low, static_low), (high, static_high) = (split_mixed([p[i] for p in pairs]) for i in (0, 1))
    fill = None if value is None else as_variable(value, x)
    return x._apply(
        "pad", x.order, fill, low, high, static_low=static_low, static_high=static_high, mode=mode
    )


def concat(inputs: Sequence[Variable], axis: Axis) -> Variable:
    """The result has the first input's order."""
    if not inputs or any(x.dtype != inputs[0].dtype for x in inputs):
        raise error("concat takes one or more variables of one element type")
    first = inputs[0]
    pieces = [x if "_" in x.order + first.order else x.transpose(first.order) for x in inputs]
    return first.graph.op("concat", [pieces], [first.order], {"axis": first.position(axis)})[0]


def split(x: Variable, sizes: int | Sequence[Size], axis: Axis) -> list[Variable]:
    """Cuts into pieces of the given sizes, or into that many equal ones."""
    if isinstance(sizes, int):
        sizes = [x.extent(axis) // max(sizes, 1)] * sizes
    extents, numbers = split_mixed(sizes)
    attributes = {"axis": x.position(axis), "static_sizes": numbers}
    return x.graph.op("split", [x, extents], [x.order] * len(sizes), attributes)


def space2depth(x: Variable, block: int) -> Variable:
    return x._apply("space2depth", x.order, order=x.order, block=int(block))


def depth2space(x: Variable, block: int) -> Variable:
    return x._apply("depth2space", x.order, order=x.order, block=int(block))


def arange(graph: Graph, count: Size, order: str | None = None, dtype: Any = "int64") -> Variable:
    """0, 1, ..., count - 1."""
    extents, numbers = split_mixed([count])
    name = dtype_name(dtype)
    attributes = {"static_shape": numbers, "axis": 0, "element_type": name}
    return graph.op(
        "iota", [extents], [check_order(order, 1)], attributes, unsigned=name[0] == "u"
    )[0]


def join_orders(*orders: str) -> str:
    """The orders one after another. A name that would repeat becomes anonymous."""
    joined = "".join(orders)
    return "".join(name if joined.count(name) == 1 else "_" for name in joined)


def _signed(indices: Variable) -> Variable:
    return indices.astype("int64") if indices.is_unsigned else indices


def gather(x: Variable, indices: Any, axis: Axis) -> Variable:
    """Replaces `axis` with the axes of `indices`. Negative indices count from the end."""
    if not isinstance(indices, Variable):
        indices = x.graph.constant(indices)
    at = x.position(axis)
    order = join_orders(x.order[:at], indices.order, x.order[at + 1 :])
    return x._apply("gather", order, _signed(indices), axis=at)


def embedding(ids: Variable, table: Any) -> Variable:
    """Adds the axis C. A table in order CN, as an array is, is [vocabulary, features]."""
    if not isinstance(table, Variable):
        table = ids.graph.constant(table, "CN")
    orders, attributes = [join_orders(ids.order, "C")], {"order": table.order}
    operands = [_signed(ids), table]
    return ids.graph.op("embedding", operands, orders, attributes, unsigned=table.is_unsigned)[0]
