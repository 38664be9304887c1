"""The functions of `keras.ops` that rearrange, look up or make elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from .. import graph as nn
from .._error import Error
from ..graph import Variable
from ._converter import Handler
from ._elementwise import cast, subtract
from ._extents import extent_value, forbid_extent
from ._reductions import along
from ._types import as_tensor, canonical, graph_of, narrowing, promote


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Sequence | np.ndarray) else [value]


def _part(x: Variable, axis: int, index: int | slice) -> Variable:
    return x[{axis: index}]


def insert_axes(x: Variable, axes: int | Sequence[int]) -> Variable:
    """`axes` are positions in the result."""
    rank = x.ndim + len(_as_list(axes))
    new = {axis % rank for axis in _as_list(axes)}
    return x[tuple(None if axis in new else slice(None) for axis in range(rank))]


def _squeeze(operation: Any, x: Variable) -> Variable:
    if operation.axis is None:
        dropped = [axis for axis, n in enumerate(x.shape) if n == 1]
        for axis in set(range(x.ndim)) - set(dropped):
            message = f"a squeeze without an axis cannot drop the open axis {axis}; name its axes"
            forbid_extent(x, axis, 1, message)
    else:
        dropped = x.positions(operation.axis)
    return x.reshape([n for axis, n in enumerate(x.extents) if axis not in dropped])


def swap_axes(x: Variable, first: int, second: int) -> Variable:
    a, b = x.positions([first, second])
    return x.transpose([{a: b, b: a}.get(axis, axis) for axis in range(x.ndim)])


def _move_axes(x: Variable, sources: Any, destinations: Any) -> Variable:
    moved = dict(zip(x.positions(destinations), x.positions(sources), strict=True))
    rest = (axis for axis in range(x.ndim) if axis not in moved.values())
    return x.transpose([moved[axis] if axis in moved else next(rest) for axis in range(x.ndim)])


def _flip(operation: Any, x: Variable) -> Variable:
    axes = range(x.ndim) if operation.axis is None else _as_list(operation.axis)
    return x[dict.fromkeys(axes, slice(None, None, -1))]


def _roll(operation: Any, x: Variable) -> Variable:
    y, axes = (x.reshape([-1]), 0) if operation.axis is None else (x, operation.axis)
    for shift, axis in np.broadcast(operation.shift, axes):
        axis = y.position(int(axis))
        positions = nn.arange(x.graph, y.extent(axis)) - int(shift)
        y = nn.gather(y, positions % extent_value(y, axis), axis)
    return y.reshape(x.extents)


def _diff(operation: Any, a: Variable) -> Variable:
    axis = operation.axis
    for _ in range(operation.n):
        a = subtract(_part(a, axis, slice(1, None)), _part(a, axis, slice(-1)))
    return a


def _split(operation: Any, x: Variable) -> list[Variable]:
    cuts, axis = operation.indices_or_sections, operation.axis
    if isinstance(cuts, int):
        return nn.split(x, cuts, axis)
    return [_part(x, axis, slice(*bounds)) for bounds in pairwise([0, *cuts, None])]


def _unstack(operation: Any, x: Variable) -> list[Variable]:
    axis = x.position(operation.axis)
    pieces = nn.split(x, [1] * (x.shape[axis] or operation.num), axis)
    return [_part(piece, axis, 0) for piece in pieces]


def _stack(operation: Any, x: Sequence[Any]) -> Variable:
    return nn.concat([insert_axes(piece, operation.axis) for piece in promote(*x)], operation.axis)


def _tile(operation: Any, x: Variable) -> Variable:
    repeats = _as_list(operation.repeats)
    x = insert_axes(x, range(len(repeats) - x.ndim))
    return nn.tile(x, dict(enumerate(repeats, x.ndim - len(repeats))))


def repeat(x: Variable, count: int, axis: int) -> Variable:
    """Each element `count` times in a row."""
    if count == 1:
        return x
    before, (extent, *after) = x.extents[:axis], x.extents[axis:]
    copies = nn.broadcast(insert_axes(x, axis + 1), [*before, extent, count, *after])
    return copies.reshape([*before, extent * count, *after])


def _repeat(operation: Any, x: Variable) -> Variable:
    (x, axis), counts = along(operation, x), _as_list(operation.repeats)
    if len(counts) == 1:
        return repeat(x, int(counts[0]), axis)
    return nn.gather(x, np.arange(len(counts)).repeat(counts), axis)


def _pad(operation: Any, x: Variable, constant_values: Any = None) -> Variable:
    widths = np.broadcast_to(operation.pad_width, (x.ndim, 2)).tolist()
    if operation.mode == "symmetric":
        for axis, (before, after) in enumerate(widths):
            if before or after:
                size = extent_value(x, axis)
                positions = nn.arange(x.graph, x.extent(axis) + before + after) - before
                phase = positions % (2 * size)
                x = nn.gather(x, nn.minimum(phase, 2 * size - 1 - phase), axis)
        return x
    fill = None if constant_values is None else as_tensor(x.graph, constant_values).astype(x.dtype)
    return nn.pad(x, dict(enumerate(widths)), operation.mode, fill)


def _broadcast_to(operation: Any, x: Variable) -> Variable:
    shape = list(operation.shape)
    x = insert_axes(x, range(len(shape) - x.ndim))
    return nn.broadcast(x, [x.extent(a) if n in (None, -1) else n for a, n in enumerate(shape)])


def _lookup_operands(operation: Any, x: Any, indices: Any) -> tuple[Variable, Variable, int]:
    graph = graph_of(x, indices)
    table, axis = along(operation, canonical(as_tensor(graph, x)))
    return table, as_tensor(graph, indices).astype("int64"), axis


def _take_along_axis(operation: Any, x: Any, indices: Any) -> Variable:
    table, indices, axis = _lookup_operands(operation, x, indices)
    indices = indices.reshape([-1]) if operation.axis is None else indices
    # The other axes broadcast, and the sum has their extents and checks that they agree.
    zeros = nn.broadcast(table.graph.constant(0), _with_extent(table, axis, 1))
    indices = indices + zeros
    table = nn.broadcast(table, _with_extent(indices, axis, table.extent(axis)))
    return table.graph.op("gather_elements", [table, indices], [None], {"axis": axis})[0]


def _with_extent(x: Variable, axis: int, extent: int | nn.Extent) -> list[int | nn.Extent]:
    return [extent if a == axis else n for a, n in enumerate(x.extents)]


def _slice(operation: Any, inputs: Variable, start_indices: Any) -> Variable:
    if any(isinstance(start, Variable) for start in _as_list(start_indices)):
        raise Error("start_indices that the model computes are not supported")
    bounds = zip(start_indices, operation.shape, strict=True)
    return inputs[tuple(slice(start, None if n == -1 else start + n) for start, n in bounds)]


def _one_hot(operation: Any, x: Variable) -> Variable:
    hot = nn.equal(x.astype("int64")[..., None], nn.arange(x.graph, operation.num_classes))
    return cast(_move_axes(hot, -1, operation.axis), operation.dtype)


def _full_like(operation: Any, x: Variable, fill_value: Any) -> Variable:
    fill = cast(as_tensor(x.graph, fill_value), operation.dtype or x.dtype)
    return nn.broadcast(fill, x.extents)


def diagonal_offsets(rows: Variable, row_axis: int, columns: Variable, axis: int) -> Variable:
    """The matrix of column minus row, for one axis of each operand."""
    row_numbers = nn.arange(rows.graph, rows.extent(row_axis))
    return nn.arange(rows.graph, columns.extent(axis)) - row_numbers[:, None]


def _triangle(keeps: Callable[[Variable, int], Variable]) -> Handler:
    return lambda op, x: nn.select(keeps(diagonal_offsets(x, -2, x, -1), op.k), x, 0)


_OF_ONE_TENSOR: dict[str, Handler] = {
    "BroadcastTo": _broadcast_to,
    "Diff": _diff,
    "ExpandDims": lambda operation, x: insert_axes(x, operation.axis),
    "Flip": _flip,
    "Moveaxis": lambda operation, x: _move_axes(x, operation.source, operation.destination),
    "OneHot": _one_hot,
    "OnesLike": lambda operation, x: _full_like(operation, x, 1),
    "Pad": _pad,
    "Ravel": lambda operation, x: x.reshape([-1]),
    "Repeat": _repeat,
    "Reshape": lambda operation, x: x.reshape(_as_list(operation.newshape)),
    "Roll": _roll,
    "Slice": _slice,
    "Split": _split,
    "Squeeze": _squeeze,
    "Swapaxes": lambda operation, x: swap_axes(x, operation.axis1, operation.axis2),
    "Tile": _tile,
    "Transpose": lambda operation, x: x.transpose(operation.axes or range(x.ndim)[::-1]),
    "Tril": _triangle(nn.less_equal),
    "Triu": _triangle(nn.greater_equal),
    "ZerosLike": lambda operation, x: _full_like(operation, x, 0),
}
_HANDLERS: dict[str, Handler] = {
    **{name: narrowing(handler) for name, handler in _OF_ONE_TENSOR.items()},
    "Concatenate": lambda operation, xs: nn.concat(promote(*xs), operation.axis),
    "FullLike": _full_like,
    "GetItem": lambda operation, x, key: x[tuple(key) if isinstance(key, list) else key],
    "Stack": _stack,
    "Take": lambda operation, x, indices: nn.gather(*_lookup_operands(operation, x, indices)),
    "TakeAlongAxis": _take_along_axis,
    "Unstack": _unstack,
}
HANDLERS = {f"ops.{name}": handler for name, handler in _HANDLERS.items()}
