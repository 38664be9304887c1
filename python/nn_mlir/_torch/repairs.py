"""Works around the ops that PyTorch's exporters get wrong."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from onnx import helper
from torch.nn import functional
from torch.onnx import symbolic_helper
from torch.overrides import TorchFunctionMode

TRACER_OPSET = 20


def _unflatten(g: Any, x: Any, dim: Any, sizes: Any) -> Any:
    """The exporter's own version fixes the result's extents at those of the example."""
    rank = x.type().dim()
    axis = symbolic_helper._get_const(dim, "i", "dim") % rank
    shape = g.op("Shape", x)

    def extents(axes: range) -> list[Any]:
        indices = (g.op("Constant", value_t=torch.tensor([i])) for i in axes)
        return [g.op("Gather", shape, index, axis_i=0) for index in indices]

    parts = *extents(range(axis)), sizes, *extents(range(axis + 1, rank))
    return g.op("Reshape", x, g.op("Concat", *parts, axis_i=0))


def _floor_divide(g: Any, a: Any, b: Any) -> Any:
    """The exporter's own version rounds towards zero."""
    if symbolic_helper._is_fp(a) or symbolic_helper._is_fp(b):
        return g.op("Floor", g.op("Div", a, b))
    return g.op("Div", g.op("Sub", a, g.op("Mod", a, b)), b)


_TRANSLATIONS = {
    "aten::floor_divide": _floor_divide,
    "aten::floordiv": _floor_divide,
    "aten::unflatten": _unflatten,
}


@contextmanager
def tracer_translations() -> Iterator[None]:
    for name, translate in _TRANSLATIONS.items():
        torch.onnx.register_custom_op_symbolic(name, translate, TRACER_OPSET)
    try:
        yield
    finally:
        for name in _TRANSLATIONS:
            torch.onnx.unregister_custom_op_symbolic(name, TRACER_OPSET)


_PROMOTING = [
    getattr(owner, name)
    for owner in (torch, torch.Tensor)
    for name in ("clamp", "clamp_max", "clamp_min", "clip", "cumsum")
]


def call_for_tracer(func: Any, args: Any, kwargs: Any) -> Any:
    """Calls a function of PyTorch in a way that the tracer's exporter gets right."""
    # The tracer would take `x.data` for a constant.
    if func == torch.Tensor.data.__get__ and not isinstance(args[0], torch.nn.Parameter):
        return args[0].detach()
    result = func(*args, **kwargs)
    # The exporter would compute these in the type of their operand.
    if func in _PROMOTING and args and result.dtype != args[0].dtype:
        return func(args[0].to(result.dtype), *args[1:], **kwargs)
    return result


def _max_pool1d(
    input: torch.Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> torch.Tensor:
    def pair(first: int, second: Any) -> tuple[int, int]:
        return first, second[0] if isinstance(second, tuple | list) else second

    window = pair(1, kernel_size), pair(1, stride or kernel_size), pair(0, padding)
    pooled = functional.max_pool2d(input.unsqueeze(-2), *window, pair(1, dilation), ceil_mode)
    return pooled.squeeze(-2)


class OpenPooling(TorchFunctionMode):  # type: ignore[misc]
    """For `torch.export`, which follows a length through 2-D max pooling but not through 1-D."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_pooling = func in (functional.max_pool1d, torch.max_pool1d)
        if is_pooling and isinstance(args[0].shape[-1], torch.SymInt):
            func = _max_pool1d
        return func(*args, **(kwargs or {}))


def _is_nonnegative(operand: Any) -> bool:
    value = operand.meta["val"] if isinstance(operand, torch.fx.Node) else operand
    is_symbolic = isinstance(value, torch.SymInt | torch.SymFloat)
    return bool(value.node.expr.is_nonnegative if is_symbolic else value >= 0)


def round_extents_down(program: Any, graph: Any) -> None:
    """The newer exporter rounds `//` of extents towards zero, which breaks `-(-n // 4)`."""
    divisions = program.graph.find_nodes(op="call_function", target=operator.floordiv)
    signed = {f"node_{node.name}" for node in divisions if not all(map(_is_nonnegative, node.args))}
    for position, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Div" and node.name in signed:
            (a, b), remainder, multiple = node.input, f"{node.name}.rest", f"{node.name}.multiple"
            node.input[0] = multiple
            graph.node.insert(position, helper.make_node("Sub", [a, remainder], [multiple]))
            graph.node.insert(position, helper.make_node("Mod", [a, b], [remainder]))
