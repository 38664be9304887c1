"""The front end for Chainer 7's computational graphs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from . import graph as nn
from ._error import Error, guarded
from .graph import Variable


def _image(x: Variable) -> Variable:
    return x.reinterpret("NC" + "DHW"[5 - x.ndim :])


def _with_bias(y: Variable, bias: Variable | None) -> Variable:
    return y if bias is None else nn.axiswise_bias(y, bias, 1)


def _linear(f: Any, x: Variable, w: Variable, bias: Variable | None = None) -> Variable:
    return _with_bias(nn.linear(x.reinterpret("NC"), w.reinterpret("NC")), bias)


def _convolution(f: Any, x: Variable, w: Variable, bias: Variable | None = None) -> Variable:
    padding = [(p, p + (s - 1) * f.cover_all) for p, s in [(f.ph, f.sy), (f.pw, f.sx)]]
    y = nn.convolution(_image(x), _image(w), (f.sy, f.sx), padding, (f.dy, f.dx), f.groups)
    return _with_bias(y, bias)


def _deconvolution(f: Any, x: Variable, w: Variable, bias: Variable | None = None) -> Variable:
    y = nn.deconvolution(_image(x), w.reinterpret("CNHW"), (f.sy, f.sx), 0, (f.dy, f.dx), f.groups)
    # The function holds the size of its result, whether given or inferred.
    sizes = zip("HW", (f.ph, f.pw), (f.outh, f.outw), strict=True)
    y = nn.pad(y, {axis: (-p, size + p - y.extent(axis)) for axis, p, size in sizes})
    return _with_bias(y, bias)


def _batch_norm(
    f: Any, x: Variable, gamma: Variable, beta: Variable, mean: Variable, variance: Variable
) -> Variable:
    if gamma.ndim != 1 or f.key_axis != (1,):
        raise Error("only statistics per channel are supported")
    scale = gamma / nn.sqrt(variance + f.eps)
    return nn.axiswise_bias(nn.axiswise_scale(x, scale, 1), beta - mean * scale, 1)


def _max_pool(f: Any, x: Variable) -> Variable:
    rounding = "cover_all" if f.cover_all else "floor"
    return nn.max_pool(_image(x), f.ksize, f.stride, f.pad, rounding=rounding)


def _average_pool(f: Any, x: Variable) -> Variable:
    return nn.average_pool(_image(x), (f.kh, f.kw), (f.sy, f.sx), (f.ph, f.pw), divisor="window")


def _local_response(f: Any, x: Variable) -> Variable:
    # Chainer takes n // 2 neighbours on each side.
    return nn.local_response_normalization(x, f.n // 2 * 2 + 1, f.k, f.alpha, f.beta, axis=1)


def _embed(f: Any, ids: Variable, table: Variable) -> Variable:
    if f.ignore_label is None:
        return nn.embedding(ids, table.reinterpret("CN"))
    ignored = nn.equal(ids, f.ignore_label)
    rows = nn.embedding(nn.select(ignored, 0, ids), table.reinterpret("CN"))
    return nn.select(ignored[..., None], 0, rows)


def _lstm(f: Any, c: Variable, x: Variable) -> tuple[Variable, Variable]:
    """One step, from gates that are interleaved per unit."""
    gates = x.reshape([x.extent(0), c.extent(1), 4, *x.extents[2:]])
    candidate, write, keep, read = (gates[:, :, gate] for gate in range(4))
    c = nn.tanh(candidate) * nn.sigmoid(write) + nn.sigmoid(keep) * c
    return c, nn.sigmoid(read) * nn.tanh(c)


def _split(f: Any, x: Variable) -> list[Variable]:
    if f.indices is None:
        return nn.split(x, int(f.sections), f.axis)
    bounds = [None, *f.indices, None]
    return [x[{f.axis: slice(a, b)}] for a, b in zip(bounds, bounds[1:], strict=False)]


def _reduction(function: Callable[..., Variable]) -> Callable[..., Variable]:
    return lambda f, x: function(x, f.axis, f.keepdims)


#: By the name of the function's class.
_HANDLERS: dict[str, Callable[..., Any]] = {
    "Absolute": lambda f, x: abs(x),
    "Add": lambda f, a, b: a + b,
    "AddConstant": lambda f, x: x + f.value,
    "AveragePooling2D": _average_pool,
    "BroadcastTo": lambda f, x: nn.broadcast(x, f._shape),
    "ClippedReLU": lambda f, x: nn.clipped_relu(x, f.cap),
    "Concat": lambda f, *xs: nn.concat(xs, f.axis),
    "Convolution2DFunction": _convolution,
    "Deconvolution2DFunction": _deconvolution,
    "Div": lambda f, a, b: a / b,
    "DivFromConstant": lambda f, x: f.value / x,
    "ELU": lambda f, x: nn.elu(x, f.alpha),
    "EmbedIDFunction": _embed,
    "Exp": lambda f, x: nn.exp(x),
    "ExpandDims": lambda f, x: x[(slice(None),) * (f.axis % (x.ndim + 1)) + (None,)],
    "FixedBatchNormalization": _batch_norm,
    "GetItem": lambda f, x: x[tuple(f.slices)],
    "HardSigmoid": lambda f, x: nn.hard_sigmoid(x),
    "Identity": lambda f, *xs: xs,
    "LeakyReLU": lambda f, x: nn.leaky_relu(x, f.slope),
    "LinearFunction": _linear,
    "LocalResponseNormalization": _local_response,
    "Log": lambda f, x: nn.log(x),
    "LogSoftmax": lambda f, x: nn.log_softmax(x, f.axis),
    "LSTM": _lstm,
    "Max": _reduction(nn.max),
    "MaxPoolingND": _max_pool,
    "Mean": _reduction(nn.mean),
    "Mul": lambda f, a, b: a * b,
    "MulConstant": lambda f, x: x * f.value,
    "MultiAdd": lambda f, *xs: reduce(nn.add, xs),
    "Neg": lambda f, x: -x,
    "PowVarConst": lambda f, x: x**f.value,
    "ReLU": lambda f, x: nn.relu(x),
    "Reshape": lambda f, x: x.reshape(f.shape),
    "Sigmoid": lambda f, x: nn.sigmoid(x),
    "Softmax": lambda f, x: nn.softmax(x, f.axis),
    "Softplus": lambda f, x: nn.softplus(x, f.beta),
    "SplitAxis": _split,
    "Sqrt": lambda f, x: nn.sqrt(x),
    "Sub": lambda f, a, b: a - b,
    "SubFromConstant": lambda f, x: f.value - x,
    "Sum": _reduction(nn.sum),
    "Tanh": lambda f, x: nn.tanh(x),
    "Transpose": lambda f, x: x.transpose(f.axes or range(x.ndim)[::-1]),
}


def _named(variables: Any, stem: str) -> dict[str, Any]:
    if isinstance(variables, Mapping):
        return dict(variables)
    listed = variables if isinstance(variables, Sequence) else [variables]
    return {variable.name or f"{stem}{index}": variable for index, variable in enumerate(listed)}


def _functions_in_order(outputs: Sequence[Any], inputs: Sequence[Any]) -> Iterator[Any]:
    """The functions between the nodes `inputs` and `outputs`, by Chainer's topological rank."""
    found: dict[int, Any] = {}
    stops, pending = set(map(id, inputs)), list(outputs)
    while pending:
        node = pending.pop()
        function = node.creator_node
        if id(node) not in stops and function is not None and id(function) not in found:
            found[id(function)] = function
            pending += function.inputs
    yield from sorted(found.values(), key=lambda function: function.rank)


def _constant(graph: nn.Graph, node: Any) -> Variable:
    variable = node.get_variable_or_none()
    array = node.data if variable is None else variable.array
    if array is None:
        raise Error(
            f"a constant of shape {node.shape} was freed after the forward pass; "
            "keep it in a chainer.Variable until from_chainer returns"
        )
    return graph.constant(np.asarray(array))


@guarded
def from_chainer(inputs: Any, outputs: Any) -> nn.Graph:
    """Translates the computation that led from the `chainer.Variable`s `inputs` to `outputs`.

    Each is a variable, a list, or a dict by name. Run the model under
    `chainer.using_config("train", False)`, and not under `no_backprop_mode`, which records nothing.
    """
    sources, results = _named(inputs, "input"), _named(outputs, "output")
    graph = nn.Graph()
    values = {id(x.node): graph.input(name, x.shape, dtype=x.dtype) for name, x in sources.items()}
    for name, y in results.items():
        if y.creator_node is None and id(y.node) not in values:
            raise Error(f"output '{name}' has no history; do not use chainer.no_backprop_mode")

    functions = list(
        _functions_in_order(*([v.node for v in d.values()] for d in (results, sources)))
    )
    kinds = {type(getattr(function, "function", function)) for function in functions}
    if unknown := [
        k for k in kinds if k.__name__ not in _HANDLERS or k.__module__[:8] != "chainer."
    ]:
        names = sorted(kind.__name__ for kind in unknown)
        training = {"BatchNormalization", "Dropout"} & set(names)
        hint = '; run the model under chainer.using_config("train", False)' if training else ""
        raise Error(f"these Chainer functions are not supported: {', '.join(names)}{hint}")

    for function in functions:
        name = type(function).__name__
        for node in function.inputs:
            if id(node) not in values:
                values[id(node)] = _constant(graph, node)
        with graph.scope(f"{name}{function.rank}"):
            try:
                computed = _HANDLERS[name](function, *(values[id(n)] for n in function.inputs))
            except Error as error:
                raise Error(f"Chainer function {name}: {error}") from None
        listed = [computed] if isinstance(computed, Variable) else computed
        for reference, value in zip(function.outputs, listed, strict=True):
            if (node := reference()) is not None:
                values.setdefault(id(node), value.reinterpret(None))
    for name, y in results.items():
        graph.output(values[id(y.node)], name)
    return graph
